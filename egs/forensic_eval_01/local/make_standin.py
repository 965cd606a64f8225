#!/usr/bin/env python3
"""Builds a stand-in for forensic_eval_01, with its folders and file names, from LibriSpeech's male readers."""

from functools import partial
from pathlib import Path

from corpus_writer import generator
from jfakit.audio.channels import Setup, record, write_audio
from jfakit.errors import InputError
from jfakit.files.text import write_text
from jfakit.runner.arguments import Arguments, positional
from jfakit.runner.job import Job
from jfakit.runner.step import Step
from librispeech import RATE, Reader, describe, find_readers

KINDS = {"fax": ("gsm", 46), "int": ("room", 126)}  # condition and seconds


class MakeStandinArguments(Arguments):
    librispeech: Path = positional("LibriSpeech's root", tree=True)


def render(out: Path, seed: int, shard: tuple[str, Reader]) -> None:
    part, reader = shard
    for session, chapter in enumerate(reader.chapters, 1):
        samples = chapter.samples()
        for kind, (condition, seconds) in KINDS.items():
            name = f"{reader.number:04d}({session})_{kind}"
            speech = samples[: seconds * RATE] if kind == "fax" else samples[-seconds * RATE :]
            recorded = record(speech, RATE, Setup(condition, seed), generator(seed, name))
            write_audio(out / f"forensic_eval_01_{part}_2016-05-12" / f"{name}.wav", *recorded)


def build(job: Job, args: MakeStandinArguments) -> None:
    readers = [reader for reader in find_readers(args.librispeech) if reader.sex == "m"]
    repeated = [
        reader for reader in readers if len(reader.chapters) > 1 and reader.chapters[1].seconds >= KINDS["fax"][1]
    ]
    tested = [reader for place, reader in enumerate(repeated) if place % 3]
    if len(tested) < 4:
        raise InputError(f"{args.librispeech} needs at least 6 male readers with two chapters. Add another part.")
    shards = [("test" if reader in tested else "train", reader) for reader in readers]
    list(job.executor.map(partial(render, job.out, job.settings.seed), shards, "stand-in", processes=True))
    about = f"A stand-in, not forensic_eval_01. {describe(args.librispeech)} through simulated channels.\n"
    write_text(job.out / "about.txt", about)


if __name__ == "__main__":
    Step(__doc__, MakeStandinArguments, ["about.txt"], ["seed"]).main(build)
