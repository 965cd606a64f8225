#!/usr/bin/env python3
"""Prepares an SVM system: the supervectors of its negative examples, under an LFA or JFA model."""

from jfakit.files import store
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.stages.origin import check_origin, read_factor_system
from jfakit.stages.training_data import TrainingData
from jfakit.system import Trained
from jfakit.systems.svm import Svm


def train(job: Job) -> None:
    origin, front = read_factor_system(job.args.model)
    impostors = TrainingData.read(job, [job.args.impostors], "first.scp")
    check_origin(origin, job.args.model, impostors.origin, job.args.impostors)
    store.save(job.out / "final.npz", Trained(origin, Svm.against(front, impostors, job.settings, job)))


if __name__ == "__main__":
    step = Step(__doc__, ["final.npz"], ["norm.cohort", "seed"], gpu=True)
    step.input("model", "directory of an LFA or JFA model")
    step.input("impostors", "statistics of the negative examples")
    step.main(train)
