"""The thesis's forensic method (3.8), and a mapping of its score distributions between recording conditions."""

import math

import numpy as np

from jfakit.backend import Array
from jfakit.errors import InputError

MAX_LOG_RATIO = math.log(1e6)


def bandwidth(scores: Array) -> float:
    """Silverman's rule. Each hypothesis gets its own, since their spreads differ."""
    if len(scores) < 2 or not scores.std() > 0:
        raise InputError(
            f"a score density needs at least two different scores, and has {len(set(scores))}. Add recordings."
        )
    return float(1.06 * scores.std(ddof=1) * len(scores) ** -0.2)


def log_density(points: Array, scores: Array) -> Array:
    """A kernel estimate. The kernel is Student's t: with a suspect's three scores, Gaussian tails would be fiction."""
    width, freedom = bandwidth(scores), min(len(scores) - 1, 30)
    logs = -(freedom + 1) / 2 * np.log1p(((np.asarray(points)[..., None] - scores) / width) ** 2 / freedom)
    constant = math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2) - math.log(freedom * math.pi) / 2
    return np.logaddexp.reduce(logs, axis=-1) + constant - math.log(width * len(scores))


def density_ratio(evidence: float, same_source: Array, other_sources: Array) -> float:
    """ln p(E|H0) - ln p(E|H1), eq. 3.17, limited to a million either way. It is not calibrated."""
    ratio = log_density(evidence, same_source) - log_density(evidence, other_sources)
    return float(np.clip(ratio, -MAX_LOG_RATIO, MAX_LOG_RATIO))


def map_scores(scores: Array, source: Array, target: Array) -> Array:
    """The affine map that gives reference speakers' `source` scores the mean and spread of their `target` scores."""
    return target.mean() + (scores - source.mean()) * (bandwidth(target) / bandwidth(source))
