"""Fusion and calibration in one logistic regression: scores and side information in, ln LR out."""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from jfakit.backend import Array, Mapper, spans
from jfakit.errors import InputError
from jfakit.gmm.mixture import Gmm
from jfakit.scoring.logistic import fit_logistic
from jfakit.scoring.side import SAME_ROOM, TrialSides
from jfakit.scoring.speakers import TrialSpeakers
from jfakit.settings import Calibration

MAX_CONDITIONS = 8
MAX_NONTARGETS = 2_000_000  # in one fit; a longer list is thinned evenly over its scores
REFIT_BUDGET = 30_000_000  # non-targets over all the fits of a cross-validation or a bootstrap
# Each coefficient's prior precision, relative to the rarer class's number of trials. Scores get just enough to stay
# finite on separable data; side terms get more, because trials share speakers and count for less than they seem to.
SCORE_PRIOR, SIDE_PRIOR, INTERACTION_PRIOR, MEASURE_PRIOR = 0.05, 0.5, 5.0, 5.0
STRONG = math.log(10)


@dataclass(frozen=True)
class Evidence:
    """A fusion's inputs, one row per trial."""

    scores: Array  # (N, S)
    pairs: Array  # (N, P), shares of condition pairs
    measures: Array  # (N, 0 or 5); the last is the likeness of the rooms

    def __getitem__(self, kept: Array) -> "Evidence":
        return Evidence(self.scores[kept], self.pairs[kept], self.measures[kept])


@dataclass(frozen=True)
class Weights:
    coefficients: Array
    shrink: float = 1  # of the ln LRs above 0

    def apply(self, design: Array) -> Array:
        llrs = design @ self.coefficients
        return np.where(llrs > 0, self.shrink * llrs, llrs)


@dataclass(frozen=True)
class Layout:
    """How evidence becomes the regression's columns."""

    conditions: tuple[str, ...]  # from utt2cond; if none, the clusters serve
    clusters: Gmm | None
    centre: Array  # (S,)
    spread: Array  # (S,)
    limits: Array  # (2, 0 or 5): measures are held to the range that was seen, and never extrapolated

    def evidence(self, scores: Array, sides: TrialSides | None) -> Evidence:
        if self.limits.size and not (sides and sides.measured):
            raise InputError("this fusion uses signal quality. Give both sides as output of steps/measure_quality.py.")
        return _evidence(scores, sides, self.conditions, self.clusters, bool(self.limits.size))

    def design(self, evidence: Evidence) -> Array:
        """Columns: 1, scores, their mean, the mean by condition pair, pairs, the mean by duration, measures."""
        scores, pairs = (evidence.scores - self.centre) / self.spread, evidence.pairs
        mean = scores.mean(axis=1, keepdims=True)
        columns = [np.ones((len(scores), 1)), scores, mean]
        if pairs.shape[1] > 1:
            columns += [pairs * mean, pairs]
        if self.limits.size:
            measures = evidence.measures.clip(*self.limits) - self.limits.mean(axis=0)
            measures[:, -1] = evidence.measures[:, -1]
            columns += [measures[:, :1] * mean, measures]
        return np.hstack(columns)

    def priors(self, pairs: int, tying: float) -> Array:
        """`tying` pulls each system's weight towards the common one."""
        scores, pairs = [0] + [SCORE_PRIOR + tying] * len(self.centre) + [SCORE_PRIOR], pairs * (pairs > 1)
        measures = [MEASURE_PRIOR] * 5 + [SCORE_PRIOR] if self.limits.size else []
        return np.array(scores + [INTERACTION_PRIOR] * pairs + [SIDE_PRIOR] * pairs + measures)


def _evidence(
    scores: Array, sides: TrialSides | None, conditions: tuple[str, ...], clusters: Gmm | None, measured: bool
) -> Evidence:
    if sides is None:
        return Evidence(scores, np.ones((len(scores), 1), "float32"), scores[:, :0])
    return Evidence(scores, *sides.terms(conditions, clusters, measured))


@dataclass(frozen=True)
class Fusion:
    layout: Layout
    weights: Weights

    def apply(self, scores: Array, sides: TrialSides | None = None) -> Array:
        """ln LRs (N,) from scores (N, S)."""
        evidence = self.layout.evidence(scores, sides)
        return np.concatenate(
            [self.weights.apply(self.layout.design(evidence[part])) for part in spans(len(scores), 1 << 17)]
        )


def _shrink(llrs: Array, pairs: Array, weights: Array, share: float) -> float:
    """The factor under which, in every pair of conditions, at most `share` of these non-targets get an LR above 10."""
    strong = np.flatnonzero(llrs > STRONG)
    strong = strong[np.argsort(-llrs[strong])]
    totals = weights @ pairs
    allowed = share * np.maximum(totals, 3 / share)  # a rare pair's few trials cannot show so small a share
    over = (np.cumsum(pairs[strong] * weights[strong, None], axis=0) > allowed).any(axis=1)
    return max(STRONG / float(llrs[strong[over.argmax()]]), 0.5) if over.any() else 1.0


