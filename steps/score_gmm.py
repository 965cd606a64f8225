#!/usr/bin/env python3
"""Scores trials with a UBM (relevance MAP), an LFA or a JFA model.

The config's [scoring] chooses linear or frame-level top-N scoring, the compensation, and reverse scoring.
"""

from dataclasses import replace
from pathlib import Path

from jfakit.devices import Array, place
from jfakit.factor.compensation import condition_session
from jfakit.pipeline.origin import Origin
from jfakit.runner.arguments import option
from jfakit.runner.job import Job
from jfakit.runner.origins import check_origin, read_model
from jfakit.runner.step import Step
from jfakit.runner.training_data import TrainingData
from jfakit.runner.trial_scoring import USES, ScoringArguments, score_trials, system_of
from jfakit.systems.map import Map


class ScoreGmmArguments(ScoringArguments):
    session: Path | None = option("statistics of the tests' condition, for substitution, joined or shifted models")
    from_session: Path | None = option("statistics of the enrolments' condition, for shifted models")


def session(job: Job, args: ScoreGmmArguments, system: Map, origin: Origin) -> Array | None:
    def of(folder: Path) -> Array:
        condition = TrainingData.read(job, [folder], "first.scp")
        check_origin(origin, args.model, condition.origin, folder)
        return place(condition_session(job.place(system.model), condition.corpus().batches), "cpu")

    if job.settings.scoring.compensation != "shifted":
        return of(args.session) if args.session else None
    return of(args.session) - of(args.from_session) if args.session and args.from_session else None


def score_gmm(job: Job, args: ScoreGmmArguments) -> None:
    model = read_model(args.model)
    if model.system is None and model.origin.ubm and not model.origin.taking("stats"):
        system = Map.from_ubm(model.origin.ubm, job.settings.lfa.relevance)
    else:
        system = system_of(model, args.model, Map)
    score_trials(job, args, model.origin, replace(system, session=session(job, args, system, model.origin)))


if __name__ == "__main__":
    Step(__doc__, ScoreGmmArguments, ["scores"], USES, gpu=True).main(score_gmm)
