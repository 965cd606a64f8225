"""Reads and writes trial lists and score files, a few megabytes at a time."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np

from jfakit.devices import Array, spans
from jfakit.errors import InputError
from jfakit.files.text import TableLayout, check_size, open_text, split_line, write_text
from jfakit.files.trial_list import Trials, positions

MAX_LIST_BYTES = 2**35
ROLES = ("enrol|model", "test|probe|segment", "label|key|type|target|score|llr")
LABELS = dict.fromkeys(("target", "tgt", "true", "1", "same"), True) | dict.fromkeys(
    ("nontarget", "non-target", "non_target", "imp", "impostor", "imposter", "false", "0", "different"), False
)


def _chunks(
    path: Path, layout: TableLayout, form: str, widths: tuple[int, ...]
) -> Iterator[tuple[Array, list[list[str]]]]:
    """Line numbers and columns, a few megabytes at a time."""
    width, first = 0, layout.skip + 1
    with open_text(path) as file:
        list(islice(file, layout.skip))
        while lines := file.readlines(1 << 20):
            if layout.delimiter:
                lines = [" ".join(split_line(line, layout.delimiter)) + "\n" for line in lines]
            text = "".join(lines)
            if "# " in text:
                lines = ["\n" if line.startswith("# ") else line for line in lines]
                text = "".join(lines)
            counts = np.fromiter(map(len, map(str.split, lines)), np.int32, len(lines))
            filled = np.flatnonzero(counts).astype(np.int32)
            if len(filled):
                width = width or int(counts[filled[0]])
                if len(odd := filled[(counts[filled] != width) | (width not in widths)]):
                    found = lines[odd[0]].strip()[:200]
                    raise InputError(
                        f"{path}:{first + odd[0]}: expected '{form}', the same on every line, and found {found!r}. "
                        "Mend or delete it; an id cannot hold spaces."
                    )
                fields = text.split()
                yield first + filled, [fields[column::width] for column in range(width)]
            first += len(lines)


def _is_finite_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def _values(column: list[str], lines: Array, path: Path, scores: bool, decimal_comma: bool) -> Array:
    if scores:
        column = [text.replace(",", ".") for text in column] if decimal_comma else column
        with suppress(ValueError):
            if np.isfinite(values := np.fromiter(map(float, column), float, len(column))).all():
                return values
        odd = next(i for i, text in enumerate(column) if not _is_finite_number(text))
    else:
        meaning = {text: LABELS.get(text.lower()) for text in set(column)}
        if None not in meaning.values():
            return np.fromiter(map(meaning.__getitem__, column), bool, len(column))
        odd = next(i for i, text in enumerate(column) if meaning[text] is None)
    expected = "a finite number such as -1.25" if scores else "target or nontarget"
    raise InputError(f"{path}:{lines[odd]}: {column[odd]!r} must be {expected}. Mend or delete the line.")


def _column_order(header: list[str], columns: list[list[str]], scores: bool) -> list[int]:
    """Where the enrolment, the test and the value are: as a header names them, or as the labels show."""
    named = [next((i for i, name in enumerate(header) if re.match(role, name.lower())), -1) for role in ROLES]
    if sorted(named[: len(columns)]) == list(range(len(columns))):
        return named[: len(columns)]
    first, last = ({text.lower() for text in columns[i]} for i in (0, -1))
    if not scores and len(columns) == 3 and first <= LABELS.keys() and not last <= LABELS.keys():
        return [0, 1, 2] if last & (LABELS.keys() - {"0", "1"}) else [1, 2, 0]  # VoxCeleb writes '1 enroll test'
    return list(range(len(columns)))


def _read(path: Path, scores: bool) -> tuple[Trials, Array | None]:
    form, widths = ("enroll test score", (3,)) if scores else ("enroll test [target|nontarget]", (2, 3))
    check_size(path, MAX_LIST_BYTES)
    layout = TableLayout(path, widths)
    numbers: list[dict[str, int]] = [defaultdict(count().__next__) for _ in range(2)]
    parts: list[list[Any]] = [[], [], [], []]
    order: list[int] = []
    for lines, columns in _chunks(path, layout, form, widths):
        order = order or _column_order(layout.header, columns, scores)
        for side in (0, 1):
            parts[side].append(np.fromiter(map(numbers[side].__getitem__, columns[order[side]]), np.int32, len(lines)))
        parts[2].append(lines)
        if len(order) == 3:
            parts[3].append(_values(columns[order[2]], lines, path, scores, layout.delimiter == ";"))
    if not order:
        raise InputError(f"{path} is empty. It needs lines '{form}'.")
    model, test, line, values = (np.concatenate(part) if part else None for part in parts)
    models, tests = sorted(numbers[0]), sorted(numbers[1])
    model, test = positions(list(numbers[0]), models)[model], positions(list(numbers[1]), tests)[test]
    return _without_repeats(Trials(models, tests, model, test, None, path, line), values)


def _without_repeats(trials: Trials, values: Array | None) -> tuple[Trials, Array | None]:
    keys = trials.keys(trials)
    keys.sort()
    if not (keys[1:] == keys[:-1]).any():
        return trials, values
    _, first, group = np.unique(trials.keys(trials), return_index=True, return_inverse=True)
    if values is not None and len(odd := np.flatnonzero(values != values[first][group])):
        earlier = np.asarray(trials.line)[first[group[odd[0]]]]
        raise InputError(f"{trials.where(odd[0])} has another value on line {earlier}. Delete one of the two.")
    first.sort()
    return trials.subset(first), None if values is None else values[first]


def read_trials(path: Path) -> Trials:
    trials, labels = _read(path, scores=False)
    return replace(trials, target=labels)


def read_scores(path: Path) -> tuple[Trials, Array]:
    trials, scores = _read(path, scores=True)
    assert scores is not None
    return trials, scores


def scores_for(trials: Trials, path: Path) -> Array:
    """The scores in `path`, joined to the trials by their ids. A trial without one is an error."""
    scored, scores = read_scores(path)
    have, wanted = scored.keys(trials), trials.keys(trials)
    del scored
    if np.array_equal(have, wanted):
        return scores
    order = np.argsort(have)
    have, scores = have[order], scores[order]
    del order
    found = np.searchsorted(have, wanted).clip(max=len(have) - 1)
    if len(absent := np.flatnonzero(have[found] != wanted)):
        raise InputError(
            f"{trials.where(absent[0])} has no score in {path} ({len(absent)} of {len(trials)} trials have none). "
            "Score this list, or delete those trials from it."
        )
    return scores[found]


def _write(path: Path, trials: Trials, template: str, values: Array | None, words: Sequence[str] = ()) -> None:
    models, tests = np.array(trials.models, object), np.array(trials.tests, object)

    def text(part: slice) -> str:
        columns = [models[trials.model[part]], tests[trials.test[part]]]
        if values is not None:
            columns.append(np.array(words, object)[values[part].astype(int)] if words else values[part].astype(object))
        return template * len(columns[0]) % tuple(np.stack(columns, axis=1).ravel())

    write_text(path, map(text, spans(len(trials), 1 << 16)))


def write_trials(path: Path, trials: Trials) -> None:
    _write(path, trials, "%s %s\n" if trials.target is None else "%s %s %s\n", trials.target, ("nontarget", "target"))


def write_scores(path: Path, trials: Trials, scores: Array) -> None:
    if len(odd := np.flatnonzero(~np.isfinite(scores))):
        raise InputError(f"{trials.where(odd[0])} has no finite score. Check its recordings and the cohort.")
    _write(path, trials, "%s %s %.8g\n", scores)
