"""Reads a LibriSpeech tree. A reader is a speaker, and a chapter is a recording session."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jfakit.audio.read import decode
from jfakit.devices import Array
from jfakit.errors import InputError
from jfakit.files.text import read_text

RATE = 16000
SUFFIXES = (".flac", ".opus", ".wav")


@dataclass(frozen=True)
class Chapter:
    name: str
    files: tuple[Path, ...]
    seconds: float

    def samples(self) -> Array:
        parts = []
        for file in self.files:
            try:
                parts.append(decode(str(file), RATE).at(RATE).channel(0))
            except InputError as error:
                raise InputError(f"{file}: {error}") from error
        return np.concatenate(parts)[: int(self.seconds * RATE)]


@dataclass(frozen=True)
class Reader:
    number: int
    sex: str
    part: str
    chapters: tuple[Chapter, ...]  # longest first

    @property
    def seconds(self) -> float:
        return sum(chapter.seconds for chapter in self.chapters)


def _chapter(folder: Path, limit: float) -> Chapter:
    import soundfile

    files, seconds = [], 0.0
    for file in sorted(file for file in folder.iterdir() if file.suffix in SUFFIXES and not file.name.startswith(".")):
        if seconds >= limit:
            break
        try:
            seconds += soundfile.info(file).duration
        except soundfile.LibsndfileError as error:
            raise InputError(f"{file} cannot be decoded. Unpack or copy the corpus again.") from error
        files.append(file)
    return Chapter(folder.name, tuple(files), min(seconds, limit))


def find_readers(root: Path, chapter_seconds: float = 180) -> list[Reader]:
    """Every reader below `root` in number order, with the start of each chapter."""
    root = root / "LibriSpeech" if (root / "LibriSpeech").is_dir() else root
    if not (root / "SPEAKERS.TXT").is_file():
        raise InputError(f"{root} has no SPEAKERS.TXT. Name the folder that holds it and parts such as dev-clean.")
    rows = (line.split("|") for line in read_text(root / "SPEAKERS.TXT").splitlines() if "|" in line and line[0] != ";")
    sexes = {row[0].strip(): row[1].strip().lower() for row in rows}
    found: dict[str, list[Path]] = defaultdict(list)
    for folder in sorted(root.glob("*/[0-9]*/[0-9]*/")):
        if sexes.get(folder.parent.name) not in ("m", "f"):
            raise InputError(f"{root / 'SPEAKERS.TXT'} gives no sex for the reader {folder.parent}. Add that line.")
        found[folder.parent.name].append(folder)
    readers = []
    for number, folders in found.items():
        chapters = sorted(
            (_chapter(folder, chapter_seconds) for folder in folders), key=lambda chapter: -chapter.seconds
        )
        if kept := tuple(chapter for chapter in chapters if chapter.files):
            readers.append(Reader(int(number), sexes[number], folders[0].parents[1].name, kept))
    if not readers:
        raise InputError(f"{root} holds no audio. It needs files PART/READER/CHAPTER/*.flac.")
    return sorted(readers, key=lambda reader: reader.number)


def describe(root: Path) -> str:
    """What speech this is. A tree in LibriSpeech's layout that holds other speech says so in about.txt."""
    about = root / "about.txt"
    return read_text(about).strip() if about.is_file() else "Real speech (LibriSpeech, CC BY 4.0)"


def pieces(samples: Array, seconds: float, count: int) -> list[Array]:
    """`count` consecutive pieces of up to `seconds`."""
    length = min(int(seconds * RATE), len(samples) // count)
    return [samples[start : start + length] for start in range(0, count * length, length)]
