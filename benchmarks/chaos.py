"""Kills drivers, workers and slots at random, and compares the results with an undisturbed run's.

    python benchmarks/chaos.py [--kills 100] [--seed 1]

Half of the kills fall in the simulations, and half in inference. The campaign is repeated until all have
fallen. The exit status is 1 if any bit differs, or if a task was started after its record had been saved.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

import psutil
from campaigns import CAMPAIGN, littlebang

from littlebang.orchestrator import api, records

MODEL = """\
import pathlib, time
HERE = pathlib.Path(__file__).parent

def f(p, rng):
    with open(HERE / "calls", "a") as calls:
        print(p["x"], file=calls)
    time.sleep(0.05 if (HERE / "slow").exists() else 0)
    return {"sum": p["x"] + p["y"] + rng.normal(0, 0.01), "product": p["x"] * p["y"] + rng.normal(0, 0.01)}
"""


class Chaos:
    """One campaign from start to end. `kills` counts by phase and victim."""

    def __init__(self, folder, out, kills, generator):
        self.folder, self.out, self.kills, self.random = folder, folder / out, kills, generator
        self.driver = None
        (folder / "calls").write_text("")
        (folder / "slow").touch()
        self.calls_when_saved = {}
        """For each task seen in a log, how often it had been started by then."""

    def calls(self):
        return Counter((self.folder / "calls").read_text().split())

    def note_saved(self):
        saved = set()
        for log in self.out.glob("logs/*/*.log"):
            with suppress(FileNotFoundError):
                headers = map(records.read_header, records.split(log.read_bytes()))
                saved |= {str(header["parameters"]["x"]) for header in headers if header["kind"] == "tasks"}
        calls = self.calls()
        self.calls_when_saved = {x: calls[x] for x in saved} | self.calls_when_saved

    def tick(self, seconds):
        """Keep a driver running for so long. Returns the present phase, or None once it has finished."""
        if self.driver is None or self.driver.poll() == -9:
            command = littlebang("run", "campaign.toml", "--out", self.out, "--workers", 2)
            with (self.folder / "log").open("a") as log:
                self.driver = psutil.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        with suppress(psutil.TimeoutExpired):
            self.driver.wait(seconds)
        if self.driver.poll() not in (None, 0):
            sys.exit((self.folder / "log").read_text())
        if self.driver.poll() == 0:
            return None
        steps = api.status(self.out).steps if (self.out / "store.zarr").exists() else {}
        return "inference" if "emulate" in steps else "simulation"

    def victims(self):
        """The driver's child is the worker, whose child forks the slots."""
        found, level = {"driver": [self.driver]}, [self.driver]
        with suppress(psutil.Error):
            for role in ("worker", "fork server", "slot"):
                found[role] = level = [child for parent in level for child in parent.children()]
        return found

    def kill_one(self, phase):
        role = self.random.choices(["driver", "worker", "fork server", "slot"], [5, 4, 1, 2])[0]
        if victims := self.victims().get(role):
            with suppress(psutil.NoSuchProcess):
                self.random.choice(victims).kill()
                self.kills[phase, role] += 1
            if role == "driver":
                self.driver.wait()
        self.note_saved()

    def run(self, kills):
        while phase := self.tick(0.05):
            done = sum(count for (when, _), count in self.kills.items() if when == phase)
            if 2 * done >= kills:
                (self.folder / "slow").unlink(missing_ok=True)
                self.note_saved()
                continue
            # Most kills wait until there are slots to disturb. The others can fall in a start.
            if self.random.random() < 0.7:
                end = time.monotonic() + 6
                while self.tick(0.05) and not self.victims().get("slot") and time.monotonic() < end:
                    pass
            if phase := self.tick(self.random.uniform(0, 2.5)):
                self.kill_one(phase)


def trial(folder, kills, seed):
    names = [f"c{number}" for number in range(1 + kills // 4)]
    tables = "".join(f"[calibration.{name}]\neffective_samples = 8000\n" for name in names)
    parameters = "x = { min = 0, max = 1 }\ny = { min = -1, max = 1 }"
    text = CAMPAIGN.format(parameters=parameters, points=100, validation=40 * kills)
    (folder / "campaign.toml").write_text(text + tables)
    (folder / "model.py").write_text(MODEL)
    (folder / "data.csv").write_text("observable,value,error\nsum,0.7,0.1\nproduct,0.1,0.05\n")
    calm = api.run(folder / "campaign.toml", out=folder / "calm", until="calibrate", quiet=True)

    done, generator, began = Counter(), random.Random(seed), time.monotonic()
    verdicts, tasks, cut, rounds = defaultdict(list), 0, 0, 0
    while done.total() < kills:
        chaos, rounds = Chaos(folder, f"chaos-{rounds}", done, generator), rounds + 1
        try:
            chaos.run(kills)
        finally:
            with suppress(psutil.NoSuchProcess):
                chaos.driver.kill()
        results, calls = api.Results(chaos.out), chaos.calls()
        tasks, cut = tasks + len(calls), cut + calls.total() - len(calls)
        verdicts["Outputs identical"].append(results.simulations().equals(calm.simulations()))
        verdicts["Posteriors identical"] += [results.posterior(n).equals(calm.posterior(n)) for n in names]
        verdicts["No saved task ran again"] += [calls[x] == n for x, n in chaos.calls_when_saved.items()]
    print(f"{done.total()} kills in {rounds} campaigns and {time.monotonic() - began:.0f} s:")
    for (phase, role), count in sorted(done.items()):
        print(f"  {count:3} of a {role} in {phase}")
    print(f"{tasks} tasks, and {cut} starts that were cut short")
    for name, checks in verdicts.items():
        print(f"{name}: {sum(checks)} of {len(checks)}")
    return all(map(all, verdicts.values()))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--folder", type=Path, help="an empty folder that keeps the runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not trial(options.folder or Path(scratch), options.kills, options.seed))


if __name__ == "__main__":
    main()
