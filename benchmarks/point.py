"""Times one point of the novak2013 example through the command line: CPU time and peak memory.

    python benchmarks/point.py [--samples 40 400 4000]

The point is the middle of the prior. Start-up is included, and compilation is timed by itself.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

CAMPAIGN = files("littlebang.examples") / "novak2013/campaign.toml"


def simulate(label, samples, folder):
    command = [Path(sys.executable).with_name("littlebang"), "simulate", CAMPAIGN, "--samples", str(samples)]
    environment = os.environ | {"TMPDIR": folder}  # a kernel cache that starts empty
    process = subprocess.Popen(
        [*command, "--to", f"{folder}/out.csv"], env=environment, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(map(str, command))} failed.")
    print(f"{label}: {usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--samples", type=int, nargs="+", default=[40, 400, 4000])
    with tempfile.TemporaryDirectory() as folder:
        simulate("First run, with compilation", 1, folder)
        for samples in parser.parse_args().samples:
            simulate(f"{samples} samples in each of two classes", samples, folder)


if __name__ == "__main__":
    main()
