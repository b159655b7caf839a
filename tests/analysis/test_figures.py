import io

import numpy as np
import pytest
import xarray as xr

from littlebang.analysis.figures import posterior_figure, safe_label
from littlebang.analysis.settings import Parameter


def test_only_bad_mathtext_is_made_literal():
    assert safe_label(r"$\eta/s$ [%]") == r"$\eta/s$ [%]"
    assert safe_label(r"$\nonsense{$") == r"\$\nonsense{\$"


@pytest.mark.parametrize(("count", "panels"), [(1, 1), (2, 4), (13, 13)])
def test_a_narrow_posterior_is_drawn_close_up_for_any_number_of_parameters(count, panels):
    rng = np.random.default_rng(0)
    parameters = {f"p{i}": Parameter(min=0, max=1, label="$x^^$") for i in range(count)}
    draws = xr.Dataset({name: (("chain", "draw"), rng.normal(0.5, 1e-4, (4, 300))) for name in parameters})
    figure = posterior_figure(draws, parameters)
    figure.savefig(io.BytesIO(), dpi=20)
    assert len(figure.axes) == panels
    assert np.ptp(figure.axes[0].get_xlim()) < 2e-3
