"""How the solver keeps its fields: one flat row per field, with x running fastest, then y, then eta.

z is the direction of eta in the orthonormal frame. A boost-invariant fluid has only the first rows. Each
group below lists those first, so `planar` tells how much of a group it has.
"""

from littlebang.runners.jit import inline

GHOST = 3
"""Cells beyond each edge, which the fifth-order stencil reads."""

CHUNK = 128
"""Cells that are updated together. Their scratch rows fit the first-level cache."""

# tau T^{mu nu}.
TT, TX, TY, XX, XY, YY, ZZ = range(7)

# Energy density, four-velocity, and the rest-frame stresses w and b of `cell`.
ENERGY, UX, UY, WXX, WXY, WYY, BULK = range(7, 14)

# Looked up from the densities: p / e, cs^2, 1 / tau_pi, 1 / tau_Pi and zeta / (tau_Pi h).
RATIO, CS2, SHEAR_RATE, BULK_RATE, BULK_MODULUS = range(14, 19)

REPAIR = 19
"""How far the last update had to move tau T^{tau mu} to keep it timelike."""

# The velocity that was found with extrapolated stresses. Its error cancels in differences between steps,
# which keeps the time derivative of the velocity second order.
GUESS_UX, GUESS_UY = 20, 21

PLANAR_FIELDS = 22

# Three dimensions add these, and the baryon current tau J^mu times the nucleon's mass.
TZ, XZ, YZ, UZ, WXZ, WYZ, GUESS_UZ, JT, JX, JY, JZ = range(22, 33)
LOAD = 33
"""The share of the energy density that the mass of the net baryons makes up."""

FIELDS = 34

DENSITIES = TT, TX, TY, TZ, JT
"""The evolved fields."""
FLUXES = (TX, XX, XY, XZ, JX), (TY, XY, YY, YZ, JY), (TZ, XZ, YZ, ZZ, JZ)
"""Theirs, along each axis."""
VELOCITY, GUESS = (UX, UY, UZ), (GUESS_UX, GUESS_UY, GUESS_UZ)
STRESSES = WXX, WXY, WYY, BULK, WXZ, WYZ


@inline
def planar(group: tuple[int, ...]) -> int:
    count = 0
    for field in group:
        count += field < PLANAR_FIELDS
    return count
