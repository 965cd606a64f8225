"""Reads a laboratory's population: a Kaldi data directory, or a spreadsheet that lists audio files."""

import csv
import re
from pathlib import Path

from jfakit.errors import InputError
from jfakit.files.checks import read_checked
from jfakit.files.datadir import DataDir, from_rows
from jfakit.files.tables import SEXES, channel_number, one_spelling
from jfakit.files.text import read_text

COLUMNS = {
    "file": r"(audio|wav|recording)?(file|filename|path|filepath)|audio|wav",
    "speaker": r"(speaker|spk)(id|name)?",
    "sex": r"sex|gender",
    "session": r"(recording)?(session|sess|occasion)(id)?",
    "condition": r"(recording)?(condition|cond)",
    "channel": r"channel|side",
}
REQUIRED = ("file", "speaker", "sex", "session")


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, dict[str, int]]:
    """The header's line index, the delimiter, and each known column's place. Title rows may come first."""
    best: tuple[int, str, dict[str, int]] = (0, ",", {})
    for index, line in enumerate(lines[:20]):
        for delimiter in ",;\t":
            cells = [re.sub(r"[\W_]", "", cell).lower() for cell in line.split(delimiter)]
            places = {
                name: i for name, form in COLUMNS.items() for i, cell in enumerate(cells) if re.fullmatch(form, cell)
            }
            best = max(best, (index, delimiter, places), key=lambda found: len(found[2]))
    if absent := [name for name in REQUIRED if name not in best[2]]:
        raise InputError(
            f"{path} has no column headed {', '.join(absent)}. It needs the headings file, speaker, sex and session, "
            "so that trials pair neither the sexes nor a session with itself; condition and channel are optional."
        )
    return best


def _row(cells: dict[str, str], folder: Path) -> dict[str, str]:
    if empty := [name for name in cells if not cells[name] and name != "channel"]:
        raise ValueError(f"the {empty[0]} is empty. Fill it in, or delete the row")
    if cells["sex"].lower() not in SEXES:
        raise ValueError(f"the sex is {cells['sex']!r}. Write m or f")
    file = folder / cells["file"].replace("\\", "/")
    if not file.is_file() or file.name.endswith("|"):
        raise ValueError(f"{file} is not an audio file. Give its path from the CSV file's folder")
    row = {
        "wav.scp": str(file.resolve()),
        "utt2spk": cells["speaker"],
        "spk2gender": SEXES[cells["sex"].lower()],
        "utt2sess": cells["session"],
    }
    row |= {"reco2channel": str(channel_number(cells["channel"]))} if cells.get("channel") else {}
    return row | ({"utt2cond": cells["condition"]} if "condition" in cells else {})


def read_sheet(path: Path) -> DataDir:
    lines = read_text(path).splitlines(keepends=True)
    start, delimiter, places = _find_header(path, lines)
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
    rows: dict[str, dict[str, str]] = {}
    numbers: dict[str, int] = {}
    sexes: dict[str, str] = {}
    try:
        for fields in (fields for fields in reader if "".join(fields).strip()):
            row = _row(
                {name: "".join(fields[place : place + 1]).strip() for name, place in places.items()}, path.parent
            )
            name = f"{row['wav.scp']}#{row.get('reco2channel', '')}"
            if rows.setdefault(name, row) != row:
                raise ValueError(f"this file is described differently on line {numbers[name]}. Delete one of the two")
            if sexes.setdefault(row["utt2spk"].casefold(), row["spk2gender"]) != row["spk2gender"]:
                raise ValueError(f"{row['utt2spk']} has another sex on an earlier line. Correct one of them")
            numbers[name] = start + 1 + reader.line_num
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path}:{start + 1 + reader.line_num}: {error}.") from error
    for column in ("utt2spk", "utt2sess", "utt2cond"):
        for name, value in one_spelling({name: row[column] for name, row in rows.items() if column in row}).items():
            rows[name][column] = value
    data = from_rows(row | {"utt": name} for name, row in rows.items())
    return DataDir(data.tables, path, {"wav.scp": numbers})


def read_population(path: Path) -> DataDir:
    if (path / "utt2spk").is_file():
        data = read_checked(path)
        data.need("wav.scp", "Validation needs the audio.")
        data.need("spk2gender", "Without it, trials could pair the sexes. Add lines 'speaker m|f'.")
        data.need(
            "utt2sess", "Without it, trials could pair a recording session with itself. Add lines 'utterance session'."
        )
        return data
    sheets = (
        [
            file
            for file in sorted(path.iterdir())
            if file.suffix.lower() in (".csv", ".tsv") and file.name[0] not in ".~"
        ]
        if path.is_dir()
        else [path]
    )
    if len(sheets) != 1:
        raise InputError(
            f"{path} has no utt2spk and {len(sheets)} CSV files. Name a Kaldi data directory, or the CSV file itself."
        )
    return read_sheet(sheets[0])
