"""Dask's collections on Roost."""

import os
import time
from operator import add
from pathlib import Path

import dask
import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from support import eventually

import roost


@pytest.fixture(params=["client", "hosts_client"])
def anywhere(request):
    return request.getfixturevalue(request.param)


def nanny(*_):
    return roost.this_task().worker.partition("/")[0]


def hang(path):
    path.with_suffix(".new").write_text(str(os.getpid()))
    path.with_suffix(".new").rename(path)
    time.sleep(600)


def test_arrays(anywhere):
    values = np.arange(240_000.0).reshape(400, 600)
    x = da.from_array(values, chunks=(100, 600))
    turned, total = dask.compute(x.rechunk((400, 50)).T + 1, (x @ x.T).sum(), scheduler=anywhere)
    assert np.array_equal(turned, values.T + 1)
    assert total == pytest.approx((values @ values.T).sum())


def test_bags(anywhere):
    words = db.from_sequence([f"w{n % 7}" for n in range(700)], npartitions=5)
    sizes = words.groupby(lambda word: word).starmap(lambda word, group: (word, len(group)))
    grouped, counted = dask.compute(sizes, words.frequencies(), scheduler=anywhere)
    assert sorted(grouped) == sorted(counted) == [(f"w{n}", 100) for n in range(7)]


def test_dataframes_with_shuffles(anywhere):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"key": random.integers(0, 50, 40_000), "value": random.permutation(40_000)}
    )
    names = pd.DataFrame({"key": range(50), "other": range(100, 150)})
    rows = dd.from_pandas(frame, npartitions=4)
    joined = rows.merge(dd.from_pandas(names, npartitions=3), on="key", broadcast=False)
    with dask.config.set(scheduler=anywhere):  # set_index computes by itself.
        result = joined.set_index("value").compute()
    pd.testing.assert_frame_equal(result, frame.merge(names).set_index("value").sort_index())
    medians = rows.groupby("key").value.median().compute(scheduler=anywhere)
    pd.testing.assert_series_equal(medians.sort_index(), frame.groupby("key").value.median())


def test_delayed_calls_keep_their_containers_and_take_futures(anywhere):
    ten = anywhere.submit(add, 4, 6)
    total = dask.delayed(sum)([dask.delayed(add)(ten, n) for n in range(3)])
    assert dask.compute({(1, 2): [total, 5]}, scheduler=anywhere) == ({(1, 2): [33, 5]},)


def test_annotations_place_steps_on_different_hosts(hosts_client):
    with dask.annotate(workers="a"):
        first = dask.delayed(lambda: (nanny(), np.ones(100_000)))()
    with dask.annotate(workers="b"):
        second = dask.delayed(lambda made: (made[0], nanny(), made[1].sum()))(first)
    assert second.compute(scheduler=hosts_client, optimize_graph=False) == ("a", "b", 100_000)
    assert dask.delayed(nanny)().compute(scheduler=hosts_client, workers="b") == "b"


def test_get_takes_a_plain_graph_and_runs_only_what_is_needed(client):
    graph = {"x": 1, ("y", 0): (add, "x", 1), "z": (sum, ["x", ("y", 0)]), "never": (os._exit, 1)}
    assert client.get(graph, ("y", 0)) == 2
    assert client.get(graph, ["z", ["x", "z"]]) == [3, [1, 3]]
    assert client.get(graph, "z", sync=False).result() == 3
    with pytest.raises(KeyError, match="absent"):
        client.get(graph, "absent")
    with pytest.raises(RuntimeError, match="Cycle"):
        client.get({"a": (abs, "b"), "b": (abs, "a")}, "a")


