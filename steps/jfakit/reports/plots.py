"""Plots of scores, each returned as a PNG."""

import io
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jfakit.devices import Array
from jfakit.scoring import metrics

SAME, DIFFERENT = "#1f5fa8", "#c2410c"
MAX_POINTS = 2000


def new_axes(xlabel: str, ylabel: str, size: tuple[float, float] = (5.2, 3.9)) -> Any:
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"text.parse_math": False, "font.size": 9, "grid.alpha": 0.3, "axes.grid": True})
    width, height = size
    axes = Figure(size, dpi=110).add_axes((0.65 / width, 0.5 / height, 1 - 0.8 / width, 1 - 0.62 / height))
    axes.set(xlabel=xlabel, ylabel=ylabel)
    return axes


def png(axes: Any, legend: str = "upper right") -> bytes:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc=legend, fontsize=7.5, labelspacing=0.25, framealpha=0.6)
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the font lacks some scripts; captions and tables have the text
        axes.figure.savefig(file, format="png", metadata={"Software": None})
    return file.getvalue()


def thinned(values: Array) -> tuple[Array, Array]:
    """Sorted values and the share at or below each, at no more points than a plot can show."""
    picks = np.unique(np.linspace(0, len(values) - 1, MAX_POINTS).astype(int))
    return np.sort(values)[picks], (picks + 1) / len(values)


def det_curve(scores: Array, target: Array) -> tuple[Array, Array]:
    misses, false_alarms = metrics.error_rates(metrics.Tally(scores, target).counts())
    return misses[:: len(misses) // 20_000 + 1], false_alarms[:: len(misses) // 20_000 + 1]


def det(curves: Mapping[str, tuple[Array, Array]]) -> bytes:
    from scipy.special import ndtri

    axes = new_axes("False alarms (%)", "Misses (%)")
    for name, rates in curves.items():
        misses, false_alarms = (ndtri(rate.clip(1e-7, 1 - 1e-7)) for rate in rates)
        axes.plot(false_alarms, misses, label=name, linewidth=1.2, color="black" if name == "final" else None)
    ticks = np.array([0.1, 0.5, 1, 2, 5, 10, 20, 40, 60])
    limits, places, labels = ndtri([0.0005, 0.7]), ndtri(ticks / 100), [f"{tick:g}" for tick in ticks]
    axes.plot(limits, limits, ":", color="grey", linewidth=0.8)
    axes.set(xticks=places, yticks=places, xticklabels=labels, yticklabels=labels, xlim=limits, ylim=limits)
    return png(axes, "lower left" if len(curves) > 6 else "upper right")


def _mark(axes: Any, marks: Sequence[float]) -> None:
    for number, value in enumerate(marks):
        axes.axvline(value, color="black", linewidth=1.4, label=None if number else "this case")


def draw_tippett(axes: Any, llrs: Array, **style: Any) -> None:
    values, below = thinned(llrs / math.log(10))
    axes.step(np.append(values[0], values), np.append(1, 1 - below), where="post", **style)


def tippett(llrs: Array, target: Array, marks: Sequence[float] = ()) -> bytes:
    """`marks` are log10 LRs."""
    axes = new_axes("log10 LR", "Share of trials with a greater LR")
    draw_tippett(axes, llrs[target], color=SAME, label="same speaker")
    draw_tippett(axes, llrs[~target], color=DIFFERENT, label="different speakers")
    axes.axvline(0, color="grey", linewidth=0.8)
    _mark(axes, marks)
    return png(axes, "lower left")


def densities(scores: Array, target: Array, xlabel: str = "Score", marks: Sequence[float] = ()) -> bytes:
    axes = new_axes(xlabel, "Density")
    for chosen, colour, name in ((target, SAME, "same speaker"), (~target, DIFFERENT, "different speakers")):
        values = scores[chosen]
        heights, edges = np.histogram(values, min(max(int(len(values) ** 0.4), 4), 60), density=True)
        axes.stairs(heights, edges, fill=True, alpha=0.45, color=colour, label=name)
    _mark(axes, marks)
    return png(axes)


def cross_entropy(llrs: Array, target: Array) -> bytes:
    axes = new_axes("Prior log10 odds", "Empirical cross-entropy (bits)")
    odds = np.linspace(-2.5, 2.5, 31)
    priors, hull = 1 / (1 + 10**-odds), metrics.pooled_violators(metrics.Tally(llrs, target).counts())
    axes.plot(odds, [metrics.cross_entropy(llrs, target, p) for p in priors], color=DIFFERENT, label="these LRs")
    axes.plot(odds, [metrics.best_cross_entropy(hull, p) for p in priors], "--", color=SAME, label="after PAV")
    axes.plot(odds, [metrics.best_cross_entropy(np.ones((1, 2)), p) for p in priors], ":k", label="LR = 1")
    return png(axes)


def bars(values: Mapping[str, Mapping[str, float]], ylabel: str) -> bytes:
    """values[series][group]."""
    axes = new_axes("", ylabel, (10.4, 3.2))
    groups = list({group: None for series in values.values() for group in series})
    width = 0.8 / len(values)
    for number, (name, series) in enumerate(values.items()):
        axes.bar(np.arange(len(groups)) + width * number, [series.get(group, 0) for group in groups], width, label=name)
    axes.set(xticks=np.arange(len(groups)) + 0.4 - width / 2, xticklabels=groups, xlim=(-0.3, 1.15 * len(groups)))
    return png(axes)
