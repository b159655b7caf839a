"""A list of hadrons as a fluid. Each cell gets a share of each hadron's four-momentum and baryon number.

The share is proportional to exp[-(dx^2 + dy^2) / R_perp^2 - (tau d(eta) cosh(y - eta) / R_eta)^2].
"""

import numpy as np

from littlebang.runners.hydro import cell, lookup
from littlebang.runners.hydro.lookup import VACUUM, Lookup
from littlebang.runners.jit import kernel, leaf
from littlebang.runners.medium import Volume
from littlebang.runners.model import Array, SimulationError
from littlebang.runners.units import NUCLEON_MASS

MAX_CELLS = 40 * 10**6
_TAIL = 2.9
"""Radii."""
_FASTEST, _FASTEST_CENTRE = 2.7, 2.3
"""No share is further from its hadron's rapidity, since the fluid cannot move that fast in its cell."""


@leaf
def _shares(place: float, radius: float, low: float, high: float, out: Array) -> tuple[int, int]:
    """All in cells. Returns the first cell and their number. The nearest is always among them."""
    first = min(int(np.ceil(max(place - _TAIL * radius, low))), round(place))
    count = max(int(min(place + _TAIL * radius, high)), round(place)) + 1 - first
    total = 0.0
    for i in range(count):
        out[i] = np.exp(((round(place) - place) ** 2 - (first + i - place) ** 2) / radius**2)
        total += out[i]
    for i in range(count):
        out[i] /= total
    return first, count


@kernel
def _deposit(places: Array, radius: float, charges: Array, eta_spacing: float, out: Array) -> None:
    """`places` has x, y, eta, its radius and the rapidity, in cells. `charges` has mT, px, py and m B."""
    shares, reach = np.empty((3, max(out.shape)), np.float32), _FASTEST / eta_spacing
    for hadron in range(len(places)):
        x, y, eta, eta_radius, rapidity = places[hadron]
        left, columns = _shares(x, radius, 0.0, np.inf, shares[0])
        bottom, rows = _shares(y, radius, 0.0, np.inf, shares[1])
        back, planes = _shares(eta, eta_radius, rapidity - reach, rapidity + reach, shares[2])
        mt, px, py, baryons = charges[hadron]
        across = shares[0]
        for plane in range(planes):
            lead = (rapidity - back - plane) * eta_spacing
            for k, amount in enumerate((mt * np.cosh(lead), px, py, mt * np.sinh(lead), baryons)):
                for row in range(rows if amount else 0):
                    factor = np.float32(amount * shares[2, plane] * shares[1, row])
                    target = out[k, back + plane, bottom + row, left:]
                    for column in range(np.uint64(columns)):
                        target[column] += factor * across[column]


@leaf
def _rest_frames(fields: Array, table: Lookup) -> None:
    """Turn T^{tau mu} and m J^tau, as [5, cell], into e, u and the load."""
    no_shear = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    for i in range(fields.shape[1]):
        e, u, load, ratio = 0.0, (0.0, 0.0, 0.0), 0.0, 0.15
        if fields[0, i] > VACUUM:
            energy = np.float64(fields[0, i])
            momentum = np.float64(fields[1, i]), np.float64(fields[2, i]), np.float64(fields[3, i])
            for _ in range(20):
                e, u = cell.landau_step(energy, momentum, e, u, ratio, no_shear, 0.0)
                load = fields[4, i] / (e * np.sqrt(1 + u[0] ** 2 + u[1] ** 2 + u[2] ** 2))
                places = lookup.energy_place(table, e), lookup.load_place(table, load)
                before, ratio = ratio, np.float64(lookup.blend(table, places[0], places[1], 0))
                if abs(ratio - before) < 1e-4:
                    break
        fields[0, i], fields[1, i], fields[2, i], fields[3, i], fields[4, i] = e, u[0], u[1], u[2], load


def smear(hadrons: Array, radii: tuple[float, float], spacings: tuple[float, float], table: Lookup) -> Volume:
    """`hadrons` as in `Participants`. Pairs are across the beam and along it. `table` starts with p / e."""
    tau, x, y, eta, mt, px, py, rapidity, _, _, baryons, _ = hadrons.astype(float).T
    eta = eta.clip(rapidity - _FASTEST_CENTRE, rapidity + _FASTEST_CENTRE)
    eta_radius = radii[1] / (tau * np.cosh(rapidity - eta))
    steps, across = np.array([spacings[0], *spacings]), _TAIL * radii[0]
    lows = x - across, y - across, np.maximum(eta - _TAIL * eta_radius, rapidity - _FASTEST)
    highs = x + across, y + across, np.minimum(eta + _TAIL * eta_radius, rapidity + _FASTEST)
    first, last = np.floor(np.min(lows, axis=1) / steps) - 1, np.ceil(np.max(highs, axis=1) / steps) + 1
    if (cells := np.prod(last + 1 - first)) > MAX_CELLS:
        raise SimulationError(
            f"The hadrons take {cells:.2g} cells of {spacings[0]:.2g} fm and {spacings[1]:.2g} in eta, but "
            f"the limit is {MAX_CELLS:.2g}. Raise the radii or the spacings under [model.hydro]."
        )
    places = np.column_stack([x, y, eta]) / steps - first
    places = np.column_stack([places, eta_radius / steps[2], rapidity / steps[2] - first[2]])
    charges = np.column_stack([mt, px, py, NUCLEON_MASS * baryons]) / (tau[0] * steps.prod())
    fields = np.zeros((5, *(last + 1 - first)[::-1].astype(int)), np.float32)
    _deposit(places, radii[0] / spacings[0], charges, spacings[1], fields)
    _rest_frames(fields.reshape(5, -1), table)
    return Volume(
        tau=float(tau[0]),
        spacing=spacings[0],
        eta_spacing=spacings[1],
        corner=tuple((first * steps).tolist()),
        energy=fields[0],
        velocity=fields[1:4],
        load=fields[4],
    )