@pytest.mark.filterwarnings("error::UserWarning")
def test_keywords_for_other_schedulers_pass_but_a_misspelt_option_does_not(client):
    assert client.get({"x": 1}, "x", num_workers=2, n_workers=2, threads_per_worker=1) == 1
    assert client.get({"x": 1}, "x", flush=True, chunksize=1, actors=None) == 1
    with pytest.raises(TypeError, match="did you mean memory"):
        client.get({"x": 1}, "x", memroy="1GiB")
    with pytest.raises(roost.InvalidRequest, match=r"client\.spawn"):
        client.get({"x": 1}, "x", actors=True)
    with pytest.raises(roost.InvalidRequest, match=r"client\.spawn"):
        client.get({"x": 1}, "x", actors=dask.delayed(list)())


def test_compute_gives_futures(client):
    x = da.arange(10, chunks=3)
    assert list(client.compute(x).result()) == list(range(10))
    total, plain, bag = client.compute([x.sum(), 7, db.range(3, 2)])
    assert (total.result(), plain, bag.result()) == (45, 7, [0, 1, 2])
    assert client.compute(dask.delayed(abs)(-1), sync=True) == 1


def test_persisted_partitions_are_computed_once(client, tmp_path):
    def noted(part):
        with (tmp_path / "log").open("a") as log:
            log.write("x")
        return part

    x = da.arange(12, chunks=4).map_blocks(noted, meta=np.array([0])).persist(scheduler=client)
    frame = pd.DataFrame({"n": range(12)})
    rows = client.persist(dd.from_pandas(frame, npartitions=2).map_partitions(noted, meta=frame))
    assert len(roost.wait([x, rows]).done) == 5
    for total in (x.sum(), (x * 1).sum(), rows.n.sum(), rows[rows.n > 0].n.sum()):
        assert total.compute(scheduler=client) == 66
    assert (tmp_path / "log").read_text() == "xxxxx"


def test_a_failed_step_raises_its_own_error_and_stops_the_others(client, tmp_path):
    def fail():
        while not (tmp_path / "pid").exists():
            time.sleep(0.01)
        raise KeyError("mine")

    both = dask.delayed(add)(dask.delayed(hang)(tmp_path / "pid"), dask.delayed(fail)())
    with pytest.raises(KeyError, match="mine"):
        both.compute(scheduler=client)
    eventually(lambda: not Path("/proc", (tmp_path / "pid").read_text()).exists())


def test_cancelling_a_computation_stops_its_earlier_steps(client, tmp_path):
    future = client.compute(dask.delayed(abs)(dask.delayed(hang)(tmp_path / "pid")))
    eventually((tmp_path / "pid").exists)
    future.cancel()
    eventually(lambda: not Path("/proc", (tmp_path / "pid").read_text()).exists())


def test_a_step_over_its_budget_is_named(client):
    def greedy():
        return len(b"x" * (1 << 30))

    with pytest.raises(roost.MemoryBudgetExceeded) as caught:
        (dask.delayed(greedy)() + 1 + 1).compute(scheduler=client, memory="200MiB")
    assert (caught.value.function, caught.value.budget_bytes) == ("greedy", 200 << 20)


def test_values_are_freed_while_the_graph_runs(client):
    def stored_bytes(_):
        return sum(host["resident_bytes"] for host in roost.get_client().cluster_status()["hosts"])

    value = dask.delayed(np.ones)(1 << 20, dtype=np.uint8)
    for _ in range(100):
        value = dask.delayed(np.negative)(value)
    assert 1 << 20 <= dask.delayed(stored_bytes)(value).compute(scheduler=client) < 50 << 20


def test_a_client_is_dasks_default_while_it_is_open(script):
    script("""
        import os, roost
        with roost.Client(n_workers=1):
            import dask
            assert dask.delayed(os.getpid)().compute() != os.getpid()
            assert roost.wait(dask.delayed(os.getpid)().persist()).done
            assert dask.config.get("dataframe.shuffle.method") == "tasks"
        assert dask.delayed(os.getpid)().compute() == os.getpid()
        assert dask.config.get("dataframe.shuffle.method") is None
        with dask.config.set(scheduler="sync"), roost.Client(n_workers=1):
            assert dask.delayed(os.getpid)().compute() == os.getpid()
    """)
