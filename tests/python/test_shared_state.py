"""Objects that stand for a file or for shared memory: writes arrive, or they are refused."""

import mmap
import multiprocessing
import os
import tempfile
from multiprocessing import shared_memory
from pathlib import Path

import dask
import dask.array as da
import joblib
import numpy as np
import pandas as pd
import pytest

import roost
from roost._values import mapped_files


def same(value):
    return value


def fill(array, value=7):
    array[...] = value


@pytest.fixture
def mapped(tmp_path):
    """It starts in the middle of its file's second page."""
    array = np.memmap(tmp_path / "a file\n", "f8", "w+", offset=5000, shape=(6, 400))
    array[...] = np.arange(2400).reshape(6, 400)
    return array


VIEWS = {
    "whole": same,
    "row": lambda x: x[2],
    "strided": lambda x: x[1::2, 3::7],
    "reversed": lambda x: x[::-1, ::-3],
    "transposed": lambda x: x.T[5:],
    "asarray": lambda x: np.asarray(x)[1:],
    "retyped": lambda x: x.view("i4")[3],
    "scalar": lambda x: x[4, 5, ...],
    "as_strided": lambda x: np.lib.stride_tricks.as_strided(x[1], (5,), (32,)),
    "buffer": lambda x: np.frombuffer(memoryview(x[3])),
    "records": lambda x: x[0].view([("a", "f8"), ("b", "f8")]).view(np.recarray),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_view_of_a_memmap_is_read_and_written_in_its_file(client, mapped, view):
    expected = np.array(mapped)
    kind, values = client.submit(lambda x: (type(x), np.array(x)), view(mapped)).result()
    assert kind is type(view(mapped))
    np.testing.assert_array_equal(values, view(expected))
    client.submit(fill, view(mapped)).result()
    fill(view(expected))
    np.testing.assert_array_equal(mapped, expected)


def test_writes_arrive_by_every_way_to_a_worker(client, hosts_client, mapped):
    client.submit(lambda: fill(mapped[0], 1)).result()
    client.submit(fill, client.scatter(mapped[1]), 2).result()
    client.submit(fill, client.submit(same, mapped[2]), 3).result()
    hosts_client.submit(fill, array=mapped[3], value=4).result()
    with client.get_executor() as executor:
        executor.submit(fill, mapped[4], 5).result()
    frame = pd.DataFrame(mapped[5:], copy=False)
    client.submit(lambda x: x.iloc.__setitem__(slice(None), 6.0), frame).result()
    assert [set(row) for row in mapped] == [{1}, {2}, {3}, {4}, {5}, {6}]


@pytest.mark.parametrize("width", [3, 100_000])
def test_joblib_collects_output_in_a_memmap(client, tmp_path, width):
    out = np.memmap(tmp_path / "out", "f8", "w+", shape=(4, width))
    with joblib.parallel_config(backend="roost"):
        joblib.Parallel(2)(joblib.delayed(out.__setitem__)(row, row + 1) for row in range(4))
    assert [set(row) for row in out] == [{1}, {2}, {3}, {4}]


def test_joblib_keeps_work_that_requires_shared_memory_in_the_client(client):
    seen = []
    with joblib.parallel_config(backend="roost"):
        joblib.Parallel(2, require="sharedmem")(joblib.delayed(seen.append)(x) for x in range(4))
    assert sorted(seen) == [0, 1, 2, 3]


def test_a_result_is_its_file(client, tmp_path):
    np.save(tmp_path / "a.npy", np.arange(5))
    result = client.submit(np.load, tmp_path / "a.npy", mmap_mode="r+").result()
    assert (Path(result.filename), result.mode, result.offset) == (tmp_path / "a.npy", "r+", 128)
    result[0] = 9
    result.flush()
    assert np.load(tmp_path / "a.npy").tolist() == [9, 1, 2, 3, 4]


def test_a_received_view_can_go_on_to_joblibs_own_workers(client, mapped):
    for view in (mapped[1:], mapped.T, mapped[::2, 5:]):
        received = client.submit(same, view).result()
        (seen,) = joblib.Parallel(2, backend="loky")([joblib.delayed(np.array)(received)])
        np.testing.assert_array_equal(seen, view)


def test_many_views_share_one_descriptor(client, mapped):
    before = len(list(Path("/proc/self/fd").iterdir()))
    columns = client.gather(client.map(same, mapped.T))
    assert len(list(Path("/proc/self/fd").iterdir())) < before + 20
    np.testing.assert_array_equal(columns, mapped.T)


def test_modes_r_and_c_leave_the_file_alone(client, tmp_path):
    np.save(tmp_path / "a.npy", np.zeros(5000))
    with pytest.raises(ValueError, match="read-only"):
        client.submit(fill, np.load(tmp_path / "a.npy", mmap_mode="r")).result()
    private = np.load(tmp_path / "a.npy", mmap_mode="c")
    assert private.sum() == 0
    assert client.submit(lambda x: x.mode, private).result() == "c"
    assert set(client.submit(lambda x: fill(x) or x, private).result()) == {7}
    private[4000] = 3
    assert client.submit(np.sum, private[::-1]).result() == 3
    assert not np.load(tmp_path / "a.npy").any()


def test_what_only_came_from_a_memmap_is_an_ordinary_value(client, mapped):
    for value in (mapped.copy(), mapped + 1, mapped[[1, 2]], mapped[:0]):
        np.testing.assert_array_equal(client.submit(same, value).result(), value)
        client.submit(fill, value).result()
    assert mapped[0, 0] == 0


@pytest.mark.parametrize("mode", ["r", "r+", "c"])
@pytest.mark.parametrize("parent", [None, "/dev/shm"])
def test_a_mapped_input_costs_no_budget(client, parent, mode):
    def read_for_a_while(array):
        return [int(array[::4096].sum()) for _ in range(2000)][-1]

    with tempfile.NamedTemporaryFile(dir=parent) as file:
        fill(np.memmap(file.name, "u1", "w+", shape=(56 << 20,)), 1)
        client.gather(client.run(lambda: np.ones(1).sum()))
        task = client.options(memory="55MiB").submit(
            read_for_a_while, np.memmap(file.name, mode=mode)
        )
        assert task.result() == 56 << 8
        assert task.usage().peak_bytes < 50 << 20


def test_a_file_that_is_gone_or_replaced_is_refused(client, mapped):
    path = Path(mapped.filename)
    scattered = client.scatter(mapped)
    content = path.read_bytes()
    path.unlink()
    with pytest.raises(roost.SerializationFailed, match=r"argument 1.*has been deleted"):
        client.submit(fill, mapped)
    with pytest.raises(
        roost.SerializationFailed, match=r"(?s)a file.*cannot be opened.*numpy.array"
    ):
        client.submit(fill, scattered).result()
    path.write_bytes(content)
    with pytest.raises(roost.SerializationFailed, match="has been deleted"):
        client.submit(fill, mapped)
    with pytest.raises(roost.SerializationFailed, match="another file"):
        client.submit(fill, scattered).result()
    assert path.read_bytes() == content


def test_a_new_file_is_not_taken_for_the_one_whose_inode_it_got(client, tmp_path):
    scattered = client.scatter(np.memmap(tmp_path / "a", "u1", "w+", shape=(8,)))
    assert client.submit(lambda x: int(x.sum()), scattered).result() == 0
    (tmp_path / "a").unlink()
    (tmp_path / "a").write_bytes(b"12345678")
    with pytest.raises(roost.SerializationFailed, match="another file"):
        client.submit(np.sum, scattered).result()


def test_a_renamed_file_is_followed_and_a_shortened_one_refused(client, mapped, tmp_path):
    client.submit(fill, mapped, 1).result()
    Path(mapped.filename).rename(tmp_path / "moved")
    client.submit(fill, mapped, 2).result()
    assert set(mapped.flat) == {2}
    os.truncate(tmp_path / "moved", 100)
    with pytest.raises(roost.SerializationFailed, match="shorter"):
        client.submit(fill, mapped).result()


def test_another_host_may_read_the_same_file_but_not_write_it(client, mapped, monkeypatch):
    monkeypatch.setattr(mapped_files, "_boot_id", lambda: "that of another host")
    with pytest.raises(roost.SerializationFailed, match="mode='r'"):
        client.submit(fill, mapped).result()
    path = Path(mapped.filename)
    scattered = client.scatter(np.memmap(path, "f8", "r", offset=5000))
    assert client.submit(lambda x: float(x[9]), scattered).result() == 9
    path.with_name("copy").write_bytes(path.read_bytes())
    path.with_name("copy").replace(path)
    with pytest.raises(roost.SerializationFailed, match="another file"):
        client.submit(len, scattered).result()


def test_shared_memory_is_written_and_outlives_the_workers():
    memory = shared_memory.SharedMemory(create=True, size=16)
    items = shared_memory.ShareableList([1, 2])
    with roost.Client(n_workers=1, set_as_default=False) as client:
        client.submit(lambda x: x.buf.__setitem__(0, 5), memory).result()
        client.submit(fill, np.ndarray(16, "u1", memory.buf)[1:3]).result()
        client.submit(items.__setitem__, 1, 9).result()
        # Python's resource tracker would delete the segments when the worker ends.
        tracker = (
            "__import__('multiprocessing.resource_tracker').resource_tracker._resource_tracker"
        )
        assert client.submit(eval, f"{tracker}._pid", {}).result() is None
    assert (list(memory.buf[:4]), list(items)) == ([5, 7, 7, 0], [1, 9])
    for each in (memory, items.shm):
        each.unlink()


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path: path.open("w+"), "pass its path"),
        (lambda path: path.open("r+"), "pass its path"),
        (lambda path: path.open("r+b"), "BufferedRandom"),
        (lambda path: np.ma.array(np.memmap(path)), "pass the numpy.memmap itself"),
        (lambda _: mmap.mmap(-1, 8), "mmap"),
        (lambda _: np.frombuffer(mmap.mmap(-1, 8)), "shared memory"),
        (lambda _: multiprocessing.RawArray("d", 2), "shared memory"),
        (lambda _: multiprocessing.RawValue("d"), "shared memory"),
        (lambda _: multiprocessing.Array("d", 2), "inheritance"),
        (lambda _: np.frombuffer(multiprocessing.RawArray("d", 2)), "shared memory"),
        (lambda _: np.ctypeslib.as_array(multiprocessing.RawArray("d", 2)), "shared memory"),
    ],
)
def test_what_a_worker_could_only_copy_is_refused(client, tmp_path, make, words):
    (tmp_path / "file").write_text("text")
    with pytest.raises(roost.SerializationFailed, match=words):
        client.submit(same, make(tmp_path / "file"))


