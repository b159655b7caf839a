import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays

from littlebang.orchestrator.csv_output import write_csv


@settings(derandomize=True, deadline=None, max_examples=60)
@given(values=arrays(float, array_shapes(min_dims=2, max_dims=2)))
def test_every_number_comes_back_exactly_under_a_harmless_heading(values, tmp_path_factory):
    path, names = tmp_path_factory.getbasetemp() / "numbers.csv", [f"=a,{k}" for k in range(values.shape[1])]
    write_csv(pd.DataFrame(values, columns=names), path)
    table = pd.read_csv(path, dtype=str, keep_default_na=False).map(float)
    assert list(table) == [f"'{name}" for name in names]
    np.testing.assert_array_equal(table, values)
