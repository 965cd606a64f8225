"""The systems of a model, applied to audio in memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jfakit.audio.read import Audio, resample
from jfakit.backend import Array, spans
from jfakit.factor.lowrank import Subspace
from jfakit.features import quality
from jfakit.features.frontend import extract
from jfakit.gmm.mixture import Gmm
from jfakit.scoring.scorer import Analysed, Scorer
from jfakit.settings import Features
from jfakit.stats import Stats, collect

FIT_MEASURES = ("fit to the background model", "variety of sounds")


@dataclass(frozen=True)
class Analysis:
    """One recording, reduced to what scoring and the checks need."""

    stats: tuple[Stats, ...]  # per stream
    frames: tuple[Array, ...]  # per stream; empty unless a system scores frames
    quality: Array
    fit: Array  # FIT_MEASURES
    selected: Array  # (T,) the frames that the first stream used

    @property
    def measures(self) -> Array:
        return np.concatenate([self.quality[: len(quality.MEASURES)], self.fit])


def fit_measures(ubm: Gmm, frames: Array) -> Array:
    """How much better than the recording's own single Gaussian the UBM explains it, in nats per frame and dimension;
    and the entropy of the Gaussians' use in the first 10 s."""
    start = ubm.moments(frames[:1000])
    likelihood = (start.log_likelihood + ubm.moments(frames[1000:]).log_likelihood) / frames.size
    own = -0.5 * np.log(2 * math.pi * math.e * frames.var(axis=0, dtype=float) + 1e-12).mean()
    shares = start.sums[:, 0] / start.frames + 1e-12
    return np.array([likelihood - own, -shares @ np.log(shares)])


@dataclass(frozen=True)
class Engine:
    scorers: dict[str, Scorer]

    @cached_property
    def streams(self) -> tuple[list[tuple[Features, Gmm]], dict[str, int]]:
        """The distinct pairs of front end and UBM, and each system's place among them."""
        found: list[tuple[Features, Gmm]] = []
        places = {}
        for name, scorer in self.scorers.items():
            features, ubm = scorer.origin.features, scorer.origin.ubm
            assert features and ubm
            same = (
                i for i, known in enumerate(found) if known[0] == features and np.array_equal(known[1].means, ubm.means)
            )
            places[name] = next(same, len(found))
            found += [(features, ubm)] * (places[name] == len(found))
        return found, places

    @property
    def rate(self) -> int:
        """The rate to decode at; 0 for the stored one."""
        rates = {features.sample_rate for features, _ in self.streams[0]}
        return quality.RATE if rates == {quality.RATE} else 0

    def analyse(self, audio: Audio, channel: int = 0) -> Analysis:
        def at(rate: int) -> Audio:
            return replace(audio, samples=resample(audio.samples.T, audio.rate, rate).T, rate=rate) if rate else audio

        keep_frames = any(scorer.system.scores_frames for scorer in self.scorers.values())
        stats, kept, first = [], [], None
        for features, ubm in self.streams[0]:
            frames, speech = extract(at(features.sample_rate), channel, features)
            frames = frames[speech]
            stats.append(collect(ubm, [frames]))
            kept.append(frames if keep_frames else frames[:0].copy())
            first = first or (fit_measures(ubm, frames), speech)
        assert first
        return Analysis(tuple(stats), tuple(kept), quality.measure(at(quality.RATE).channel(channel)), *first)

    @cached_property
    def _ready(self) -> dict[str, tuple[Scorer, Subspace | None]]:
        ready = {}
        for name, scorer in self.scorers.items():
            extractor = scorer.origin.extractor
            ready[name] = scorer.ready(), Subspace.of(extractor.voices, extractor.gaussians) if extractor else None
        return ready

    def seen_by(self, name: str, recordings: Sequence[Analysis]) -> Analysed:
        stream, extractor = self.streams[1][name], self._ready[name][1]
        counts, first = (
            np.concatenate([getattr(r.stats[stream], part) for r in recordings]) for part in ("counts", "first")
        )
        parts = spans(len(counts), 256)
        vectors = (
            np.concatenate([extractor.factors(Stats(counts[p], first[p])) for p in parts])
            if extractor
            else counts[:, :0]
        )
        return Analysed([r.frames[stream] for r in recordings], counts, first, vectors)

    def ready(self, name: str) -> Scorer:
        return self._ready[name][0]

    def scores(self, known: Sequence[Analysis], sizes: Sequence[int], questioned: Sequence[Analysis]) -> Array:
        """Normalised scores (models, tests, systems)."""
        each = [
            self.ready(name).score(self.seen_by(name, known), sizes, self.seen_by(name, questioned))
            for name in self.scorers
        ]
        return np.stack(each, axis=2)
