"""Workers are forks of a template that has imported the installed libraries."""

import importlib
import os
import resource
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest
from conftest import ROOST
from support import eventually, is_gone

import roost


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a module that counts as installed. Each notes the process that imports it."""
    packages = tmp_path / "site-packages"
    packages.mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(packages)
    monkeypatch.setenv("PYTHONPATH", str(packages), prepend=":")
    names = []

    def make(name, source="", folder=packages):
        names.append(name)
        log = f"{tmp_path / name}.log"
        head = f"import os\nIMPORTER = os.getpid()\nopen({log!r}, 'a').write('.')\n"
        (folder / f"{name}.py").write_text(head + textwrap.dedent(source))
        importlib.invalidate_caches()
        return lambda: len((tmp_path / f"{name}.log").read_text())

    yield make
    for name in names:
        sys.modules.pop(name, None)


def is_inherited(name):
    return os.getpid() != importlib.import_module(name).IMPORTER


def evaluate(name, expression):
    return eval(expression, vars(importlib.import_module(name)))


def in_new_worker(client, function, *args):
    """For a client of one worker."""
    assert isinstance(client.submit(os._exit, 1).exception(), roost.WorkerCrashed)
    return client.submit(function, *args).result()


def templates(client, name="roost-template"):
    nanny = client.submit(os.getppid).result()
    children = " ".join(x.read_text() for x in Path(f"/proc/{nanny}/task").glob("*/children"))
    found = []
    for pid in map(int, children.split()):
        try:
            if Path(f"/proc/{pid}/comm").read_text() == f"{name}\n" and not is_gone(pid):
                found.append(pid)
        except OSError:
            continue
    return found


def test_what_a_worker_imports_is_there_in_the_next(install):
    imports = install("library")
    with roost.Client(n_workers=1) as client:
        assert not client.submit(is_inherited, "library").result()
        assert [in_new_worker(client, is_inherited, "library") for _ in range(3)] == [True] * 3
    assert imports() == 2


def test_a_task_that_dies_after_its_import_has_taught_the_template(install):
    install("library")
    with roost.Client(n_workers=1) as client:
        client.submit(evaluate, "library", "os._exit(1)").exception()
        assert client.submit(is_inherited, "library").result()


def test_what_the_client_has_imported_for_its_work_is_imported_once_for_all_workers(install):
    imports, unused = install("library"), install("unused")
    library = importlib.import_module("library")
    importlib.import_module("unused")

    class Model:
        def importer(self):
            return library.IMPORTER

    with roost.Client(n_workers=2) as client:
        actors = [client.spawn(Model) for _ in range(6)]
        assert len({each.importer().result() for each in actors}) == 1
    assert (imports(), unused()) == (2, 1)


def test_preload_names_the_modules_or_turns_templates_off(install):
    install("named")
    install("other")
    with roost.Client(n_workers=1, preload=["named"]) as client:
        assert client.submit(is_inherited, "named").result()
        client.submit(is_inherited, "other").result()
        assert not in_new_worker(client, is_inherited, "other")
    with roost.Client(n_workers=1, preload=False) as client:
        client.submit(is_inherited, "named").result()
        assert not in_new_worker(client, is_inherited, "named")
        assert not templates(client)


def test_preload_works_on_other_hosts(install, make_hosts):
    install("named")
    cluster = make_hosts()
    cluster.add_nanny("a")
    with roost.Client(cluster.file, preload=["named"]) as client:
        assert client.submit(is_inherited, "named").result()


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        (["no_such_module"], "not installed"),
        (["own"], "your own"),
        ("setup.py", "initializer"),
        (3, "names of installed modules"),
    ],
)
def test_a_preload_that_cannot_work_is_refused(install, tmp_path, value, complaint):
    install("own", folder=tmp_path)
    with pytest.raises(roost.InvalidRequest, match=complaint):
        roost.Client(n_workers=1, preload=value)


@pytest.mark.parametrize(
    "source",
    [
        "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()",
        "import socket; sockets = socket.socketpair()",
        "device = open('/dev/zero')",
        "import mmap; shared = mmap.mmap(-1, 4096)",
        "import subprocess; child = subprocess.Popen(['sleep', '600'])",
        "RANK = os.environ.get('RANK')",
        "import own",
        "import sys; arguments = sys.argv[1:]",
        "if open('/proc/self/comm').read() == 'roost-template\\n': os.abort()",
    ],
)
def test_a_module_that_a_fork_would_break_stays_out_and_others_do_not(install, tmp_path, source):
    install("own", folder=tmp_path)
    install("unsafe", source)
    install("safe")
    with roost.Client(n_workers=1) as client:
        for name in ("unsafe", "safe"):
            client.submit(is_inherited, name).result()
        assert in_new_worker(client, is_inherited, "safe")
        assert not in_new_worker(client, is_inherited, "unsafe")


def test_a_users_own_module_is_not_frozen(install, tmp_path):
    install("own", folder=tmp_path)
    with roost.Client(n_workers=1) as client:
        client.submit(is_inherited, "own").result()
        assert not in_new_worker(client, is_inherited, "own")


def test_a_variable_that_a_task_sets_before_an_import_takes_effect_in_every_worker(install):
    install("library", "BACKEND = os.environ.get('BACKEND')")
    importlib.import_module("library")

    def choose_backend():
        os.environ["BACKEND"] = "chosen"
        import library

        return library.BACKEND

    with roost.Client(n_workers=1) as client:
        assert [in_new_worker(client, choose_backend) for _ in range(3)] == ["chosen"] * 3


@pytest.mark.parametrize(
    "source",
    [
        "MODE = os.environ.get('LIBRARY_MODE')",
        "MODE = {k: v for k, v in os.environ.items()}.get('LIBRARY_MODE')",
    ],
)
@pytest.mark.parametrize("setter", ["task", "client", "initializer", "constructor", "member"])
def test_a_variable_that_is_set_after_the_template_has_imported_a_module_takes_effect(
    install, monkeypatch, source, setter
):
    install("library", source)
    install("wrapper", "from library import MODE")
    install("other")

    def set_mode():
        os.environ["LIBRARY_MODE"] = "chosen"

    def read_mode(*_):
        if setter in ("task", "constructor", "member"):
            set_mode()
        import wrapper

        return wrapper.MODE

    class Reader:
        def __init__(self):
            self.mode = read_mode()

        def read(self):
            return self.mode

    initializer = set_mode if setter == "initializer" else None
    with roost.Client(n_workers=1, preload=["wrapper", "other"], initializer=initializer) as client:
        client.submit(int).result()
        if setter == "client":
            monkeypatch.setenv("LIBRARY_MODE", "chosen")
        if setter == "constructor":
            assert client.spawn(Reader).read().result() == "chosen"
        elif setter == "member":
            assert client.gang(read_mode, size=1).result() == ["chosen"]
        else:
            assert client.submit(read_mode).result() == "chosen"
        assert in_new_worker(client, is_inherited, "other")


def test_an_actor_that_sets_a_variable_too_late_keeps_its_state_and_is_told_what_to_do(install):
    install("library", "MODE = os.environ.get('MODE')")

    class Late:
        def load(self):
            self.has_tried = os.environ["MODE"] = "chosen"
            return evaluate("library", "MODE")

    with roost.Client(n_workers=1, preload=["library"]) as client:
        actor = client.spawn(Late)
        with pytest.raises(ImportError, match=r"library was imported before .* MODE.*env="):
            actor.load().result()
        assert actor.has_tried == "chosen"
        assert client.spawn(Late).load().result() == "chosen"


def test_a_thread_count_that_a_task_sets_before_importing_numpy_takes_effect():
    def count():
        os.environ["OPENBLAS_NUM_THREADS"] = "2"
        import numpy  # noqa: F401
        import threadpoolctl

        return threadpoolctl.threadpool_info()[0]["num_threads"]

    with roost.Client(n_workers=1, preload=["numpy"]) as client:
        assert client.submit(count).result() == min(2, len(os.sched_getaffinity(0)))


def test_a_module_that_keeps_a_temporary_folder_has_one_in_each_worker_and_leaves_none(
    install, tmp_path
):
    (tmp_path / "scratch").mkdir()
    install(
        "library",
        f"""
        import atexit, shutil, tempfile
        folder = tempfile.mkdtemp(dir={str(tmp_path / "scratch")!r})
        atexit.register(shutil.rmtree, folder)
        """,
    )
    with roost.Client(n_workers=1, preload=["library"]) as client:
        retiring = "os.path.isdir(folder), os.close(1)"
        assert all(client.submit(evaluate, "library", retiring).result()[0] for _ in range(3))
    assert not list((tmp_path / "scratch").iterdir())


def test_a_template_imports_in_the_clients_folder(install, tmp_path, monkeypatch):
    install("library", "HERE = os.getcwd()")
    with roost.Client(n_workers=1) as client:
        monkeypatch.chdir(tmp_path)
        client.submit(is_inherited, "library").result()
        seen = in_new_worker(client, evaluate, "library", "HERE, IMPORTER != os.getpid()")
        assert seen == (str(tmp_path), True)


def test_a_gangs_members_teach_the_template(install):
    install("library")
    with roost.Client(n_workers=1) as client:
        client.gang(lambda _: is_inherited("library"), size=1).result()
        assert in_new_worker(client, is_inherited, "library")


def test_a_folder_of_packages_on_the_clients_path_is_searched_in_its_place(install, tmp_path):
    late = tmp_path / "other" / "site-packages"
    late.mkdir(parents=True)
    install("library", folder=late)
    (late / "joblib.py").write_text("raise ImportError('this one comes last')")
    sys.path.append(str(late))
    with roost.Client(n_workers=1) as client:
        assert client.submit(evaluate, "library", "__name__").result() == "library"
        assert client.submit(evaluate, "joblib", "__package__").result() == "joblib"


def test_a_template_imports_with_the_variables_of_its_local_client(install, monkeypatch):
    install("library", "HOME = os.environ.get('MODEL_HOME')")
    with roost.Client(n_workers=1) as client:
        monkeypatch.setenv("MODEL_HOME", "/models")
        client.submit(is_inherited, "library").result()
        seen = in_new_worker(client, evaluate, "library", "HOME, IMPORTER != os.getpid()")
        assert seen == ("/models", True)


def test_forks_draw_their_own_random_numbers_unless_a_seed_was_given(install):
    install(
        "library",
        """
        import random, numpy
        free = [random, random.Random(), numpy.random, numpy.random.default_rng(),
                numpy.random.RandomState()]
        seeded = [random.Random(1), numpy.random.default_rng(1)]
        """,
    )
    draw = "[x.random() for x in free], [x.random() for x in seeded], IMPORTER != os.getpid()"
    with roost.Client(n_workers=1, preload=["library"]) as client:
        one, other = (in_new_worker(client, evaluate, "library", draw) for _ in range(2))
    assert all(a != b for a, b in zip(one[0], other[0], strict=True))
    assert one[1:] == other[1:] == (evaluate("library", draw)[1], True)


def test_inherited_pages_are_not_in_a_budget_and_a_tasks_own_are(install):
    install("library", "table = b'x' * (200 << 20)")
    with roost.Client(n_workers=1, memory_limit="100MiB", preload=["library"]) as client:
        read = "[__import__('time').sleep(0.2), table.count(b'x')][1]"
        assert client.submit(evaluate, "library", read).result() == 200 << 20
        hog = "[b'y' * (150 << 20), __import__('time').sleep(100)]"
        assert isinstance(
            client.submit(evaluate, "library", hog).exception(), roost.MemoryBudgetExceeded
        )


def test_a_template_that_dies_is_started_again_and_takes_no_worker_along(install):
    install("library")
    with roost.Client(n_workers=1, preload=["library"]) as client:
        worker = client.submit(os.getpid).result()
        eventually(lambda: templates(client))
        first = min(templates(client))  # A later one is a fork that has not yet taken its own name.
        os.kill(first, signal.SIGKILL)
        eventually(lambda: set(templates(client)) - {first})
        assert client.submit(os.getpid).result() == worker
        assert in_new_worker(client, is_inherited, "library")
        last = templates(client)
    assert all(map(is_gone, last))


def test_a_spare_fork_that_is_killed_costs_no_task(install):
    install("library")
    with roost.Client(n_workers=1, preload=["library"]) as client:
        eventually(lambda: templates(client, "roost-spare"))
        (spare,) = templates(client, "roost-spare")
        os.kill(spare, signal.SIGKILL)
        eventually(lambda: is_gone(spare))
        assert in_new_worker(client, is_inherited, "library")


def test_restart_imports_an_upgraded_library_anew(install):
    install("library", "VERSION = 1")
    with roost.Client(n_workers=1, preload=["library"]) as client:
        assert client.submit(evaluate, "library", "VERSION").result() == 1
        install("library", "VERSION = 2.0")
        client.restart()
        assert client.submit(evaluate, "library", "VERSION").result() == 2


def test_each_fork_has_its_own_thread_counts_and_gpus(install, make_hosts):
    install("library", "THREADS = os.environ['OMP_NUM_THREADS']")
    install("greedy", "DEVICES = os.environ['CUDA_VISIBLE_DEVICES']")
    cluster = make_hosts()
    cluster.add_nanny("a", "--gpus", "2", workers=2, CUDA_VISIBLE_DEVICES="0,1")
    ask = "THREADS, os.environ['CUDA_VISIBLE_DEVICES'], IMPORTER != os.getpid()"
    with roost.Client(cluster.file, preload=["library", "greedy"]) as client:
        for options, devices in [({"cpus": 1}, ""), ({"cpus": 2, "gpus": 2}, "0,1")]:
            submit = client.options(**options).submit
            seen = submit(evaluate, "library", ask).result()
            assert seen == (str(options["cpus"]), devices, True)
            assert submit(evaluate, "greedy", "DEVICES").result() == devices


def test_a_worker_that_has_held_a_gpu_is_gone_before_another_gets_it(make_hosts):
    def hold_gpu():
        import atexit

        atexit.register(time.sleep, 0.5)
        return os.getpid()

    cluster = make_hosts()
    cluster.add_nanny("a", "--gpus", "1", workers=2, CUDA_VISIBLE_DEVICES="0")
    with roost.Client(cluster.file) as one, roost.Client(cluster.file) as other:
        first = one.options(gpus=1).submit(hold_gpu).result()
        assert one.options(gpus=1).submit(os.getpid).result() == first
        assert other.options(gpus=1).submit(is_gone, first).result()


def test_a_client_that_leaves_a_cluster_has_its_workers_and_template_ended(make_hosts, tmp_path):
    def note_exit():
        import atexit

        atexit.register((tmp_path / "exited").touch)
        return os.getpid()

    cluster = make_hosts()
    cluster.add_nanny("a")
    with roost.Client(cluster.file) as client:
        processes = [client.submit(note_exit).result(), *templates(client)]
    eventually(lambda: all(map(is_gone, processes)))
    assert (tmp_path / "exited").exists()


def test_clients_that_take_turns_keep_their_workers():
    with roost.LocalCluster(n_workers=2) as cluster:
        clients = [roost.Client(cluster.scheduler_address) for _ in range(24)]
        try:
            futures = [each.map(lambda _: os.getpid(), range(10)) for each in clients]
            assert len({x.result() for some in futures for x in some}) <= 3 * len(clients)
        finally:
            for each in clients:
                each.close()


def test_env_sets_variables_for_tasks_actors_and_their_tasks_only(hosts_client):
    def nested():
        inner = roost.get_client().options(env={"B": "inner"})
        return inner.submit(lambda: (os.getenv("A"), os.getenv("B"))).result()

    class Reader:
        def read(self):
            return os.getenv("A")

    with_variables = hosts_client.options(env={"A": "s3cret=1", "B": "outer"})
    assert with_variables.submit(os.getenv, "A").result() == "s3cret=1"
    assert with_variables.spawn(Reader).read().result() == "s3cret=1"
    assert with_variables.submit(nested).result() == ("s3cret=1", "inner")
    assert hosts_client.submit(os.getenv, "A").result() is None


def test_env_appears_in_no_log_or_error(make_hosts, monkeypatch):
    monkeypatch.setenv("ROOST_LOG", "debug")
    cluster = make_hosts()
    cluster.add_nanny("a")
    with roost.Client(cluster.file) as client:
        failed = client.options(env={"TOKEN": "s3cret"}).submit(os._exit, 1)
        shown = f"{failed.exception()!r} {client.explain(failed)} {client.cluster_status()}"
        for bad in ({"TOKEN": "s3cret\0"}, {"TOKEN": b"s3cret"}, {"A=s3cret": ""}, ["A=s3cret"]):
            with pytest.raises(roost.InvalidRequest, match="env") as refusal:
                client.options(env=bad)
            shown += str(refusal.value)
    logs = "".join(each.read_text() for each in cluster.folder.glob("*/log"))
    assert "worker.started" in logs
    assert "s3cret" not in logs + shown


def test_commands_get_env_thread_counts_and_the_original_limit_on_open_files():
    def lower_limit():
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (500, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
        )

    report = 'echo "$A $B $NUMBA_NUM_THREADS $POLARS_MAX_THREADS $NUMEXPR_NUM_THREADS $(ulimit -n)"'
    line = [ROOST, "run", "--env", "A=1=2", "--env", "B", "--", "sh", "-c", report]
    ran = subprocess.run(
        line, env=os.environ | {"B": "own"}, preexec_fn=lower_limit, capture_output=True, check=True
    )
    assert ran.stdout == b"1=2 own 1 1 1 500\n"
    refused = subprocess.run(line, capture_output=True, check=False)
    assert b"'B' is not set here" in refused.stderr


FIT = ".fit([[0], [1]] * 50, [300] * 100).predict([[0]])[0]"
WORK_BY_LIBRARY = {
    "numpy": "int((numpy.ones((300, 300)) @ numpy.ones((300, 300)))[0, 0])",
    "pandas": "int(pandas.DataFrame({'a': [1] * 300, 'b': 'x'}).groupby('b').a.sum().iloc[0])",
    "pyarrow.compute": "pyarrow.table({'a': [1] * 300}).group_by('a')"
    ".aggregate([('a', 'sum')])[1][0].as_py()",
    "sklearn.ensemble": f"round(sklearn.ensemble.HistGradientBoostingRegressor(max_iter=2){FIT})",
    "torch": "int((torch.ones(300, 300) @ torch.ones(300, 300))[0, 0])",
    "numba": "numba.njit(parallel=True)(lambda x: (x + x).sum())(__import__('numpy').ones(150))",
    "polars": "polars.DataFrame({'a': [1] * 300}).lazy().group_by('a').len().collect()['len'][0]",
    "xgboost": f"round(xgboost.XGBRegressor(n_estimators=2){FIT})",
    "jax.numpy": "int(jax.jit(lambda x: x @ x)(jax.numpy.ones((300, 300)))[0, 0])",
}
HEAVY = {"torch", "numba", "polars", "xgboost", "jax.numpy"}


@pytest.mark.parametrize(
    "name",
    [pytest.param(x, marks=[pytest.mark.slow] if x in HEAVY else []) for x in WORK_BY_LIBRARY],
)
def test_libraries_work_after_a_fork(name):
    def work():
        package = name.partition(".")[0]
        was_there = name in sys.modules
        return eval(WORK_BY_LIBRARY[name], {package: __import__(name)}), was_there

    with roost.Client(n_workers=2, preload=[name]) as client:
        result, was_there = client.options(cpus=2, time_limit=100).submit(work).result()
    # Importing Polars starts a thread.
    assert (result, was_there) == (300, name != "polars")


@pytest.mark.slow
def test_forks_draw_their_own_numbers_from_pytorch():
    with roost.Client(n_workers=1, preload=["torch"]) as client:
        draws = {in_new_worker(client, evaluate, "torch", "rand(1).item()") for _ in range(3)}
    assert len(draws) == 3