def test_what_nobody_else_writes_to_is_copied(client, tmp_path):
    (tmp_path / "file").write_text("text")
    with (tmp_path / "file").open() as file:
        assert client.submit(lambda x: x.read(), file).result() == "text"
    private = np.frombuffer(mmap.mmap(-1, 8, mmap.MAP_PRIVATE))
    assert client.submit(same, private).result().tolist() == [0]
    assert client.submit(lambda: np.frombuffer(mmap.mmap(-1, 8))).result().tolist() == [0]


@pytest.mark.slow
def test_a_shared_tensor_is_refused_except_as_a_result(client):
    import torch

    shared = torch.ones(3).share_memory_()
    for value in (shared, shared.numpy(), torch.nn.Linear(1, 1).share_memory()):
        with pytest.raises(roost.SerializationFailed, match="shared memory"):
            client.submit(same, value)
    assert client.submit(lambda x: x.share_memory_(), shared.clone()).result().tolist() == [1] * 3


class Wrapper:
    def __init__(self, data):
        self.data = data

    def __setitem__(self, index, value):
        self.data[str(index) if isinstance(self.data, dict) else index] = value


@pytest.mark.parametrize("wrap", [same, Wrapper, dask.delayed])
def test_store_writes_a_memmap(client, mapped, wrap):
    da.store(da.ones(mapped.shape, chunks=(2, 100)) + 1, wrap(mapped), lock=False)
    assert set(mapped.flat) == {2}


