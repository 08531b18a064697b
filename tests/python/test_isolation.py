"""What a task leaves in its worker, and what the next task finds there."""

import asyncio
import contextlib
import ctypes
import decimal
import gc
import gzip
import importlib
import inspect
import io
import multiprocessing
import os
import pickle
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
import warnings
from pathlib import Path

import numpy as np
import pytest
from support import eventually, hold, is_gone

import roost
from roost._worker import isolation

libc = ctypes.CDLL(None)
libc.getenv.restype = ctypes.c_char_p


def in_libc(name):
    return libc.getenv(name)


@pytest.fixture(scope="module")
def shared():
    with roost.Client(n_workers=1) as made:
        yield made


@pytest.fixture
def alone():
    """A cluster of one worker, for a test that leaves something in it for good."""
    with roost.Client(n_workers=1, set_as_default=False) as made:
        yield made


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    return lambda name, source: (tmp_path / f"{name}.py").write_text(textwrap.dedent(source))


def status_line(label):
    lines = Path("/proc/thread-self/status").read_text().splitlines()
    return next(each for each in lines if each.startswith(label))


def enter_deleted_folder():
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)


def block_and_raise():
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    signal.raise_signal(signal.SIGTERM)


def tick_fast():
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.0001, 0.0001)


def change_zone():
    os.environ["TZ"] = "XYZ-11"
    time.tzset()


def change_temporary_folder():
    os.environ["TMPDIR"], tempfile.tempdir = "/dev/shm", None
    tempfile.gettempdir()


def has_open_loop():
    with contextlib.suppress(RuntimeError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return not asyncio.get_event_loop().is_closed()
    return False


def alarm_state():
    return signal.getitimer(signal.ITIMER_REAL)[0] > 0, signal.getsignal(signal.SIGALRM)


def wakeup_descriptor():
    signal.set_wakeup_fd(descriptor := signal.set_wakeup_fd(-1))
    return descriptor


def discard_exit_statuses():
    action = (ctypes.c_int * 38)()  # A struct sigaction.
    action[34] = 2  # Its flags are SA_NOCLDWAIT.
    libc.sigaction(signal.SIGCHLD, action, None)


#: For each setting, what changes it and what reads it.
SETTINGS = {
    "folder": (lambda: os.chdir("/"), os.getcwd),
    "deleted folder": (enter_deleted_folder, lambda: Path("/proc/self/cwd").readlink()),
    "new variable": (lambda: os.environ.update(LEFT="1"), lambda: os.environ.get("LEFT")),
    "removed variable": (lambda: os.environ.pop("PATH"), lambda: libc.getenv(b"PATH")),
    "all variables": (lambda: os.environ.clear(), lambda: dict(os.environ)),  # noqa: PLW0108
    "variable in libc": (lambda: libc.setenv(b"LEFT", b"1", 1), lambda: libc.getenv(b"LEFT")),
    "time zone": (change_zone, lambda: time.tzname),
    "temporary folder": (change_temporary_folder, tempfile.gettempdir),
    "stdin": (lambda: setattr(sys, "stdin", io.StringIO()), lambda: id(sys.stdin)),
    "stdout": (lambda: setattr(sys, "stdout", io.StringIO()), lambda: id(sys.stdout)),
    "stderr": (lambda: setattr(sys, "stderr", None), lambda: id(sys.stderr)),
    "descriptor": (lambda: os.dup2(2, 1), lambda: os.fstat(1).st_ino),
    "closed descriptor": (lambda: os.close(0), lambda: os.path.lexists("/proc/self/fd/0")),
    "argv": (lambda: sys.argv.append("--left"), lambda: list(sys.argv)),
    "another argv": (lambda: setattr(sys, "argv", ("left",)), lambda: list(sys.argv)),
    "path": (lambda: sys.path.insert(0, "/left"), lambda: list(sys.path)),
    "handler": (lambda: signal.signal(signal.SIGWINCH, print), lambda: status_line("SigCgt")),
    "ignored": (lambda: libc.signal(signal.SIGUSR2, 1), lambda: status_line("SigIgn")),
    "wakeup": (lambda: signal.set_wakeup_fd(os.pipe2(os.O_NONBLOCK)[1]), wakeup_descriptor),
    "exit statuses": (discard_exit_statuses, lambda: os.system("exit 3")),
    "mask": (block_and_raise, lambda: status_line("SigBlk")),
    "alarm": (lambda: signal.alarm(600), alarm_state),
    "umask": (lambda: os.umask(0o137), lambda: status_line("Umask")),
    "limit": (
        lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 40, resource.RLIM_INFINITY)),
        lambda: resource.getrlimit(resource.RLIMIT_FSIZE),
    ),
    "recursion": (lambda: sys.setrecursionlimit(123), sys.getrecursionlimit),
    "trace": (lambda: sys.settrace(lambda *_: None), lambda: sys.gettrace() is None),
    "profile": (lambda: sys.setprofile(lambda *_: None), lambda: sys.getprofile() is None),
    "gc": (lambda: gc.disable(), gc.isenabled),  # noqa: PLW0108
    "warnings": (lambda: warnings.simplefilter("error"), lambda: list(warnings.filters)),
    "sockets": (lambda: socket.setdefaulttimeout(1), socket.getdefaulttimeout),
    "numpy's errors": (lambda: np.seterr(all="raise"), np.geterr),
    "numpy's printing": (lambda: np.set_printoptions(precision=2), np.get_printoptions),
    "decimal": (
        lambda: setattr(decimal.getcontext(), "prec", 3),
        lambda: decimal.getcontext().prec,
    ),
}
if sys.version_info < (3, 14):  # From then on, no loop is ever made unasked.
    SETTINGS["asyncio.run"] = (lambda: asyncio.run(asyncio.sleep(0)), has_open_loop)


