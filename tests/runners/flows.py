"""Exact solutions of conformal hydrodynamics."""

import numpy as np
from scipy.integrate import solve_ivp

from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.units import HBARC

STEFAN = 3 * 42.25 * np.pi**2 / 90 / HBARC**3


def conformal():
    temperature = np.geomspace(0.01, 2, 50)
    return EquationOfState(temperature, STEFAN * temperature**4, STEFAN / 3 * temperature**4)


def gubser(tau, x, y):
    """T, (u^x, u^y) and tau^2 pi^{eta eta} for eta/s = 0.2 (Marrochio et al., arXiv:1307.6130)."""

    def rates(rho, state):
        temperature, shear = state
        return [
            temperature / 3 * (shear - 2) * np.tanh(rho),
            (4 / 15 - 4 / 3 * shear**2) * np.tanh(rho) - shear * temperature,
        ]

    r = np.hypot(x, y)
    rho = np.arcsinh((tau**2 - 1 - r**2) / (2 * tau))
    earlier, later = (
        solve_ivp(rates, (0, end), [1.2, 0], dense_output=True, rtol=1e-9, atol=1e-12).sol for end in (-8, 3)
    )
    state = np.where(rho.ravel() < 0, earlier(rho.ravel().clip(None, 0)), later(rho.ravel().clip(0)))
    temperature, shear = state.reshape(2, *r.shape)
    temperature = temperature * HBARC / tau
    speed_over_r = 2 * tau / (1 + tau**2 + r**2)
    velocity = np.array([x + 0 * r, y + 0 * r]) * speed_over_r / np.sqrt(1 - (speed_over_r * r) ** 2)
    return temperature, velocity, shear * 4 / 3 * STEFAN * temperature**4
