"""Wideband, recorded noises and rooms, imported features, matched cohorts, sparse lists and weighted sets."""

import kaldiio
import numpy as np
import pytest
import soundfile
from scipy import signal

from helpers import assert_same_scores, copy_tables, custom, run, scores
from jfakit.audio.channels import write_audio
from jfakit.audio.read import resample
from jfakit.audio.recorded import Recorded
from jfakit.config.settings import Norm
from jfakit.errors import InputError
from jfakit.files.datadir import DataDir
from jfakit.files.trial_list import Trials
from jfakit.files.trials import write_trials
from jfakit.runner.origins import read_model
from jfakit.scoring.normalisation import CohortConditions, CohortScores, normalise, normalise_matched
from jfakit.scoring.side import CHANCE_LIKENESS, Side, TrialSides
from jfakit.scoring.tiling import is_sparse


def share_between(path, low, high):
    samples, rate = soundfile.read(path)
    hertz, power = signal.welch(samples, rate, nperseg=1024)
    return power[(low < hertz) & (hertz < high)].sum() / power.sum()


def test_a_run_says_when_it_drops_half_the_band_and_a_wide_stream_gets_wide_copies(corpus, finished, tmp_path):
    own = copy_tables(corpus, tmp_path / "corpus")
    for scp in own.rglob("wav.scp"):
        lines = []
        for name, file in map(str.split, scp.read_text().splitlines()):
            samples = resample(*soundfile.read(file), 16000)
            mirrored = samples * (-1) ** np.arange(len(samples))  # the voice again, above 4 kHz
            write_audio(tmp_path / f"{name}.wav", 0.6 * samples + 0.2 * mirrored, 16000)
            lines.append(f"{name} {tmp_path / name}.wav\n")
        scp.write_text("".join(lines))
    assert "discard all above 4000 Hz" in custom(own, tmp_path, "--stop-stage", 1)
    assert "discard" not in (finished / "exp/summary.txt").read_text()
    assert "discard" not in custom(own, tmp_path, "--config", "conf/wideband.toml", "--stop-stage", 1)
    (tmp_path / "wide.toml").write_text(
        "stream.wide.features = { sample_rate = 16000, high_hz = 7600 }\n"
        'system.wide = { kind = "lfa", stream = "wide", augmented = true }\n'
    )
    custom(own, tmp_path, "--config", tmp_path / "wide.toml", "--systems", "wide lfa_augmented", "--stop-stage", 8)
    wide, narrow = (DataDir.read(tmp_path / "data" / name)["wav.scp"] for name in ("augmented_16000", "augmented"))
    assert min(share_between(file, 4500, 8000) for file in wide.values()) > 1e-4
    assert {soundfile.info(file).samplerate for file in narrow.values()} == {8000}


def tone(hertz, seconds=1, rate=16000):
    return 0.3 * np.sin(2 * np.pi * hertz * np.arange(seconds * rate) / rate)


@pytest.fixture
def recorded(tmp_path):
    echo = np.zeros((8000, 2))
    echo[[800, 2400]] = [[0.9], [0.45]]
    for name in ("simulated_rirs/smallroom/Room001/Room001-00001", "real_rirs_isotropic_noises/air_type1_air_office"):
        write_audio(tmp_path / f"RIRS_NOISES/{name}.wav", echo, 16000)
    for name in ("pointsource_noises/noise-free-sound-0000", "real_rirs_isotropic_noises/RVB2014_type1_noise_room1_1"):
        write_audio(tmp_path / f"RIRS_NOISES/{name}.wav", tone(3800), 16000)
    for kind in ("music/fma", "noise/free-sound", "speech/us-gov"):
        write_audio(tmp_path / f"musan/{kind}/1.wav", tone(3800, 2, 44100), 44100)
    return tmp_path / "musan", tmp_path / "RIRS_NOISES"


def test_rooms_and_noises_are_told_apart_in_both_layouts(recorded):
    musan, rirs = recorded
    both = Recorded.find(rirs, rirs)
    assert len(both.rooms) == len(both.noises["noise"]) == 2 and all("Room" in f or "air_" in f for f in both.rooms)
    assert list(Recorded.find(musan, None).noises) == ["music", "noise", "speech"]
    direct, echo = np.argsort(-both.room(8000, np.random.default_rng(0)))[:2]
    assert direct < 10 and echo - direct == 800
    with pytest.raises(InputError, match="not a room's impulse response"):
        Recorded.find(None, musan).room(8000, np.random.default_rng(0))


def test_copies_get_the_recorded_noise(recorded, corpus, tmp_path):
    always = ["--set", "augment={noise_share=1, room_share=1, codec_share=0}", "--systems", "plda", "--stop-stage", 2]
    custom(corpus, tmp_path, *always, "--noises", recorded[0], "--rooms", recorded[1])
    for file in DataDir.read(tmp_path / "data/augmented")["wav.scp"].values():
        assert share_between(file, 3790, 3810) > 3 * share_between(file, 3820, 3840)


def test_imported_features_get_deltas_and_are_normalised_on_their_speech(tmp_path):
    time, is_speech = np.arange(100, dtype="float32"), np.arange(100) < 60
    (tmp_path / "utt2spk").write_text("u s\n")
    kaldiio.save_ark(str(tmp_path / "feats.ark"), {"u": np.stack([2 * time, time**2], axis=1)})
    kaldiio.save_ark(str(tmp_path / "vad.ark"), {"u": is_speech.astype("float32")})

    def made(settings):
        run("steps/make_feats.py", "--set", f"imported={settings}", tmp_path, tmp_path / "out")
        return kaldiio.load_scp(str(tmp_path / "out/feats.scp"))["u"]

    np.testing.assert_allclose(made("{deltas=2}")[50], [100, 2500, 2, 100, 0, 2], atol=1e-3)
    normalised = made('{deltas=1, normalise="cmvn"}')[is_speech]
    np.testing.assert_allclose([normalised.mean(axis=0), normalised.std(axis=0)], [[0] * 4, [1] * 4], atol=1e-4)


