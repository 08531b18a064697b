"""Who counts in a round, what is recorded of it, and the kinds of rounds."""

import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOST
from federation import ZEROS, adding
from support import eventually

import roost
from roost import fl


def test_the_quorum_is_what_min_nodes_asked_for(world):
    link = world.link(min_nodes=3)
    for name, by in [("a", 1), ("b", np.nan), ("c", 1)]:
        world.node(name, parameters={"by": by})
    with pytest.raises(roost.QuorumNotMet, match="b"):
        link.result(200)
    assert len(fl.status(link.directory).history) == 1


class OwnKrum(fl.Krum):
    def aggregate(self, model, updates):
        return dict(super().aggregate(model, updates))


@pytest.mark.parametrize("kind", [fl.Krum, OwnKrum])
def test_krum_raises_the_quorum_to_the_updates_that_it_needs(world, kind, capfd):
    krum = kind(num_malicious_nodes=1)
    link = world.link(strategy=krum, quorum=2, fraction_train=0.5)
    for name in "abcd":
        world.node(name)
    assert sorted(link.result(200).history[1].training.nodes) == list("abcd")
    assert "the quorum is 4 and not 2" in capfd.readouterr().err
    with pytest.raises(roost.InvalidRequest, match="needs 4 updates in a round, and there are 3"):
        fl.simulate(adding(), ZEROS, nodes=3, strategy=krum)
    with pytest.raises(roost.InvalidRequest, match="needs 4 updates in a round, and buffer_size"):
        fl.simulate(adding(), ZEROS, nodes=4, strategy=krum, buffer_size=2)


def test_a_node_that_hangs_is_left_out_and_one_that_never_came_is_not_awaited(world):
    link = world.link(min_nodes=2, quorum=1, liveness=3)
    world.invite("next-month")
    world.node("a")
    world.node("stuck", parameters={"held_by": world.folder})
    nodes = link.result(200).history[1].training.nodes
    assert {name: each.absence for name, each in nodes.items()} == {
        "a": "",
        "stuck": "still training",
    }


def test_a_resumed_run_records_its_new_settings_and_drops_updates_of_the_old(world):
    hold = world.folder / "hold"
    hold.touch()
    app = fl.App(lambda model, context: fl.Update({"w": model["w"] + sum(context.config["by"])}))
    with world.link(min_nodes=2, config={"by": [1, 2]}):
        world.node("a", app)
        world.node("b", parameters={"held_by": hold, "by": 10})
        eventually(lambda: world.stage("a") == "done")
    link = world.link(min_nodes=2, config={"by": (4.5, 5.5)}, strategy=fl.FedTrimmedAvg())
    hold.unlink()
    result = link.result(200)
    assert result.model["w"].tolist() == [10] * 3
    assert result.history[1].strategy == "FedTrimmedAvg(beta=0.2)"
    assert result.history[1].config == {"by": [4.5, 5.5]}
    assert [x["config"] for x in world.audit("link", "started")] == [
        '{"by":[1,2]}',
        '{"by":[4.5,5.5]}',
    ]


def test_an_absurd_update_is_rejected_unless_the_link_allows_it():
    def train(model, context):
        return fl.Update({"w": model["w"] + (1e30 if context.parameters["partition"] == 0 else 1)})

    result = fl.simulate(fl.App(train), ZEROS, nodes=3, quorum=2)
    assert result.model["w"].tolist() == [1] * 3
    assert "outlier_factor" in result.history[1].training.nodes["node-0"].absence
    with pytest.raises(roost.QuorumNotMet, match="node-0"):
        fl.simulate(fl.App(train), ZEROS, nodes=3)
    assert fl.simulate(fl.App(train), ZEROS, nodes=3, outlier_factor=None).model["w"][0] > 1e29


def test_metrics_follow_the_links_rules_and_may_be_text():
    def evaluate(model, context):
        found = [24, 29, 20][context.parameters["partition"]]
        return (
            0.5,
            10,
            {"true_positives": found, "worst": found, "site": "007", "curve": np.arange(2)},
        )

    app = fl.App(lambda model, _: (model, 1, {"device": "cpu"}), evaluate)
    rules = {"true_*": "sum", "worst": min}
    record = fl.simulate(app, ZEROS, nodes=3, aggregate_metrics=rules).history[1]
    assert record.evaluation.metrics == {"true_positives": 73, "worst": 20, "loss": 0.5}
    assert record.training.nodes["node-1"].metrics == {"device": "cpu"}
    own = record.evaluation.nodes["node-1"].metrics
    assert (own["site"], own["curve"]) == ("007", "[0, 1]")

    def spread(nodes):
        found = [each.metrics.get("worst", 0) for each in nodes]
        return {"spread": max(found) - min(found)}

    record = fl.simulate(app, ZEROS, nodes=3, aggregate_metrics=spread).history[1]
    assert record.evaluation.metrics == {"spread": 9}


