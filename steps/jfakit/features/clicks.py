"""Clicks or gaps at a fixed rate, as when a recorder loses or repeats a few samples of every block.

They fill the speech's weak bands alike in any voice. A voice's own pulses drift, so over seconds they leave no line in
the spectrum of the envelope, and these leave a comb of lines.
"""

import numpy as np

from jfakit.devices import Array
from jfakit.features.quick import run_sums
from jfakit.features.spectra import frame_view, magnitudes

RATE, STEP = 8000, 4  # of the samples; so many make one point of the envelope
WINDOW, MAX_WINDOWS = 4096, 24  # points, which are 2 s
LEVEL_POINTS = 101  # over which the envelope is levelled
ORDER = 12  # of the linear predictor
RATES_HZ = np.geomspace(12, 103, 4000)  # that are tried
LINES = 8


def _envelope(samples: Array) -> Array:
    """(WINDOW,) of what the samples' own past does not predict, where a break in the waveform stands out. It is 0 in
    the pauses, where any mains buzz would show."""
    from scipy.linalg import solve_toeplitz
    from scipy.ndimage import uniform_filter1d

    correlation = np.array([samples[lag:] @ samples[: len(samples) - lag] for lag in range(ORDER + 1)], float)
    correlation[0] = correlation[0] * (1 + 1e-5) + 1e-12
    predictor = solve_toeplitz(correlation[:-1], correlation[1:])
    past = np.pad(samples, ORDER // 2)
    error = past[ORDER:].copy()
    for lag, weight in enumerate(predictor.tolist(), 1):
        error -= weight * past[ORDER - lag : -lag]
    surprise = run_sums(error * error, STEP).astype(float)
    loudness = uniform_filter1d(run_sums(samples * samples, STEP), LEVEL_POINTS, output=float)
    levelled = surprise / (np.abs(uniform_filter1d(surprise, LEVEL_POINTS)) + 1e-15) - 1
    return levelled * (loudness > 0.2 * loudness.mean())


def regular_clicks(samples: Array) -> Array:
    """For each of RATES_HZ, the depth by which its comb modulates the envelope. `samples` are at RATE."""
    from scipy.ndimage import median_filter

    stretches = frame_view(samples, WINDOW * STEP, max(WINDOW * STEP // 2, len(samples) // MAX_WINDOWS))
    if not len(stretches):
        return np.zeros(len(RATES_HZ), "float32")
    envelopes, window = np.array([_envelope(each - each.mean()) for each in stretches]), np.hanning(WINDOW)
    depths = np.vstack([block for _, block in magnitudes(envelopes, window)]) * 2 / window.sum()
    power = np.square(depths).mean(axis=0)
    excess = power - median_filter(power, 21) * (1 + 1.5 / np.sqrt(len(stretches)))
    lines = np.interp(
        np.outer(RATES_HZ, np.arange(1, LINES + 1)), np.fft.rfftfreq(WINDOW, STEP / RATE), excess, right=0
    )
    weaker = np.sort(lines, axis=1)[:, LINES // 2 - 1]  # a steady voice has every second line of half its pitch
    return np.sqrt(np.maximum(weaker, 0), dtype="float32")


def shared_depth(first: Array, second: Array) -> Array:
    """(n,) for pairs of rows of `regular_clicks`. Chance often gives each a faint comb, but seldom at one rate."""
    at_any_rates = np.minimum(first.max(axis=1), second.max(axis=1))
    return np.maximum(np.sqrt(first * second).max(axis=1), at_any_rates / 3)
