"""The scoring step, which is the same for every system."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jfakit.backend import place
from jfakit.errors import InputError
from jfakit.factor.compensation import condition_session
from jfakit.files import store
from jfakit.files.trials import read_trials, write_scores, write_trials
from jfakit.files.validation import read_checked, unknown_ids
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.scoring.normalisation import CohortScores
from jfakit.scoring.scorer import Scorer
from jfakit.stages.origin import check_origin, read_model, read_origin
from jfakit.stages.stored import Stored, require
from jfakit.stages.tiles import Tiles
from jfakit.stages.training_data import TrainingData
from jfakit.system import System, Trained
from jfakit.systems.map import Map


@dataclass(frozen=True)
class NamedCohortScores:
    """The content of cohort.npz."""

    models: tuple[str, ...]
    tests: tuple[str, ...]
    scores: CohortScores


def table_for(system: type[System] | System) -> str:
    return "vectors.scp" if system.takes == "vectors" else "first.scp"


def _system(job: Job, model: Trained, path: Path, expected: str) -> System:
    system = model.system
    if system is None and model.origin.ubm and not model.origin.extractor:
        system = Map.from_ubm(model.origin.ubm, job.settings.lfa.relevance)
    if system is None or (expected and not isinstance(system, System.concrete_type(expected))):
        held = f"a system of kind {system.kind()}" if system else "an i-vector extractor"
        raise InputError(
            f"{path} holds {held}, which this step does not score. Check the arguments, or see steps/score_system.py."
        )
    if isinstance(system, Map) and getattr(job.args, "session", None):
        condition = TrainingData.read(job, [job.args.session], "first.scp")
        check_origin(model.origin, path, condition.origin, job.args.session)
        system = replace(
            system, session=place(condition_session(job.place(system.model), condition.corpus().batches), "cpu")
        )
    return system.configured(job.settings.scoring)


def _score(job: Job, expected: str) -> None:
    args, trials = job.args, read_trials(job.args.trials)
    model = read_model(args.model)
    system = _system(job, model, args.model, expected)
    enroll, test = read_checked(args.enroll), read_checked(args.test)
    for data in (enroll, test):
        require(data, table_for(system))
        check_origin(model.origin, args.model, read_origin(data.path), data.path)
    unknown, message = unknown_ids(trials, enroll, test)
    if message:
        if not job.settings.scoring.allow_missing or unknown.all():
            raise InputError(f"{message} To score the others, set scoring.allow_missing = true.")
        write_trials(job.out / "unscored", trials.subset(unknown))
        job.say(f"{unknown.sum()} of {len(trials)} trials cannot be scored; {job.home / 'unscored'} lists them")
        trials = trials.subset(~unknown)

    tiles = Tiles(job, system)
    members = [enroll.members(name) for name in trials.models]
    models = tiles.side(
        "models", Stored.of(enroll, [u for group in members for u in group], job.device), list(map(len, members))
    )
    tests = tiles.side("tests", Stored.of(test, trials.tests, job.device))
    write_scores(job.out / "scores", trials, tiles.pairs(models, tests, trials.model, trials.test))
    job.log(f"scored {len(trials)} trials of {models.count} models and {tests.count} tests")

    scorer = Scorer(model.origin, system)
    if args.cohort:
        impostors = TrainingData.read(job, [args.cohort], table_for(system))
        check_origin(model.origin, args.model, impostors.origin, args.cohort)
        recordings, sizes = impostors.by_speaker(job.settings.norm.cohort)
        if len(sizes) < 3:
            raise InputError(f"{args.cohort} has {len(sizes)} speakers, and a cohort needs at least 3. Add speakers.")
        as_models, as_tests = (
            tiles.side("cohort models", recordings, [1] * len(recordings)),
            tiles.side("cohort tests", recordings),
        )
        speaker = np.arange(len(sizes)).repeat(sizes)
        among = tiles.all_pairs(as_models, as_tests)
        cohort = CohortScores(tiles.all_pairs(models, as_tests), tiles.all_pairs(as_models, tests).T, among, speaker)
        store.save(job.out / "cohort.npz", NamedCohortScores(tuple(trials.models), tuple(trials.tests), cohort))
        if args.save_scorer:
            blocks = (tuple(map(side.load, range(len(side.blocks)))) for side in (as_models, as_tests))
            scorer = replace(
                scorer, cohort_models=next(blocks), cohort_tests=next(blocks), among=among, speaker=speaker
            )
    if args.save_scorer:
        store.save(job.out / "scorer.npz", scorer)


def main(about: str | None, expected: str = "") -> None:
    """`expected` is the kind of system, or a parent of it, that the program accepts."""
    step = Step(about, ["scores"], ["scoring", "norm.cohort", "lfa.relevance", "seed"], gpu=True)
    step.input("--cohort", "impostors' directory; their scores go to OUT/cohort.npz for normalize_scores.py")
    if expected == "map":
        step.input("--session", "statistics of the tests' condition, for substitution or joined models")
    step.option("--save-scorer", "also write OUT/scorer.npz for export_model.py", action="store_true")
    step.input("model", "model directory")
    step.input("enroll", "statistics or vectors of the enrolment recordings")
    step.input("test", "statistics or vectors of the test recordings")
    step.input("trials", "lines 'enroll test [target|nontarget]'")
    step.main(lambda job: _score(job, expected))
