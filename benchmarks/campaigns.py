"""Times the machinery of campaigns through the command line, with models that do next to nothing or sleep.

    python benchmarks/campaigns.py [overhead] [cores] [slots] [million] [--peer PYTHON]

overhead  CPU time per saved simulation, over all processes. PYTHON has libEnsemble, to time beside it.
cores     how busy two cores are with the quickstart's physics
slots     how busy 256 slots are with tasks that sleep for 10 s
million   memory, files, and the time to resume, for a million simulations
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from littlebang.orchestrator import api
from littlebang.orchestrator.journal import Journal
from littlebang.orchestrator.store import Store

CAMPAIGN = """\
[parameters]
{parameters}
[design]
points = {points}
validation = {validation}
[model]
kind = "python"
function = "model.py:f"
[data]
file = "data.csv"
"""
PEER = """\
import sys
import numpy as np
from libensemble.alloc_funcs.give_pregenerated_work import give_pregenerated_sim_work
from libensemble.libE import libE

def f(H, persis_info, specs, _):
    return np.array([(H["x"][0][0],)], dtype=specs["out"]), persis_info

count = int(sys.argv[1])
H0 = np.zeros(count, [("x", float, 4), ("sim_id", int), ("sim_started", bool)])
H0["x"], H0["sim_id"] = np.random.default_rng(1).random((count, 4)), range(count)
libE({"sim_f": f, "in": ["x"], "out": [("y", float)]}, {}, {"sim_max": count}, {},
     {"alloc_f": give_pregenerated_sim_work}, {"comms": "local", "nworkers": 2, "save_every_k_sims": 1}, H0)
"""


def write_campaign(folder, points, sleep=0):
    parameters = "\n".join(f"{name} = {{ min = 0, max = 1 }}" for name in "abcd")
    (folder / "campaign.toml").write_text(CAMPAIGN.format(parameters=parameters, points=points, validation=0))
    body = f"    time.sleep({sleep})\n" * bool(sleep)
    (folder / "model.py").write_text(f"import time\ndef f(p, rng):\n{body}    return {{'y': p['a']}}\n")
    (folder / "data.csv").write_text("observable,value,error\ny,0.5,0.1\n")


def machine_seconds():
    """The CPU time of the whole machine, which also covers processes that nobody waits for."""
    times = psutil.cpu_times()
    return times.user + times.nice + times.system + times.irq + times.softirq


def timed(command, folder):
    """Wall seconds, the machine's CPU seconds, and the peak memory and CPU seconds of the command itself."""
    began, cpu, peak, own = time.monotonic(), machine_seconds(), 0, 0
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while True:
        with suppress(OSError, IndexError, psutil.Error):
            own = sum(psutil.Process(process.pid).cpu_times()[:2])
            peak = int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
        with suppress(subprocess.TimeoutExpired):
            if process.wait(0.1):
                sys.exit(f"{command} failed.")
            return time.monotonic() - began, machine_seconds() - cpu, peak, own


def littlebang(*arguments):
    return [Path(sys.executable).with_name("littlebang"), *map(str, arguments)]


def simulate(folder, out="out", workers=2):
    return timed(
        littlebang("run", "campaign.toml", "--until", "simulate", "--out", out, "--workers", workers), folder
    )


def busy_share(out, slots, clock):
    """The tasks' time, as a share of all slots' time from the first task's start to the last one's end."""
    tasks = Journal(Store(out)).tasks
    headers = [tasks.read(tasks.entry(row))[0] for row in range(len(tasks))]
    ends, walls, used = np.transpose([(h["time"], h["wall_seconds"], h[clock]) for h in headers])
    return used.sum() / slots / (ends.max() - (ends - walls).min()), used.sum()


def overhead(folder, peer):
    def ours(points):
        write_campaign(folder, points)
        return simulate(folder, f"out-{points}")[1]

    def theirs(points):
        return timed([peer, "-c", PEER, str(points)], folder)[1]

    for name, cost, sizes in [("littlebang", ours, (10_000, 100_000)), ("libEnsemble", theirs, (1000,))][
        : 1 + bool(peer)
    ]:
        start = cost(2)
        for points in sizes:
            seconds = cost(points)
            print(
                f"{name}, {points} simulations: {1e3 * (seconds - start) / points:.3f} ms each, "
                f"{1e3 * seconds / points:.3f} ms with the {start:.1f} s of starting"
            )


def cores(folder, _):
    file = api.init("quickstart", folder)
    timed(littlebang("simulate", file, "--samples", 1, "--to", "first.csv"), folder)  # Compiles the kernels.
    wall = simulate(folder)[0]
    share, used = busy_share(folder / "out", 2, "cpu_seconds")
    print(f"Two cores: {share:.1%} busy with physics, {used / 2 / wall:.1%} of the command's {wall:.0f} s")


def slots(folder, _):
    write_campaign(folder, 256 * 20, sleep=10)
    wall, _, _, own = simulate(folder, workers=256)
    share, used = busy_share(folder / "out", 256, "wall_seconds")
    print(f"256 slots: {share:.1%} busy, {used / 256 / wall:.1%} of the command's {wall:.0f} s")
    print(f"  The driver's CPU time, start included: {1e3 * own / (256 * 20):.1f} ms per batch of one task")


def million(folder, _):
    write_campaign(folder, 10**6)
    wall, cpu, peak, own = simulate(folder)
    paths = list((folder / "out").rglob("*"))
    size = sum(path.stat().st_size for path in paths)
    print(f"A million simulations: {wall:.0f} s, {cpu:.0f} s of CPU; driver {own:.0f} s, {peak / 1e6:.0f} MB")
    print(f"  {len(paths)} files and folders, {size / 1e6:.0f} MB")
    wall, _, peak, _ = simulate(folder)
    print(f"  Resuming with nothing to do: {wall:.1f} s, {peak / 1e6:.0f} MB")
    print(f"  status: {timed(littlebang('status', 'out'), folder)[0]:.2f} s")
    write_campaign(folder, 10**6 + 1)
    began = time.time()
    wall, _, peak, _ = simulate(folder)
    tasks = Journal(Store(folder / "out")).tasks
    first = tasks.read(tasks.entry(int(tasks.rows[:, -2].argmax())))[0]["time"] - began
    print(f"  One more point: saved after {first:.1f} s, all done after {wall:.1f} s, {peak / 1e6:.0f} MB")


def main():
    parts = {part.__name__: part for part in (overhead, cores, slots, million)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--peer", metavar="PYTHON", type=os.path.abspath)
    options = parser.parse_args()
    for name in options.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), options.peer)


if __name__ == "__main__":
    main()
