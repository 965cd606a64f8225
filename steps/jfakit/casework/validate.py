"""Validates and calibrates a model on a relevant population, under a case's conditions."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from jfakit.audio.channels import Setup, record
from jfakit.audio.read import Audio, read_scp_entry, resample
from jfakit.casework.engine import Analysis, Engine
from jfakit.casework.exhibit import decode_any
from jfakit.casework.model import Model, Population, calibrate, speaker_marks
from jfakit.casework.population import read_population
from jfakit.errors import InputError, UnusableAudioError, some
from jfakit.features import quality
from jfakit.files.datadir import AudioSpan, DataDir
from jfakit.files.pairing import make_trials
from jfakit.files.trials import Trials, positions
from jfakit.run.executor import Executor, available_cores, tune_process
from jfakit.scoring.side import Side, TrialSides
from jfakit.scoring.speakers import TrialSpeakers

MIN_SPEAKERS = 10  # with recordings from two or more sessions
MAX_RECORDINGS = 5000
MAX_FOLDS = 100  # more speakers than this are left out in small groups
MAX_UNUSABLE = 0.1
COPY_TOLERANCE = np.array(
    [0.1, 0.03, 0.03, 0.03, 0.03]
)  # of quality.MEASURES, within which two files are one recording


@dataclass(frozen=True)
class Treatment:
    """Which of the population's recordings play one side of a case, and how they are made to resemble it."""

    condition: str = ""  # only those with this label
    degrade: str = ""  # send them through a simulated pstn, gsm or room channel
    seconds: float = 0  # cut them to this length

    def __str__(self) -> str:
        steps = [f"labelled {self.condition}" * bool(self.condition), f"cut to {self.seconds:g} s" * bool(self.seconds)]
        return (
            ", ".join(filter(None, [*steps, f"through a simulated {self.degrade} channel" * bool(self.degrade)]))
            or "as they are"
        )

    def apply(self, audio: Audio, channel: int) -> tuple[Audio, int]:
        if self.seconds:
            audio = replace(audio, samples=audio.samples[:, : int(self.seconds * audio.rate)])
        if not self.degrade:
            return audio, channel
        samples = audio.channel(channel)
        rng = np.random.default_rng([len(samples), int(np.abs(samples).argmax())])
        samples, rate = record(samples, audio.rate, Setup(self.degrade, int(rng.integers(2**31))), rng)
        return Audio(samples[None], rate, min(rate, audio.stored_rate)), 0


@dataclass(frozen=True)
class Validated:
    model: Model  # calibrated for the population
    trials: Trials  # their ln LRs are model.calibrated.validation.llrs
    data: DataDir
    unusable: list[str]


def _analyse(engine: Engine, task: tuple[AudioSpan, list[Treatment]]) -> tuple[np.ndarray, list[Analysis]] | str:
    """The untreated recording's measures and an analysis for each treatment; or why it is unusable."""
    span, treatments = task
    try:
        audio = read_scp_entry(span.source) if span.source.endswith("|") else decode_any(Path(span.source))[0]
        audio = audio.cut(span.start, span.end)
        original = quality.measure(resample(audio.channel(span.channel), audio.rate, quality.RATE))
        return original[: len(quality.MEASURES)], [
            engine.analyse(*treatment.apply(audio, span.channel)) for treatment in treatments
        ]
    except UnusableAudioError as error:
        return f"{span.where}: {error}"
    except InputError as error:
        raise InputError(f"{span.where}: {error}") from error


def _check_speakers(model: Model, data: DataDir, trials: Trials) -> None:
    if trained := [
        s
        for s, mark in zip(data.speakers, speaker_marks(data.speakers), strict=True)
        if mark in model.training_speakers
    ]:
        raise InputError(
            f"the speakers {some(trained)} of {data.path} were in the model's training data, and would "
            "flatter it. Leave "
            "them out or, if they are other people with the same ids, rename them."
        )
    assert trials.target is not None
    repeated = {data["utt2spk"][trials.models[index]] for index in np.unique(trials.model[trials.target])}
    if len(repeated) < MIN_SPEAKERS:
        raise InputError(
            f"{data.path} has {len(repeated)} speakers with usable recordings from two sessions, too few to "
            "validate on: "
            f"at least {MIN_SPEAKERS} are needed, and 50 or more are better. Add speakers, or check the sessions."
        )


