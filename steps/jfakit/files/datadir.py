"""Kaldi data directories: reading, selecting, combining and writing their tables."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from jfakit.errors import InputError, some
from jfakit.files.archive import index_archive, split_location
from jfakit.files.text import read_rows, write_text

ARCHIVE_TABLES = ("feats.scp", "vad.scp", "zeroth.scp", "first.scp", "second.scp", "vectors.scp", "quality.scp")
FORMS = {
    "utt2spk": "utterance speaker",
    "wav.scp": "recording path, or: recording command |",
    "segments": "utterance recording start end",
    "reco2channel": "recording A|B|1|2...",
    "spk2gender": "speaker m|f",
    "utt2cond": "utterance condition",
    "utt2sess": "utterance session",
    "skipped": "utterance reason",
    "spk2utt": "speaker utterance...",
} | dict.fromkeys(ARCHIVE_TABLES, "utterance file.ark:offset")
VECTOR_FILES = ("vectors.scp", "xvector.scp", "ivector.scp")
LABEL_TABLES = ("utt2spk", "spk2gender", "utt2cond", "utt2sess")
AUDIO_TABLES = ("wav.scp", "segments", "reco2channel")
SEXES = {"m": "m", "male": "m", "man": "m", "f": "f", "female": "f", "woman": "f"}
Table = dict[str, str]


@dataclass(frozen=True)
class AudioSpan:
    """Where an utterance's samples are."""

    source: str  # a path, or a command that ends with |
    channel: int  # from 1; 0 if none was chosen
    start: float
    end: float | None
    where: str  # file and line, for messages


def channel_number(text: str) -> int:
    if not (number := {"a": 1, "b": 2}.get(text.lower()) or (int(text) if text.isdecimal() else 0)):
        raise ValueError("a channel is A, B or a number from 1")
    return number


def _absolute(name: str, folder: Path | None) -> str:
    """Kaldi resolves a relative path from the current directory; corpora often mean their own."""
    if folder is None or name.startswith("/"):
        return name
    path = Path(name).expanduser()
    if path.is_absolute():
        return str(path)
    roots = (Path.cwd(), folder, *folder.parents[:3])
    found = list(dict.fromkeys((root / path).resolve() for root in roots if (root / path).exists()))
    if len(found) > 1:
        raise ValueError(f"it could mean {found[0]} or {found[1]}; write an absolute path")
    return str(found[0] if found else path.absolute())


def _clean_value(name: str, fields: list[str], folder: Path | None) -> str:
    value = " ".join(fields)
    if name == "spk2gender":
        if value.lower() not in SEXES:
            raise ValueError("the sex must be m or f")
        return SEXES[value.lower()]
    if name == "reco2channel":
        channel_number(value)
    if name == "segments":
        start, end = map(float, fields[1:3])
        if (
            not (0 <= start < end < math.inf or (0 <= start < math.inf and end == -1))
            or not "".join(["0", *fields[3:]]).isdecimal()
        ):
            raise ValueError("times are seconds, with 0 <= start < end, and a channel is a number from 0")
    if name == "wav.scp" and not value.endswith("|"):
        return _absolute(value[1:-1] if value[0] == value[-1] and value[0] in "'\"" else value, folder)
    if name in ARCHIVE_TABLES:
        if value.endswith("|"):
            raise ValueError("only wav.scp may hold commands; write this archive to a file")
        path, rest = split_location(value)
        return _absolute(path, folder) + rest
    return value


def read_table(path: Path, name: str, resolve_paths: bool = True) -> tuple[Table, dict[str, int]]:
    """A table's values and line numbers by key. A repeated line is harmless; a contradiction is an error."""
    free_tail = name.endswith(".scp") or name in ("skipped", "spk2utt", "utt2cond", "utt2sess")
    table: Table = {}
    lines: dict[str, int] = {}
    folder = path.absolute().parent if resolve_paths else None
    for number, (key, *rest) in read_rows(path, FORMS[name], (4, 5) if name == "segments" else (2,), free_tail):
        try:
            value = _clean_value(name, rest, folder)
        except (ValueError, OSError, RuntimeError) as error:
            raise InputError(f"{path}:{number}: cannot use {' '.join(rest)[:200]!r}: {error}.") from error
        if table.setdefault(key, value) != value:
            raise InputError(f"{path}:{number}: {key} has another value on line {lines[key]}. Delete one of the two.")
        lines.setdefault(key, number)
    if name in ("utt2cond", "utt2sess"):
        table = one_spelling(table)
    return table, lines


def one_spelling(table: Table) -> Table:
    """GSM and gsm are one condition."""
    spellings = {value.casefold(): "_".join(value.split()) for value in sorted(set(table.values()))}
    return {key: spellings[value.casefold()] for key, value in table.items()}


