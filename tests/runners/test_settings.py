from typing import Annotated, Literal

import pytest
from pydantic import Field

from littlebang.runners.model import ModelInputError
from littlebang.runners.settings import Settings, find_placeholders, substitute, suggest, validate


class Constant(Settings):
    form: Literal["constant"]
    value: float = Field(ge=0)


class Linear(Settings):
    form: Literal["linear"]
    slope: float
    constant: float = 0


class Hydro(Settings):
    shear: Annotated[Constant | Linear, Field(discriminator="form")] | None = None
    bulk: float | Constant = 0
    terms: list[Literal["shear", "bulk"]] = Field(default_factory=list)
    layers: dict[str, Constant] = Field(default_factory=dict)


@pytest.mark.parametrize(
    ("table", "first_line"),
    [
        ({"sheer": 1}, "hydro.sheer: unknown key. Did you mean 'shear'?"),
        ({"shear": {"form": "linear", "slop": 1}}, "hydro.shear.slop: unknown key. Did you mean 'slope'?"),
        ({"shear": {"form": "linear"}}, "hydro.shear.slope: is missing."),
        ({"shear": {"slope": 1}}, "hydro.shear.form: is missing."),
        ({"shear": {"form": "liner"}}, "hydro.shear.form: 'liner' is unknown. Did you mean 'linear'?"),
        (
            {"shear": {"form": "constant", "value": -1}},
            "hydro.shear.value: should be greater than or equal to 0, but is -1.",
        ),
        (
            {"shear": {"form": "linear", "slope": 1, "constant": float("nan")}},
            "hydro.shear.constant: should be a finite number, but is nan.",
        ),
        ({"bulk": {"form": "constant", "valu": 1}}, "hydro.bulk.valu: unknown key. Did you mean 'value'?"),
        ({"bulk": []}, "hydro.bulk: should be a valid number, but is []."),
        ({"terms": ["bulk", "heat!!!"]}, "hydro.terms.1: 'heat!!!' is unknown. Choose from: shear, bulk."),
        ({"layers": {"core": {"form": "constant"}}}, "hydro.layers.core.value: is missing."),
        ({"layers": {"core": 3}}, "hydro.layers.core: should be a table, but is 3."),
    ],
)
def test_faults_have_the_place_that_the_user_wrote(table, first_line):
    with pytest.raises(ModelInputError) as caught:
        validate(Hydro, table, "hydro")
    assert str(caught.value).splitlines()[0] == first_line


def test_a_valid_table_is_read():
    assert validate(Hydro, {"shear": {"form": "linear", "slope": 2}}, "hydro").shear.slope == 2


def test_suggestions_ignore_case():
    assert suggest("DN_DY", ["mean_pT", "dN_dy"]) == "Did you mean 'dN_dy'?"
    assert suggest("x", []) == "None is defined."


def test_placeholders_are_found_and_filled_at_any_depth():
    table = {"a": "{x}", "b": {"c": [1, "{y}"], "d": "v2{2}"}}
    assert find_placeholders(table, "model") == {"x": "model.a", "y": "model.b.c.1"}
    assert substitute(table, {"x": 1, "y": 2}) == {"a": 1.0, "b": {"c": [1, 2.0], "d": "v2{2}"}}
