"""The cross-validated trials that a model carries, and what they can say about one case."""

import math
from dataclasses import dataclass

import numpy as np

from jfakit.backend import Array
from jfakit.casework.engine import FIT_MEASURES
from jfakit.errors import InputError
from jfakit.features import quality
from jfakit.gmm.mixture import Gmm
from jfakit.scoring import metrics
from jfakit.scoring.bounds import elub
from jfakit.scoring.side import Side

MIN_TARGETS, MIN_NONTARGETS = 10, 30  # among the trials that resemble a case
DURATION_RATIO = 2.0  # within which two amounts of speech are alike
NEAR = 2.5  # deviations of a condition's cluster, within which two recordings are alike whatever their clusters
# How far a measure may lie below and above the validated range, in deviations of the validation recordings and at
# least in its own unit. A recording may be cleaner, drier or more varied than any that was validated.
MARGINS = {
    "signal-to-noise ratio": (1, math.inf, 5),
    "reverberation": (math.inf, 2, 3),
    "level below 160 Hz": (2, 2, 20),
    "level above 3600 Hz": (2, 2, 20),
    "fit to the background model": (1, 3, 0.05),
    "variety of sounds": (3, math.inf, 0.5),
}
NAMES = quality.MEASURES + FIT_MEASURES


def misleading_rates(llrs: Array, target: Array) -> dict[str, float]:
    return {
        "misleading_same": float(np.mean(llrs[target] < 0)),
        "misleading_different": float(np.mean(llrs[~target] > 0)),
    }


@dataclass(frozen=True)
class Similar:
    """The validation trials that resemble a case."""

    llrs: Array
    target: Array
    cllr: float
    bounds: tuple[float, float]  # of log10 LR


@dataclass(frozen=True)
class Validation:
    population: str
    speakers: int
    llrs: Array  # (N,), each from a calibration without that trial's speakers
    target: Array  # (N,)
    model: Array  # (N,) rows of `models`
    test: Array  # (N,) rows of `tests`
    models: (
        Array  # (M, len(quality.MEASURES)), with speech seconds summed and the rest averaged over a model's recordings
    )
    tests: Array
    sexes: tuple[str, ...]  # per model: "m", "f" or ""
    fits: Array  # (n, len(FIT_MEASURES)) of some of the recordings
    figures: dict[str, float]

    def check_range(self, measures: Array) -> None:
        """Refuses a recording that is clearly unlike all that were validated."""
        seen = [*np.concatenate([self.models, self.tests]).T, *self.fits.T]
        for name, value, known in zip(NAMES, measures, seen, strict=True):
            below, above, least = MARGINS.get(name, (math.inf, math.inf, 0))
            spread = float(known.std()) + 1e-9
            if not known.min() - max(below * spread, least) <= value <= known.max() + max(above * spread, least):
                raise InputError(
                    f"it is unlike the speech that the model was validated on: its {name} is {value:.2f}, against "
                    f"{known.min():.2f} to {known.max():.2f}. Check that it is speech, and use a model that was "
                    "trained and validated (jfakit validate) on such recordings."
                )

    def _alike_in_duration(self, seconds: Array) -> Array:
        """More speech than was validated is judged by the longest that was, which can only understate it."""
        known = (
            np.sort([self.models[self.model, quality.SECONDS], self.tests[self.test, quality.SECONDS]], axis=0) + 0.1
        )
        case = np.minimum(np.sort(seconds), np.quantile(known, 0.75, axis=1))
        return (np.abs(np.log(known / case[:, None])) <= math.log(DURATION_RATIO)).all(axis=0)

    def _alike_in_condition(self, known: Array, questioned: Array, clusters: Gmm) -> Array:
        def near(case: Array, rows: Array) -> Array:
            cluster = Side(np.ones(len(rows) + 1, int), np.vstack([case, rows])).membership((), clusters).argmax(axis=1)
            gaps = (rows - case)[:, quality.CONDITION] ** 2 / clusters.variances[cluster[0]]
            return (cluster[1:] == cluster[0]) | (gaps.sum(axis=1) < NEAR**2)

        same_way = near(known, self.models)[self.model] & near(questioned, self.tests)[self.test]
        return same_way | (near(questioned, self.models)[self.model] & near(known, self.tests)[self.test])

    def similar(self, known: Array, questioned: Array, sex: str, clusters: Gmm) -> Similar:
        """`known` and `questioned` are rows like those of `models`. Refuses a case that they do not support."""
        seconds = np.array([known[quality.SECONDS], questioned[quality.SECONDS]])
        criteria = {
            "speakers of this sex": np.isin(np.array(self.sexes), [sex, ""] if sex else ["m", "f", ""])[self.model],
            f"about {seconds[0]:.0f} s and {seconds[1]:.0f} s of speech": self._alike_in_duration(seconds),
            "this pair of recording conditions": self._alike_in_condition(known, questioned, clusters),
        }
        kept = np.ones(len(self.llrs), bool)
        for name, mask in criteria.items():
            kept &= mask
            targets, nontargets = np.count_nonzero(kept & self.target), np.count_nonzero(kept & ~self.target)
            if targets < MIN_TARGETS or nontargets < MIN_NONTARGETS:
                raise InputError(
                    f"the model's validation has too few trials with {name}: {targets} same-speaker and {nontargets} "
                    f"different-speaker, of the {MIN_TARGETS} and {MIN_NONTARGETS} that are needed. Run jfakit "
                    "validate on a population that is cut and degraded to this case."
                )
        llrs, target = self.llrs[kept].astype(float), self.target[kept]
        if (cllr := metrics.cross_entropy(llrs, target)) >= 1:
            raise InputError(
                f"on the {len(llrs)} validation trials that resemble this case the model's Cllr is {cllr:.2f}; at 1 "
                "or more it gives no useful evidence. Use better recordings, or a model trained on such conditions."
            )
        return Similar(llrs, target, cllr, elub(llrs / math.log(10), target))


def summary_rows(side: Side) -> Array:
    """Each model's or test's row for `Validation.models`."""
    assert side.qualities is not None
    rows = side.mean(side.qualities[:, : len(quality.MEASURES)])
    rows[:, quality.SECONDS] *= side.sizes
    return rows.astype("float32")
