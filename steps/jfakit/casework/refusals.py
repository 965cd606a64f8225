"""The reasons not to give a likelihood ratio that lie in the recordings themselves."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from jfakit.casework import overlap
from jfakit.casework.exhibit import Exhibit
from jfakit.casework.fingerprint import Index
from jfakit.errors import InputError
from jfakit.features import quality
from jfakit.features.clicks import regular_clicks
from jfakit.pipeline.marks import check_marks, check_shared_clicks, check_shared_noise
from jfakit.pipeline.model import Calibrated, Model
from jfakit.pipeline.validation import Similar


def refuse_population_member(calibrated: Calibrated, population: Index, exhibit: Exhibit) -> None:
    """A recipe's own model only screens, and may well be tried on the recordings of its trials."""
    validated = np.vstack([calibrated.validation.models, calibrated.validation.tests])
    if calibrated.for_cases and (
        quality.is_among(exhibit.analysed().quality, validated)
        or any(True for _ in population.copies(exhibit.fingerprint))
    ):
        raise InputError(
            "it is one of the recordings that the model was calibrated on, so it would be judged by itself. Run jfakit "
            "validate again without this speaker."
        )


def _same_recording(a: Exhibit, b: Exhibit) -> bool:
    """Whatever parts of them were chosen."""
    if a.facts["sha256"] == b.facts["sha256"]:
        return a.channel == b.channel
    return any(True for _ in Index([a.fingerprint]).copies(b.fingerprint))


def refuse_same_audio(pairs: Iterable[tuple[Exhibit, ...]], across: bool) -> None:
    """Across the two sides even separate parts of one channel are refused: no validation trial shares a session."""
    for a, b in pairs:
        match = overlap.closest_match(*(quality.log_levels(each.narrow()) for each in (a, b)))
        if match > overlap.THRESHOLD or (across and _same_recording(a, b)):
            mend = "Compare recordings from different occasions" if across else "Give each recording once"
            raise InputError(
                f"{a.facts['file']} and {b.facts['file']} hold the same audio, or come from one recording. {mend}; if "
                "they only share an announcement, mark the speaker's turns with a label file."
            )


def refuse_marked(calibrated: Calibrated, exhibits: Sequence[Exhibit]) -> None:
    """`exhibits` end with the questioned one, here and below."""
    files, screenings = [each.facts["file"] for each in exhibits], [each.screened() for each in exhibits]
    survey = calibrated.survey
    check_marks(files, np.array([each.marks for each in screenings]), survey.marks if survey else None)
    check_shared_noise(files, np.array([each.background for each in screenings]), survey.shared_noise if survey else 0)


def refuse_shared_clicks(calibrated: Calibrated, exhibits: Sequence[Exhibit]) -> None:
    """After the checks for copies and loops, which have such a rhythm too."""
    files, survey = [each.facts["file"] for each in exhibits], calibrated.survey
    combs = np.array([regular_clicks(each.narrow()) for each in exhibits])
    check_shared_clicks(files, combs, survey.clicks if survey else 0)


def refuse_or_discount_atypical(model: Model, exhibits: Sequence[Exhibit], similar: Similar) -> float:
    """What to take off a log10 LR above 0, for voices that are unusual but not so unusual as to be refused."""
    for exhibit in exhibits:
        with exhibit.named_in_errors():
            model.calibrated.validation.check_fit(exhibit.analysed().fit)
    if not (survey := model.calibrated.survey):
        return 0
    deviations = np.array(
        [survey.typicality.of_case(model.engine, each.analysed(), each.screened().texture) for each in exhibits]
    )
    survey.check(files := [exhibit.facts["file"] for exhibit in exhibits], deviations)
    discount = survey.typicality.discount(deviations)
    if survey.drift:
        shift = survey.drift.of_case(files, model.engine.network_vectors([each.analysed() for each in exhibits]))
        discount += shift * float(similar.llrs[~similar.target].std()) / math.log(10)
    return discount
