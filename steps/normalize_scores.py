#!/usr/bin/env python3
"""Normalises scores against the cohort: Z-, T-, ZT-, S- or adaptive S-norm, as norm.method says."""

from jfakit.errors import InputError
from jfakit.files import store
from jfakit.files.trials import read_scores, write_scores
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.scoring.normalisation import normalise
from jfakit.stages.score_trials import NamedCohortScores
from jfakit.trials import positions


def normalize(job: Job) -> None:
    folder = job.args.scored
    trials, scores = read_scores(folder / "scores")
    if job.settings.norm.method != "none":
        if not (folder / "cohort.npz").is_file():
            raise InputError(f"{folder} has no cohort.npz. Score again with --cohort, or set norm.method to none.")
        cohort = store.load(folder / "cohort.npz", NamedCohortScores)
        model, test = (
            positions(trials.models, cohort.models)[trials.model],
            positions(trials.tests, cohort.tests)[trials.test],
        )
        if (unknown := (model < 0) | (test < 0)).any():
            raise InputError(f"{trials.where(unknown.argmax())} has no cohort scores. Score it again with --cohort.")
        scores = normalise(scores, model, test, cohort.scores, job.settings.norm)
    write_scores(job.out, trials, scores)


if __name__ == "__main__":
    step = Step(__doc__, uses=["norm"])
    step.input("scored", "output directory of a scoring step")
    step.main(normalize)
