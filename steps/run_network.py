#!/usr/bin/env python3
"""Writes a pretrained network's vector for each recording to vectors.scp."""

from functools import partial
from pathlib import Path

from jfakit.audio.read import Audio
from jfakit.errors import InputError
from jfakit.files import store
from jfakit.files.checks import read_checked
from jfakit.files.tables import LABEL_TABLES
from jfakit.pipeline.extractors import Extracted, through
from jfakit.pipeline.origin import Origin
from jfakit.runner.arguments import Arguments, positional
from jfakit.runner.job import Job
from jfakit.runner.origins import read_model
from jfakit.runner.recordings import map_audio
from jfakit.runner.shards import ShardWriter, write_result
from jfakit.runner.step import Step


class RunNetworkArguments(Arguments):
    network: Path = positional("output of steps/import_network.py")
    data: Path = positional("data directory with wav.scp")


def write_vector(origin: Origin, utterance: str, audio: Audio, channel: int, writer: ShardWriter) -> None:
    writer.add("vectors", utterance, through(origin.chain, Extracted([(audio, channel)])).vectors()[0])


def run_network(job: Job, args: RunNetworkArguments) -> None:
    origin, data = read_model(args.network).origin, read_checked(args.data)
    if not (network := origin.network):
        raise InputError(f"{args.network} holds no network. Pass the output of steps/import_network.py.")
    network.device = job.device
    network.warm_up(job.map)
    tables = map_audio(job, data, partial(write_vector, origin), network.sample_rate, "vectors")
    write_result(job, data, LABEL_TABLES, tables)
    store.save(job.out / "origin.npz", origin)


if __name__ == "__main__":
    Step(__doc__, RunNetworkArguments, ["vectors.scp"], ["data"], gpu=True).main(run_network)
