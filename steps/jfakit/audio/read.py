"""One loader for every source of audio: files, entries of Kaldi's archives, and wav.scp pipes.

libsndfile reads PCM and its kin, and plain Ogg, which it decodes at the speech's own rate. FFmpeg's libraries
read all else.
"""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, BinaryIO

import numpy as np

from jfakit.audio import lengths
from jfakit.audio.containers import Track, coded_tracks
from jfakit.audio.piped import command_output
from jfakit.devices import Array
from jfakit.errors import ChannelNotChosenError, DamagedAudioError, InputError, UnusableAudioError
from jfakit.files.datadir import AudioSpan
from jfakit.files.tables import audio_location

MAX_HOURS = 12
MAX_OVERSHOOT_SECONDS = 0.5  # of a segment past its recording's end, as in Kaldi
HEADERLESS = {".gsm": "gsm", ".g722": "g722"}  # as telephone exchanges store them


@dataclass(frozen=True)
class Audio:
    samples: Array  # (channels, n) float32, full scale 1
    rate: int
    stored_rate: int
    decoder: str = ""

    def channel(self, number: int) -> Array:
        """Channel `number`, from 1. With 0, the channels must all carry the same signal."""
        count = len(self.samples)
        if number > count:
            raise InputError(f"channel {number} was chosen, but the file has {count}. Correct the channel.")
        if not number and not self.sides_equal():
            raise ChannelNotChosenError(
                f"its {count} channels differ and none was chosen. Choose the speaker's channel."
            )
        return self.samples[max(number - 1, 0)]

    def hops(self, number: int, per_second: int) -> Array:
        """(T, n): a view of that channel, cut into equal parts."""
        samples, size = self.channel(number), self.rate // per_second
        return samples[: len(samples) // size * size].reshape(-1, size)

    def sides_equal(self) -> bool:
        first = self.samples[0]
        return all(np.std(side - first) <= 0.03 * np.std(first) for side in self.samples[1:])  # lossy coders differ

    def cut(self, start: float, end: float | None) -> Audio:
        seconds = self.samples.shape[1] / self.rate
        if start >= seconds or (end or 0) > seconds + MAX_OVERSHOOT_SECONDS:
            raise InputError(
                f"the time {max(start, end or 0):g} s is past the end, {seconds:.2f} s. Correct the times."
            )
        part = slice(round(start * self.rate), None if end is None else round(end * self.rate))
        return Audio(self.samples[:, part], self.rate, self.stored_rate)

    def spanned(self, span: AudioSpan, in_place: bool = False) -> Audio:
        return self.cut(span.start, span.end).muted(span.left_out, in_place)

    def at(self, rate: int) -> Audio:
        """With 0, as it is."""
        return Audio(resample(self.samples.T, self.rate, rate).T, rate, self.stored_rate) if rate else self

    def at_most(self, rate: int) -> Audio:
        return self.at(min(rate, self.rate))

    def _places(self, ranges: Iterable[Sequence[float]]) -> list[tuple[int, int]]:
        return sorted((round(start * self.rate), round(end * self.rate)) for start, end in ranges)

    @contextmanager
    def silenced(self, ranges: Sequence[Sequence[float]]) -> Iterator[Audio]:
        """Muted for a while, which needs no second copy of what may be hours of audio."""
        taken = [(start, self.samples[:, start:end].copy()) for start, end in self._places(ranges)]
        try:
            yield self.muted(ranges, in_place=True)
        finally:
            for start, part in taken:
                self.samples[:, start : start + part.shape[1]] = part

    def muted(self, ranges: Iterable[Sequence[float]], in_place: bool = False) -> Audio:
        """With digital silence in these ranges of seconds. The front end ignores that, and times stay as they were."""
        if not (gone := self._places(ranges)):
            return self
        starts, ends = zip(*gone, strict=True)
        rest = [self.samples[:, a:b] for a, b in zip(accumulate((0, *ends), max), (*starts, None), strict=True)]
        count = sum(part.shape[1] for part in rest)
        offset = sum(part.sum(axis=1, keepdims=True, dtype=float) for part in rest) / max(count, 1)
        samples = self.samples if in_place else self.samples.astype("float32")
        for start, end in gone:
            samples[:, start:end] = offset
        return Audio(samples, self.rate, self.stored_rate)


def resample(samples: Array, rate: float, new_rate: float) -> Array:
    import soxr

    return samples if rate == new_rate else soxr.resample(samples, rate, new_rate)


def _blocks(sound: Any) -> Iterator[Array]:
    import soundfile

    is_short = sound.subtype == "PCM_16"  # which NumPy converts four times as fast as libsndfile does
    try:
        with sound:
            size = max((1 << 19) // sound.channels, 1)
            while len(block := sound.read(size, dtype="int16" if is_short else "float32", always_2d=True)):
                yield block * np.float32(2**-15) if is_short else block
    except soundfile.LibsndfileError as error:
        raise DamagedAudioError(f"it is damaged ({error.error_string.strip('. ')}). Copy the file again.") from error


def _unshortened(file: BinaryIO) -> BinaryIO:
    from desphere import DesphereError, UnsupportedCoding, transcode_bytes

    file.seek(0)
    try:
        return io.BytesIO(transcode_bytes(file.read()))
    except UnsupportedCoding as error:
        raise InputError(f"{error}. Decode it in wav.scp with NIST's sph2pipe.") from error
    except DesphereError as error:
        raise DamagedAudioError(f"it is truncated or damaged ({error}). Copy the file again.") from error


def _tracks(file: BinaryIO, is_piped: bool, suffix: str) -> Iterable[Track]:
    import soundfile

    magic, size = file.read(8), file.seek(0, os.SEEK_END)
    if not size:
        raise DamagedAudioError("it is empty. Copy the file again, or leave it out.")
    if is_plain := magic.startswith(b"NIST_1A"):
        file = file if lengths.check_sphere(file, size) else _unshortened(file)
    elif magic.startswith(b"OggS"):
        is_plain = lengths.ogg_streams(file, size) == 1
    elif is_plain := magic.startswith((b".snd", *lengths.FORMS)):
        file = lengths.with_true_length(file, size, is_piped)
    if is_plain:
        file.seek(0)
        with suppress(soundfile.LibsndfileError):  # such as G.726 in a WAV file
            sound = soundfile.SoundFile(file)
            if not sound.subtype.startswith("MPEG"):
                return [Track(sound.samplerate, _blocks(sound), f"libsndfile {soundfile.__libsndfile_version__}")]
    return coded_tracks(file, None if is_plain else HEADERLESS.get(suffix))


def _read_track(track: Track, rate: int) -> Audio:
    import soxr

    if not 4000 <= track.rate <= 768_000:
        raise DamagedAudioError(f"its rate of {track.rate} Hz is outside 4 to 768 kHz. Check the file's header.")
    rate, frames, channels, stream = min(rate or track.rate, track.rate), 0, 1, None
    data = bytearray()  # it grows in place, where joining would copy
    for block in track.blocks:
        if (frames := frames + len(block)) > MAX_HOURS * 3600 * track.rate:
            raise InputError(f"it is longer than the limit of {MAX_HOURS} hours. Split the file.")
        if not np.isfinite(block).all():
            raise DamagedAudioError("it holds samples that are not finite. Export it again as 16-bit PCM.")
        channels = block.shape[1]
        stream = stream or (soxr.ResampleStream(track.rate, rate, channels) if rate != track.rate else None)
        data += np.ascontiguousarray(stream.resample_chunk(block) if stream else block).data
    if stream:
        data += stream.resample_chunk(np.zeros((0, channels), np.float32), last=True).tobytes()
    return Audio(np.frombuffer(data, "float32").reshape(-1, channels).T, rate, track.rate, track.decoder)


def decode(source: str | bytes, rate: int = 0) -> Audio:
    """A file, or the output of a program, at `rate`; as stored if that is lower, or with 0. The channels of several
    tracks come one after the other."""
    with io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb") as file:
        suffix = "" if isinstance(source, bytes) else os.path.splitext(source)[1].lower()
        tracks = [_read_track(track, rate) for track in _tracks(file, isinstance(source, bytes), suffix)]
    if not any(track.samples.size for track in tracks):
        raise UnusableAudioError("it holds no samples. Leave it out.")
    if len(tracks) == 1:
        return tracks[0]
    lowest = min(tracks, key=lambda track: track.stored_rate)
    sides = [track.at(lowest.rate).samples for track in tracks]
    length = max(side.shape[1] for side in sides)
    return replace(lowest, samples=np.vstack([np.pad(side, ((0, 0), (0, length - side.shape[1]))) for side in sides]))


def _archived_wav(path: str, offset: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(min(offset, file.seek(0, os.SEEK_END)))
        head = file.read(8)
        length = int.from_bytes(head[4:], "little")
        if not head.startswith(b"RIFF") or offset + 8 + length > os.fstat(file.fileno()).st_size:
            raise DamagedAudioError("no whole WAV file starts at that offset. Write the archive and its wav.scp again.")
        return head + file.read(length)


def read_scp_entry(entry: str, rate: int = 0) -> Audio:
    """A wav.scp value."""
    if entry.endswith("|"):
        return decode(command_output(entry), rate)
    path, offset = audio_location(entry)
    return decode(path if offset is None else _archived_wav(path, offset), rate)
