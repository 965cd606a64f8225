"""Cosine scoring of centred i-vectors: an example of a system of your own. Run it with --systems cosine."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from jfakit.system import Array, Block, Grouping, Recordings, Settings, System, Trainer, TrainingSet, namespace


def unit_length(vectors: Array) -> Array:
    return vectors / namespace(vectors).linalg.norm(vectors, axis=1, keepdims=True)


@dataclass
class Cosine(System):
    centre: Array  # (R,); fields are saved and loaded for you

    takes = "vectors"

    @classmethod
    def train(cls, data: TrainingSet, settings: Settings, trainer: Trainer) -> Self:
        recordings, _ = data.by_speaker()
        return cls(recordings.vectors().mean(axis=0))

    def enroll(self, recordings: Recordings, sizes: Sequence[int]) -> Block:
        vectors = self.prepare(recordings)["vectors"]
        return {"vectors": unit_length(Grouping(sizes, vectors).sum(vectors))}

    def prepare(self, recordings: Recordings) -> Block:
        return {"vectors": unit_length(recordings.vectors() - self.centre)}

    def score(self, models: Block, tests: Block, wanted: Array | None = None) -> Array:
        return models["vectors"] @ tests["vectors"].T
