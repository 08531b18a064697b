"""Errors that name the line, live stacks, profiles and reports."""

import asyncio
import ctypes
import importlib
import os
import re
import signal
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest
from support import eventually, hold
from watching import HOSTILE, MIB, command, named

import roost


def grow():
    held = []
    while True:
        held.append(b"x" * (5 * MIB))


def culprit(kind):
    if kind == "segfault":
        ctypes.string_at(0)
    if kind == "abort":
        os.abort()
    if kind == "exit":
        os._exit(3)
    if kind == "sleep":
        time.sleep(600)
    if kind == "gil":
        ctypes.PyDLL(None).sleep(600)
    if kind == "regex":
        re.match(r"(a+)+$", "a" * 64 + "b")
    if kind == "memory":
        bytearray(b"x") * (900 * MIB)
    if kind == "refused":
        bytearray(1 << 60)


def outer(kind):
    culprit(kind)


def frames_of(raised):
    return [(x.name, x.line) for x in traceback.extract_tb(raised.__traceback__)]


@pytest.mark.parametrize(
    ("kind", "error", "line"),
    [
        ("segfault", roost.WorkerCrashed, "ctypes.string_at(0)"),
        ("abort", roost.WorkerCrashed, "os.abort()"),
        ("exit", roost.WorkerCrashed, "os._exit(3)"),
        ("sleep", roost.TimeLimitExceeded, "time.sleep(600)"),
        ("gil", roost.TimeLimitExceeded, "ctypes.PyDLL(None).sleep(600)"),
        ("regex", roost.TimeLimitExceeded, """re.match(r"(a+)+$", "a" * 64 + "b")"""),
        ("memory", roost.MemoryBudgetExceeded, 'bytearray(b"x") * (900 * MIB)'),
        ("refused", roost.MemoryBudgetExceeded, "bytearray(1 << 60)"),
    ],
)
def test_an_error_has_the_tasks_stack_as_its_traceback(client, kind, error, line):
    limit = "1s" if error is roost.TimeLimitExceeded else None
    limited = client.options(memory="200MiB", time_limit=limit)

    def stopped_in_its_own_code():  # A busy machine may reach the limit in this file's imports.
        raised = limited.submit(outer, kind).exception()
        assert isinstance(raised, error)
        return raised if frames_of(raised)[:1] == [("outer", "culprit(kind)")] else None

    raised = next(filter(None, (stopped_in_its_own_code() for _ in range(5))))
    assert frames_of(raised)[1] == ("culprit", line)
    assert raised.stack[1]["source"] == line
    assert f", in culprit (test_stacks.py:{raised.stack[1]['line']})" in str(raised).splitlines()[0]
    assert "".join(traceback.format_exception(raised)).count("culprit(kind)") == 1


def test_a_crash_in_a_library_also_names_its_native_frames(client):
    raised = client.submit(outer, "segfault").exception()
    native = [x for x in raised.stack if x["is_native"]]
    assert any("_ctypes" in x["file"] for x in native)
    assert raised.signal == signal.SIGSEGV
    assert "Its native frames, innermost last:" in str(raised)
    assert "culprit(kind)" not in str(raised)


def test_a_hog_inside_one_system_call_is_named_and_does_not_overshoot(client):
    def slurp():
        with open("/dev/zero", "rb", buffering=0) as endless:  # noqa: PTH123
            endless.read(2000 * MIB)

    raised = client.options(memory="200MiB").submit(slurp).exception()
    assert frames_of(raised) == [("slurp", "endless.read(2000 * MIB)")]
    assert raised.peak_bytes < 1000 * MIB


@pytest.mark.parametrize(
    ("work", "innermost"), [(grow, "grow"), (lambda: outer("abort"), "culprit")]
)
def test_the_frames_of_the_thread_at_fault_follow_the_tasks(client, work, innermost):
    def in_a_thread():
        with ThreadPoolExecutor(1) as pool:
            pool.submit(work).result()

    names = [
        name
        for name, _ in frames_of(client.options(memory="400MiB").submit(in_a_thread).exception())
    ]
    assert (names[0], names[-1]) == ("in_a_thread", innermost)


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="Python raises RecursionError first")
def test_an_overflowed_stack_keeps_its_innermost_frames(client):
    def sink(depth):
        sys.setrecursionlimit(10**7)
        return list(map(sink, [depth + 1]))

    raised = client.submit(sink, 0).exception()
    assert raised.signal == signal.SIGSEGV
    assert {name for name, _ in frames_of(raised)} == {"sink"}


