"""The scoring step, which is the same for every system."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jfakit.backend import Array, place
from jfakit.errors import InputError
from jfakit.factor.compensation import condition_session
from jfakit.files import store
from jfakit.files.datadir import DataDir
from jfakit.files.trials import read_trials, write_scores, write_trials
from jfakit.files.validation import read_checked, unknown_ids
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.scoring.normalisation import CohortScores
from jfakit.scoring.scorer import Scorer
from jfakit.stages.origin import check_origin, read_model, read_origin
from jfakit.stages.stored import Stored, require
from jfakit.stages.tiles import Side, Tiles
from jfakit.stages.training_data import TrainingData
from jfakit.system import Origin, System, Trained
from jfakit.systems.map import Map
from jfakit.trials import Trials


@dataclass(frozen=True)
class NamedCohortScores:
    """The content of cohort.npz."""

    models: tuple[str, ...]
    tests: tuple[str, ...]
    scores: CohortScores


def table_for(system: type[System] | System) -> str:
    return "vectors.scp" if system.takes == "vectors" else "first.scp"


def _session(job: Job, system: Map, origin: Origin) -> Array | None:
    def of(folder: Path) -> Array:
        condition = TrainingData.read(job, [folder], "first.scp")
        check_origin(origin, job.args.model, condition.origin, folder)
        return place(condition_session(job.place(system.model), condition.corpus().batches), "cpu")

    tested, enrolled = getattr(job.args, "session", None), getattr(job.args, "from_session", None)
    if job.settings.scoring.compensation != "shifted":
        return of(tested) if tested else None
    if not (tested and enrolled):
        raise InputError("shifted models need steps/score_gmm.py with both --session and --from-session.")
    return of(tested) - of(enrolled)


def _system(job: Job, model: Trained, path: Path, expected: str) -> System:
    system = model.system
    if system is None and model.origin.ubm and not model.origin.extractor:
        system = Map.from_ubm(model.origin.ubm, job.settings.lfa.relevance)
    if system is None or (expected and not isinstance(system, System.concrete_type(expected))):
        held = f"a system of kind {system.kind()}" if system else "an i-vector extractor"
        raise InputError(
            f"{path} holds {held}, which this step does not score. Check the arguments, or see steps/score_system.py."
        )
    if isinstance(system, Map):
        system = replace(system, session=_session(job, system, model.origin))
    return system.configured(job.settings.scoring)


def _scorable(job: Job, trials: Trials, enroll: DataDir, test: DataDir) -> Trials:
    unknown, message = unknown_ids(trials, enroll, test)
    if not message:
        return trials
    if not job.settings.scoring.allow_missing or unknown.all():
        raise InputError(f"{message} To score the others, set scoring.allow_missing = true.")
    write_trials(job.out / "unscored", trials.subset(unknown))
    job.say(f"{unknown.sum()} of {len(trials)} trials cannot be scored; {job.home / 'unscored'} lists them")
    return trials.subset(~unknown)


def _cohort(job: Job, scorer: Scorer, tiles: Tiles) -> tuple[Side, Side, Array]:
    """The impostors as models and as tests, and each one's speaker."""
    impostors = TrainingData.read(job, [job.args.cohort], table_for(scorer.system))
    check_origin(scorer.origin, job.args.model, impostors.origin, job.args.cohort)
    recordings, sizes = impostors.by_speaker(job.settings.norm.cohort)
    if len(sizes) < 3:
        raise InputError(f"{job.args.cohort} has {len(sizes)} speakers, and a cohort needs at least 3. Add speakers.")
    as_models = tiles.side("cohort models", recordings, [1] * len(recordings))
    return as_models, tiles.side("cohort tests", recordings), np.arange(len(sizes)).repeat(sizes)


def _score(job: Job, expected: str) -> None:
    args, model = job.args, read_model(job.args.model)
    scorer = Scorer(model.origin, _system(job, model, args.model, expected))
    enroll, test = read_checked(args.enroll), read_checked(args.test)
    for data in (enroll, test):
        require(data, table_for(scorer.system))
        check_origin(model.origin, args.model, read_origin(data.path), data.path)
    trials = _scorable(job, read_trials(args.trials), enroll, test)

    tiles = Tiles(job, scorer.system)
    members = [enroll.members(name) for name in trials.models]
    enrolments = Stored.of(enroll, [utterance for group in members for utterance in group], job.device)
    models = tiles.side("models", enrolments, list(map(len, members)))
    tests = tiles.side("tests", Stored.of(test, trials.tests, job.device))
    write_scores(job.out / "scores", trials, tiles.pairs(models, tests, trials.model, trials.test))
    job.log(f"scored {len(trials)} trials of {models.count} models and {tests.count} tests")

    if args.cohort:
        as_models, as_tests, speaker = _cohort(job, scorer, tiles)
        among = tiles.all_pairs(as_models, as_tests)
        cohort = CohortScores(tiles.all_pairs(models, as_tests), tiles.all_pairs(as_models, tests).T, among, speaker)
        store.save(job.out / "cohort.npz", NamedCohortScores(tuple(trials.models), tuple(trials.tests), cohort))
        if args.save_scorer:
            scorer = Scorer(model.origin, scorer.system, as_models.load_all(), as_tests.load_all(), among, speaker)
    if args.save_scorer:
        store.save(job.out / "scorer.npz", scorer)


def main(about: str | None, expected: str = "") -> None:
    """`expected` is the kind of system, or a parent of it, that the program accepts."""
    step = Step(about, ["scores"], ["scoring", "norm.cohort", "lfa.relevance", "seed"], gpu=True)
    step.input("--cohort", "impostors' directory; their scores go to OUT/cohort.npz for normalize_scores.py")
    if expected == "map":
        step.input("--session", "statistics of the tests' condition, for substitution, joined or shifted models")
        step.input("--from-session", "statistics of the enrolments' condition, for shifted models")
    step.option("--save-scorer", "also write OUT/scorer.npz for export_model.py", action="store_true")
    step.input("model", "model directory")
    step.input("enroll", "statistics or vectors of the enrolment recordings")
    step.input("test", "statistics or vectors of the test recordings")
    step.input("trials", "lines 'enroll test [target|nontarget]'")
    step.main(lambda job: _score(job, expected))
