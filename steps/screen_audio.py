#!/usr/bin/env python3
"""Finds the tones, music, silence and other sounds beside the speech. OUT is DATA with a table left_out of their times.

Later steps take those stretches as silent. Without audio, or with data.screen = false, DATA is passed on as it is.
"""

from pathlib import Path

from jfakit.audio.read import Audio
from jfakit.errors import UnusableAudioError
from jfakit.features import detector
from jfakit.features.screening import beside_speech
from jfakit.files.checks import read_checked
from jfakit.runner.arguments import Arguments, positional
from jfakit.runner.job import Job
from jfakit.runner.kaldi_form import write_for_kaldi
from jfakit.runner.recordings import map_audio
from jfakit.runner.shards import ShardWriter, write_result
from jfakit.runner.step import Step


class ScreenAudioArguments(Arguments):
    data: Path = positional("data directory with wav.scp")


def write_left_out(utterance: str, audio: Audio, channel: int, writer: ShardWriter) -> None:
    left_out, speech_seconds = beside_speech(audio, channel)
    if left_out and not speech_seconds:
        raise UnusableAudioError(f"it holds no speech, only {left_out[0].cause}. Leave it out.")
    if left_out:
        writer.tables["left_out"][utterance] = " ".join(f"{each.start:.2f} {each.end:.2f}" for each in left_out)


def screen_audio(job: Job, args: ScreenAudioArguments) -> None:
    data = read_checked(args.data)
    if not (data["wav.scp"] and job.settings.data.screen):
        write_for_kaldi(data, job.out, job.map)
        return
    found = map_audio(job, data.updated({"left_out": {}}), write_left_out, detector.RATE, "screening")
    left_out = found.get("left_out", {})
    job.log(f"something is left out of {len(left_out)} of {len(data.utterances)} recordings")
    write_result(job, data, list(data.tables), found | {"left_out": left_out | data["left_out"]})


if __name__ == "__main__":
    Step(__doc__, ScreenAudioArguments, ["utt2spk"], ["data"]).main(screen_audio)
