import subprocess

import pytest
from distributed import Client, LocalCluster

from helpers import ENVIRONMENT, SMALL, assert_same_scores, command, data_dir, run, speech
from jfakit.runner.cluster import queue_cluster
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
    import psutil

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
    with queue_cluster(
        [kind, "--queue", "long", "--mem", "8GB", "--directive=--qos=low", "--host", "127.0.0.1"], 0, tmp_path
    ) as cluster:
        assert all(line in cluster.job_script() for line in [*lines, "tls://127.0.0.1"])
