"""Z-, T-, ZT-, S- and adaptive S-norm. Deviations are population deviations, as in ALIZE."""

from dataclasses import dataclass

import numpy as np

from jfakit.config.settings import Norm
from jfakit.devices import Array
from jfakit.errors import InputError


@dataclass(frozen=True)
class CohortScores:
    of_models: Array  # (M, K): each model against the cohort's recordings
    of_tests: Array  # (T, K): each test against the cohort's models
    among: Array | None  # (K, K): cohort models against cohort recordings; only ZT-norm reads it
    speaker: Array | None  # (K,) each member's speaker, as an index


def _moments(scores: Array, top: int | None = None) -> tuple[Array, Array]:
    if top and top < scores.shape[1]:
        scores = np.partition(scores, -top, axis=1)[:, -top:]
    return scores.mean(axis=1, dtype=float), scores.std(axis=1, dtype=float)


def _standardise(scores: Array, moments: tuple[Array, Array], index: Array) -> Array:
    mean, deviation = moments
    if not (deviation > 0).all():
        raise InputError("the cohort's scores are all equal. Give it more recordings, of different speakers.")
    return (scores - mean[index]) / deviation[index]


def normalise(scores: Array, model: Array, test: Array, cohort: CohortScores, settings: Norm) -> Array:
    """`scores`, `model` and `test` have one entry per trial."""
    match settings.method:
        case "none":
            return scores
        case "z":
            return _standardise(scores, _moments(cohort.of_models), model)
        case "t":
            return _standardise(scores, _moments(cohort.of_tests), test)
        case "zt":  # Z first: the cohort's models are Z-normed too, on other speakers' recordings
            assert cohort.among is not None and cohort.speaker is not None
            others = np.ma.masked_array(cohort.among, cohort.speaker[:, None] == cohort.speaker, float)
            moments = (others.mean(axis=1).filled(0), others.std(axis=1).filled(0))
            of_tests = _standardise(cohort.of_tests, moments, np.arange(len(others)))
            return _standardise(_standardise(scores, _moments(cohort.of_models), model), _moments(of_tests), test)
        case "s" | "as":
            top = settings.top if settings.method == "as" else None
            z_normed = _standardise(scores, _moments(cohort.of_models, top), model)
            return (z_normed + _standardise(scores, _moments(cohort.of_tests, top), test)) / 2
    raise InputError(f"norm.method {settings.method!r} has no case in {__file__}. Add one.")
