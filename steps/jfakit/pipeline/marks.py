"""Refuses a recording for what lies on its speech, unless the validated recordings have as much of it."""

import numpy as np

from jfakit.devices import Array
from jfakit.errors import InputError

VALIDATED_SHARE = 0.95  # a mark is usual in a population if more than the rest of its recordings have it
HEADROOM = 2  # times what is usual
MARKS = {  # in the order of Screening.marks, each with the limit that ordinary speech stays under
    "music, tones or other sounds lie on its speech": 0.15,
    "a steady tone or hum lies on its speech": 0.7,
    "it is clipped or otherwise distorted": 0.55,
    "its level was altered, as by a compressor or by dropouts": 0.5,
    "part of its speech band is missing or has been moved": 0.5,
}


def usual_marks(marks: Array) -> Array:
    """(len(MARKS),) from a row for each of a population's recordings."""
    return np.quantile(marks, VALIDATED_SHARE, axis=0)


def check_marks(marks: Array, usual: Array | None) -> None:
    limits = np.maximum(list(MARKS.values()), 0 if usual is None else HEADROOM * usual)
    faults = [
        f"{cause} ({value:.2f} on a scale from 0 to 1; the limit is {limit:.2f})"
        for cause, value, limit in zip(MARKS, marks, limits, strict=True)
        if value > limit
    ]
    if faults:
        raise InputError(
            f"{', and '.join(faults)}. That can make two people look like one, or one like two. Mark the parts that "
            "are free of it with a label file, or run jfakit validate on recordings that have it too."
        )