def _refuse_copies(model: Model, data: DataDir, measures: dict[str, np.ndarray]) -> None:
    names, rows = list(measures), np.stack(list(measures.values()))
    for index, (name, row) in enumerate(measures.items()):
        if (np.abs(model.training_recordings - row) < COPY_TOLERANCE).all(axis=1).any():
            raise InputError(
                f"{data.audio(name).where} is a recording from the model's training data. Leave its speaker out."
            )
        for other in np.flatnonzero((np.abs(rows[:index] - row) < COPY_TOLERANCE).all(axis=1)):
            if data["utt2sess"][names[other]] != data["utt2sess"][name]:
                raise InputError(
                    f"{data.audio(name).where} is the same audio as {names[other]}, under another session. Delete one."
                )


def _choose(data: DataDir, treatment: Treatment) -> list[str]:
    if not treatment.condition:
        return data.utterances
    chosen = [
        u
        for u in data.utterances
        if data["utt2cond"].get(u, "").casefold() == "_".join(treatment.condition.split()).casefold()
    ]
    if not chosen:
        raise InputError(
            f"{data.path} has no recording in the condition {treatment.condition!r}; it has: "
            f"{some(set(data['utt2cond'].values()))}."
        )
    return chosen


def validate(
    model: Model,
    population: str | Path,
    known: Treatment | None = None,
    questioned: Treatment | None = None,
    description: str = "",
    jobs: int = 0,
) -> Validated:
    """Each trial is calibrated without its one or two speakers; the returned model is calibrated on all."""
    data, treatments = read_population(Path(population)), [known or Treatment(), questioned or Treatment()]
    if not 0 < len(data.utterances) <= MAX_RECORDINGS:
        raise InputError(
            f"{population} lists {len(data.utterances)} recordings; validation takes up to {MAX_RECORDINGS}."
        )
    roles = {treatment: set(_choose(data, treatment)) for treatment in treatments}
    _check_speakers(model, data, make_trials(*(data.subset(roles[treatment]) for treatment in treatments)))
    tasks = {u: (data.audio(u), needed) for u in data.utterances if (needed := [t for t in roles if u in roles[t]])}
    tune_process()
    with Executor(jobs or available_cores()) as executor:
        results = dict(
            zip(
                tasks,
                executor.map(partial(_analyse, model.engine), list(tasks.values()), "recordings", processes=True),
                strict=True,
            )
        )
        unusable = [result for result in results.values() if isinstance(result, str)]
        if len(unusable) > MAX_UNUSABLE * len(results):
            raise InputError(
                f"{unusable[0]} In all, {len(unusable)} of {len(results)} recordings are unusable; up to "
                f"{MAX_UNUSABLE:.0%} may be."
            )
        usable = {u: result for u, result in results.items() if not isinstance(result, str)}
        _refuse_copies(model, data, {u: result[0] for u, result in usable.items()})
        trials = make_trials(*(data.subset(roles[treatment] & usable.keys()) for treatment in treatments))
        if treatments[0].condition == treatments[1].condition:  # each pair once, or the evidence would count double
            order = sorted(usable, key=lambda u: tuple(usable[u][0]))
            trials = trials.subset(
                positions(trials.models, order)[trials.model] > positions(trials.tests, order)[trials.test]
            )
        _check_speakers(model, data, trials)
        models, tests = (
            [usable[u][1][tasks[u][1].index(treatment)] for u in names]
            for treatment, names in zip(treatments, (trials.models, trials.tests), strict=True)
        )
        scores, target = (
            model.engine.scores(models, [1] * len(models), tests)[trials.model, trials.test],
            trials.labels(),
        )
        sides = [
            Side(np.ones(len(side), int), np.stack([analysis.quality for analysis in side])) for side in (models, tests)
        ]
        people = ([data["utt2spk"][u] for u in names] for names in (trials.models, trials.tests))
        speakers = TrialSpeakers.link(next(people), next(people), trials.model, trials.test, target, scores[:, 0])
        description = description or f"The population {Path(population).resolve().name}."
        scored = Population(
            f"{description} Known recordings: {treatments[0]}. Questioned recordings: {treatments[1]}. "
            "No trial pairs the sexes, or a recording session with itself.",
            scores,
            target,
            TrialSides(sides[0], sides[1], trials.model, trials.test),
            speakers,
            [data.sex(u) for u in trials.models],
            np.stack([analysis.fit for analysis in models + tests]),
        )
        calibrated = calibrate(scored, model.clusters, replace(model.settings, folds=MAX_FOLDS), executor.threads)
    return Validated(replace(model, calibrated=calibrated), trials, data, unusable)
