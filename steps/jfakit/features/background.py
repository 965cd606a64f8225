"""The character of a recording's steady background noise, such as a fan's resonances.

Noise hides the speech in some bands more than in others. Two voices under one such noise lose the same detail and gain
the same peaks, and so they score alike. Plain hiss or rumble does little of that.
"""

import numpy as np

from jfakit.devices import Array
from jfakit.features.cepstra import filter_bank
from jfakit.features.quick import decibels

BANDS, LOW_HZ, HIGH_HZ, WARP_HZ = 40, 300, 3400, 1500  # inside a telephone's band, whose edges are no character
PAUSES, SPEECH = 0.1, 0.6  # the quietest and the loudest shares of the frames
TREND_BANDS = 7  # the deviation of the smoothing that gives a spectrum's trend


def fine_decibels(powers: Array, rate: int) -> Array:
    """(T, BANDS) from a spectrogram."""
    return decibels(powers @ filter_bank(rate, 2 * (powers.shape[1] - 1), WARP_HZ, BANDS, LOW_HZ, HIGH_HZ))


def band_hertz(band: int) -> float:
    edges = np.linspace(np.log1p(LOW_HZ / WARP_HZ), np.log1p(HIGH_HZ / WARP_HZ), BANDS + 2)
    return float(WARP_HZ * np.expm1(edges[band + 1]))


def character(levels: Array) -> Array:
    """(BANDS,) in dB: the pauses' spectrum less its trend, times the share of the speech's power that is noise."""
    from scipy.ndimage import gaussian_filter1d

    if not len(levels):
        return np.zeros(BANDS)
    loudness = levels.mean(axis=1)
    quiet, loud = np.quantile(loudness, [PAUSES, 1 - SPEECH])
    noise = 10 * np.log10(np.mean(10 ** (levels[loudness <= quiet] / 10), axis=0))
    hidden = np.mean(10 ** (np.minimum(noise - levels[loudness >= loud], 0) / 10), axis=0)
    return (noise - gaussian_filter1d(noise, TREND_BANDS, mode="nearest")) * hidden


def in_common(first: Array, second: Array) -> Array:
    """(n, m) in dB: how much character each of `first` (n, BANDS) shares with each of `second`."""
    return np.sqrt(np.maximum(first @ second.T / BANDS, 0))
