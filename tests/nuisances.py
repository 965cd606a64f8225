"""Things that two recordings can share and that are not a voice. Each takes samples, their rate and a generator.

They are written apart from the sounds that the detector learns from, and the tests and the benchmark both use them.
"""

import numpy as np
from scipy import signal

from jfakit.audio.channels import shoebox_response
from voices import Voice


def clock(seconds, rate):
    return np.arange(int(seconds * rate)) / rate


def tone(hertz, seconds, rate):
    return np.sin(2 * np.pi * np.outer(clock(seconds, rate), hertz)).sum(axis=1)


def at_level(sound, samples, decibels):
    return sound / sound.std() * samples.std() * 10 ** (decibels / 20)


def inserted(sound, decibels=0, place=0.5):
    def add(samples, rate, rng):
        made = sound(rate, rng)
        return np.insert(
            samples, int(place * len(samples)), made if decibels is None else at_level(made, samples, decibels)
        )

    return add


def under(sound, decibels):
    def add(samples, rate, rng):
        made = sound(rate, rng)
        return samples + at_level(np.resize(np.roll(made, rng.integers(len(made))), len(samples)), samples, decibels)

    return add


def beeping(samples, rate, rng):
    """A call recorder's beep, on the speech, every six seconds."""
    time = np.arange(len(samples)) / rate
    return samples + samples.std() * 1.4 * np.sin(2 * np.pi * 1400 * time) * (time % 6 > 5.6)


def tune(rate, rng):
    time = clock(0.25, rate)
    notes = 262 * 2 ** (np.array([0, 4, 7, 12, 9, 5, 7, 2, 4, 11, 7, 5]) / 12)
    return np.concatenate([sum(tone([k * f], 0.25, rate) / k for k in (1, 2, 3, 4)) * np.exp(-2 * time) for f in notes])


def keys(rate, rng):
    pairs = [(697, 1209), (770, 1336), (852, 1477), (941, 1336)] * 2
    return np.concatenate([np.pad(tone(pair, 0.1, rate), (0, rate // 14)) for pair in pairs])


def drum(rate, rng):
    time = clock(0.3, rate)
    hits = [
        np.sin(500 * time) * np.exp(-20 * time),
        np.random.default_rng(0).normal(size=len(time)) * np.exp(-30 * time),
    ]
    return np.concatenate(hits)


def announcement(rate, rng):
    own = np.random.default_rng(7)
    return signal.resample_poly(Voice.draw("f", own).speak(2, own), rate, 8000)


def fan(rate, rng):
    hiss = rng.normal(size=9 * rate)
    return sum(signal.lfilter(*signal.iirpeak(hertz, 8, rate), hiss) for hertz in (420, 1130, 2300))


def duct(rate, rng):
    return signal.sosfilt(signal.butter(3, [900, 1400], "bandpass", fs=rate, output="sos"), rng.normal(size=9 * rate))


def compressor(samples, rate, rng):
    return samples / np.sqrt(signal.lfilter([0.002], [1, -0.998], samples**2) + 1e-3 * samples.var())


def in_one_room(moving):
    def add(samples, rate, rng):
        place = rng if moving else np.random.default_rng(1)
        return signal.oaconvolve(samples, shoebox_response(rate, np.random.default_rng(0), place, (1, 2)))[
            : len(samples)
        ]

    return add


def filtered(edges, kind):
    return lambda samples, rate, rng: signal.sosfilt(signal.butter(8, edges, kind, fs=rate, output="sos"), samples)


BESIDE = {  # these must be left out, and the case answered
    "a beep of 1400 Hz": inserted(lambda rate, rng: tone([1400], 0.5, rate)),
    "a beep every 6 s": beeping,
    "a low tone": inserted(lambda rate, rng: tone([425], 1, rate)),
    "key tones": inserted(keys, place=0),
    "ringing": inserted(lambda rate, rng: np.tile(np.pad(tone([440, 480], 1, rate), (0, 2 * rate)), 2), place=0),
    "a sweep": inserted(lambda rate, rng: signal.chirp(clock(1, rate), 300, 1, 3000)),
    "music on hold": inserted(lambda rate, rng: np.tile(tune(rate, rng), 2), place=1),
    "a burst of noise": inserted(lambda rate, rng: rng.normal(size=2 * rate)),
    "10 s of dither": inserted(lambda rate, rng: rng.integers(-1, 2, 10 * rate) / 32768, None),
    "10 s of silence": inserted(lambda rate, rng: np.zeros(10 * rate), None),
}
ON_SPEECH = {  # these may be refused
    "an announcement": inserted(announcement, place=0),
    "a tune at -12 dB": under(tune, -12),
    "a tune at -20 dB": under(tune, -20),
    "drums at -12 dB": under(drum, -12),
    "a whine at -12 dB": under(lambda rate, rng: tone([1000], 1, rate), -12),
    "hum at -15 dB": under(lambda rate, rng: signal.sawtooth(2 * np.pi * 50 * clock(1, rate)), -15),
    "a fan at -15 dB": under(fan, -15),
    "a fan at -24 dB": under(fan, -24),
    "a band of noise at -18 dB": under(duct, -18),
    "crackle": under(lambda rate, rng: rng.normal(size=9 * rate) * (rng.random(9 * rate) < 0.002), -15),
    "clipping": lambda samples, rate, rng: np.clip(30 * samples, -1, 1),
    "4-bit samples": lambda samples, rate, rng: np.round(8 * samples / np.abs(samples).max()),
    "a compressor": compressor,
    "lost packets": lambda samples, rate, rng: (
        samples * (rng.random(len(samples)) > 0.12).repeat(rate // 50)[: len(samples)]
    ),
    "1 ms lost in every 20": lambda samples, rate, rng: samples[np.arange(len(samples)) % (rate // 50) >= rate // 1000],
    "nothing above 2 kHz": filtered(2000, "lowpass"),
    "a missing band": filtered([1200, 1800], "bandstop"),
    "one place in a room": in_one_room(moving=False),
    "two places in a room": in_one_room(moving=True),
    "a quarter faster": lambda samples, rate, rng: signal.resample_poly(samples, 4, 5),
}


def with_nuisance(name, samples, rate, seed):
    result = (BESIDE | ON_SPEECH)[name](samples, rate, np.random.default_rng(seed))
    return result / max(np.abs(result).max(), 1)
