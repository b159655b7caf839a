"""Times whole commands on a made-up training set: emulation, calibration, the report and a rerun.

    python benchmarks/inference.py [--size RUNS PARAMETERS OBSERVABLES]... [--workers 2]

Observables are smooth, nonlinear functions of all parameters, with 2% noise. The data have 5% errors.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy.stats import qmc

from littlebang.orchestrator import api


def write_campaign(folder: Path, runs: int, parameters: int, observables: int) -> np.ndarray:
    """Returns the true parameters."""
    rng = np.random.default_rng(0)
    design = qmc.LatinHypercube(parameters, rng=rng).random(runs + 1)
    design[-1] = rng.uniform(0.2, 0.8, parameters)
    latent = 2 * parameters
    slopes, phases = rng.normal(0, 3 / parameters**0.5, (parameters, latent)), rng.uniform(0, 6, latent)
    mixing = rng.normal(size=(latent, observables)) * 0.2 / np.arange(1, latent + 1)[:, None] ** 0.5
    exact = np.exp(np.sin((design - 0.5) @ slopes + phases) @ mixing + rng.normal(0, 2, observables))
    names, outputs = [f"x{i}" for i in range(parameters)], [f"y{i}" for i in range(observables)]
    data = {"value": exact[-1] * rng.normal(1, 0.05, observables), "error": 0.05 * exact[-1]}
    tables = {
        "design": pd.DataFrame(design[:-1], columns=names),
        "outputs": pd.DataFrame(exact[:-1] * rng.normal(1, 0.02, (runs, observables)), columns=outputs),
        "errors": pd.DataFrame(0.02 * exact[:-1], columns=outputs),
        "priors": pd.DataFrame({"name": names, "min": 0, "max": 1}),
        "data": pd.DataFrame({"observable": outputs, **data}),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False, float_format="%.8g")
    (folder / "campaign.toml").write_text(
        'parameters = "priors.csv"\n[data]\nfile = "data.csv"\n[model]\nkind = "table"\n'
        + "".join(f'{name} = "{name}.csv"\n' for name in ("design", "outputs", "errors"))
    )
    return design[-1]


def timed(label: str, *arguments: object) -> None:
    """Run a command, and print its time and the peak of its processes' summed memory."""
    before, start, peak = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter(), 0
    command = [Path(sys.executable).with_name("littlebang"), *map(str, arguments)]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
        time.sleep(0.1 + 0.01 * (time.perf_counter() - start))  # Asking for the memory slows the command.
    assert process.returncode == 0, f"{label} failed"
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"  {label:<12}{wall:7.1f} s{cpu:8.1f} CPU s{peak / 1e9:6.2f} GB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", type=int, nargs=3, action="append")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    for size in options.size or [(200, 8, 100), (2000, 25, 1000)]:
        print("{} runs, {} parameters, {} observables".format(*size))
        with tempfile.TemporaryDirectory() as scratch:
            truth, out = write_campaign(Path(scratch), *size), Path(scratch, "out")
            run = ("run", Path(scratch, "campaign.toml"), "--out", out, "--workers", options.workers)
            for stage in ("emulate", "calibrate"):
                timed(stage, *run, "--until", stage)
            timed("report", "report", out)
            timed("run again", *run)
            summary = api.Results(out).summary()
            inside = int(((summary["q05"] < truth) & (truth < summary["q95"])).sum())
            print(f"  The 90% intervals hold {inside} of the {len(truth)} true values.")


if __name__ == "__main__":
    main()
