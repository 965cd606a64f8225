#!/usr/bin/env python3
"""Computes features and selects speech frames. OUT is a data directory with feats.scp and vad.scp.

A directory that has features and no wav.scp keeps them; the config's [imported] adds deltas and normalises them.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from jfakit.config.settings import Imported, Settings
from jfakit.errors import InputError
from jfakit.features.frontend import finish_imported
from jfakit.files import store
from jfakit.files.checks import read_checked
from jfakit.files.datadir import DataDir
from jfakit.files.tables import AUDIO_TABLES, LABEL_TABLES
from jfakit.pipeline.extractors.front_end import FrontEnd, Hearing
from jfakit.pipeline.origin import Origin
from jfakit.runner.arguments import Arguments, positional
from jfakit.runner.job import Job
from jfakit.runner.shards import ShardWriter, shard_spans, write_result, write_shards
from jfakit.runner.step import Step
from jfakit.runner.stored import Stored
from jfakit.runner.streams import StreamWork, run_streams


class MakeFeatsArguments(Arguments):
    data: Path = positional("data directory with wav.scp")


def write_imported(settings: Settings, recordings: Stored, writer: ShardWriter) -> None:
    for index, row in enumerate(recordings.rows):
        features = finish_imported(*recordings.all_frames(index), settings.imported, settings.features.delta_window)
        writer.add("feats", row["utt"], features)


def import_features(job: Job, data: DataDir) -> None:
    if job.settings.imported == Imported():
        job.say(
            f"{data.path} has features and no audio; using them as they are. [imported] can add deltas and normalise"
        )
        data.write(job.out)
        return
    recordings = Stored.of(data, data.utterances)
    shards = [recordings[part] for part in shard_spans(len(recordings))]
    tables = write_shards(job, partial(write_imported, job.settings), shards, "features")
    write_result(job, data, [*LABEL_TABLES, "vad.scp"], tables)


def write_features(front_end: FrontEnd, utterance: str, hearing: Hearing, writer: ShardWriter) -> None:
    features, speech = hearing.all_frames(front_end)
    writer.add("feats", utterance, features)
    writer.add("vad", utterance, speech)


def from_audio(job: Job, data: DataDir) -> StreamWork:
    if job.settings.imported != Imported():
        raise InputError(
            f"[imported] would have no effect: the features of {data.path} are made from its wav.scp. Set "
            "features.cepstra and features.normalise instead, or remove the wav.scp."
        )
    if data["feats.scp"]:
        job.say(f"{data.path / 'feats.scp'} is not used: features are made from wav.scp. Remove that to use yours.")
    front_end = FrontEnd(job.settings.features)
    return StreamWork(job, data, front_end, partial(write_features, front_end))


def make_feats(calls: Sequence[tuple[Job, MakeFeatsArguments]]) -> None:
    works = []
    for job, args in calls:
        if (data := read_checked(args.data))["feats.scp"] and not data["wav.scp"]:
            import_features(job, data)
        else:
            works.append(from_audio(job, data))
    for work, tables in zip(works, run_streams(works, "features"), strict=True):
        write_result(work.job, work.data, LABEL_TABLES + AUDIO_TABLES, tables)
        store.save(work.job.out / "origin.npz", Origin((work.front_end,)))


if __name__ == "__main__":
    step = Step(__doc__, MakeFeatsArguments, ["feats.scp"], ["features", "imported", "data"])
    step.main_together(make_feats, lambda args: args.data)
