"""The interface between a system and everything else. Normalisation, fusion, reports and casework know only this."""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol, Self

from jfakit import systems
from jfakit.backend import Array, Mapper
from jfakit.errors import InputError
from jfakit.factor.model import FactorModel
from jfakit.factor.regimens import Corpus
from jfakit.gmm.mixture import Gmm
from jfakit.settings import Features, Scoring, Settings
from jfakit.stats import Stats
from jfakit.training import Trainer

Block = dict[str, Array]  # enrolled models or prepared tests, in whatever arrays the system likes


@dataclass(frozen=True)
class Origin:
    """What turned audio into a directory's features, statistics or vectors, as far as it is known."""

    features: Features | None = None
    ubm: Gmm | None = None
    extractor: FactorModel | None = None


class Recordings(Protocol):
    """A few recordings, on disk or in memory."""

    def __len__(self) -> int: ...

    def __getitem__(self, part: slice) -> Self: ...

    def frames(self) -> list[Array]:
        """Each one's speech frames (T, D)."""

    def stats(self) -> Stats: ...

    def vectors(self) -> Array:
        """(B, R) i-vectors or other embeddings."""


class TrainingSet(Protocol):
    origin: Origin

    def corpus(self) -> Corpus:
        """Statistics in batches of whole speakers."""

    def by_speaker(self, limit: int | None = None) -> tuple[Recordings, list[int]]:
        """All recordings, or a random `limit` of them, by speaker; and how many belong to each speaker."""

    def split(self, share: float) -> tuple[Self, Self]:
        """Two sets with no speaker in common; the second has `share` of the speakers."""

    def parts(self) -> dict[str, Self]:
        """Each data set by name; or each condition, if there is only one data set."""

    def weighted(self, weights: dict[str, float]) -> Self:
        """The same data with a weight for each of `parts`."""


class System(ABC):
    """Subclasses are dataclasses of arrays, numbers and other dataclasses, which is all that saving needs."""

    takes: ClassVar[Literal["stats", "vectors"]] = "stats"
    uses: ClassVar[tuple[str, ...]] = ("options",)  # the config tables that training reads

    @classmethod
    @abstractmethod
    def train(cls, data: TrainingSet, settings: Settings, trainer: Trainer) -> Self: ...

    @abstractmethod
    def enroll(self, recordings: Recordings, sizes: Sequence[int]) -> Block:
        """One model for each run of `sizes` recordings."""

    @abstractmethod
    def prepare(self, recordings: Recordings) -> Block:
        """One test for each recording."""

    @abstractmethod
    def score(self, models: Block, tests: Block, wanted: Array | None = None) -> Array:
        """(models, tests). Where the mask `wanted` is false, any value will do."""

    def configured(self, scoring: Scoring) -> Self:
        """The system with the options that are chosen when scoring, not when training."""
        return self

    @property
    def scores_frames(self) -> bool:
        """Whether `Recordings.frames` will be called."""
        return False

    def warm_up(self, mapper: Mapper) -> None:  # noqa: B027
        """Compute once what every block will need."""

    @classmethod
    def kind(cls) -> str:
        return cls.__module__.rpartition(".")[2]

    @staticmethod
    def concrete_type(kind: str) -> Any:
        kinds = sorted(module.name for module in pkgutil.iter_modules(systems.__path__))
        if kind not in kinds:
            raise InputError(
                f"there is no system {kind!r}. Choose from {', '.join(kinds)}, or a [system.NAME] of the config."
            )
        module = importlib.import_module(f"{systems.__name__}.{kind}")
        for value in vars(module).values():
            if isinstance(value, type) and issubclass(value, System) and value.kind() == kind:
                return value
        raise InputError(f"{module.__file__} defines no subclass of jfakit.system.System.")


@dataclass(frozen=True)
class Trained:
    """The content of a model directory's final.npz."""

    origin: Origin
    system: System | None = None  # a UBM or an i-vector extractor is only an origin
