#!/usr/bin/env python3
"""Writes a labelled trial list: every enrolment against every test of the same sex, from another occasion."""

from jfakit.files.pairing import make_trials
from jfakit.files.trials import write_trials
from jfakit.files.validation import read_checked
from jfakit.run.job import Job
from jfakit.run.step import Step


def write(job: Job) -> None:
    trials = make_trials(
        read_checked(job.args.enroll),
        read_checked(job.args.test),
        by_speaker=job.args.by_speaker,
        cross_sex=job.args.cross_sex,
    )
    assert trials.target is not None
    job.say(f"{trials.target.sum()} target and {(~trials.target).sum()} non-target trials")
    write_trials(job.out, trials)


if __name__ == "__main__":
    step = Step(__doc__)
    step.option("--by-speaker", "enrol each speaker from all their recordings", action="store_true")
    step.option("--cross-sex", "pair the sexes with each other too", action="store_true")
    step.input("enroll", "data directory")
    step.input("test", "data directory; it may be the same one")
    step.main(write)
