"""Subspaces from the scatter of MAP supervectors (thesis 2.3.1), as a regimen of its own or as a start for EM.

The within-speaker scatter gives U and the between-speaker scatter V; the thesis names them the other way round.
"""

from dataclasses import dataclass, field, replace
from functools import partial

from jfakit.devices import Array, namespace
from jfakit.gmm.stats import SpeakerBatch, Stats, times_counts
from jfakit.gmm.training import Batches
from jfakit.sums import LARGE

SPARE_DIRECTIONS = 30  # iterated beside those wanted, which then converge sooner


@dataclass(frozen=True)
class Supervectors:
    """weight F / (N + relevance), with a weight and a relevance factor for each Gaussian."""

    weights: Array  # (C,)
    relevance: Array  # (C,)

    def __call__(self, stats: Stats) -> Array:
        return times_counts(self.weights / (stats.counts + self.relevance), stats.first)


@dataclass
class _Sums:
    total: Array
    count: float
    applied: Array | None = field(default=None, metadata=LARGE)  # (R, CD): the scatter about zero times the basis


def _counts(batch: SpeakerBatch) -> _Sums:
    if batch.weights is None:
        return _Sums(batch.stats.counts.sum(axis=0), len(batch.stats))
    return _Sums(batch.weights @ batch.stats.counts, float(batch.weights.sum()))


def likelihood_weighted(data: Batches[SpeakerBatch]) -> Supervectors:
    """Each Gaussian weighs as it does in the likelihood, which puts the components near to where EM would end."""
    sums = data.total(_counts)
    typical = (sums.total / sums.count + 1e-3).astype("float32")
    return Supervectors(typical**0.5, 0.3 * typical)


def about_speaker_means(batch: SpeakerBatch) -> SpeakerBatch:
    """Each recording alone, less its speaker's mean. Unlike a mean of supervectors, this suits unequal durations."""
    grouping = batch.grouping()
    pooled = batch.stats.pooled(grouping)
    stats = batch.stats.minus(grouping.spread(times_counts(1 / (pooled.counts + 1), pooled.first)))
    return replace(batch, stats=stats, sizes=[1] * len(stats))


def _apply_scatter(supervectors: Supervectors, basis: Array, within: bool, batch: SpeakerBatch) -> _Sums:
    grouping, rows = batch.grouping(), supervectors(batch.stats)
    speakers = grouping.mean(rows)
    rows = rows - grouping.spread(speakers) if within else speakers
    count = len(rows) - len(speakers) * within
    if batch.weights is None:
        return _Sums(rows.sum(axis=0), count, (basis @ rows.T) @ rows)
    return _Sums(batch.weights @ rows, float(batch.weights.sum()), (basis @ rows.T * batch.weights) @ rows)


def _whitening(products: Array) -> Array:
    """Rows that turn this Gram matrix into I, for the largest eigenvalue first."""
    xp = namespace(products)
    values, rotation = xp.linalg.eigh(products.astype(float))
    return (rotation / xp.sqrt(xp.maximum(values, 1e-7 * values[-1]))).T[::-1].astype("float32")


def subspace_iteration(
    loadings: Array, supervectors: Supervectors, within: bool, data: Batches[SpeakerBatch]
) -> tuple[Array, float]:
    """Loadings nearer to the leading principal components, and the variance that the given ones captured.

    The scatter, CD x CD, is never formed: each pass multiplies it by the present basis.
    """
    xp = namespace(loadings)
    basis = _whitening(loadings @ loadings.T) @ loadings
    sums = data.total(partial(_apply_scatter, supervectors, basis, within))
    assert sums.applied is not None
    mean = (sums.total / sums.count).astype("float32")
    applied = sums.applied / sums.count - xp.outer(basis @ mean, mean)
    captured = applied @ basis.T
    loadings = _whitening(captured) @ applied  # the Nystrom factor of the scatter
    rotation = xp.linalg.eigh((loadings @ loadings.T).astype(float))[1].T[::-1]
    return rotation.astype("float32") @ loadings, float(xp.trace(captured))
