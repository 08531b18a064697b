"""An actor's hooks, timers, monitors and end, and children that are added to a tree."""

import asyncio
import os
import signal
import time

import pytest
from support import eventually, hold

import roost
from roost import this_actor


class Clock:
    def __init__(self, period=0.01):
        self.period = period
        self.ticks = 0
        self.seen = []

    def __roost_start__(self):
        self.ticks_at_start = self.ticks
        self.timer = this_actor.tell_every(self.period, self.tick)

    def __roost_save__(self):
        return self.ticks

    def __roost_restore__(self, ticks):
        self.ticks = ticks

    def tick(self):
        self.ticks += 1

    def pause(self):
        time.sleep(5 * self.period)  # So that a turn is due when the timer is cancelled.
        self.timer.cancel()
        this_actor.tell_after(3 * self.period, self.seen.append, "later")
        this_actor.tell_after(0, self.seen.append, "never").cancel()
        return self.ticks

    def later(self, function, *args):
        this_actor.tell_after(0, function, *args)

    def own(self):
        return [this_actor.self()]

    def crash(self):
        os.abort()


def test_periodic_work_goes_on_after_a_restart_from_its_checkpoint(client):
    clock = client.spawn(Clock)
    eventually(lambda: clock.ticks >= 3)
    assert isinstance(clock.crash().exception(), roost.WorkerCrashed)
    restored = clock.ticks_at_start
    assert restored >= 3
    eventually(lambda: clock.ticks > restored)


def test_a_cancelled_timer_never_runs_again(client):
    clock = client.spawn(Clock)
    ticks = clock.pause().result()
    eventually(lambda: clock.seen)
    assert (clock.ticks, clock.seen) == (ticks, ["later"])


def test_a_timers_call_has_the_time_limit_and_its_failure_is_logged(client, capfd):
    clock = client.options(time_limit=0.5).spawn(Clock, 1000)
    deaths = roost.Actor.monitor(clock)
    clock.later(int, "no number")
    clock.later(time.sleep, 1000)
    assert isinstance(deaths.next(120).cause, roost.TimeLimitExceeded)
    assert "no number" in capfd.readouterr().err


def test_timers_do_not_keep_an_actor_alive_and_its_own_handle_is_the_same(client):
    clock = client.spawn(Clock)
    assert clock.own().result() == [clock]
    name = clock._roost_native.id
    del clock
    eventually(lambda: name not in [each["id"] for each in client.cluster_status()["actors"]])


@pytest.mark.parametrize(
    "use", [this_actor.self, roost.Promise, lambda: this_actor.tell_after(1, int)]
)
def test_outside_an_actor_these_are_refused(client, use):
    with pytest.raises(roost.InvalidRequest, match="outside"):
        use()
    assert isinstance(client.submit(lambda: use()).exception(), roost.InvalidRequest)  # noqa: PLW0108


class Writer:
    def __init__(self, path):
        self.file = path.open("a")
        self.cycle = self

    def write(self, text):
        self.file.write(text)

    def hold(self, folder):
        return hold(folder)

    def finish(self):
        this_actor.stop()

    def __roost_terminate__(self):
        self.file.write(".")

    def __del__(self):
        self.file.write("!")
        self.file.close()


def test_stop_runs_earlier_calls_then_the_hook_then_the_finalizer(client, tmp_path):
    writer = client.spawn(Writer, tmp_path / "out")
    for _ in range(3000):
        writer.write.tell("x")
    roost.Actor.stop(writer)
    assert (tmp_path / "out").read_text() == 3000 * "x" + ".!"


@pytest.mark.parametrize("way", ["its handle", "itself", "its client", "its cluster"])
def test_it_ends_in_order_however_it_is_ended(hosts, way, tmp_path):
    path = tmp_path / "out"
    with roost.Client(hosts.file) if way == "its client" else roost.Client(n_workers=1) as client:
        writer = client.spawn(Writer, path)
        writer.write("x").result()
        if way == "its handle":
            del writer
        elif way == "itself":
            writer.finish().result()
        else:
            client.close()
        eventually(lambda: path.read_text() == "x.!")


