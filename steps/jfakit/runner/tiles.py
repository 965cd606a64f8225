"""Scores a trial list in tiles. Models and tests wait on disk, so memory does not grow with the list."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from jfakit.devices import Array, place, spans
from jfakit.runner.job import Job
from jfakit.runner.stored import Stored
from jfakit.systems import Block, System


@dataclass(frozen=True)
class Blocks:
    """Models or tests, saved in blocks of `size`."""

    folder: Path
    count: int
    size: int

    @property
    def blocks(self) -> list[slice]:
        return spans(self.count, self.size)

    def load(self, number: int) -> Block:
        return {file.stem: np.load(file) for file in (self.folder / str(number)).glob("*.npy")}

    def load_all(self) -> tuple[Block, ...]:
        return tuple(map(self.load, range(len(self.blocks))))


def _save_block(system: System, folder: Path, shard: tuple[int, Stored, list[int] | None]) -> None:
    number, recordings, sizes = shard
    block = system.prepare(recordings) if sizes is None else system.enroll(recordings, sizes)
    (folder / str(number)).mkdir(parents=True, exist_ok=True)
    for name, array in place(block, "cpu").items():
        np.save(folder / str(number) / f"{name}.npy", array)


def _score_tile(
    system: System, device: str, models: Blocks, tests: Blocks, tile: tuple[int, int, Array, Array]
) -> Array:
    row, column, model, test = tile
    wanted = None
    if model is not None:
        wanted = np.zeros([part.stop - part.start for part in (models.blocks[row], tests.blocks[column])], bool)
        wanted[model, test] = True
    blocks: dict[str, Any] = place({"models": models.load(row), "tests": tests.load(column), "wanted": wanted}, device)
    scores = place(system.score(**blocks), "cpu")
    return scores if model is None else scores[model, test]


class Tiles:
    def __init__(self, job: Job, system: System) -> None:
        self.job, self.system = job, job.place(system)
        self.system.warm_up(job.map)
        self.folder = job.scratch / "blocks"
        shutil.rmtree(self.folder, ignore_errors=True)

    def side(self, name: str, recordings: Stored, sizes: Sequence[int] | None = None) -> Blocks:
        """Enrol one model per run of `sizes` recordings or, without sizes, prepare each recording as a test."""
        count = len(recordings if sizes is None else sizes)
        side = Blocks(self.folder / name, count, 256 if count > 1024 or self.system.takes == "vectors" else 64)
        starts = [0, *accumulate(sizes or [1] * count)]
        shards = [
            (number, recordings[starts[part.start] : starts[part.stop]], None if sizes is None else list(sizes[part]))
            for number, part in enumerate(side.blocks)
        ]
        list(self.job.executor.map(partial(_save_block, self.system, side.folder), shards, name))
        return side

    def all_pairs(self, models: Blocks, tests: Blocks) -> Array:
        tiles = [(row, column, None, None) for row in range(len(models.blocks)) for column in range(len(tests.blocks))]
        scores = np.empty((models.count, tests.count), np.float32)
        task = partial(_score_tile, self.system, self.job.device, models, tests)
        for (row, column, *_), part in zip(tiles, self.job.executor.map(task, tiles, "cohort scores"), strict=True):
            scores[models.blocks[row], tests.blocks[column]] = part
        return scores

    def pairs(self, models: Blocks, tests: Blocks, model: Array, test: Array) -> Array:
        tile = model // models.size * len(tests.blocks) + test // tests.size
        order = np.argsort(tile, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(tile[order])) + 1)
        tiles = [
            (*divmod(int(tile[g[0]]), len(tests.blocks)), model[g] % models.size, test[g] % tests.size) for g in groups
        ]
        scores = np.empty(len(model))
        task = partial(_score_tile, self.system, self.job.device, models, tests)
        for group, part in zip(groups, self.job.executor.map(task, tiles, "scores"), strict=True):
            scores[group] = part
        return scores
