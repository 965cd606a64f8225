"""Casework on speakers and rooms that a model has not seen. Usage: casework.py WORK CORPUS MODEL

The eval speakers fall into two halves, and so do their rooms, which are told apart by their signatures. The model is
calibrated on one half of the speakers in one half of the rooms, and compares the others in the other rooms.
"""

import math
import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.sparse.csgraph import connected_components
from timing import heading, row, timed

import jfakit
from jfakit.audio.channels import write_audio
from jfakit.audio.read import decode, resample
from jfakit.features import quality
from jfakit.files.datadir import DataDir, combine
from jfakit.files.trials import read_trials
from jfakit.scoring.metrics import summarise

KNOWN_PER_HALF, QUESTIONED_PER_KNOWN = 60, 8


def room_halves(data):
    """0 or 1 for a recording in a room that recurs; -1 for the others."""
    signatures = np.stack(
        [quality.measure(decode(data["wav.scp"][u], 8000).channel(0))[quality.ROOM] for u in data.utterances]
    )
    rooms = connected_components(signatures @ signatures.T > 0.6)[1]
    shared = [room for room, count in Counter(rooms).most_common() if count > 10]
    print(f"{len(shared)} rooms recur, in {np.isin(rooms, shared).sum()} recordings")
    return {u: shared.index(room) % 2 if room in shared else -1 for u, room in zip(data.utterances, rooms, strict=True)}


def unseen(work, corpus, model):
    enroll, test = (DataDir.read(corpus / "eval" / side) for side in ("enroll", "test"))
    data = combine(
        [
            side.updated({"utt2cond": dict.fromkeys(side.utterances, name)})
            for name, side in (("known", enroll), ("questioned", test))
        ]
    )
    rooms, rng, trials = room_halves(data), np.random.default_rng(0), read_trials(corpus / "eval/trials")
    speakers = sorted(data.speakers, key=lambda speaker: (data["spk2gender"][speaker], speaker))
    labels, results = dict(zip(trials.pairs(), trials.target, strict=True)), []
    for half in (0, 1):
        seen, others = (
            {u for speaker in speakers[side::2] for u in data.speakers[speaker] if rooms[u] != 1 - side}
            for side in (half, 1 - half)
        )
        data.subset(seen).write(work / f"half{half}")
        calibrated = jfakit.validate(
            model, work / f"half{half}", jfakit.Treatment("known"), jfakit.Treatment("questioned")
        ).model
        for known in rng.permutation(sorted(others & set(enroll.utterances)))[:KNOWN_PER_HALF]:
            tests = rng.permutation([u for u in sorted(others) if (known, u) in labels])
            chosen = [
                u
                for kind in (True, False)
                for u in [u for u in tests if labels[known, u] == kind][: QUESTIONED_PER_KNOWN // 2]
            ]
            comparisons = jfakit.compare(
                calibrated, data["wav.scp"][known], [data["wav.scp"][u] for u in chosen]
            ).comparisons
            results += [(each, labels[known, u]) for each, u in zip(comparisons, chosen, strict=True)]
    given = [((each.log10_lr or 0) * math.log(10), label) for each, label in results]  # a refusal counts as LR 1
    figures = summarise(*map(np.array, zip(*given, strict=True)))
    heading("Comparisons", "Same-speaker", "Refused %", "Cllr", "Cllr_min", "EER %")
    row(
        len(results),
        figures["targets"],
        100 * np.mean([each.log10_lr is None for each, _ in results]),
        f"{figures['cllr']:.3f}",
        f"{figures['cllr_min']:.3f}",
        100 * figures["eer"],
    )
    print(Counter(each.reason.split(": ", 1)[-1][:90] for each, _ in results if each.reason).most_common(5))


def formats(work, corpus, model):
    enroll, test = (list(DataDir.read(corpus / "eval" / side)["wav.scp"].values()) for side in ("enroll", "test"))
    largest = 0
    for known, questioned in zip(enroll[::14], test[20::29], strict=False):
        audio = decode(questioned)
        write_audio(work / "a.flac", audio.channel(0), audio.rate, container="FLAC")
        write_audio(work / "b.wav", resample(audio.samples.repeat(2, axis=0).T, audio.rate, 44100).clip(-1, 1), 44100)
        write_audio(work / "c.wav", audio.channel(0) / 10, audio.rate)
        found = jfakit.compare(
            model, known, [questioned, *(work / name for name in ("a.flac", "b.wav", "c.wav"))]
        ).comparisons
        if found[0].reason is None:
            largest = max(largest, *(abs(each.unbounded_log10_lr - found[0].unbounded_log10_lr) for each in found))
    print(f"\nAs FLAC, as 44.1 kHz stereo, or 20 dB quieter, the unbounded log10 LR moved by at most {largest:.3f}")


def speed(work, corpus, path):
    """For timing only: 100 made-up speakers of five one-minute recordings each."""
    files, rows = list(DataDir.read(corpus / "eval/enroll")["wav.scp"].values()), ["file,speaker,sex,session"]
    for number in range(500):
        audio = decode(files[number % len(files)])
        speed = 0.9 + 0.04 * (number % 3 + 3 * (number // len(files)))  # or the same speech would be refused as a copy
        write_audio(work / f"people/{number}.wav", resample(audio.channel(0), speed * audio.rate, 8000), 8000)
        rows.append(f"{number}.wav,p{number // 5},m,{number}")
    (work / "people/list.csv").write_text("\n".join(rows))
    start = f"{sys.executable} -m jfakit"
    heading("Command", "Seconds", "Peak GB")
    row(
        "compare, two one-minute files",
        *timed(
            f"{start} compare --model {path} --known {files[0]} --questioned {files[-1]} --out {work}/compared",
            shell=True,
        ),
    )
    row(
        "validate, 100 speakers x 5",
        *timed(f"{start} validate --model {path} --population {work}/people --out {work}/validated", shell=True),
    )


if __name__ == "__main__":
    work, corpus, path = Path(sys.argv[1], "casework"), Path(sys.argv[2]), sys.argv[3]
    shutil.rmtree(work, ignore_errors=True)
    for part in (unseen, formats):
        part(work, corpus, jfakit.load_model(path))
    speed(work, corpus, path)