def test_kill_does_not_wait_and_a_stop_that_takes_too_long_says_so(client, tmp_path, capfd):
    for end, timeout in ((roost.Actor.kill, 1000), (roost.Actor.stop, 0.1)):
        writer = client.options(shutdown_timeout=timeout).spawn(Writer, tmp_path / "out")
        stuck = writer.hold(tmp_path)
        eventually((tmp_path / "pid").exists)
        (tmp_path / "pid").unlink()
        end(writer)
        assert isinstance(stuck.exception(), roost.ActorDied)
    assert (tmp_path / "out").read_text() == ""
    eventually(lambda: "within its shutdown_timeout of 100ms" in capfd.readouterr().err)


def test_a_hook_that_hangs_after_the_actors_own_stop_is_killed(client):
    class Stubborn:
        def finish(self):
            this_actor.stop()

        async def __roost_terminate__(self):
            await asyncio.sleep(1000)

    actor = client.options(shutdown_timeout=0.1, restart="temporary").spawn(Stubborn)
    deaths = roost.Actor.monitor(actor)
    actor.finish().result()
    assert isinstance(deaths.next(120).cause, roost.TimeLimitExceeded)


class Account:
    balance = 0

    def add(self, amount, fails=False):
        self.balance += amount
        if fails:
            raise ValueError("half done")
        return self.balance

    def pid(self):
        return os.getpid()

    def budget(self):
        return roost.this_task().budget_bytes

    def __roost_save__(self):
        return self.balance

    def __roost_restore__(self, balance):
        self.balance = balance


@pytest.mark.parametrize(("restarts", "balance"), [(True, 2), (False, 12)])
def test_restart_on_exception_drops_a_half_made_change(client, restarts, balance):
    account = client.options(restart_on_exception=restarts).spawn(Account)
    pid = account.pid().result()
    assert not hasattr(account, "missing")
    assert account.pid().result() == pid
    calls = [account.add(1), account.add(10, fails=True), account.add(1)]
    assert isinstance(calls[1].exception(), ValueError)
    assert calls[2].result() == balance


class Watcher:
    def __init__(self):
        self.deaths = []

    def watch(self, other):
        this_actor.monitor(other, self.died)

    def died(self, death):
        self.deaths.append((type(death.cause).__name__, death.restarts, death.is_final))


def test_an_actor_gets_anothers_deaths_as_calls(client):
    watcher, late, account = client.spawn(Watcher), client.spawn(Watcher), client.spawn(Account)
    watcher.watch(account).result()
    os.kill(account.pid().result(), signal.SIGKILL)
    eventually(lambda: watcher.deaths)
    account.pid().result()
    roost.Actor.stop(account)
    late.watch(account)
    eventually(lambda: len(watcher.deaths) == 2 and late.deaths)
    assert watcher.deaths == [("WorkerCrashed", 0, False), ("Cancelled", 1, True)]
    assert late.deaths == [("Cancelled", 1, True)]


def test_added_children_are_supervised_inherit_limits_and_are_forgotten(client):
    tree = client.options(memory="200MiB").supervise([roost.Subtree("group", [])])
    for _ in range(5):
        child = tree.add(roost.Child("a", Account), "group")
        assert child.add(1).result() == 1
        roost.Actor.stop(child)
    child = tree.add(roost.Child("a", Account), "group")
    other = tree.add(roost.Child("b", Account, options={"memory": "300MiB"}))
    assert tree.paths() == ["b", "group/a"]
    assert [child.budget().result(), other.budget().result()] == [200 << 20, 300 << 20]
    assert [each["name"] for each in client.cluster_status()["actors"]].count("a") == 1
    with pytest.raises(roost.InvalidRequest, match="already"):
        tree.add(roost.Child("b", Account))
    with pytest.raises(roost.InvalidRequest, match="only to a supervisor"):
        tree.add(roost.Child("c", Account), "b")

    child.add(7).result()
    deaths = roost.Actor.monitor(child)
    os.kill(child.pid().result(), signal.SIGKILL)
    assert not deaths.next(120).is_final
    assert tree["group/a"].add(1).result() == 8
    tree.stop()
    with pytest.raises(roost.ActorDied):
        tree.add(roost.Child("c", Account))