class _Sample:
    """The trials that fits learn from: all targets, and non-targets up to a limit."""

    def __init__(self, learner: "Learner", limit: int) -> None:
        self.settings, evidence, target = learner.settings, learner.evidence, learner.target
        nontargets = np.flatnonzero(~target)
        step = -(-len(nontargets) // limit)
        if step > 1:
            nontargets = nontargets[np.argsort((evidence.scores[nontargets] / learner.layout.spread).sum(axis=1))][
                step // 2 :: step
            ]
        self.index = np.concatenate([np.flatnonzero(target), nontargets])
        self.design, self.target = learner.layout.design(evidence[self.index]), target[self.index]
        self.pairs, self.priors = (
            evidence.pairs[self.index],
            learner.layout.priors(evidence.pairs.shape[1], self.settings.tying),
        )
        self.has_room = bool(learner.layout.limits.size)
        if self.has_room and not learner.layout.conditions:  # clusters blur rooms with noisy calls, so watch those too
            self.pairs = np.column_stack([self.pairs, evidence.measures[self.index, -1] > SAME_ROOM])

    def fit(self, weights: Array, start: Array | None = None) -> Weights:
        targets = weights @ self.target
        penalty = (
            self.priors * 2 * min(self.settings.prior, 1 - self.settings.prior) / min(targets, weights.sum() - targets)
        )
        coefficients = fit_logistic(self.design, self.target, self.settings.prior, penalty, weights, start)
        if self.has_room and coefficients[-1] > 0:  # a shared room must never count as evidence of a shared voice
            coefficients[-1], penalty[-1] = 0, 1e9
            coefficients = fit_logistic(self.design, self.target, self.settings.prior, penalty, weights, coefficients)
        share = self.settings.max_misleading
        return Weights(
            coefficients,
            _shrink(self.design @ coefficients - 1e9 * self.target, self.pairs, weights * ~self.target, share)
            if share
            else 1.0,
        )


class Learner:
    """Labelled trials to learn a fusion from."""

    def __init__(
        self, scores: Array, target: Array, sides: TrialSides | None, clusters: Gmm | None, settings: Calibration
    ) -> None:
        self.target, self.settings = target, settings
        sides = sides if settings.side_information else None
        conditions = (
            tuple(sorted({pair[0] for pair in sides.labelled_pairs()})) if sides and settings.use_conditions else ()
        )
        conditions = conditions if 1 < len(conditions) <= MAX_CONDITIONS else ()
        measured = bool(sides and sides.measured)
        clusters = clusters if measured and not conditions else None
        self.evidence = _evidence(scores, sides, conditions, clusters, measured)
        if not (spread := scores.std(axis=0)).all():
            raise InputError(
                "a system gave every trial the same score, so it cannot be calibrated. Check its score file."
            )
        limits = np.stack([self.evidence.measures.min(axis=0), self.evidence.measures.max(axis=0)])
        self.layout = Layout(conditions, clusters, scores.mean(axis=0), spread, limits)
        sample = _Sample(self, MAX_NONTARGETS)
        self.fusion = Fusion(self.layout, sample.fit(np.ones(len(sample.index))))

    def held_out(self, speakers: TrialSpeakers, mapper: Mapper = map) -> Array:
        """Each trial's ln LR from a fit without any trial of its speakers.

        Speakers are dealt into folds, and each pair of folds is left out in turn. With as many folds as speakers this
        leaves out exactly the trial's one or two.
        """
        folds = min(self.settings.folds, speakers.count)
        first, second = speakers.model % folds, speakers.test % folds
        cell = np.minimum(first, second) * folds + np.maximum(first, second)
        order = np.argsort(cell, kind="stable")
        starts = np.searchsorted(cell[order], np.arange(folds**2 + 1))
        tasks = [
            (a, b, order[starts[a * folds + b] : starts[a * folds + b + 1]])
            for a, b in combinations_with_replacement(range(folds), 2)
        ]
        tasks = [task for task in tasks if len(task[2])]
        sample = _Sample(self, max(REFIT_BUDGET // len(tasks), 10_000))
        first, second = first[sample.index], second[sample.index]

        def score(task: tuple[int, int, Array]) -> Array:
            a, b, tested = task
            kept = (first != a) & (first != b) & (second != a) & (second != b)
            if not 0 < np.count_nonzero(kept & sample.target) < np.count_nonzero(kept):
                raise InputError(
                    f"{speakers.count} speakers are too few to calibrate on: without a trial's own speakers, the "
                    "others must still give target and non-target trials. Add speakers, or a separate development "
                    "set."
                )
            return sample.fit(kept.astype(float), self.fusion.weights.coefficients).apply(
                self.layout.design(self.evidence[tested])
            )

        llrs = np.empty(len(cell))
        for task, values in zip(tasks, mapper(score, tasks), strict=True):
            llrs[task[2]] = values
        return llrs

    def resampled(self, speakers: TrialSpeakers, draws: int, mapper: Mapper = map) -> tuple[Weights, ...]:
        """Fits to bootstrap samples of the speakers."""
        sample, start = _Sample(self, 20_000), self.fusion.weights.coefficients
        return tuple(
            mapper(lambda weights: sample.fit(weights, start), speakers[sample.index].resampled(sample.target, draws))
        )
