"""Runs a model's extractors and systems on audio in memory."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jfakit.audio.read import Audio
from jfakit.devices import Array
from jfakit.features import quality
from jfakit.gmm.mixture import Gmm
from jfakit.gmm.stats import Stats
from jfakit.pipeline.extractors import Extracted, through
from jfakit.pipeline.extractors.front_end import Hearing
from jfakit.pipeline.extractors.network import Network
from jfakit.pipeline.origin import Origin
from jfakit.pipeline.scorer import Prepared, Scorer
from jfakit.scoring.side import Side

Sides = dict[str, Prepared]  # models or tests, by system
FIT_MEASURES = ("fit to the background model", "variety of sounds")


@dataclass(frozen=True)
class Analysis:
    """One recording, reduced to what scoring and the checks need."""

    streams: tuple[Extracted, ...]  # for each of the engine's streams
    quality: Array
    fit: Array  # FIT_MEASURES; none without a UBM

    @property
    def measures(self) -> Array:
        return np.concatenate([self.quality[: len(quality.MEASURES)], self.fit])

    @property
    def times(self) -> Array:
        """Of the speech frames that the first stream uses."""
        return self.streams[0].times[0]

    @property
    def frame_seconds(self) -> float:
        """How much speech each of those stands for."""
        return float(np.median(np.diff(self.times))) if len(self.times) > 1 else 0.01


def side_of(groups: Sequence[Sequence[Analysis]]) -> Side:
    """Models or tests, each of one group of recordings."""
    return Side(np.array(list(map(len, groups))), np.stack([each.quality for group in groups for each in group]))


def fit_measures(ubm: Gmm, frames: Array) -> Array:
    """How much better than the recording's own single Gaussian the UBM explains it, in nats per frame and dimension;
    and the entropy of the Gaussians' use in the first 10 s."""
    start = ubm.moments(frames[:1000])
    likelihood = (start.log_likelihood + ubm.moments(frames[1000:]).log_likelihood) / frames.size
    own = -0.5 * np.log(2 * math.pi * math.e * frames.var(axis=0, dtype=float) + 1e-12).mean()
    shares = start.sums[:, 0] / start.frames + 1e-12
    return np.array([likelihood - own, -shares @ np.log(shares)])


@dataclass(frozen=True)
class Stream:
    """The extractors that need a recording's audio or frames. They run once for all the systems that share them."""

    origin: Origin
    systems: list[str]


