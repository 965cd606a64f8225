#!/usr/bin/env python3
"""Trains an i-vector extractor: the total-variability matrix."""

from pathlib import Path

from jfakit.factor.regimens import train_ivector
from jfakit.files import store
from jfakit.pipeline.extractors.ivectors import Ivectors
from jfakit.pipeline.origin import Trained
from jfakit.runner.arguments import Arguments, positional
from jfakit.runner.job import Job
from jfakit.runner.step import Step
from jfakit.runner.training_data import TrainingData
from jfakit.systems.map import empty_model


class TrainIvectorArguments(Arguments):
    stats: list[Path] = positional("directories of training statistics")


def train(job: Job, args: TrainIvectorArguments) -> None:
    data = TrainingData.read(job, args.stats, "first.scp").each_recording_a_speaker()
    extractor = train_ivector(empty_model(data)[1], data.corpus(), job.settings.ivector, job.settings.seed, job)
    store.save(job.out / "final.npz", Trained(data.origin.then(Ivectors(extractor))))


if __name__ == "__main__":
    Step(__doc__, TrainIvectorArguments, ["final.npz"], ["ivector", "seed"], gpu=True).main(train)
