#!/usr/bin/env python3
"""Computes features and selects speech frames. OUT is a data directory with feats.scp and vad.scp.

A directory that has features and no wav.scp is passed on as it is.
"""

from functools import partial
from pathlib import Path

from jfakit.audio.read import Audio
from jfakit.files import store
from jfakit.files.checks import read_checked
from jfakit.files.tables import AUDIO_TABLES, LABEL_TABLES
from jfakit.pipeline.extractors.front_end import FrontEnd
from jfakit.pipeline.origin import Origin
from jfakit.runner.arguments import Arguments, positional
from jfakit.runner.job import Job
from jfakit.runner.recordings import ShardWriter, map_audio, write_result
from jfakit.runner.step import Step


class MakeFeatsArguments(Arguments):
    data: Path = positional("data directory with wav.scp")


def write_features(front_end: FrontEnd, utterance: str, audio: Audio, channel: int, writer: ShardWriter) -> None:
    features, speech = front_end.all_frames(audio, channel)
    writer.add("feats", utterance, features)
    writer.add("vad", utterance, speech)


def make_feats(job: Job, args: MakeFeatsArguments) -> None:
    data, front_end = read_checked(args.data), FrontEnd(job.settings.features)
    if data["feats.scp"] and not data["wav.scp"]:
        job.say(f"{data.path} has features and no audio; using them as they are")
        data.write(job.out)
        return
    if data["feats.scp"]:
        job.say(f"{data.path / 'feats.scp'} is not used: features are made from wav.scp. Remove that to use yours.")
    tables = map_audio(job, data, partial(write_features, front_end), front_end.sample_rate, "features")
    write_result(job, data, LABEL_TABLES + AUDIO_TABLES, tables)
    store.save(job.out / "origin.npz", Origin((front_end,)))


if __name__ == "__main__":
    Step(__doc__, MakeFeatsArguments, ["feats.scp"], ["features", "data"]).main(make_feats)
