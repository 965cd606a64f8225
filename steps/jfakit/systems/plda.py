"""PLDA on i-vectors, or on embeddings from any other extractor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from jfakit.config.settings import Settings
from jfakit.devices import Array, namespace, place
from jfakit.errors import InputError
from jfakit.factor.two_covariance import Plda, train_plda
from jfakit.gmm.stats import Grouping
from jfakit.gmm.training import Trainer
from jfakit.systems import Block, Recordings, System, TrainingSet


@dataclass
class PldaSystem(System):
    plda: Plda

    takes = "vectors"
    uses = ("plda",)

    @classmethod
    def train(cls, data: TrainingSet, settings: Settings, trainer: Trainer) -> Self:
        recordings, sizes = data.by_speaker()
        return cls(train_plda(place(recordings.vectors(), "cpu"), np.array(sizes), settings.plda, trainer))

    def checked_vectors(self, recordings: Recordings) -> Array:
        vectors = recordings.vectors()
        if vectors.shape[1] != len(self.plda.centre):
            raise InputError(
                f"the vectors have {vectors.shape[1]} dimensions and the PLDA model {len(self.plda.centre)}. Use one "
                "extractor for training and scoring."
            )
        return vectors

    def enroll(self, recordings: Recordings, sizes: Sequence[int]) -> Block:
        projected = self.plda.project(self.checked_vectors(recordings))
        sums = Grouping(sizes, projected).sum(projected)
        return {"terms": self.plda.speaker_terms(sums, namespace(sums).asarray(sizes)).astype("float32")}

    def prepare(self, recordings: Recordings) -> Block:
        return {"terms": self.plda.test_terms(self.plda.project(self.checked_vectors(recordings))).astype("float32")}

    def score(self, models: Block, tests: Block, wanted: Array | None = None) -> Array:
        return models["terms"] @ tests["terms"].T