def look(name):
    return os.getpid(), SETTINGS[name][1]()


def change(name, then_fails=False):
    before = look(name)
    SETTINGS[name][0]()
    assert look(name) != before
    if then_fails:
        raise KeyError(name)


@pytest.mark.parametrize("name", SETTINGS)
def test_the_next_task_finds_a_setting_as_it_was(shared, name):
    before = shared.submit(look, name).result()
    shared.submit(change, name).result()
    assert shared.submit(look, name).result() == before
    assert isinstance(shared.submit(change, name, then_fails=True).exception(), KeyError)
    assert shared.submit(look, name).result() == before


#: Each of these is read and changed in a few microseconds.
QUICK = {
    "folder": "os.getcwd() == '/' or (now and os.chdir('/'))",
    "variable": "'LEFT' in os.environ or (now and os.environ.update(LEFT='1'))",
    "argv": "'left' in sys.argv or (now and sys.argv.append('left'))",
    "stdin": "sys.stdin is None or (now and setattr(sys, 'stdin', None))",
    "alarm": "signal.getitimer(0)[0] or (now and signal.alarm(600))",
    "gc": "not gc.isenabled() or (now and gc.disable())",
    "numpy": "np.geterr()['over'] == 'raise' or (now and not np.seterr(over='raise'))",
}


@pytest.mark.parametrize("name", QUICK)
def test_a_short_task_that_seldom_changes_a_setting_is_caught(shared, write_module, name):
    source = f"import gc, os, signal, sys, numpy as np\ndef finds_change(now): return {QUICK[name]}"
    write_module(f"quick_{name}", source)
    finds_change = importlib.import_module(f"quick_{name}").finds_change
    assert not any(shared.gather(shared.map(finds_change, [n % 97 == 96 for n in range(2000)])))


def test_a_timer_that_a_task_leaves_running_does_not_end_its_worker(shared):
    before = shared.submit(look, "alarm").result()
    for _ in range(20):
        shared.submit(tick_fast).result()
    assert shared.submit(look, "alarm").result() == before


def test_a_folder_that_is_made_again_is_entered_again(alone, tmp_path):
    folder = tmp_path / "work"
    folder.mkdir()
    alone.submit(lambda: (os.chdir(folder), isolation.keep())).result()
    alone.submit(lambda: (folder.rmdir(), folder.mkdir(), (folder / "new").touch())).result()
    assert alone.submit(os.listdir).result() == ["new"]


