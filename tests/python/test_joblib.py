"""The joblib backend."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import joblib
import numpy as np
import pytest
from joblib import Parallel, delayed
from support import eventually

import roost


@pytest.fixture(autouse=True)
def backend(client):
    with joblib.parallel_config(backend="roost", client=client):
        yield


def test_calls_run_on_workers_and_come_back_in_order():
    results = Parallel()(
        delayed(lambda n, key: (n + key, os.getpid()))(n, key=1) for n in range(500)
    )
    assert [value for value, _ in results] == list(range(1, 501))
    assert os.getpid() not in {pid for _, pid in results}


@pytest.mark.parametrize("imports", ["joblib, roost", "roost, joblib"])
def test_importing_roost_is_all_the_set_up(imports):
    program = f"""
import {imports}
with joblib.parallel_config(backend="roost"):
    print(joblib.Parallel()(joblib.delayed(abs)(-n) for n in range(3)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], timeout=120) == b"[0, 1, 2]\n"


def test_importing_roost_imports_no_library():
    program = "import roost, sys; print({'joblib', 'dask', 'numpy'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", program], timeout=120) == b"set()\n"


def test_a_cluster_of_one_slot_still_runs_the_calls():
    own = roost.Client(n_workers=1, set_as_default=False)
    with own, joblib.parallel_config(backend="roost", client=own):
        assert os.getpid() not in Parallel()(delayed(os.getpid)() for _ in range(3))


class Counted:
    """Counts how often it is pickled."""

    def __init__(self, nbytes):
        self.nbytes, self.sent = nbytes, 0

    def __reduce__(self):
        self.sent += 1
        return int, (self.nbytes,)


def test_large_and_named_arguments_are_sent_once(client):
    large, nested, in_long_list, named = Counted(1 << 20), Counted(1 << 21), Counted(1), Counted(2)
    long_list = [in_long_list, *range(5000)]

    def total(a, b, c, *, params):
        return a + b[0] + c + params["weight"]

    with joblib.parallel_config(backend="roost", client=client, scatter=[named]):
        calls = (
            delayed(total)(large, long_list, named, params={"weight": nested}) for _ in range(20)
        )
        assert Parallel(batch_size=1)(calls) == [(3 << 20) + 3] * 20
    assert [value.sent for value in (large, nested, in_long_list, named)] == [1] * 4


def test_an_array_is_not_mistaken_for_an_earlier_one():
    arrays = (np.full(20_000, n) for n in range(40))
    assert Parallel()(delayed(np.max)(array) for array in arrays) == list(range(40))
    array = np.zeros(20_000)
    with Parallel() as parallel:
        for value in (1, 2):
            array[:] = value
            assert parallel(delayed(np.max)(array) for _ in range(3)) == [value] * 3


def test_a_failure_is_raised_and_stops_the_other_calls(tmp_path):
    def hang():
        (tmp_path / "new").write_text(str(os.getpid()))
        (tmp_path / "new").rename(tmp_path / "pid")
        time.sleep(600)

    def fail():
        while not (tmp_path / "pid").exists():
            time.sleep(0.01)
        raise KeyError("mine")

    with Parallel() as parallel:
        with pytest.raises(KeyError, match="mine"):
            parallel([delayed(hang)(), delayed(fail)()])
        eventually(lambda: not Path("/proc", (tmp_path / "pid").read_text()).exists())
        assert parallel([delayed(abs)(-1)]) == [1]


def test_options_reach_the_calls(client):
    limited = joblib.parallel_config(backend="roost", client=client, memory="200MiB")
    with limited, pytest.raises(roost.MemoryBudgetExceeded) as caught:
        Parallel()([delayed(lambda: len(b"x" * (1 << 30)))()])
    assert caught.value.budget_bytes == 200 << 20


@pytest.mark.parametrize("copies", [1, 5000])
def test_a_late_argument_that_cannot_be_sent_is_an_error_and_no_hang(copies):
    items = [*["ab"] * 30, [threading.Lock()] * copies]
    with pytest.raises(roost.SerializationFailed, match="lock"):
        Parallel(batch_size=1)(delayed(len)(item) for item in items)


def test_generators_of_results_may_overlap_and_fail_apart():
    first = Parallel(return_as="generator")(delayed(abs)(-n) for n in range(50))
    assert next(first) == 0
    with pytest.raises(ValueError, match="literal"):
        Parallel()([delayed(int)("x")])
    second = Parallel(return_as="generator_unordered")(delayed(abs)(-n) for n in range(50))
    assert (list(first), sorted(second)) == (list(range(1, 50)), list(range(50)))


def test_tasks_that_fill_every_slot_can_use_the_backend():
    def parent(n):
        with joblib.parallel_config(backend="roost", n_jobs=-1):
            return sum(Parallel()(delayed(abs)(i) for i in range(n)))

    assert Parallel()(delayed(parent)(n) for n in (3, 4, 5, 6)) == [3, 6, 10, 15]
