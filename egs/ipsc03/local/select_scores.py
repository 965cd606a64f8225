#!/usr/bin/env python3
"""Lays out one experiment of chapter 4: the trials, and each variant's evidence, H0 and H1 scores.

The population is in condition A and the traces in B. The suspects' references and controls are in B too, as in the
thesis, or with --suspects-mismatched in A. Models are named by speaker alone.
"""

from itertools import product
from pathlib import Path

import numpy as np

from jfakit.errors import InputError
from jfakit.files.datadir import DataDir
from jfakit.files.text import read_rows
from jfakit.files.trial_list import Trials
from jfakit.files.trials import read_scores, write_scores, write_trials
from jfakit.runner.arguments import Arguments, option, positional
from jfakit.runner.job import Job
from jfakit.runner.step import Step

Pairs = list[tuple[str, str]]


class SelectScoresArguments(Arguments):
    suspects_mismatched: bool = option("take the suspects' recordings from A too")
    a: str = positional("the population's condition", metavar="A")
    b: str = positional("the traces' condition", metavar="B")
    split: Path = positional("each speaker's group")
    tests: Path = positional("data directory of the traces and controls")
    plain: Path = positional("scores of the speaker models")
    adapted: Path = positional("scores of the models adapted to B")
    shifted: Path = positional("scores of the models shifted from A to B")


def read_by_pair(path: Path) -> dict[tuple[str, str], float]:
    trials, scores = read_scores(path)
    return dict(zip(trials.pairs(), scores, strict=True))


def select(job: Job, args: SelectScoresArguments) -> None:
    a, b = args.a, args.b
    group = {speaker: name for _, (speaker, name) in read_rows(args.split, "speaker group", (2,))}
    tests = DataDir.read(args.tests)
    plain, adapted, shifted = map(read_by_pair, (args.plain, args.adapted, args.shifted))

    def speakers(name: str) -> list[str]:
        return [speaker for speaker in group if group[speaker] == name]

    def recordings(name: str, role: str, condition: str) -> list[str]:
        return [u for u in tests.utterances if (group[u[:4]], u[7], tests["utt2cond"][u]) == (name, role, condition)]

    def controls(name: str, condition: str) -> Pairs:
        return [(utterance[:4], utterance) for utterance in recordings(name, "C", condition)]

    def write(name: str, pairs: Pairs, condition: str, scores: dict[tuple[str, str], float]) -> None:
        try:
            values = [scores[f"{speaker}_{condition}", test] for speaker, test in pairs]
        except KeyError as error:
            raise InputError(f"the trial {error} was not scored. Run the scoring stage again.") from error
        write_scores(job.out / f"{name}.txt", Trials.of(pairs), np.array(values))

    def write_labels(name: str, pairs: Pairs) -> None:
        write_trials(job.out / name, Trials.of(pairs, [speaker == test[:4] for speaker, test in pairs]))

    traces = recordings("suspect", "T", b)
    cases = list(product(speakers("suspect"), traces))
    verification = [pair for pair in cases if pair[0] == pair[1][:4]]
    verification += product(speakers("suspect"), recordings("population", "T", b))
    write_labels("trials", cases)
    write_labels("verification.trials", verification)
    variants = {"matched": (b, plain), "mismatched": (a, plain), "adapted": (a, adapted), "shifted": (a, shifted)}
    for variant, (condition, scores) in variants.items():
        write(f"{variant}.h1", list(product(speakers("population"), traces)), condition, scores)
        write(f"{variant}.background", list(product(speakers("background"), traces)), condition, scores)
        write(f"{variant}.verification", verification, condition, scores)
        suspect_condition, suspect_scores = (condition, scores) if args.suspects_mismatched else (b, plain)
        write(f"{variant}.evidence", cases, suspect_condition, suspect_scores)
        write(f"{variant}.h0", controls("suspect", suspect_condition), suspect_condition, plain)
        write(f"{variant}.background_h0", controls("background", condition), condition, plain)


if __name__ == "__main__":
    Step(__doc__, SelectScoresArguments, ["trials"]).main(select)
