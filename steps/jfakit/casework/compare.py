"""One known speaker against questioned recordings."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np

from jfakit.casework import overlap
from jfakit.casework.case import Case, Scale
from jfakit.casework.exhibit import Exhibit, Recording
from jfakit.casework.fingerprint import Index
from jfakit.casework.influence import decisive_ranges
from jfakit.devices import Array
from jfakit.errors import InputError
from jfakit.features import quality
from jfakit.features.screening import Stretch
from jfakit.pipeline.engine import Analysis, Sides
from jfakit.pipeline.marks import check_marks
from jfakit.pipeline.model import Model
from jfakit.pipeline.validation import Similar, summary_rows
from jfakit.scoring.density import bandwidth, density_ratio
from jfakit.scoring.side import SAME_ROOM, Side, TrialSides

Source = str | Path | Recording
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


def _analyses(exhibits: Sequence[Exhibit]) -> list[Analysis]:
    for exhibit in exhibits:
        if exhibit.reason:
            raise InputError(exhibit.reason)
    return [exhibit.analysis for exhibit in exhibits if exhibit.analysis]


def _same_recording(a: Exhibit, b: Exhibit) -> bool:
    """Whatever parts of them were chosen."""
    if a.facts["sha256"] == b.facts["sha256"]:
        return a.channel == b.channel
    return any(True for _ in Index([a.fingerprint]).copies(b.fingerprint))


def _refuse_same_audio(pairs: Sequence[tuple[Exhibit, ...]], across: bool) -> None:
    """Across the two sides even separate parts of one channel are refused: no validation trial shares a session."""
    for a, b in pairs:
        match = overlap.closest_match(*(quality.log_levels(each.narrow()) for each in (a, b)))
        if match > overlap.THRESHOLD or (across and _same_recording(a, b)):
            mend = "Compare recordings from different occasions" if across else "Give each recording once"
            raise InputError(
                f"{a.facts['file']} and {b.facts['file']} hold the same audio, or come from one recording. {mend}; if "
                "they only share an announcement, mark the speaker's turns with a label file."
            )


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


def _trial_sides(known: Sequence[Analysis], trace: Analysis, count: int = 1) -> TrialSides:
    models = Side(np.array([len(known)]), np.stack([analysis.quality for analysis in known]))
    return TrialSides(models, Side(np.array([1]), trace.quality[None]), np.zeros(count, int), np.zeros(count, int))


def _shared_ranges(model: Model, known: list[Analysis], trace: Analysis) -> list[list[tuple[float, float]]]:
    """For each known recording and then the questioned one, the few seconds on which their match rests; or
    nothing, unless both sides have such seconds."""
    engine = model.engine
    enrolled, tested = engine.models(known, [len(known)]), engine.tests([trace])

    def llrs(models: Sides, tests: Sides) -> Array:
        scores = model.scores(models, tests)
        return model.calibrated.fusion.apply(scores, _trial_sides(known, trace, len(scores)))

    def in_known(place: int) -> list[tuple[float, float]]:
        def with_variants(variants: Sequence[Analysis]) -> Array:
            sets = [each for variant in variants for each in (*known[:place], variant, *known[place + 1 :])]
            return llrs(engine.models(sets, [len(known)] * len(variants)), tested)

        return decisive_ranges(engine, known[place], with_variants)

    if llrs(enrolled, tested)[0] <= 0:
        return []
    in_trace = decisive_ranges(engine, trace, lambda variants: llrs(enrolled, engine.tests(variants)))
    in_each_known = list(map(in_known, range(len(known)))) if in_trace else []
    return [*in_each_known, in_trace] if any(in_each_known) else []


def _without_shared(model: Model, exhibits: list[Exhibit], comparison: Comparison) -> list[Exhibit]:
    """`exhibits` are the known ones and then the questioned one."""
    *known, trace = _analyses(exhibits)
    found = _shared_ranges(model, known, trace)
    if not found:
        return exhibits
    result = []
    for exhibit, ranges in zip(exhibits, found, strict=True):
        stretches = [Stretch(start, end, SHARED) for start, end in ranges]
        comparison.left_out += [{"file": exhibit.facts["file"]} | part for part in exhibit.in_file(stretches)]
        with _naming(exhibit):
            result.append(exhibit.without(stretches, model.engine) if stretches else exhibit)
    return result


@contextmanager
def _naming(exhibit: Exhibit) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{exhibit.facts['file']}: {error}") from error


def _refuse_atypical(model: Model, exhibits: list[Exhibit]) -> None:
    """`exhibits` end with the questioned one."""
    survey, deviations = model.calibrated.survey, []
    for exhibit in exhibits:
        assert exhibit.analysis and exhibit.screening
        with _naming(exhibit):
            model.calibrated.validation.check_fit(exhibit.analysis.fit)
        if survey:
            deviations.append(survey.typicality.of_case(model.engine, exhibit.analysis, exhibit.screening.texture))
    if survey:
        survey.check([exhibit.facts["file"] for exhibit in exhibits], np.array(deviations))


def _compare_one(result: Result, exhibit: Exhibit, comparison: Comparison) -> Similar:
    model, calibrated = result.model, result.model.calibrated
    _analyses([*result.known, *result.controls, exhibit])
    _refuse_same_audio(list(product(result.known + result.controls, [exhibit])), across=True)
    _refuse_same_audio(list(combinations(result.known + result.controls, 2)), across=False)
    exhibits = _without_shared(model, [*result.known, exhibit], comparison)
    (*known, trace), controls = _analyses(exhibits), _analyses(result.controls)
    sides = _trial_sides(known, trace)
    sex = result.case.sex_letter if result.case else ""
    similar = calibrated.validation.similar(
        summary_rows(sides.models)[0], summary_rows(sides.tests)[0], sex, model.clusters
    )

    _refuse_atypical(model, result.controls + exhibits)

    def bounded(llr: float) -> float:
        return float(np.clip(llr / math.log(10), *similar.bounds))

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
    return similar


def _check_exhibit(model: Model, population: Index, exhibit: Exhibit) -> None:
    """What can be said against one recording, whatever it is compared with."""
    calibrated, validation = model.calibrated, model.calibrated.validation
    assert exhibit.analysis and exhibit.screening
    measured_before = quality.is_among(exhibit.analysis.quality, np.vstack([validation.models, validation.tests]))
    if calibrated.for_cases and (measured_before or any(True for _ in population.copies(exhibit.fingerprint))):
        raise InputError(
            "it is one of the recordings that the model was calibrated on, so it would be judged by itself. Run jfakit "
            "validate again without this speaker."
        )
    check_marks(exhibit.screening.marks, calibrated.survey.marks if calibrated.survey else None)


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

    def read(sources: Source | Sequence[Source]) -> list[Exhibit]:
        sources = [sources] if isinstance(sources, str | Path | Recording) else sources
        exhibits = [Exhibit.read(s if isinstance(s, Recording) else Recording(s), model.engine) for s in sources]
        for exhibit in exhibits:
            try:
                if exhibit.analysis:
                    _check_exhibit(model, population, exhibit)
            except InputError as error:
                exhibit.reason = f"{exhibit.facts['file']}: {error}"
        return exhibits

    result = Result(model, case, read(known), read(controls), read(questioned))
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
