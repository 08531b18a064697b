"""The dashboard in headless Chromium, on real clusters."""

import contextlib
import json
import os
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import eventually
from watching import (
    HOSTILE,
    MIB,
    Api,
    children_of,
    command,
    complain,
    eat,
    named,
    square,
    wait_for_file,
)

import roost
from roost import fl


def test_it_shows_progress_a_kill_a_reason_to_wait_and_names_as_text(page, make_hosts, tmp_path):
    hosts = make_hosts("--dashboard", "127.0.0.1:0")
    with roost.Client(hosts.file) as client:
        page.browser.get(client.dashboard_link)
        page.shows("No nannies are connected")
        for view in (
            "Stream",
            "Memory",
            "Failures",
            "Actors",
            "Hosts",
            "Studies",
            "Logs",
            "Overview",
        ):
            page.follow(view)
            eventually(lambda view=view: page.text("[aria-current]") == view)

        gate = client.submit(wait_for_file, tmp_path / "go")
        later = client.map(lambda n, _: n, range(20), [gate] * 20)
        page.shows("no workers are connected")
        hosts.add_nanny("a", workers=2)
        client.gather(client.map(square, range(30)))
        eventually(
            lambda: (
                page.counts()
                == {"running": 1, "queued": 0, "waiting": 20, "finished": 30, "failed": 0}
            )
        )
        (tmp_path / "go").touch()
        client.gather(later)
        eventually(lambda: page.counts()["finished"] == 51)

        hog = client.options(memory="200MiB").submit(eat, 600)
        hostile = client.submit(named(HOSTILE, complain), "<script>document.title=2</script>")
        stuck = client.options(gpus=1).submit(square, 1)
        peak = hog.exception().peak_bytes
        assert isinstance(hostile.exception(), ValueError)
        page.shows(
            stuck.id, "it needs 1 CPU and 1 GPU", "<img src=x onerror=", "memory_budget_exceeded"
        )

        submitted = {"running": 0, "queued": 1, "waiting": 0, "finished": 51, "failed": 2}
        eventually(lambda: page.counts() == submitted)
        assert Api(client.dashboard_link)("overview")["tasks"] == submitted | {"cancelled": 0}
        assert json.loads(command(hosts, "status", "--json").stdout)["tasks"] == submitted

        page.follow(hog.id)
        page.shows("History")
        figures = dict(re.findall(r"(budget|peak)\n([\d.]+) MiB", page.text("dl")))
        assert float(figures["budget"]) == 200
        assert float(figures["peak"]) == pytest.approx(peak / MIB, abs=0.06)

        page.follow("Memory")
        page.shows("more than 200 MiB", hog.id)
        assert [mark for sets in page.charts() for mark in sets[0]] == [peak]
        for view, text in (
            ("Stream", "Latest runs"),
            ("Logs", "about to fail: <script>"),
            ("Failures", "ValueError"),
        ):
            page.follow(view)
            page.shows(text)
            assert not page.browser.find_elements("css selector", "main img, main script")
        page.follow(hostile.id)
        page.shows("<img src=x", "Traceback", "raise ValueError(text)", "about to fail: <script>")
        assert not page.browser.find_elements("css selector", "main img, main script")
        assert page.complaints() == []

        page.browser.get(client.dashboard_link.partition("?")[0])
        assert "needs the token" in page.text("body")


def test_a_queued_task_is_listed_before_a_crowd_and_keeps_the_focus(page, make_hosts):
    with roost.Client(make_hosts("--dashboard", "127.0.0.1:0").file) as client:
        root = client.submit(square, 2)
        crowd = [client.submit(named(f"follower{n}", abs), root) for n in range(35)]
        late = client.submit(named("late", abs), 1, gpus=1)
        page.browser.get(client.dashboard_link)
        page.shows("7 not listed")
        page.shows("late")

        link = page.browser.find_elements("css selector", "main a.id")[1]
        target = link.get_attribute("href")
        page.browser.execute_script("arguments[0].focus()", link)
        client.cancel(root)
        eventually(lambda: "not listed" not in page.text())
        assert page.browser.execute_script("return document.activeElement.href") == target
        del crowd, late


class Fragile:
    def crash(self):
        os._exit(3)


def test_it_shows_restarts_and_curves_and_says_when_the_cluster_is_gone(page, make_hosts, tmp_path):
    hosts = make_hosts()
    hosts.add_nanny("a", workers=2)
    (tmp_path / "rates.toml").write_text(
        r"""
        command = ["sh", "-c", 'for e in 1 2 3; do echo "roost: {\"loss\": $e$0}"; done', "{n}"]
        metric = "loss"
        direction = "min"
        search = "grid"
        [space]
        n = { choice = [1, 2, 3] }"""
    )
    command(hosts, "tune", tmp_path / "rates.toml")
    with roost.Client(hosts.file) as client:
        tree = client.supervise([roost.Child("fragile", Fragile)], strategy="rest_for_one")
        assert tree.child("fragile").crash().exception()
        page.browser.get(client.dashboard_link + "#actors")
        page.shows("supervisor, rest_for_one", "fragile", "worker_crashed")
        eventually(lambda: page.text("td.number").split() == ["0", "1"])

        page.follow("Studies")
        page.shows("rates", "3 completed, of 3", "n=1")
        assert page.charts() == [[[11, 21, 31], [12, 22, 32], [13, 23, 33]]]
        assert page.complaints() == []

    command(hosts, "down")
    eventually(lambda: "No news" in page.text("[role=alert]:not([hidden])"))
    assert "3 completed" in page.text()


