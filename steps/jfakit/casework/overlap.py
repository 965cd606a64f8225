"""Finds the same stretch of audio in two recordings, even if it was cut, re-encoded or sent through another channel."""

import numpy as np

from jfakit.backend import Array

WINDOW = 250  # frames of 10 ms
THRESHOLD = 0.75  # separate utterances of one speaker stay below about 0.6


def _movement(levels: Array) -> Array:
    """How each band moves against the others and over 30 ms: what is said, without the channel or the loudness."""
    change = levels[3:] - levels[:-3]
    return (change - 0.5 * change.mean(axis=1, keepdims=True)).astype("float32")


def closest_match(a: Array, b: Array) -> float:
    """The highest correlation of any 2.5 s of the shorter with any 2.5 s of the longer; of up to 64 such stretches."""
    from scipy import fft

    short, long = sorted(map(_movement, (a, b)), key=len)
    size = fft.next_fast_len(len(long), real=True)
    spectrum = fft.rfft(long.T, size)
    energy = np.cumsum(np.append(0, (long**2).sum(axis=1)))
    norms = np.sqrt(energy[WINDOW:] - energy[:-WINDOW]) + 1e-3
    best = 0.0
    for start in np.linspace(0, len(short) - WINDOW, min(len(short) // WINDOW, 64)).astype(int):
        piece = short[start : start + WINDOW]
        products = fft.irfft((spectrum * fft.rfft(piece.T, size).conj()).sum(axis=0), size)[: len(norms)]
        best = max(best, float((products / norms).max() / (np.linalg.norm(piece) + 1e-3)))
    return best
