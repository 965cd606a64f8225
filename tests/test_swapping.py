"""A stage can be swapped, by a program or by hand, and the result is never stale or another system's."""

import re
import shutil
import subprocess

import kaldiio
import numpy as np
import pytest

import jfakit
from helpers import ROOT, SMALL, assert_same_scores, copy_tables, custom, data_dir, remade, run, scores, speech
from jfakit.files import store
from jfakit.files.datadir import DataDir

FINAL, LFA = "exp/scores/eval/final.txt", "exp/scores/eval/lfa.txt"
EXAMPLES = re.findall(
    r"```python\n(#!.*?)```\n\n```sh\n(.*?)\n```", (ROOT / "docs/extending.md").read_text(), re.DOTALL
)


def program(path, text):
    path.write_text(text)
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("number", range(3))
def test_the_manuals_swaps_run_as_written(number, corpus, tmp_path):
    """On the demo, with its corpus made small beforehand, and at the tests' sizes."""
    text, line = EXAMPLES[number]
    program(tmp_path / line.rpartition("/")[2], text)
    work = tmp_path / "work"
    shutil.copytree(corpus, work / "data/corpus", ignore=shutil.ignore_patterns("wav", ".stage"))
    words = [*line.split(), "--work", work, "--config", SMALL, "--systems", "lfa plda", "--nj", 1]
    output = run(*words, cwd=tmp_path)
    assert "No model is made" in output and not (work / "exp/model.npz").exists()
    found = scores(work / FINAL)
    same = np.array([model[:7] == test[:7] for model, test in found])
    assert np.mean((np.array(list(found.values())) > 0) == same) > 0.75
    assert remade(run(*words, "--stop-stage", 10, cwd=tmp_path)) == []


def test_a_swapped_program_reruns_when_it_or_its_inputs_change(corpus, finished, tmp_path):
    mine = program(tmp_path / "mine.sh", '#!/bin/sh\n[ $# = 2 ] && exec "$JFAKIT_STEP" "$@"\n')

    def rerun(*arguments, **options):
        return custom(corpus, tmp_path, "--swap", f"normalize_scores={mine}", *arguments, **options)

    rerun()
    assert_same_scores(finished / FINAL, tmp_path / FINAL)
    assert (tmp_path / "exp/model.npz").exists() and remade(rerun()) == []
    assert f"lfa.txt with {mine}" in rerun("--stop-stage", 8, "--set", "lfa.rank=2")
    program(mine, '#!/bin/sh\nhead -n 3 "$1/scores" >"$2"; exit 3\n')
    assert "failed with status 3" in rerun(fails=True) and "unfinished" in rerun("--stage", 9, fails=True)
    program(mine, '#!/bin/sh\ncp "$1/scores" "$2"\n')
    assert "No model is made" in rerun() and not (tmp_path / "exp/model.npz").exists()
    custom(corpus, tmp_path)
    assert_same_scores(finished / FINAL, tmp_path / FINAL)
    assert "had no effect" in custom(corpus, tmp_path, "--swap", f"train_lfa={mine}", fails=True)
    assert "no steps/train.py" in custom(corpus, tmp_path, "--swap", f"train={mine}", fails=True)


def test_a_swapped_fusion_is_not_packed_and_a_swapped_screening_keeps_the_labels(corpus, tmp_path):
    fusion = program(tmp_path / "fuse.sh", '#!/bin/sh\nexec "$JFAKIT_STEP" --set calibration.prior=0.1 "$@"\n')
    screening = program(tmp_path / "screen.sh", '#!/bin/sh\ncp "$1/wav.scp" "$2"\n')
    output = custom(corpus, tmp_path, "--swap", f"fuse_scores={fusion}", "--swap", f"screen_audio={screening}")
    assert "final.txt is not from jfakit's own step" in output and not (tmp_path / "exp/model.npz").exists()
    assert "gsm/room" in output