@pytest.mark.parametrize("method", ["z", "t", "zt", "tz", "s", "as"])
def test_a_matched_cohort_takes_out_each_pair_of_conditions_bias(method):
    rng, bias = np.random.default_rng(0), np.array([[3, -2], [0, 5]])
    models, tests, members = rng.integers(2, size=20), rng.integers(2, size=30), np.arange(400) % 2

    def impostors(first, second):
        return rng.normal(size=(len(first), len(second))) + bias[first][:, second]

    cohort = CohortScores(
        impostors(models, members), impostors(members, tests).T, impostors(members, members), np.arange(400) // 2
    )
    conditions = CohortConditions(("a", "b"), *(np.eye(2, dtype=bool)[each] for each in (models, tests, members)))
    model, test = np.indices((20, 30)).reshape(2, -1)
    trials = impostors(models, tests).ravel(), model, test, cohort, Norm(method, top=150)

    def spread_of_means(values):
        return np.ptp([values[2 * models[model] + tests[test] == pair].mean() for pair in range(4)])

    assert spread_of_means(normalise_matched(*trials, conditions)) < 0.4 < 1 < spread_of_means(normalise(*trials))


def test_matched_cohorts_are_a_setting_that_needs_the_conditions(corpus, finished, tmp_path):
    own, matched = copy_tables(corpus, tmp_path / "corpus"), ["--set", "norm.match_conditions=true"]
    assert "a case has no utt2cond" in custom(own, tmp_path, *matched)
    assert scores(tmp_path / "exp/scores/eval/lfa.txt") != scores(finished / "exp/scores/eval/lfa.txt")
    (own / "train/utt2cond").write_text((own / "train/utt2cond").read_text().replace(" gsm", " mobile"))
    assert "0 recordings in the condition gsm" in custom(own, tmp_path, *matched, fails=True)


def test_a_sparse_list_gets_the_scores_of_a_dense_one(tmp_path):
    rng, names = np.random.default_rng(0), [f"u{number:03d}" for number in range(700)]
    (tmp_path / "utt2spk").write_text("".join(f"{name} s{name[:3]}\n" for name in names))
    kaldiio.save_ark(str(tmp_path / "vectors.ark"), dict(zip(names, rng.normal(size=(700, 8)), strict=True)))
    model = np.append(np.arange(700), np.zeros(300, int))
    sparse = Trials(names, names, model, np.append(rng.permutation(700), np.arange(300)))
    dense = Trials(names, names, *np.hstack([[sparse.model, sparse.test], rng.integers(700, size=(2, 3000))]))
    assert is_sparse(sparse.model, sparse.test, 256, 256) and not is_sparse(dense.model, dense.test, 256, 256)
    run("steps/train_plda.py", tmp_path, tmp_path / "plda")
    for name, trials in (("sparse", sparse), ("dense", dense)):
        write_trials(listed := tmp_path / "lists" / name, trials)
        run("steps/score_plda.py", "--nj", 2, "--cohort", ".", "plda", ".", ".", listed, name, cwd=tmp_path)
        run("steps/normalize_scores.py", name, f"{name}/normed", cwd=tmp_path)
    found, expected = scores(tmp_path / "sparse/normed"), scores(tmp_path / "dense/normed")
    assert_same_scores({pair: expected[pair] for pair in sparse.pairs()}, found)


def test_the_likeness_of_rooms_is_that_of_a_models_nearest_recording():
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 4, 300)
    first, second = (rng.normal(size=(count, 9)).astype("float32") for count in (sizes.sum(), 5000))
    model, test = rng.integers(300, size=9000), rng.integers(5000, size=9000)
    own = np.split(first[:, 5:], np.cumsum(sizes))
    expected = np.array([(own[m] @ second[t, 5:]).max() for m, t in zip(model, test, strict=True)])
    found = TrialSides(Side(sizes, first), Side(np.ones(5000, int), second), model, test).same_room()
    np.testing.assert_allclose(found, (expected - CHANCE_LIKENESS).clip(0), atol=1e-5)


def test_a_sets_share_of_lfa_is_its_weight(finished, tmp_path):
    stats = finished / "exp/main/stats"

    def trained(out, weights, *folders, combine="scaled", **options):
        given = "--set", f'lfa={{rank=4, combine="{combine}", weights={{{weights}}}}}'
        return run("steps/train_lfa.py", *given, *folders, tmp_path / out, **options)

    def covariance(out):
        channels = read_model(tmp_path / out).system.model.channels
        return channels.T @ channels

    trained("alone", "", stats / "train", combine="pooled")
    trained("none", "Train=1, test=0", stats / "train", stats / "eval/test")
    np.testing.assert_allclose(covariance("none"), covariance("alone"), atol=1e-4)
    trained("little", "train=0.999999, test=0.000001", stats / "train", stats / "eval/test")
    np.testing.assert_allclose(covariance("little"), covariance("alone"), atol=1e-4)
    assert "would have no effect" in trained("ignored", "train=1", stats / "train", combine="pooled", fails=True)
