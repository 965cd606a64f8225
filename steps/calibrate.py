#!/usr/bin/env python3
"""Learns a logistic calibration from labelled scores, and writes APPLY_TO as natural-log likelihood ratios."""

from jfakit.files.trials import read_scores, scores_for, write_scores
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.scoring.learning import Learner
from jfakit.stages.evaluation import scored_trials
from jfakit.stages.fusing import USES, say_if_uninformative


def calibrate(job: Job) -> None:
    trials, _ = scored_trials(job, job.args.trials, job.args.scores)
    learner = Learner(
        scores_for(trials, job.args.scores)[:, None], trials.labels(), None, None, job.settings.calibration
    )
    say_if_uninformative(job, learner.fusion)
    others, scores = read_scores(job.args.apply_to)
    write_scores(job.out, others, learner.fusion.apply(scores[:, None]))


if __name__ == "__main__":
    step = Step(__doc__, uses=USES)
    step.input("trials", "labelled trials to learn from")
    step.input("scores", "their scores")
    step.input("apply_to", "the scores to calibrate")
    step.main(calibrate)