@dataclass(frozen=True)
class Engine:
    scorers: dict[str, Scorer]

    @cached_property
    def streams(self) -> list[Stream]:
        by_identity: dict[tuple[str, ...], Stream] = {}
        for name, scorer in self.scorers.items():
            chain = tuple(extractor for extractor in scorer.origin.chain if extractor.takes in ("audio", "frames"))
            identity = tuple(extractor.identity() for extractor in chain)
            by_identity.setdefault(identity, Stream(Origin(chain), [])).systems.append(name)
        return list(by_identity.values())

    @cached_property
    def ready(self) -> dict[str, Scorer]:
        """The scorers, with all that they compute only once."""
        return {name: scorer.ready() for name, scorer in self.scorers.items()}

    def warm_up(self) -> None:
        """Before workers are forked, so that they share what each would otherwise compute."""
        _ = self.ready, self.streams

    @property
    def rate(self) -> int:
        """The highest rate that is needed; 0 for the stored one."""
        rates = {stream.origin.chain[0].sample_rate for stream in self.streams}
        return max(*rates, quality.RATE) if len(rates) == 1 and 0 not in rates else 0

    @property
    def networks(self) -> list[Network]:
        return [stream.origin.network for stream in self.streams if stream.origin.network]

    @property
    def scores_frames(self) -> bool:
        return any(scorer.system.scores_frames for scorer in self.scorers.values())

    @property
    def rises_with_speech(self) -> bool:
        return any(scorer.system.rises_with_speech for scorer in self.scorers.values())

    def analyse(self, audio: Audio, channel: int = 0, left_out: Sequence[Sequence[float]] = ()) -> Analysis:
        """As in the steps, the ranges of seconds `left_out` fall silent after any change of rate."""
        chains = [stream.origin.chain for stream in self.streams]
        firsts = [chain[0] for chain in chains]
        heard = {rate: audio.at_most(rate) for rate in {*(first.sample_rate for first in firsts), quality.RATE}}
        with ExitStack() as stack:
            for each in heard.values():
                stack.enter_context(each.silenced(left_out))
            hearings = {rate: Hearing(firsts, each, channel) for rate, each in heard.items()}
            streams = tuple(through(rest, hearings[first.sample_rate].by(first)) for first, *rest in chains)
            del hearings  # hours of audio have large spectra
            measures = quality.measure(heard[quality.RATE].at(quality.RATE).channel(channel))
        fits = (
            fit_measures(stream.origin.ubm, found.speech[0])
            for stream, found in zip(self.streams, streams, strict=True)
            if stream.origin.ubm
        )
        return Analysis(streams, measures, next(fits, np.zeros(0)))

    def piece(self, recording: Analysis, *ranges: tuple[float, float]) -> Analysis:
        """The speech in these ranges of seconds. Its quality and fit are still those of the whole."""
        streams = []
        for stream, whole in zip(self.streams, recording.streams, strict=True):
            part = np.zeros(len(whole.times[0]), bool)
            for start, end in np.searchsorted(whole.times[0], ranges):
                part[start:end] = True
            frames = Extracted(speech=[whole.speech[0][part]], times=[whole.times[0][part]])
            streams.append(through(stream.origin.chain[1:], frames))
        return replace(recording, streams=tuple(streams))

    def pieces(self, recording: Analysis, count: int, limit: int | None = None) -> list[Analysis]:
        """Cut into `count` equal amounts of speech; with a `limit`, only so many of them, spread over the recording."""
        edges = [-math.inf, *np.quantile(recording.times, np.arange(1, count) / count), math.inf]
        taken = np.linspace(0, count - 1, min(count, limit or count)).astype(int)
        return [self.piece(recording, (edges[index], edges[index + 1])) for index in taken]

    def without(self, recording: Analysis, pieces: Sequence[Analysis]) -> Analysis:
        """For scoring. Statistics are sums, so the pieces' are simply taken from the whole's."""
        streams = []
        for place, (stream, whole) in enumerate(zip(self.streams, recording.streams, strict=True)):
            taken, frames = [piece.streams[place] for piece in pieces], whole.speech[0][:0]
            if self.scores_frames or whole.statistics is None:
                frames = whole.speech[0][~np.isin(whole.times[0], np.concatenate([each.times[0] for each in taken]))]
            if whole.statistics is None:
                streams.append(through(stream.origin.chain[1:], Extracted(speech=[frames])))
            else:
                counts = np.maximum(whole.stats().counts - sum(each.stats().counts for each in taken), 0)
                first = whole.stats().first - sum(each.stats().first for each in taken)
                streams.append(Extracted(speech=[frames], statistics=Stats(counts, first)))
        return self.for_scoring(replace(recording, streams=tuple(streams)))

    def pooled(self, pieces: Sequence[Analysis]) -> Analysis:
        """For scoring: pieces as one recording."""
        streams = []
        for place, stream in enumerate(self.streams):
            whole = Extracted.joined([piece.streams[place] for piece in pieces])
            frames = Extracted(speech=[np.concatenate(whole.speech)])
            if whole.statistics is None:
                streams.append(through(stream.origin.chain[1:], frames))
            else:
                counts, first = (
                    part.sum(axis=0, keepdims=True) for part in (whole.stats().counts, whole.stats().first)
                )
                streams.append(replace(frames, statistics=Stats(counts, first)))
        return replace(pieces[0], streams=tuple(streams))

    def heard_by_network(self, recording: Analysis) -> Extracted | None:
        pairs = zip(self.streams, recording.streams, strict=True)
        return next((found for stream, found in pairs if stream.origin.network), None)

    def network_vectors(self, recordings: Sequence[Analysis]) -> Array:
        """(n, R)."""
        return np.vstack([heard.vectors() for each in recordings if (heard := self.heard_by_network(each))])

    def for_scoring(self, recording: Analysis) -> Analysis:
        """Without the frames, unless a system scores them."""
        if self.scores_frames:
            return recording
        streams = (replace(each, speech=[each.speech[0][:0].copy()], times=()) for each in recording.streams)
        return replace(recording, streams=tuple(streams))

    def seen_by(self, name: str, recordings: Sequence[Analysis]) -> Extracted:
        """Through the rest of this system's extractors."""
        place = next(place for place, stream in enumerate(self.streams) if name in stream.systems)
        rest = self.ready[name].origin.chain[len(self.streams[place].origin.chain) :]
        return through(rest, Extracted.joined([recording.streams[place] for recording in recordings]))

    def models(self, known: Sequence[Analysis], sizes: Sequence[int] | None = None) -> Sides:
        """One model for each run of `sizes` recordings, or else for each recording."""
        sizes = sizes or [1] * len(known)
        return {name: scorer.models(self.seen_by(name, known), sizes) for name, scorer in self.ready.items()}

    def tests(self, questioned: Sequence[Analysis]) -> Sides:
        return {name: scorer.tests(self.seen_by(name, questioned)) for name, scorer in self.ready.items()}

    def between(self, models: Sides, tests: Sides) -> Array:
        """Normalised scores (models, tests, systems)."""
        return np.stack([scorer.between(models[name], tests[name]) for name, scorer in self.ready.items()], axis=2)
