import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from littlebang.runners import tables
from littlebang.runners.model import ModelInputError
from littlebang.runners.tables import read_table

CLEAN = "name,T,e\nπ µ,0.15,1.234\nK,0.2,-2e-3\n"
SAVED_AS = {
    "clean": CLEAN.encode(),
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "utf-16 and tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "title": f"Lattice fit, 2024\n\n{CLEAN}".encode(),
    "padded title": f"Lattice fit,,\n,,\n{CLEAN},,\n\n".encode(),
    "comments": f"# made by a, b, c\n{CLEAN}# end\n".encode(),
    "spaces and case": CLEAN.replace("T,e", " t , E ").encode(),
    "trailing commas": CLEAN.replace("\n", ",\n").encode(),
    "minus sign": CLEAN.replace(",-", ",\N{MINUS SIGN}").encode(),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.csv"


@pytest.mark.parametrize("required", [(), ("T", "e")])
@pytest.mark.parametrize("form", SAVED_AS)
def test_every_form_reads_alike(path, form, required):
    path.write_bytes(SAVED_AS[form])
    table = read_table(path, required=required)
    assert table.texts("name") == ["π µ", "K"]
    assert table.numbers("T").tolist() == [0.15, 0.2]
    assert table.numbers("e").tolist() == [1.234, -0.002]


def test_reads_what_numpy_saves(path):
    np.savetxt(path, [[1.5, 2], [3, 4]], header="T e")
    assert read_table(path, required=["T", "e"]).numbers("e").tolist() == [2, 4]


def test_case_tells_columns_apart_where_it_must(path):
    path.write_text("t,T\n1,2\n")
    assert read_table(path).numbers("T").tolist() == [2]


def test_empty_cells_are_nan_only_on_request(path):
    path.write_text("T,e\n1,\n")
    assert np.isnan(read_table(path).numbers("e", optional=True)).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"T,e\n", "no rows"),
        (b"T,energy\n1,2\n", "no column is called 'e'.*T, energy"),
        (b"T,e,e\n1,2,3\n", "2 columns are called 'e'"),
        (b"T,e\n1,2\n\n3,x\n", "table.csv, line 4, column 'e': 'x' is not a number"),
        (b"T,e\n1,\n", "line 2, column 'e': the cell is empty"),
        (b"T,e\n1,nan\n", "not a number"),
        (b"T,e\n1,1e999\n", "too large"),
        (b"T,e\n1,5,2,5\n", "line 2: 4 cells"),
        (b'T,e\n0.5,"1,234"\n', "decimals or thousands"),
        (b"T;e\n0,5;1.234\n", "decimals or thousands"),
        (b"PK\x03\x04\x00\x00\x81\x8d", "not a text file"),
    ],
)
def test_faults_are_named(path, content, message):
    path.write_bytes(content)
    with pytest.raises(ModelInputError, match=message):
        read_table(path, required=["T", "e"]).numbers("e")


def test_missing_and_oversized_files(path, monkeypatch):
    path.write_text(CLEAN)
    with pytest.raises(ModelInputError, match=r"no such file\. Did you mean 'table\.csv'"):
        read_table(path.with_name("tabel.csv"))
    monkeypatch.setattr(tables, "MAX_BYTES", 10)
    with pytest.raises(ModelInputError, match="larger than the limit"):
        read_table(path)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.sampled_from(",;\t "))
def test_floats_come_back_exactly(tmp_path_factory, values, delimiter):
    path = tmp_path_factory.mktemp("floats") / "table.csv"
    text = f"i{delimiter}x\n" + "".join(f"{i}{delimiter}{x!r}\n" for i, x in enumerate(values))
    path.write_text(text.replace(".", ",") if delimiter == ";" else text)
    assert read_table(path, required=["x"]).numbers("x").tolist() == values


def test_valid_utf8_is_not_read_as_another_encoding(tmp_path):
    rows = ["v2{2},0,10,-0.8,0.8,0.5,,", "v2{SP},0,10,-0.8,0.8,1.0,0.3,2.5", '"SC(3,2)",0,10,-0.8,0.8,,,']
    text = "\n".join(
        ["observable,cent_min,cent_max,eta_min,eta_max,eta_gap,ref_pt_min,ref_pt_max", *rows, ""]
    )
    (tmp_path / "data.csv").write_bytes(text.replace("-", "\N{MINUS SIGN}").encode())
    assert read_table(tmp_path / "data.csv").numbers("eta_min").tolist() == [-0.8] * 3
