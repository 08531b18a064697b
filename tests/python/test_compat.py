"""roost.compat. Each test is a program of its own, since install() lasts as long as its process."""

import textwrap
import threading
from collections.abc import Callable
from subprocess import CompletedProcess

import pytest
from support import eventually

import roost


@pytest.fixture
def installed(script):
    def run(source, *arguments):
        return script(
            f"import roost\nroost.compat.install()\n{textwrap.dedent(source)}", *arguments
        )

    return run


def test_a_program_written_for_dask_runs_unchanged(installed):
    installed("""
        import os, time
        import dask, dask.distributed, distributed, joblib, pytest
        from dask.distributed import Client, KilledWorker, LocalCluster, as_completed, wait
        from distributed.client import Future

        def nested(n):
            from dask.distributed import get_client, get_worker, rejoin, secede
            secede()
            value = get_client().submit(abs, n).result()
            rejoin()
            return get_worker().address, value

        with LocalCluster(n_workers=1, memory_limit="300MiB") as cluster, Client(cluster) as client:
            assert type(client) is roost.Client and len(client.cluster.workers) == 1
            futures = client.map(abs, [-1, -2])
            assert isinstance(futures[0], Future) and len(wait(futures).done) == 2
            assert sorted(each.result() for each in as_completed(futures)) == [1, 2]
            assert client.submit(nested, -3).result() == ("local/0", 3)
            for deadly in (lambda: os._exit(1), lambda: len(b"x" * (1 << 30))):
                with pytest.raises(KilledWorker):
                    client.submit(deadly).result()
            late = client.submit(time.sleep, 600)
            with pytest.raises(dask.distributed.TimeoutError):
                next(distributed.as_completed([late], timeout=0.01))
            late.cancel()
            with pytest.raises(dask.distributed.CancelledError):
                late.result()
            pid = dask.delayed(os.getpid)()
            assert pid.compute(scheduler="threads") == os.getpid()
            assert os.getpid() not in (pid.compute(), pid.compute(scheduler="distributed"))
            with joblib.parallel_config(backend="dask"):
                assert joblib.Parallel()([joblib.delayed(os.getpid)()]) != [os.getpid()]
        with pytest.raises(ValueError, match="no client"):
            distributed.get_client()
    """)


def test_what_roost_lacks_is_an_import_error_that_names_the_stand_in(installed):
    installed("""
        import pytest
        roost.compat.install()
        with pytest.raises(ImportError, match="'Scheduler'.*roost/compat"):
            from dask.distributed import Scheduler
        with pytest.raises(ImportError, match="'MoabCluster'.*roost/compat"):
            from dask_jobqueue import MoabCluster
        from distributed import *
        assert Client is roost.Client
    """)


def test_clusters_of_many_hosts_have_their_dask_names(installed):
    installed("""
        from dask.distributed import SSHCluster
        from dask_jobqueue import SLURMCluster
        from dask_jobqueue.lsf import LSFCluster
        assert SSHCluster is roost.SSHCluster
        assert (SLURMCluster, LSFCluster) == (roost.SLURMCluster, roost.LSFCluster)
    """)


def test_workers_of_other_hosts_follow_even_a_late_install(script, hosts):
    script(
        """
        import sys, roost

        def stands_in():
            return getattr(sys.modules.get("distributed"), "Client", None) is roost.Client

        with roost.Client(sys.argv[1]) as client:
            assert not client.submit(stands_in).result()
            roost.compat.install()
            assert client.submit(stands_in).result()
        """,
        hosts.file,
    )


def test_a_library_that_already_has_the_real_one_is_named(script, tmp_path):
    (tmp_path / "distributed.py").write_text("class Client: pass")
    (tmp_path / "early.py").write_text("from distributed import Client")
    ended = script("""
        import early, roost
        roost.compat.install()
        from distributed import Client
        assert Client is roost.Client
    """)
    assert "early imported Dask's distributed before" in ended.stderr


def add_nanny_when(hosts, asked, delay=0):
    """Starts a thread that adds the first nanny `delay` seconds after `asked()` comes true."""

    def add():
        eventually(asked)
        threading.Event().wait(delay)
        hosts.add_nanny("late", workers=2)

    thread = threading.Thread(target=add)
    thread.start()
    return thread


