"""An actor's state is never lost in silence."""

import os
import signal

import pytest
from support import eventually, hold

import roost


class Tally:
    total = 0

    def add(self, amount):
        self.total += amount
        return self.total

    def pid(self):
        return os.getpid()

    def crash(self):
        os.abort()

    def checkpoint(self):
        roost.this_actor.checkpoint()


class SavedTally(Tally):
    def __roost_save__(self):
        return self.total

    def __roost_restore__(self, total):
        self.total = total


def kill_while_idle(actor):
    deaths = roost.Actor.monitor(actor)
    os.kill(actor.pid().result(), signal.SIGKILL)
    deaths.next(120)


def test_a_caller_that_saw_no_error_gets_one_that_says_the_state_is_gone(client):
    tally = client.spawn(Tally)
    assert tally.add(100).result() == 100
    kill_while_idle(tally)
    tally.add.tell(5)
    failed, later = tally.add(1), tally.add(2)
    with pytest.raises(roost.StateLost, match=r"restarted without its state.*SIGKILL"):
        failed.result()
    assert later.result() == 7


def test_a_death_in_a_tell_is_no_error_that_the_caller_has_seen(client):
    tally = client.spawn(Tally)
    tally.add.tell(100)
    tally.crash.tell()
    assert isinstance(tally.add(1).exception(), roost.StateLost)


def test_a_caller_that_looks_the_actor_up_each_time_is_told_too(client):
    client.options(name="tally").spawn(Tally)
    kill_while_idle(client.lookup("tally"))
    with pytest.raises(roost.StateLost):
        client.lookup("tally").add(1).result()
    assert client.lookup("tally").add(1).result() == 1
    roost.Actor.stop(client.lookup("tally"))


def test_no_such_error_comes_after_another_or_with_a_checkpoint_or_retrying(client):
    tally = client.spawn(Tally)
    tally.add(100)
    assert isinstance(tally.crash().exception(), roost.WorkerCrashed)
    assert tally.add(1).result() == 1

    for actor, total in ((client.spawn(SavedTally), 101), (roost.Actor.retrying(tally, 1), 1)):
        actor.add(100)
        kill_while_idle(actor)
        assert actor.add(1).result() == total


@pytest.mark.parametrize("hook", ["__roost_save__", "__roost_restore__"])
def test_half_a_pair_of_hooks_is_refused(client, hook):
    half = type("Half", (Tally,), {hook: getattr(SavedTally, hook)})
    with pytest.raises(roost.InvalidRequest, match=f"Half has only {hook}"):
        client.spawn(half)
    with pytest.raises(roost.InvalidRequest, match="needs both"):
        client.supervise([roost.Child("half", half)])
    with pytest.raises(roost.InvalidRequest, match="needs an actor with save and restore"):
        client.spawn(Tally).checkpoint().result()


def test_a_host_that_runs_short_stops_a_large_task_and_not_the_newest_small_work(tmp_path):
    def grow(folder):
        hold(folder)
        held = b"x" * (220 << 20)
        eventually((tmp_path / "end").exists)
        return len(held)

    def runs_of(task):
        return len(client.explain(task)["history"]) + 1

    folders = [tmp_path / name for name in ("first", "second", "small")]
    with roost.Client(n_workers=3, memory_limit="300MiB", host_memory="400MiB") as client:
        tasks = []
        for folder, function in zip(folders, (grow, grow, hold), strict=True):
            folder.mkdir()
            tasks.append(client.submit(function, folder))
            eventually((folder / "pid").exists)
        tally = client.spawn(Tally)
        assert tally.add(100).result() == 100
        for folder in folders[:2]:
            (folder / "go").touch()
        eventually(lambda: sum(map(runs_of, tasks)) > 3)
        (tmp_path / "end").touch()
        (folders[2] / "go").touch()
        assert client.gather(tasks) == [220 << 20, 220 << 20, "went"]
        assert tasks[2].usage().attempts == 1
        assert tally.add(1).result() == 101
