#!/usr/bin/env python3
"""Rewrites a trial list in Kaldi's form, from any form that jfakit reads, such as CSV or VoxCeleb's."""

from jfakit.files.trials import read_trials, write_trials
from jfakit.run.step import Step

if __name__ == "__main__":
    step = Step(__doc__)
    step.input("trials", "trial list")
    step.main(lambda job: write_trials(job.out, read_trials(job.args.trials)))
