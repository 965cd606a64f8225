"""Makes a population's recordings resemble one side of a case."""

import math
from dataclasses import dataclass, replace

import numpy as np

from jfakit.audio.channels import CONDITIONS, Setup, record
from jfakit.audio.read import Audio
from jfakit.errors import InputError, some
from jfakit.files.datadir import DataDir


@dataclass(frozen=True)
class Treatment:
    condition: str = ""  # take only the recordings with this label
    degrade: str = ""  # send them through a simulated pstn, gsm or room channel
    seconds: float = 0  # cut them to this length

    def __post_init__(self) -> None:
        if self.degrade not in ("", *CONDITIONS) or not 0 <= self.seconds < math.inf:
            raise InputError(f"a side is degraded to {', '.join(CONDITIONS)}, and cut to a positive number of seconds.")

    def __str__(self) -> str:
        steps = {
            f"labelled {self.condition}": self.condition,
            f"cut to {self.seconds:g} s": self.seconds,
            f"through a simulated {self.degrade} channel": self.degrade,
        }
        return ", ".join(text for text, taken in steps.items() if taken) or "as they are"

    def choose(self, data: DataDir) -> set[str]:
        if not self.condition:
            return set(data.utterances)
        wanted = "_".join(self.condition.casefold().split())
        chosen = {utterance for utterance, label in data["utt2cond"].items() if label.casefold() == wanted}
        if not chosen:
            known = some(sorted(set(data["utt2cond"].values()))) or "no labels"
            raise InputError(f"{data.path} has no recording in the condition {self.condition!r}; it has: {known}.")
        return chosen

    def apply(self, audio: Audio, channel: int) -> tuple[Audio, int]:
        if self.seconds:
            audio = replace(audio, samples=audio.samples[:, : int(self.seconds * audio.rate)])
        if not self.degrade:
            return audio, channel
        samples = audio.channel(channel)
        rng = np.random.default_rng([len(samples), int(np.abs(samples).argmax())])
        samples, rate = record(samples, audio.rate, Setup(self.degrade, int(rng.integers(2**31))), rng)
        return Audio(samples[None], rate, min(rate, audio.stored_rate)), 0
