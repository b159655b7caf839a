import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import style
from overlaps import overlaps

from littlebang.analysis.reporting import corner, emulator, observables
from littlebang.analysis.reporting.exhibits import Exhibits, latex_label, latex_text
from littlebang.analysis.reporting.style import STYLE, safe_label, sheet
from littlebang.analysis.reporting.verdict import edges
from littlebang.analysis.settings import Parameter


@pytest.fixture(autouse=True)
def _styled():
    with style.context(STYLE):
        yield


def test_overlaps_are_noticed():
    figure = sheet(2, 2)
    for x, text in ((0.3, "first"), (0.35, "second"), (0.98, "third")):
        figure.text(x, 0.5, text)
    assert overlaps(figure) == [("third", "the edge"), ("first", "second")]


def test_only_bad_mathtext_is_made_literal():
    assert safe_label(r"$\eta/s$ [%]") == r"$\eta/s$ [%]"
    assert safe_label(r"$\nonsense{$") == r"\$\nonsense{\$"


def test_a_narrow_posterior_is_drawn_close_up():
    draws = np.random.default_rng(0).normal(0.5, [1e-4, 0.1], (2000, 2))
    narrow, wide = corner.close_up(draws, np.array([(0.0, 1), (0, 1)]))
    assert narrow[0] < draws[:, 0].min() < draws[:, 0].max() < narrow[1] < narrow[0] + 2e-3
    assert wide.tolist() == [0, 1]


@pytest.mark.parametrize("count", [1, 2, 7, 25])
def test_no_labels_overlap_in_a_triangle(count):
    rng = np.random.default_rng(count)
    scales = 10.0 ** rng.integers(-3, 4, count)
    draws = rng.normal(0.5, rng.choice([1e-4, 0.1], count), (1000, count)) * scales
    labels = [rf"$(\eta/s)_{{{k}}}$ (GeV/fm$^3$)" if k % 2 else f"a_long_parameter_{k}" for k in range(count)]
    priors = np.outer(scales, [0, 1])
    assert not overlaps(corner.posterior_figure({"one": draws, "other": draws[::2]}, labels, priors))


@pytest.mark.parametrize("count", [1, 40, 1000])
def test_no_labels_overlap_beside_many_rows(count):
    rng, names = np.random.default_rng(0), [f"dN_dy[pi+ cent={k}-{k + 1}]" for k in range(count)]
    median = rng.normal(10, 1, count)
    columns = {"value": 10 + 0 * median, "error": 1 + 0 * median, "median": median, "used": median > 9}
    columns |= {"q05": median - 1, "q95": median + 1, "prior_q05": median - 5, "prior_q95": median + 5}
    rows = xr.Dataset({name: ("observable", own) for name, own in columns.items()}, {"observable": names})
    assert not overlaps(observables.pulls_figure(rows, [f"group {k // 7}" for k in range(count)]))
    matrices = {
        name: (rng.random((count, 25)), 0) for name in ("response", "first-order index", "total index")
    }
    assert not overlaps(emulator.matrices_figure(matrices, names, [f"parameter_{k}" for k in range(25)]))


def test_only_a_posterior_that_piles_up_is_against_an_edge():
    rng = np.random.default_rng(0)
    draws = {"flat": rng.random(4000), "low": rng.exponential(0.1, 4000), "near": rng.normal(0.9, 0.03, 4000)}
    draws |= {"logarithmic": 10 ** rng.uniform(-3, 0, 4000)}
    priors = {name: Parameter(min=0, max=1) for name in draws}
    priors["logarithmic"] = Parameter(min=1e-3, max=1, prior="log-uniform")
    assert edges(xr.Dataset({name: ("draw", own) for name, own in draws.items()}), priors) == {"low": "lower"}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.text("\\{}$&#^_%~ab\n", max_size=12))
def test_text_holds_no_commands_in_latex(text):
    rest = latex_text(text)
    for harmless in (
        r"\textbackslash{}",
        r"\textasciitilde{}",
        r"\textasciicircum{}",
        *(f"\\{m}" for m in "&%$#_{}"),
    ):
        rest = rest.replace(harmless, "")
    assert set(rest) <= set("ab ")


def test_a_table_keeps_harmless_mathematics_in_latex():
    assert latex_label(r"$\input{secret}$") == r"\$\textbackslash{}input\{secret\}\$"
    show, frame = Exhibits(), pd.DataFrame({"name": ["eta_s", "a_b"], "value": [-0.1234, np.nan]})
    show.table("t", frame, {"name": ("name", ""), "value": ("5%", ".2f")}, {"eta_s": r"$\eta/s$ [%]"})
    lines = show.files["report/t.tex"].decode().splitlines()
    assert lines[2:-2] == [r"name & 5\% \\", r"\hline", r"$\eta/s$ {[}\%{]} & $-0.12$ \\", r"a\_b &  \\"]
