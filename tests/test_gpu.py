import pytest

from helpers import assert_same_scores, custom, run
from jfakit.backend import device_namespace
from jfakit.errors import InputError


def has_gpu():
    try:
        return bool(device_namespace("cuda"))
    except InputError:
        return False


@pytest.mark.skipif(not has_gpu(), reason="needs CuPy and a GPU")
@pytest.mark.parametrize("scoring", ["linear", "frames"])
def test_cuda_gives_the_cpus_scores(corpus, tmp_path, scoring):
    systems = ["lfa", "jfa", "svm", "plda"]
    for device in ("cpu", "cuda"):
        custom(
            corpus,
            tmp_path / device,
            "--device",
            device,
            "--systems",
            " ".join(systems),
            "--stop-stage",
            8,
            "--set",
            f"scoring.method={scoring}",
        )
    for name in systems:
        assert_same_scores(*(tmp_path / device / f"exp/scores/eval/{name}.txt" for device in ("cpu", "cuda")), 2e-2)


@pytest.mark.skipif(has_gpu(), reason="there is a GPU")
def test_without_a_gpu_cuda_is_refused(finished, tmp_path):
    assert "needs a GPU and CuPy" in run(
        "steps/train_lfa.py", "--device", "cuda", finished / "exp/main/stats/train", tmp_path, fails=True
    )