def test_what_an_import_in_a_task_sets_up_stays_and_the_rest_of_the_task_does_not(
    alone, write_module
):
    write_module(
        "sets_up",
        """
        import os, signal, sys, numpy
        os.environ["BY_IMPORT"] = "1"
        sys.path.append("/by-import")
        signal.signal(signal.SIGUSR1, print)
        sys.setrecursionlimit(4321)
        os.umask(0o27)
        numpy.seterr(over="raise")
        sys.stdout = type("Wrapper", (), {"wrapped": sys.stdout, "flush": lambda self: None})()
        """,
    )

    def task():
        os.environ["BEFORE"] = "1"
        sys.path.append("/before")
        np.seterr(under="raise")
        with contextlib.redirect_stdout(io.StringIO()):
            importlib.import_module("sets_up")
        os.environ.update(AFTER="1", BY_IMPORT="2")
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)

    def later():
        assert [in_libc(each) for each in (b"BEFORE", b"BY_IMPORT", b"AFTER")] == [None, b"1", None]
        assert [os.getenv(each) for each in ("BEFORE", "BY_IMPORT", "AFTER")] == [None, "1", None]
        assert (sys.path[-1], "/before" in sys.path) == ("/by-import", False)
        assert signal.getsignal(signal.SIGUSR1) is print
        assert (sys.getrecursionlimit(), os.umask(0)) == (4321, 0o27)
        assert (np.geterr()["over"], np.geterr()["under"]) == ("raise", "ignore")
        assert sys.stdout is sys.__stdout__

    alone.submit(task).result()
    alone.submit(later).result()


def test_a_task_can_keep_all_that_it_sets_up_or_a_part(alone):
    def keeps_all():
        os.environ["A"] = "1"
        isolation.keep()
        os.environ["B"] = "1"

    def keeps_part():
        os.environ["C"] = "1"
        isolation.call_and_keep(lambda: os.environ.update(D="1"))
        os.environ["E"] = "1"

    for each in (keeps_all, keeps_part, lambda: os.environ.clear()):  # noqa: PLW0108
        alone.submit(each).result()
    assert alone.submit(lambda: [each for each in "ABCDE" if os.getenv(each)]).result() == [*"ABD"]


def test_a_function_enters_its_context_again_after_another(alone, tmp_path, monkeypatch):
    def record_contexts():
        from roost import _worker

        _worker.entered = []
        sys.setprofile(
            lambda frame, event, _: (
                event == "call"
                and frame.f_code is _worker.enter.__code__
                and _worker.entered.append(None)
            )
        )
        isolation.keep()

    def count():
        return len(sys.modules["roost._worker"].entered)

    alone.submit(record_contexts).result()
    counts = [alone.submit(count).result() for _ in range(2)]
    assert counts[0] == counts[1]
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        alone.submit(os.getpid).result()
    assert alone.submit(count).result() == counts[0] + 2


def test_an_actors_calls_share_their_state(alone):
    class Wanderer:
        def go(self):
            os.chdir("/")
            os.environ["HERE"] = "1"

        def where(self):
            return Path.cwd(), os.getenv("HERE")

    actor = alone.submit(Wanderer, actor=True).result()
    actor.go().result()
    assert actor.where().result() == (Path("/"), "1")


def test_watched_functions_still_look_like_their_originals(shared):
    def task():
        assert pickle.loads(pickle.dumps(os.chdir)) is os.chdir
        assert os.chdir in os.supports_fd
        return os.chdir, str(inspect.signature(os.chdir))

    assert shared.submit(task).result() == (os.chdir, "(path)")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda: sys.stdout.close(),  # noqa: PLW0108
        lambda: setattr(sys, "stdout", io.TextIOWrapper(sys.stdout.buffer)),
        lambda: setattr(sys, "stdout", io.TextIOWrapper(sys.stdout.detach())),
    ],
)
def test_a_worker_whose_stream_is_closed_is_replaced(alone, spoil, capsys):
    first = alone.submit(os.getpid).result()
    alone.submit(spoil).result()
    assert alone.submit(lambda: print("heard") or os.getpid()).result() != first
    assert capsys.readouterr().out == "heard\n"


