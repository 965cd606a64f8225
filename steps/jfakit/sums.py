"""Adds up dataclasses of sums, to the same bits however the work was shared out."""

import dataclasses
import operator
from collections.abc import Iterable
from typing import Any

BRANCHES = 4
LARGE = {"large": True}  # a dataclass field's metadata


def _added[T](total: T, part: T, in_place: bool) -> T:
    add = operator.iadd if in_place else operator.add
    return type(total)(
        **{name: own if own is None else add(own, vars(part)[name]) for name, own in vars(total).items()}
    )


def summed[T](parts: Iterable[T]) -> T:
    """The total of dataclasses of sums, added as a tree with BRANCHES to a node. That keeps float32's rounding small,
    holds only one sum for each level, and gives the same bits if whole branches were added up elsewhere."""
    levels: list[tuple[Any, int]] = []  # each one's sum so far, and how many it holds

    def add(level: int, part: Any) -> Any:
        if level == len(levels):
            levels.append((None, 0))
        total, count = levels[level]
        levels[level] = _added(total, part, count > 1) if count else part, count + 1
        return levels[level][0]

    for part in parts:
        level, carried = 0, add(0, part)
        while levels[level][1] == BRANCHES:
            levels[level] = None, 0
            carried = add(level := level + 1, carried)
        del part, carried
    rest: Any = None
    for level, (total, _) in enumerate(levels):
        rest = total if rest is None else add(level, rest)
    return rest


def widened[T](sums: T) -> T:
    """In float64, for the M-step; but for the fields that are marked LARGE, which it widens itself where it must."""
    small = [field.name for field in dataclasses.fields(sums) if field.metadata != LARGE]  # type: ignore[arg-type]
    wide = {name: own.astype("float64") for name in small if hasattr(own := getattr(sums, name), "astype")}
    return type(sums)(**vars(sums) | wide)
