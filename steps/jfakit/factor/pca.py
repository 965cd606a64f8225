"""U and V from the scatter of relevance-MAP supervectors (thesis 2.3.1).

The within-speaker scatter gives U and the between-speaker scatter V; the thesis names them the other way round.
"""

from dataclasses import dataclass
from functools import partial

from jfakit.backend import Array, namespace
from jfakit.factor import diagonal
from jfakit.factor.model import FactorModel
from jfakit.stats import SpeakerBatch
from jfakit.training import Batches


@dataclass
class _Scatter:
    applied: Array  # (R, CD): the scatter about zero times the basis
    mean: Array  # (CD,)
    count: float


def _apply_scatter(prior: Array, basis: Array, within: bool, batch: SpeakerBatch) -> _Scatter:
    grouping = batch.grouping()
    supervectors = prior**2 * batch.stats.first / diagonal.precision(prior, batch.stats.counts)
    speakers = grouping.sum(supervectors) / namespace(basis).asarray(grouping.sizes, "float32")[:, None]
    rows = supervectors - grouping.spread(speakers) if within else speakers
    count = len(rows) - len(speakers) * within
    return _Scatter(batch.weight * (basis @ rows.T) @ rows, batch.weight * rows.sum(axis=0), batch.weight * count)


def subspace_iteration(
    model: FactorModel, loadings: Array, within: bool, data: Batches[SpeakerBatch]
) -> tuple[Array, float]:
    """Loadings nearer to the leading principal components, and the variance that the given ones captured.

    The scatter, CD x CD, is never formed: each pass multiplies it by the present basis.
    """
    xp = namespace(loadings)
    basis = xp.linalg.qr(loadings.T)[0].T
    sums = data.total(partial(_apply_scatter, model.diagonal, basis, within))
    mean = sums.mean / sums.count
    applied = sums.applied / sums.count - xp.outer(basis @ mean, mean)
    variances, rotation = xp.linalg.eigh(applied @ basis.T)
    directions = rotation.T @ applied / xp.sqrt(xp.maximum(variances, 1e-6 * variances[-1]))[:, None]
    return directions[::-1].astype("float32"), float(variances.sum())