def test_nthreads_waits_for_a_first_worker_only_under_the_stand_in(script, make_hosts):
    hosts = make_hosts()
    with roost.Client(hosts.file, set_as_default=False) as watcher:
        adding = add_nanny_when(hosts, lambda: watcher.cluster_status()["oldest"])
        script(
            """
            import sys, roost
            with roost.Client(sys.argv[1]) as client:
                assert client.nthreads() == {}
                roost.compat.install()
                assert client.nthreads("late") == {}
                assert client.nthreads() == {"late/0": 1, "late/1": 1}
            """,
            hosts.file,
        )
        adding.join()


@pytest.mark.slow
@pytest.mark.parametrize("evolver", ["TPOTEstimator", "TPOTEstimatorSteadyState"])
def test_a_short_tpot_run_completes(installed, evolver):
    installed(
        """
        import sys, tpot
        from sklearn.datasets import load_iris

        X, y = load_iris(return_X_y=True)
        length = {"max_evaluated_individuals": 8} if "Steady" in sys.argv[1] else {"generations": 2}
        search = getattr(tpot, sys.argv[1])(
            search_space=tpot.config.get_search_space(["LinearDiscriminantAnalysis", "GaussianNB"]),
            scorers=["accuracy"], scorers_weights=[1], classification=True, cv=2,
            population_size=4, n_jobs=2, memory_limit="2GB", random_state=0, **length,
        )
        search.fit(X, y)
        tried = search.evaluated_individuals
        assert tried["accuracy_score"].notna().sum() >= 5, tried
        assert tried["accuracy_score"].max() > 0.9 and (search.predict(X) == y).mean() > 0.9
        assert tpot.tpot_estimator.estimator.Client is roost.Client
        assert "distributed.core" not in sys.modules
        """,
        evolver,
    )


SMAC = """
    import pathlib, sys
    from ConfigSpace import ConfigurationSpace
    from dask.distributed import Client
    from smac import HyperparameterOptimizationFacade as Facade, Scenario

    def loss(config, seed=0):
        return (config["x"] - 1) ** 2, {"slot": roost.this_task().worker}

    folder, *file = sys.argv[1:]
    scenario = Scenario(
        ConfigurationSpace({"x": (-5.0, 5.0)}), n_trials=24, deterministic=True,
        n_workers=1 if file else 2, output_directory=pathlib.Path(folder, "smac"),
    )
    smac = Facade(scenario, loss, dask_client=Client(scheduler_file=file[0]) if file else None)
    pathlib.Path(folder, "optimizing").touch()
    assert abs(smac.optimize()["x"] - 1) < 1
    assert smac.runhistory.finished == 24
    print(*{trial.additional_info["slot"].partition("/")[0] for trial in smac.runhistory.values()})
"""


@pytest.mark.slow
def test_smac_starts_its_own_cluster(installed, tmp_path):
    assert installed(SMAC, tmp_path).stdout.splitlines()[-1] == "local"


@pytest.mark.slow
def test_smac_outlasts_a_first_worker_that_is_20_seconds_late(installed, make_hosts, tmp_path):
    hosts = make_hosts()
    adding = add_nanny_when(hosts, (tmp_path / "optimizing").exists, delay=20)
    ended = installed(SMAC, tmp_path, hosts.file)
    adding.join()
    assert ended.stdout.splitlines()[-1] == "late"
    assert "nthreads() waits for a worker" in ended.stdout + ended.stderr


def test_a_task_may_use_the_module_and_not_only_its_names(
    script: Callable[[str], CompletedProcess[str]],
) -> None:
    ended = script("""
        import roost.compat
        roost.compat.install()
        import distributed
        import distributed.worker as inner

        def where():
            distributed.warn("heard")
            return distributed.get_worker().name, inner.get_worker().name

        with distributed.Client(n_workers=1) as client:
            print(*client.submit(where).result())
    """)
    assert ended.stdout == "local/0 local/0\n"
    assert "UserWarning: heard" in ended.stderr
