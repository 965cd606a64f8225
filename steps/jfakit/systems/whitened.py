"""The cosine of vectors, after taking out their mean and evening out how one speaker's vectors vary.

A network has already spread the speakers evenly, on thousands of them. PLDA would learn that again from a few hundred.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from jfakit.config.settings import Settings
from jfakit.devices import Array, namespace, place
from jfakit.errors import InputError
from jfakit.gmm.stats import Grouping
from jfakit.gmm.training import Trainer
from jfakit.systems import Block, Recordings, System, TrainingSet

SMOOTHING = 0.2  # of the mean variance, added in every direction; more where recordings are few


def unit(vectors: Array) -> Array:
    return vectors / (namespace(vectors).linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)


@dataclass
class Whitened(System):
    centre: Array  # (R,)
    whitening: Array  # (R, R)

    takes = "vectors"
    uses = ()

    @classmethod
    def fit(cls, vectors: Array, speakers: Array) -> Self:
        """`speakers` (n,) names each vector's."""
        vectors, (_, own, sizes) = unit(vectors.astype(float)), np.unique(speakers, False, True, True)
        means = np.zeros((len(sizes), dim := vectors.shape[1]))
        np.add.at(means, own, vectors / sizes[own, None])
        scatter = (vectors - means[own]).T @ (vectors - means[own])
        smoothing = SMOOTHING + dim / max(len(vectors) - len(sizes), 1)
        within = scatter * dim / (np.trace(scatter) + 1e-12) + smoothing * np.eye(dim)
        return cls(means.mean(axis=0).astype("float32"), np.linalg.inv(np.linalg.cholesky(within)).T.astype("float32"))

    @classmethod
    def train(cls, data: TrainingSet, settings: Settings, trainer: Trainer) -> Self:
        recordings, sizes = data.by_speaker()
        return cls.fit(place(recordings.vectors(), "cpu"), np.arange(len(sizes)).repeat(sizes))

    def project(self, vectors: Array) -> Array:
        if vectors.shape[1] != len(self.centre):
            raise InputError(
                f"the vectors have {vectors.shape[1]} dimensions and the model {len(self.centre)}. Use one extractor "
                "for training and scoring."
            )
        return unit((unit(vectors) - self.centre) @ self.whitening)

    def enroll(self, recordings: Recordings, sizes: Sequence[int]) -> Block:
        vectors = self.project(recordings.vectors())
        return {"vectors": unit(Grouping(sizes, vectors).sum(vectors))}

    def prepare(self, recordings: Recordings) -> Block:
        return {"vectors": self.project(recordings.vectors())}

    def score(self, models: Block, tests: Block, wanted: Array | None = None) -> Array:
        return models["vectors"] @ tests["vectors"].T
