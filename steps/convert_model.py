#!/usr/bin/env python3
"""Converts a model between jfakit, Kaldi and ALIZE.

MODEL is a jfakit model, a Kaldi final.dubm or an ALIZE RAW .gmm. OUT gets all three forms of the UBM: final.npz,
kaldi.dubm and alize.gmm. An LFA or JFA model also gives ALIZE's U.matx and V.matx, and --u and --v bring those in.
"""

from dataclasses import replace
from pathlib import Path

from jfakit.devices import Array
from jfakit.errors import InputError
from jfakit.files import exchange, store
from jfakit.runner.arguments import Arguments, option, positional
from jfakit.runner.job import Job
from jfakit.runner.origins import read_model
from jfakit.runner.step import Step
from jfakit.systems.jfa import Jfa
from jfakit.systems.map import Map


class ConvertModelArguments(Arguments):
    u: Path | None = option("ALIZE eigenchannel matrix (DB format)")
    v: Path | None = option("ALIZE eigenvoice matrix (DB format)")
    model: Path = positional("model directory or file")


def convert(job: Job, args: ConvertModelArguments) -> None:
    trained = read_model(args.model)
    if not (ubm := trained.origin.ubm):
        raise InputError(f"{args.model} holds no UBM, so there is nothing to convert.")
    if args.u or args.v:
        system = Jfa.from_ubm(ubm, job.settings.lfa.relevance)

        def whitened(path: Path | None) -> Array:
            matrix = exchange.read_alize_matrix(path, ubm.means.size) if path else system.model.voices
            return (matrix / ubm.variances.ravel() ** 0.5).astype("float32")

        model = replace(system.model, channels=whitened(args.u), voices=whitened(args.v))
        trained = replace(trained, system=replace(system, model=model))
    world = ubm
    if isinstance(trained.system, Map):
        world = trained.system.model.world(ubm)
        for name, loadings in (("U", trained.system.model.channels), ("V", trained.system.model.voices)):
            if len(loadings):
                exchange.write_alize_matrix(job.out / f"{name}.matx", loadings * world.variances.ravel() ** 0.5)
    mixture = exchange.Mixture(world.weights, world.means, world.variances)
    exchange.write_kaldi_ubm(job.out / "kaldi.dubm", mixture)
    exchange.write_alize_ubm(job.out / "alize.gmm", mixture)
    store.save(job.out / "final.npz", trained)


if __name__ == "__main__":
    Step(__doc__, ConvertModelArguments, ["final.npz"], ["lfa.relevance"]).main(convert)
