#!/usr/bin/env python3
"""Trains the PLDA back end (whitening, length normalisation, LDA, PLDA) on i-vectors or any other embeddings."""

from pathlib import Path

from jfakit.devices import place
from jfakit.files import store
from jfakit.pipeline.origin import Trained
from jfakit.runner.arguments import Arguments, option, positional
from jfakit.runner.job import Job
from jfakit.runner.origins import check_origin
from jfakit.runner.step import Step
from jfakit.runner.training_data import TrainingData
from jfakit.systems.plda import PldaSystem


class TrainPldaArguments(Arguments):
    adapt_to: list[Path] = option("unlabelled in-domain vectors to adapt to; may be repeated")
    vectors: list[Path] = positional("data directories with vectors.scp")


def train(job: Job, args: TrainPldaArguments) -> None:
    data = TrainingData.read(job, args.vectors, "vectors.scp")
    system = PldaSystem.train(data, job.settings, job)
    if args.adapt_to:
        domain = TrainingData.read(job, args.adapt_to, "vectors.scp")
        check_origin(data.origin, args.vectors[0], domain.origin, args.adapt_to[0])
        vectors = place(system.checked_vectors(domain.by_speaker()[0]), "cpu")
        system = PldaSystem(system.plda.adapted(vectors))
    store.save(job.out / "final.npz", Trained(data.origin, system))


if __name__ == "__main__":
    Step(__doc__, TrainPldaArguments, ["final.npz"], ["plda"], system=lambda _: "plda").main(train)
