import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from littlebang.runners.formulas import Formula

X = np.array([0.5, 2.0])


def test_arithmetic_functions_and_braces():
    formula = pickle.loads(
        pickle.dumps(Formula("where(x < 1, -x ** 2,\n max({a-b}, min)) + log(exp(1e-1)) / 2"))
    )
    assert formula.names == {"x", "a-b", "min"}
    np.testing.assert_allclose(formula({"x": X, "a-b": 3, "min": 4}), [-0.2, 4.05])
    assert np.isinf(Formula("9 ** 9 ** 9 ** 9")({}))
    assert np.isnan(Formula("(0 - x) ** 0.5")({"x": 2}))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x ^ 2", "is not allowed"),
        ("x.real", "is not allowed"),
        ("open('file')", "no function 'open'"),
        ("epx(x)", "Did you mean 'exp'"),
        ("max(x)", "takes 2 arguments"),
        ("1 +", "not a formula"),
        ("-" * 500 + "1", "levels"),
        ("1+" * 2000 + "1", "characters"),
    ],
)
def test_bad_text_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        Formula(text)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text("x12e.+-*/()<, {}[]'\0", max_size=12))
def test_any_text_is_refused_or_gives_numbers(text):
    try:
        formula = Formula(text)
    except ValueError:
        return
    assert formula(dict.fromkeys(formula.names, X)).dtype == float