def test_it_shows_a_pool_with_its_jobs_and_the_log_has_no_token(page, tmp_path):
    (tmp_path / "up.toml").write_text(
        'dashboard = "127.0.0.1:0"\n[pool.near]\nkind = "local"\ncores = 1\njobs = 1\n'
    )
    cluster = SimpleNamespace(file=tmp_path / "cluster.json")
    command(cluster, "up", "--detach", tmp_path / "up.toml")
    try:
        api = Api(command(cluster, "dashboard").stdout.strip())
        page.browser.get(api.link + "#hosts")
        page.shows("Pool near", "local, 1 job", "running")
        assert api.metrics()['roost_pool_jobs{pool="near",state="running"}'] == 1
        assert api.token not in (tmp_path / "roost-logs/scheduler.log").read_text()
    finally:
        command(cluster, "down")


def test_it_shows_a_federated_runs_rounds_uploads_and_missing_nodes(page, tmp_path):
    def train(model, context):
        if context.parameters["broken"]:
            raise ValueError("<b>no data</b>")
        return fl.Update(model, 10, {"loss": 1 / context.round})

    with contextlib.ExitStack() as stack:
        model = {"w": np.zeros(1 << 18, np.float32)}
        options = {"rounds": 2, "min_nodes": 2, "quorum": 1, "fraction_evaluate": 0}
        link = fl.Link(tmp_path / "link", model, **options)
        stack.enter_context(link)
        page.browser.get(link.dashboard_link)
        page.shows("gathering", "No node is invited")
        for name in ("sound", "broken"):
            link.invite(name, tmp_path / f"{name}.json")
            place = (tmp_path / f"{name}.json", tmp_path / name)
            given = {"broken": name == "broken"}
            stack.enter_context(fl.Node(fl.App(train), *place, parameters=given, share_errors=True))
        link.result()
        page.shows("finished", "2 / 2", "1 of 2", "sound 1 MiB", "<b>no data</b>")
        eventually(lambda: page.charts() == [[[1, 0.5]]])
        with page.of_width(390):
            eventually(lambda: page.off_screen() == [])
        page.browser.get(link.dashboard_link + "#federation?before=2")
        eventually(lambda: page.text("td[data-label=Round]") == "1")
        assert page.complaints() == []


def processor_seconds(parent):
    """Of each process below that one."""
    found = {}
    for pid in children_of(parent):
        with contextlib.suppress(OSError):
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
            found[pid] = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        found |= processor_seconds(pid)
    return found


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_history_is_bounded_after_two_million_tasks(page, make_hosts, capsys):
    hosts = make_hosts()
    hosts.add_nanny("a", workers=2)

    def task(n):
        if n % 100 == 0:
            print("x" * 4000)
        if n % 100 == 1:
            raise ValueError(n)

    def resident_bytes():
        return (
            int(Path(f"/proc/{hosts.processes['scheduler'].pid}/statm").read_text().split()[1])
            * 4096
        )

    with roost.Client(hosts.file) as client:
        link = client.dashboard_link
        page.browser.get(link)
        sizes = []
        for _ in range(200):
            roost.wait(client.map(task, range(10_000)))
            capsys.readouterr()
            sizes.append(resident_bytes())
        # The first million fill the history. Keeping 5 bytes for each of the rest would show.
        assert sizes[-1] - sizes[99] < 4 * MIB, sizes

        def load_seconds(view):
            """Or if less, the processor time of all that takes part, for a busy machine."""
            page.browser.get("about:blank")
            before = processor_seconds(os.getpid())
            page.browser.get(f"{link}#{view}")
            waited = page.browser.execute_async_script(
                """const look = () => document.querySelector("main canvas")
                  ? arguments[0](performance.now() / 1000) : setTimeout(look, 20); look()"""
            )
            spent = sum(x - before.get(pid, 0) for pid, x in processor_seconds(os.getpid()).items())
            print(f"{view}: {waited:.2f} s, and {spent:.2f} s of processor time")
            return min(waited, spent)

        for view in ("stream", "memory", "overview"):
            assert any(load_seconds(view) < 1 for _ in range(10)), view
        eventually(lambda: page.counts()["finished"] == 1_980_000)
        assert page.counts()["failed"] == 20_000
