#!/usr/bin/env python3
"""Writes a labelled trial list: every enrolment against every test of the same sex, from another occasion."""

from pathlib import Path

from jfakit.files.checks import read_checked
from jfakit.files.pairing import make_trials
from jfakit.files.trials import write_trials
from jfakit.runner.arguments import Arguments, option, positional
from jfakit.runner.job import Job
from jfakit.runner.step import Step


class MakeTrialsArguments(Arguments):
    by_speaker: bool = option("enrol each speaker from all their recordings")
    cross_sex: bool = option("pair the sexes with each other too")
    enroll: Path = positional("data directory")
    test: Path = positional("data directory; it may be the same one")


def write(job: Job, args: MakeTrialsArguments) -> None:
    trials = make_trials(
        read_checked(args.enroll),
        read_checked(args.test),
        by_speaker=args.by_speaker,
        cross_sex=args.cross_sex,
    )
    assert trials.target is not None
    job.say(f"{trials.target.sum()} target and {(~trials.target).sum()} non-target trials")
    write_trials(job.out, trials)


if __name__ == "__main__":
    Step(__doc__, MakeTrialsArguments).main(write)
