"""One known speaker against questioned recordings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations, product
from pathlib import Path

import numpy as np

from jfakit.backend import Array
from jfakit.casework import overlap
from jfakit.casework.case import Case, Scale
from jfakit.casework.engine import Analysis
from jfakit.casework.exhibit import Exhibit, Recording
from jfakit.casework.model import Model
from jfakit.casework.validation import Similar, summary_rows
from jfakit.errors import InputError
from jfakit.scoring.density import bandwidth, density_ratio
from jfakit.scoring.side import SAME_ROOM, Side, TrialSides

Source = str | Path | Recording


@dataclass
class Comparison:
    questioned: str
    log10_lr: float | None = None  # None if the comparison was refused
    reason: str | None = None
    verbal: str | None = None
    interval: tuple[float, float] | None = None  # 95%, for the sampling of the calibration speakers
    unbounded_log10_lr: float | None = None
    bounds: tuple[float, float] | None = None
    calibrated: bool = True
    same_room: bool = False
    details: dict[str, float] = field(default_factory=dict)


@dataclass
class Result:
    model: Model
    case: Case | None
    known: list[Exhibit]
    controls: list[Exhibit]
    questioned: list[Exhibit]
    comparisons: list[Comparison] = field(default_factory=list)
    similar: list[Similar | None] = field(default_factory=list)

    @property
    def scale(self) -> Scale:
        return self.case.scale if self.case else Scale()


def _analyses(exhibits: Sequence[Exhibit]) -> list[Analysis]:
    for exhibit in exhibits:
        if exhibit.reason:
            raise InputError(exhibit.reason)
    return [exhibit.analysis for exhibit in exhibits if exhibit.analysis]


def _refuse_same_audio(pairs: Sequence[tuple[Exhibit, ...]], across: bool) -> None:
    """Across the two sides even separate parts of one channel are refused: no validation trial shares a session."""
    for a, b in pairs:
        same_file = across and all(a.facts[name] == b.facts[name] for name in ("sha256", "channel"))
        if same_file or overlap.closest_match(a.levels, b.levels) > overlap.THRESHOLD:
            mend = "Compare recordings from different occasions" if across else "Give each recording once"
            raise InputError(
                f"{a.facts['file']} and {b.facts['file']} hold the same audio, or come from one recording. {mend}."
            )


def _density_ratio(
    model: Model, known: list[Analysis], controls: list[Analysis], trace: Analysis
) -> tuple[float, dict[str, float]]:
    """Section 3.8 of the thesis on the first system's raw scores, with its cohort as the population."""
    name = next(iter(model.engine.scorers))
    scorer = model.engine.ready(name)
    suspect = scorer.system.enroll(model.engine.seen_by(name, known), [len(known)])
    tests = scorer.system.prepare(model.engine.seen_by(name, [trace, *controls]))
    evidence, *same = scorer.system.score(suspect, tests)[0].astype(float)
    others = np.concatenate([scorer.system.score(block, tests)[:, 0] for block in scorer.cohort_models]).astype(float)
    widths = {"h0_bandwidth": bandwidth(np.array(same)), "h1_bandwidth": bandwidth(others)}
    return density_ratio(evidence, np.array(same), others), {"evidence": float(evidence)} | widths


def _compare_one(result: Result, exhibit: Exhibit) -> tuple[Comparison, Similar]:
    model, calibrated = result.model, result.model.calibrated
    known, controls, (trace,) = (_analyses(side) for side in (result.known, result.controls, [exhibit]))
    _refuse_same_audio(list(product(result.known + result.controls, [exhibit])), across=True)
    _refuse_same_audio(list(combinations(result.known + result.controls, 2)), across=False)
    models = Side(np.array([len(known)]), np.stack([analysis.quality for analysis in known]))
    sides = TrialSides(models, Side(np.array([1]), trace.quality[None]), np.zeros(1, int), np.zeros(1, int))
    sex = result.case.sex_letter if result.case else ""
    similar = calibrated.validation.similar(
        summary_rows(sides.models)[0], summary_rows(sides.tests)[0], sex, model.clusters
    )

    def bounded(llr: Array) -> float:
        return float(np.clip(llr / math.log(10), *similar.bounds))

    comparison = Comparison(
        exhibit.facts["file"], bounds=similar.bounds, same_room=bool(sides.same_room()[0] > SAME_ROOM)
    )
    if controls:
        llr, comparison.details = _density_ratio(model, known, controls, trace)
        comparison.calibrated = False
    else:
        layout, scores = calibrated.fusion.layout, model.engine.scores(known, [len(known)], [trace])[0]
        llr, design = float(calibrated.fusion.apply(scores, sides)[0]), layout.design(layout.evidence(scores, sides))
        low, high = np.percentile([weights.apply(design)[0] for weights in calibrated.resampled], [2.5, 97.5])
        comparison.interval = bounded(min(low, llr)), bounded(max(high, llr))
        comparison.details = dict(zip(model.engine.scorers, scores[0].tolist(), strict=True))
        comparison.verbal = result.scale.describe(bounded(llr))
    comparison.log10_lr, comparison.unbounded_log10_lr = bounded(llr), llr / math.log(10)
    return comparison, similar


def compare(
    model: Model,
    known: Source | Sequence[Source],
    questioned: Source | Sequence[Source],
    case: Case | None = None,
    controls: Sequence[Source] = (),
) -> Result:
    """One comparison per questioned recording, in order. With `controls`, two or more further recordings of the known
    speaker, the LR is the thesis's uncalibrated ratio of densities."""

    def read(sources: Source | Sequence[Source]) -> list[Exhibit]:
        sources = [sources] if isinstance(sources, str | Path | Recording) else sources
        exhibits = [Exhibit.read(s if isinstance(s, Recording) else Recording(s), model.engine) for s in sources]
        for exhibit in exhibits:
            try:
                if exhibit.analysis:
                    model.calibrated.validation.check_range(exhibit.analysis.measures)
            except InputError as error:
                exhibit.reason = f"{exhibit.facts['file']}: {error}"
        return exhibits

    result = Result(model, case, read(known), read(controls), read(questioned))
    if not result.known or not result.questioned or len(result.controls) == 1:
        raise InputError(
            "a comparison needs a known and a questioned recording; the density ratio needs two or more controls."
        )
    for exhibit in result.questioned:
        similar: Similar | None
        try:
            comparison, similar = _compare_one(result, exhibit)
        except InputError as error:
            comparison, similar = Comparison(exhibit.facts["file"], reason=str(error)), None
        result.comparisons.append(comparison)
        result.similar.append(similar)
    return result
