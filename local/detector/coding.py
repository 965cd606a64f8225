"""Training scenes for the detector's second network: speech through real codecs and noise suppressors. Needs ffmpeg."""

import subprocess

import numpy as np

from detector.scenes import FRAMES, LENGTH, plain_speech
from detector.sounds import unit
from jfakit.audio.channels import at_peak
from jfakit.devices import Array
from jfakit.features.detector import RATE, cues

GROUP = 10  # scenes that go through ffmpeg together
# ffmpeg's options, the container, and how much two different people sound alike after it, from 0 to 1.
TREATMENTS = (
    *[("-c:a pcm_f32le", "wav", 0.0)] * 7,
    ("-c:a pcm_alaw", "wav", 0),
    ("-c:a adpcm_ima_wav", "wav", 0),
    *[("-c:a libgsm", "gsm", 0.1)] * 3,
    ("-c:a g726 -b:a 32k", "wav", 0),
    ("-c:a g726 -b:a 24k", "wav", 0.45),
    *[("-c:a g726 -b:a 16k", "wav", 1)] * 3,
    *[("-c:a libspeex -b:a 4k", "ogg", 1)] * 2,
    ("-c:a libspeex -b:a 6k", "ogg", 0.8),
    ("-c:a libspeex -b:a 15k", "ogg", 0.05),
    ("-c:a libcodec2 -mode 3200", "codec2", 1),
    ("-c:a libcodec2 -mode 1300", "codec2", 1),
    ("-c:a libopus -compression_level 0 -b:a 5k", "ogg", 0.8),
    ("-c:a libopus -compression_level 0 -b:a 14k", "ogg", 0.05),
    ("-c:a libmp3lame -b:a 8k", "mp3", 1),
    ("-c:a libmp3lame -b:a 16k", "mp3", 0.2),
    ("-c:a libmp3lame -b:a 32k", "mp3", 0),
    ("-c:a aac -aac_coder fast -b:a 6k", "matroska", 1),
    ("-c:a aac -aac_coder fast -b:a 24k", "matroska", 0),
    ("-c:a libvorbis -q:a 1", "ogg", 0.05),
    ("-af afftdn=nr=6:nf=-50", "wav", 0.05),
    *[("-af afftdn=nr={depth}:nf={floor}", "wav", 1)] * 3,
)


def _ffmpeg(options: str, data: bytes) -> bytes:
    return subprocess.run(
        ["ffmpeg", "-v", "error", *options.split()], input=data, capture_output=True, check=True
    ).stdout


def scenes(readers: list[Array], seed: int) -> list[tuple[Array, Array]]:
    """Each one's cues (FRAMES, n) and labels (FRAMES, 1)."""
    rng = np.random.default_rng(seed)
    options, container, label = TREATMENTS[seed % len(TREATMENTS)]
    parts = [at_peak(plain_speech(readers, rng), rng.uniform(0.2, 0.9)) for _ in range(GROUP)]
    if "{depth}" in options:  # a suppressor does its harm where it has much noise to remove
        parts = [part + rng.normal(0, part.std() * 10 ** (-rng.uniform(10, 25) / 20), LENGTH) for part in parts]
        options = options.format(depth=rng.integers(18, 40), floor=rng.integers(-38, -25))
    if label == 0 and rng.random() < 0.1:
        parts = [np.tanh(part * rng.uniform(1, 3)) for part in parts]
    coded = _ffmpeg(
        f"-f f32le -ar {RATE} -i - {options} -f {container} -", np.hstack(parts).astype("float32").tobytes()
    )
    decoded = np.frombuffer(_ffmpeg(f"-f {container} -i - -ar {RATE} -f f32le -", coded), "float32")
    labels = np.full((FRAMES, 1), label, "float16")
    return [(cues(unit(part - part.mean())).astype("float16"), labels) for part in np.resize(decoded, (GROUP, LENGTH))]
