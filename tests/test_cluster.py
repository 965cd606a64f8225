import os
import signal
import subprocess
from dataclasses import dataclass

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

from helpers import ENVIRONMENT, SMALL, assert_same_scores, command, data_dir, run, speech
from jfakit.devices import spans
from jfakit.runner.executor import Executor
from jfakit.runner.keeper import job_for
from jfakit.sums import summed
from test_runner import wait_until


@pytest.fixture(scope="module")
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "env": {"PYTHONPATH": ENVIRONMENT["PYTHONPATH"]},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


def tasks_done(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def test_a_recipe_on_dask_matches_the_local_run_though_a_worker_is_killed(client, corpus, finished, tmp_path):
    workers = client.run(lambda: psutil.Process().pid)
    arguments = command(
        "egs/custom/run.sh", "--corpus", corpus, "--work", tmp_path, "--config", SMALL, "--stop-stage", 9
    )
    with subprocess.Popen(
        arguments, env=ENVIRONMENT | {"JFAKIT_CMD": client.scheduler.address}, stderr=subprocess.PIPE, text=True
    ) as process:
        log = tmp_path / "exp/main/ubm/log/train_ubm.log"
        wait_until(lambda: log.exists() and "iteration" in log.read_text())
        assert min(tasks_done(client).values()) > 0
        psutil.Process(next(iter(workers.values()))).kill()
        errors = process.stderr.read()
    assert process.returncode == 0, errors
    assert_same_scores(finished / "exp/scores/eval/final.txt", tmp_path / "exp/scores/eval/final.txt", 1e-6)


def test_a_workers_error_reaches_the_user_as_a_message(client, tmp_path):
    folder = data_dir(tmp_path / "data", {"a-1": speech(), "a-2": "false |"})
    assert "wav.scp:2" in run(
        "steps/make_feats.py", folder, tmp_path / "out", fails=True, env={"JFAKIT_CMD": client.scheduler.address}
    )


@pytest.mark.parametrize(
    ("kind", "lines"),
    [("slurm", ["#SBATCH -p long", "#SBATCH --mem=8G", "#SBATCH --qos=low"]), ("sge", ["#$ -q long", "#$ --qos=low"])],
)
def test_a_queue_line_becomes_a_job_script(kind, lines, tmp_path):
    words = [kind, "--queue", "long", "--mem", "8GB", "--directive=--qos=low"]
    script = job_for(words, "worker1", "tls://127.0.0.1:1", tmp_path, tmp_path).job_script()
    assert all(line in script for line in [*lines, "tls://127.0.0.1", "key.pem", f"cd {os.getcwd()}"])


@dataclass
class Sums:
    values: np.ndarray


@pytest.mark.parametrize("count", [1, 3, 4, 5, 16, 17, 70])
def test_a_sum_is_the_same_whichever_branches_are_added_first(count):
    values = np.random.default_rng(count).normal(size=(count, 50)).astype("float32")
    parts = [Sums(row.copy()) for row in values]
    whole = summed(parts).values
    for size in (4, 16, 64):
        np.testing.assert_array_equal(summed(summed(parts[part]) for part in spans(count, size)).values, whole)
    np.testing.assert_array_equal([part.values for part in parts], values)
    np.testing.assert_allclose(whole, values.sum(axis=0, dtype=float), atol=1e-5)


def test_workers_send_a_few_sums_however_many_the_shards(client):
    def sums(seed):
        from jfakit.gmm.mixture import Moments

        return Moments(np.random.default_rng(seed).normal(size=9).astype("float32"), 0.1 * seed, 1)

    before = sum(tasks_done(client).values())
    with Executor(2, client.scheduler.address) as executor:
        total = executor.total(sums, range(500))
    assert sum(tasks_done(client).values()) - before <= 9 and total.frames == 500
    np.testing.assert_array_equal(total.sums, Executor(1).total(sums, range(500)).sums)


@pytest.fixture
def slurm(tmp_path):
    """A queue that runs each job here, until a file named `closed` makes it refuse them."""
    programs = {
        "sbatch": f"[ ! -e {tmp_path}/closed ] || {{ echo over the quota >&2; exit 1; }}\n"
        f'bash "$1" >/dev/null 2>&1 </dev/null &\necho $! | tee -a {tmp_path}/jobs',
        "scancel": "kill -KILL $(cat /proc/$1/task/$1/children)",
    }
    for name, text in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    return ENVIRONMENT | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "JFAKIT_CMD": "slurm --host 127.0.0.1"}


def workers_of(folder):
    jobs = [psutil.Process(pid) for pid in map(int, (folder / "jobs").read_text().split()) if psutil.pid_exists(pid)]
    return [worker for job in jobs for worker in job.children()]


@pytest.mark.parametrize("closes", [False, True])
def test_a_recipe_keeps_its_jobs_and_replaces_lost_ones_or_stops(slurm, corpus, finished, tmp_path, closes):
    arguments = "--corpus", corpus, "--work", tmp_path, "--config", SMALL, "--stop-stage", 9, "--nj", 2
    with subprocess.Popen(
        command("egs/custom/run.sh", *arguments), env=slurm, stderr=subprocess.PIPE, text=True
    ) as process:
        wait_until(lambda: (tmp_path / "exp/main/feats/train/feats.scp").exists())
        if closes:
            (tmp_path / "closed").touch()
        for worker, ending in zip(workers_of(tmp_path), (signal.SIGTERM, signal.SIGKILL), strict=True):
            worker.send_signal(ending)
        errors = process.stderr.read()
    assert "Traceback" not in errors and process.returncode == closes, errors
    if closes:
        assert "no worker can be had: sbatch failed: over the quota" in errors
    else:
        assert len((tmp_path / "jobs").read_text().split()) == 4
        assert_same_scores(finished / "exp/scores/eval/final.txt", tmp_path / "exp/scores/eval/final.txt", 1e-6)
    wait_until(lambda: not workers_of(tmp_path))
    assert not list(tmp_path.rglob("*.pem"))


def test_a_step_stops_when_its_scheduler_has_no_workers(tmp_path):
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        waits = {"JFAKIT_CMD": f"{cluster.scheduler_address} --wait 0.02"}
        folder = data_dir(tmp_path / "data", {"a-1": speech()})
        assert "no worker for 0.02 minutes" in run(
            "steps/make_feats.py", folder, tmp_path / "out", fails=True, env=waits
        )
