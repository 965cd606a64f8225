#!/usr/bin/env python3
"""Writes one vector per recording to vectors.scp.

With an i-vector extractor these are i-vectors. With an LFA or JFA model they are supervectors whose dot product is
the kernel of Larcher et al., eq. 4.
"""

from dataclasses import replace
from functools import partial

from jfakit.backend import place
from jfakit.errors import InputError
from jfakit.factor.lowrank import Subspace
from jfakit.files import store
from jfakit.files.tables import LABEL_TABLES
from jfakit.files.validation import read_checked
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.stages.origin import check_origin, read_model, read_origin
from jfakit.stages.recordings import ShardWriter, shard_spans, write_result, write_shards
from jfakit.stages.stored import Stored, require
from jfakit.systems.map import Map
from jfakit.systems.svm import supervectors


def write_vectors(model: Subspace | Map, recordings: Stored, writer: ShardWriter) -> None:
    if isinstance(model, Subspace):
        vectors = model.factors(recordings.stats())
    else:
        vectors = supervectors(model, recordings, [1] * len(recordings))
    for row, vector in zip(recordings.rows, place(vectors, "cpu"), strict=True):
        writer.add("vectors", row["utt"], vector)


def extract_vectors(job: Job) -> None:
    trained, data = read_model(job.args.model), read_checked(job.args.stats)
    require(data, "first.scp")
    check_origin(trained.origin, job.args.model, made_by := read_origin(data.path), data.path)
    model: Subspace | Map
    if extractor := trained.origin.extractor:
        model = Subspace.of(job.place(extractor.voices), extractor.gaussians, job.map)
    elif isinstance(trained.system, Map):
        model = job.place(trained.system)
        model.warm_up(job.map)
    else:
        raise InputError(f"{job.args.model} holds no i-vector extractor, LFA or JFA model. Check the arguments.")
    recordings = Stored.of(data, data.utterances, job.device)
    shards = [recordings[part] for part in shard_spans(len(recordings), 256, smallest=64)]
    write_result(job, data, LABEL_TABLES, write_shards(job, partial(write_vectors, model), shards, "vectors"))
    # Casework can repeat the way from audio to i-vectors, but not to supervectors.
    store.save(job.out / "origin.npz", replace(trained.origin, features=made_by.features if extractor else None))


if __name__ == "__main__":
    step = Step(__doc__, ["vectors.scp"], gpu=True)
    step.input("model", "directory of an i-vector extractor, or of an LFA or JFA model")
    step.input("stats", "directory of statistics")
    step.main(extract_vectors)
