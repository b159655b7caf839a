"""Times and checks hydro in three dimensions on SMASH's central events, in CPU time on one core.

    LITTLEBANG_REFERENCE=FOLDER python benchmarks/fireball.py [--vhlle PROGRAM [--cells 61 91]]

PROGRAM is vHLLE's hlle_visc. It gets the built-in equation of state as tables, and runs on grids of so many
cells across. The hadrons of both surfaces come from the built-in sampler and decays.
"""

import argparse
import os
import resource
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from littlebang.runners.cascade.stage import Decays
from littlebang.runners.hadrons.codes import quantum_numbers
from littlebang.runners.hadrons.gas import hadron_gas
from littlebang.runners.hydro.dense import LOADS, dense_matter
from littlebang.runners.hydro.fireball import Fireball
from littlebang.runners.hydro.solver import Fluid
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.initial.smash_file import read_events
from littlebang.runners.medium import Hypersurface
from littlebang.runners.particlization.cartesian import from_cartesian
from littlebang.runners.particlization.sampler import Sampler
from littlebang.runners.stage import Context
from littlebang.runners.units import NUCLEON_MASS

EOS = Fireball().equation_of_state(hadron_gas(), None)
SPECIES = {"pi+": 211, "K+": 321, "K-": -321, "p": 2212}
SHARED = Fireball(
    r_perp=1.4,
    r_eta=1.2,
    shear={"form": "constant", "value": 0.2},
    bulk={"form": "constant", "value": 0.03},
    bulk_relaxation=6,
)
MAP = Fireball(
    r_perp=0.6535,
    r_eta=1.6577,
    switch_energy=0.3339,
    shear={"form": "linear-mu", "min": 0.2214, "slope": -10.5116, "slope_below": -10.9149, "t0": 0.148}
    | {"mu_scale": 2.8399, "mu_shift": 0.1379},
    bulk={"form": "gaussian", "max": 0.0816, "energy": 24.0359, "width_below": 0.0725, "width_above": 0.0378},
    bulk_relaxation=6,
)


def evolved(hydro, event):
    """The surface, its CPU seconds, and the nanoseconds per cell and step with all else included."""
    updates, step = [], Fluid.step
    Fluid.step = lambda fluid, dt: updates.append(fluid.fields[0].size) or step(fluid, dt)
    start = time.process_time()
    shell = hydro.surface(event, EOS, Context(None, None, Collision()))
    seconds, Fluid.step = time.process_time() - start, step
    return shell, seconds, 1e9 * seconds / sum(updates)