def test_a_hand_made_file_is_not_packed_and_does_not_outlive_its_inputs(corpus, finished, tmp_path):
    custom(corpus, tmp_path)
    (tmp_path / LFA).write_text("".join(f"{a} {b} {2 * value}\n" for (a, b), value in scores(finished / LFA).items()))
    output = custom(corpus, tmp_path)
    assert "using yours" in output and "No model is made" in output and not (tmp_path / "exp/model.npz").exists()
    for _ in range(2):
        stopped = custom(corpus, tmp_path, "--set", "lfa.rank=2", fails=True)
        assert f"touch {tmp_path / LFA}" in stopped and f"rm {tmp_path / LFA}" in stopped and "Report:" not in stopped
    (tmp_path / LFA).touch()
    assert "using yours" in custom(corpus, tmp_path, "--set", "lfa.rank=2", "--stop-stage", 8)
    (tmp_path / LFA).unlink()

    folder = tmp_path / "exp/main/feats/eval/test"
    everything = {name: np.ones_like(vad) for name, vad in kaldiio.load_scp(str(folder / "vad.scp")).items()}
    kaldiio.save_ark(str(folder / "mine.ark"), everything, scp=str(folder / "vad.scp"))
    assert "jfakit's own steps give" in custom(corpus, tmp_path) and not (tmp_path / "exp/model.npz").exists()
    assert "features.sample_rate changed" in custom(corpus, tmp_path, "--set", "features.sample_rate=16000", fails=True)


def test_a_swap_of_the_quality_measures_or_of_eval_alone_is_not_packed(corpus, tmp_path):
    quality = program(
        tmp_path / "quality.py",
        "#!/usr/bin/env python3\nimport kaldiio, os, subprocess, sys\nout = sys.argv[2]\n"
        "subprocess.run([os.environ['JFAKIT_STEP'], *sys.argv[1:]], check=True)\n"
        "doubled = {name: 2 * row for name, row in kaldiio.load_scp(f'{out}/quality.scp').items()}\n"
        "kaldiio.save_ark(f'{out}/mine.ark', doubled, scp=f'{out}/quality.scp')\n",
    )
    assert "measures of quality are not jfakit's" in custom(corpus, tmp_path, "--swap", f"measure_quality={quality}")
    with_dev = copy_tables(corpus, tmp_path / "corpus")
    shutil.copytree(with_dev / "eval", with_dev / "dev")
    raw = program(
        tmp_path / "raw.sh", '#!/bin/sh\ncase $1 in */eval) cp "$1/scores" "$2";; *) "$JFAKIT_STEP" "$@";; esac\n'
    )
    assert "jfakit's own steps give" in custom(with_dev, tmp_path, "--swap", f"normalize_scores={raw}")
    assert not (tmp_path / "exp/model.npz").exists()


def test_a_link_in_a_steps_place_is_not_taken_for_its_target(corpus, finished, tmp_path):
    custom(corpus, tmp_path, "--stop-stage", 8)
    (precious := tmp_path / "precious.txt").write_text(text := (finished / LFA).read_text() + "\n")
    (tmp_path / LFA).unlink()
    (tmp_path / LFA).symlink_to(precious)
    assert "precious" not in custom(corpus, tmp_path, "--stop-stage", 10)
    assert f"rm {tmp_path / LFA}" in custom(corpus, tmp_path, "--set", "norm.method=z", fails=True)
    (tmp_path / LFA).unlink()
    link = program(tmp_path / "link.sh", '#!/bin/sh\nln -s "$1/scores" "$2"\n')
    custom(corpus, tmp_path, "--stop-stage", 8, "--swap", f"normalize_scores={link}")
    custom(corpus, tmp_path, "--stop-stage", 8)
    assert_same_scores(finished / LFA, tmp_path / LFA)
    assert precious.read_text() == text


def test_a_users_program_hears_the_segments(tmp_path):
    data = data_dir(tmp_path, {"a-1": (samples := speech(4))})
    (data / "segments").write_text("a-x a-1 0 1\na-y a-1 2.5 4\n")
    (data / "utt2spk").write_text("a-x a\na-y a\n")
    found = dict(jfakit.read_utterances(data, 8000))
    np.testing.assert_allclose(found["a-y"], samples[20000:32000], atol=1e-4)
    assert len(found["a-x"]) == 8000


