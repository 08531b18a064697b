"""An executor's initializer, against what ProcessPoolExecutor gives."""

import joblib
import pytest
from support import eventually

import roost

factor = 0


def set_factor(value):
    global factor  # noqa: PLW0603
    factor = value


def times_factor(x):
    return x * factor


PROGRAM = """
    import concurrent.futures, functools, multiprocessing, os, sys, roost

    scale, calls, table, seen = 0, 0, {}, []

    class Settings:
        offset = 0
        def scaled(self, x): return x * scale + self.offset

    def prepare(value):
        global scale, made_here
        scale, made_here = value, [value]
        table["key"] = Settings.offset = tagged.tag = value
        seen.append("prepared")

    def helper(x): return x * scale
    def direct(x): return x * scale
    def indirect(x): return helper(x) + table["key"] + made_here[0]
    def tagged(x): return tagged.tag + x
    def applied(function): return function(2)
    def remembered(x, earlier=[]):
        global calls
        calls += 1
        earlier.append(x)
        seen.append(x)
        return calls, list(earlier), list(seen)

    def results(make):
        global scale
        with make(1, initializer=prepare, initargs=(7,)) as pool:
            found = [
                list(pool.map(function, [1, 2, 3, 4], chunksize=chunk))
                for function in (direct, indirect, tagged, remembered, Settings().scaled)
                for chunk in (1, 3)
            ]
            scale = -1
            found.append(list(pool.map(applied, [helper, functools.partial(direct)])))
        scale = 0
        return found

    fork = multiprocessing.get_context("fork")
    expected = results(functools.partial(concurrent.futures.ProcessPoolExecutor, mp_context=fork))
    assert expected[0] == [7, 14, 21, 28]
    found = results(roost.Executor)
    assert found == expected, found
    assert (table, seen, Settings.offset) == ({}, [], 0)
"""


def test_a_scripts_globals_behave_as_in_a_process_pool(script):
    script(PROGRAM)


def test_a_replaced_worker_starts_from_the_initializer_again(script):
    script("""
        import os, roost
        total, step = 0, 1
        def prepare():
            global total
            total = 100
        def add():
            global total
            total += step
            return total
        with roost.Executor(1, initializer=prepare) as pool:
            assert [pool.submit(add).result() for _ in range(2)] == [101, 102]
            step = 50
            assert isinstance(pool.submit(os._exit, 1).exception(), roost.WorkerCrashed)
            assert [pool.submit(add).result() for _ in range(2)] == [101, 102]
    """)


def test_executors_of_one_client_do_not_see_each_others_initializers():
    with (
        roost.Client(n_workers=1, set_as_default=False) as client,
        client.get_executor(initializer=set_factor, initargs=[7]) as sevens,
        client.get_executor(initializer=set_factor, initargs=[3]) as threes,
    ):
        for x in (1, 2, 3):
            found = [each.submit(times_factor, x).result() for each in (sevens, threes, client)]
            assert found == [7 * x, 3 * x, 0]


def test_every_host_runs_the_initializer(hosts_client):
    with hosts_client.get_executor(initializer=set_factor, initargs=[7]) as executor:
        assert list(executor.map(times_factor, range(20))) == list(range(0, 140, 7))


def test_the_workers_of_ended_executors_do_not_pile_up(client):
    for value in range(8):
        with client.get_executor(initializer=int) as executor:
            assert executor.submit(abs, value).result() == value
    eventually(lambda: client.cluster_status()["hosts"][0]["workers"] < 8)


@pytest.mark.parametrize("is_in_config", [True, False])
def test_joblib_takes_an_initializer(client, is_in_config):
    given = {"initializer": set_factor, "initargs": (7,)}
    with joblib.parallel_config(backend="roost", client=client, **(given if is_in_config else {})):
        parallel = joblib.Parallel(2, **({} if is_in_config else given))
        assert parallel(joblib.delayed(times_factor)(x) for x in (1, 2, 3, 4)) == [7, 14, 21, 28]
