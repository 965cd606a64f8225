"""Keeps arrays that a step will need again: in memory while they are small, and otherwise in its scratch folder."""

import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path
from types import EllipsisType

import numpy as np

from jfakit.devices import Array
from jfakit.files import store
from jfakit.runner.job import Job

HELD_BYTES = 2**27  # in memory, for each shelf

type Shelved = Array | Path


@dataclass(frozen=True)
class Shelf:
    folder: Path
    room: float  # in bytes, for each array

    @classmethod
    def of(cls, job: Job, name: str, arrays: int) -> Shelf:
        """A cluster's workers get files, so that no data passes through the head node."""
        shutil.rmtree(folder := job.scratch / name, ignore_errors=True)
        return cls(folder, HELD_BYTES / arrays if job.executor.is_local else 0)

    def put(self, array: Array) -> Shelved:
        if array.nbytes <= self.room:
            return array
        store.save_array(path := self.folder / f"{uuid.uuid4().hex}.npy", array)
        return path


def taken(shelved: Shelved, rows: slice | EllipsisType = ...) -> Array:
    """A copy."""
    return np.array((np.load(shelved, mmap_mode="r") if isinstance(shelved, Path) else shelved)[rows])