def observed(shell, samples=8000):
    """dN/dy and mean pT in |y| < 0.5 by species, and the energy and baryon number of a sample."""
    sums, totals, rng = np.zeros((2, len(SPECIES))), np.zeros(2), np.random.default_rng(1)
    for thermal in Sampler(shell, hadron_gas()).batches([200] * (samples // 200), rng):
        totals += thermal.momentum[:, 0].sum(), quantum_numbers(thermal.pdg)[1].sum()
        final = Decays().run(thermal, rng)
        energy, px, py, pz = final.momentum.T
        for column, code in enumerate(SPECIES.values()):
            own = (final.pdg == code) & (np.abs(pz) < np.tanh(0.5) * energy)
            sums[:, column] += own.sum(), np.hypot(px[own], py[own]).sum()
    return np.array([sums[0] / samples, sums[1] / sums[0]]), totals / samples


def differences(found, wanted):
    rows = zip(("dN/dy", "mean pT"), found / wanted - 1, strict=True)
    return "; ".join(f"{name} " + " ".join(f"{value:+.1%}" for value in row) for name, row in rows)


def state_of_matter(energy, baryons):
    """p, T and mu_B, each as [baryon density, energy density]."""
    some = energy.clip(1e-6)
    ratio, _, temperature, potential = (
        np.array(
            [np.interp(NUCLEON_MASS * baryons / e, LOADS, row) for e, row in zip(some, own, strict=True)]
        ).T
        for own in dense_matter(EOS).table(some)
    )
    return ratio * energy, temperature, potential


def write_tables(folder):
    """In the layout of the chiral model's, whose units are MeV, 0.146 GeV/fm^3 and 0.15 fm^-3."""
    for name, energy, baryons in (
        ("chiraleos.dat", np.linspace(0, 146, 2001), np.linspace(0, 6, 401)),
        ("chiralsmall.dat", np.linspace(0, 1.46, 201), np.linspace(0, 0.3, 201)),
    ):
        pressure, temperature, potential = state_of_matter(energy, baryons)
        columns = [
            1e3 * temperature,
            1e3 / 3 * potential,
            energy / 0.146,
            pressure / 0.146,
            baryons[:, None] / 0.15,
        ]
        rows = np.stack(np.broadcast_arrays(*columns, 0, 0, 0), axis=-1).reshape(-1, 8)
        np.savetxt(folder / name, rows, "%.7g")
    # The surface lists its densities, so its temperatures are not used.
    grid = np.meshgrid(np.linspace(0, 1, 101), *[np.linspace(-1, 1, 51)] * 2, indexing="ij")
    rows = np.stack(np.broadcast_arrays(*grid, 0.15, 0, 0, 0, 0), axis=-1).reshape(-1, 8)
    np.savetxt(folder / "hadgas_eos_SMASH.dat", rows, "%g", header="e nb nq T p mub mus muq")


def run_vhlle(program, path, cells):
    """With the settings of `SHARED`. Returns as `evolved` does."""
    planes, dtau = 2 * (cells // 3) + 1, 6 / (cells - 1)
    keys = {"eosType": 1, "eosTypeHadron": 1, "icModel": 6, "freezeoutOnly": 1, "freezeoutExtend": 1}
    keys |= {"nx": cells, "ny": cells, "nz": planes, "dtau": dtau, "tauMax": 30, "tauGridResize": 100}
    keys |= {"xmin": -12, "xmax": 12, "ymin": -12, "ymax": 12, "etamin": -2.5, "etamax": 2.5}
    keys |= {"Rg": SHARED.r_perp, "Rgz": SHARED.r_eta, "e_crit": SHARED.switch_energy, "T0": 0.15}
    keys |= {"etaSparam": 3, "etaSMin": SHARED.shear.value, "al": 0, "ah": 0, "etaSScaleMuB": 0}
    keys |= {"zetaSparam": 4, "zetaS": SHARED.bulk.value, "zetaSSigmaMinus": 0, "zetaSSigmaPlus": 0}
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).joinpath("eos").mkdir()
        write_tables(folder / "eos")
        (folder / "keys").write_text("".join(f"{key} {value}\n" for key, value in keys.items()))
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        command = [program, "-params", "keys", "-ISinput", path, "-outputDir", "out"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
        rows = np.loadtxt(folder / "out/freezeout.dat")
    rows = rows[rows[:, 27] > 0]
    shell = from_cartesian(Hypersurface(energy=0.5, elements=rows[:, :27], spectators=np.empty((0, 9))), 0.4)
    energy, baryons = np.ascontiguousarray(rows[:, 27:].T, np.float32)
    shell = replace(
        shell, switch_energy=SHARED.switch_energy, energy=energy, load=NUCLEON_MASS * baryons / energy
    )
    return shell, seconds, 1e9 * seconds / (cells**2 * planes * np.ptp(rows[:, 0]) / dtau)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vhlle", type=lambda name: Path(name).resolve())
    parser.add_argument("--cells", type=int, nargs="+", default=[61])
    arguments = parser.parse_args()
    folder = Path(os.environ["LITTLEBANG_REFERENCE"]).resolve() / "hybrid/smash"
    paths = {energy: folder / f"SMASH_IC_AuAu_{energy}.dat" for energy in (7.7, 19.6)}
    events = {energy: read_events(path)[0] for energy, path in paths.items()}
    settings = {"defaults": Fireball(), "as beside vHLLE": SHARED, "the paper's MAP": MAP}
    evolved(SHARED, events[7.7])

    found = {}
    for energy, event in events.items():
        for name, hydro in settings.items():
            shell, seconds, each = evolved(hydro, event)
            memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            found[energy, name], sampled = observed(shell)
            print(
                f"{energy} GeV, {name}: {seconds:.2f} s, {each:.0f} ns per cell-step, {memory:.0f} MB. "
                "Energy and baryons over the initial ones: "
                f"surface {(shell.carried / shell.given).round(3)}, "
                f"sampled {(sampled / shell.given).round(3)}"
            )
    print("Differences are for", *SPECIES)
    for name, hydro in settings.items():
        spacing, eta_spacing = hydro.spacings(events[7.7].hadrons)
        fine = hydro.model_copy(update={"spacing": spacing / 2, "eta_spacing": eta_spacing / 2})
        print(
            f"7.7 GeV, {name}, against half the spacings:",
            differences(found[7.7, name], observed(evolved(fine, events[7.7])[0])[0]),
        )
    for cells in arguments.cells if arguments.vhlle else ():
        shell, seconds, each = run_vhlle(arguments.vhlle, paths[7.7], cells)
        theirs, sampled = observed(shell)
        print(
            f"vHLLE, {cells} cells across: {seconds:.0f} s, {each:.0f} ns per cell and step, sampled "
            f"{(sampled / events[7.7].totals()).round(3)}. Ours against it:",
            differences(found[7.7, "as beside vHLLE"], theirs),
        )


if __name__ == "__main__":
    main()
