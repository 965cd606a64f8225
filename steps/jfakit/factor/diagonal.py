"""The diagonal model M = m + dz (thesis 2.2.3)."""

from dataclasses import dataclass

from jfakit.devices import Array, namespace
from jfakit.gmm.stats import Stats, times_counts


def precision(diagonal: Array, counts: Array) -> Array:
    """(B, CD): l = 1 + d squared N."""
    result = times_counts(counts, diagonal**2)
    result += 1
    return result


@dataclass
class DiagonalSums:
    weighted_moment: Array  # (CD,), eq. 2.24
    cross: Array  # (CD,), eq. 2.25
    mean: Array  # (CD,), eq. 2.31 times the count
    moment: Array  # (CD,), eq. 2.32 likewise
    count: float
    frames: Array  # (C,), eq. 2.23
    second: Array | None
    objective: float


def expect(diagonal: Array, stats: Stats) -> DiagonalSums:
    """The E-step, with one row of `stats` per speaker. The objective is the gain over d = 0."""
    xp = namespace(diagonal)
    variances = 1 / precision(diagonal, stats.counts)
    means = variances * diagonal * stats.first
    moments, cross = variances + means**2, (stats.first * means).sum(axis=0)
    return DiagonalSums(
        times_counts(stats.counts, moments).sum(axis=0),
        cross,
        means.sum(axis=0),
        moments.sum(axis=0),
        len(stats),
        stats.counts.sum(axis=0),
        None if stats.second is None else stats.second.sum(axis=0),
        0.5 * float((diagonal * cross).sum(dtype="float64") + xp.log(variances).sum(dtype="float64")),
    )


def maximise(sums: DiagonalSums) -> Array:
    """Eq. 2.27."""
    return (sums.cross / (sums.weighted_moment + 1e-9)).astype("float32")


def minimum_divergence(diagonal: Array, sums: DiagonalSums, move_mean: bool, prior: float = 0) -> tuple[Array, Array]:
    """Eq. 2.29 to 2.32, or 2.33 if the mean stays."""
    mean = sums.mean / (sums.count + prior) * move_mean
    spread = namespace(diagonal).sqrt((sums.moment + prior) / (sums.count + prior) - mean**2)
    return (diagonal * spread).astype("float32"), (diagonal * mean).astype("float32")
