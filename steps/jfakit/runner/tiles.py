"""Scores a trial list piece by piece, so that memory does not grow with the list."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from jfakit.devices import Array, place, spans
from jfakit.runner.job import Job
from jfakit.runner.shelf import Shelf, Shelved, taken
from jfakit.runner.stored import Stored
from jfakit.scoring.tiling import SPARSE_ROWS, tiles
from jfakit.systems import Block, System


@dataclass(frozen=True)
class Unprepared:
    """A block's recordings: one model for each run of `sizes` or, without sizes, one test each."""

    recordings: Stored
    sizes: list[int] | None = None

    def block(self, system: System) -> Block:
        return system.prepare(self.recordings) if self.sizes is None else system.enroll(self.recordings, self.sizes)


Saved = dict[str, Shelved]
Source = Unprepared | Saved


def _load(saved: Saved) -> Block:
    return {name: taken(array) for name, array in saved.items()}


@dataclass(frozen=True)
class Blocks:
    """Models or tests, in blocks of `size`."""

    name: str
    recordings: Stored
    starts: Array | None  # where each model's recordings start, and the last one's end; tests have none
    size: int
    saved: Sequence[Saved] = ()

    @property
    def count(self) -> int:
        return len(self.recordings) if self.starts is None else len(self.starts) - 1

    def source(self, members: slice | Array) -> Source:
        """Saved members must be one whole block, and models consecutive."""
        if self.saved:
            return self.saved[(members.start if isinstance(members, slice) else members[0]) // self.size]
        if not isinstance(members, slice):
            return Unprepared(self.recordings.take(members.tolist()))
        if self.starts is None:
            return Unprepared(self.recordings[members])
        starts = self.starts[members.start : members.stop + 1]
        return Unprepared(self.recordings[starts[0] : starts[-1]], np.diff(starts).tolist())

    def sources(self) -> list[Source]:
        return [self.source(part) for part in spans(self.count, self.size)]

    def load_all(self) -> tuple[Block, ...]:
        return tuple(map(_load, self.saved))


@dataclass(frozen=True)
class _Worker:
    system: System
    device: str

    def block(self, source: Source) -> Block:
        return source.block(self.system) if isinstance(source, Unprepared) else place(_load(source), self.device)

    def save(self, shelf: Shelf, source: Source) -> Saved:
        return {name: shelf.put(array) for name, array in place(self.block(source), "cpu").items()}

    def trials(self, task: tuple[Source, Source, tuple[int, int], Array, Array]) -> Array:
        models, tests, shape, model, test = task
        wanted = np.zeros(shape, bool)
        wanted[model, test] = True
        scores = self.system.score(self.block(models), self.block(tests), place(wanted, self.device))
        return place(scores, "cpu")[model, test]

    def against(self, cohort: list[Source], is_of_models: bool, source: Source) -> Array:
        block, parts = self.block(source), []
        for other in map(self.block, cohort):
            own = {name: array.copy() for name, array in block.items()}  # a user's system may work in place
            parts.append(self.system.score(other, own).T if is_of_models else self.system.score(own, other))
        return np.hstack([place(part, "cpu") for part in parts])


class Tiles:
    def __init__(self, job: Job, system: System) -> None:
        self.job, self.worker = job, _Worker(job.place(system), job.device)
        self.worker.system.warm_up(job.map)

    def side(self, name: str, recordings: Stored, sizes: Sequence[int] | None = None) -> Blocks:
        """One model per run of `sizes` recordings or, without sizes, each recording as a test."""
        count = len(recordings if sizes is None else sizes)
        starts = None if sizes is None else np.cumsum([0, *sizes])
        return Blocks(name, recordings, starts, 256 if count > 1024 or self.worker.system.takes == "vectors" else 64)

    def saved(self, side: Blocks) -> Blocks:
        """Prepared once, for blocks that are needed many times."""
        save = partial(self.worker.save, Shelf.of(self.job, side.name, len(sources := side.sources())))
        return replace(side, saved=list(self.job.executor.map(save, sources, side.name)))

    def against(self, side: Blocks, cohort: Blocks) -> Array:
        """(side, cohort): models against the cohort's tests, or tests against its models."""
        scores = np.empty((side.count, cohort.count), np.float32)
        task = partial(self.worker.against, cohort.sources(), cohort.starts is not None)
        found = self.job.executor.map(task, side.sources(), "cohort scores")
        for rows, part in zip(spans(side.count, side.size), found, strict=True):
            scores[rows] = part
        return scores

    def pairs(self, models: Blocks, tests: Blocks, model: Array, test: Array) -> Array:
        """Unless both sides are saved, each tile prepares its own."""
        packed = not (models.saved and tests.saved)
        places, tasks = [], []
        for tile in tiles(model, test, SPARSE_ROWS if packed else models.size, tests.size, packed):
            shape = tile.models.stop - tile.models.start, len(tile.tests)
            tasks.append((models.source(tile.models), tests.source(tile.tests), shape, tile.model, tile.test))
            places.append(tile.trials)
        scores = np.empty(len(model))
        # Scattered reads are many small calls, which threads would take in turns.
        found = self.job.executor.map(self.worker.trials, tasks, "scores", packed and self.job.device == "cpu")
        for own, part in zip(places, found, strict=True):
            scores[own] = part
        return scores
