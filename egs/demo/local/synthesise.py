#!/usr/bin/env python3
"""Makes a small corpus of synthetic voices in three simulated conditions, and a case with two further voices."""

from functools import partial

from corpus_writer import CorpusWriter, Row, generator
from jfakit.audio.channels import CONDITIONS, Setup, record, write_audio
from jfakit.runner.arguments import Arguments, option
from jfakit.runner.job import Job
from jfakit.runner.step import Step
from voices import RATE, Voice

SECONDS = 16


class SynthesiseArguments(Arguments):
    train_speakers: int = option("voices to train on", default=60)
    eval_speakers: int = option("voices to test on", default=40)


def render(writer: CorpusWriter, speaker: tuple[str, int]) -> list[Row]:
    name, sex = f"{speaker[0]}{speaker[1]:03d}", "mf"[speaker[1] % 2]
    rng = generator(writer.seed, name)
    voice = Voice.draw(sex, rng)
    roles = ["train"] * 6 if speaker[0] == "train" else ["eval/enroll"] * 3 + ["eval/test"] * 3
    return [
        writer.record(voice.speak(SECONDS, rng), RATE, role, name, sex, f"day{day}", 0, CONDITIONS[day % 3])
        for day, role in enumerate(roles)
    ]


def synthesise(job: Job, args: SynthesiseArguments) -> None:
    writer = CorpusWriter(job.out, job.home, job.settings.seed)
    counts = {"train": args.train_speakers, "eval": args.eval_speakers}
    speakers = [(part, number) for part, count in counts.items() for number in range(count)]
    rows = job.executor.map(partial(render, writer), speakers, "voices", processes=True)
    about = "Synthetic voices through simulated channels. These figures say nothing about real speech."
    writer.finish((row for group in rows for row in group), about)
    rng = generator(writer.seed, "case")
    suspect, other = Voice.draw("m", rng), Voice.draw("m", rng)
    case = (
        ("known", suspect, "pstn"),
        ("questioned_same_voice", suspect, "gsm"),
        ("questioned_other_voice", other, "gsm"),
    )
    for name, voice, condition in case:
        setup = Setup(condition, int(rng.integers(2**31)))
        write_audio(job.out / "case" / f"{name}.wav", *record(voice.speak(SECONDS, rng), RATE, setup, rng))


if __name__ == "__main__":
    Step(__doc__, SynthesiseArguments, ["about.txt"], ["seed"]).main(synthesise)