def test_an_edited_report_and_damaged_files_are_set_aside_and_made_again(corpus, finished, tmp_path):
    custom(corpus, tmp_path)
    table, model, archive = (
        tmp_path / "exp" / name for name in ("results.csv", "model.npz", "main/stats/train/first.1.ark")
    )
    whole = {file: file.read_bytes() for file in (table, model, archive)}
    table.write_bytes(saved := whole[table].replace(b",", b";"))
    for file in (model, archive):
        file.write_bytes(whole[file][:1000])
    assert "using yours" not in custom(corpus, tmp_path)
    assert all(file.read_bytes() == data for file, data in whole.items())
    assert (tmp_path / "exp/.backup/results.csv").read_bytes() == saved


def test_a_systems_scores_do_not_depend_on_which_others_run(corpus, tmp_path):
    (tmp_path / "more.toml").write_text(
        "[system]\n"
        'plain = { kind = "plda" }\n'
        'short = { kind = "plda", augmented = true, ivector.rank = 10 }\n'
        'narrow = { kind = "lfa", features.high_hz = 2500 }\n'
        'small = { kind = "lfa", ubm.gaussians = 8 }\n'
    )
    options = "--config", tmp_path / "more.toml", "--stop-stage", 8
    custom(corpus, tmp_path / "all", *options, "--systems", (names := "lfa plda plain short narrow small"))
    together = {name: scores(tmp_path / f"all/exp/scores/eval/{name}.txt") for name in names.split()}
    assert len({tuple(found.values()) for found in together.values()}) == len(together)
    for chosen in ("plain narrow", "short small"):
        custom(corpus, tmp_path / "some", *options, "--systems", chosen)
        files = list((tmp_path / "some/exp/scores/eval").glob("*.txt"))
        assert sorted(file.stem for file in files) == sorted(chosen.split())
        for file in files:
            assert_same_scores(together[file.stem], file)


@pytest.mark.parametrize(
    "key",
    [
        "system.plda.lfa.rank=3",
        "system.plda.scoring.reverse=true",
        "system.lfa.ivector.rank=3",
        "system.lfa.norm.top=30",
        "system.lfa.augment.seconds=3",
        "stream.main.calibration.prior=0.1",
        "stream.mian.ubm.gaussians=4",
        "system.lfaa.lfa.rank=3",
    ],
)
def test_a_key_without_effect_is_an_error(key, corpus, tmp_path):
    output = custom(corpus, tmp_path, "--systems", "lfa plda", "--set", key, fails=True)
    assert f"{key.partition('=')[0]} would have no effect" in output or "no kind of system 'lfaa'" in output


def test_the_model_scores_audio_as_the_recipe_did(demo, tmp_path):
    part = demo / "data/eval"
    run("steps/score_model.py", demo / "exp/model.npz", part / "enroll", part / "test", part / "trials", tmp_path)
    for name in ("lfa.txt", "plda.txt"):
        assert_same_scores(demo / "exp/scores/eval" / name, tmp_path / name, 5e-3)
    ours, held_out = (list(scores(file).values()) for file in (tmp_path / "final.txt", demo / FINAL))
    assert np.corrcoef(ours, held_out)[0, 1] > 0.97


def test_a_step_alone_has_the_recipes_defaults(demo, tmp_path):
    vectors, trials = demo / "exp/main/ivectors", demo / "data/eval/trials"
    run("steps/train_plda.py", vectors / "train", vectors / "augmented", tmp_path / "plda")
    sides = vectors / "eval/enroll", vectors / "eval/test"
    run("steps/score_plda.py", "--cohort", vectors / "train", tmp_path / "plda", *sides, trials, tmp_path / "raw")
    run("steps/normalize_scores.py", tmp_path / "raw", tmp_path / "plda.txt")
    assert_same_scores(demo / "exp/scores/eval/plda.txt", tmp_path / "plda.txt")
    run("steps/make_feats.py", demo / "data/eval/test", tmp_path / "feats")
    assert (tmp_path / "feats/feats.1.ark").read_bytes() == (demo / "exp/main/feats/eval/test/feats.1.ark").read_bytes()


