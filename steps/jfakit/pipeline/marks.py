"""Refuses recordings for what lies on their speech, unless the validated recordings have as much of it."""

from collections.abc import Sequence

import numpy as np

from jfakit.devices import Array
from jfakit.errors import InputError

VALIDATED_SHARE = 0.95  # a mark is usual in a population if more than the rest of its recordings have it
HEADROOM = 2  # times what is usual
# In the order of Screening.marks, each with its limits on one side alone and on both. A faint sound on one side only
# weakens a match a little, but on both sides it makes one.
MARKS = {
    "music, tones or other sounds lie on its speech": (0.4, 0.15),
    "a steady tone or hum lies on its speech": (0.9, 0.6),
    "it is clipped or otherwise distorted": (0.55, 0.55),
    "its level was altered, as by a compressor or by dropouts": (0.5, 0.5),
    "part of its speech band is missing or has been moved": (0.5, 0.5),
    "it was coded at a very low rate, or its noise was suppressed": (0.7, 0.5),
}
ALSO = 0.6  # of the limit for both: the other side has the mark too if it has this much


def usual_marks(marks: Array) -> Array:
    """(len(MARKS),) from a row for each of a population's recordings."""
    return np.quantile(marks, VALIDATED_SHARE, axis=0)


def check_marks(files: Sequence[str], marks: Array, usual: Array | None) -> None:
    """`marks` has a row for each known recording, and last one for the questioned recording."""
    alone, on_both = np.maximum(np.array(list(MARKS.values())).T, 0 if usual is None else HEADROOM * usual)
    is_shared = np.minimum(marks[:-1].max(axis=0), marks[-1]) > ALSO * on_both
    limits = np.where(is_shared, on_both, alone)
    for file, row in zip(files, marks, strict=True):
        if faults := [
            f"{cause} ({value:.2f} on a scale from 0 to 1; the limit is {limit:.2f}{' for both sides' * both})"
            for cause, value, limit, both in zip(MARKS, row, limits, is_shared.tolist(), strict=True)
            if value > limit
        ]:
            raise InputError(
                f"{file}: {', and '.join(faults)}. That can make two people look like one, or one like two. Mark the "
                "parts that are free of it with a label file, or run jfakit validate on recordings that have it too."
            )
