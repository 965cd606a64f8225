#!/usr/bin/env python3
"""Writes degraded copies of training speech: other speeds, rooms, noise, handsets and codecs.

A speed other than 1 makes a new speaker. OUT holds only the copies; train on it together with the original.
"""

from functools import partial
from pathlib import Path

import numpy as np

from jfakit.audio.augment import augmented
from jfakit.audio.channels import write_audio
from jfakit.audio.read import read_scp_entry
from jfakit.audio.recorded import Recorded
from jfakit.audio.seeds import content_seed
from jfakit.config.settings import Settings
from jfakit.devices import Array
from jfakit.errors import InputError, UnusableAudioError
from jfakit.files.checks import read_checked
from jfakit.files.datadir import AudioSpan, DataDir
from jfakit.pipeline.plan import copy_rate
from jfakit.runner.arguments import Arguments, option, positional
from jfakit.runner.job import Job
from jfakit.runner.shards import ShardWriter, shard_spans, write_shards
from jfakit.runner.step import Step

Speaker = tuple[str, str, list[AudioSpan]]  # name, sex, recordings


class AugmentDataArguments(Arguments):
    rate: int | None = option("of the copies (default: features.sample_rate)")
    noises: Path | None = option("folder of recorded noises, such as MUSAN", tree=True, metavar="DIR")
    rooms: Path | None = option("folder of room responses, such as RIRS_NOISES", tree=True, metavar="DIR")
    data: Path = positional("data directory with wav.scp")


def recordings_to_copy(spans: list[AudioSpan], rate: int, count: int) -> list[tuple[int, Array, int]]:
    """Up to `count` recordings, each with a seed and its rate, which is never above its own. Choice and seed come from
    the content, so ids and gain change nothing."""
    chosen: list[tuple[int, Array, int]] = []
    source, audio = None, None
    for span in sorted(spans, key=lambda span: span.source):
        try:
            if audio is None or span.source != source:
                audio, source = read_scp_entry(span.source, rate), span.source
            samples = audio.spanned(span).channel(span.channel)
        except UnusableAudioError:  # make_feats.py lists these
            continue
        except InputError as error:
            raise InputError(f"{span.where} ({span.source}): {error}") from error
        if len(samples) > audio.rate // 2 and np.ptp(samples) > 0:
            seed = content_seed(samples)
            chosen = sorted([*chosen, (seed, samples.copy(), audio.rate)], key=lambda each: each[0])[:count]
    return chosen


def write_copies(
    settings: Settings, top_rate: int, recorded: Recorded, speakers: list[Speaker], writer: ShardWriter
) -> None:
    augment = settings.augment
    for speaker, sex, spans in speakers:
        recordings = recordings_to_copy(spans, top_rate, augment.max_copies)
        for speed in augment.speeds if recordings else ():
            name = speaker if speed == 1 else f"sp{speed:g}-{speaker}"
            for copy in range(max(len(recordings), min(augment.min_copies, augment.max_copies))):
                seed, samples, rate = recordings[copy % len(recordings)]
                rng = np.random.default_rng([settings.seed, seed, copy, round(1000 * speed)])
                file = f"wav/{writer.number}/{len(writer.tables['utt2spk'])}.wav"  # an id is not a safe file name
                write_audio(writer.folder / file, augmented(samples, rate, speed, augment, recorded, rng), rate)
                utterance = f"{name}-copy{copy:03d}"
                writer.tables["wav.scp"][utterance], writer.tables["utt2spk"][utterance] = str(writer.home / file), name
            if sex:
                writer.tables["spk2gender"][name] = sex


def augment_data(job: Job, args: AugmentDataArguments) -> None:
    data = read_checked(args.data)
    data.need("wav.scp", "Augmentation needs audio: choose systems that do without it, such as lfa.")
    speakers = [
        (speaker, data.sex(utterances[0]), [data.audio(u, job.settings.data.channel) for u in utterances])
        for speaker, utterances in data.speakers.items()
    ]
    shards = [speakers[part] for part in shard_spans(len(speakers), 8)]
    rate, recorded = args.rate or copy_rate(job.settings), Recorded.find(args.noises, args.rooms)
    job.log(f"{sum(map(len, recorded.noises.values()))} recorded noises and {len(recorded.rooms)} room responses")
    tables = write_shards(job, partial(write_copies, job.settings, rate, recorded), shards, "augmentation")
    if not tables.get("utt2spk"):
        raise InputError(f"{data.path} has no usable audio to copy. steps/make_feats.py says why.")
    DataDir(tables).write(job.out)


if __name__ == "__main__":
    Step(__doc__, AugmentDataArguments, ["wav.scp"], ["augment", "data", "features.sample_rate", "seed"]).main(
        augment_data
    )
