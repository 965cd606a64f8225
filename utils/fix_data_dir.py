#!/usr/bin/env python3
"""Sorts a Kaldi data directory, rebuilds spk2utt, and keeps only the utterances that every table has.

Each file that changes is first copied to DIR/.backup.
"""

import argparse
import filecmp
from pathlib import Path
from tempfile import TemporaryDirectory

from jfakit.errors import InputError, reported, some
from jfakit.files.checks import kaldi_order_problems, repaired
from jfakit.files.datadir import DataDir
from jfakit.runner.output import set_aside


def fix(folder: Path) -> None:
    data = DataDir.read(folder, resolve_paths=False)
    fixed = repaired(data)
    with TemporaryDirectory(dir=folder, prefix=".fix") as staging:
        fixed.write(Path(staging))
        for file in Path(staging).iterdir():
            if (old := folder / file.name).exists() and not filecmp.cmp(file, old, shallow=False):
                set_aside(folder, file.name)
            file.replace(old)
    listed = {*data.utterances, *(data["segments"] or data["wav.scp"])}
    dropped = sorted(listed - set(fixed.utterances))
    print(
        f"{folder}: kept {len(fixed.utterances)} of {len(listed)} utterances"
        + (f"; left out {some(dropped, 20)}" if dropped else "")
    )
    for problem in kaldi_order_problems(DataDir.read(folder)):
        raise InputError(problem)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path, metavar="DIR")
    with reported():
        fix(parser.parse_args().dir)
