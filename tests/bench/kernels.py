"""Times each kernel beside its peers, one thread each, and prints a table. Usage: kernels.py WORK [FILTER]"""

import json
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import workloads as w

ALIZE_TOP10, ALIZE_GFLOPS = 272, 106  # its stated trials/s, and the product rate of the machine that gave it
SUPERVECTOR = w.GAUSSIANS * w.DIM


def subspace_flops(rank, rows=1.0):
    return rows * (4 * SUPERVECTOR * rank + 2 * w.GAUSSIANS * rank**2 + rank**3) + 3 * SUPERVECTOR * rank**2 / 800


# Unit, target ratio, and the floating-point operations per unit of the plain dense algorithm.
WORK = {
    "MFCC": ("x real time", 2, 100 * (2.5 * 256 * 8 + 2 * 129 * 24)),
    **{f"UBM EM {size}": ("frames/s", 3, 4 * size * (2 * w.DIM + 1)) for size in (512, 2048)},
    **{f"statistics {size}": ("frames/s", 3, 2 * size * (3 * w.DIM + 2)) for size in (512, 2048)},
    "U iteration": ("recordings/s", 10, subspace_flops(40)),
    "V iteration": ("recordings/s", 10, subspace_flops(100, 1 / w.SESSIONS)),
    "i-vector iteration": ("recordings/s", 10, subspace_flops(200)),
    "linear scoring": ("trials/s", 2.5, 2 * SUPERVECTOR),
    "top-10 scoring": ("trials/s", 20, 1000 * 2 * (10 * w.DIM + w.GAUSSIANS * 2 * w.DIM / 50)),
    "SVM on a precomputed kernel": ("models/s", 3, 2 * w.IMPOSTORS * (30 * w.IMPOSTORS + w.LINEAR)),
    "SVM with its kernel products": ("models/s", "", 2 * SUPERVECTOR * (2 * w.IMPOSTORS + w.LINEAR)),
}


def main(work, *only):
    here, rates = Path(__file__).parent, defaultdict(dict)
    runs = [(sys.executable, "ours.py", "jfakit"), (sys.executable, "peers.py", "sklearn")]
    runs += [
        (Path(work, env, "bin/python"), "peers.py", peer)
        for env, peer in (("old", "hyperion"), ("old", "sidekit"), ("bob", "bob"))
    ]
    runs += [(sys.executable if shutil.which("compute-mfcc-feats") else "absent", "peers.py", "kaldi")]
    for python, script, name in runs:
        result = Path(python).exists() and subprocess.run(
            [python, here / script, name, *only], stdout=subprocess.PIPE, text=True
        )
        if not result or result.returncode:
            print(f"{name} did not run, so the fastest peer may be missing below.")
        for line in result.stdout.splitlines() if result else []:
            if line.startswith("RATE "):
                task, who, rate = json.loads(line[5:])
                rates[task][who] = rate
    gflops = rates["float32 product"].get("jfakit", ALIZE_GFLOPS)
    rates["top-10 scoring"]["ALIZE, stated and scaled"] = ALIZE_TOP10 * gflops / ALIZE_GFLOPS
    print(f"float32 product: {gflops:.0f} GFLOP/s\n")
    print(
        "| Work | Unit | jfakit | Fastest peer | Ratio | Target | Share of product rate "
        "|\n|---|---|---|---|---|---|---|"
    )
    for task, (unit, target, flops) in WORK.items():
        if ours := rates[task].pop("jfakit", None):
            peer, rate = max(rates[task].items(), key=lambda item: item[1], default=("none ran", float("nan")))
            print(
                f"| {task} | {unit} | {ours:,.0f} | {peer}: {rate:,.0f} | {ours / rate:.1f} | {target} | "
                f"{ours * flops / gflops / 1e9:.0%} |"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
