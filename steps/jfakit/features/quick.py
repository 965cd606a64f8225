"""Faster forms of some of NumPy's and SciPy's functions, for the many short rows of a recording's frames."""

import math

import numpy as np

from jfakit.devices import Array


def decibels(powers: Array) -> Array:
    return np.log(powers) * (10 / math.log(10))  # log10 takes twice as long


def run_sums(values: Array, length: int) -> Array:
    """The sum of each `length` values along the last axis. As a product it is several times as fast as `sum`."""
    sums = values.reshape(-1, length) @ np.ones(length, values.dtype)
    return sums.reshape(*values.shape[:-1], values.shape[-1] // length)


def smoothed(rows: Array, width: int) -> Array:
    """The mean of `width` neighbours in each row, whose ends are mirrored. Sums of 1, 2, 4... build on each other."""
    padded = np.pad(rows, ((0, 0), (width // 2, width // 2)), "symmetric")
    total = np.zeros(padded.size, rows.dtype)
    sums, count, taken = padded.ravel(), padded.size - width + 1, 0
    for size in (1 << bit for bit in range(width.bit_length())):
        sums = sums[: -size // 2] + sums[size // 2 :] if size > 1 else sums
        if width & size:
            total[:count] += sums[taken : taken + count]
            taken += size
    return total.reshape(padded.shape)[:, : rows.shape[1]] * (1 / width)


def quantiles(values: Array, share: float) -> Array:
    """np.quantile along the last axis. Sorting is several times as fast as its selection."""
    ordered, place = np.sort(np.ascontiguousarray(values)), share * (values.shape[-1] - 1)
    below, above = ordered[..., math.floor(place)], ordered[..., math.ceil(place)]
    return below + (above - below) * (place % 1)
