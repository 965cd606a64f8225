#!/usr/bin/env python3
"""Sends LibriSpeech through simulated PSTN, GSM and room channels, as a corpus in egs/custom's layout.

The readers of the evaluation parts are enrolled and tested, always across chapters. All others train.
"""

from functools import partial
from pathlib import Path

from corpus_writer import CorpusWriter, Row, generator
from jfakit.audio.channels import CONDITIONS
from jfakit.errors import InputError
from jfakit.runner.arguments import Arguments, option, positional
from jfakit.runner.job import Job
from jfakit.runner.step import Step
from librispeech import RATE, Reader, describe, find_readers, pieces

TRAIN_SECONDS, ENROLL_SECONDS, TEST_SECONDS = 20, 60, 15


class SimulateArguments(Arguments):
    eval_parts: str = option("parts to evaluate on", default="dev-clean")
    librispeech: Path = positional("LibriSpeech's root", tree=True)


def render(writer: CorpusWriter, eval_parts: list[str], reader: Reader) -> list[Row]:
    rows = []
    for chapter in reader.chapters:
        samples, seconds, role = chapter.samples(), TRAIN_SECONDS, "train"
        in_every_condition = []
        if reader.part in eval_parts:
            seconds, role = TEST_SECONDS, "eval/test"
            if len(samples) >= ENROLL_SECONDS * RATE:
                in_every_condition = [("eval/enroll", samples[: ENROLL_SECONDS * RATE])]
                samples = samples[ENROLL_SECONDS * RATE :]
        elif len(samples) < 2 * seconds * RATE:
            in_every_condition, samples = [(role, samples)], samples[:0]
        plan = [(role, speech, 0, condition) for role, speech in in_every_condition for condition in CONDITIONS]
        if count := len(samples) // (seconds * RATE):
            turn = generator(chapter.name).integers(3)
            plan += [
                (role, speech, n, CONDITIONS[(turn + n) % 3])
                for n, speech in enumerate(pieces(samples, seconds, count), 1)
            ]
        speaker = f"{reader.number:04d}"
        rows += [
            writer.record(speech, RATE, role, speaker, reader.sex, chapter.name, n, condition)
            for role, speech, n, condition in plan
        ]
    return rows


def simulate(job: Job, args: SimulateArguments) -> None:
    readers, eval_parts = find_readers(args.librispeech), args.eval_parts.split()
    parts = {reader.part for reader in readers}
    if not set(eval_parts) < parts:
        raise InputError(
            f"{args.librispeech} has the parts {', '.join(sorted(parts))}. --eval-parts must name some of them, "
            "and leave at least one to train on."
        )
    writer = CorpusWriter(job.out, job.home, job.settings.seed)
    rows = job.executor.map(partial(render, writer, eval_parts), readers, "channels", processes=True)
    about = (
        f"{describe(args.librispeech)} through simulated PSTN, GSM and room channels; evaluated on "
        f"{', '.join(eval_parts)}."
    )
    writer.finish((row for group in rows for row in group), about)


if __name__ == "__main__":
    Step(__doc__, SimulateArguments, ["about.txt"], ["seed"]).main(simulate)
