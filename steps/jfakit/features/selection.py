"""Chooses speech frames by a three-Gaussian model of their energy (Larcher et al., section 2)."""

import numpy as np

from jfakit.config.settings import Vad
from jfakit.devices import Array

DYNAMIC_RANGE = 16.0  # nats (70 dB) under the loud frames; anything quieter is digital silence
CROSS_TALK = 2.3  # nats (10 dB): the other side, when this much weaker, only carries an echo of this one


def _energy_gaussians(sample: Array) -> tuple[Array, Array]:
    """Means and deviations after ten EM iterations from ALIZE's start, on standardised energy."""
    powers = np.stack([np.ones_like(sample), sample, sample**2])
    weights, means, variances = np.full(3, 1 / 3), np.array([-2.0, 0.0, 2.0]), np.ones(3)
    for _ in range(10):
        slopes = means / variances
        constants = np.log(weights) - 0.5 * (np.log(variances) + means * slopes)
        logs = np.array([constants, slopes, -0.5 / variances]).T @ powers
        density = np.exp(logs.astype("float32"))
        density += 1e-30
        weights, first, second = powers @ (density / density.sum(axis=0)).T
        means = first / weights
        variances = np.maximum(second / weights - means**2, 0.01)
    return means, np.sqrt(variances)


def audible_frames(energy: Array) -> Array:
    return energy > np.sort(energy)[int(0.99 * (len(energy) - 1))] - DYNAMIC_RANGE


def loud_frames(energy: Array, settings: Vad) -> Array:
    audible = np.sort(energy[audible_frames(energy)]).astype(float)
    sample = audible[((np.arange(256) + 0.5) * len(audible) / 256).astype(int)]  # as good as all, at a fixed cost
    centre, spread = sample.mean(), max(sample.std(), 1e-6)
    means, deviations = _energy_gaussians((sample - centre) / spread)
    top = means.argmax()
    if settings.rule == "top_gaussian":
        threshold = means[top] - settings.alpha * deviations[top]
    else:
        threshold = means.min() + settings.margin * (means[top] - means.min())
    least = audible[int((1 - settings.max_share) * (len(audible) - 1))]
    return energy > max(centre + spread * threshold, least)


def runs(mask: Array) -> Array:
    """(n, 2): the start and end of each stretch of true frames."""
    padded = np.zeros(len(mask) + 2, bool)
    padded[1:-1] = mask
    return (padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2)


def _without_short_runs(mask: Array, shortest: float) -> Array:
    starts, ends = runs(mask).T
    lengths = ends - starts
    kept = mask.copy()
    kept[mask] = (lengths >= shortest).repeat(lengths)
    return kept


def select_speech(energy: Array, settings: Vad, shift_ms: float, other_side: Array | None = None) -> Array:
    """(T,) bool from log energies; `other_side` holds those of a call's other channel."""
    if settings.rule == "all":
        return np.ones(len(energy), bool)
    speech = loud_frames(energy, settings)
    speech = ~_without_short_runs(~speech, settings.min_gap_ms / shift_ms) & audible_frames(energy)
    if other_side is not None:
        speech &= ~(loud_frames(other_side, settings) & (other_side > energy - CROSS_TALK))
    return _without_short_runs(speech, settings.min_speech_ms / shift_ms)