@dataclass
class DataDir:
    tables: dict[str, Table]
    path: Path = Path()
    lines: dict[str, dict[str, int]] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path, resolve_paths: bool = True) -> "DataDir":
        """Each table as it stands; `files.validation` checks that they agree."""
        if not (path / "utt2spk").is_file():
            raise InputError(f"{path} is not a data directory: it needs a file utt2spk, of lines 'utterance speaker'.")
        data = cls({}, path)
        for name in FORMS:
            files = [path / alias for alias in (VECTOR_FILES if name == "vectors.scp" else [name])]
            archives = [file.with_suffix(".ark") for file in files if name in ARCHIVE_TABLES]
            file = next((file for file in files + archives if file.is_file()), None)
            if file in archives:
                data.tables[name] = dict(index_archive(file))
            elif file:
                data.tables[name], data.lines[name] = read_table(file, name, resolve_paths)
        if not data.tables["utt2spk"]:
            raise InputError(f"{path / 'utt2spk'} is empty. List each utterance and its speaker there.")
        return data

    def __getitem__(self, name: str) -> Table:
        return self.tables.get(name, {})

    def need(self, name: str, mend: str) -> Table:
        if not self[name]:
            raise InputError(f"{self.path} has no {name}. {mend}")
        return self[name]

    def where(self, name: str, key: str) -> str:
        line = self.lines.get(name, {}).get(key)
        return f"{self.path / name}:{line}" if line else str(self.path / name)

    @cached_property
    def utterances(self) -> list[str]:
        return sorted(self["utt2spk"])

    @cached_property
    def speakers(self) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for utterance in self.utterances:
            groups[self["utt2spk"][utterance]].append(utterance)
        return dict(sorted(groups.items()))

    def members(self, name: str) -> list[str]:
        """The utterances that a trial means by `name`: that utterance, or else all of that speaker's."""
        return [name] if name in self["utt2spk"] else self.speakers.get(name, [])

    def sex(self, utterance: str) -> str:
        return self["spk2gender"].get(self["utt2spk"][utterance], "")

    def recording(self, utterance: str) -> str:
        return self["segments"][utterance].split()[0] if utterance in self["segments"] else utterance

    def audio(self, utterance: str, default_channel: int = 0) -> AudioSpan:
        recording, start, end, *side = self["segments"].get(utterance, "").split() or (utterance, "0", "-1")
        chosen = self["reco2channel"].get(recording)
        channel = int(side[0]) + 1 if side else channel_number(chosen) if chosen else default_channel
        where = f"{self.where('wav.scp', recording)}: {utterance}"
        return AudioSpan(
            self["wav.scp"][recording], channel, float(start), None if float(end) < 0 else float(end), where
        )

    def keys_for(self, name: str, utterances: Iterable[str]) -> set[str]:
        """The keys that table `name` needs to describe these utterances."""
        if name in ("wav.scp", "reco2channel"):
            return {self.recording(utterance) for utterance in utterances}
        return {self["utt2spk"][utterance] for utterance in utterances} if name.startswith("spk2") else set(utterances)

    def subset(self, utterances: Iterable[str], names: Iterable[str] | None = None) -> "DataDir":
        kept = list(utterances)
        tables = {"skipped": dict(self["skipped"])}
        for name in set(self.tables if names is None else names) & set(self.tables) - {"skipped", "spk2utt"}:
            tables[name] = {key: self[name][key] for key in self.keys_for(name, kept) if key in self[name]}
        return DataDir(tables, self.path, self.lines)

    def updated(self, tables: Mapping[str, Table]) -> "DataDir":
        return DataDir({**self.tables, **tables}, self.path, self.lines)

    def write(self, folder: Path) -> None:
        by_speaker = {speaker: " ".join(utterances) for speaker, utterances in self.speakers.items()}
        for name, table in (self.tables | {"spk2utt": by_speaker}).items():
            if table:
                write_text(folder / name, (f"{key} {table[key]}\n" for key in sorted(table)))


def from_rows(rows: Iterable[Mapping[str, str]]) -> DataDir:
    """A data directory from one row per utterance: its id under "utt", and its value in each table."""
    tables: dict[str, Table] = defaultdict(dict, utt2spk={})
    for row in rows:
        for name in row.keys() - {"utt"}:
            tables[name][row["utt2spk" if name == "spk2gender" else "utt"]] = row[name]
    return DataDir(dict(tables))


def combine(parts: Sequence[DataDir]) -> DataDir:
    """Their union. A table that only some parts have is left out, unless it can be completed."""
    if any(part["segments"] for part in parts):
        whole = [{"segments": part["segments"] or {u: f"{u} 0 -1" for u in part.utterances}} for part in parts]
        parts = [part.updated(tables) for part, tables in zip(parts, whole, strict=True)]
    tables: dict[str, Table] = {}
    for name in FORMS.keys() - {"spk2utt"}:
        if name in ("skipped", "reco2channel") or all(part[name] for part in parts):
            merged = tables[name] = {}
            for part in parts:
                if clashes := [key for key, value in part[name].items() if merged.setdefault(key, value) != value]:
                    raise InputError(
                        f"{part.where(name, clashes[0])}: {some(clashes)} stand in an earlier directory with another "
                        "value. Give each corpus's ids their own prefix."
                    )
    return DataDir(tables, parts[0].path)