@pytest.mark.parametrize("restarts", [False, True])
def test_an_update_under_a_revoked_key_does_not_count_for_the_next_key(world, restarts):
    hold = world.folder / "hold"
    hold.touch()
    link = world.link(min_nodes=2)
    thief = world.node("a", parameters={"by": 1000})
    world.node("b", parameters={"held_by": hold})
    eventually(lambda: world.stage("a") == "done")
    thief.stop()
    if restarts:
        link.stop()
    link.revoke("a")
    world.invite("a")
    if restarts:
        link = world.link(min_nodes=2)
    (world.folder / "a").rename(world.folder / "thief")
    world.node("a")
    eventually((world.folder / "a/held").exists)
    hold.unlink()
    assert link.result(200).model["w"].tolist() == [1] * 3


def test_in_buffered_rounds_a_slow_node_counts_late_and_damped_also_across_a_restart(world):
    hold = world.folder / "hold"
    hold.touch()
    options = {"min_nodes": 3, "buffer_size": 2, "keep_checkpoints": 1, "fraction_evaluate": 1}
    gate = world.folder / "gate"

    def at_round(record):
        if record.round == 3:
            gate.touch()
            link.stop()

    link = world.link(rounds=4, on_round=at_round, **options)
    world.node("a")
    world.node("b", parameters={"held_by": gate})
    world.node("slow", parameters={"held_by": hold, "by": 10})
    assert link.wait(200)
    hold.unlink()
    link = world.link(rounds=4, liveness=3, **options)
    result = link.result(200)
    assert [x.training.counted for x in result.history[1:]] == [["a", "b"]] * 3 + [["a", "slow"]]
    assert result.history[4].training.nodes["slow"].staleness == 3
    assert result.model["w"].tolist() == [3 + (1 + 10 / 2) / 2] * 3
    assert len(world.audit("slow", "asked")) <= 2, "it trained once, and may have evaluated"


def test_scaffold_reaches_the_optimum_that_fedavg_drifts_from():
    def train(model, context):
        curvature, centre = [(1, 0), (4, 10)][context.parameters["partition"]]
        for _ in range(10):
            model["w"] -= 0.05 * (
                curvature * (model["w"] - centre) + context.correction.get("w", 0)
            )
        return fl.Update(model, 1, {"steps": 10, "learning_rate": 0.05})

    def end_of(strategy):
        start = {"w": np.zeros(1), "count": np.int64([3])}
        result = fl.simulate(
            fl.App(train), start, nodes=2, rounds=25, strategy=strategy, fraction_evaluate=0
        )
        assert list(result.model) == ["w", "count"]
        return result.model["w"][0]

    assert end_of(fl.Scaffold()) == pytest.approx(8, abs=1e-6)
    assert end_of(fl.FedAvg()) < 7


def test_a_numpy_client_is_an_app():
    class Client:
        def fit(self, parameters, config):
            return [parameters[0] + config["by"]], 5, {}

        def evaluate(self, parameters, config):
            return float(parameters[0][0]), 5, {"accuracy": 1}

    for source in (Client(), lambda _: Client()):
        result = fl.simulate(fl.from_numpy_client(source), ZEROS, nodes=2, config={"by": 2})
        assert result.history[1].evaluation.metrics == {"loss": 2, "accuracy": 1}


WARM = """
import os, time
from roost import fl

def train(model, context):
    if context.round == 3:
        time.sleep(600)
    return fl.Update(model, 1, {"process": os.getpid()})

fl.answer(fl.App(train))
"""


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_command_stays_warm_under_a_time_limit_for_each_task_unless_a_script_wraps_it(
    world, wrapped
):
    link = world.link(rounds=4, min_nodes=2, quorum=1, liveness=600)
    world.node("other")
    world.invite("a")
    (world.folder / "train.py").write_text(WARM)
    command = [sys.executable, "train.py"]
    if wrapped:
        command = ["sh", "-c", '"$@" && echo >> afterwards', "sh", *command]
    flags = ["--invitation", "a.json", "--state", "a", "--time-limit", "6s"]
    subprocess.run([ROOST, "fl", "node", *flags, "--", *command], cwd=world.folder, check=True)
    first, second, late, last = (x.training.nodes["a"] for x in link.result(200).history[1:])
    assert (first.metrics == second.metrics) != wrapped
    assert isinstance(late.error, roost.TimeLimitExceeded)
    assert last.metrics["process"] != second.metrics["process"]
    assert not wrapped or (world.folder / "afterwards").read_text() == "\n" * 3


def test_a_resumed_run_keeps_its_quorum_and_does_not_forget_its_strategy(world):
    link = world.link(min_nodes=2, strategy=fl.FedMedian())
    for node in [world.node("a"), world.node("b")]:
        node.result(200)
    link.result(200)
    with pytest.raises(roost.InvalidRequest, match="has the strategy FedMedian"):
        world.link(rounds=2)
    link = world.link(rounds=2, strategy=fl.FedMedian(), deadline=0.1)
    with pytest.raises(roost.QuorumNotMet):
        link.result(200)
    assert [each["quorum"] for each in world.audit("link", "started")] == [2, 2]