def test_the_workers_of_a_failed_member_are_replaced(alone):
    def fail(_member):
        raise KeyError

    first = alone.submit(os.getpid).result()
    assert alone.gang(lambda _: os.getpid(), size=1).result() == [first]
    assert isinstance(alone.gang(fail, size=1).exception(), roost.GangFailed)
    assert alone.submit(os.getpid).result() != first


def test_a_thread_does_not_cost_a_worker_its_cache(alone):
    def cached():
        if not hasattr(sys, "model"):
            sys.model = os.urandom(8)
            threading.Thread(target=threading.Event().wait, daemon=True).start()
        return sys.model

    assert len({alone.submit(cached).result() for _ in range(5)}) == 1


def test_ended_children_that_nobody_joined_are_collected(alone):
    def start():
        sys.child = multiprocessing.get_context("fork").Process(target=os._exit, args=(7,))
        sys.child.start()
        dropped = subprocess.Popen(["sleep", "0.01"]).pid
        eventually(lambda: is_gone(sys.child.pid) and is_gone(dropped))
        return sys.child.pid, dropped

    assert not any(Path(f"/proc/{pid}").exists() for pid in alone.submit(start).result())
    assert alone.submit(lambda: sys.child.exitcode).result() == 7


def run_in_parallel():
    """Run a parallel region in each copy of GNU OpenMP, and count the threads that took part."""
    import sklearn

    (bundled,) = Path(sklearn.__file__).parents[1].glob("scikit_learn.libs/libgomp*")
    threads = []
    region = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(threads.append)
    for path in (bundled, "libgomp.so.1"):
        ctypes.CDLL(path).GOMP_parallel(region, None, 3, 0)
    return len(threads)


def test_a_task_can_fork_after_another_has_used_openmp(alone):
    def in_a_child():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            return pool.apply_async(run_in_parallel).get(60), run_in_parallel()

    assert alone.submit(run_in_parallel).result() == 6
    assert alone.submit(in_a_child).result() == (6, 6)


def crash_once(folder):
    if not (folder / "crashed").exists():
        (folder / "crashed").touch()
        os.abort()
    return "fine"


@pytest.mark.parametrize(
    "leave",
    [
        lambda: threading.Thread(target=time.sleep, args=(600,), daemon=True).start(),
        lambda: subprocess.Popen(["sleep", "600"]).pid,
    ],
    ids=["thread", "process"],
)
def test_a_task_that_dies_among_leftovers_is_rerun_free(alone, tmp_path, leave):
    alone.submit(leave).result()
    assert alone.submit(crash_once, tmp_path).result() == "fine"


def test_what_an_import_has_started_is_no_leftover(alone, tmp_path, write_module):
    write_module(
        "starts",
        """
        import subprocess, threading, time
        threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
        helper = subprocess.Popen(["sleep", "600"])
        """,
    )
    alone.submit(lambda: importlib.import_module("starts").helper.pid).result()
    assert isinstance(alone.submit(crash_once, tmp_path).exception(), roost.WorkerCrashed)


def leave_work_for_the_exit(folder):
    import atexit

    def save():
        threading.main_thread().join()
        (folder / "thread").write_text("saved")

    threading.Thread(target=save).start()
    atexit.register(lambda: (folder / "atexit").write_text((folder / "thread").read_text()))
    sys.logs = (folder / "plain").open("w"), gzip.open(folder / "packed", "wt")  # noqa: SIM115
    for each in sys.logs:
        each.write("saved")
    return os.getpid()


def assert_all_saved(folder):
    assert [(folder / each).read_text() for each in ("thread", "atexit", "plain")] == ["saved"] * 3
    assert gzip.decompress((folder / "packed").read_bytes()) == b"saved"


def test_shutting_down_joins_threads_then_runs_atexit_and_flushes_files(script, tmp_path):
    script(f"""
        import os, pathlib, sys
        sys.path.insert(0, {str(Path(__file__).parent)!r})
        from roost._worker.shutdown import shut_down
        from test_isolation import leave_work_for_the_exit
        leave_work_for_the_exit(pathlib.Path({str(tmp_path)!r}))
        shut_down()
        os._exit(0)
    """)
    assert_all_saved(tmp_path)


