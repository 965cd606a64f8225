"""Reruns, swapped outputs and interruptions: never a stale or partial result."""

import hashlib
import os
import random
import resource
import shutil
import signal
import subprocess
import time
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from helpers import (
    ENVIRONMENT,
    ROOT,
    SMALL,
    assert_same_scores,
    command,
    copy_tables,
    custom,
    data_dir,
    remade,
    run,
    speech,
)
from jfakit.audio.channels import write_audio
from jfakit.audio.read import resample
from jfakit.files import store
from jfakit.files.datadir import DataDir
from jfakit.runner import digests
from jfakit.runner.origins import read_model
from jfakit.runner.shelf import Shelf, taken
from jfakit.runner.stored import Stored

FINAL, LFA = "exp/scores/eval/final.txt", "exp/scores/eval/lfa.txt"


def start(program, *arguments):
    """As from a terminal: a test run that is itself in the background would pass on an ignored SIGINT."""
    return subprocess.Popen(
        command(program, *arguments),
        env=ENVIRONMENT,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_a_rerun_redoes_exactly_what_depends_on_a_change(corpus, tmp_path):
    own, work = copy_tables(corpus, tmp_path / "my corpus"), tmp_path / "my wörk"
    scp = own / "eval/test/wav.scp"
    audio = Path(shutil.copy(original := scp.read_text().split()[1], tmp_path / "copy.wav"))
    scp.write_text(scp.read_text().replace(original, str(audio)))

    def rerun(*arguments, **options):
        return custom(own, work, "--stop-stage", 8, *arguments, **options)

    assert "Stage 1 has not finished: run with --stage 1" in rerun("--stage", 5, fails=True)
    assert len(remade(rerun())) == 20
    assert remade(rerun()) == []
    assert remade(rerun("--stage", 8)) == ["score_system", "normalize_scores"]
    assert (
        "ubm.gaussians" in (stale := rerun("--stage", 7, "--set", "ubm.gaussians=8", fails=True))
        and "Run with --stage 4" in stale
    )
    write_audio(audio, speech(5), 8000)
    changed = rerun()
    assert remade(changed) == [
        "import_corpus",
        "screen_audio",
        "make_feats",
        "measure_quality",
        "compute_stats",
        "score_system",
        "normalize_scores",
    ]
    assert "feats/eval/test\n" in changed
    assert remade(rerun("--set", "norm.method=s")) == ["normalize_scores"]

    run("steps/train_ubm.py", "--set", "ubm.gaussians=4", work / "exp/main/feats/train", tmp_path / "mine")
    run("steps/convert_model.py", tmp_path / "mine", tmp_path / "converted")
    shutil.copy(tmp_path / "converted/kaldi.dubm", work / "exp/main/ubm/final.dubm")
    swapped = rerun("--stage", 4)
    assert "using yours" in swapped and remade(swapped)[:4] == ["compute_stats"] * 3 + ["train_system"]
    assert read_model(work / "exp/systems/lfa/model").origin.ubm.size == 4


def test_changed_code_is_a_change_and_a_comment_is_none(finished, tmp_path):
    program = Path(shutil.copy(Path(__file__).parents[1] / "utils/copy_trials.py", tmp_path))
    arguments = program, finished / "data/eval/trials", tmp_path / "trials"
    assert remade(run(*arguments)) and not remade(run(*arguments))
    program.write_text(program.read_text().replace("Rewrites", "Writes") + "# edited\n")
    assert not remade(run(*arguments))
    program.write_text(program.read_text() + "EDITED = True\n")
    assert remade(run(*arguments))


@pytest.mark.parametrize("text", ['x = "a # {}"', "x = 'it\\'s # {}'", 'x = """\n# {}\n"""', 'x = """a""" + "{}"  # "'])
def test_a_hash_sign_in_a_string_is_no_comment(text, tmp_path):
    for version in "12":
        (tmp_path / version).write_text(text.format(version))
    assert digests._meaning(str(tmp_path / "1")) != digests._meaning(str(tmp_path / "2"))


def test_a_users_files_are_never_overwritten(tmp_path):
    folder, out = data_dir(tmp_path / "data", {"a-1": speech()}), tmp_path / "out"
    assert "both an input and OUT" in run("steps/make_feats.py", folder, folder, fails=True)
    out.mkdir()
    for name in ("notes", "utt2spk", "feats.scp"):
        (out / name).write_text("mine")
    assert "was not written by this step" in run("steps/make_feats.py", folder, out, fails=True)
    (out / "feats.scp").unlink()
    run("steps/make_feats.py", folder, out)
    assert (out / "notes").read_text() == (out / ".backup/utt2spk").read_text() == "mine"


def test_twenty_kills_and_a_full_disk_change_no_score(corpus, finished, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    assert "Free some disk space" in custom(corpus, tmp_path, fails=True, preexec_fn=small_disk)
    rng, interrupted = random.Random(0), []
    arguments = command("egs/custom/run.sh", "--corpus", corpus, "--work", tmp_path, "--config", SMALL, "--nj", 2)
    options = {"env": ENVIRONMENT, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    for kill in range(20):
        with subprocess.Popen(arguments, start_new_session=True, **options) as process:
            making = (line for line in process.stdout if ": making " in line)
            interrupted += remade(next(islice(making, 1 + kill % 2, None)))
            time.sleep(rng.uniform(0, 0.1))
            os.killpg(process.pid, signal.SIGKILL)
        assert process.returncode == -signal.SIGKILL
        if (tmp_path / "exp/systems/lfa/eval/scores").exists():  # the next run must have steps to be killed in
            for folder in ("systems", "scores"):
                shutil.rmtree(tmp_path / "exp" / folder, ignore_errors=True)
    assert len(set(interrupted)) > 4
    custom(corpus, tmp_path)
    assert_same_scores(finished / FINAL, tmp_path / FINAL)


def test_long_em_resumes_from_its_last_iteration(finished, tmp_path):
    arguments = "--set", "ubm.gaussians=64", "--set", "ubm.final_iterations=100", finished / "exp/main/feats/train"
    run("steps/train_ubm.py", *arguments, tmp_path / "whole")
    checkpoint = tmp_path / "cut/.stage/scratch" / f"{hashlib.sha1(b'UBM on all frames').hexdigest()}.npz"
    with start("steps/train_ubm.py", *arguments, tmp_path / "cut") as process:
        wait_until(checkpoint.exists)
        process.kill()
    assert "UBM on all frames: resuming after iteration" in run("steps/train_ubm.py", *arguments, tmp_path / "cut")
    assert store.digest(read_model(tmp_path / "cut")) == store.digest(read_model(tmp_path / "whole"))


def test_two_runs_at_once_with_any_nj_give_the_same_scores(corpus, finished, tmp_path):
    runs = [
        start(
            "egs/custom/run.sh",
            "--corpus",
            corpus,
            "--work",
            tmp_path,
            "--config",
            SMALL,
            "--stop-stage",
            9,
            "--nj",
            jobs,
        )
        for jobs in (3, 2)
    ]
    assert [process.wait() for process in runs] == [0, 0]
    assert_same_scores(finished / FINAL, tmp_path / FINAL, 1e-6)


@pytest.mark.parametrize("how", ["Ctrl-C", "SIGKILL to the parent"])
def test_no_worker_is_left_behind(tmp_path, how):
    import psutil

    folder = data_dir(
        tmp_path / "data", {f"a-{n}": f"touch {tmp_path}/started{n}; sleep 2; false |" for n in range(40)}
    )
    with start("steps/make_feats.py", "--nj", 2, folder, tmp_path / "out") as process:
        wait_until(lambda: len(list(tmp_path.glob("started*"))) == 2)
        workers = psutil.Process(process.pid).children()
        os.killpg(process.pid, signal.SIGINT) if how == "Ctrl-C" else process.kill()
    wait_until(lambda: not any(worker.is_running() and worker.status() != "zombie" for worker in workers))
    assert len(workers) == 2 and process.returncode == (130 if how == "Ctrl-C" else -9)
    assert not (tmp_path / "out/feats.scp").exists()


def test_models_and_data_of_different_origins_are_refused(finished, corpus, tmp_path):
    exp, test = finished / "exp", corpus / "eval/test"
    run(
        "steps/make_feats.py",
        "--set",
        "features.window=povey",
        "--set",
        "features.cepstra=[20,20]",
        test,
        tmp_path / "other",
    )
    assert "different front ends: features.window" in run(
        "steps/compute_stats.py", exp / "main/ubm", tmp_path / "other", tmp_path / "x", fails=True
    )
    run("steps/train_ubm.py", "--set", "ubm.gaussians=16", exp / "main/feats/train", tmp_path / "ubm")
    sides = exp / "main/stats/eval/enroll", exp / "main/stats/eval/test", corpus / "eval/trials"
    assert "different UBMs" in run("steps/score_gmm.py", tmp_path / "ubm", *sides, tmp_path / "x", fails=True)
    run("steps/convert_model.py", tmp_path / "ubm", tmp_path / "foreign")
    assert "have 42" in run(
        "steps/compute_stats.py", tmp_path / "foreign/alize.gmm", tmp_path / "other", tmp_path / "x", fails=True
    )
    run("steps/compute_stats.py", exp / "main/ubm", test, tmp_path / "stats")
    assert "Run steps/make_feats.py first" in run("steps/train_ubm.py", tmp_path / "stats", tmp_path / "x", fails=True)


def test_features_that_are_not_finite_are_named(tmp_path):
    (tmp_path / "feats.ark").write_text("a [\n 1 2\n 3 4 ]\nb [\n 1 nan\n 3 4 ]\n")
    (tmp_path / "utt2spk").write_text("a s\nb s\n")
    assert "b has values that are not finite" in run("steps/train_ubm.py", tmp_path, tmp_path / "ubm", fails=True)


def test_a_failed_publication_is_never_read(finished, tmp_path):
    run("utils/subset_data_dir.py", finished / "exp/main/feats/train", tmp_path / "feats")
    (tmp_path / "feats/.stage/record.json").write_text('{"publishing": true, "files": {"utt2spk": ""}}')
    assert "missing or unfinished" in run("steps/train_ubm.py", tmp_path / "feats", tmp_path / "ubm", fails=True)
    assert remade(run("utils/subset_data_dir.py", finished / "exp/main/feats/train", tmp_path / "feats"))


def test_another_copy_of_jfakit_is_held_to_its_own_code(tmp_path):
    (tmp_path / "trials").write_text("a x target\na y nontarget\n")
    (tmp_path / "scores").write_text("a x 1\na y 0\n")
    steps = shutil.copytree(ROOT / "steps", tmp_path / "steps", ignore=shutil.ignore_patterns("__pycache__"))
    arguments = tmp_path / "trials", tmp_path / "scores", tmp_path / "out"
    assert remade(run("steps/evaluate.py", *arguments)) and not remade(run(steps / "evaluate.py", *arguments))
    with (steps / "jfakit/scoring/metrics.py").open("a") as file:
        file.write("CHANGED = True\n")
    assert remade(run(steps / "evaluate.py", *arguments))


def test_a_step_is_not_even_started_until_a_file_that_it_looked_at_is_touched(tmp_path):
    (real := tmp_path / "real").mkdir()
    for name in ("a", "b"):
        data_dir(real / name, {f"{name}-1": speech()})
    (link := tmp_path / "data").symlink_to(real / "a")
    (config := tmp_path / "my.toml").write_text("")
    (tmp_path / "sitecustomize.py").write_text("import sys\nif 'make_feats' in sys.argv[0]: print('started')")
    step = command("steps/make_feats.py", "--config", config, link, tmp_path / "out")
    (wrapper := tmp_path / "wrapper.py").write_text(f"import subprocess; print('wrapped'); subprocess.run({step!r})")

    def said(*words):
        call = [step[0], "-m", "jfakit.runner.together", tmp_path / "notes", *(words or step)]
        paths = {"PYTHONPATH": f"{tmp_path}:{ENVIRONMENT['PYTHONPATH']}"}
        found = subprocess.run(call, env=ENVIRONMENT | paths, capture_output=True, text=True, check=True)
        return found.stdout.split() + remade(found.stderr)

    def relink():
        link.unlink()
        link.symlink_to(real / "b")

    for change, is_remade in (
        (lambda: None, True),
        (config.touch, False),
        (lambda: config.write_text("[features]\npitch = true"), True),
        (lambda: write_audio(Path((link / "wav.scp").read_text().split()[1]), speech(4), 8000), True),
        (lambda: (link / "utt2cond").write_text("a-1 gsm"), True),
        ((tmp_path / "out/feats.scp").unlink, True),
        (relink, True),
    ):
        change()
        assert said() == ["started"] + ["make_feats"] * is_remade and said() == []
    assert said(step[0], wrapper) == said(step[0], wrapper) and "wrapped" in said(step[0], wrapper)


def test_joined_calls_share_a_pass_and_each_gives_what_it_would_alone(tmp_path):
    """The wide stream cannot use the narrowband recording, which the others still get."""
    folder = data_dir(tmp_path / "data", {f"s-{take}": speech(5, 1, take) for take in range(4)} | {"s-narrow": "n.wav"})
    for take in range(4):
        write_audio(folder / f"{take}.wav", resample(speech(5, 1, take), 8000, 16000), 16000)
    write_audio(folder / "n.wav", speech(5), 8000)
    wide = "--set", "features={sample_rate=16000, high_hz=7000}"
    streams = {"main": ("--stream", "main"), "prosody": ("--stream", "prosody"), "source": ("--stream", "source")}
    streams |= {"wide": wide, "low": ("--set", "features.sample_rate=16000")}

    def calls(out):
        return [(*options, tmp_path / name, folder, tmp_path / out / name) for name, options in streams.items()]

    def joined(each):
        return [word for call in each for word in ("--and", *call)][1:]

    small = "--set", "ubm.gaussians=4"
    run("steps/train_ubm.py", *joined((*options, *small, folder, tmp_path / name) for name, options in streams.items()))
    for call in calls("alone"):
        run("steps/compute_stats.py", *call)
    run("steps/compute_stats.py", *joined(calls("together")))
    for name in streams:
        alone, together = (DataDir.read(tmp_path / out / name) for out in ("alone", "together"))
        assert together.utterances == alone.utterances and ("s-narrow" in together["skipped"]) == (name == "wide")
        assert np.array_equal(*(Stored.of(each, each.utterances).stack("first.scp") for each in (alone, together)))
    (tmp_path / "together/source/first.scp").unlink()
    assert remade(run("steps/compute_stats.py", *joined(calls("together")))) == ["compute_stats"]
    failing = (tmp_path / "main", folder, tmp_path / "kept"), (tmp_path / "wide", tmp_path / "main", tmp_path / "lost")
    run("steps/compute_stats.py", *joined(failing), fails=True)
    assert (tmp_path / "kept/first.scp").exists()
    assert "the same OUT" in run("steps/compute_stats.py", *joined(calls("alone")[:1] * 2), fails=True)


def test_a_shelf_gives_back_copies_from_memory_or_disk(tmp_path):
    small, large = np.arange(6.0).reshape(3, 2), np.arange(60.0).reshape(30, 2)
    held, filed = map(Shelf(tmp_path, small.nbytes).put, (small.copy(), large))
    assert list(tmp_path.iterdir()) == [filed]
    for shelved, array in ((held, small), (filed, large)):
        taken(shelved)[:] = 0
        assert np.array_equal(taken(shelved), array) and np.array_equal(taken(shelved, slice(1, 3)), array[1:3])
