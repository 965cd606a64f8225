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
        """For storage. Half precision is enough for supervectors: its rounding averages out over their dimensions."""
        scorer = self if self.norm.method == "zt" else replace(self, among=None)
        return scorer._with_cohort(
            lambda array: array.astype("float16") if array.shape[-1] > 2000 and array.ndim == 2 else array
        )

    def ready(self) -> "Scorer":
        self.system.warm_up(map)
        return self._with_cohort(lambda array: array.astype("float32") if array.dtype == "float16" else array)

    def score(self, known: Analysed, sizes: Sequence[int], questioned: Analysed) -> Array:
        """Normalised scores (models, tests). Call `ready` first."""
        models, tests = self.system.enroll(known, sizes), self.system.prepare(questioned)
        scores = self.system.score(models, tests).astype(float)
        if self.norm.method == "none":
            return scores
        of_models = np.hstack([self.system.score(models, block) for block in self.cohort_tests])
        of_tests = np.vstack([self.system.score(block, tests) for block in self.cohort_models]).T
        model, test = np.indices(scores.shape)
        return normalise(scores, model, test, CohortScores(of_models, of_tests, self.among, self.speaker), self.norm)