def test_a_clean_close_lets_a_worker_exit_in_order(tmp_path):
    with roost.Executor(max_workers=1) as pool:
        pool.submit(leave_work_for_the_exit, tmp_path).result()
    assert_all_saved(tmp_path)


def test_a_worker_that_retires_exits_in_order(alone, tmp_path):
    pid = alone.submit(leave_work_for_the_exit, tmp_path).result()
    alone.submit(lambda: sys.stdin.close()).result()  # noqa: PLW0108
    eventually(lambda: is_gone(pid))
    assert_all_saved(tmp_path)


def test_a_thread_that_never_ends_does_not_hold_up_a_close(tmp_path):
    with roost.Client(n_workers=1) as client:
        client.submit(lambda: threading.Thread(target=hold, args=(tmp_path,)).start()).result()
        eventually((tmp_path / "pid").exists)
    assert is_gone(int((tmp_path / "pid").read_text()))


@pytest.mark.slow
def test_pytorchs_modes_are_restored_and_an_open_process_group_retires_the_worker(tmp_path):
    def modes():
        import torch

        return os.getpid(), torch.is_grad_enabled(), torch.get_default_dtype() is torch.float32

    def untidy():
        import torch

        torch.set_grad_enabled(False)
        torch.set_default_dtype(torch.float64)

    def open_group(name):
        import torch.distributed

        store = f"file://{tmp_path}/{name}"
        torch.distributed.init_process_group("gloo", init_method=store, rank=0, world_size=1)
        return os.getpid()

    with roost.Client(n_workers=1, memory_limit="3GiB") as client:
        client.submit(untidy).result()
        first = client.submit(modes).result()
        assert first[1:] == (True, True)
        assert client.submit(open_group, "a").result() == first[0]
        assert client.submit(open_group, "b").result() != first[0]


def test_a_tasks_changes_to_the_configuration_of_dask_and_scikit_learn_are_undone():
    def configure():
        import dask
        import sklearn

        dask.config.set({"array.chunk-size": "1MiB", "own.key": 1})
        sklearn.set_config(assume_finite=True)
        import dask.bag

    def read():
        import dask
        import sklearn

        names = ["array.chunk-size", "own"]
        return [dask.config.get(x, None) for x in names], sklearn.get_config()["assume_finite"]

    with roost.Client(n_workers=1, preload=False) as client:
        client.submit(configure).result()
        assert client.submit(read).result() == (["128MiB", None], False)


def test_affinity_priority_start_method_and_options_of_pandas_do_not_carry_over():
    def read():
        import multiprocessing

        import pandas as pd

        method = multiprocessing.get_start_method(allow_none=True)
        return os.sched_getaffinity(0), os.nice(0), method, pd.get_option("display.max_rows")

    def change():
        import multiprocessing

        import pandas as pd

        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        multiprocessing.set_start_method("spawn")
        pd.set_option("display.max_rows", 3)

    with roost.Client(n_workers=1) as client:
        before = client.submit(read).result()
        for each in (change, lambda: os.nice(1)):
            client.submit(each).result()
            assert client.submit(read).result() == before


@pytest.mark.parametrize("preload", [False, ["numpy.random"]])
def test_a_tasks_seed_is_not_the_next_tasks_but_an_initializers_is(preload):
    def draw(seed=None):
        import random

        import numpy as np

        if seed is not None:
            random.seed(seed)
            np.random.seed(seed)
        return random.random(), np.random.random()

    with roost.Client(n_workers=1, preload=preload) as client:
        seeded, after = zip(
            *[(client.submit(draw, 1).result(), client.submit(draw).result()) for _ in range(3)],
            strict=True,
        )
    assert len(set(seeded)) == 1
    assert len({number for pair in after for number in pair}) == 6
    runs = []
    for _ in range(2):
        with roost.Client(n_workers=1, preload=preload, initializer=draw, initargs=(1,)) as client:
            runs.append([client.submit(draw).result() for _ in range(2)])
    assert runs[0] == runs[1]


def test_the_allocator_settings_of_a_local_nanny_do_not_reach_its_tasks(client):
    def at_start():
        return Path("/proc/self/environ").read_bytes().count(b"GLIBC_TUNABLES")

    assert client.submit(at_start).result() == at_start()