@pytest.mark.parametrize(
    "make",
    [
        np.zeros,
        lambda n: np.zeros(n + 200_000),
        dask.delayed(np.zeros),
        lambda n: Wrapper(np.zeros(n)),
        lambda n: Wrapper({}),
        lambda n: pd.array(np.zeros(n)),
    ],
)
@pytest.mark.parametrize("optimize_graph", [True, False])
def test_store_refuses_a_target_in_memory(client, make, optimize_graph):
    with pytest.raises(roost.InvalidRequest, match=r"target\[...\] = x.compute"):
        da.store(da.ones(8, chunks=2) + 1, make(8), lock=False, optimize_graph=optimize_graph)


@pytest.mark.slow
def test_zarr_is_written_on_disk_and_refused_in_memory(client, tmp_path, recwarn):
    import xarray
    import zarr

    data = xarray.Dataset({"v": ("x", np.arange(8.0))}).chunk(2)
    data.to_zarr(tmp_path / "disk")
    assert xarray.open_zarr(tmp_path / "disk").v.values.tolist() == list(range(8))
    assert not [each for each in recwarn if "Roost" in str(each.message)]
    for store in (zarr.storage.MemoryStore(), {}, "memory://somewhere"):
        with pytest.raises(roost.InvalidRequest, match="one process's memory"):
            data.to_zarr(store)
    with (
        zarr.storage.ZipStore(tmp_path / "a.zip", mode="w") as store,
        pytest.raises(roost.SerializationFailed, match="one zip file"),
    ):
        data.to_zarr(store)


def test_a_pure_call_sees_what_has_been_written_to_its_file_since(client, mapped):
    mapped[:] = 1
    before = client.submit(np.max, mapped, pure=True)
    assert before.result() == 1
    mapped[:] = 2
    assert client.submit(np.max, mapped, pure=True).result() == 2
