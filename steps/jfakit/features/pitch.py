"""Pitch and periodicity, from the spacing of the harmonics below 2 kHz. A channel cannot move those."""

from functools import lru_cache

import numpy as np

from jfakit.backend import Array
from jfakit.features.spectra import fft_size, frame_view, magnitudes

WINDOW_SECONDS, TOP_HZ = 0.05, 2000
LOG_PITCHES = np.linspace(np.log(60), np.log(420), 200, dtype=np.float32)
MAX_SLOPE = 0.06  # per frame; a larger step is an octave error, not intonation


@lru_cache
def _combs(rate: int, size: int) -> Array:
    """(bins, 1 + pitches): a flat column to normalise by, then one cosine comb per candidate pitch."""
    hertz = np.arange(size * TOP_HZ // rate) * rate / size
    weights = np.minimum(hertz / 75, 1) * np.cos(np.pi / 2 * hertz / TOP_HZ) ** 2
    return (np.cos(2 * np.pi * np.outer(hertz, np.append(0, np.exp(-LOG_PITCHES)))) * weights[:, None]).astype(
        np.float32
    )


def pitch_features(samples: Array, rate: int, frame_width: int, shift: int) -> Array:
    """(T, 3), centred on the cepstra's frames: ln F0, periodicity, and the slope of ln F0."""
    width, count = int(WINDOW_SECONDS * rate), (len(samples) - frame_width) // shift + 1
    padded = np.pad(samples, width // 2)[frame_width // 2 :]
    combs, result = _combs(rate, fft_size(width)), np.empty((count, 3), np.float32)
    for part, spectra in magnitudes(frame_view(padded, width, shift)[:count], np.hanning(width)):
        fits = spectra[:, : len(combs)] @ combs
        best = fits[:, 1:].argmax(axis=1)
        result[part, 0], result[part, 1] = LOG_PITCHES[best], fits[np.arange(len(best)), best + 1] / (fits[:, 0] + 1e-9)
    result[:, 2] = np.gradient(result[:, 0]).clip(-MAX_SLOPE, MAX_SLOPE)
    return result
