"""Reads and writes trial lists and score files, a few megabytes at a time."""

import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

import numpy as np

from jfakit.devices import Array, spans
from jfakit.errors import InputError
from jfakit.files.plain_rows import plain_rows
from jfakit.files.rows import Cells, RowForm, TableLayout
from jfakit.files.tables import AUDIO_SUFFIXES
from jfakit.files.text import check_size, open_text, write_text
from jfakit.files.trial_columns import LABELS, Columns, are_headings, could_be_trial, find_columns, is_number
from jfakit.files.trial_list import Trials, positions

MAX_LIST_BYTES, MAX_COLUMNS = 2**35, 100
CHUNK, LONG_BYTES = 1 << 20, 1 << 24  # characters at a time; and the size from which loading Arrow pays
DENSE = 8  # pairs of a model and a test for each trial, up to which a table of them all is the quickest index
FORMS = {
    wanted: RowForm(
        text, range(2, MAX_COLUMNS), further_cells=True, could_be_row=could_be_trial, are_headings=are_headings
    )
    for wanted, text in (("label", "enroll test [target|nontarget]"), ("score", "enroll test score"))
}


def _find_layout(path: Path, wanted: str) -> TableLayout:
    """Under headings that are parted by tabs, a further column may be empty or hold spaces."""
    if not (layout := TableLayout.find(path, FORMS[wanted])).headings or layout.delimiter:
        return layout
    with open_text(path) as file:
        headings, *rows = [line for line in islice(file, layout.skip - 1, layout.skip + 20) if line.strip()]
    cells = headings.strip().split("\t")
    is_tabbed = len(cells) > 1 and all(row.count("\t") == headings.count("\t") for row in rows)
    return replace(layout, delimiter="\t", headings=tuple(cells)) if is_tabbed else layout


def _columns_of(layout: TableLayout, text: str, first: int, width: int) -> tuple[Array, list[Cells]]:
    """Line numbers and columns. Most lists have nothing but rows of one width, and are split all at once."""
    lines = io.StringIO(text).readlines()
    if not any(mark in text for mark in ("#", "\ufeff", *layout.headings[:1], *(' "' if layout.delimiter else ""))):
        plain = text.replace(layout.delimiter, " ").split("\n")[: len(lines)] if layout.delimiter else lines
        own, *others = set(map(len, map(str.split, plain)))
        is_even = not layout.delimiter or text.count(layout.delimiter) == (own - 1) * len(lines)
        if is_even and not others and own == (width or own) and own in layout.form.widths:
            cells = " ".join(plain).split()
            return np.arange(first, first + len(lines), dtype=np.int32), [cells[place::own] for place in range(own)]
    rows = {number: row for number, line in enumerate(lines, first) if (row := layout.row(number, line))}
    width = width or len(next(iter(rows.values()), []))
    for number, row in rows.items():
        if layout.delimiter and layout.headings:  # its last cells may be empty
            row += [""] * (width - len(row))
        if len(row) != width or width not in layout.form.widths:
            raise layout.wrong(number, lines[number - first], ", the same on every line")
    return np.array(list(rows), np.int32), list(map(list, zip(*rows.values(), strict=True)))


def _chunks(layout: TableLayout, size: int) -> Iterator[tuple[int, str]]:
    """Whole lines, with the number of the first."""
    first = layout.skip + 1
    with open_text(layout.path) as file:
        list(islice(file, layout.skip))
        while text := file.read(size if first > layout.skip + 1 else CHUNK) + file.readline():
            yield first, text
            first += text.count("\n")


def _is_finite_number(text: str) -> bool:
    return "," not in text and is_number(text)


def _values(column: Cells, lines: Array, layout: TableLayout, wanted: str) -> Array:
    if wanted == "score":
        column = [text.replace(",", ".") for text in column] if layout.delimiter == ";" else column
        with suppress(ValueError):
            if np.isfinite(values := np.fromiter(map(float, column), float, len(column))).all():
                return values
        odd = next(i for i, text in enumerate(column) if not _is_finite_number(text))
    else:
        meaning = {text: LABELS.get(text.lower()) for text in set(column)}
        if None not in meaning.values():
            return np.fromiter(map(meaning.__getitem__, column), bool, len(column))
        odd = next(i for i, text in enumerate(column) if meaning[text] is None)
    expected = "a finite number such as -1.25" if wanted == "score" else "target or nontarget"
    raise InputError(f"{layout.path}:{lines[odd]}: {column[odd]!r} must be {expected}. Mend or delete the line.")


def _ids(role: str, found: Columns, columns: list[Cells], rows_before: int) -> Cells:
    """Where a file has none, each row is a trial of its own."""
    if role not in found.places:
        labels = map(LABELS.get, map(str.lower, columns[found.places["label"]]))  # so that no other file's rows match
        return [f"{role}{number}{'-same' * bool(same)}" for number, same in enumerate(labels, rows_before + 1)]
    ids = columns[found.places[role]]
    if role == "test" and "side" in found.places:
        return [f"{name}\n{side.lower()}" for name, side in zip(ids, columns[found.places["side"]], strict=True)]
    return ids


