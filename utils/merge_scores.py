#!/usr/bin/env python3
"""Joins score files of separate trials, such as those of each sex, into one."""

import numpy as np

from jfakit.errors import InputError
from jfakit.files.trials import read_scores, write_scores
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.trials import Trials


def merge(job: Job) -> None:
    parts = [read_scores(path) for path in job.args.scores]
    trials = Trials.joined([trials for trials, _ in parts])
    if len(np.unique(trials.keys(trials))) < len(trials):
        raise InputError("some trials are in more than one of the files. To combine systems, use steps/fuse_scores.py.")
    write_scores(job.out, trials, np.concatenate([scores for _, scores in parts]))


if __name__ == "__main__":
    step = Step(__doc__)
    step.input("scores", "score files", nargs="+")
    step.main(merge)
