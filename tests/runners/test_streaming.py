import numpy as np
import pytest
from scipy.special import ive

from littlebang.runners.hadrons.gas import hadron_gas
from littlebang.runners.hydro.layout import TT, TX, XX, XY, ZZ
from littlebang.runners.hydro.solver import Fluid
from littlebang.runners.hydro.stage import Hydro
from littlebang.runners.initial.streaming import FreeStreaming
from littlebang.runners.medium import Medium

EOS = Hydro().equation_of_state(hadron_gas(), None)


def gaussian(width, spacing, tau):
    x = spacing * np.arange(-int(7 * width / spacing), int(7 * width / spacing) + 1)
    energy = 30 / tau * np.exp(-(x**2 + x[:, None] ** 2) / (2 * width**2))
    return Medium(tau=tau, spacing=spacing, corner=(x[0], x[0]), energy=energy)


@pytest.mark.parametrize(
    ("width", "tau0", "time"), [(0.5, 0.001, 1.2), (2.0, 0.3, 1.0), (0.4, 0.001, 0.01), (0.4, 0.1, 3)]
)
def test_a_gaussian_streams_as_in_closed_form(width, tau0, time):
    """With a = r t / w^2, the means of 1, cos and cos^2 are I0(a), I1(a) and (I0(a) + I2(a)) / 2."""
    found = FreeStreaming(time=time).run(gaussian(width, width / 2, tau0), EOS)
    (x, y), t = found.coordinates(), time - tau0
    r = np.hypot(x, y)
    i0, i1, i2 = (
        30 / time * np.exp(-((r - t) ** 2) / (2 * width**2)) * ive(n, r * t / width**2) for n in range(3)
    )
    radial = (i0 + i2) / 2
    energy = (i0 - radial + np.sqrt((i0 + radial) ** 2 - 4 * i1**2)) / 2
    speed, core = i1 / (energy + radial), i0 > 0.01 * i0.max()
    np.testing.assert_allclose(found.energy, energy, atol=1e-4 * energy.max())
    radially = speed / np.sqrt(1 - speed**2) / np.maximum(r, 1e-9)
    np.testing.assert_allclose(
        found.velocity[:, core], np.array([radially * x, radially * y])[:, core], 2e-3, 1e-4
    )
    # Across the flow the pressure is the same in both frames, and along the beam there is none.
    axis = core & (np.abs(y) < 1e-9)
    pressure = EOS.pressure(found.energy) + found.bulk
    np.testing.assert_allclose((pressure + found.shear[2])[axis], ((i0 - i2) / 2)[axis], atol=1e-4 * i0.max())
    np.testing.assert_allclose(pressure - found.shear[0] - found.shear[2], 0, atol=1e-9)


def test_the_fluid_starts_with_the_streamed_tensor():
    start = gaussian(1.0, 0.25, 0.001)
    found = FreeStreaming(time=0.8).run(start, EOS)
    (x, y), fields = found.coordinates(), Fluid(found, EOS, Hydro(), precision=np.float64).fields
    r, phi = np.hypot(x, y), np.arctan2(y, x)
    i0, i1, i2 = (30 * np.exp(-((r - 0.799) ** 2) / 2) * ive(n, r * 0.799) for n in range(3))
    expected = {
        TT: i0,
        TX: i1 * np.cos(phi),
        XX: (i0 + i2 * np.cos(2 * phi)) / 2,
        XY: i2 * np.sin(2 * phi) / 2,
        ZZ: 0,
    }
    for field, values in expected.items():
        np.testing.assert_allclose(fields[field], values, atol=2e-4 * i0.max())
    assert fields[TT].sum() == pytest.approx(start.tau * start.energy.sum(), rel=1e-4)


def test_sharp_edges_still_have_a_rest_frame():
    energy = np.zeros((30, 37))
    energy[10:14, 20], energy[5, 5] = 500, 80
    found = FreeStreaming(time=1.5).run(Medium(tau=0.1, spacing=0.2, corner=(0, 0), energy=energy), EOS)
    assert np.isfinite([found.energy, *found.velocity, *found.shear]).all()
    assert found.energy.min() > 0
