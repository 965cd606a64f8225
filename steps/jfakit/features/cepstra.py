"""Filter-bank cepstra and their derivatives. With Kaldi's settings these are Kaldi's MFCC."""

from functools import lru_cache

import numpy as np

from jfakit.config.settings import Features, Window
from jfakit.devices import Array
from jfakit.errors import InputError
from jfakit.features.spectra import FLOOR, band_powers, fft_size, frame_view, magnitudes

WINDOW_POWERS = {"hann": 1, "povey": 0.85}
NOISE_SHARE, NOISE_FLOOR = 0.1, 0.1  # the quietest frames that show the noise; the least of a band that is kept


@lru_cache
def filter_bank(rate: int, size: int, warp_hz: float, filters: int, low: float, high: float) -> Array:
    """(size / 2 + 1, filters) triangles, evenly spaced in ln(1 + f / warp_hz); with no warp, in f."""

    def warp(hertz: Array) -> Array:
        return np.log1p(hertz / warp_hz) if warp_hz else hertz

    first, last = warp(np.array([low, high], float)).tolist()
    edges, spacing = np.linspace(first, last, filters + 2, retstep=True)
    bank = np.maximum(1 - np.abs(warp(np.fft.rfftfreq(size, 1 / rate))[:, None] - edges[1:-1]) / spacing, 0)
    if not bank.any(axis=0).all():
        raise InputError("features.filters is so high that some filters are empty. Lower it, or lengthen window_ms.")
    return bank.astype(np.float32)


@lru_cache
def _cosine_transform(filters: int, count: int, lifter: float) -> Array:
    """(filters, 1 + count) for c0 to c_count."""
    order = np.arange(count + 1)
    basis = np.sqrt((1 + (order > 0)) / filters) * np.cos(np.pi / filters * (np.arange(filters)[:, None] + 0.5) * order)
    return (basis * (1 + lifter / 2 * np.sin(np.pi * order / lifter) if lifter else 1)).astype(np.float32)


def high_edge(settings: Features, rate: int) -> float:
    return settings.high_hz_by_rate.get(str(rate), settings.high_hz)


def frame_sizes(settings: Features, rate: int) -> tuple[int, int]:
    return int(rate * settings.window_ms / 1000), int(rate * settings.shift_ms / 1000)


def window_shape(name: Window, width: int) -> Array:
    return np.hamming(width) if name == "hamming" else np.hanning(width) ** WINDOW_POWERS[name]


def emphasised_energies(
    samples: Array, window: Array, shift: int, banks: list[Array], preemphasis: float, centred: bool = True
) -> list[Array]:
    """(T, filters) for each bank. As in Kaldi, each frame loses its mean, if `centred`, and is then pre-emphasised on
    its own."""
    emphasised, width = samples.copy(), len(window)
    emphasised[1:] -= np.float32(preemphasis) * samples[:-1]
    frames = frame_view(samples, width, shift)
    leak = np.float32(1 - preemphasis)  # what pre-emphasis leaves of a constant
    offsets = np.einsum("tn->t", frames) * (leak * centred / width)
    spectra = magnitudes(frame_view(emphasised, width, shift), window, offsets, frames[:, 0] * leak - offsets)
    return band_powers(spectra, len(frames), *banks)


def bank_shape(settings: Features, rate: int) -> tuple[float, int, float, float]:
    return settings.warp_hz * (settings.scale == "mel"), settings.filters, settings.low_hz, high_edge(settings, rate)


def filter_energies(samples: Array, rate: int, settings: Features, *others: Features) -> list[Array]:
    """(T, filters) for `settings`, and for `others` that have the same frames."""
    width, shift = frame_sizes(settings, rate)
    banks = [filter_bank(rate, fft_size(width), *bank_shape(each, rate)) for each in (settings, *others)]
    return emphasised_energies(samples, window_shape(settings.window, width), shift, banks, settings.preemphasis)


def mean_rows(values: Array, chosen: Array) -> Array:
    return chosen.astype(np.float32) @ values / int(np.count_nonzero(chosen))  # NumPy's integer would give float64


def without_noise(energies: Array, loudness: Array, audible: Array) -> Array:
    """Spectral subtraction of each band's level in the quietest frames."""
    quiet = audible & (loudness <= np.sort(loudness[audible])[int(NOISE_SHARE * np.count_nonzero(audible))])
    return np.maximum(energies - mean_rows(energies, quiet), NOISE_FLOOR * energies)


def compress(energies: Array, root: float) -> Array:
    """In place: by a power, or with a `root` of 0 by the logarithm."""
    compressed = np.log(energies.clip(FLOOR, np.inf, out=energies), out=energies)
    if root:
        compressed *= np.float32(root)
        np.exp(compressed, out=compressed)
        compressed *= np.float32(1 / root)
    return compressed


def cepstra(compressed: Array, settings: Features) -> Array:
    """(T, 1 + n): c0 to cn."""
    return compressed @ _cosine_transform(settings.filters, max(settings.cepstra), settings.lifter)


def deltas(values: Array, window: int) -> Array:
    """The regression slope over `window` frames on each side, with the edge frames repeated."""
    count = len(values)
    padded = np.concatenate([values[:1]] * window + [values] + [values[-1:]] * window)
    norm = 2 * sum(step**2 for step in range(1, window + 1))
    slope = np.zeros_like(values)
    for step in range(1, window + 1):
        difference = padded[window + step :][:count] - padded[window - step :][:count]
        difference *= step / norm
        slope += difference
    return slope
