"""Refuses a recording for what lies on its speech, unless the validated recordings have as much of it."""

from dataclasses import dataclass

import numpy as np

from jfakit.backend import Array
from jfakit.errors import InputError

VALIDATED_SHARE = 0.95  # a mark is usual in a population if more than the rest of its recordings have it


@dataclass(frozen=True)
class Mark:
    cause: str
    limit: float  # ordinary speech stays under it
    margin: float  # over what is usual in a population


MARKS = (  # in the order of Screening.marks
    Mark("music, tones or other sounds lie on its speech", 0.15, 0.05),
    Mark("a steady tone or hum lies on its speech", 0.7, 0.1),
    Mark("it is clipped or otherwise distorted", 0.6, 0.1),
    Mark("its level was altered, as by a compressor or by dropouts", 0.5, 0.1),
    Mark("part of its speech band is missing or has been moved", 0.5, 0.1),
)


def usual_marks(marks: Array) -> Array:
    """(len(MARKS),) from a row for each of a population's recordings."""
    return np.quantile(marks, VALIDATED_SHARE, axis=0)


def check_marks(marks: Array, usual: Array | None) -> None:
    faults = []
    for place, (mark, value) in enumerate(zip(MARKS, marks, strict=True)):
        limit = mark.limit if usual is None else max(mark.limit, usual[place] + mark.margin)
        if value > limit:
            faults.append(f"{mark.cause} ({value:.2f} on a scale from 0 to 1; the limit is {limit:.2f})")
    if faults:
        raise InputError(
            f"{', and '.join(faults)}. That can make two people look like one, or one like two. Mark the parts that "
            "are free of it with a label file, or run jfakit validate on recordings that have it too."
        )
