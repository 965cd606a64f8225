#!/usr/bin/env python3
"""Merges directories of data, features, statistics or vectors. Archives are shared, not copied."""

from jfakit.files import store
from jfakit.files.datadir import combine
from jfakit.files.validation import read_checked
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.stages.origin import check_origin, read_origin


def merge(job: Job) -> None:
    first, *others = job.args.data
    origin = read_origin(first)
    for other in others:
        check_origin(origin, first, read_origin(other), other)
    parts = [read_checked(path) for path in job.args.data]
    merged = combine(parts)
    if lost := sorted({name for part in parts for name in part.tables} - merged.tables.keys()):
        job.say(f"left out {', '.join(lost)}, which not every directory has")
    merged.write(job.out)
    if (first / "origin.npz").exists():
        store.save(job.out / "origin.npz", origin)


if __name__ == "__main__":
    step = Step(__doc__, ["utt2spk"])
    step.input("data", "data directories", nargs="+")
    step.main(merge)
