#!/usr/bin/env python3
"""Checks a pretrained speaker network, and stores it with the front end that it was trained with."""

from pathlib import Path

from jfakit.files import store
from jfakit.pipeline.extractors.pooling import Pooling
from jfakit.pipeline.origin import Origin, Trained
from jfakit.pipeline.pretrained import HUB, read_network
from jfakit.runner.arguments import Arguments, positional, resolved
from jfakit.runner.job import Job
from jfakit.runner.step import Step


class ImportNetworkArguments(Arguments):
    onnx: Path | str = positional(
        f"ONNX file, or {HUB}OWNER/REPO/FILE", type=lambda text: text if text.startswith(HUB) else resolved(text)
    )


def import_network(job: Job, args: ImportNetworkArguments) -> None:
    network = read_network(args.onnx, job.settings.network)
    job.log(f"SHA-256 {network.sha256}; {network.banks}")
    store.save(job.out / "final.npz", Trained(Origin((network, Pooling()))))


if __name__ == "__main__":
    Step(__doc__, ImportNetworkArguments, ["final.npz"], ["network"]).main(import_network)
