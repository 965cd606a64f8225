"""Detection and calibration metrics. Scores are read as natural-log likelihood ratios where that matters."""

import math
from typing import Any

import numpy as np

from jfakit.devices import Array, spans

COSTS = {"2008": (0.01, 10.0, 1.0), "2010": (0.001, 1.0, 1.0)}  # target prior, cost of a miss, cost of a false alarm
Row = dict[str, Any]  # of a table of results: "system", "condition", then metrics
CHUNK = 1 << 20


def bayes_threshold(year: str) -> float:
    prior, miss, false_alarm = COSTS[year]
    return math.log((1 - prior) * false_alarm / (prior * miss))


def detection_cost(misses: Array | float, false_alarms: Array | float, year: str) -> Array:
    """Normalised, so that 1 is the cost of always rejecting."""
    return np.asarray(misses + math.exp(bayes_threshold(year)) * false_alarms)


class Tally:
    """Trials counted in bins whose edges are the distinct target scores. Nothing finer can change the ROC, so its
    size does not grow with the non-targets, and no threshold can fall between tied scores."""

    def __init__(self, scores: Array, target: Array) -> None:
        self.edges = np.unique(scores[target])
        self.cell = np.empty(len(scores), np.int32)  # 2 * bin + label
        for part in spans(len(scores), CHUNK):
            below = np.searchsorted(self.edges, scores[part])
            on_edge = self.edges[below.clip(max=len(self.edges) - 1)] == scores[part]
            self.cell[part] = 2 * (2 * below + on_edge) + target[part]

    def counts(self, weights: Array | None = None) -> Array:
        """(bins, 2): non-targets and targets, from the lowest scores up."""
        return np.bincount(self.cell, weights, 4 * len(self.edges) + 2).reshape(-1, 2)


def pooled_violators(counts: Array) -> Array:
    """The bins merged until the share of targets only rises (PAV). Their corners are the ROC's convex hull."""
    from scipy.optimize import isotonic_regression

    counts = counts[counts.any(axis=1)]
    totals = counts.sum(axis=1)
    return np.add.reduceat(counts, isotonic_regression(counts[:, 1] / totals, weights=totals).blocks[:-1])


def error_rates(counts: Array) -> tuple[Array, Array]:
    """Miss and false-alarm rates at each boundary of the bins, from accepting all to rejecting all."""
    below = np.concatenate([[[0, 0]], np.cumsum(counts, axis=0)]) / counts.sum(axis=0)
    return below[:, 1], 1 - below[:, 0]


def equal_error_rate(hull: Array) -> float:
    misses, false_alarms = error_rates(hull)
    return float(np.interp(0, misses - false_alarms, misses))


def best_cross_entropy(hull: Array, prior: float = 0.5) -> float:
    """In bits, after the best monotonic calibration. At a prior of 0.5 this is Cllr_min."""
    mass = hull / hull.sum(axis=0) * [1 - prior, prior]
    return abs(float((mass * np.log2(np.where(mass > 0, mass / mass.sum(axis=1, keepdims=True), 1))).sum()))


def losses(llrs: Array, target: Array, prior: float = 0.5) -> Array:
    """Each trial's logarithmic loss, in bits."""
    odds = llrs + math.log(prior / (1 - prior))
    return np.logaddexp(0, np.where(target, -odds, odds)) / math.log(2)


def cross_entropy(llrs: Array, target: Array, prior: float = 0.5) -> float:
    """The empirical cross-entropy (ECE) in bits. At a prior of 0.5 this is Cllr."""
    sums = sum(np.bincount(target[p], losses(llrs[p], target[p], prior), 2) for p in spans(len(llrs), CHUNK))
    targets = np.count_nonzero(target)
    return float(np.dot(sums, [(1 - prior) / (len(target) - targets), prior / targets]))


def rates_at(scores: Array, target: Array, threshold: float) -> tuple[float, float]:
    accepted, targets = scores >= threshold, np.count_nonzero(target)
    hits = np.count_nonzero(accepted & target)
    return 1 - hits / targets, (np.count_nonzero(accepted) - hits) / (len(target) - targets)


def best_threshold(scores: Array, target: Array, year: str) -> float:
    """The threshold of least detection cost; scores at or above it are accepted."""
    tally = Tally(scores, target)
    costs = detection_cost(*error_rates(tally.counts()), year)
    return float(
        np.append(tally.edges, np.nextafter(scores.max(), np.inf))[np.append(costs[1:-1:2], costs[-1]).argmin()]
    )


def summarise(scores: Array, target: Array) -> dict[str, float]:
    hull = pooled_violators(Tally(scores, target).counts())
    result = {
        "eer": equal_error_rate(hull),
        "cllr": cross_entropy(scores, target),
        "cllr_min": best_cross_entropy(hull),
    }
    result |= {f"min_dcf_{year}": float(detection_cost(*error_rates(hull), year).min()) for year in COSTS}
    for year in COSTS:
        result[f"act_dcf_{year}"] = float(detection_cost(*rates_at(scores, target, bayes_threshold(year)), year))
    return result | {"targets": int(hull[:, 1].sum()), "nontargets": int(hull[:, 0].sum())}
