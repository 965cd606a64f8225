#!/usr/bin/env python3
"""Builds a stand-in for the NIST and Fisher corpora from LibriSpeech, in their own layouts and file formats.

Background, development (SRE08) and evaluation (SRE10) speakers are disjoint. Calls have two sides with cross-talk;
interviews have the room on side A. Vocal effort is only imitated, by a spectral tilt.
"""

from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

import numpy as np
from standin_lists import Take, write_lists

from corpus_writer import generator
from jfakit.audio.channels import Setup, Spectrum, at_peak, record, write_audio
from jfakit.audio.read import resample
from jfakit.devices import Array
from jfakit.errors import InputError
from jfakit.files.text import write_text
from jfakit.runner.arguments import Arguments, positional
from jfakit.runner.job import Job
from jfakit.runner.step import Step
from librispeech import RATE, Reader, describe, find_readers, pieces

SECONDS, TURN_SECONDS, MICROPHONES = 30, 5, 3
STYLES = {  # (corpus, style, vocal effort) of a speaker's successive recordings
    "background": [
        ("sre04", "tel", 0),
        ("sre05", "mic", 0),
        ("sre05", "tel", 0),
        ("sre04", "tel", 0),
        ("sre05", "mic", 0),
    ],
    "sre08": [("sre08", style, 0) for style in ("tel", "interview", "tel", "interview", "mic")],
    "sre10": [
        ("sre10", style, effort)
        for style, effort in (
            ("tel", 0),
            ("interview", 0),
            ("mic", 0),
            ("tel", 0),
            ("interview", 0),
            ("tel", 1),
            ("mic", 0),
            ("mic", -1),
            ("tel", 0),
            ("interview", 0),
            ("tel", -1),
            ("mic", 1),
        )
    ],
}


class MakeStandinArguments(Arguments):
    librispeech: Path = positional("LibriSpeech's root", tree=True)


@dataclass(frozen=True)
class Renderer:
    out: Path
    seed: int

    def _heard(self, speech: Array, take: Take, rng: np.random.Generator) -> Array:
        if take.effort:
            spectrum = Spectrum(speech, RATE)
            spectrum.colour(take.effort * np.array([-3, 3, 5, 5, 5]))
            speech = spectrum.samples()
        if take.style == "tel":
            return record(speech, RATE, Setup(str(rng.choice(["pstn", "gsm"])), int(rng.integers(2**31))), rng)[0]
        room = MICROPHONES * int(take.corpus[3:]) + take.microphone
        return resample(*record(speech, RATE, Setup("room", room, (0.3, 1.2)), rng), 8000)

    def write(self, take: Take, speech: Array, partner: Array) -> None:
        """The two take turns, overlapping a little, and each side hears the other faintly."""
        rng = generator(self.seed, take.stem)
        sides = np.zeros((2, len(speech) + len(partner) + RATE), "float32")
        turns, start = max(len(speech) // (TURN_SECONDS * RATE), 1), 0
        for parts in zip(np.array_split(speech, turns), np.array_split(partner, turns), strict=True):
            for side, part in zip(sides, parts, strict=True):
                side[start : start + len(part)] = part
                start += max(len(part) - RATE // 4, 0)
        own, other = self._heard(sides[0], take, rng), self._heard(sides[1], replace(take, style="tel", effort=0), rng)
        own, other = at_peak(own[: len(other)], 0.7), at_peak(other[: len(own)], 0.7)
        both = np.stack([own + 0.04 * np.roll(other, 160), other + 0.04 * np.roll(own, 160)], axis=1)
        samples = both[:, 0] if take.corpus == "sre04" else both[:, :: 1 if take.side == "a" else -1]
        write_audio(self.out / take.path, samples, 8000, "PCM_16" if take.style == "interview" else "ULAW", "NIST")

    def speaker(self, shard: tuple[str, Reader, Reader]) -> list[Take]:
        group, reader, partner = shard
        other = partner.chapters[0].samples()
        takes: list[Take] = []
        styles = cycle(STYLES[group])
        for chapter in reader.chapters:
            for speech in (
                pieces(chapter.samples(), SECONDS, count) if (count := int(chapter.seconds // SECONDS)) else []
            ):
                corpus, style, effort = next(styles)
                rng = generator(self.seed, reader.number, len(takes))
                stem = "".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz"), 7))
                side = str(rng.choice(["a", "b"])) if style == "tel" and corpus != "sre04" else "a"
                takes.append(
                    Take(
                        corpus,
                        stem,
                        side,
                        reader.number,
                        reader.sex,
                        chapter.name,
                        style,
                        effort,
                        int(rng.integers(MICROPHONES)),
                    )
                )
                self.write(takes[-1], speech, other[: SECONDS * RATE // 2])
        return takes

    def fisher_call(self, shard: tuple[int, Reader, Reader]) -> list[Take]:
        number, *readers = shard
        takes = [
            Take("fisher", f"fe_03_{number:05d}", side, r.number, r.sex, "")
            for side, r in zip("ab", readers, strict=True)
        ]
        self.write(takes[0], *(reader.chapters[0].samples()[: SECONDS * RATE] for reader in readers))
        return takes


def build(job: Job, args: MakeStandinArguments) -> None:
    readers = find_readers(args.librispeech)
    # Fisher's callers and everyone's partners: the readers with little speech or, failing those, a fifth of all.
    brief = [reader for reader in readers if reader.chapters[0].seconds < 2 * SECONDS]
    brief += [reader for reader in readers[::5] if reader not in brief] if len(brief) < len(readers) // 10 else []
    speakers = []
    for sex in "mf":
        long = [reader for reader in readers if reader.sex == sex and reader not in brief]
        testable = [reader for reader in long if len(reader.chapters) > 1 and reader.chapters[1].seconds >= SECONDS]
        if len(testable) < 6 or len(brief) < 2:
            raise InputError(
                f"{args.librispeech} needs 6 readers of each sex with two chapters, the longer of {2 * SECONDS} s "
                "or more, and 2 further readers. Add another part."
            )
        groups = dict(zip(testable, cycle(["background", "sre10", "sre08", "sre10", "sre08"])))
        speakers += [(groups.get(reader, "background"), reader) for reader in long]
    renderer = Renderer(job.out, job.settings.seed)
    shards = [(group, reader, partner) for (group, reader), partner in zip(speakers, cycle(brief[-2:]))]
    takes = list(job.executor.map(renderer.speaker, shards, "calls and interviews", processes=True))
    calls = list(zip(range(1, 440), brief[:-2:2], brief[1:-2:2], strict=False))
    takes += job.executor.map(renderer.fisher_call, calls, "Fisher calls", processes=True)
    write_lists(job.out, [take for group in takes for take in group])
    write_text(
        job.out / "about.txt",
        f"A stand-in, not NIST data. {describe(args.librispeech)} through simulated channels.\n",
    )


if __name__ == "__main__":
    Step(__doc__, MakeStandinArguments, ["about.txt"], ["seed"]).main(build)
