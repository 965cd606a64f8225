"""Makes trial lists from labelled data directories."""

import numpy as np

from jfakit.devices import Array
from jfakit.errors import InputError
from jfakit.files.datadir import DataDir
from jfakit.files.trial_list import Trials

MAX_PAIRS = 10**9


def make_trials(enroll: DataDir, test: DataDir, *, by_speaker: bool = False, cross_sex: bool = False) -> Trials:
    """Every model against every test of the same sex, but never an occasion or a recording with itself."""
    models, tests = list(enroll.speakers) if by_speaker else enroll.utterances, test.utterances
    if len(models) * len(tests) > MAX_PAIRS:
        raise InputError(
            f"{len(models)} x {len(tests)} pairs are over the limit of {MAX_PAIRS:,}. Take a subset first."
        )

    def occasion(data: DataDir, utterance: str) -> str:
        """A session of utt2sess or, without one, a speaker's part in one recording."""
        recording = data.recording(utterance)
        return (
            data["utt2sess"].get(utterance)
            or f"{data['utt2spk'][utterance]} {data['wav.scp'].get(recording, recording)}"
        )

    speaker, sex, sitting = (
        np.array([describe(test, utterance) for utterance in tests])
        for describe in (lambda data, utterance: data["utt2spk"][utterance], DataDir.sex, occasion)
    )
    kept: list[Array] = []
    targets = []
    for name in models:
        members = enroll.speakers[name] if by_speaker else [name]
        own_sex = "" if cross_sex else enroll.sex(members[0])
        allowed = ~np.isin(sitting, [occasion(enroll, u) for u in members]) & (
            (sex == own_sex) | (sex == "") | (not own_sex)
        )
        kept.append(np.flatnonzero(allowed).astype(np.int32))
        targets.append(speaker[kept[-1]] == enroll["utt2spk"][members[0]])
    model = np.arange(len(models), dtype=np.int32).repeat(list(map(len, kept)))
    if not len(model):
        raise InputError(f"{enroll.path} and {test.path} give no trials. Check their spk2gender and utt2sess.")
    return Trials(models, tests, model, np.concatenate(kept), np.concatenate(targets)).subset(slice(None))
