#!/usr/bin/env python3
"""Converts a model between jfakit, Kaldi and ALIZE.

MODEL is a jfakit model, a Kaldi final.dubm or an ALIZE RAW .gmm. OUT gets all three forms of the UBM: final.npz,
kaldi.dubm and alize.gmm. An LFA or JFA model also gives ALIZE's U.matx and V.matx, and --u and --v bring those in.
"""

from dataclasses import replace
from pathlib import Path

from jfakit import exchange
from jfakit.backend import Array
from jfakit.errors import InputError
from jfakit.files import store
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.stages.origin import read_model
from jfakit.systems.jfa import Jfa
from jfakit.systems.map import Map


def convert(job: Job) -> None:
    trained = read_model(job.args.model)
    if not (ubm := trained.origin.ubm):
        raise InputError(f"{job.args.model} holds no UBM, so there is nothing to convert.")
    if job.args.u or job.args.v:
        system = Jfa.from_ubm(ubm, job.settings.lfa.relevance)

        def whitened(path: Path | None) -> Array:
            matrix = exchange.read_alize_matrix(path, ubm.means.size) if path else system.model.voices
            return (matrix / ubm.variances.ravel() ** 0.5).astype("float32")

        model = replace(system.model, channels=whitened(job.args.u), voices=whitened(job.args.v))
        trained = replace(trained, system=replace(system, model=model))
    world = ubm
    if isinstance(trained.system, Map):
        world = trained.system.model.world(ubm)
        for name, loadings in (("U", trained.system.model.channels), ("V", trained.system.model.voices)):
            if len(loadings):
                exchange.write_alize_matrix(job.out / f"{name}.matx", loadings * world.variances.ravel() ** 0.5)
    exchange.write_kaldi_ubm(job.out / "kaldi.dubm", world)
    exchange.write_alize_ubm(job.out / "alize.gmm", world)
    store.save(job.out / "final.npz", trained)


if __name__ == "__main__":
    step = Step(__doc__, ["final.npz"], ["lfa.relevance"])
    step.input("--u", "ALIZE eigenchannel matrix (DB format)")
    step.input("--v", "ALIZE eigenvoice matrix (DB format)")
    step.input("model", "model directory or file")
    step.main(convert)