def test_names_beyond_ascii_and_distant_lines_are_right(client, tmp_path, monkeypatch):
    folder = tmp_path / "Übung 数据 🙂"
    folder.mkdir()
    body = "".join(f"    x = [{n},\n\n        {n}]\n" for n in range(300))
    (folder / "far_away.py").write_text(f"import os\ndef größe():\n{body}    os.abort()\n")
    monkeypatch.syspath_prepend(folder)
    (frame,) = [
        x
        for x in client.submit(importlib.import_module("far_away").größe).exception().stack
        if not x["is_native"]
    ]
    assert (frame["function"], frame["file"]) == ("größe", str(folder / "far_away.py"))
    assert (frame["line"], frame["source"]) == (903, "os.abort()")


def test_a_forked_childs_crash_is_not_the_tasks(client):
    def survive():
        if (child := os.fork()) == 0:
            os.abort()
        return os.WTERMSIG(os.waitpid(child, 0)[1])

    assert client.submit(survive).result() == signal.SIGABRT


class Model:
    def swell(self):
        grow()

    def wait(self, folder):
        return hold(folder)


def test_an_actors_death_and_a_gangs_have_the_stack_of_their_cause(client):
    died = client.options(memory="200MiB").spawn(Model).swell().exception()
    assert [name for name, _ in frames_of(died)] == ["swell", "grow"]
    failed = client.gang(lambda member: outer("abort") if member.rank else time.sleep(600), size=2)
    assert frames_of(failed.exception().cause)[-1] == ("culprit", "os.abort()")


def test_a_memory_profile_lists_the_lines_that_held_the_most(client, tmp_path):
    def load():
        import numpy

        table = numpy.ones(250 * MIB, "u1")
        names = b"x" * (100 * MIB)
        del names
        return table, grow()

    profiled = client.options(memory="400MiB", memory_profile=True)
    raised = profiled.submit(load).exception()
    first, second = raised.holders[:2]
    assert first["source"] == 'table = numpy.ones(250 * MIB, "u1")'
    assert first["bytes"] == pytest.approx(250 * MIB, rel=0.01)
    assert second["function"] == "grow"
    assert not any("names" in x["source"] for x in raised.holders)
    assert re.search(r"held the most:\n +250 MiB +load \(test_stacks.py", str(raised))
    assert profiled.submit(sum, [1, 2]).result() == 3
    assert not client.options(memory="200MiB").submit(grow).exception().holders


def test_call_stack_and_explain_show_running_work(hosts, hosts_client, tmp_path):
    running = hosts_client.submit(hold, tmp_path)
    follower = hosts_client.submit(len, running)
    eventually((tmp_path / "pid").exists)
    pid = int((tmp_path / "pid").read_text())

    def innermost(**which):
        return [
            x[0] for stacks in hosts_client.call_stack(**which).values() for x in stacks.values()
        ]

    eventually(lambda: "time.sleep(0.01)" in innermost(futures=running)[0])
    ((worker, stacks),) = hosts_client.call_stack(running).items()
    assert (worker in ("a/0", "b/0"), list(stacks)) == (True, [running.key])
    for which in ({}, {"futures": [follower]}, {"keys": [running.key]}):
        assert "support.py" in innermost(**which)[0]
    assert hosts_client.call_stack([]) == {}

    told = hosts_client.explain(running)
    assert (told["pid"], told["frame"]["function"]) == (pid, "hold")
    assert told["cpu_share"] < 0.5
    assert hosts_client.explain(follower)["pid"] is None
    assert f"process {pid}, at " in command(hosts, "explain", running.id).stdout
    assert re.search(r"support.py:\d+ in hold\n    \w", command(hosts, "stack", running.id).stdout)

    (tmp_path / "go").touch()
    assert follower.result() == 4
    assert hosts_client.call_stack(running) == {}
    assert "does not run" in command(hosts, "stack", running.id, status=2).stderr


