"""One known speaker against questioned recordings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np

from jfakit.casework import refusals
from jfakit.casework.case import Case, Scale
from jfakit.casework.exhibit import Exhibit, Recording
from jfakit.casework.fingerprint import Index
from jfakit.casework.influence import shared_ranges
from jfakit.errors import InputError
from jfakit.features.screening import Stretch
from jfakit.pipeline.engine import Analysis
from jfakit.pipeline.model import Model, sides_of
from jfakit.pipeline.validation import Similar, summary_rows
from jfakit.runner.executor import Executor
from jfakit.runner.process import available_cores
from jfakit.scoring.density import bandwidth, density_ratio
from jfakit.scoring.side import SAME_ROOM

Source = str | Path | Recording
MAX_THREADS = 4  # each holds a whole recording
SHARED = "a stretch that alone makes the recordings alike, such as an announcement"


@dataclass
class Comparison:
    questioned: str
    log10_lr: float | None = None  # None if the comparison was refused
    reason: str | None = None
    verbal: str | None = None
    interval: tuple[float, float] | None = None  # 95%, for the sampling of the calibration speakers
    unbounded_log10_lr: float | None = None
    bounds: tuple[float, float] | None = None
    discount: float = 0  # taken off the unbounded value, for speech that is far from what the model knows
    calibrated: bool = True
    same_room: bool = False
    details: dict[str, float] = field(default_factory=dict)
    left_out: list[dict[str, Any]] = field(default_factory=list)  # from this comparison only; each has its file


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


def _density_ratio(
    model: Model, known: list[Analysis], controls: list[Analysis], trace: Analysis
) -> tuple[float, dict[str, float]]:
    """Section 3.8 of the thesis on the first system's raw scores, with its cohort as the population."""
    name = next(iter(model.engine.scorers))
    scorer = model.engine.ready[name]
    suspect = scorer.system.enroll(model.engine.seen_by(name, known), [len(known)])
    tests = scorer.system.prepare(model.engine.seen_by(name, [trace, *controls]))
    evidence, *same = scorer.system.score(suspect, tests)[0].astype(float)
    others = np.concatenate([scorer.system.score(block, tests)[:, 0] for block in scorer.cohort_models]).astype(float)
    widths = {"h0_bandwidth": bandwidth(np.array(same)), "h1_bandwidth": bandwidth(others)}
    return density_ratio(evidence, np.array(same), others), {"evidence": float(evidence)} | widths


def _without_shared(model: Model, exhibits: list[Exhibit], comparison: Comparison) -> list[Exhibit]:
    """`exhibits` are the known ones and then the questioned one."""
    *known, trace = (exhibit.analysed() for exhibit in exhibits)
    result = list(exhibits)
    for place, ranges in enumerate(shared_ranges(model, known, trace)):
        exhibit, stretches = exhibits[place], [Stretch(start, end, SHARED) for start, end in ranges]
        comparison.left_out += [{"file": exhibit.facts["file"]} | part for part in exhibit.in_file(stretches)]
        result[place] = exhibit.without(stretches, model.engine) if stretches else exhibit
    return result


def _compare_one(result: Result, exhibit: Exhibit, comparison: Comparison) -> Similar:
    model, calibrated = result.model, result.model.calibrated
    controls = [control.analysed() for control in result.controls]
    *exhibits, exhibit = _without_shared(model, [*result.known, exhibit], comparison)
    known, trace, of_suspect = [each.analysed() for each in exhibits], exhibit.analysed(), exhibits + result.controls
    refusals.refuse_marked(calibrated, [*of_suspect, exhibit])
    refusals.refuse_same_audio(product(of_suspect, [exhibit]), across=True)
    refusals.refuse_same_audio(combinations(of_suspect, 2), across=False)
    sides = sides_of(known, trace)
    sex = result.case.sex_letter if result.case else ""
    similar = calibrated.validation.similar(
        summary_rows(sides.models)[0], summary_rows(sides.tests)[0], sex, model.clusters
    )
    discount = refusals.refuse_or_discount_atypical(model, [*of_suspect, exhibit], similar)
    refusals.refuse_shared_clicks(calibrated, [*of_suspect, exhibit])

    def bounded(llr: float) -> float:
        log10_lr = llr / math.log(10)
        return float(np.clip(log10_lr - np.clip(log10_lr, 0, discount), *similar.bounds))

    comparison.bounds, comparison.same_room = similar.bounds, bool(sides.same_room()[0] > SAME_ROOM)
    if controls:
        llr, comparison.details = _density_ratio(model, known, controls, trace)
        comparison.calibrated = False
    else:
        layout = calibrated.fusion.layout
        scores = model.scores(model.engine.models(known, [len(known)]), model.engine.tests([trace]))
        llr, design = float(calibrated.fusion.apply(scores, sides)[0]), layout.design(layout.evidence(scores, sides))
        resampled = [weights.apply(design)[0] for weights in calibrated.resampled]
        low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
        comparison.interval = bounded(min(low, llr)), bounded(max(high, llr))
        comparison.details = dict(zip(model.engine.scorers, scores[0].tolist(), strict=True))
        comparison.verbal = result.scale.describe(bounded(llr))
    comparison.log10_lr, comparison.unbounded_log10_lr = bounded(llr), llr / math.log(10)
    comparison.discount = float(np.clip(comparison.unbounded_log10_lr, 0, discount))
    return similar


def compare(
    model: Model,
    known: Source | Sequence[Source],
    questioned: Source | Sequence[Source],
    case: Case | None = None,
    controls: Sequence[Source] = (),
) -> Result:
    """One comparison per questioned recording, in order. With `controls`, two or more further recordings of the known
    speaker, the LR is the thesis's uncalibrated ratio of densities."""
    if case and not model.calibrated.for_cases:
        raise InputError(
            "a case needs a model that was validated for it, and this one comes straight from a recipe. Run jfakit "
            "validate on the relevant population and use the model.npz that it writes, or leave out the case file for "
            "a screening result."
        )
    population = Index(model.calibrated.fingerprints)

    def read(source: Source) -> Exhibit:
        exhibit = Exhibit.read(source if isinstance(source, Recording) else Recording(source), model.engine)
        try:
            if exhibit.analysis:
                refusals.refuse_population_member(model.calibrated, population, exhibit)
        except InputError as error:
            exhibit.reason = f"{exhibit.facts['file']}: {error}"
        return exhibit

    known, controls, questioned = (
        [each] if isinstance(each, str | Path | Recording) else list(each) for each in (known, controls, questioned)
    )
    exhibits = list(Executor(min(available_cores(), MAX_THREADS)).threads(read, known + controls + questioned))
    first, second = len(known), len(known) + len(controls)
    result = Result(model, case, exhibits[:first], exhibits[first:second], exhibits[second:])
    if not result.known or not result.questioned or len(result.controls) == 1:
        raise InputError(
            "a comparison needs a known and a questioned recording; the density ratio needs two or more controls."
        )
    for exhibit in result.questioned:
        comparison = Comparison(exhibit.facts["file"])
        similar: Similar | None
        try:
            similar = _compare_one(result, exhibit, comparison)
        except InputError as error:
            comparison, similar = Comparison(comparison.questioned, reason=str(error)), None
        result.comparisons.append(comparison)
        result.similar.append(similar)
    return result
