from dataclasses import replace

import kaldi_native_fbank as knf
import numpy as np
import pytest
from scipy.ndimage import uniform_filter1d

from helpers import ROOT, speech
from jfakit.audio.channels import Setup, record
from jfakit.audio.read import Audio, resample
from jfakit.config.reading import Config
from jfakit.config.settings import Features, Vad
from jfakit.errors import UnusableAudioError
from jfakit.features import cepstra, quality, quick, spectra
from jfakit.features.frontend import extract
from jfakit.features.pitch import pitch_features
from jfakit.features.selection import runs, select_speech


def front_end(*names):
    return Config([ROOT / "egs" / name for name in names]).settings().features


DEFAULT, LIA = front_end("custom/conf/default.toml"), front_end("sre10/conf/default.toml")


def mono(samples, rate=8000):
    return Audio(samples[None].astype("float32"), rate, rate)


@pytest.mark.parametrize(("rate", "window"), [(8000, "povey"), (16000, "hamming")])
def test_mfcc_with_kaldis_settings_are_kaldis(rate, window):
    samples = resample(speech(2), 8000, rate)[: 2 * rate] * 20_000 + np.random.default_rng(0).normal(
        50, 30, 2 * rate
    ).astype("float32")
    options = knf.MfccOptions()
    options.frame_opts.samp_freq, options.frame_opts.dither, options.frame_opts.window_type = rate, 0, window
    referee = knf.OnlineMfcc(options)
    referee.accept_waveform(rate, samples.tolist())
    expected = np.array([referee.get_frame(i) for i in range(referee.num_frames_ready)])
    settings = Features(
        rate,
        window=window,
        warp_hz=700,
        root=0,
        filters=23,
        low_hz=20,
        high_hz=rate / 2,
        cepstra=(12,),
        energy_orders=(0,),
        lifter=22,
    )
    ours = cepstra.cepstra(cepstra.compress(cepstra.filter_energies(samples, rate, settings)[0], 0), settings)
    ours[:, 0] = spectra.log_energy(spectra.frame_view(samples, *cepstra.frame_sizes(settings, rate)))
    np.testing.assert_allclose(ours, expected, atol=5e-3)


def test_deltas_are_regression_slopes():
    values = np.random.default_rng(0).normal(size=(9, 1))
    assert cepstra.deltas(values, 2)[4, 0] == pytest.approx(np.polyfit(range(5), values[2:7, 0], 1)[0])


def test_the_papers_front_ends_have_their_sizes_and_normalisation():
    features, selected = extract(mono(speech(10)), 0, LIA)
    assert features.shape[1] == 50 and 0.15 < selected.mean() < 0.65
    np.testing.assert_allclose([features[selected].mean(axis=0), features[selected].std(axis=0) - 1], 0, atol=1e-3)
    thesis = front_end("ipsc03/conf/default.toml", "ipsc03/conf/thesis.toml")
    for rate, edge in ((16000, 7200), (11025, 5000)):
        features, _ = extract(mono(resample(speech(), 8000, rate), rate), 0, thesis)
        assert (features.shape[1], features[:, 0].max(), cepstra.high_edge(thesis, rate)) == (39, 0, edge)
    for name, size in (("thesis_mfcc", 39), ("lia_lfcc", 50), ("kaldi_sizes", 60)):
        assert (
            extract(mono(speech()), 0, front_end("custom/conf/default.toml", f"custom/conf/{name}.toml"))[0].shape[1]
            == size
        )


@pytest.mark.parametrize("settings", [replace(DEFAULT, pitch=True, harmonicity=True), LIA])
@pytest.mark.parametrize(("gain", "offset"), [(1e-3, 0), (30, 0), (0.7, 0.2)])
def test_gain_and_offset_change_nothing(settings, gain, offset):
    (clean, selected), (changed, reselected) = (
        extract(mono(x), 0, settings) for x in (speech(), gain * speech() + offset)
    )
    assert (selected == reselected).all()
    np.testing.assert_allclose(changed[selected], clean[selected], atol=5e-3)
    np.testing.assert_allclose(quality.measure(gain * speech() + offset), quality.measure(speech()), atol=1e-2)


