"""What a study gives back, and the searches that build on checkpoints and gangs."""

import os
import signal
import time

import pytest
from support import eventually

import roost
from roost import tune

QUIET = {"metric": "loss", "direction": "min", "progress": False}
GRID = {"search": "grid", **QUIET}


def train(params):
    for epoch in range(1, 4):
        tune.report(epoch=epoch, loss=params["x"] / epoch)
        tune.save_checkpoint({"x": params["x"], "epoch": epoch})
    return [params["x"]] * 10_000


def test_the_best_trials_keep_their_last_checkpoint_and_their_result(client, tmp_path):
    study = tune.run(
        train,
        {"x": tune.choice([3, 1, 4, 2])},
        scheduler=tune.FIFO(max_time=3),
        time_attribute="epoch",
        keep_checkpoints=2,
        file=tmp_path / "study.db",
        **GRID,
    )
    for each in (study, tune.load(tmp_path / "study.db")):
        assert each.best.checkpoint == {"x": 1, "epoch": 3}
        assert each.best.result == [1] * 10_000
        assert [x.params["x"] for x in each.trials if x.checkpoint or x.result] == [1, 2]


@pytest.mark.parametrize("saves_first", [False, True])
def test_a_trial_that_goes_past_max_time_keeps_the_checkpoint_of_max_time(client, saves_first):
    def endless(params):
        for epoch in range(1, 100):
            if saves_first:
                tune.save_checkpoint(epoch)
            tune.report(epoch=epoch, loss=1 / epoch)
            if not saves_first:
                tune.save_checkpoint(epoch)

    limit = {"scheduler": tune.FIFO(max_time=4), "time_attribute": "epoch"}
    best = tune.run(endless, {"x": 1}, trials=1, **limit, **QUIET).best
    assert (best.value, best.checkpoint) == (1 / 4, 4)


def test_a_trial_that_was_stopped_says_why_it_has_no_result(client, tmp_path):
    limit = {"scheduler": tune.FIFO(max_time=2), "time_attribute": "epoch"}
    study = tune.run(train, {"x": 1}, trials=1, file=tmp_path / "study.db", **limit, **QUIET)
    for each in (study, tune.load(tmp_path / "study.db")):
        with pytest.raises(roost.InvalidRequest, match=r"stopped before it returned.*max_time"):
            _ = each.best.result


def test_a_resumed_study_keeps_as_many_checkpoints_as_it_has(client, tmp_path):
    common = {"space": {"x": tune.real(1, 2)}, "file": tmp_path / "study.db", **QUIET}
    tune.run(train, trials=3, keep_checkpoints=3, **common)
    assert sum(x.checkpoint is not None for x in tune.run(train, trials=5, **common).trials) == 3


def test_a_gang_trials_reports_are_progress(client):
    def steady(params):
        for _ in range(50):
            time.sleep(0.05)
            tune.report(loss=1)

    assert tune.run(steady, {"x": 1}, trials=1, gang=2, stall_limit="2s", **QUIET).best.value == 1


def test_small_results_are_kept_for_every_trial(client):
    study = tune.run(lambda p: {"loss": p["x"], "layers": [8]}, {"x": tune.choice([1, 2])}, **GRID)
    assert [x.result for x in study.trials] == [{"loss": x, "layers": [8]} for x in (1, 2)]


def test_starting_points_run_first_and_are_checked(client):
    space = {"optimizer": {"rate": tune.real(0, 1)}, "depth": tune.integer(1, 9)}
    points = [{"optimizer": {"rate": 0.5}, "depth": 3}, {"depth": 7}]
    study = tune.run(lambda p: p["depth"], space, trials=3, starting_points=points, **QUIET)
    assert study.trials[0].params == points[0]
    assert study.trials[1].params["depth"] == 7
    with pytest.raises(roost.InvalidRequest, match=r"starting point 1 .*depth"):
        tune.run(abs, space, trials=3, starting_points=[{"depth": 10}], **QUIET)


def test_a_trial_is_a_gang_that_resumes_after_a_kill(client):
    def together(params):
        member = tune.member()
        first = tune.load_checkpoint(0)
        for epoch in range(first + 1, 4):
            tune.report(epoch=epoch, loss=member.allreduce(params["x"] + member.rank))
            tune.save_checkpoint(epoch)
            member.barrier()
            if (first, epoch, member.rank) == (0, 2, 1):
                os.kill(os.getpid(), signal.SIGKILL)
            member.barrier()

    study = tune.run(together, {"x": tune.choice([1, 2])}, gang=2, time_attribute="epoch", **GRID)
    assert [(x.value, x.runs, len(x.reports)) for x in study.trials] == [(3, 2, 3), (5, 2, 3)]


