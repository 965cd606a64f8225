#!/usr/bin/env python3
"""Rewrites a trial list in Kaldi's form, from any form that jfakit reads, such as CSV or VoxCeleb's."""

from pathlib import Path

from jfakit.files.trials import read_trials, write_trials
from jfakit.runner.arguments import Arguments, positional
from jfakit.runner.step import Step


class CopyTrialsArguments(Arguments):
    trials: Path = positional("trial list")


if __name__ == "__main__":
    Step(__doc__, CopyTrialsArguments).main(lambda job, args: write_trials(job.out, read_trials(args.trials)))
