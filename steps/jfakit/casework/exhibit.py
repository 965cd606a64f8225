"""A case recording: decoding it, taking out the speaker of interest, and describing it for the report."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jfakit.audio.read import Audio, command_output, decode, resample
from jfakit.backend import Array
from jfakit.casework.engine import Analysis, Engine
from jfakit.casework.labels import read_ranges
from jfakit.casework.speechlike import refuse_other_sounds
from jfakit.errors import InputError, UnknownFormatError
from jfakit.features import quality
from jfakit.features.frontend import levelled
from jfakit.features.selection import select_speech
from jfakit.features.spectra import frame_view, magnitudes
from jfakit.settings import Vad

MIN_SPEECH_SECONDS = 3.0
CONTAINERS = (
    "mov,mp4,m4a,3gp,aac,amr,amrnb,amrwb,matroska,webm,avi,asf,mpeg,mpegts,flv,ogg,wav,mp3,ac3,dss,caf"  # no playlists
)


@dataclass(frozen=True)
class Recording:
    """A file, and where in it the speaker of interest is."""

    path: str | Path
    channel: int = 0  # from 1; 0 if the channels are equal
    labels: str | Path | None = None  # Audacity labels or a Praat TextGrid
    label: str = ""


def sha256(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def decode_any(path: Path) -> tuple[Audio, str]:
    """The audio at its stored rate, and the decoder's name."""
    import soundfile

    try:
        return decode(str(path)), f"libsndfile {soundfile.__libsndfile_version__}"
    except UnknownFormatError as error:
        if not (ffmpeg := shutil.which("ffmpeg")):
            raise InputError(f"{error} M4A, AMR and video need ffmpeg on the PATH.") from error
    source = ["-protocol_whitelist", "file", "-format_whitelist", CONTAINERS, "-i", f"file:{path.absolute()}"]
    data = command_output(
        [ffmpeg, "-v", "error", "-xerror", *source, "-map", "0:a:0", "-c:a", "pcm_f32le", "-f", "wav", "-"], "ffmpeg"
    )
    return decode(data), " ".join(command_output([ffmpeg, "-version"], "ffmpeg").decode().split()[:3])


def _bandwidth(samples: Array, rate: int) -> tuple[int, int]:
    """Where the long-term spectrum is within 15 dB of its median over the telephone band, or above it."""
    frames = frame_view(samples - samples.mean(), 1024, max(len(samples) // 2000, 512))
    power: Array = sum((block**2).sum(axis=0) for _, block in magnitudes(frames, np.hanning(1024)))
    hertz = np.fft.rfftfreq(1024, 1 / rate)
    strong = hertz[power >= 10**-1.5 * np.median(power[(hertz > 300) & (hertz < 3400)])]
    return round(strong[0]), round(strong[-1])


def _clipped_share(samples: Array) -> float:
    """Of samples that sit on a flat top, at whatever level the recording was clipped."""
    extreme = (samples >= samples.max() - 1e-3 * np.ptp(samples)) | (samples <= samples.min() + 1e-3 * np.ptp(samples))
    return float(np.mean(extreme[1:] & extreme[:-1]))


@dataclass
class Exhibit:
    facts: dict[str, Any]  # for the report and result.json
    reason: str = ""  # why it cannot be used
    analysis: Analysis | None = None
    levels: Array | None = None  # (T, 8) log band powers of the chosen stretch, every 10 ms
    speech: Array | None = None  # (T,)

    @classmethod
    def read(cls, recording: Recording, engine: Engine) -> "Exhibit":
        """A file that cannot be opened is an error; anything wrong with its content becomes the `reason`."""
        exhibit = cls(
            {"file": str(recording.path), "sha256": sha256(recording.path), "channel": recording.channel or None}
        )
        ranges = read_ranges(Path(recording.labels), recording.label) if recording.labels else []
        if recording.labels:
            exhibit.facts |= {
                "labels": str(recording.labels),
                "labels_sha256": sha256(recording.labels),
                "ranges": ranges,
            }
        try:
            exhibit._examine(recording, ranges, engine)
        except InputError as error:
            hint = " Use --known-channel or --questioned-channel." if "none was chosen" in str(error) else ""
            exhibit.reason = f"{recording.path}: {error}{hint}"
        return exhibit

    def _examine(self, recording: Recording, ranges: list[tuple[float, float]], engine: Engine) -> None:
        audio, decoder = decode_any(Path(recording.path))
        channels, length = audio.samples.shape
        self.facts |= {
            "decoder": decoder,
            "sample_rate": audio.rate,
            "channels": channels,
            "seconds": length / audio.rate,
        }
        if ranges:
            audio = Audio(np.hstack([audio.cut(*times).samples for times in ranges]), audio.rate, audio.rate)
        samples = audio.channel(recording.channel)
        if len(samples) < MIN_SPEECH_SECONDS * audio.rate:
            raise InputError(
                f"it lasts {len(samples) / audio.rate:.1f} s, and {MIN_SPEECH_SECONDS:g} s of speech are needed. "
                "Supply more."
            )
        narrow = levelled(resample(samples, audio.rate, quality.RATE))[0]
        powers = quality.band_levels(narrow)[:, :8]
        self.levels, self.speech = np.log(powers), select_speech(np.log(powers.sum(axis=1)), Vad(), 10)
        self.facts |= {"clipped_share": _clipped_share(samples), "bandwidth_hz": _bandwidth(samples, audio.rate)}
        analysis = (
            engine.analyse(Audio(narrow[None], quality.RATE, audio.rate), 0)
            if engine.rate
            else engine.analyse(audio, recording.channel)
        )
        seconds, dynamics = float(analysis.quality[quality.SECONDS]), float(analysis.quality[quality.SNR])
        self.facts |= {"net_speech_seconds": seconds, "snr_db": dynamics}
        refuse_other_sounds(narrow, self.levels, self.speech, dynamics)
        if seconds < MIN_SPEECH_SECONDS:
            raise InputError(f"it has {seconds:.1f} s of speech, and {MIN_SPEECH_SECONDS:g} s are needed. Supply more.")
        self.analysis = analysis
        self.speech = analysis.selected[np.arange(len(powers)) * len(analysis.selected) // len(powers)]