def test_several_metrics_give_the_pareto_front(client, tmp_path):
    table = {"small": (3, 1), "large": (1, 3), "poor": (4, 4)}
    study = tune.run(
        lambda p: dict(zip(("loss", "size"), table[p["model"]], strict=True)),
        {"model": tune.choice(list(table))},
        metric=["loss", "size"],
        direction=["min", "min"],
        search="grid",
        progress=False,
        file=tmp_path / "study.db",
    )
    for each in (study, tune.load(tmp_path / "study.db")):
        assert [x.values for x in each.pareto_front] == [[3, 1], [1, 3]]
    with pytest.raises(roost.InvalidRequest, match="pareto_front"):
        _ = study.best


def climb(params):
    epoch, height = tune.load_checkpoint((0, 0))
    while True:
        epoch, height = epoch + 1, height + params["rate"]
        tune.report(epoch=epoch, height=height)
        tune.save_checkpoint((epoch, height))


def test_in_pbt_the_worst_go_on_from_the_best(client):
    study = tune.run(
        climb,
        {"rate": tune.real(0.01, 100, log=True)},
        metric="height",
        direction="max",
        time_attribute="epoch",
        scheduler=tune.PBT(max_time=12, interval=2, population=4),
        progress=False,
    )
    assert [x.outcome for x in study.trials] == ["completed"] * 24
    for each in study.trials[4:]:
        parent = study.trials[each.parent]
        assert each.value == pytest.approx(parent.value + 2 * each.params["rate"])
    ranked = sorted(study.trials[:4], key=lambda x: x.value)
    assert study.trials[4 + ranked[0].number].parent == ranked[-1].number
    assert study.best.checkpoint == (12, study.best.value)


def test_pbt_refuses_a_function_that_ignores_its_checkpoint(client):
    plan = {"scheduler": tune.PBT(max_time=3, population=2), "time_attribute": "epoch"}
    study = tune.run(train, {"x": tune.real(1, 2)}, **plan, **QUIET)
    assert "must go on from its checkpoint" in str(study.trials[2].error)


def test_a_trial_that_fails_late_has_not_pruned_others(client, tmp_path):
    def race(params):
        if params["kind"] == "honest":
            eventually((tmp_path / "set").exists)
            return [tune.report(epoch=epoch, loss=5) for epoch in (1, 2, 3)] and None
        tune.report(epoch=1, loss=0)
        (tmp_path / "set").touch()
        eventually((tmp_path / "pruned").exists)
        raise MemoryError

    study = tune.run(
        race,
        {"kind": tune.choice(["doomed", "honest"])},
        scheduler=tune.ASHA(max_time=3),
        time_attribute="epoch",
        on_trial=lambda _: (tmp_path / "pruned").touch(),
        **GRID,
    )
    assert [x.outcome for x in study.trials] == ["failed", "completed"]


def test_loading_unpickles_nothing_unasked(client, tmp_path):
    class Noisy(Exception):  # noqa: N818
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / f"unpickled-{os.getpid()}"),)

    def fails(params):
        raise Noisy("no data")

    tune.run(fails, {"x": 1}, trials=1, file=tmp_path / "study.db", **QUIET)
    for each in tmp_path.glob("unpickled-*"):
        each.rmdir()
    study = tune.load(tmp_path / "study.db")
    assert study.trials[0].error.text == "no data"
    assert list(study.to_frame()["message"]) == ["no data"]
    assert not list(tmp_path.glob("unpickled-*"))


@pytest.mark.slow
def test_optuna_searches_for_several_metrics(client):
    search = tune.Optuna()
    study = tune.run(
        lambda p: {"loss": p["x"] ** 2, "gain": -((p["x"] - 1) ** 2)},
        {"x": tune.real(-3, 3)},
        metric=["loss", "gain"],
        direction=["min", "max"],
        trials=30,
        search=search,
        progress=False,
    )
    front = sorted(x.values for x in study.pareto_front)
    assert front == sorted(list(x.values) for x in search.study.best_trials)


@pytest.mark.slow
def test_a_killed_trial_of_plain_optuna_is_marked_as_failed(client, tmp_path):
    import optuna

    storage = f"sqlite:///{tmp_path}/optuna.db"
    study = optuna.create_study(study_name="plain", storage=storage)

    def optimize():
        own = optuna.load_study(study_name="plain", storage=storage)
        own.optimize(lambda trial: trial.number and len(b"x" * (2 << 30)), n_trials=2)

    assert isinstance(client.submit(optimize).exception(), roost.MemoryBudgetExceeded)
    eventually(lambda: [x.state.name for x in study.trials] == ["COMPLETE", "FAIL"])
