#!/usr/bin/env python3
"""Packs a recipe's systems, their calibration and its validation into one portable file for casework."""

from dataclasses import replace
from functools import partial

import numpy as np

from jfakit.audio.read import read_scp_entry
from jfakit.casework.engine import Engine
from jfakit.casework.model import Model, Population, calibrate, speaker_mark
from jfakit.casework.survey import Survey, Surveyed
from jfakit.config import Config
from jfakit.errors import InputError
from jfakit.features import quality
from jfakit.files import store
from jfakit.files.datadir import AudioSpan, DataDir
from jfakit.files.text import read_text
from jfakit.files.validation import read_checked
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.scoring.scorer import Scorer
from jfakit.scoring.side import find_conditions
from jfakit.stages.evaluation import describe
from jfakit.stages.fusing import USES, Scored, add_fusion_inputs, qualities_of

SURVEYED = 150  # recordings of each side


def survey_one(engine: Engine, span: AudioSpan) -> Surveyed:
    audio = read_scp_entry(span.source, engine.rate).cut(span.start, span.end).muted(span.left_out)
    return Surveyed.of(engine, audio, span.channel)


def survey(job: Job, engine: Engine, scored: Scored) -> tuple[list[Surveyed], Survey]:
    """Some of the trials' recordings, from their audio."""
    spans, speakers, questioned, trials, people = [], [], [], scored.trials, scored.speakers()
    sides = (
        (scored.enroll, trials.models, trials.model, people.model),
        (scored.test, trials.tests, trials.test, people.test),
    )
    for data, names, index, person in sides:
        assert data
        speaker_of = dict(zip(index.tolist(), person.tolist(), strict=True))
        members = [(each, speaker_of[place]) for place, name in enumerate(names) for each in data.members(name)]
        qualities = qualities_of(data, [utterance for utterance, _ in members])
        assert qualities is not None
        by_content = np.argsort(qualities[:, quality.SNR])
        for place in by_content[np.linspace(0, len(members) - 1, min(len(members), SURVEYED)).astype(int)]:
            spans.append(data.audio(members[place][0], job.settings.data.channel))
            speakers.append(members[place][1])
            questioned.append(data is scored.test)
    engine.warm_up()
    surveyed = list(job.executor.map(partial(survey_one, engine), spans, "recordings", processes=True))
    return surveyed, Survey.of(surveyed, np.array(speakers), np.array(questioned))


def population_text(job: Job, scored: Scored) -> str:
    """The trials are the user's own list, so the report must say whether they could flatter the model."""
    text = (
        read_text(job.args.about).strip()
        if job.args.about
        else "The speakers of the corpus that the recipe calibrated on."
    )
    trials, enroll, test = scored.trials, scored.enroll, scored.test
    if not (enroll and test and enroll["utt2sess"] and test["utt2sess"]):
        return f"{text} Their recording sessions are not known, so trials may pair a session with itself."
    sessions = [{enroll["utt2sess"][utterance] for utterance in enroll.members(name)} for name in trials.models]
    shared = sum(
        test["utt2sess"][trials.tests[t]] in sessions[m]
        for m, t in zip(trials.model.tolist(), trials.test.tolist(), strict=True)
    )
    return f"{text} {shared or 'None'} of the trials pair a recording session with itself."


def export(job: Job) -> None:
    args = job.args
    if len(args.scorer) != len(args.scores):
        raise InputError("give one --scorer for each score file, in the same order.")
    config, scorers = Config(args.config, args.set), {}
    for path, folder in zip(args.scores, args.scorer, strict=True):
        scorers[path.stem] = replace(
            store.load(folder / "scorer.npz", Scorer), norm=config.settings(path.stem).norm
        ).compact()
    scored, train = Scored.labelled(job, args.trials, args.scores), read_checked(args.background)
    background = qualities_of(train, train.utterances)
    from_audio = all(scorer.origin.features for scorer in scorers.values())
    if background is None or not (from_audio and scored.sides and scored.sides.measured):
        reason = "casework needs systems whose features jfakit made from audio, and the output of measure_quality.py."
        if not args.if_possible:
            raise InputError(reason)
        job.say(f"No model is made: {reason}")
        return
    engine = Engine(scorers)
    surveyed, found = survey(job, engine, scored)
    population = Population(
        population_text(job, scored),
        scored.scores,
        scored.trials.labels(),
        scored.sides,
        scored.speakers(),
        describe(scored.enroll, scored.trials.models, DataDir.sex),
        np.stack([each.analysis.fit for each in surveyed]),
    )
    clusters, settings = find_conditions(background), job.settings.calibration
    calibrated = replace(calibrate(population, clusters, settings, job.map), survey=found)
    marks = tuple(sorted(map(speaker_mark, train.speakers)))
    Model(engine, clusters, settings, marks, background[:, : len(quality.MEASURES)], calibrated).save(job.out)
    figures = calibrated.validation.figures
    job.say(
        f"without utt2cond, cross-validated: EER {figures['eer']:.1%}, Cllr {figures['cllr']:.3f}, Cllr_min "
        f"{figures['cllr_min']:.3f}"
    )


if __name__ == "__main__":
    step = Step(__doc__, uses=(*USES, "data.channel"))
    add_fusion_inputs(step)
    step.option("--if-possible", "write nothing, and succeed, if the systems cannot score audio", action="store_true")
    step.input("--about", "text file that describes the calibration speakers")
    step.input(
        "--scorer", "a scoring step's output, made with --save-scorer; one per system", action="append", required=True
    )
    step.input("trials", "labelled trials to calibrate and validate on")
    step.input("scores", "each system's normalised scores, named for it", nargs="+")
    step.main(export)
