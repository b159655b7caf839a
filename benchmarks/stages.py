"""Times hydro, the sampler and the cascade at default settings, in CPU time on one core, beside their peers.

    LITTLEBANG_REFERENCE=FOLDER python benchmarks/stages.py [--osu-hydro PREFIX] [--frzout PYTHON]

PREFIX is where osu-hydro is installed, and PYTHON an interpreter that can import frzout. A peer that is not
given is replaced by its recorded figure, which comes from another machine.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from littlebang.runners.cascade.stage import BuiltinCascade, Decays
from littlebang.runners.hadrons.gas import hadron_gas
from littlebang.runners.particlization.sampler import Sampler

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/runners"))
from cooper_frye import ideal_integrals
from references import hydro_event, osu_surface, results

OSU_RUN = "C_dx0.15"
"""osu-hydro's coarsest recorded grid that is within 2.5% in yield, 1% in mean pT, 3% in v2 and 5% in v3."""

FRZOUT = """
import sys, time, frzout, numpy as np
arrays = np.load(sys.argv[1])
shear = {name: arrays[name] for name in ("xx", "xy", "yy")}
surface = frzout.Surface(arrays["x"], arrays["sigma"], arrays["v"], pi=shear, Pi=arrays["bulk"], ymax=2)
gas = frzout.HRG(0.148, species="urqmd", res_width=True)
frzout.sample(surface, gas)
start = time.process_time()
hadrons = sum(len(frzout.sample(surface, gas)) for _ in range(200))
print((time.process_time() - start) / hadrons)
"""


def timed(work, repeats=5):
    """The result and the median CPU time, after one call that compiles."""
    result, times = work(), []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return result, float(np.median(times))


def run_osu_hydro(prefix, reference):
    """Its surface and CPU time."""
    settings = results(reference, OSU_RUN)["settings"]
    arguments = [f"{key}={value}" for key, value in settings.items() if key != "T_switch"]
    with tempfile.TemporaryDirectory() as folder:
        np.load(reference / f"soft/hydro/initial_{OSU_RUN}.npz")["s"].astype(float).tofile(f"{folder}/sd.dat")
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        environment = os.environ | {"XDG_DATA_HOME": str(prefix / "share")}
        command = [prefix / "bin/osu-hydro", *arguments]
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
        seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
        return osu_surface(np.fromfile(f"{folder}/surface.dat").reshape(-1, 16)), seconds


def run_frzout(python, surface):
    """Its CPU time per hadron on this surface, without set-up."""
    u = surface.velocity[:, :2]
    gamma = np.sqrt(1 + np.sum(u**2, axis=1))
    boost = np.eye(2) + np.einsum("ni,nj,n->nij", u, u, 1 / (1 + gamma))
    shear = boost @ surface.shear[:, [[0, 1], [1, 3]]] @ boost
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(
            file.name,
            x=surface.position,
            sigma=surface.normal[:, :3] / surface.position[:, :1],
            v=u / gamma[:, None],
            xx=shear[:, 0, 0],
            xy=shear[:, 0, 1],
            yy=shear[:, 1, 1],
            bulk=surface.bulk,
        )
        return float(
            subprocess.run([python, "-c", FRZOUT, file.name], check=True, capture_output=True).stdout
        )


def compare(what, unit, ours, peer, theirs):
    print(f"{what}: {ours:.3g} {unit}; {peer} {theirs:.3g} {unit}; {theirs / ours:.0f}x")


def hydro(reference, prefix):
    surfaces = {}
    for event in "ABC":
        settings, medium, eos = hydro_event(reference, event)
        surfaces[event], seconds = timed(lambda: settings.run(medium, eos))  # noqa: B023
        accuracy(reference, event, f"{seconds:.3f} s at {medium.spacing} fm", surfaces[event])
    if prefix:
        surface, theirs = run_osu_hydro(prefix.resolve(), reference)
        accuracy(reference, "C", "osu-hydro at 0.15 fm", surface)
    else:
        theirs = results(reference, OSU_RUN)["run"]["cpu_user_s"]
    compare("Hydro with surface, C", "s", seconds, "osu-hydro" + " (recorded)" * (not prefix), theirs)
    return surfaces["B"]


def accuracy(reference, event, label, surface):
    wanted = results(reference, event)["cooper_frye_ideal_quadrature"]["pi"]
    found = ideal_integrals(surface)
    offsets = [f"{name} {found[name] / wanted[name] - 1:+.1%}" for name in found if wanted[name] > 1e-3]
    print(f"  {event}, {label}, against osu-hydro at 0.1 fm: {', '.join(offsets)}")


def sampler(reference, surface, python):
    built, set_up = timed(lambda: Sampler(surface, hadron_gas()))
    hadrons, seconds = timed(lambda: built.sample(60, np.random.default_rng(1)))
    recorded = results(reference, "B")["frzout_timing_ymax2"]["cpu_us_per_hadron"]
    theirs = 1e6 * run_frzout(python, surface) if python else recorded
    peer = "frzout" + " (recorded)" * (not python)
    compare("Sampler, B", "us per hadron", 1e6 * seconds / len(hadrons.pdg), peer, theirs)
    print(f"  set-up for {len(surface.bulk)} elements: {1e3 * set_up:.1f} ms")
    return hadrons


def per_hadron(stage, hadrons):
    return 1e6 * timed(lambda: stage.run(hadrons, np.random.default_rng(2)), 3)[1] / len(hadrons.pdg)


def cascade(reference, surface, hadrons):
    recorded = json.loads((reference / "soft/afterburner/b3d.json").read_text())["B"]
    for what, stage, run in (
        ("Cascade", BuiltinCascade(), "collisions_on"),
        ("Decays alone", Decays(), "collisions_off"),
    ):
        theirs = 1e6 * recorded[run]["user_cpu_s_per_event"][0] / recorded[run]["hadrons_in"][0]
        compare(f"{what}, B", "us per input hadron", per_hadron(stage, hadrons), "B3D (recorded)", theirs)
    print(f"  until B3D's 40 fm: {per_hadron(BuiltinCascade(end_time=40), hadrons):.3g} us")
    copies = {
        name: np.concatenate([getattr(surface, name)] * 10)
        for name in ("normal", "velocity", "shear", "bulk")
    }
    places = np.concatenate([surface.position + np.array([0, 80 * copy, 0]) for copy in range(10)])
    wide = replace(surface, position=places, **copies)
    for what, large in (
        ("ten fireballs side by side", Sampler(wide, hadron_gas())),
        ("ten times the rapidity", Sampler(surface, hadron_gas(), half_width=10)),
        ("open, seven units of rapidity", Sampler(surface, hadron_gas(), half_width=3.5, cyclic=False)),
    ):
        print(f"  {what}: {per_hadron(BuiltinCascade(), large.sample(6, np.random.default_rng(3))):.3g} us")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--osu-hydro", type=Path, metavar="PREFIX")
    parser.add_argument("--frzout", metavar="PYTHON")
    arguments = parser.parse_args()
    if "LITTLEBANG_REFERENCE" not in os.environ:
        sys.exit("Skipped: LITTLEBANG_REFERENCE does not name the folder of reference output.")
    reference = Path(os.environ["LITTLEBANG_REFERENCE"]).resolve()
    surface = hydro(reference, arguments.osu_hydro)
    cascade(reference, surface, sampler(reference, surface, arguments.frzout))


if __name__ == "__main__":
    main()
