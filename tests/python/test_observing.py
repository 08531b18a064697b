"""The dashboard's API and metrics, traces, logs, the report of memory, and Jupyter's display."""

import collections
import contextlib
import itertools
import json
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import eventually, is_gone
from watching import (
    BUILD,
    HOSTILE,
    MIB,
    ROOST,
    Api,
    children_named,
    command,
    complain,
    eat,
    named,
    square,
    wait_for_file,
)

import roost
from roost import fl


@pytest.fixture(scope="module")
def api(hosts_client):
    return Api(hosts_client.dashboard_link)


@contextlib.contextmanager
def running(*arguments, **keywords):
    with subprocess.Popen(
        [ROOST, *arguments], stdout=subprocess.PIPE, text=True, **keywords
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def test_no_data_is_served_without_the_token_and_nothing_can_be_changed(api, hosts_client):
    done = hosts_client.submit(square, 2)
    done.result()
    assert api.address.startswith("127.0.0.1:")
    views = ("overview", "stream", "memory", "studies", "logs", f"tasks/{done.id}")
    for path in ("/", "/metrics", "/api", *(f"/api/{view}" for view in views)):
        assert api.request(f"{path}?token={api.token}", headers={})[0] == 200
        assert api.request(path, method="POST")[0] == 405
        for wrong in ("", api.token[:-1], api.token + "0"):
            assert api.request(f"{path}?token={wrong}", headers={})[0] == 401
            assert api.request(path, headers={"Authorization": f"Bearer {wrong}"})[0] == 401
    assert api.request("/static/../api/overview", headers={})[0] == 404
    assert api.request("/healthz", headers={}) == (200, "ok\n")
    assert api.request("/api/tasks/1-1")[0] == 404
    assert api.request("/api/tasks/nonsense")[0] == 400
    assert api.request("/api/logs?first=-1")[0] == 400


def test_metrics_pass_promtool_and_count_what_was_submitted_under_bounded_labels():
    with roost.Client(n_workers=2) as client:
        api = Api(client.dashboard_link)
        assert api.metrics()["roost_slots"] == 2
        client.gather(client.map(square, range(40)))
        roost.wait(client.map(named(HOSTILE, complain), "abc"))
        client.gather([client.submit(named(f"f{n}", square), n) for n in range(150)])
        eventually(lambda: api.metrics().get("roost_run_duration_seconds_count") == 193)
        metrics = api.metrics()
        finished = {k: v for k, v in metrics.items() if k.startswith("roost_tasks_finished_total")}
        assert finished['roost_tasks_finished_total{function="square"}'] == 40
        assert finished['roost_tasks_finished_total{function="(others)"}'] == 52
        assert len(finished) == 101
        assert sum(finished.values()) == client.cluster_status()["finished"] == 190
        assert metrics['roost_errors_total{kind="task_failed"}'] == 3
        assert api("overview")["functions"][1]["name"] == HOSTILE


def test_the_command_the_api_and_python_show_the_same_hosts_and_helpers(hosts, hosts_client, api):
    def outline(status):
        def names(process):
            assert all(
                each.keys() == {"name", "jobs", "busy_seconds", "restarts"}
                for each in process["helpers"]
            )
            return [each["name"] for each in process["helpers"]]

        return names(status), {host["name"]: (set(host), names(host)) for host in status["hosts"]}

    def all_agree():
        python = outline(hosts_client.cluster_status())
        printed = outline(json.loads(command(hosts, "status", "--json").stdout))
        has_launched = any("launcher" in helpers for _, helpers in python[1].values())
        return has_launched and python == printed == outline(api("overview"))

    assert hosts_client.submit(square, 3).result() == 9
    eventually(all_agree)


def test_a_local_cluster_pays_nothing_for_a_dashboard_until_asked_and_outlives_its_death():
    earlier = set(children_named(os.getpid(), "roost-scheduler"))
    with roost.Client(n_workers=1) as client:
        (scheduler,) = set(children_named(os.getpid(), "roost-scheduler")) - earlier
        assert not children_named(scheduler, "roost-dashboard")
        api = Api(client.dashboard_link)
        assert api.text("/healthz")
        assert not re.search("httplib|prometheus", Path(f"/proc/{scheduler}/maps").read_text())
        (first,) = children_named(scheduler, "roost-dashboard")
        os.kill(first, signal.SIGKILL)
        eventually(lambda: is_gone(first))
        assert client.submit(square, 3).result() == 9
        eventually(lambda: api("overview")["tasks"]["finished"] == 1)
        assert client.dashboard_link == api.link
        (second,) = children_named(scheduler, "roost-dashboard")
    eventually(lambda: is_gone(second))


def test_a_scheduler_prints_a_link_that_outlasts_it_and_logs_json_without_the_token(tmp_path):
    files = ("--cluster", tmp_path / "c.json", "--state", tmp_path / "state")
    flags = ("scheduler", *files, "--log-json", "--dashboard")
    with running(*flags, "0", stderr=subprocess.PIPE) as scheduler:
        api = Api(scheduler.stdout.readline().split()[1])
        assert api("overview")["hosts"] == []
        lines = map(json.loads, scheduler.stderr)
        line = next(x for x in lines if x.get("event") == "scheduler.listening")
        assert line["level"] == "info"
        assert line["fields"]["cluster_file"] == str(tmp_path / "c.json")
        assert api.token not in api.text("/api/logs")

        scheduler.send_signal(signal.SIGSTOP)
        try:
            assert api.request("/healthz", headers={})[0] == 503
        finally:
            scheduler.send_signal(signal.SIGCONT)
    with running(*flags, api.address, "--log-level", "warn", stderr=subprocess.PIPE) as scheduler:
        assert scheduler.stdout.readline().split()[1] == api.link
        assert api.text("/healthz")
        scheduler.terminate()
        assert scheduler.stderr.read() == ""


def test_a_bad_address_or_level_is_refused_in_words(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        for flags, words in (
            (("--dashboard", port), "already in use"),
            (("--dashboard", "99999"), "cannot be served at '99999'"),
            (("--log-level", "loud"), "not one of debug"),
        ):
            arguments = [ROOST, "scheduler", "--cluster", tmp_path / "c.json", *flags]
            ended = subprocess.run(
                arguments, capture_output=True, text=True, timeout=60, check=False
            )
            assert ended.returncode == 2
            assert words in ended.stderr
        with roost.Client(n_workers=1, dashboard_address=f":{port}") as client:
            assert Api(client.dashboard_link).text("/healthz")


def test_run_serves_a_dashboard_while_it_lasts(tmp_path):
    with running("run", "--dashboard", "0", "--", "sleep", "300", stderr=subprocess.PIPE) as run:
        api = Api(run.stderr.readline().split()[-1])
        eventually(lambda: [x["function"] for x in api("stream")["running"]] == ["sleep"])


def test_fl_link_serves_a_dashboard_that_ends_when_it_is_killed(tmp_path):
    fl.save(tmp_path / "model", {"w": np.zeros(3, np.float32)})
    flags = ("--state", "link", "--model", "model", "--rounds", "3", "--dashboard", "0")
    with running("fl", "link", *flags, cwd=tmp_path) as link:
        api = Api(link.stdout.readline().split()[1])
        eventually(lambda: api.request("/healthz", headers={})[0] == 200)
        eventually(lambda: api.metrics()["roost_fl_rounds"] == 3)
        assert api("federation")["state"] == "gathering"
        eventually(lambda: "nodes: 0 of" in api("federation")["reason"])
        assert api.request("/api/federation", headers={})[0] == 401
        (server,) = children_named(link.pid, "roost-dashboard")
        link.kill()
    eventually(lambda: is_gone(server))


def test_logs_gather_every_host_and_keep_output_from_steering_a_terminal(hosts, hosts_client):
    on_a = hosts_client.submit(print, "from a \x1b[2J", workers="a")
    on_b = hosts_client.submit(complain, "from b", workers="b")
    roost.wait([on_a, on_b])
    eventually(lambda: f"b {on_b.id} info | nanny: task.failed" in command(hosts, "logs").stdout)
    everything = command(hosts, "logs").stdout
    assert f"a/0 {on_a.id} stdout | from a \\x1b[2J\n" in everything
    assert "scheduler info | scheduler: nanny.joined name=b" in everything
    lines = [json.loads(x) for x in command(hosts, "logs", "--json", on_b.id).stdout.splitlines()]
    assert [(x["source"], x["stream"]) for x in lines] == [("b/0", "stdout"), ("b", "info")]
    assert lines[0]["text"] == "about to fail: from b"
    assert "has no task" in command(hosts, "logs", "1-1", status=2).stderr


def test_following_a_task_prints_as_it_does_and_ends_with_it(hosts, hosts_client, tmp_path):
    def talk():
        print("before", flush=True)
        wait_for_file(tmp_path / "go")
        print("after", end="", file=sys.stderr, flush=True)

    task = hosts_client.submit(talk)
    hosts_client.explain(task)
    with running("logs", "--follow", "--cluster", hosts.file, task.id) as follower:
        assert follower.stdout.readline().endswith("stdout | before\n")
        (tmp_path / "go").touch()
        assert follower.stdout.read().endswith("stderr | after\n")
        assert follower.wait() == 0


def test_watching_status_follows_the_cluster_and_ends_with_its_reader(hosts, hosts_client):
    with running(
        "status", "--watch", "--json", "--interval", "50ms", "--cluster", hosts.file
    ) as watch:
        before = json.loads(watch.stdout.readline())["tasks"]["finished"]
        hosts_client.gather(hosts_client.map(square, range(5)))
        eventually(lambda: json.loads(watch.stdout.readline())["tasks"]["finished"] == before + 5)
        watch.stdout.close()
        watch.wait(60)


def test_a_trace_has_every_run_on_threads_that_never_overlap(hosts, hosts_client, tmp_path):
    def parent():
        return roost.get_client().submit(square, 2, workers="a").result()

    many = hosts_client.map(named(HOSTILE, square), range(6000))
    hosts_client.gather([*many, hosts_client.submit(parent, workers="a")])
    failed = hosts_client.submit(complain, "x", retries=1)
    failed.exception()
    command(hosts, "trace", "--output", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    runs = [x for x in events if x["ph"] == "X"]
    assert sorted(x["args"]["task"] for x in runs if x["name"] == HOSTILE) == sorted(
        x.id for x in many
    )
    assert [(x["args"]["attempt"], x["cat"]) for x in runs if x["args"]["task"] == failed.id] == [
        (1, "task_failed"),
        (2, "task_failed"),
    ]
    assert {x["args"]["name"] for x in events if x["name"] == "thread_name"} == {"a/0", "b/0"}
    threads = collections.defaultdict(list)
    for run in runs:
        threads[run["tid"]].append(run)
    for thread in threads.values():
        assert all(a["ts"] + a["dur"] <= b["ts"] + 0.002 for a, b in itertools.pairwise(thread))
    assert "cannot write" in command(hosts, "trace", "-o", tmp_path / "no" / "x", status=2).stderr


def test_the_budget_that_the_report_names_suffices(hosts, hosts_client, api):
    def row():
        return next(x for x in hosts_client.memory_report() if x["function"] == "eat")

    killed = hosts_client.options(memory="150MiB").submit(eat, 300)
    assert isinstance(killed.exception(), roost.MemoryBudgetExceeded)
    assert (row()["enough_bytes"], row()["too_little_bytes"]) == (None, 150 * MIB)
    assert "more than 150 MiB  eat" in command(hosts, "memory").stdout

    hosts_client.options(memory="2GiB").submit(eat, 300).result()
    assert 300 * MIB < row()["peak_bytes"] < row()["enough_bytes"] < 600 * MIB
    assert hosts_client.options(memory=row()["enough_bytes"]).submit(eat, 300).result()
    assert row() in map(json.loads, command(hosts, "memory", "--json").stdout.splitlines())

    def curves():
        return [point for worker in api("memory")["workers"] for point in worker["points"]]

    eventually(lambda: any(used > 300 * MIB and budget > used for _, used, budget in curves()))


def test_jupyter_shows_clients_and_futures_with_their_texts_escaped(hosts_client, api):
    waiting = hosts_client.options(gpus=1).submit(square, 1)
    failed = hosts_client.submit(named(HOSTILE, complain), "<b>bold</b>")
    done = hosts_client.submit(square, 2)
    roost.wait([failed, done])
    assert "1 GPU" in waiting._repr_html_()
    assert "ValueError: &lt;b&gt;bold" in failed._repr_html_()
    assert "<img" not in failed._repr_html_()
    assert "peak" in done._repr_html_()
    shown = hosts_client._repr_html_()
    assert ">b</td>" in shown
    assert "1 queued" in shown
    assert api.token not in shown
    waiting.cancel()
    assert "cancelled" in waiting._repr_html_()
    with roost.Client(n_workers=1, set_as_default=False) as closed:
        pass
    assert "closed" in closed._repr_html_()


@pytest.mark.slow
def test_the_debian_package_serves_a_dashboard_from_where_it_is_unpacked(tmp_path):
    subprocess.run(["cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path], check=True)
    (package,) = tmp_path.glob("roost_*.deb")
    depends = subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)
    assert "libcaf-core" in depends
    assert "libcpp-httplib" in depends
    subprocess.run(["dpkg-deb", "--extract", package, tmp_path / "root"], check=True)
    usr = tmp_path / "root/usr"
    # The scheduler's unit, as systemd would expand it.
    start = re.search(
        "^ExecStart=(.*)",
        (usr / "lib/systemd/system/roost-scheduler.service").read_text(),
        re.MULTILINE,
    )[1]
    words = (
        start.replace("/var/lib/roost", str(tmp_path))
        .replace("$SCHEDULER_FLAGS", "--dashboard 0")
        .split()
    )
    with running(*words[1:], executable=usr / "bin" / words[0]) as scheduler:
        assert "Chart.js" in Api(scheduler.stdout.readline().split()[1]).text(
            "/static/chart.min.js"
        )


@pytest.mark.parametrize("watcher", [("status", "--watch"), ("logs", "--follow")])
def test_an_interrupted_watcher_does_not_hold_up_a_recovery(watcher, tmp_path):
    file = ("--cluster", tmp_path / "c.json")
    flags = ("scheduler", *file, "--state", tmp_path / "state", "--liveness", "10m")
    with running(*flags) as scheduler, running(*watcher, *file) as watch:
        assert watch.stdout.readline()
        watch.terminate()
        assert watch.wait(60) == -signal.SIGTERM
        scheduler.terminate()
        scheduler.wait(60)
    with running(*flags), running("status", *file, "--connect-timeout", "60s") as status:
        assert status.wait(120) == 0


def test_a_dashboard_keeps_its_address_and_ends_quietly_with_its_cluster(make_hosts):
    hosts = make_hosts()
    first = command(hosts, "dashboard", "--listen", "0")
    assert first.stderr == ""
    assert Api(first.stdout.strip())("overview")["hosts"] == []
    second = command(hosts, "dashboard", "--listen", "0")
    assert second.stdout == first.stdout
    assert "keeps its address" in second.stderr
    command(hosts, "down")
    assert hosts.processes["scheduler"].wait(60) == 0
    assert "dashboard.restarting" not in (hosts.folder / "scheduler/log").read_text()


def test_a_task_that_is_explained_at_once_is_not_blamed_on_busy_hosts(client):
    for _ in range(50):
        task = client.submit(abs, 1)
        assert "busy" not in client.explain(task)["reason"]
        task.result()
