#!/usr/bin/env python3
"""Checks a data directory, or with --trials a whole evaluation set, and copies its tables with absolute paths."""

from pathlib import Path

from jfakit.errors import InputError, some
from jfakit.files.datadir import DataDir
from jfakit.files.trials import read_trials, write_trials
from jfakit.files.validation import missing_files, read_checked, unknown_ids
from jfakit.run.job import Job
from jfakit.run.step import Step


def checked(path: Path) -> DataDir:
    data = read_checked(path)
    if not (data["wav.scp"] or data["feats.scp"] or data["vectors.scp"]):
        raise InputError(f"{path} needs a wav.scp, a feats.scp or a vectors.scp.")
    if data["wav.scp"]:  # features are made again from the audio, so old ones need not exist
        data = data.subset(data.utterances, data.tables.keys() - {"feats.scp", "vad.scp"})
    for problem in missing_files(data):
        raise InputError(problem)
    return data


def refuse_overlap(job: Job, train: DataDir, data: DataDir) -> None:
    def speech(data: DataDir) -> dict[object, str]:
        spans = ((data.audio(u), u) for u in data.utterances if data["wav.scp"])
        return {(span.source, span.channel, span.start, span.end): utterance for span, utterance in spans}

    own = speech(data)
    if shared := sorted(own[key] for key in own.keys() & speech(train).keys()):
        raise InputError(
            f"{data.where('utt2spk', shared[0])}: the audio of {some(shared)} is in {train.path} too. Keep it in only "
            "one."
        )
    if speakers := sorted(data.speakers.keys() & train.speakers.keys()):
        job.say(
            f"warning: {some(speakers)} of {data.path} are in train too. If they are the same people, results will "
            "flatter."
        )


def import_part(job: Job) -> None:
    args = job.args
    if not args.trials:
        checked(args.data).write(job.out)
        return
    trials, enroll, test, train = (
        read_trials(args.trials),
        checked(args.enroll),
        checked(args.data),
        DataDir.read(args.train),
    )
    if (message := unknown_ids(trials, enroll, test)[1]) and not job.settings.scoring.allow_missing:
        raise InputError(message)
    if args.labelled or trials.target is not None:
        trials.labels()
        (job.out / "labelled").write_text("The trials have labels.\n", encoding="utf-8")
    for name, data in (("enroll", enroll), ("test", test)):
        refuse_overlap(job, train, data)
        data.write(job.out / name)
    write_trials(job.out / "trials", trials)
    job.say(f"{len(trials)} trials of {len(trials.models)} models and {len(trials.tests)} tests")


if __name__ == "__main__":
    step = Step(__doc__, ["utt2spk", "trials"], ["scoring.allow_missing"])
    step.input("--trials", "trial list")
    step.input("--enroll", "its enrolment data directory")
    step.input("--train", "the training data directory, which must not hold the same audio")
    step.option("--labelled", "the trials must have labels", action="store_true")
    step.input("data", "data directory; with --trials, the tests'")
    step.main(import_part)
