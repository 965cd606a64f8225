#!/usr/bin/env python3
"""Maps scores to the distribution that they would have in another recording condition.

The map is learned from reference speakers who were recorded in both conditions, anew for each test recording.
"""

from pathlib import Path

import numpy as np

from jfakit.errors import InputError
from jfakit.files.trials import read_scores, scores_for, write_scores
from jfakit.runner.arguments import Arguments, option, positional
from jfakit.runner.job import Job
from jfakit.runner.step import Step
from jfakit.scoring.density import map_scores


class CompensateScoresArguments(Arguments):
    pooled: bool = option("learn one map for all tests; the reference scores may then be of other tests")
    source: Path = positional("the reference speakers' scores, made in the same way as SCORES")
    target: Path = positional("their scores in the wanted condition")
    scores: Path = positional("the scores to map")


def compensate(job: Job, args: CompensateScoresArguments) -> None:
    trials, scores = read_scores(args.scores)
    reference, source = read_scores(args.source)
    if args.pooled:
        write_scores(job.out, trials, map_scores(scores, source, read_scores(args.target)[1]))
        return
    sources, targets = (reference.by_id("test", values) for values in (source, scores_for(reference, args.target)))
    for test, rows in trials.by_id("test", np.arange(len(trials))).items():
        if test not in sources:
            raise InputError(f"{args.source} has no scores for {test}. Score the reference speakers against it.")
        scores[rows] = map_scores(scores[rows], sources[test], targets[test])
    write_scores(job.out, trials, scores)


if __name__ == "__main__":
    Step(__doc__, CompensateScoresArguments).main(compensate)
