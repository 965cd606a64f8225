#!/usr/bin/env python3
"""Learns a logistic calibration from labelled scores, and writes APPLY_TO as natural-log likelihood ratios."""

from pathlib import Path

from jfakit.files.trials import read_scores, scores_for, write_scores
from jfakit.runner.arguments import Arguments, positional
from jfakit.runner.evaluation import scored_trials
from jfakit.runner.fusing import USES, say_if_uninformative
from jfakit.runner.job import Job
from jfakit.runner.step import Step
from jfakit.scoring.learning import Learner


class CalibrateArguments(Arguments):
    trials: Path = positional("labelled trials to learn from")
    scores: Path = positional("their scores")
    apply_to: Path = positional("the scores to calibrate")


def calibrate(job: Job, args: CalibrateArguments) -> None:
    trials, _ = scored_trials(job, args.trials, args.scores)
    learner = Learner(scores_for(trials, args.scores)[:, None], trials.labels(), None, None, job.settings.calibration)
    say_if_uninformative(job, learner.fusion)
    others, scores = read_scores(args.apply_to)
    write_scores(job.out, others, learner.fusion.apply(scores[:, None]))


if __name__ == "__main__":
    Step(__doc__, CalibrateArguments, uses=USES).main(calibrate)
