"""The scoring step, which is the same for every system."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from jfakit.devices import Array
from jfakit.errors import InputError
from jfakit.files import store
from jfakit.files.checks import read_checked, unknown_ids
from jfakit.files.datadir import DataDir
from jfakit.files.text import write_text
from jfakit.files.trial_list import Trials
from jfakit.files.trials import read_trials, write_scores, write_trials
from jfakit.pipeline.origin import Origin, Trained
from jfakit.pipeline.scorer import Scorer
from jfakit.runner.arguments import Arguments, option, positional
from jfakit.runner.job import Job
from jfakit.runner.origins import check_origin, read_model, read_origin
from jfakit.runner.step import Step
from jfakit.runner.stored import Stored, require
from jfakit.runner.tiles import Blocks, Tiles
from jfakit.runner.training_data import TrainingData
from jfakit.scoring.normalisation import CohortScores
from jfakit.systems import System

Expected = TypeVar("Expected", bound=System)


@dataclass(frozen=True)
class NamedCohortScores:
    """The content of cohort.npz."""

    models: tuple[str, ...]
    tests: tuple[str, ...]
    scores: CohortScores


def table_for(system: type[System] | System) -> str:
    return "vectors.scp" if system.takes == "vectors" else "first.scp"


USES = ("scoring", "norm.cohort", "lfa.relevance", "seed")


class ScoringArguments(Arguments):
    cohort: Path | None = option("impostors' directory; their scores go to OUT/cohort.npz for normalize_scores.py")
    save_scorer: bool = option("also write OUT/scorer.npz for export_model.py")
    model: Path = positional("model directory")
    enroll: Path = positional("statistics or vectors of the enrolment recordings")
    test: Path = positional("statistics or vectors of the test recordings")
    trials: Path = positional("lines 'enroll test [target|nontarget]'")


def system_of(model: Trained, path: Path, expected: type[Expected]) -> Expected:
    if not isinstance(model.system, expected):
        held = f"a system of kind {model.system.kind()}" if model.system else "no system"
        raise InputError(
            f"{path} holds {held}, which this step does not score. Check the arguments: steps/score_system.py scores "
            "any system, and steps/score_gmm.py a UBM too."
        )
    return model.system


def scorable(job: Job, trials: Trials, enroll: DataDir, test: DataDir) -> Trials:
    unknown, message = unknown_ids(trials, enroll, test)
    if not message:
        return trials
    if not job.settings.scoring.allow_missing or unknown.all():
        raise InputError(f"{message} To score the others, set scoring.allow_missing = true.")
    write_trials(job.out / "unscored", trials.subset(unknown))
    job.say(f"{unknown.sum()} of {len(trials)} trials cannot be scored; {job.home / 'unscored'} lists them")
    return trials.subset(~unknown)


def _cohort(
    job: Job, args: ScoringArguments, folder: Path, scorer: Scorer, tiles: Tiles
) -> tuple[Blocks, Blocks, Array]:
    """The impostors as models and as tests, and each one's speaker."""
    impostors = TrainingData.read(job, [folder], table_for(scorer.system))
    check_origin(scorer.origin, args.model, impostors.origin, folder)
    recordings, sizes = impostors.by_speaker(job.settings.norm.cohort)
    if len(sizes) < 3:
        raise InputError(f"{folder} has {len(sizes)} speakers, and a cohort needs at least 3. Add speakers.")
    as_models = tiles.side("cohort models", recordings, [1] * len(recordings))
    return as_models, tiles.side("cohort tests", recordings), np.arange(len(sizes)).repeat(sizes)


def score_trials(job: Job, args: ScoringArguments, origin: Origin, system: System) -> None:
    scorer = Scorer(origin, system.configured(job.settings.scoring))
    enroll, test = read_checked(args.enroll), read_checked(args.test)
    for data in (enroll, test):
        require(data, table_for(scorer.system))
        check_origin(origin, args.model, read_origin(data.path), data.path)
    trials = scorable(job, read_trials(args.trials), enroll, test)

    tiles = Tiles(job, scorer.system)
    members = [enroll.members(name) for name in trials.models]
    enrolments = Stored.of(enroll, [utterance for group in members for utterance in group], job.device)
    models = tiles.side("models", enrolments, list(map(len, members)))
    tests = tiles.side("tests", Stored.of(test, trials.tests, job.device))
    write_scores(job.out / "scores", trials, tiles.pairs(models, tests, trials.model, trials.test))
    write_text(job.out / "system", f"{args.system}\n")  # so that normalize_scores.py takes the same settings
    job.log(f"scored {len(trials)} trials of {models.count} models and {tests.count} tests")

    if args.cohort:
        as_models, as_tests, speaker = _cohort(job, args, args.cohort, scorer, tiles)
        among = tiles.all_pairs(as_models, as_tests)
        cohort = CohortScores(tiles.all_pairs(models, as_tests), tiles.all_pairs(as_models, tests).T, among, speaker)
        store.save(job.out / "cohort.npz", NamedCohortScores(tuple(trials.models), tuple(trials.tests), cohort))
        if args.save_scorer:
            scorer = Scorer(origin, scorer.system, as_models.load_all(), as_tests.load_all(), among, speaker)
    if args.save_scorer:
        store.save(job.out / "scorer.npz", scorer)


def main(about: str | None, expected: type[System] = System, system: str = "") -> None:
    """`expected` is the kind of system that the program accepts; `system`, whose settings apply without --system."""

    def score(job: Job, args: ScoringArguments) -> None:
        model = read_model(args.model)
        score_trials(job, args, model.origin, system_of(model, args.model, expected))

    Step(about, ScoringArguments, ["scores"], USES, gpu=True, system=lambda _: system).main(score)
