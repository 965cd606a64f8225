#!/usr/bin/env python3
"""Trains an i-vector extractor: the total-variability matrix."""

from dataclasses import replace

from jfakit.factor.regimens import train_ivector
from jfakit.files import store
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.stages.training_data import TrainingData
from jfakit.system import Trained
from jfakit.systems.map import empty_model


def train(job: Job) -> None:
    data = TrainingData.read(job, job.args.stats, "first.scp").each_recording_a_speaker()
    extractor = train_ivector(empty_model(data)[1], data.corpus(), job.settings.ivector, job.settings.seed, job)
    store.save(job.out / "final.npz", Trained(replace(data.origin, extractor=extractor)))


if __name__ == "__main__":
    step = Step(__doc__, ["final.npz"], ["ivector", "seed"], gpu=True)
    step.input("stats", "directories of training statistics", nargs="+")
    step.main(train)
