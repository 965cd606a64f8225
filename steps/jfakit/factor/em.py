"""One EM iteration for one part of a factor model: V, U or D.

With a single hidden variable this is exact EM. With several, the posterior means are the exact joint ones and the
covariances are taken factor by factor, which is variational EM: its objective, a lower bound, cannot fall either.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from jfakit.devices import Mapper, namespace
from jfakit.errors import InputError
from jfakit.factor import diagonal, lowrank
from jfakit.factor.factor_model import FactorModel, Inference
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


def _residual(inference: Inference, part: Part, batch: SpeakerBatch) -> tuple[Stats, float]:
    """The statistics less what the other parts explain, grouped for `part`; and those parts' share of the objective."""
    model, stats, grouping = inference.model, batch.stats, batch.grouping()
    xp = namespace(stats.first)
    present = {"voices": inference.rank, "channels": len(model.channels), "diagonal": inference.has_diagonal}
    others = [name for name, there in present.items() if there and name != part]
    objective = 0.0
    if others:
        posterior, counts = inference.posterior(batch, TOLERANCE), grouping.sum(stats.counts)
        offsets = xp.zeros((1, 1), "float32")
        penalties = []  # squared factors, and the log determinants of their precisions
        if "voices" in others:
            offsets = posterior.y @ model.voices
            penalties += [posterior.y**2, inference.voices.precision(counts).log_determinants()]
        if "diagonal" in others:
            offsets = offsets + posterior.z * model.diagonal
            penalties += [posterior.z**2, xp.log(diagonal.precision(model.diagonal, counts))]
        offsets = offsets if others == ["channels"] else grouping.spread(offsets)
        if "channels" in others:
            offsets = offsets + posterior.x @ model.channels
            penalties += [posterior.x**2, inference.channels.precision(stats.counts).log_determinants()]
        before, stats = stats, stats.minus(offsets)
        fit = (offsets[:, None] @ before.first[:, :, None]) + (offsets[:, None] @ stats.first[:, :, None])
        objective = 0.5 * (
            float(fit.sum(dtype="float64")) - sum(float(each.sum(dtype="float64")) for each in penalties)
        )
    return stats if part == "channels" else stats.pooled(grouping), objective


def _expect(inference: Inference, part: Part, batch: SpeakerBatch) -> Any:
    model = inference.model
    stats, others = _residual(inference, part, replace(batch, stats=model.centred(batch.stats)))
    sums: Any
    if part == "diagonal":
        sums = diagonal.expect(model.diagonal, stats)
    else:
        sums = lowrank.expect(getattr(inference, part), stats, batch.weights if part == "channels" else None)
    sums.objective += others + _log_likelihood_at_mean(model, batch.stats)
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
