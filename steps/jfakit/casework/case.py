"""The case file: what is being asked, of which population, and in which words the answer is given."""

from bisect import bisect_right
from dataclasses import dataclass
from pathlib import Path

from jfakit.config.reading import read_toml
from jfakit.config.structure import build
from jfakit.errors import InputError
from jfakit.files.tables import SEXES


@dataclass(frozen=True)
class Scale:
    """words[i] describes likelihood ratios from limits[i] up, and their reciprocals."""

    limits: tuple[float, ...] = (2, 10, 100, 1000, 10_000, 1_000_000)
    words: tuple[str, ...] = ("weak", "moderate", "moderately strong", "strong", "very strong", "extremely strong")

    def __post_init__(self) -> None:
        if (
            len(self.limits) != len(self.words)
            or sorted(set(self.limits)) != list(self.limits)
            or min(self.limits, default=0) < 1
        ):
            raise InputError("scale.limits must rise from 1 or more, with one entry of scale.words for each.")

    def describe(self, log10_lr: float) -> str:
        if not log10_lr or not (step := bisect_right(self.limits, 10 ** abs(log10_lr))):
            return "no support for either proposition"
        side = "same-speaker" if log10_lr > 0 else "different-speaker"
        return f"{self.words[step - 1]} support for the {side} proposition"


@dataclass(frozen=True)
class Case:
    id: str
    same_speaker: str
    different_speaker: str
    sex: str
    population: str  # why the model's population is the relevant one
    examiner: str = ""
    scale: Scale = Scale()

    def __post_init__(self) -> None:
        if self.sex.strip().lower() not in SEXES:
            raise InputError(f"sex is {self.sex!r}; it must be male or female.")
        for name in ("id", "same_speaker", "different_speaker", "population"):
            if not getattr(self, name).strip():
                raise InputError(f"{name} is empty. Fill it in, or leave out the case file for a screening result.")

    @property
    def sex_letter(self) -> str:
        return SEXES[self.sex.strip().lower()]


def read_case(path: str | Path) -> Case:
    table = read_toml(Path(path))
    try:
        return build(Case, table | ({"id": str(table["id"])} if "id" in table else {}))
    except InputError as error:
        raise InputError(f"{path}: {error} docs/casework.md shows a case file.") from error
