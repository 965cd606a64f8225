"""The empirical lower and upper bounds of likelihood ratios (ELUB; Vergeer et al. 2016)."""

import math

import numpy as np

from jfakit.devices import Array

STEP = 0.01


def elub(log10_lrs: Array, target: Array) -> tuple[float, float]:
    """The range of log10 LR over which deciding by these LRs is no worse than ignoring them.

    Each class gains one misleading trial, so the size of the validation set limits the range too.
    """
    same, different = np.sort(log10_lrs[target]), np.sort(log10_lrs[~target])
    lowest = max(log10_lrs.min(), -math.log10(len(same) + 1))
    highest = min(log10_lrs.max(), math.log10(len(different) + 1))
    grid = np.arange(min(lowest // STEP, 0), max(highest // STEP + 1, 0) + 1) * STEP
    misses = (same.searchsorted(grid, "right") + 1) / (len(same) + 1)
    false_alarms = 1 - different.searchsorted(grid, "right") / (len(different) + 1)
    worse = misses + 10**grid * false_alarms > np.minimum(10**grid, 1)
    lower = np.max(grid[worse & (grid <= 0)] + STEP, initial=grid[0])
    upper = np.min(grid[worse & (grid >= 0)] - STEP, initial=grid[-1])
    return min(float(lower), 0), max(float(upper), 0)
