#!/usr/bin/env python3
"""The demo's case through the Python API: one known voice against two questioned recordings."""

import shlex

import jfakit
from jfakit.casework.exhibit import sha256
from jfakit.files.text import write_text
from jfakit.reports.case import as_text
from jfakit.run.job import Job
from jfakit.run.step import Step


def work_case(job: Job) -> None:
    args = job.args
    known, *questioned = (
        args.audio / f"{name}.wav" for name in ("known", "questioned_same_voice", "questioned_other_voice")
    )
    result = jfakit.compare(jfakit.load_model(args.model), known, questioned, jfakit.read_case(args.case))
    words = [
        "jfakit",
        "compare",
        "--model",
        args.model,
        "--known",
        known,
        "--questioned",
        *questioned,
        "--case",
        args.case,
    ]
    jfakit.write_comparison(result, job.out, shlex.join([*map(str, words), "--out", "case"]), sha256(args.model))
    lines = [
        "A worked case, with synthetic voices:",
        *map(as_text, result.comparisons),
        f"Case report: {job.home / 'report.html'}",
    ]
    write_text(job.out / "summary.txt", "\n".join(lines) + "\n")


if __name__ == "__main__":
    step = Step(__doc__, ["report.html", "result.json"])
    step.input("model", "model.npz")
    step.input("case", "the case file")
    step.input("audio", "folder of the case's recordings")
    step.main(work_case)
