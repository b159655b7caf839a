"""Sets hydro in three dimensions beside MUSIC, on a SMASH event at 7.7 GeV. Times are CPU time on one core.

    LITTLEBANG_REFERENCE=FOLDER python benchmarks/fireball_music.py PROGRAM [--spacings 0.4 0.27]

PROGRAM is MUSIChydro. It reads baryons in three dimensions only for a fluid that starts with Bjorken's flow.
So both solvers get the event's smeared densities without its velocities, and the built-in equation of state.
The hadrons come from the built-in sampler and decays, and the corona, which would be the same, is left out.
"""

import argparse
import os
import resource
import subprocess
import tempfile
import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from fireball import EOS, SPECIES, differences, observed, state_of_matter

from littlebang.runners.hydro.balance import outflow
from littlebang.runners.hydro.evolution import cool
from littlebang.runners.hydro.fireball import Fireball
from littlebang.runners.hydro.smearing import smear
from littlebang.runners.hydro.solver import Fluid, coefficients
from littlebang.runners.initial.smash_file import read_events
from littlebang.runners.lorentz import resting_stress
from littlebang.runners.medium import Shell
from littlebang.runners.units import HBARC, NUCLEON_MASS

HYDRO = Fireball(
    r_perp=1.4,
    r_eta=1.2,
    shear={"form": "constant", "value": 0.2},
    bulk={"form": "constant", "value": 0.03},
)
HALF_SIDES = np.array([12, 12, 2.5])
"""Of MUSIC's grid, in x, y and eta."""


def start(event, spacings):
    smeared = smear(
        event.hadrons, (HYDRO.r_perp, HYDRO.r_eta), spacings, coefficients(EOS, HYDRO, True, np.float32)
    )
    return replace(smeared, velocity=0 * smeared.velocity)


def shell_of(**arrays):
    unknown = np.full(2, np.nan)
    return Shell(
        switch_energy=HYDRO.switch_energy,
        charge_ratio=0.4,
        energy=np.full(len(arrays["load"]), HYDRO.switch_energy, np.float32),
        spectators=np.empty((0, 9)),
        given=unknown,
        carried=unknown,
        outside=np.nan,
        **{name: np.ascontiguousarray(values, np.float32) for name, values in arrays.items()},
    )


def run_builtin(volume):
    before = time.process_time()
    found = cool(Fluid(volume, EOS, HYDRO), EOS, HYDRO.switch_energy, lambda fluid: None)._asdict()
    seconds, enthalpy = time.process_time() - before, HYDRO.switch_energy * (1 + found.pop("ratio"))
    return shell_of(
        **found | {"shear": found["shear"] * enthalpy[:, None], "bulk": found["bulk"] * enthalpy}
    ), seconds


def write_tables(folder):
    """In the layout of `neos_b`: seven ranges of the energy density."""
    folder.mkdir(parents=True)
    edges = 0, 0.004, 0.02, 0.1, 0.4, 1.5, 6, 30
    for number, (low, high) in enumerate(pairwise(edges), 1):
        energy, baryons = np.linspace(low, high, 201), np.linspace(0, high / NUCLEON_MASS, 301)
        header = f"0 {low}\n{baryons[1]} {energy[1] - low} 300 200"
        for name, values in zip(("p", "t", "mub"), state_of_matter(energy, baryons), strict=True):
            np.savetxt(folder / f"neos{number}_{name}.dat", values.T, "%.7g", header=header, comments="")


def write_start(path, volume):
    """On a grid around the origin. Returns its sizes and sides."""
    steps = np.array([volume.spacing, volume.spacing, volume.eta_spacing])
    halves, first = np.ceil(HALF_SIDES / steps).astype(int), np.round(volume.corner / steps).astype(int)
    fields = np.array([volume.energy * volume.load / NUCLEON_MASS, volume.energy])
    for axis, half, low in zip((3, 2, 1), halves, first, strict=True):
        fields = np.insert(fields, 0, 0, axis)  # for the cells outside
        index = np.arange(-half, half + 1) - low + 1
        fields = fields.take(np.where((index > 0) & (index < fields.shape[axis]), index, 0), axis)
    np.savetxt(path, fields.mT.reshape(2, -1).T, "0 0 0 %.7g %.7g", header="x y eta n e")
    return 2 * halves + 1, 2 * halves * steps


