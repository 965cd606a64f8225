#!/usr/bin/env python3
"""Prepares an SVM system: the supervectors of its negative examples, under an LFA or JFA model."""

from pathlib import Path

from jfakit.files import store
from jfakit.pipeline.origin import Trained
from jfakit.runner.arguments import Arguments, positional
from jfakit.runner.job import Job
from jfakit.runner.origins import check_origin, read_factor_system
from jfakit.runner.step import Step
from jfakit.runner.training_data import TrainingData
from jfakit.systems.svm import Svm


class TrainSvmArguments(Arguments):
    model: Path = positional("directory of an LFA or JFA model")
    impostors: Path = positional("statistics of the negative examples")


def train(job: Job, args: TrainSvmArguments) -> None:
    origin, front = read_factor_system(args.model)
    impostors = TrainingData.read(job, [args.impostors], "first.scp")
    check_origin(origin, args.model, impostors.origin, args.impostors)
    store.save(job.out / "final.npz", Trained(origin, Svm.against(front, impostors, job.settings, job)))


if __name__ == "__main__":
    Step(__doc__, TrainSvmArguments, ["final.npz"], ["norm.cohort", "seed"], gpu=True).main(train)
