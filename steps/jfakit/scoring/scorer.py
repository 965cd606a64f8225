"""A system with its front end and cohort: all that is needed to score audio that is in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from jfakit.backend import Array
from jfakit.scoring.normalisation import CohortScores, normalise
from jfakit.settings import Norm
from jfakit.stats import Stats
from jfakit.system import Block, Origin, System


@dataclass(frozen=True)
class Analysed:
    """Recordings in memory, as one stream's front end, UBM and extractor see them."""

    speech: Sequence[Array]
    counts: Array
    first: Array
    embeddings: Array

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, part: slice) -> Self:
        return replace(self, **{name: value[part] for name, value in vars(self).items()})

    def frames(self) -> list[Array]:
        return list(self.speech)

    def stats(self) -> Stats:
        return Stats(self.counts, self.first)

    def vectors(self) -> Array:
        return self.embeddings


def _halved(array: Array) -> Array:
    """Half precision is enough for supervectors: its rounding averages out over their dimensions."""
    return array.astype("float16") if array.shape[-1] > 2000 and array.ndim == 2 else array


def _widened(array: Array) -> Array:
    return array.astype("float32") if array.dtype == "float16" else array


@dataclass(frozen=True)
class Prepared:
    """Enrolled models, or tests."""

    block: Block
    cohort: Array  # (n, K) their scores against the cohort

    def compact(self) -> "Prepared":
        return replace(self, block={name: _halved(array) for name, array in self.block.items()})


@dataclass(frozen=True)
class Scorer:
    origin: Origin
    system: System
    cohort_models: tuple[Block, ...] = ()
    cohort_tests: tuple[Block, ...] = ()
    among: Array | None = None  # as in CohortScores
    speaker: Array | None = None
    norm: Norm = field(default_factory=lambda: Norm("none"))

    def _with_cohort(self, change: Callable[[Array], Array]) -> "Scorer":
        models, tests = (
            tuple({name: change(array) for name, array in block.items()} for block in blocks)
            for blocks in (self.cohort_models, self.cohort_tests)
        )
        return replace(self, cohort_models=models, cohort_tests=tests)

    def compact(self) -> "Scorer":
        """For storage."""
        return (self if self.norm.method == "zt" else replace(self, among=None))._with_cohort(_halved)

    def ready(self) -> "Scorer":
        """The methods below need this first."""
        self.system.warm_up(map)
        return self._with_cohort(_widened)

    def models(self, known: Analysed, sizes: Sequence[int]) -> Prepared:
        block = self.system.enroll(known, sizes)
        parts = [self.system.score(block, tests) for tests in self.cohort_tests]
        return Prepared(block, np.hstack([np.zeros((len(sizes), 0), "float32"), *parts]))

    def tests(self, questioned: Analysed) -> Prepared:
        block = self.system.prepare(questioned)
        parts = [self.system.score(models, block).T for models in self.cohort_models]
        return Prepared(block, np.hstack([np.zeros((len(questioned), 0), "float32"), *parts]))

    def between(self, models: Prepared, tests: Prepared) -> Array:
        """Normalised scores (models, tests)."""
        blocks = ({name: _widened(array) for name, array in side.block.items()} for side in (models, tests))
        scores = self.system.score(*blocks).astype(float)
        model, test = np.indices(scores.shape)
        cohort = CohortScores(models.cohort, tests.cohort, self.among, self.speaker)
        return normalise(scores, model, test, cohort, self.norm)
