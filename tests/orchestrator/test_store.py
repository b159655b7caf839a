import json

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as st_numpy

from littlebang.orchestrator import ledger, records
from littlebang.orchestrator.errors import CampaignError, InputError
from littlebang.orchestrator.ledger import Ledger
from littlebang.orchestrator.store import Store
from littlebang.runners.model import fingerprint

ARRAYS = st_numpy.arrays(
    st.sampled_from(["<f8", "<f4", ">i2", "u1", "?", "<c16"]),
    st_numpy.array_shapes(min_dims=0, min_side=0, max_side=3),
)


def record(number, names="a"):
    arrays = {name: np.full(100, float(number)) for name in names}
    return records.encode({"key": fingerprint(number), "cpu_seconds": 1.5}, arrays)


def log(book, *encoded):
    book.logs.mkdir(parents=True, exist_ok=True)
    writer = records.LogWriter(book.logs)
    for each in encoded:
        writer.append(each)
    writer.close()


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path)
    with store.driving():
        yield store


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.dictionaries(st.text(max_size=5), ARRAYS, max_size=4))
def test_records_keep_any_numeric_arrays(arrays):
    (whole,) = records.split(records.encode({}, {name: array.T for name, array in arrays.items()}))
    decoded = records.decode(whole)[1]
    assert list(decoded) == list(arrays)
    for name, array in arrays.items():
        np.testing.assert_array_equal(decoded[name], array.T, strict=True)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, len(record(1)) - 1), st.integers(0, 7))
def test_a_torn_or_flipped_record_is_never_read(position, bit):
    flipped = bytearray(record(1))
    flipped[position] ^= 1 << bit
    for tail in (record(1)[:position], bytes(flipped), bytes(position)):
        assert list(records.split(record(0) + tail)) == [record(0)]


def test_objects_are_not_stored():
    with pytest.raises(TypeError, match="only numbers"):
        records.encode({}, {"a": np.array([{}])})


def test_logs_fold_into_blocks_and_are_removed(store, monkeypatch):
    monkeypatch.setattr(ledger, "BLOCK_RECORDS", 8)
    monkeypatch.setattr(ledger, "CHUNK_BYTES", 700)
    monkeypatch.setattr(records, "SEGMENT_BYTES", 5000)
    book = Ledger(store, "tasks")
    log(book, *map(record, range(20)))
    book.fold(writers_gone=False)
    assert len(list(book.logs.iterdir())) == 1
    book.fold(writers_gone=True)
    assert not list(book.logs.iterdir())
    assert len(store.children("tasks")) == 3
    monkeypatch.undo()
    reopened = Ledger(Store(store.folder), "tasks")
    for number in range(20):
        entry = reopened.find(fingerprint(number), ["a"])
        assert (entry.cpu_seconds, reopened.read(entry.location)[1]["a"][-1]) == (1.5, number)


def test_a_record_stands_only_for_what_it_holds_and_is_folded_once(store):
    book = Ledger(store, "tasks")
    log(book, record(0), record(1, "ab"))
    book.fold(writers_gone=False)
    book = Ledger(store, "tasks")
    book.fold(writers_gone=True)
    assert len(store.children("tasks")) == 1
    assert book.find(fingerprint(0), "ab") is None
    assert book.find(fingerprint(1), "b")


@pytest.mark.parametrize(
    "harm", [lambda file: file.unlink(), lambda file: file.write_bytes(file.read_bytes()[::-1])]
)
@pytest.mark.parametrize("array", ["tasks/000001/index", "tasks/000001/records", "result/a"])
def test_a_missing_or_corrupt_chunk_is_never_read_as_data(store, array, harm):
    book = Ledger(store, "tasks")
    log(book, record(1))
    book.fold(writers_gone=True)
    store.save("result", "key", xr.Dataset({"a": ("n", [1.0, 2.0])}))
    harm(next((store.root / array).glob("c.*")))
    with pytest.raises(CampaignError, match=f"{array.rpartition('/')[0]} is damaged"):
        book = Ledger(store, "tasks")
        book.read(book.find(fingerprint(1)).location)
        store.load("result")


def test_replaced_results_come_back_from_the_archive(store):
    for key in ("old", "new"):
        assert not store.select("group/result", key)
        store.save("group/result", key, xr.Dataset(coords={"text": [key]}))
    assert store.select("group/result", "old")
    assert store.load("group/result")["text"].item() == "old"
    assert store.children("archive") == ["new"]


def test_a_second_driver_is_locked_out(store):
    with pytest.raises(CampaignError, match="Another run"), Store(store.folder).driving():
        pytest.fail("Two drivers hold the lock.")


def test_a_newer_format_is_refused(store):
    metadata = json.loads((store.root / "zarr.json").read_text())
    metadata["attributes"]["littlebang_format"] += 1
    (store.root / "zarr.json").write_text(json.dumps(metadata))
    with pytest.raises(InputError, match="Upgrade littlebang"):
        Store(store.folder)
