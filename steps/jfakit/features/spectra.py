"""Frames of a signal, and their short-time spectra a cache-sized block at a time."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import as_strided

from jfakit.devices import Array, spans

FLOOR = np.finfo(np.float32).eps


def frame_view(samples: Array, width: int, shift: int) -> Array:
    count = max((len(samples) - width) // shift + 1, 0)
    step = samples.strides[0]
    return as_strided(samples, (count, width), (shift * step, step), writeable=False)


def squares_about(centre: float, samples: Array) -> float:
    """Their sum, without a second copy of what may be hours of audio."""
    pieces = (samples[part] - centre for part in spans(len(samples), 2**16))
    return sum(float(piece @ piece) for piece in pieces)


def log_energy(frames: Array) -> Array:
    energy = np.einsum("tn,tn->t", frames, frames) - np.einsum("tn->t", frames) ** 2 / frames.shape[1]
    return np.log(np.maximum(energy, FLOOR))


def fft_size(width: int) -> int:
    return 1 << (width - 1).bit_length()


def magnitudes(
    frames: Array, window: Array, offsets: Array | None = None, first: Array | None = None, bins: int | None = None
) -> Iterator[tuple[slice, Array]]:
    """Each block's place and its magnitude spectra. `offsets` (T,) are subtracted, and `first` replaces sample 0."""
    from scipy.fft import rfft

    width, size = len(window), fft_size(len(window))
    buffer = np.zeros((max(2**16 // size, 16), size), np.float32)
    padded = np.concatenate([window, np.zeros(size - width)]).astype(np.float32)
    for part in spans(len(frames), len(buffer)):
        block = buffer[: part.stop - part.start]
        np.subtract(frames[part], 0 if offsets is None else offsets[part, None], out=block[:, :width])
        if first is not None:
            block[:, 0] = first[part]
        block *= padded
        yield part, np.abs(rfft(block)[:, :bins])


def band_powers(spectra: Iterator[tuple[slice, Array]], count: int, *banks: Array) -> list[Array]:
    """(count, bands) for each bank of filters."""
    powers = [np.empty((count, bank.shape[1]), np.float32) for bank in banks]
    for part, block in spectra:
        block *= block
        for bank, own in zip(banks, powers, strict=True):
            np.matmul(block, bank, out=own[part])
    return powers
