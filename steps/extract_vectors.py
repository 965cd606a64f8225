#!/usr/bin/env python3
"""Writes one vector per recording to vectors.scp.

With an i-vector extractor these are i-vectors. With an LFA or JFA model they are supervectors whose dot product is
the kernel of Larcher et al., eq. 4.
"""

from functools import partial
from pathlib import Path

from jfakit.devices import place
from jfakit.errors import InputError
from jfakit.files import store
from jfakit.files.checks import read_checked
from jfakit.files.tables import LABEL_TABLES
from jfakit.pipeline.extractors import Extracted, Extractor
from jfakit.runner.arguments import Arguments, positional
from jfakit.runner.job import Job
from jfakit.runner.origins import check_origin, read_model, read_origin
from jfakit.runner.shards import ShardWriter, shard_spans, write_result, write_shards
from jfakit.runner.step import Step
from jfakit.runner.stored import Stored, require
from jfakit.systems.map import Map


class ExtractVectorsArguments(Arguments):
    model: Path = positional("directory of an i-vector extractor, or of an LFA or JFA model")
    stats: Path = positional("directory of statistics")


def write_vectors(model: Extractor | Map, recordings: Stored, writer: ShardWriter) -> None:
    if isinstance(model, Extractor):
        vectors = model.extract(Extracted(statistics=recordings.stats())).vectors()
    else:
        vectors = model.supervectors(recordings, [1] * len(recordings))
    for row, vector in zip(recordings.rows, place(vectors, "cpu"), strict=True):
        writer.add("vectors", row["utt"], vector)


def extract_vectors(job: Job, args: ExtractVectorsArguments) -> None:
    trained, data = read_model(args.model), read_checked(args.stats)
    require(data, "first.scp")
    check_origin(trained.origin, args.model, made_by := read_origin(data.path), data.path)
    extractor = trained.origin.taking("stats")
    if not isinstance(found := extractor or trained.system, Extractor | Map):
        raise InputError(f"{args.model} holds no i-vector extractor, LFA or JFA model. Check the arguments.")
    model = job.place(found)
    model.warm_up(job.map)
    recordings = Stored.of(data, data.utterances, job.device)
    shards = [recordings[part] for part in shard_spans(len(recordings), 256, smallest=64)]
    write_result(job, data, LABEL_TABLES, write_shards(job, partial(write_vectors, model), shards, "vectors"))
    origin = made_by if made_by.chain else trained.origin.up_to("stats").without_audio()
    store.save(job.out / "origin.npz", origin.then(extractor) if extractor else origin.without_audio())


if __name__ == "__main__":
    Step(__doc__, ExtractVectorsArguments, ["vectors.scp"], gpu=True).main(extract_vectors)
