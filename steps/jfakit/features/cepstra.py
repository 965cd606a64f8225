"""Filter-bank cepstra and their derivatives. With Kaldi's settings these are Kaldi's MFCC."""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import as_strided

from jfakit.backend import Array, spans
from jfakit.errors import InputError
from jfakit.settings import Features

FLOOR = np.finfo(np.float32).eps
BLOCK = 256  # frames; a block's spectra stay in the cache


def frame_view(samples: Array, width: int, shift: int) -> Array:
    count = max((len(samples) - width) // shift + 1, 0)
    step = samples.strides[0]
    return as_strided(samples, (count, width), (shift * step, step), writeable=False)


@lru_cache
def _filter_bank(rate: int, size: int, scale: str, filters: int, low: float, high: float) -> Array:
    """(size / 2 + 1, filters) triangles, evenly spaced on the scale."""
    warp = (lambda hertz: np.log1p(hertz / 700)) if scale == "mel" else np.asarray
    edges, spacing = np.linspace(warp(low), warp(high), filters + 2, retstep=True)
    bank = np.maximum(1 - np.abs(warp(np.fft.rfftfreq(size, 1 / rate))[:, None] - edges[1:-1]) / spacing, 0)
    if not bank.any(axis=0).all():
        raise InputError("features.filters is so high that some filters are empty. Lower it, or lengthen window_ms.")
    return bank.astype(np.float32)


@lru_cache
def _cosine_transform(filters: int, count: int, lifter: float) -> Array:
    """(filters, count) for c1 to c_count."""
    order = np.arange(1, count + 1)
    basis = np.sqrt(2 / filters) * np.cos(np.pi / filters * (np.arange(filters)[:, None] + 0.5) * order)
    return (basis * (1 + lifter / 2 * np.sin(np.pi * order / lifter) if lifter else 1)).astype(np.float32)


def high_edge(settings: Features, rate: int) -> float:
    return settings.high_hz_by_rate.get(str(rate), settings.high_hz)


def frame_sizes(settings: Features, rate: int) -> tuple[int, int]:
    return int(rate * settings.window_ms / 1000), int(rate * settings.shift_ms / 1000)


def log_energy(frames: Array) -> Array:
    width = frames.shape[1]
    energy = np.einsum("tn,tn->t", frames, frames) - np.einsum("tn->t", frames) ** 2 / width
    return np.log(np.maximum(energy, FLOOR))


def static_cepstra(samples: Array, rate: int, settings: Features) -> Array:
    """(T, 1 + n): log energy, then c1 to cn."""
    from scipy.fft import rfft

    width, shift = frame_sizes(settings, rate)
    size = 1 << (width - 1).bit_length()
    window = (np.hamming(width) if settings.window == "hamming" else np.hanning(width) ** 0.85).astype(np.float32)
    bank = _filter_bank(rate, size, settings.scale, settings.filters, settings.low_hz, high_edge(settings, rate))
    transform = _cosine_transform(settings.filters, max(settings.cepstra), settings.lifter)

    emphasised = samples * np.float32(-settings.preemphasis)
    emphasised = np.concatenate([samples[:1], emphasised[:-1] + samples[1:]])
    frames, shaped = frame_view(samples, width, shift), frame_view(emphasised, width, shift)
    leak = np.float32(1 - settings.preemphasis)  # what pre-emphasis leaves of a constant
    offsets = np.einsum("tn->t", frames) * (leak / width)
    first_samples = (frames[:, 0] * leak - offsets) * window[0]

    result = np.empty((len(frames), 1 + transform.shape[1]), np.float32)
    result[:, 0] = log_energy(frames)
    buffer = np.zeros((BLOCK, size), np.float32)
    padded_window = np.concatenate([window, np.zeros(size - width, np.float32)])
    for part in spans(len(frames), BLOCK):
        block = buffer[: part.stop - part.start]
        np.subtract(shaped[part], offsets[part, None], out=block[:, :width])
        block *= padded_window
        block[:, 0] = first_samples[part]
        power = np.abs(rfft(block))
        power *= power
        energies = power @ bank
        result[part, 1:] = np.log(np.maximum(energies, FLOOR, out=energies), out=energies) @ transform
    return result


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
