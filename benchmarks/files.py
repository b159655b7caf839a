"""Particle files: reading and v2{2} beside SPARKX, and the memory for a large file. In CPU time.

    python benchmarks/files.py [--sparkx PYTHON] [--gigabytes 2]

PYTHON is an interpreter that can import sparkx. The events are built-in Au+Au at 200 GeV, 20-30%, with the
digits that SMASH prints. A large file repeats them.
"""

import argparse
import os
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from littlebang.orchestrator.api import analyze, read_particles, write_oscar
from littlebang.runners.events import kept
from littlebang.runners.formats.listed import DEFAULT_COLUMNS, WHOLE_COLUMNS

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/runners"))
from chains import chain

EVENTS = 250
TABLE = "observable,eta_min,eta_max,pt_min,pt_max\nv2{2},-1,1,0.2,5\n"
SMASH_ROW = "%g %g %g %g %g %.9g %.9g %.9g %.9g %d %d %d"
METER = """
import os, sys, time
start = time.perf_counter()
usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2]
print(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1024)
"""
"""A small parent, since a process inherits its parent's peak memory."""
SPARKX = """
import sys, time
from sparkx.Oscar import Oscar
from sparkx.flow.QCumulantFlow import QCumulantFlow
start = time.process_time()
events = Oscar(sys.argv[1]).charged_particles().pseudorapidity_cut(1.0).pT_cut((0.2, 5.0))
print(QCumulantFlow(n=2, k=2).integrated_flow(events.particle_objects_list())[0], time.process_time() - start)
"""


def events(folder):
    rows = [{"observable": "dNch_deta", "cent_min": 20, "cent_max": 30}]
    model = chain(rows, samples=EVENTS, keep_samples=EVENTS, particlization={"half_width": 2})
    model.check({})
    summary = model.run({}, model.tasks({})[0], 1)
    write_oscar(folder / "own.oscar", [kept.opened(kept.unpack(summary, np.ones(1, bool)))])
    return [
        rows
        for batch in read_particles(folder / "own.oscar")
        for rows in np.split(batch.columns, batch.offsets[1:-1])
    ]


def write(path, lists, copies):
    """As SMASH 3.1 writes them, since SPARKX reads no later text."""
    if path.suffix == ".bin":
        dtype = [(name, "<i4" if name in WHOLE_COLUMNS else "<f8") for name in DEFAULT_COLUMNS]
        head = struct.pack("<4sHHI", b"SMSH", 10, 0, 0)
        body = b"".join(
            struct.pack("<ciiI", b"p", n, 0, len(rows))
            + rows.astype(dtype).tobytes()
            + struct.pack("<ciid?", b"f", n, 0, 7, 0)
            for n, rows in enumerate(lists)
        )
    else:
        head = f"#!OSCAR2013 particle_lists {' '.join(DEFAULT_COLUMNS)}\n# Units:\n# SMASH-3.1\n".encode()
        end = "end 0 impact   7.000 scattering_projectile_target yes"
        body = "".join(
            f"# event {n} out {len(rows)}\n"
            + "".join(SMASH_ROW % row + "\n" for row in rows.tolist())
            + f"# event {n} {end}\n"
            for n, rows in enumerate(lists)
        ).encode()
    with path.open("wb") as file:
        file.writelines([head, *[body] * copies(len(body))])
    return copies(len(body)) * sum(map(len, lists))


def command(*words):
    """CPU seconds, wall seconds and peak megabytes."""
    program = str(Path(sys.executable).with_name("littlebang"))
    return map(float, subprocess.check_output([sys.executable, "-c", METER, program, *words]).split())


def main(folder, options):
    lists, table, out = events(folder), folder / "table.csv", folder / "out.csv"
    table.write_text(TABLE)
    classes = folder / "classes.csv"
    for path in folder / "events.oscar", folder / "events.bin":
        count = write(path, lists, lambda size: 1)
        analyze(path, table)
        start = time.process_time()
        value, seconds = analyze(path, table)["value"][0], time.process_time() - start
        print(f"{path.name}, {count} particles: v2 = {value:.8f}, {1e9 * seconds / count:.0f} ns each")
        if options.sparkx and path.suffix == ".oscar":
            value, seconds = map(float, subprocess.check_output([options.sparkx, "-c", SPARKX, path]).split())
            print(f"  SPARKX: v2 = {value:.8f}, {1e9 * seconds / count:.0f} ns each")
        for share in (0, 0.1, 1):
            count = write(
                path, lists, lambda size, share=share: 1 + int(share * options.gigabytes * 1e9 / size)
            )
            cpu, wall, peak = command("analyze", path, "--data", table, "--to", out)
            print(
                f"  The command on {path.stat().st_size / 1e6:.0f} MB: {cpu:.2f} s, "
                f"{1e9 * cpu / count:.0f} ns each, {peak:.0f} MB, v2 = {pd.read_csv(out)['value'][0]:.8f}"
            )
        classes.write_text(TABLE.replace("pt_max", "pt_max,cent_min,cent_max").replace(",5\n", ",5,20,25\n"))
        cpu, wall, peak = command("analyze", path, "--data", classes, "--covers", "20", "30", "--to", out)
        print(f"  With a class of centrality: {cpu:.2f} s, {peak:.0f} MB")
        os.link(path, twin := path.with_stem("twin"))
        cpu, wall, peak = command("analyze", path, twin, "--data", table, "--to", out)
        print(f"  Two such files: {cpu:.2f} s in {wall:.2f} s of wall time, {peak:.0f} MB")
        path.unlink(), twin.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sparkx", metavar="PYTHON")
    parser.add_argument("--gigabytes", type=float, default=2)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args())
