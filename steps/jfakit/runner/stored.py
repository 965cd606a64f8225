"""Recordings whose frames, statistics or vectors lie in archives and are read only when asked for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from jfakit.devices import Array, place, spans
from jfakit.errors import InputError
from jfakit.files.archive import read_alike, read_entry
from jfakit.files.datadir import DataDir
from jfakit.files.tables import ARCHIVE_TABLES
from jfakit.gmm.stats import Stats

MADE_BY = {"feats.scp": "make_feats.py", "second.scp": "compute_stats.py with stats.second_order = true"}
MADE_BY |= {"zeroth.scp": "compute_stats.py", "first.scp": "compute_stats.py", "vectors.scp": "extract_vectors.py"}
MADE_BY |= {"quality.scp": "measure_quality.py"}


def require(data: DataDir, table: str) -> None:
    data.need(table, f"Run steps/{MADE_BY[table]} first, and pass its output.")


def content_key(array: Array) -> float:
    head = array.ravel()[:64]
    return float(head @ np.arange(1.0, len(head) + 1))


@dataclass(frozen=True)
class Stored:
    rows: Sequence[dict[str, str]]  # per recording: its id under "utt", and its place in each archive
    device: str = "cpu"

    @classmethod
    def of(cls, data: DataDir, utterances: Sequence[str], device: str = "cpu") -> Stored:
        tables = [name for name in ARCHIVE_TABLES if data[name]]
        return cls([{"utt": utt} | {name: data[name][utt] for name in tables} for utt in utterances], device)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> Self:
        return replace(self, rows=self.rows[part])

    def _read(self, row: dict[str, str], table: str) -> Array:
        if table not in row:
            or_else = ", or a recipe with --keep-feats true" * (table == "feats.scp")
            raise InputError(f"{row['utt']} has no {table}. Run steps/{MADE_BY[table]} first{or_else}.")
        array = read_entry(row[table])
        if not np.isfinite(array).all():
            raise InputError(
                f"{row[table]}: {row['utt']} has values that are not finite. Make it again, or leave it out."
            )
        return array

    def take(self, indices: Iterable[int]) -> Self:
        return replace(self, rows=[self.rows[index] for index in indices])

    def gathered(self, table: str, columns: slice = slice(None)) -> Array:
        """Like `stack`, for any number of recordings, and only some of the columns."""
        result = np.empty((len(self), self[:1].stack(table)[:, columns].shape[1]), "float32")
        for part in spans(len(self), 2048):  # the first row goes with each part, so that all must have its size
            result[part] = self.take([0, *range(part.start, part.stop)]).stack(table)[1:, columns]
        return result

    def stack(self, table: str) -> Array:
        """(B, n): each recording's entry as one row."""
        result = read_alike([row[table] for row in self.rows]) if all(table in row for row in self.rows) else None
        if result is None or not np.isfinite(result).all():
            rows = [self._read(row, table).ravel() for row in self.rows]
            for row, values in zip(self.rows, rows, strict=True):
                if len(values) != len(rows[0]):
                    sizes = f"{len(values)} values and {self.rows[0]['utt']} has {len(rows[0])}"
                    raise InputError(f"{row[table]}: {row['utt']} has {sizes}. Make them all with one model.")
            result = np.stack(rows)
        return place(result, self.device)

    def all_frames(self, index: int) -> tuple[Array, Array]:
        """One recording's features and its speech mask. Without vad.scp every frame is speech."""
        row = self.rows[index]
        frames = self._read(row, "feats.scp")
        speech = self._read(row, "vad.scp").ravel() > 0.5 if "vad.scp" in row else np.ones(len(frames), bool)
        if frames.ndim != 2 or len(speech) != len(frames):
            raise InputError(
                f"{row['feats.scp']}: {row['utt']} needs a matrix with one row per value in vad.scp. Make both again."
            )
        if not speech.any():
            raise InputError(f"{row['feats.scp']}: {row['utt']} has no speech frames. Leave it out.")
        return frames, speech

    def frames(self) -> list[Array]:
        return [place(frames[speech], self.device) for frames, speech in map(self.all_frames, range(len(self)))]

    def stats(self) -> Stats:
        second = self.stack("second.scp") if "second.scp" in self.rows[0] else None
        return Stats(self.stack("zeroth.scp"), self.stack("first.scp"), second)

    def vectors(self) -> Array:
        return self.stack("vectors.scp")

    def content_keys(self) -> Array:
        """A number for each recording to sort by, so that no choice among recordings depends on their ids."""
        if "vectors.scp" in self.rows[0]:  # rounding can flip or turn an extractor's axes, but not change a length
            return np.square(self.stack("vectors.scp"), dtype=float).sum(axis=1)
        table = "zeroth.scp" if "zeroth.scp" in self.rows[0] else "feats.scp"
        return np.array([content_key(self._read(row, table)) for row in self.rows])
