#!/usr/bin/env python3
"""Feature-space compensation (thesis eq. 3.8): writes features with each recording's session offset taken out.

Any classifier can use the result, including steps/compute_stats.py followed by plain MAP.
"""

from functools import partial

from jfakit.factor.compensation import compensate_frames
from jfakit.files import store
from jfakit.files.tables import LABEL_TABLES
from jfakit.files.validation import read_checked
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.stages.origin import check_origin, read_factor_system, read_origin
from jfakit.stages.recordings import ShardWriter, shard_spans, write_result, write_shards
from jfakit.stages.stored import Stored, require
from jfakit.system import Origin
from jfakit.systems.map import Map


def write_compensated(system: Map, recordings: Stored, writer: ShardWriter) -> None:
    sessions = system.inference.session_offsets(system.model.centred(recordings.stats()))
    for index, row in enumerate(recordings.rows):
        frames, _ = recordings.all_frames(index)
        writer.add("feats", row["utt"], compensate_frames(frames, sessions[index], system.ubm, system.model))


def compensate(job: Job) -> None:
    (origin, system), data = read_factor_system(job.args.model), read_checked(job.args.stats)
    require(data, "first.scp")
    check_origin(origin, job.args.model, read_origin(data.path), data.path)
    system.warm_up(job.map)
    recordings = Stored.of(data, data.utterances)
    shards = [recordings[part] for part in shard_spans(len(recordings))]
    write_result(
        job, data, [*LABEL_TABLES, "vad.scp"], write_shards(job, partial(write_compensated, system), shards, "features")
    )
    store.save(job.out / "origin.npz", Origin())  # no front end alone gives these features


if __name__ == "__main__":
    step = Step(__doc__, ["feats.scp"])
    step.input("model", "directory of an LFA or JFA model")
    step.input("stats", "statistics, made from stored features")
    step.main(compensate)