def run_music(program, volume):
    keys = {"mode": 2, "echo_level": 1, "boost_invariant": 0, "Include_Rhob_Yes_1_No_0": 1, "EOS_to_use": 12}
    keys |= {"Initial_profile": 101, "Initial_Distribution_input_filename": "start.dat", "s_factor": 1}
    keys |= {"Initial_time_tau_0": volume.tau, "Total_evolution_time_tau": 30, "output_evolution_data": 0}
    keys |= {"Delta_Tau": min(volume.spacing, volume.tau * volume.eta_spacing) / 8}
    keys |= {"reset_dtau_use_CFL_condition": 0, "Minmod_Theta": 1.8, "Runge_Kutta_order": 2}
    keys |= {"Viscosity_Flag_Yes_1_No_0": 1, "Include_second_order_terms": 1, "turn_on_baryon_diffusion": 0}
    # Any dependence on mu_B but its tenth makes the ratio eta T / (e + p), and changes nothing else.
    keys |= {"Include_Shear_Visc_Yes_1_No_0": 1, "muB_dependent_Shear_to_S_ratio": 1}
    keys |= {"T_dependent_Shear_to_S_ratio": 0, "Shear_to_S_ratio": HYDRO.shear.value}
    keys |= {"Include_Bulk_Visc_Yes_1_No_0": 1, "T_dependent_Bulk_to_S_ratio": 2}
    keys |= {"bulk_viscosity_2_normalisation": HYDRO.bulk.value, "bulk_viscosity_2_width_in_GeV": 1e6}
    keys |= {"Do_FreezeOut_Yes_1_No_0": 1, "Do_FreezeOut_lowtemp": 0, "freeze_out_tau_start_max": 0}
    keys |= {"freeze_surface_in_binary": 1, "average_surface_over_this_many_time_steps": 2}
    keys |= {"use_eps_for_freeze_out": 1, "N_freeze_out": 1, "freeze_out_method": 4}
    keys |= dict.fromkeys(("epsilon_freeze", "eps_freeze_min", "eps_freeze_max"), HYDRO.switch_energy)
    with tempfile.TemporaryDirectory() as name:
        write_tables((folder := Path(name)) / "EOS/neos_b")
        sizes, sides = write_start(folder / "start.dat", volume)
        keys |= zip(("Grid_size_in_x", "Grid_size_in_y", "Grid_size_in_eta"), sizes, strict=True)
        keys |= zip(("X_grid_size_in_fm", "Y_grid_size_in_fm", "Eta_grid_size"), sides, strict=True)
        (folder / "keys").write_text(
            "".join(f"{key} {value}\n" for key, value in keys.items()) + "EndOfData\n"
        )
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        environment = os.environ | {"HYDROPROGRAMPATH": ".", "OMP_NUM_THREADS": "1"}
        subprocess.run([program, "keys"], cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
        seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
        rows = np.concatenate([np.fromfile(path, "<f4") for path in folder.glob("surface_eps_*.dat")])
    rows = rows.reshape(-1, 34).astype(float)
    rows[:, 4:7] *= rows[:, :1]
    shell = shell_of(
        position=rows[:, :4],
        normal=rows[:, 4:8],
        velocity=rows[:, 9:12],
        shear=resting_stress(HBARC * rows[:, 22:28], rows[:, 9:12]),
        bulk=HBARC * rows[:, 28],
        load=NUCLEON_MASS * rows[:, 29] / HYDRO.switch_energy,
    )
    return shell, seconds


def balance(shell, event):
    """The energy and baryon number through the surface, over those that start inside it."""
    fine = start(event, (0.15, 0.05))
    eta = fine.corner[2] + fine.eta_spacing * np.arange(len(fine.energy))[:, None, None]
    hot = fine.energy * (fine.energy > HYDRO.switch_energy) * fine.tau * fine.spacing**2 * fine.eta_spacing
    loads = np.linspace(0, 1, 101)
    pressure = state_of_matter(np.array([HYDRO.switch_energy]), loads * HYDRO.switch_energy / NUCLEON_MASS)[0]
    carried = outflow(shell, np.interp(np.abs(shell.load), loads, pressure[:, 0]).astype(np.float32))
    return (carried[:2] / [np.sum(hot * np.cosh(eta)), np.sum(hot * fine.load) / NUCLEON_MASS]).round(3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=lambda name: Path(name).resolve())
    parser.add_argument("--spacings", type=float, nargs="+", default=[0.4], help="in fm, across the beam")
    arguments = parser.parse_args()
    event = read_events(Path(os.environ["LITTLEBANG_REFERENCE"]) / "hybrid/smash/SMASH_IC_AuAu_7.7.dat")[0]
    volume = start(event, HYDRO.spacings(event.hadrons))
    run_builtin(volume)
    shell, seconds = run_builtin(volume)
    ours = observed(shell)[0]
    print(
        f"Built in: {seconds:.2f} s, energy and baryons {balance(shell, event)}. Differences are for",
        *SPECIES,
    )
    for spacing in arguments.spacings:
        shell, seconds = run_music(arguments.program, start(event, (spacing, spacing / volume.tau)))
        print(
            f"{spacing} fm: {seconds:.0f} s, energy and baryons {balance(shell, event)}. Ours over it:",
            differences(ours, observed(shell)[0]),
            flush=True,
        )


if __name__ == "__main__":
    main()
