#!/usr/bin/env python3
"""Measures each recording's speech duration, noise, reverberation, band edges and room signature: quality.scp.

Without audio, or with calibration.side_information = false, the directory is passed on without measures.
"""

from pathlib import Path

from jfakit.audio.read import Audio
from jfakit.features import quality
from jfakit.files.checks import read_checked
from jfakit.files.tables import AUDIO_TABLES, LABEL_TABLES
from jfakit.runner.arguments import Arguments, positional
from jfakit.runner.job import Job
from jfakit.runner.recordings import map_audio
from jfakit.runner.shards import ShardWriter, write_result
from jfakit.runner.step import Step


class MeasureQualityArguments(Arguments):
    data: Path = positional("data directory")


def write_quality(utterance: str, audio: Audio, channel: int, writer: ShardWriter) -> None:
    writer.add("quality", utterance, quality.measure(audio.at(quality.RATE).channel(channel)))


def measure(job: Job, args: MeasureQualityArguments) -> None:
    data = read_checked(args.data)
    measurable = data["wav.scp"] and job.settings.calibration.side_information
    tables = map_audio(job, data, write_quality, quality.RATE, "quality") if measurable else {}
    write_result(job, data, LABEL_TABLES + AUDIO_TABLES, tables)


if __name__ == "__main__":
    Step(__doc__, MeasureQualityArguments, ["utt2spk"], ["data", "calibration.side_information"]).main(measure)
