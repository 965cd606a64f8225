#!/usr/bin/env python3
"""Joins score files of separate trials, such as those of each sex, into one."""

from pathlib import Path

import numpy as np

from jfakit.errors import InputError
from jfakit.files.trial_list import Trials
from jfakit.files.trials import read_scores, write_scores
from jfakit.runner.arguments import Arguments, positional
from jfakit.runner.job import Job
from jfakit.runner.step import Step


class MergeScoresArguments(Arguments):
    scores: list[Path] = positional("score files")


def merge(job: Job, args: MergeScoresArguments) -> None:
    parts = [read_scores(path) for path in args.scores]
    trials = Trials.joined([trials for trials, _ in parts])
    if len(np.unique(trials.keys(trials))) < len(trials):
        raise InputError("some trials are in more than one of the files. To combine systems, use steps/fuse_scores.py.")
    write_scores(job.out, trials, np.concatenate([scores for _, scores in parts]))


if __name__ == "__main__":
    Step(__doc__, MergeScoresArguments).main(merge)
