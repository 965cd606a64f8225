#!/usr/bin/env python3
"""Maps scores to the distribution that they would have in another recording condition.

The map is learned from reference speakers who were recorded in both conditions, anew for each test recording.
"""

import numpy as np

from jfakit.errors import InputError
from jfakit.files.trials import read_scores, scores_for, write_scores
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.scoring.density import map_scores


def compensate(job: Job) -> None:
    trials, scores = read_scores(job.args.scores)
    reference, source = read_scores(job.args.source)
    if job.args.pooled:
        write_scores(job.out, trials, map_scores(scores, source, read_scores(job.args.target)[1]))
        return
    sources, targets = (reference.by_id("test", values) for values in (source, scores_for(reference, job.args.target)))
    for test, rows in trials.by_id("test", np.arange(len(trials))).items():
        if test not in sources:
            raise InputError(f"{job.args.source} has no scores for {test}. Score the reference speakers against it.")
        scores[rows] = map_scores(scores[rows], sources[test], targets[test])
    write_scores(job.out, trials, scores)


if __name__ == "__main__":
    step = Step(__doc__)
    step.option(
        "--pooled", "learn one map for all tests; the reference scores may then be of other tests", action="store_true"
    )
    step.input("source", "the reference speakers' scores, made in the same way as SCORES")
    step.input("target", "their scores in the wanted condition")
    step.input("scores", "the scores to map")
    step.main(compensate)
