import json

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as st_numpy

from littlebang.orchestrator import blocks, journal, logs, records
from littlebang.orchestrator.errors import Damaged, InputError
from littlebang.orchestrator.jobs import Job
from littlebang.orchestrator.journal import Journal, log_folder, repairing
from littlebang.orchestrator.store import Store
from littlebang.runners.model import fingerprint

ARRAYS = st_numpy.arrays(
    st.sampled_from(["<f8", "<f4", ">i2", "u1", "?", "<c16"]),
    st_numpy.array_shapes(min_dims=0, min_side=0, max_side=3),
)


def record(number, names="a"):
    arrays = {name: np.full(100, float(number)) for name in names}
    return Job("tasks", fingerprint(number), "").record(arrays, 1.5, 1.0, time=0)


def log(store, *encoded):
    writer = logs.LogWriter(log_folder(store))
    for each in encoded:
        writer.append(each)
    writer.sync()
    return Journal(store, writable=True)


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
    monkeypatch.setattr(journal, "BLOCK_RECORDS", 8)
    monkeypatch.setattr(blocks, "CHUNK_BYTES", 700)
    monkeypatch.setattr(logs, "SEGMENT_BYTES", 4500)
    book = log(store, *map(record, range(22)))
    book.read_all()
    assert len(list(log_folder(store).iterdir())) == 1
    book.fold_all()
    assert not list((store.folder / "logs").iterdir())
    assert len(store.children("tasks")) == 3
    monkeypatch.undo()
    for tasks in (book.tasks, Journal(Store(store.folder)).tasks):
        for number in range(22):
            entry = tasks.find(fingerprint(number), ["a"])
            assert (entry.seconds, tasks.read(entry)[1]["a"][-1]) == (1.5, number)
        keys = np.array([divmod(int(fingerprint(n), 16), 2**64) for n in (21, 0, 22)], np.uint64)
        rows = tasks.latest(keys)
        assert rows[2] == -1
        assert tasks.tails(rows[:2], 8).view(float).tolist() == [[21], [0]]


def test_a_record_stands_only_for_what_it_holds_and_is_folded_once(store):
    book = log(store, record(0), record(1, "ab"))
    book.read_all()
    book.commit()
    book = Journal(store, writable=True)
    book.fold_all()
    assert len(store.children("tasks")) == 1
    assert book.tasks.find(fingerprint(0), "ab") is None
    assert book.tasks.find(fingerprint(1), "b")


HARMS = [lambda file: file.unlink(), lambda file: file.write_bytes(file.read_bytes()[::-1])]


@pytest.mark.filterwarnings("ignore:Object at a is not recognized")
@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("file", ["c.*", "zarr.json", "../zarr.json"])
@pytest.mark.parametrize("array", ["tasks/000001/index", "tasks/000001/records", "result/a"])
def test_a_missing_or_corrupt_file_is_never_read_as_data(store, array, file, harm):
    log(store, record(1)).fold_all()
    store.save("result", "key", xr.Dataset({"a": ("n", [1.0, 2.0])}))
    harm(next((store.root / array).glob(file)))
    with pytest.raises(Damaged, match=f"{array.rpartition('/')[0]} is damaged"):
        tasks = Journal(store).tasks
        tasks.read(tasks.find(fingerprint(1)))
        store.load("result")


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize(("file", "whole"), [("records/c.1", 7), ("index/c.0.0", 10)])
def test_a_repair_keeps_the_records_that_are_whole(store, monkeypatch, harm, file, whole):
    monkeypatch.setattr(blocks, "CHUNK_BYTES", len(record(0)) * 3)
    log(store, *map(record, range(10))).fold_all()
    harm(store.root / "tasks/000001" / file)

    def reopen():
        book = Journal(store, writable=True)
        book.tasks.verify()
        book.fold_all()
        return book.tasks

    told = []
    tasks = repairing(store, told.append, reopen)
    assert (len(tasks), tasks.lost_blocks, len(told)) == (whole, [1], 1)


def test_replaced_results_come_back_from_the_archive(store):
    for key in ("old", "new"):
        assert not store.select("group/result", key)
        store.save("group/result", key, xr.Dataset(coords={"text": [key]}))
    assert store.select("group/result", "old")
    assert store.load("group/result")["text"].item() == "old"
    assert store.children("archive") == ["new"]


def test_a_newer_format_is_refused(store):
    metadata = json.loads((store.root / "zarr.json").read_text())
    metadata["attributes"]["littlebang_format"] += 1
    (store.root / "zarr.json").write_text(json.dumps(metadata))
    with pytest.raises(InputError, match="Upgrade littlebang"):
        Store(store.folder)