def test_a_copied_recipe_has_its_own_config_and_systems(corpus, tmp_path):
    run("jfakit", "new", tmp_path)
    mine = shutil.copytree(tmp_path / "egs/custom", tmp_path / "egs/mine", symlinks=True)
    (tmp_path / "egs/custom/conf/default.toml").write_text("no_such_setting = 1\n")
    (mine / "conf/default.toml").write_text((ROOT / SMALL).read_text().replace('["lfa"]', '["angle"]'))
    (mine / "local/systems").mkdir(parents=True)
    shutil.copy(ROOT / "local/systems/cosine.py", mine / "local/systems/angle.py")
    run(mine / "run.sh", "--corpus", corpus, "--nj", 1)
    assert (mine / "exp/scores/eval/angle.txt").exists() and (mine / "exp/model.npz").exists()


def test_a_work_directory_of_format_1_gives_the_same_scores(corpus, tmp_path):
    released = subprocess.run(["git", "-C", ROOT, "archive", "eea23ee"], capture_output=True, check=False)
    if released.returncode:
        pytest.skip("the first release is not in this checkout's history")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=released.stdout, check=True)
    options = (
        "--corpus",
        corpus,
        "--work",
        tmp_path,
        "--config",
        SMALL,
        "--systems",
        "lfa plda",
    )
    run(tmp_path / "egs/custom/run.sh", *options, env={"PYTHONPATH": ""})
    before = {name: scores(tmp_path / f"exp/scores/eval/{name}.txt") for name in ("lfa", "plda")}
    part = tmp_path / "data/eval"
    run(
        "steps/score_model.py",
        tmp_path / "exp/model.npz",
        part / "enroll",
        part / "test",
        part / "trials",
        tmp_path / "old",
    )
    as_released = "--set", "system.plda.norm.cohort=1000"  # the changelog's upgrade step
    for stage in (11, 8, 5):
        assert "No model" not in run("egs/custom/run.sh", *options, "--stage", stage, *as_released)
    for name, expected in before.items():
        assert_same_scores(expected, tmp_path / f"exp/scores/eval/{name}.txt")
        assert_same_scores(expected, tmp_path / f"old/{name}.txt", 5e-3)


def test_a_system_that_scores_in_place_gets_the_same_cohort_scores(finished, tmp_path):
    text, plain = (ROOT / "local/systems/cosine.py").read_text(), 'return models["vectors"] @ tests["vectors"].T'
    in_place = 'models["vectors"] *= 2; tests["vectors"] *= 0.5; ' + plain
    (tmp_path / "systems").mkdir()
    (tmp_path / "systems/cosine.py").write_text(text.replace(plain, in_place))
    assert plain in text
    stats, vectors, found = finished / "exp/main/stats", tmp_path / "vectors", []
    run("steps/train_ivector.py", stats / "train", tmp_path / "extractor")
    for name in ("train", "eval/enroll", "eval/test"):
        run("steps/extract_vectors.py", tmp_path / "extractor", stats / name, vectors / name)
    data, cohort = DataDir.read(vectors / "train"), tmp_path / "cohort"  # which is to fill more than one block
    copies = {f"{name}-{copy}": name for name in data.utterances for copy in range(300 // len(data.utterances) + 1)}
    tables = {table: {new: data[table][old] for new, old in copies.items()} for table in ("utt2spk", "vectors.scp")}
    DataDir(tables).write(cohort)
    shutil.copy(vectors / "train/origin.npz", cohort)
    for number, folder in enumerate((ROOT / "local/systems", tmp_path / "systems")):
        model, out, env = tmp_path / f"model{number}", tmp_path / f"out{number}", {"JFAKIT_SYSTEMS": str(folder)}
        run("steps/train_system.py", "--system", "cosine", vectors / "train", model, env=env)
        sides = vectors / "eval/enroll", vectors / "eval/test", finished / "data/eval/trials"
        run("steps/score_system.py", "--cohort", cohort, model, *sides, out, env=env)
        found.append(store.load(out / "cohort.npz", jfakit.NamedCohortScores))
    assert store.digest(found[0]) == store.digest(found[1])
