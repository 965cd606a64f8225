"""A labelled trial list with its conditions and speakers, ready to judge any number of score files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from jfakit.devices import Array
from jfakit.files.datadir import DataDir
from jfakit.files.trial_list import Trials
from jfakit.files.trials import read_scores, read_trials
from jfakit.runner.arguments import Arguments, option, positional
from jfakit.runner.job import Job
from jfakit.scoring import metrics
from jfakit.scoring.metrics import Row
from jfakit.scoring.speakers import MAX_BOOTSTRAP_TRIALS, TrialSpeakers, intervals

MAX_CONDITION_PAIRS = 100
SEX_NAMES = {"f": "female", "m": "male"}


def describe(data: DataDir | None, names: Sequence[str], value: Callable[[DataDir, str], str]) -> list[str]:
    """Each id's value; a model of several recordings gets all of theirs, joined."""
    return ["+".join(sorted({value(data, u) for u in data.members(name)})) if data else "" for name in names]


def condition_of(data: DataDir, utterance: str) -> str:
    return data["utt2cond"].get(utterance, "")


def speakers_of(trials: Trials, enroll: DataDir | None, test: DataDir | None, scores: Array) -> TrialSpeakers:
    return TrialSpeakers.link(trials, enroll["utt2spk"] if enroll else {}, test["utt2spk"] if test else {}, scores)


def scored_trials(job: Job, path: Path, scores: Path) -> tuple[Trials, int]:
    """The list at `path`. Only scoring.allow_missing takes out trials that have no score, and they are counted."""
    trials = read_trials(path)
    if not job.settings.scoring.allow_missing:
        return trials, 0
    scored = np.isin(trials.keys(trials), read_scores(scores)[0].keys(trials))
    if unscored := int((~scored).sum()):
        job.say(f"{unscored} of {len(trials)} trials have no score and are left out")
    return trials.subset(scored), unscored


class SideArguments(Arguments):
    enroll: Path | None = option("enrolment data directory, for its speakers, sexes, conditions and quality")
    test: Path | None = option("test data directory, likewise")


class EvaluationArguments(SideArguments):
    conditions: Path | None = option("directory of trial lists, each named for a condition; they may overlap")
    trials: Path = positional("lines 'enroll test target|nontarget'")


@dataclass
class Evaluation:
    trials: Trials
    enroll: DataDir | None = None
    test: DataDir | None = None
    draws: int = 0
    unscored: int = 0
    groups: dict[str, Array] = field(default_factory=dict)  # trial indices by condition

    @classmethod
    def read(
        cls, job: Job, trials: Path, scores: Path, enroll: Path | None, test: Path | None, conditions: Path | None
    ) -> "Evaluation":
        kept, unscored = scored_trials(job, trials, scores)
        kept.labels()
        models, tests = (DataDir.read(path) if path else None for path in (enroll, test))
        evaluation = cls(kept, models, tests, job.settings.evaluation.bootstrap, unscored)
        evaluation._group(conditions)
        return evaluation

    @classmethod
    def of(cls, job: Job, args: EvaluationArguments, scores: Path) -> "Evaluation":
        return cls.read(job, args.trials, scores, args.enroll, args.test, args.conditions)

    def within(self, group: str) -> "Evaluation | None":
        """One group's trials, divided by the other groups."""
        if group not in self.groups:
            return None
        inner = Evaluation(self.trials.subset(self.groups[group]))
        for name in [name for name in self.groups if name != group]:
            inner._add(name, np.isin(self.groups[group], self.groups[name]))
        return inner

    def _add(self, name: str, mask: Array) -> None:
        chosen = self.trials.labels()[mask]
        if 0 < np.count_nonzero(chosen) < len(chosen):
            self.groups[name] = np.flatnonzero(mask).astype(np.int32)

    def _group(self, folder: Path | None) -> None:
        trials = self.trials
        sex = np.array(describe(self.enroll, trials.models, DataDir.sex))
        for letter, name in SEX_NAMES.items():
            self._add(name, (sex == letter)[trials.model])
        if folder:
            keys = trials.keys(trials)
            for path in sorted(file for file in folder.iterdir() if file.is_file() and not file.name.startswith(".")):
                self._add(path.name, np.isin(keys, read_trials(path).keys(trials)))
        elif self.enroll and self.test and self.enroll["utt2cond"] and self.test["utt2cond"]:
            first = np.array(describe(self.enroll, trials.models, condition_of))
            second = np.array(describe(self.test, trials.tests, condition_of))
            pairs = [(a, b) for a in np.unique(first) for b in np.unique(second)]
            for a, b in pairs if len(pairs) <= MAX_CONDITION_PAIRS else []:
                self._add(f"{a}/{b}", (first == a)[trials.model] & (second == b)[trials.test])

    def rows(self, system: str, scores: Array, all_intervals: bool = True) -> list[Row]:
        """The pooled row, then one per condition. Only the pooled row has intervals unless `all_intervals`."""
        target = self.trials.labels()
        resample = self.draws and len(scores) <= MAX_BOOTSTRAP_TRIALS
        speakers = speakers_of(self.trials, self.enroll, self.test, scores) if resample else None
        rows = []
        groups: dict[str, Array | slice] = {"all": slice(None), **self.groups}
        for name, kept in groups.items():
            row: Row = {"system": system, "condition": name, **metrics.summarise(scores[kept], target[kept])}
            if speakers and (all_intervals or name == "all"):
                row |= intervals(scores[kept], target[kept], speakers[kept], self.draws)
            rows.append(row)
        return rows
