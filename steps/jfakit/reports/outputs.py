"""Writes the results of casework. An existing result is never overwritten."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from jfakit.casework.compare import Result
from jfakit.casework.validate import Validated
from jfakit.errors import InputError
from jfakit.files.text import write_csv, write_text
from jfakit.reports import case_report, validation_report

COMPARISON_FILES = ("report.html", "result.json")
VALIDATION_FILES = ("model.npz", "trials.csv", "report.html", "metrics.json")


def refuse_existing(folder: Path, names: tuple[str, ...]) -> None:
    for name in names:
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists, and a result is never overwritten. Choose another --out.")


@contextmanager
def _new_files(folder: Path, names: tuple[str, ...]) -> Iterator[Path]:
    """The files appear when all are whole. Creating the first one exclusively settles a race between two runs."""
    refuse_existing(folder, names)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".writing") as staging:
        yield Path(staging)
        (folder / names[0]).touch(exist_ok=False)
        for name in names:
            Path(staging, name).replace(folder / name)


def write_comparison(result: Result, folder: str | Path, command: str = "", model_sha256: str = "") -> None:
    with _new_files(Path(folder), COMPARISON_FILES) as staging:
        write_text(staging / "report.html", case_report.report(result, command, model_sha256))
        write_text(
            staging / "result.json", json.dumps(case_report.as_json(result, command, model_sha256), indent=1) + "\n"
        )


def write_validation(validated: Validated, folder: str | Path, command: str = "", model_sha256: str = "") -> None:
    trials, record = validated.trials, validated.model.calibrated.validation
    rows: list[dict[str, object]] = [
        {"known": known, "questioned": questioned, "same_speaker": int(target), "ln_lr": round(llr, 5)}
        for (known, questioned), target, llr in zip(
            trials.pairs(), record.target.tolist(), record.llrs.tolist(), strict=True
        )
    ]
    with _new_files(Path(folder), VALIDATION_FILES) as staging:
        validated.model.save(staging / "model.npz")
        write_csv(staging / "trials.csv", rows)
        write_text(staging / "report.html", validation_report.report(validated, command, model_sha256))
        write_text(staging / "metrics.json", json.dumps(record.figures, indent=1) + "\n")
