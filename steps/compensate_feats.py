#!/usr/bin/env python3
"""Feature-space compensation (thesis eq. 3.8): writes features with each recording's session offset taken out.

Any classifier can use the result, including steps/compute_stats.py followed by plain MAP.
"""

from functools import partial
from pathlib import Path

from jfakit.factor.compensation import compensate_frames
from jfakit.files import store
from jfakit.files.checks import read_checked
from jfakit.files.tables import LABEL_TABLES
from jfakit.pipeline.origin import Origin
from jfakit.runner.arguments import Arguments, positional
from jfakit.runner.job import Job
from jfakit.runner.origins import check_origin, read_factor_system, read_origin
from jfakit.runner.shards import ShardWriter, shard_spans, write_result, write_shards
from jfakit.runner.step import Step
from jfakit.runner.stored import Stored, require
from jfakit.systems.map import Map


class CompensateFeatsArguments(Arguments):
    model: Path = positional("directory of an LFA or JFA model")
    stats: Path = positional("statistics, made from stored features")


def write_compensated(system: Map, recordings: Stored, writer: ShardWriter) -> None:
    sessions = system.inference.session_offsets(system.model.centred(recordings.stats()))
    for index, row in enumerate(recordings.rows):
        frames, _ = recordings.all_frames(index)
        writer.add("feats", row["utt"], compensate_frames(frames, sessions[index], system.ubm, system.model))


def compensate(job: Job, args: CompensateFeatsArguments) -> None:
    (origin, system), data = read_factor_system(args.model), read_checked(args.stats)
    require(data, "first.scp")
    check_origin(origin, args.model, read_origin(data.path), data.path)
    system.warm_up(job.map)
    recordings = Stored.of(data, data.utterances)
    shards = [recordings[part] for part in shard_spans(len(recordings))]
    write_result(
        job, data, [*LABEL_TABLES, "vad.scp"], write_shards(job, partial(write_compensated, system), shards, "features")
    )
    store.save(job.out / "origin.npz", Origin())  # no front end alone gives these features


if __name__ == "__main__":
    Step(__doc__, CompensateFeatsArguments, ["feats.scp"]).main(compensate)
