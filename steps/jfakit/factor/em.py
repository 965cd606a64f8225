"""One EM iteration for one part of a factor model: V, U or D.

With a single hidden variable this is exact EM. With several, the posterior means are the exact joint ones and the
covariances are taken factor by factor, which is variational EM: its objective, a lower bound, cannot fall either.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from jfakit.devices import Array, Mapper, namespace
from jfakit.errors import InputError
from jfakit.factor import diagonal, lowrank
from jfakit.factor.factor_model import FactorModel, Inference, Posterior
from jfakit.gmm.stats import SpeakerBatch, Stats, times_counts
from jfakit.gmm.training import Batches

Part = Literal["voices", "channels", "diagonal"]
TOLERANCE = 3e-3  # of the posterior means; the objective's error is its square
MIN_VARIANCE = 0.01  # relative to the UBM's


@dataclass(frozen=True)
class Update:
    """Which of the thesis's re-estimation formulas an iteration applies."""

    likelihood: bool = True
    divergence: bool = True
    mean: bool = False
    variance: bool = False
    prior: float = 0


def _log_likelihood_at_mean(model: FactorModel, stats: Stats) -> float:
    """Of the frames under m and Sigma alone, less that under the UBM."""
    xp = namespace(stats.first)
    if not model.shift.any() and (model.scale == 1).all():
        return 0.0
    counts, first = (array.sum(axis=0, dtype="float64")[None] for array in (stats.counts, stats.first))
    second = xp.zeros_like(first) if stats.second is None else stats.second.sum(axis=0, dtype="float64")[None]
    centred = model.centred(Stats(counts, first, second)).second
    return float((0.5 * (second - centred) - times_counts(counts, xp.log(model.scale))).sum())


def _prior_cost(inference: Inference, part: Part, posterior: Posterior, counts: Array) -> float:
    """Of all parts but `part`: half their squared factors, and the log determinants of their precisions."""
    xp, model, pooled_counts = namespace(counts), inference.model, posterior.pooled.counts
    terms = []
    if inference.rank and part != "voices":
        terms += [posterior.y**2, inference.voices.precision(pooled_counts).log_determinants()]
    if inference.has_diagonal and part != "diagonal":
        terms += [posterior.z**2, xp.log(diagonal.precision(model.diagonal, pooled_counts))]
    if len(model.channels) and part != "channels":
        terms += [posterior.x**2, inference.channels.precision(counts).log_determinants()]
    return 0.5 * sum(float(each.sum(axis=-1).sum(dtype="float64")) for each in terms)


def _fit(offsets: Array, before: Stats, after: Stats) -> float:
    """How much the log likelihood gains as the statistics are centred on `offsets`."""
    twice = offsets[:, None] @ before.first[:, :, None] + offsets[:, None] @ after.first[:, :, None]
    return 0.5 * float(twice.sum(dtype="float64"))


def _expect_channels(inference: Inference, batch: SpeakerBatch) -> lowrank.LowRankSums:
    """On the statistics less each speaker's Vy + Dz."""
    stats, weights = batch.stats, batch.weights
    if not (inference.rank or inference.has_diagonal):
        return lowrank.expect(inference.channels, stats, weights)
    posterior = inference.posterior(batch, TOLERANCE)
    offsets, equations = inference.speaker_offsets(posterior), posterior.equations
    if equations and equations.apart and stats.second is None:  # the sums are linear in F, so no residual is formed
        projection = equations.projection - equations.onto_channels(offsets)
        sums = lowrank.expect_given(equations.each, projection, stats, weights)
        x = equations.each.solve(projection)
        sums.cross -= equations.crossed(x if weights is None else weights[:, None] * x, offsets)
    else:
        sums = lowrank.expect(inference.channels, stats.minus(batch.grouping().spread(offsets)), weights)
    sums.objective += _fit(offsets, posterior.pooled, posterior.pooled.minus(offsets))
    sums.objective -= _prior_cost(inference, "channels", posterior, stats.counts)
    return sums


def _expect_speakers(inference: Inference, part: Part, batch: SpeakerBatch) -> Any:
    """For V or D, on each speaker's statistics less what the other parts explain."""
    model, stats, grouping, objective = inference.model, batch.stats, batch.grouping(), 0.0
    has_other = inference.has_diagonal if part == "voices" else inference.rank
    if has_other or len(model.channels):
        posterior = inference.posterior(batch, TOLERANCE)
        offsets = posterior.x @ model.channels
        if has_other:
            offsets += grouping.spread(posterior.z * model.diagonal if part == "voices" else posterior.y @ model.voices)
        stats = stats.minus(offsets)
        objective = _fit(offsets, batch.stats, stats) - _prior_cost(inference, part, posterior, stats.counts)
    pooled = stats.pooled(grouping)
    sums = lowrank.expect(inference.voices, pooled) if part == "voices" else diagonal.expect(model.diagonal, pooled)
    sums.objective += objective
    return sums


def _expect(inference: Inference, part: Part, batch: SpeakerBatch) -> Any:
    centred = replace(batch, stats=inference.model.centred(batch.stats))
    sums = _expect_channels(inference, centred) if part == "channels" else _expect_speakers(inference, part, centred)
    sums.objective += _log_likelihood_at_mean(inference.model, batch.stats)
    return sums


def iterate(
    model: FactorModel, part: Part, data: Batches[SpeakerBatch], update: Update, mapper: Mapper = map
) -> tuple[FactorModel, float]:
    """The model with `part` re-estimated, and the old model's objective per frame."""
    sums = data.total(partial(_expect, Inference(model, mapper), part))
    xp, values, ratio = namespace(model.shift), getattr(model, part), None
    if update.likelihood:
        values = diagonal.maximise(sums) if part == "diagonal" else lowrank.maximise(sums, mapper)
    if update.variance:  # eq. 2.17 and 2.28
        if sums.second is None:
            raise InputError("jfa.update_variance needs second-order statistics. Set stats.second_order = true.")
        explained = (sums.cross * values).reshape(-1, len(model.shift)).sum(axis=0)
        frames = times_counts(sums.frames[None], xp.ones_like(model.shift))[0]
        variance = xp.where(frames > 10, (sums.second - explained) / (frames + 1e-9), 1)
        ratio = xp.sqrt(xp.maximum(variance, MIN_VARIANCE / model.scale**2))
    if update.divergence:
        standardise = diagonal.minimum_divergence if part == "diagonal" else lowrank.minimum_divergence
        values, moved = standardise(values, sums, update.mean, update.prior)
        model = replace(model, shift=model.shift + moved * model.scale)
    model = replace(model, **{part: values})
    return model if ratio is None else model.rescaled(ratio), sums.objective / float(sums.frames.sum())


@dataclass
class Transformed:
    """Training data as seen through a function of each batch."""

    data: Batches[SpeakerBatch]
    change: Callable[[SpeakerBatch], SpeakerBatch]

    def total(self, function: Callable[[SpeakerBatch], Any]) -> Any:
        return self.data.total(partial(_composed, function, self.change))


def _composed(outer: Callable[[Any], Any], inner: Callable[[Any], Any], value: Any) -> Any:
    return outer(inner(value))
