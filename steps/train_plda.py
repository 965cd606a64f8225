#!/usr/bin/env python3
"""Trains the PLDA back end (whitening, length normalisation, LDA, PLDA) on i-vectors or any other embeddings."""

from jfakit.backend import place
from jfakit.files import store
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.stages.origin import check_origin
from jfakit.stages.training_data import TrainingData
from jfakit.system import Trained
from jfakit.systems.plda import PldaSystem


def train(job: Job) -> None:
    data = TrainingData.read(job, job.args.vectors, "vectors.scp")
    system = PldaSystem.train(data, job.settings, job)
    if job.args.adapt_to:
        domain = TrainingData.read(job, job.args.adapt_to, "vectors.scp")
        check_origin(data.origin, job.args.vectors[0], domain.origin, job.args.adapt_to[0])
        vectors = place(system.checked_vectors(domain.by_speaker()[0]), "cpu")
        system = PldaSystem(system.plda.adapted(vectors, job.settings.plda.adaptation_weight))
    store.save(job.out / "final.npz", Trained(data.origin, system))


if __name__ == "__main__":
    step = Step(__doc__, ["final.npz"], ["plda"])
    step.input("--adapt-to", "unlabelled in-domain vectors to adapt to; may be repeated", action="append")
    step.input("vectors", "data directories with vectors.scp", nargs="+")
    step.main(train)
