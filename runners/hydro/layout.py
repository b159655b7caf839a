"""How the solver keeps its fields: one flat row per field, with x running fastest, then y."""

GHOST = 3
"""Cells beyond each edge, which the fifth-order stencil reads."""

CHUNK = 128
"""Cells that are updated together. Their scratch rows fit the first-level cache."""

# tau T^{mu nu}. The first three are evolved, and are the densities whose fluxes `FLUX` names.
TT, TX, TY, XX, XY, YY, ZZ = range(7)
FLUX = ((TX, XX, XY), (TY, XY, YY))
"""For each axis, the flux of each conserved density."""

# Energy density, four-velocity, and the rest-frame stresses w and b of `cell`.
ENERGY, UX, UY, WXX, WXY, WYY, BULK = range(7, 14)

# Looked up from the energy density: p / e, cs^2, 1 / tau_pi, 1 / tau_Pi and zeta / (tau_Pi h).
RATIO, CS2, SHEAR_RATE, BULK_RATE, BULK_MODULUS = range(14, 19)

REPAIR = 19
"""How far the last update had to move tau T^{tau mu} to keep it timelike."""

# The velocity that was found with extrapolated stresses. Its error cancels in differences between steps,
# which keeps the time derivative of the velocity second order.
GUESS_UX, GUESS_UY = 20, 21

FIELDS = 22
