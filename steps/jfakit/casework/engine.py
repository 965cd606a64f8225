"""The systems of a model, applied to audio in memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jfakit.audio.read import Audio
from jfakit.backend import Array, spans
from jfakit.factor.lowrank import Subspace
from jfakit.features import quality
from jfakit.features.frontend import extract
from jfakit.gmm.mixture import Gmm
from jfakit.scoring.scorer import Analysed, Prepared, Scorer
from jfakit.settings import Features
from jfakit.stats import Stats, collect

Sides = dict[str, Prepared]  # models or tests, by system
FIT_MEASURES = ("fit to the background model", "variety of sounds")


@dataclass(frozen=True)
class Analysis:
    """One recording, reduced to what scoring and the checks need."""

    stats: tuple[Stats, ...]  # per stream
    frames: tuple[Array, ...]  # per stream, the speech frames (T, D)
    times: tuple[Array, ...]  # per stream, those frames' middles (T,) in seconds
    quality: Array
    fit: Array  # FIT_MEASURES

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

    @property
    def scores_frames(self) -> bool:
        return any(scorer.system.scores_frames for scorer in self.scorers.values())

    def analyse(self, audio: Audio, channel: int = 0) -> Analysis:
        stats, kept, times = [], [], []
        for features, ubm in self.streams[0]:
            frames, speech = extract(audio.at(features.sample_rate), channel, features)
            kept.append(frames[speech])
            stats.append(collect(ubm, kept[-1:]))
            times.append((np.flatnonzero(speech) * features.shift_ms + features.window_ms / 2) / 1000)
        measures = quality.measure(audio.at(quality.RATE).channel(channel))
        return Analysis(tuple(stats), tuple(kept), tuple(times), measures, fit_measures(self.streams[0][0][1], kept[0]))

    def piece(self, recording: Analysis, start: float, end: float) -> Analysis:
        """The speech between these times. Its quality and fit are still those of the whole."""
        parts = [slice(*np.searchsorted(times, (start, end))) for times in recording.times]
        frames = tuple(each[part] for each, part in zip(recording.frames, parts, strict=True))
        times = tuple(each[part] for each, part in zip(recording.times, parts, strict=True))
        stats = tuple(collect(ubm, [each]) for (_, ubm), each in zip(self.streams[0], frames, strict=True))
        return replace(recording, stats=stats, frames=frames, times=times)

    def pieces(self, recording: Analysis, count: int, limit: int | None = None) -> list[Analysis]:
        """Cut into `count` equal amounts of speech; with a `limit`, only so many of them, spread over the recording."""
        edges = [-math.inf, *np.quantile(recording.times[0], np.arange(1, count) / count), math.inf]
        taken = np.linspace(0, count - 1, min(count, limit or count)).astype(int)
        return [self.piece(recording, edges[index], edges[index + 1]) for index in taken]

    def for_scoring(self, recording: Analysis) -> Analysis:
        """Without the frames, unless a system scores them."""
        if self.scores_frames:
            return recording
        return replace(recording, frames=tuple(each[:0].copy() for each in recording.frames), times=())

    @cached_property
    def _ready(self) -> dict[str, tuple[Scorer, Subspace | None]]:
        ready = {}
        for name, scorer in self.scorers.items():
            extractor = scorer.origin.extractor
            ready[name] = scorer.ready(), Subspace.of(extractor.voices, extractor.gaussians) if extractor else None
        return ready

    def warm_up(self) -> None:
        """Before workers are forked, so that they share what each would otherwise compute."""
        self.ready(next(iter(self.scorers)))

    def stats_of(self, stream: int, recordings: Sequence[Analysis]) -> Stats:
        each = [recording.stats[stream] for recording in recordings]
        return Stats(np.concatenate([one.counts for one in each]), np.concatenate([one.first for one in each]))

    def seen_by(self, name: str, recordings: Sequence[Analysis]) -> Analysed:
        stream, extractor = self.streams[1][name], self._ready[name][1]
        stats = self.stats_of(stream, recordings)
        vectors = stats.counts[:, :0]
        if extractor:
            parts = [Stats(stats.counts[part], stats.first[part]) for part in spans(len(stats), 256)]
            vectors = np.concatenate([extractor.factors(part) for part in parts])
        return Analysed([recording.frames[stream] for recording in recordings], stats.counts, stats.first, vectors)

    def ready(self, name: str) -> Scorer:
        return self._ready[name][0]

    def models(self, known: Sequence[Analysis], sizes: Sequence[int] | None = None) -> Sides:
        """One model for each run of `sizes` recordings, or else for each recording."""
        sizes = sizes or [1] * len(known)
        return {name: self.ready(name).models(self.seen_by(name, known), sizes) for name in self.scorers}

    def tests(self, questioned: Sequence[Analysis]) -> Sides:
        return {name: self.ready(name).tests(self.seen_by(name, questioned)) for name in self.scorers}

    def between(self, models: Sides, tests: Sides) -> Array:
        """Normalised scores (models, tests, systems)."""
        return np.stack([self.ready(name).between(models[name], tests[name]) for name in self.scorers], axis=2)