def test_an_actors_stack_is_found_by_its_handle_and_by_its_call(client, tmp_path):
    actor = client.spawn(Model)
    call = actor.wait(tmp_path)
    eventually((tmp_path / "pid").exists)
    for wanted in (actor, call):
        assert "in wait" in str(client.call_stack(wanted))
    assert client.explain(call)["pid"] == int((tmp_path / "pid").read_text())
    assert "no such task" not in call._repr_html_()
    (tmp_path / "go").touch()
    call.result()


def test_a_silent_nanny_is_named_and_not_waited_for(make_hosts, tmp_path):
    hosts = make_hosts()
    hosts.add_nanny("a")
    with roost.Client(hosts.file) as client:
        running = client.submit(hold, tmp_path)
        eventually((tmp_path / "pid").exists)
        hosts.processes["a"].send_signal(signal.SIGSTOP)
        try:
            assert client.explain(running)["pid"] is None
            assert "its nanny does not answer" in str(client.call_stack(running))
            eventually(lambda: client.cluster_status()["hosts"][0]["silent_seconds"])
        finally:
            hosts.processes["a"].send_signal(signal.SIGCONT)


def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def two_phases():
    spin(1.5)
    time.sleep(0.5)


def test_a_profile_is_there_after_the_fact(hosts, hosts_client, tmp_path):
    start = time.time()
    hosts_client.gather(
        [hosts_client.submit(two_phases), hosts_client.submit(named(HOSTILE, spin), 1)]
    )
    profile = hosts_client.profile(key="two_phases", start=start)
    first, second = list(profile["children"].values())[:2]
    assert [
        x["description"]["line_number"] - two_phases.__code__.co_firstlineno
        for x in (first, second)
    ] == [1, 2]
    assert {x["description"]["name"] for x in first["children"].values()} == {"spin"}
    assert profile["count"] >= first["count"] + second["count"]
    assert hosts_client.profile(start=time.time() + 5)["count"] == 0

    hosts_client.profile(filename=tmp_path / "a.svg")
    printed = command(hosts, "profile", "-o", tmp_path / "b.svg").stdout
    assert re.search(r"%.* spin \(test_stacks.py:\d+\)", printed)
    for name in ("a.svg", "b.svg"):
        assert "two_phases (test_stacks.py" in "".join(
            ElementTree.parse(tmp_path / name).getroot().itertext()
        )


def test_reading_stacks_never_disturbs_a_task(client):
    def churn():
        def dive(n):
            return eval("dive(n - 1)", {"dive": dive, "n": n}) if n else 1

        end = time.monotonic() + 2
        while time.monotonic() < end:
            thread = threading.Thread(target=dive, args=(30,))
            thread.start()
            dive(40)
            thread.join()
        return "done"

    future = client.submit(churn)
    while not future.done():
        client.call_stack(future)
    assert (future.result(), future.usage().attempts) == ("done", 1)


def test_a_report_is_one_file_and_is_written_even_if_the_block_raises(client, tmp_path):
    client.submit(named("earlier", abs), 1).result()

    def work():
        with roost.performance_report(tmp_path / "report.html", client):
            client.gather([*client.map(abs, range(6000)), client.submit(spin, 0.5)])
            client.submit(named(HOSTILE, outer), "abort").result()

    with pytest.raises(roost.WorkerCrashed):
        work()
    page = (tmp_path / "report.html").read_text()
    for text in ("6,002 runs ended", "6,000", "spin (test_stacks.py", "worker_crashed", "&lt;img"):
        assert text in page
    for text in ("earlier", "<img", "<script", "href="):
        assert text not in page
    with pytest.raises(FileNotFoundError), roost.performance_report(tmp_path / "no" / "x", client):
        pytest.fail("the work must not start")


def test_an_async_task_shows_what_it_awaits(client):
    async def fetch():
        await asyncio.sleep(600)

    async def crawl():
        await fetch()

    failure = client.options(time_limit=2).submit(crawl).exception()
    assert [x["source"] for x in failure.stack[:2]] == ["await fetch()", "await asyncio.sleep(600)"]
    assert "in fetch" in str(failure)


def test_a_busy_thread_that_the_task_does_not_wait_for_is_not_blamed(client):
    def spin():
        while True:
            pass

    def stuck():
        threading.Thread(target=spin, daemon=True).start()
        time.sleep(600)

    assert client.options(time_limit=2).submit(stuck).exception().stack[-1]["function"] == "stuck"
