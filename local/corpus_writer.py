"""Writes simulated recordings as a corpus in egs/custom's layout."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jfakit.audio.channels import Setup, record, write_audio
from jfakit.devices import Array
from jfakit.files.datadir import from_rows
from jfakit.files.pairing import make_trials
from jfakit.files.text import write_text
from jfakit.files.trials import write_trials

Row = dict[str, str]
TRAIN_ROOMS, EVAL_ROOMS = 12, 4


def generator(*names: object) -> np.random.Generator:
    """The same numbers for the same names, in whatever order or job they are asked for."""
    return np.random.default_rng(zlib.crc32(" ".join(map(str, names)).encode()))


@dataclass(frozen=True)
class CorpusWriter:
    out: Path
    home: Path  # where `out` will be moved
    seed: int

    def record(
        self, samples: Array, rate: int, role: str, speaker: str, sex: str, session: str, piece: int, condition: str
    ) -> Row:
        """Each call has its own handset. Rooms are shared between speakers, but not between train and eval."""
        name = f"{speaker}-{session}-{piece:02d}-{condition}"
        rng = generator(self.seed, name)
        room = rng.integers(TRAIN_ROOMS) if role == "train" else TRAIN_ROOMS + rng.integers(EVAL_ROOMS)
        equipment = int(room if condition == "room" else rng.integers(2**31))
        write_audio(self.out / "wav" / f"{name}.wav", *record(samples, rate, Setup(condition, equipment), rng))
        tables = {
            "wav.scp": str(self.home / "wav" / f"{name}.wav"),
            "utt2cond": condition,
            "utt2sess": f"{speaker}-{session}",
        }
        return {"role": role, "utt": name, "utt2spk": speaker, "spk2gender": sex} | tables

    def finish(self, rows: Iterable[Row], about: str) -> None:
        by_role: dict[str, list[Row]] = {"train": [], "eval/enroll": [], "eval/test": []}
        for row in rows:
            by_role[row.pop("role")].append(row)
        train, enroll, test = (from_rows(rows) for rows in by_role.values())
        for role, data in zip(by_role, (train, enroll, test), strict=True):
            data.write(self.out / role)
        write_trials(self.out / "eval/trials", make_trials(enroll, test))
        write_text(self.out / "about.txt", about + "\n")
