"""The smooth initial state of Novak et al., arXiv:1303.5769, eqs. 1-7."""

from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from littlebang.runners.files import InputFiles
from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.initial.base import InitialState
from littlebang.runners.initial.glauber import OpticalGlauber, optical_glauber, thicknesses
from littlebang.runners.initial.nuclei import Collision, Nucleus
from littlebang.runners.medium import SMOOTH_SPACING, Medium
from littlebang.runners.model import Array, ModelInputError
from littlebang.runners.units import MILLIBARN

MAX_FLOW = 0.9
"""The value that T^{0i} / T^{00} approaches at the edge."""


def capped(flow: Array) -> Array:
    """A smooth limit, which changes a flow of 0.4 by 1%."""
    return flow / (1 + (flow / MAX_FLOW) ** 4) ** 0.25


class GlauberSaturation(InitialState):
    kind: Literal["glauber-saturation"] = "glauber-saturation"
    norm: PositiveFloat = 1.0
    """Multiplies `pp_energy`."""
    sigma_sat: PositiveFloat = 42.0
    """mb."""
    wounded_fraction: float = Field(default=0.5, ge=0, le=1)
    flow: NonNegativeFloat = 0.75
    tau0: float = Field(default=0.8, ge=0.01, le=20)
    """fm."""
    sigma_nn: float = Field(default=42.0, gt=0, le=200)
    """mb."""
    pp_energy: PositiveFloat = 5.226
    """(dE/dy)_pp in GeV."""

    def _geometry(
        self, collision: Collision
    ) -> tuple[tuple[Nucleus, Nucleus], OpticalGlauber, tuple[float, float]]:
        pair = collision.pair
        assert collision.system and collision.centrality
        if any(nucleus.nucleons < 3 or nucleus.beta2 for nucleus in pair):
            raise ModelInputError(
                f"systems.{collision.name}.nuclei: the optical Glauber model needs spherical nuclei of many "
                'nucleons. Set kind = "trento" under [model.initial].'
            )
        if collision.system.sqrt_s_nn != 200 and not {"sigma_nn", "pp_energy"} <= self.model_fields_set:
            raise ModelInputError(
                f"model.initial: sigma_nn and pp_energy default to 200 GeV, but {collision.name} "
                f"has {collision.system.sqrt_s_nn:g} GeV. Set both."
            )
        return pair, optical_glauber(pair, self.sigma_nn * MILLIBARN), collision.centrality

    def sources(self) -> list[str]:
        return ["The initial state: Novak et al., arXiv:1303.5769"]

    def start(self, files: InputFiles) -> float:
        return self.tau0

    def participants(self, collision: Collision) -> float:
        _, glauber, centrality = self._geometry(collision)
        return glauber.participants(centrality)

    def energy_density(self, t_a: Array, t_b: Array) -> Array:
        sigma = self.sigma_sat * MILLIBARN
        wounded = -(t_a * np.expm1(-sigma * t_b) + t_b * np.expm1(-sigma * t_a)) / 2
        saturated = -2 * t_a * t_b / (t_a + t_b) * np.expm1(-sigma * (t_a + t_b) / 2)
        mixed = self.wounded_fraction * wounded + (1 - self.wounded_fraction) * saturated
        return self.norm * self.pp_energy * self.sigma_nn / self.sigma_sat / self.tau0 * mixed

    def medium(
        self, collision: Collision, eos: EquationOfState, spacing: float | None, files: InputFiles
    ) -> Medium:
        """Starts without viscous stress, so T^{0i} / T^{00} = (1 + k) v / (1 + k v^2) with k = p / e."""
        pair, glauber, centrality = self._geometry(collision)
        b = glauber.impact_parameter(centrality)
        spacing = spacing or SMOOTH_SPACING
        half = int((max(nucleus.radius for nucleus in pair) + 6) / spacing)
        x = spacing * np.arange(-half, half + 1)

        def energy_at(dx: float, dy: float) -> Array:
            return self.energy_density(*thicknesses(pair, b, x + dx, x[:, None] + dy))

        energy, h = energy_at(0, 0), 1e-3
        slope = np.log([energy_at(h, 0) / energy_at(-h, 0), energy_at(0, h) / energy_at(0, -h)]) / (2 * h)
        flow = -self.flow * self.tau0 / 2 * slope
        size = np.maximum(np.hypot(*flow), 1e-12)
        m, k = capped(size), eos.pressure(energy) / energy
        speed = 2 * m / (1 + k + np.sqrt((1 + k) ** 2 - 4 * k * m**2))
        velocity = flow / size * speed / np.sqrt(1 - speed**2)
        collisions = self.sigma_nn * MILLIBARN * np.multiply(*thicknesses(pair, b, x, x[:, None]))
        return Medium(
            tau=self.tau0,
            spacing=spacing,
            corner=(x[0], x[0]),
            energy=energy,
            velocity=velocity,
            collisions=collisions,
        )

    def warnings(self, collision: Collision, files: InputFiles) -> list[str]:
        if collision.centrality and collision.centrality[1] - collision.centrality[0] > 20:
            return [f"{collision} is a wide class for one impact parameter to stand for."]
        return []
