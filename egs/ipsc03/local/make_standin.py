#!/usr/bin/env python3
"""Builds a stand-in for IPSC-03, with its file names, rates and three conditions, from LibriSpeech's male readers.

As in the real corpus, everyone uses one fixed telephone, one mobile and one room.
"""

from functools import partial
from pathlib import Path

import numpy as np

from corpus_writer import generator
from jfakit.audio.channels import Setup, record, write_audio
from jfakit.audio.read import resample
from jfakit.errors import InputError
from jfakit.files.text import write_text
from jfakit.runner.arguments import Arguments, positional
from jfakit.runner.job import Job
from jfakit.runner.step import Step
from librispeech import RATE, Reader, describe, find_readers, pieces

MIN_SECONDS, MAX_SPEAKERS = 120, 62
FOLDERS = {"pstn": ("Fixed", "F"), "gsm": ("Cellular", "C"), "room": ("Digital", "D")}
REFERENCES = ("R00_NO", "R01_NO", "R02_NO")
CONTROLS = ("C01_NO", "C02_SP", "C03_DL")
TRACES = (*(f"T{group}{number}_NO" for group in "123" for number in "012"), "T40_SP", "T50_SP")
REFERENCE_SECONDS, TRACE_SECONDS = 40, 12


class MakeStandinArguments(Arguments):
    librispeech: Path = positional("LibriSpeech's root", tree=True)


def render(out: Path, seed: int, numbered: tuple[int, Reader]) -> None:
    number, reader = numbered
    known = reader.chapters[0].samples()
    others = [chapter.samples() for chapter in reader.chapters[1:3]]
    if sum(map(len, others)) >= 5 * len(TRACES) * RATE:
        traces = np.concatenate(others)
    else:
        known, traces = np.split(known, [len(known) // 2])
    cuts = pieces(traces, TRACE_SECONDS, len(TRACES))
    references, controls = np.split(known, [-min(3 * len(cuts[0]), len(known) // 3)])
    cuts += pieces(references, REFERENCE_SECONDS, 3) + pieces(controls, TRACE_SECONDS, 3)
    for condition, (folder, letter) in FOLDERS.items():
        call, rate = record(
            np.concatenate(cuts), RATE, Setup(condition, seed, (0.25, 0.4)), generator(seed, number, condition)
        )
        stored = rate if condition == "room" else RATE
        ends = np.cumsum([len(cut) for cut in cuts])[:-1] * stored // RATE
        for name, samples in zip(
            TRACES + REFERENCES + CONTROLS, np.split(resample(call, rate, stored), ends), strict=True
        ):
            write_audio(
                out / f"M{number:03d}" / folder / name[0] / f"M{number:03d}FR{letter}{name}.wav", samples, stored
            )


def build(job: Job, args: MakeStandinArguments) -> None:
    readers = [r for r in find_readers(args.librispeech) if r.sex == "m" and r.seconds >= MIN_SECONDS][:MAX_SPEAKERS]
    if not readers:
        raise InputError(f"{args.librispeech} has no male reader with {MIN_SECONDS} s of speech. Add another part.")
    list(
        job.executor.map(
            partial(render, job.out, job.settings.seed), list(enumerate(readers, 1)), "stand-in", processes=True
        )
    )
    about = f"{describe(args.librispeech)} of {len(readers)} male readers through simulated channels"
    write_text(job.out / "about.txt", f"A stand-in, not IPSC-03. {about}.\n")


if __name__ == "__main__":
    Step(__doc__, MakeStandinArguments, ["about.txt"], ["seed"]).main(build)
