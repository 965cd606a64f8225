import fcntl
import os

import pytest
from hypothesis import HealthCheck, settings

from helpers import custom, run

settings.register_profile(
    "seeded", derandomize=True, database=None, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """shared(name, build): a folder that is built once, also across pytest-xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def folder(name, build):
        with (base / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (base / f"{name}.done").exists():
                build(base / name)
                (base / f"{name}.done").touch()
        return base / name

    return folder


@pytest.fixture(scope="session")
def corpus(shared):
    return shared(
        "corpus", lambda out: run("egs/demo/local/synthesise.py", "--train-speakers", 16, "--eval-speakers", 8, out)
    )


@pytest.fixture(scope="session")
def finished(shared, corpus):
    """The work directory of an undisturbed run on `corpus`."""
    return shared("finished", lambda work: custom(corpus, work))


@pytest.fixture(scope="session")
def demo(shared):
    def build(work):
        work.mkdir(exist_ok=True)
        (work / "output").write_text(run("egs/demo/run.sh", "--work", ".", "--nj", 2, cwd=work))

    return shared("demo", build)