@pytest.mark.parametrize("settings", [DEFAULT, LIA])
def test_digital_silence_does_not_change_what_is_speech(settings):
    samples = speech(10)
    (clean, selected), (padded, reselected) = (
        extract(mono(x), 0, settings) for x in (samples, np.pad(samples, (0, 160_000)))
    )
    assert not reselected[len(selected) + 3 :].any()
    assert (reselected[: len(selected)] == selected).mean() > 0.98
    assert np.abs(padded[: len(clean)] - clean)[selected].mean() < 0.03 * clean[selected].std()


def test_long_pauses_are_not_speech():
    noise = np.random.default_rng(0).normal(0, 0.002, 160_000)
    selected = extract(mono(np.concatenate([speech(5), noise])), 0, DEFAULT)[1]
    assert selected[:500].mean() > 0.6 and not selected[505:].any()


def test_morphology_fills_short_gaps_and_drops_short_bursts():
    energy = np.random.default_rng(0).normal(0, 0.01, 300)
    energy[50:100] = energy[102:150] = energy[200:202] = 8
    assert runs(select_speech(energy, Vad(max_share=1, min_gap_ms=50, min_speech_ms=50), 10)).tolist() == [[50, 150]]


def test_overlap_is_removed_but_an_echo_is_not_overlap():
    own, other = speech(10), np.concatenate([speech(5, voice=1), np.zeros(40_000, "float32")])
    alone = extract(mono(own), 0, LIA)[1]
    echoed, overlapped = (
        extract(Audio(np.stack([own, 0.05 * own + side]), 8000, 8000), 1, LIA)[1] for side in (0, other)
    )
    assert (echoed == alone).all()
    assert overlapped[:500].sum() < 0.9 * alone[:500].sum() and (overlapped[510:] == alone[510:]).all()


@pytest.mark.parametrize("hertz", [85, 130, 240])
def test_pitch_is_found_without_its_fundamental(hertz):
    tone = sum(np.sin(2 * np.pi * hertz * k * np.arange(8000) / 8000) for k in range(3, 13)).astype("float32")
    found = np.median(pitch_features(tone, 8000, 200, 80, harmonicity=True), axis=0)
    noise = np.median(pitch_features(np.random.default_rng(0).normal(size=8000), 8000, 200, 80, True), axis=0)
    assert np.exp(found[0]) == pytest.approx(hertz, rel=0.02) and found[6] > 0.4 > noise[6]


@pytest.mark.parametrize(
    ("samples", "cause"), [(np.zeros(8000), "silent"), (np.full(8000, 0.3), "silent"), (speech()[:500], "lasts only")]
)
def test_unusable_audio_is_named(samples, cause):
    with pytest.raises(UnusableAudioError, match=cause):
        extract(mono(samples), 0, DEFAULT)


def test_the_room_signature_follows_the_room_and_not_the_voice():
    def signature(voice, room):
        samples, rate = record(speech(12, voice, room), 8000, Setup("room", room), np.random.default_rng(room))
        return quality.measure(resample(samples, rate, 8000))[quality.ROOM]

    assert signature(1, 1) @ signature(2, 1) > 0.5 > 0.3 > signature(1, 1) @ signature(1, 2)


@pytest.mark.parametrize("width", [1, 3, 9, 17])
def test_the_quick_sums_are_scipys_and_numpys(width):
    rows = np.random.default_rng(width).random((5, 3 * 17 * 9), "float32")
    np.testing.assert_allclose(quick.smoothed(rows, width), uniform_filter1d(rows, width), rtol=1e-5)
    np.testing.assert_allclose(quick.run_sums(rows, width), rows.reshape(5, -1, width).sum(axis=2), rtol=1e-5)
    np.testing.assert_allclose(quick.quantiles(rows, 1 / width), np.quantile(rows, 1 / width, axis=1), rtol=1e-5)


def test_features_stay_in_single_precision():
    assert extract(Audio(speech()[None], 8000, 8000), 0, Features())[0].dtype == "float32"
