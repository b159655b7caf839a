"""Between the built-in surface in three dimensions and the Cartesian one of other programs."""

import numpy as np
from scipy.interpolate import interpn

from littlebang.runners.hadrons.chemistry import chemistry
from littlebang.runners.hadrons.gas import hadron_gas
from littlebang.runners.lorentz import along_z, boosted_stress, resting_stress
from littlebang.runners.medium import Hypersurface, Shell, cartesian_rows
from littlebang.runners.particlization.gases import family

_LOWER = np.tril_indices(4)


def to_cartesian(shell: Shell) -> Hypersurface:
    """T and the chemical potentials are those of the built-in gas."""
    gases = family(hadron_gas(), shell.switch_energy, shell.charge_ratio)
    temperature, potentials, _ = gases.states
    table = np.dstack([temperature, temperature[..., None] * potentials])[::-1]
    axes = np.log(gases.energy[::-1]), gases.loads
    points = [
        own.clip(axis[0], axis[-1])
        for own, axis in zip((np.log(shell.energy, dtype=float), shell.load.astype(float)), axes, strict=True)
    ]
    state = interpn(axes, table, np.column_stack(points))
    rows = cartesian_rows(shell.position, shell.normal, shell.velocity, state, shell.shear, shell.bulk)
    return Hypersurface(energy=shell.switch_energy, elements=rows, spectators=shell.spectators)


def from_cartesian(surface: Hypersurface, charge_ratio: float) -> Shell:
    """The densities are those that the built-in gas has at each element's T and chemical potentials."""
    rows = surface.elements[surface.elements[:, 12] > 0].astype(float)
    eta, temperature = rows[:, 3], rows[:, 12]
    energy, load = chemistry(hadron_gas()).contents(temperature, rows[:, 13:16] / temperature[:, None])
    stress = np.empty((len(rows), 4, 4))
    stress[:, _LOWER[0], _LOWER[1]] = stress[:, _LOWER[1], _LOWER[0]] = rows[:, 16:26]
    velocity = along_z(rows[:, 8:12], -eta)[:, 1:]
    spatial = boosted_stress(stress, -eta)[:, 1:, 1:][:, *np.triu_indices(3)]
    arrays = {
        "position": rows[:, :4],
        "normal": along_z(rows[:, 4:8], eta),
        "velocity": velocity,
        "shear": resting_stress(spatial, velocity),
        "bulk": rows[:, 26],
        "energy": energy,
        "load": load,
    }
    return Shell(
        switch_energy=float(np.quantile(energy, 0.99)) if len(rows) else surface.energy,
        charge_ratio=charge_ratio,
        spectators=surface.spectators,
        given=np.full(2, np.nan),
        carried=np.full(2, np.nan),
        outside=np.nan,
        **{name: np.ascontiguousarray(values, np.float32) for name, values in arrays.items()},
    )
