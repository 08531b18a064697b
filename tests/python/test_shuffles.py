"""Shuffles of Dask's frames, arrays and bags."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import dask
import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from conftest import ROOST
from support import eventually, hold

import roost
from roost._dask import shuffle, shuffle_steps

#: Dask builds these graphs with `distributed`, which only the slow tests have.
P2P = pytest.param("p2p", marks=pytest.mark.slow)


@pytest.fixture(scope="module")
def frame():
    random, rows = np.random.default_rng(0), 3000
    return pd.DataFrame(
        {
            "key": random.integers(0, 200, rows),
            "value": random.permutation(rows),
            "text": pd.array(random.choice(["a", "bb", None], rows), dtype="string[pyarrow]"),
            "kind": pd.Categorical(random.choice(["x", "y"], rows)),
            "time": pd.date_range("2020", periods=rows, freq="h", tz="Europe/Paris"),
        }
    )


def partitions(collection, scheduler):
    graph = collection.optimize()
    get = dask.get if scheduler == "sync" else scheduler.get
    return get(graph.dask if scheduler == "sync" else graph.expr, graph.__dask_keys__())


def assert_same_partitions(collection, client, ignore_index=False):
    ours, theirs = partitions(collection, client), partitions(collection, "sync")
    for got, expected in zip(ours, theirs, strict=True):
        wanted = expected.reset_index(drop=True) if ignore_index else expected
        # Before pandas 3, Dask turns a RangeIndex into a list of the same numbers.
        strictness = "equiv" if pd.__version__.startswith("2.") else True
        pd.testing.assert_frame_equal(got, wanted, check_index_type=len(got) > 0 and strictness)


@pytest.mark.parametrize(("inputs", "outputs"), [(1, 1), (1, 5), (7, 7), (3, 300), (30, 4)])
@pytest.mark.parametrize("ignore_index", [False, True])
def test_each_partition_is_the_one_that_dask_makes(client, frame, inputs, outputs, ignore_index):
    rows = dd.from_pandas(frame, npartitions=inputs)
    moved = rows.shuffle("key", npartitions=outputs, ignore_index=ignore_index)
    assert_same_partitions(moved, client, ignore_index)


def test_some_partitions_of_a_shuffle_and_empty_inputs(client, frame):
    rows = dd.from_pandas(frame, npartitions=20)
    assert_same_partitions(rows.shuffle("key").partitions[[13, 2]], client)
    assert_same_partitions(rows[rows.value < 3].map_partitions(lambda x: x).shuffle("key"), client)


def test_several_rounds_give_what_one_does(client, frame, monkeypatch):
    monkeypatch.setattr(shuffle, "_BLOCKS_MAX", 0)
    monkeypatch.setattr(shuffle, "_FAN_OUT_MAX", 3)
    assert_same_partitions(dd.from_pandas(frame, npartitions=23).shuffle("key"), client)


def test_a_merger_with_little_room_joins_few_partitions_at_a_time(frame, monkeypatch):
    monkeypatch.setattr(shuffle_steps, "spare_bytes", lambda: 5000)
    layout = shuffle_steps.Layout("key", 200)
    blocks = [shuffle_steps.Splitter(x, layout).block(50, 80) for x in (frame[:999], frame[999:])]
    merger = shuffle_steps.Merger(blocks, layout)
    for number in (50, 51, 79, 60, 52):
        got = shuffle_steps.cut_partition(merger, number)
        pd.testing.assert_frame_equal(got, frame[frame.key == number])
        assert len(merger._joined_partitions) < 10


def test_a_wide_join_and_sort_take_few_tasks(client, frame):
    rows = dd.from_pandas(frame, npartitions=64)
    other = frame[["value", "key"]].rename(columns={"key": "other"})
    before = client.cluster_status()["finished"]
    joined = rows.merge(dd.from_pandas(other, npartitions=40), on="value", broadcast=False)
    result = joined.compute(scheduler=client)
    assert client.cluster_status()["finished"] - before <= 64 + 40 + 3 * 16
    pd.testing.assert_frame_equal(
        result.sort_values("value", ignore_index=True),
        frame.merge(other).sort_values("value", ignore_index=True),
    )
    assert list(rows.sort_values("value").compute(scheduler=client).value) == list(range(3000))


@pytest.mark.parametrize("method", ["disk", P2P])
@pytest.mark.parametrize("inputs", [1, 5])
def test_frames_that_ask_for_another_method(client, frame, method, inputs):
    rows = dd.from_pandas(frame, npartitions=inputs)
    expected = partitions(rows.shuffle("key", npartitions=6, shuffle_method="tasks"), "sync")
    moved = rows.shuffle("key", npartitions=6, shuffle_method=method)
    # The second is a plain graph by the time that Roost sees it.
    plain = dask.compute(*moved.to_delayed(), scheduler=client)
    for parts in (partitions(moved, client), plain):
        assert [list(each.value) for each in parts] == [list(each.value) for each in expected]
        assert list(parts[0].columns) == list(frame.columns)
    (last,) = moved.partitions[[3]].to_delayed()
    assert list(last.compute(scheduler=client).value) == list(expected[3].value)


@pytest.mark.slow
@pytest.mark.parametrize("on", [{"on": "value"}, {"left_on": "value", "right_index": True}])
def test_a_p2p_join(client, frame, on):
    other = pd.DataFrame({"other": range(0, 4000, 2)}, index=range(2000))
    other = other if "right_index" in on else other.rename_axis("value").reset_index()
    left, right = dd.from_pandas(frame, npartitions=4), dd.from_pandas(other, npartitions=3)
    joined = left.merge(right, how="left", shuffle_method="p2p", broadcast=False, **on)
    pd.testing.assert_frame_equal(
        joined.compute(scheduler=client).sort_values("value", ignore_index=True),
        frame.merge(other, how="left", **on).sort_values("value", ignore_index=True),
    )


@pytest.mark.parametrize("method", ["tasks", P2P])
@pytest.mark.parametrize("chunks", [(400, 7), (150, 250), (400, 600)])
def test_rechunking(client, method, chunks):
    values = np.arange(240_000.0).reshape(400, 600)
    moved = (da.from_array(values, chunks=(9, 600)) + 1).rechunk(chunks, method=method) - 1
    assert np.array_equal(moved.compute(scheduler=client), values)
    assert np.array_equal(moved[:, 30:40].compute(scheduler=client), values[:, 30:40])


@pytest.mark.parametrize(("inputs", "outputs"), [(1, 1), (1, 3), (20, 1), (20, 20)])
def test_a_bags_disk_shuffle(client, inputs, outputs):
    numbers = db.range(200, inputs).map(str)
    groups = numbers.groupby(lambda text: text[-1], shuffle="disk", npartitions=outputs)
    totals = groups.starmap(lambda last, texts: (last, sum(map(int, texts))))
    assert dict(totals.compute(scheduler=client)) == {str(n): 1900 + 20 * n for n in range(10)}


def numbered_rows(part, rows, log=None):
    if log is not None:
        with log.open("a") as file:
            print(part, roost.this_task().worker[0], file=file)
    keys = np.arange(part * rows, (part + 1) * rows)
    return pd.DataFrame({"key": keys * 7919 % 1_000_003, "value": keys, "padding": 0.5})


def total_after_shuffle(parts, rows, log=None, then=lambda part: part):
    meta = numbered_rows(0, 0)
    table = dd.from_map(numbered_rows, range(parts), args=(rows, log), meta=meta)
    return table.shuffle("key").map_partitions(then, meta=meta).value.sum()


def test_a_shuffle_of_more_than_the_clusters_memory_spills(tmp_path):
    parts, rows = 64, 1_000_000  # 2 GiB with the index.
    with roost.Client(n_workers=2, host_memory="700MiB", local_directory=tmp_path) as client:
        total = client.compute(total_after_shuffle(parts, rows))
        eventually(lambda: total.done() or client.cluster_status()["hosts"][0]["spilled_bytes"])
        assert not total.done()
        assert total.result() == parts * rows * (parts * rows - 1) // 2


def shuffle_and_kill_a_host():
    """Runs under two_hosts.sh."""
    folder, client = Path.cwd(), roost.Client("cluster.json")
    client.wait_for_workers(4, timeout=120)
    nanny = client.submit(os.getppid, workers="b").result()

    def held(part):
        if roost.this_task().worker[0] == "b":
            hold(folder)
        return part

    total = client.compute(total_after_shuffle(40, 200_000, folder / "log", held))
    eventually((folder / "pid").exists)
    first = [line.split() for line in (folder / "log").read_text().splitlines()]
    os.kill(nanny, signal.SIGKILL)
    assert total.result() == 8_000_000 * (8_000_000 - 1) // 2
    again = [line.split()[0] for line in (folder / "log").read_text().splitlines()[len(first) :]]
    assert len(first) == 40
    assert len(again) == len(set(again))
    assert set(again) <= {part for part, host in first if host == "b"}


def test_a_lost_host_costs_only_the_blocks_that_it_held(tmp_path):
    apart = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    if subprocess.run([*apart, "true"], check=False).returncode != 0:
        pytest.skip("needs root, for network namespaces")
    here = Path(__file__).parent
    program = "import test_shuffles; test_shuffles.shuffle_and_kill_a_host()"
    subprocess.run(
        [*apart, here / "two_hosts.sh", ROOST, sys.executable, "-c", program],
        cwd=tmp_path,
        env=os.environ
        | {"LIVENESS": "4s", "PYTHONPATH": f"{here}:{Path(roost.__file__).parents[1]}"},
        check=True,
        timeout=280,
    )
