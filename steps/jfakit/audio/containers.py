"""Decodes an exhibit in whatever container it arrives."""

import shutil
from pathlib import Path

import numpy as np

from jfakit.audio.read import Audio, command_output, decode
from jfakit.errors import InputError, UnknownFormatError

CONTAINERS = (
    "mov,mp4,m4a,3gp,aac,amr,amrnb,amrwb,matroska,webm,avi,asf,mpeg,mpegts,flv,ogg,wav,mp3,ac3,dss,caf"  # no playlists
)


def _through_ffmpeg(ffmpeg: str, path: Path) -> Audio:
    """The channels of all audio tracks, in order and at the first one's rate."""
    start = [ffmpeg, "-v", "error", "-xerror", "-protocol_whitelist", "file", "-format_whitelist", CONTAINERS]
    start += ["-i", f"file:{path.absolute()}"]
    listing = command_output([*start, "-map", "0:a", "-t", "0.1", "-f", "streamhash", "-"], "ffmpeg")
    tracks: list[Audio] = []
    for number in range(len(listing.splitlines())):
        data = command_output([*start, "-map", f"0:a:{number}", "-c:a", "pcm_f32le", "-f", "wav", "-"], "ffmpeg")
        tracks.append(decode(data).at(tracks[0].rate if tracks else 0))
    length = max(track.samples.shape[1] for track in tracks)
    channels = [np.pad(track.samples, ((0, 0), (0, length - track.samples.shape[1]))) for track in tracks]
    return Audio(np.concatenate(channels), tracks[0].rate, min(track.stored_rate for track in tracks))


def decode_any(path: Path) -> tuple[Audio, str]:
    """The audio at its stored rate, and the decoder's name."""
    import soundfile

    try:
        return decode(str(path)), f"libsndfile {soundfile.__libsndfile_version__}"
    except UnknownFormatError as error:
        if not (ffmpeg := shutil.which("ffmpeg")):
            raise InputError(f"{error} M4A, AMR and video need ffmpeg on the PATH.") from error
    return _through_ffmpeg(ffmpeg, path), " ".join(command_output([ffmpeg, "-version"], "ffmpeg").decode().split()[:3])
