#!/usr/bin/env python3
"""Computes features and selects speech frames. OUT is a data directory with feats.scp and vad.scp.

A directory that has features and no wav.scp is passed on as it is.
"""

from functools import partial

from jfakit.audio.read import Audio
from jfakit.features.frontend import extract
from jfakit.files import store
from jfakit.files.tables import AUDIO_TABLES, LABEL_TABLES
from jfakit.files.validation import read_checked
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.settings import Features
from jfakit.stages.recordings import ShardWriter, map_audio, write_result
from jfakit.system import Origin


def write_features(settings: Features, utterance: str, audio: Audio, channel: int, writer: ShardWriter) -> None:
    features, speech = extract(audio, channel, settings)
    writer.add("feats", utterance, features)
    writer.add("vad", utterance, speech)


def make_feats(job: Job) -> None:
    data, settings = read_checked(job.args.data), job.settings.features
    if data["feats.scp"] and not data["wav.scp"]:
        job.say(f"{data.path} has features and no audio; using them as they are")
        data.write(job.out)
        return
    tables = map_audio(job, data, partial(write_features, settings), settings.sample_rate, "features")
    write_result(job, data, LABEL_TABLES + AUDIO_TABLES, tables)
    store.save(job.out / "origin.npz", Origin(settings))


if __name__ == "__main__":
    step = Step(__doc__, ["feats.scp"], ["features", "data"])
    step.input("data", "data directory with wav.scp")
    step.main(make_feats)
