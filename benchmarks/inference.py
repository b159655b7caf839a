"""Times the campaign side: emulation, calibration, the report, and the overhead per task.

    python benchmarks/inference.py [--points 150 729] [--tasks 20000] [--workers 2]

The model is a cheap noisy function of 6 parameters with 15 observables, fitted twice: with 6% and 3% errors.
Each command is timed whole, with the start of Python and of the workers.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from threadpoolctl import threadpool_limits

from littlebang.analysis.gaussian_process import GaussianProcess
from littlebang.orchestrator import api

MODEL = """\
import numpy as np
SLOPES, BENDS = np.random.default_rng(0).normal(size=(2, 15, 6))

def f(parameters, rng):
    x = np.array(list(parameters.values())) - 0.4
    y = np.exp(0.15 * SLOPES @ x + 0.05 * np.sin(BENDS @ x)) * rng.normal(1, 0.01, 15)
    return {f"y{i}": (value, 0.01) for i, value in enumerate(y.tolist())}
"""


def write_campaign(folder: Path, points: int) -> Path:
    folder.mkdir()
    (folder / "model.py").write_text(MODEL)
    (folder / "data.csv").write_text(
        "observable,value,error\n" + "".join(f"y{i},1,0.06\n" for i in range(15))
    )
    parameters = "".join(f"x{i} = {{ min = 0, max = 1 }}\n" for i in range(6))
    (folder / "campaign.toml").write_text(
        f"[parameters]\n{parameters}[design]\npoints = {points}\nvalidation = 32\n"
        '[model]\nkind = "python"\nfunction = "model.py:f"\n[data]\nfile = "data.csv"\n'
        "[calibration.wide]\n[calibration.narrow]\nerror_scale = 0.5\n"
    )
    return folder / "campaign.toml"


def timed(label: str, *arguments: object) -> float:
    """Run a command and print its cost. Returns its CPU seconds, summed over its processes."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [Path(sys.executable).with_name("littlebang"), *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"  {label:<22}{wall:7.2f} s{cpu:8.2f} CPU s", flush=True)
    return cpu


def compare_processes(results: api.Results) -> None:
    """Fit the first component here and with scikit-learn, each from two starts."""
    first = results.emulator().processes_[0]
    kernel = ConstantKernel() * RBF(np.ones(6), (0.03, 100)) + WhiteKernel(0.1, (1e-7, 2))
    peer = GaussianProcessRegressor(kernel, n_restarts_optimizer=1, random_state=0)
    for label, process in (("one process", GaussianProcess()), ("one, scikit-learn", peer)):
        start = time.process_time()
        with threadpool_limits(1):
            process.fit(first.x_, first.y_)
        print(f"  {label:<31}{time.process_time() - start:8.2f} CPU s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--points", type=int, nargs="*", default=[150, 729])
    parser.add_argument("--tasks", type=int, default=20_000, help="0 skips the overhead")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for points in options.points:
            print(f"{points} training points")
            file = write_campaign(Path(scratch, f"inference-{points}"), points)
            out = file.parent / "out"
            run = ("run", file, "--out", out, "--workers", options.workers)
            for stage in ("simulate", "emulate", "calibrate"):
                timed(stage, *run, "--until", stage)
            timed("report", "report", out)
            timed("run again", *run)
            timed("status", "status", out)
            compare_processes(api.Results(out))
        if options.tasks:
            print("Overhead")
            costs = []
            for points in (8, 8 + options.tasks):
                file = write_campaign(Path(scratch, f"overhead-{points}"), points)
                costs.append(
                    timed(
                        f"{points} points", "run", file, "--workers", options.workers, "--until", "simulate"
                    )
                )
            print(f"  {1000 * (costs[1] - costs[0]) / options.tasks:.2f} CPU ms per point")


if __name__ == "__main__":
    main()
