"""Baum-Welch statistics in the UBM's whitened space, where every Gaussian has mean 0 and variance 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from jfakit.devices import Array, namespace
from jfakit.gmm.mixture import Gmm


def times_counts(counts: Array, supervectors: Array) -> Array:
    """N times supervectors (B or 1, CD), with each count spread over its Gaussian's dimensions."""
    blocks = supervectors.reshape(-1, counts.shape[1], supervectors.shape[-1] // counts.shape[1])
    return (counts[:, :, None] * blocks).reshape(-1, supervectors.shape[-1])


@dataclass(frozen=True)
class Stats:
    counts: Array  # (B, C), eq. 2.5
    first: Array  # (B, CD), eq. 2.8
    second: Array | None = None  # (B, CD), eq. 2.9

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, part: slice) -> Stats:
        return Stats(self.counts[part], self.first[part], None if self.second is None else self.second[part])

    def minus(self, offsets: Array) -> Stats:
        """Centred on other means (eq. 2.10 and 2.11)."""
        first = times_counts(self.counts, offsets)
        namespace(first).subtract(self.first, first, out=first)
        return Stats(self.counts, first, None if self.second is None else self.second - offsets * (self.first + first))

    def scaled(self, factor: Array) -> Stats:
        return Stats(self.counts, self.first * factor, None if self.second is None else self.second * factor**2)

    def pooled(self, grouping: Grouping) -> Stats:
        second = None if self.second is None else grouping.sum(self.second)
        return Stats(grouping.sum(self.counts), grouping.sum(self.first), second)


class Grouping:
    """Consecutive rows that belong to one speaker."""

    def __init__(self, sizes: Sequence[int], like: Array) -> None:
        xp = namespace(like)
        self.sizes = list(sizes)
        self.owner = xp.asarray([group for group, size in enumerate(sizes) for _ in range(size)])
        self.turn = xp.asarray([turn for size in sizes for turn in range(size)])
        self.single = len(self.sizes) == len(self.owner)

    def __len__(self) -> int:
        return len(self.sizes)

    def sum(self, rows: Array) -> Array:
        if self.single:
            return rows
        xp = namespace(rows)
        table = rows.reshape(len(rows), -1)
        totals, row, group = xp.empty((len(self), 1, table.shape[1]), rows.dtype), 0, 0
        for size, alike in groupby(self.sizes):
            count = len(list(alike))
            run = table[row : row + count * size].reshape(count, size, table.shape[1])
            xp.matmul(xp.ones((1, size), rows.dtype), run, out=totals[group : group + count])
            row, group = row + count * size, group + count
        return totals.reshape(len(self), *rows.shape[1:])

    def mean(self, rows: Array) -> Array:
        return rows if self.single else self.sum(rows) / namespace(rows).asarray(self.sizes, rows.dtype)[:, None]

    def padded(self, rows: Array) -> Array:
        """(groups, the largest size, n), filled up with zeros."""
        result = namespace(rows).zeros((len(self), max(self.sizes), rows.shape[1]), rows.dtype)
        result[self.owner, self.turn] = rows
        return result

    def unpadded(self, padded: Array) -> Array:
        return padded[self.owner, self.turn]

    def spread(self, rows: Array) -> Array:
        return rows if self.single else rows[self.owner]


@dataclass(frozen=True)
class SpeakerBatch:
    stats: Stats  # one row per recording
    sizes: Sequence[int]  # recordings per speaker
    weights: Array | None = None  # (B,) each recording's weight in the training of U (eq. 3.10)

    def grouping(self) -> Grouping:
        return Grouping(self.sizes, self.stats.counts)


def collect(ubm: Gmm, recordings: Sequence[Array], second_order: bool = False) -> Stats:
    """One row for each recording's speech frames (T, D)."""
    xp = namespace(ubm.means)
    sums = xp.stack([ubm.moments(frames, second_order).sums for frames in recordings], dtype="float32")

    def block(order: int) -> Array:
        return sums[:, :, 1 + (order - 1) * ubm.dim : 1 + order * ubm.dim].reshape(len(sums), -1)

    raw = Stats(sums[:, :, 0].copy(), block(1), block(2) if second_order else None)
    means, scale = ubm.whitening
    return raw.minus(means).scaled(scale)
