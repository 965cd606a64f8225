"""Brings the description of a stored file from an earlier format to the present one, with the same scores."""

from typing import Any

import numpy as np

Table = dict[str, Any]


def _reorder_weights(layout: Table, weights: Table) -> None:
    """Format 1's columns were: 1, the scores, their mean, the mean by pair, the pairs, the mean by duration from the
    middle of its range, and the measures. Format 2 has the slopes first, and none for the plain mean."""
    systems, limits, old = len(layout["centre"]), layout["limits"], weights["coefficients"]
    durations = int(limits.size > 0)
    pairs = (len(old) - 2 - systems - durations - limits.shape[1]) // 2
    ends = np.cumsum([1, systems, 1, pairs, pairs, durations])
    constant, own, common, by_pair, offsets, by_duration, measures = np.split(old, ends)
    common = common - (by_duration * np.ptp(limits[:, :1], axis=0) / 2).sum()
    slopes = [own + common / systems, by_pair, by_duration]
    weights["coefficients"] = np.concatenate([*slopes, constant, offsets, measures])


def _as_chain(origin: Table) -> None:
    """Format 1's origin had three fixed places."""
    places = (("features", "front_end", "features"), ("ubm", "baum_welch", "ubm"), ("extractor", "ivectors", "model"))
    present = [(kind, field, origin.pop(old)) for old, kind, field in places]
    origin["chain"] = [{"kind": kind, "fields": {field: value}} for kind, field, value in present if value]


def _from_format_1(kind: str, value: Table) -> None:
    if kind in ("Origin", "Trained", "Scorer"):
        _as_chain(value if kind == "Origin" else value["origin"])
    if kind == "Fusions":
        for fusion in filter(None, (value["blind"], value["labelled"])):
            _reorder_weights(fusion["layout"], fusion["weights"])
    if kind == "Model":
        for scorer in value["engine"]["scorers"].values():
            _as_chain(scorer["origin"])
        calibrated = value["calibrated"]
        for weights in (calibrated["fusion"]["weights"], *calibrated["resampled"]):
            _reorder_weights(calibrated["fusion"]["layout"], weights)
        ending = "No trial pairs the sexes, or a recording session with itself."  # only `jfakit validate` wrote it
        calibrated["for_cases"] = calibrated["validation"]["population"].endswith(ending)


def upgrade(kind: str, value: Table, version: int) -> Table:
    """`kind` is the stored type's name."""
    if version < 2:
        _from_format_1(kind, value)
    return value