@pytest.mark.parametrize(("restart", "is_final"), [("permanent", False), ("temporary", True)])
def test_a_death_that_ends_a_subtree_is_final_unless_that_restarts(client, restart, is_final):
    children = [roost.Child("a", Account), roost.Child("b", Account)]
    tree = client.supervise([roost.Subtree("sub", children, restarts_max=0, restart=restart)])
    monitors = [tree.monitor("sub/a"), tree.monitor("sub/b")]
    tree["sub/b"].pid().result()
    os.kill(tree["sub/a"].pid().result(), signal.SIGKILL)
    deaths = [each.next(120) for each in monitors]
    assert isinstance(deaths[0].cause, roost.WorkerCrashed)
    assert [each.is_final for each in deaths] == [is_final, is_final]


def test_added_children_outlast_a_journalled_scheduler(make_hosts, tmp_path):
    flags = ["--state", str(tmp_path / "state")]
    hosts = make_hosts(*flags)
    hosts.add_nanny("a")
    with roost.Client(hosts.file) as client:
        tree = client.supervise([], name="bank")
        first, second = (tree.add(roost.Child(name, Account)) for name in "ab")
        roost.Actor.stop(first)
        tree.add(roost.Child("c", Account))
        second.add(5).result()
        hosts.kill("scheduler")
        hosts.start("scheduler", ["scheduler", *flags], {})
        assert client.lookup_tree("bank").paths() == ["b", "c"]
        deaths = roost.Actor.monitor(second)
        os.kill(second.pid().result(), signal.SIGKILL)
        deaths.next(120)
        assert second.add(1).result() == 6


def test_a_generators_exception_drops_its_half_made_change(client):
    class Ledger:
        total = 0

        def steps(self, fails):
            yield 1
            self.total += 1
            if fails:
                raise ValueError("half-way")

        def __roost_save__(self):
            return self.total

        def __roost_restore__(self, total):
            self.total = total

    ledger = client.options(restart_on_exception=True).spawn(Ledger)
    deaths = roost.Actor.monitor(ledger)
    assert len(list(ledger.steps(False))) == 1
    with pytest.raises(ValueError, match="half-way"):
        list(ledger.steps(True))
    assert isinstance(deaths.next().cause, ValueError)
    assert ledger.total == 1


def test_a_trees_children_are_transient_by_default(client):
    class Quitter:
        def quit(self):
            roost.this_actor.stop()

    tree = client.supervise([roost.Child("declared", Quitter)])
    for each in tree["declared"], tree.add(roost.Child("added", Quitter)):
        deaths = roost.Actor.monitor(each)
        each.quit()
        assert deaths.next().is_final
    tree.stop()


class Appender:
    def append(self, path):
        time.sleep(0.002)
        with path.open("a") as file:
            file.write("x")


@pytest.mark.parametrize("is_local", [True, False])
@pytest.mark.parametrize("how", ["tell", "fire_and_forget"])
def test_closing_lets_the_calls_run_that_nobody_waits_for(client, tmp_path, is_local, how):
    client.write_scheduler_file(tmp_path / "cluster.json")
    with roost.Client(n_workers=1) if is_local else roost.Client(tmp_path / "cluster.json") as own:
        append = own.spawn(Appender).append
        for _ in range(100):
            if how == "tell":
                append.tell(tmp_path / "out")
            else:
                roost.fire_and_forget(append(tmp_path / "out"))
    assert (tmp_path / "out").read_text() == "x" * 100