def _sorted_ids(path: Path, numbers: dict[str, int], index: Array, line: Array) -> tuple[list[str], Array]:
    """NIST names a test by its segment and side. The side joins the id only where some segment has two."""
    names = [name.partition("\n")[0] for name in numbers]
    if odd := [place for place, name in enumerate(names) if len(name.split()) != 1]:
        where = line[np.argmax(index == odd[0])]
        raise InputError(f"{path}:{where}: the id {names[odd[0]]!r} is empty or holds spaces. Mend or delete the line.")
    names = names if len(set(names)) == len(names) else [name.replace("\n", "_") for name in numbers]
    return sorted(set(names)), positions(names, sorted(set(names)))[index]


def _read(path: Path, wanted: str) -> tuple[Trials, Array | None]:
    check_size(path, MAX_LIST_BYTES)
    layout, found = _find_layout(path, wanted), None
    numbers: dict[str, dict[str, int]] = {role: defaultdict(count().__next__) for role in ("enroll", "test")}
    parts: dict[str, list[Array]] = defaultdict(list)
    width, is_long = len(layout.headings) * bool(layout.delimiter), path.stat().st_size > LONG_BYTES
    for first, text in _chunks(layout, CHUNK * (8 if is_long else 1)):
        if is_long and found and (plain := plain_rows(layout, text, width, found.places, wanted)):
            for role, (names, which) in plain.ids.items():
                parts[role].append(np.fromiter(map(numbers[role].__getitem__, names), np.int32, len(names))[which])
            parts["line"].append(np.arange(first, first + len(which), dtype=np.int32))
            if plain.values is not None:
                parts[wanted].append(plain.values)
            continue
        lines, columns = _columns_of(layout, text, first, width)
        if not columns:
            continue
        width = width or len(columns)
        found, rows_before = found or find_columns(layout, columns, wanted), sum(map(len, parts["line"]))
        for role, own in numbers.items():
            ids = _ids(role, found, columns, rows_before)
            parts[role].append(np.fromiter(map(own.__getitem__, ids), np.int32, len(lines)))
        parts["line"].append(lines)
        if wanted in found.places:
            parts[wanted].append(_values(columns[found.places[wanted]], lines, layout, wanted))
    if not found:
        raise InputError(f"{path} is empty. It needs lines '{layout.form.text}'.")
    line, values = np.concatenate(parts.pop("line")), np.concatenate(parts.pop(wanted)) if wanted in parts else None
    (models, model), (tests, test) = (
        _sorted_ids(path, own, np.concatenate(parts.pop(role)), line) for role, own in numbers.items()
    )
    if wanted == "score" and values is not None:
        values *= found.scale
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
    trials, labels = _read(path, "label")
    return replace(trials, target=labels)


def _as_in(names: Sequence[str], listed: Sequence[str]) -> Sequence[str]:
    """SpeechBrain writes a list's file names without their extensions."""
    if not set(names).isdisjoint(listed):
        return names
    by_stem = {name.rpartition(".")[0]: name for name in listed if name.lower().endswith(AUDIO_SUFFIXES)}
    return [by_stem.get(name, name) for name in names] if len(by_stem) == len(listed) else names


def read_scores(path: Path, like: Trials | None = None) -> tuple[Trials, Array]:
    """`like` is the list that was scored, whose form of the ids is then used."""
    trials, scores = _read(path, "score")
    assert scores is not None
    if like:
        trials = replace(trials, models=_as_in(trials.models, like.models), tests=_as_in(trials.tests, like.tests))
    return trials, scores


def _places(wanted: Array, have: Array, pairs: int) -> Array:
    """Where each wanted key is among the others, or -1. A search in random order would be far slower than a sort."""
    if pairs <= DENSE * len(wanted):
        table = np.full(pairs + 1, -1, np.int32)  # the last is for the key -1
        table[have] = np.arange(len(have), dtype=np.int32)
        return table[wanted]
    order, wanted_order, places = np.argsort(have), np.argsort(wanted), np.empty(len(wanted), np.int32)
    places[wanted_order] = order[np.searchsorted(have[order], wanted[wanted_order]).clip(max=len(have) - 1)]
    return np.where(have[places] == wanted, places, -1)


def scores_for(trials: Trials, path: Path) -> Array:
    """The scores in `path`, joined to the trials by their ids. A trial without one is an error."""
    scored, scores = read_scores(path, trials)
    have, wanted = scored.keys(trials), trials.keys(trials)
    del scored
    if np.array_equal(have, wanted):
        return scores
    found = _places(wanted, have, len(trials.models) * len(trials.tests))
    if len(absent := np.flatnonzero(found < 0)):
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
    _write(path, trials, "%s %s %#.8g\n", scores)  # with its point, a whole score cannot pass for an id
