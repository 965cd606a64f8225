"""Z-, T-, ZT-, S- and adaptive S-norm. Deviations are population deviations, as in ALIZE."""

from dataclasses import dataclass

import numpy as np

from jfakit.backend import Array
from jfakit.errors import InputError
from jfakit.settings import Norm


@dataclass(frozen=True)
class CohortScores:
    of_models: Array  # (M, K): each model against the cohort's recordings
    of_tests: Array  # (T, K): each test against the cohort's models
    among: Array  # (K, K): cohort models against cohort recordings; only ZT-norm reads it
    speaker: Array  # (K,) each member's speaker, as an index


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
    if settings.method == "none":
        return scores
    top = settings.top if settings.method == "as" else None
    z_normed = _standardise(scores, _moments(cohort.of_models, top), model)
    if settings.method == "z":
        return z_normed
    if settings.method == "zt":  # Z first: the cohort's models are Z-normed too, on other speakers' recordings
        others = np.ma.masked_array(cohort.among, cohort.speaker[:, None] == cohort.speaker, float)
        moments = (others.mean(axis=1).filled(0), others.std(axis=1).filled(0))
        return _standardise(z_normed, _moments(_standardise(cohort.of_tests, moments, np.arange(len(others)))), test)
    t_normed = _standardise(scores, _moments(cohort.of_tests, top), test)
    return t_normed if settings.method == "t" else (z_normed + t_normed) / 2
