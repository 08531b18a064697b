"""Differential privacy and secure aggregation, and what a node's owner can require."""

import json
import subprocess

import numpy as np
import pytest
from conftest import ROOST
from federation import ZEROS, adding
from support import eventually

import roost
from roost import fl


def private(**options):
    return fl.DifferentialPrivacy(**{"clip": 1, "noise_multiplier": 1, "delta": 1e-5} | options)


@pytest.mark.parametrize("secure", [False, True])
@pytest.mark.parametrize("at", ["link", "node"])
def test_updates_are_clipped_weighed_equally_and_get_the_stated_noise(at, secure):
    def train(model, context):
        number = context.parameters["partition"]
        model["w"][number] += [1e6, 1, 0, 0][number]
        model["count"] += 5
        return fl.Update(model, 1 + 1000 * number)

    model = {"w": np.zeros(200_000), "count": np.int64([7])}
    privacy = private(clip=2, noise_multiplier=0.01, at=at)
    result = fl.simulate(fl.App(train), model, nodes=4, privacy=privacy, secure_aggregation=secure)
    deviation = 2 * 0.01 / (4 if at == "link" else 2)
    signal, noise = np.split(result.model["w"], [2])
    assert signal == pytest.approx([2 / 4, 1 / 4], abs=7 * deviation)
    assert noise.std() == pytest.approx(deviation, rel=0.02)
    assert (abs(noise) > 2 * deviation).mean() == pytest.approx(0.0455, abs=0.004)
    assert result.model["count"].tolist() == [7]
    assert result.history[1].epsilon == privacy.epsilon_after(1)


@pytest.mark.parametrize(("at", "secure"), [("link", False), ("node", False), ("link", True)])
def test_an_adaptive_clip_moves_towards_the_updates(at, secure):
    options = {"nodes": 3, "rounds": 4, "secure_aggregation": secure, "fraction_evaluate": 0}
    for clip, step in [(100, -0.1), (0.01, 0.1)]:
        privacy = private(clip=clip, noise_multiplier=0.01, target_quantile=0.5, at=at)
        history = fl.simulate(adding(), ZEROS, privacy=privacy, **options).history
        assert history[4].clip == pytest.approx(clip * np.exp(3 * step), rel=0.03)


@pytest.mark.parametrize(
    ("options", "rate"),
    [({}, 0.5), ({"privacy": private(at="node")}, 1), ({"secure_aggregation": True}, 1)],
)
def test_only_a_secret_sample_earns_a_smaller_epsilon(options, rate):
    options = {"privacy": private(), "fraction_train": 0.5, "fraction_evaluate": 0} | options
    history = fl.simulate(adding(), ZEROS, nodes=6, rounds=16, **options).history
    assert history[16].epsilon == pytest.approx(private().epsilon_after(16, rate))
    assert (len({len(each.training.counted) for each in history[1:]}) > 1) == (rate < 1)


def test_a_repeated_round_is_counted_again_and_max_epsilon_ends_the_run(tmp_path):
    def crash(number, model):
        if number == 2:
            raise ZeroDivisionError

    options = {"nodes": 2, "rounds": 9, "directory": tmp_path, "liveness": 3}
    privacy = private(max_epsilon=private().epsilon_after(4) + 0.01)
    with pytest.raises(ZeroDivisionError):
        fl.simulate(adding(), ZEROS, privacy=privacy, evaluate=crash, **options)
    result = fl.simulate(adding(), ZEROS, privacy=privacy, **options)
    expected = [privacy.epsilon_after(each) for each in (1, 3, 4)]
    assert [each.epsilon for each in result.history[1:]] == pytest.approx(expected)
    assert "round 4 would take epsilon" in result.reason
    for other in (None, private(noise_multiplier=2)):
        with pytest.raises(roost.InvalidRequest, match=r"noise_multiplier=1,.*cannot go on"):
            fl.simulate(adding(), ZEROS, privacy=other, **options)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"privacy": private(), "strategy": fl.FedMedian()}, "needs each node's update"),
        ({"secure_aggregation": True, "strategy": fl.Krum()}, "needs each node's update"),
        ({"secure_aggregation": True, "strategy": fl.Strategy()}, "uses_only_the_mean"),
        ({"secure_aggregation": True, "quorum": 2}, "quorum of 3 or more"),
        ({"secure_aggregation": True, "compression": "int8"}, "excludes"),
        ({"privacy": private(noise_multiplier=0)}, "noise_multiplier is 0"),
        ({"privacy": private(clip=np.nan)}, "clip is nan"),
        ({"privacy": private(max_epsilon=1)}, "one round alone spends an epsilon of 4.7"),
    ],
)
def test_what_would_not_be_private_is_refused(tmp_path, options, words):
    with pytest.raises(roost.InvalidRequest, match=words):
        fl.Link(tmp_path, ZEROS, **options)


def test_a_secure_round_gives_the_plain_ones_model_also_when_nodes_drop_out():
    def train(model, context):
        number = context.parameters["partition"]
        if number in (context.round, context.round + 2):
            raise OSError
        model["w"] += np.random.default_rng(number).normal(size=model["w"].shape)
        model["count"] += number
        return fl.Update(model, 10 * number + 1)

    model = {"w": np.zeros((3, 20_000), np.float32), "count": np.int64([2**60])}
    plain, secure = (
        fl.simulate(
            fl.App(train),
            model,
            nodes=6,
            quorum=3,
            rounds=2,
            strategy=fl.FedAvgM(server_momentum=0.5),
            secure_aggregation=each,
        )
        for each in (False, True)
    )
    np.testing.assert_allclose(secure.model["w"], plain.model["w"], atol=1e-6)
    assert secure.model["count"] == plain.model["count"]
    assert secure.history[2].training.counted == ["node-0", "node-1", "node-3", "node-5"]
    assert secure.history[2].training.nodes["node-4"].error.exception_type == "OSError"


def test_a_change_that_a_secure_sum_cannot_hold_is_refused_and_not_clipped():
    app = fl.App(lambda model, _: fl.Update({"w": model["w"] + 1e12}))
    with pytest.raises(roost.QuorumNotMet, match="cannot hold"):
        fl.simulate(app, ZEROS, nodes=3, secure_aggregation=True)


def test_nodes_without_examples_do_not_leave_another_alone_in_a_secure_sum():
    app = fl.App(lambda model, context: fl.Update(model, context.parameters["partition"] // 2))
    with pytest.raises(roost.QuorumNotMet, match="no examples"):
        fl.simulate(app, ZEROS, nodes=3, secure_aggregation=True)


def test_no_file_of_the_link_holds_a_plain_update_and_a_secure_round_resumes(world):
    hold = world.folder / "hold"
    hold.touch()
    model = {"w": np.zeros(4096, np.float32)}
    with world.link(model, secure_aggregation=True, min_nodes=3):
        world.node("a", parameters={"by": 0.375})
        world.node("b", parameters={"by": 0.375})
        world.node("c", parameters={"by": 1.5, "held_by": hold})
        eventually(lambda: len(list(world.folder.glob("link/inbox/*-train/*receipt"))) == 2)
    stored = b"".join(x.read_bytes() for x in world.folder.glob("link/**/*") if x.is_file())
    for form in (np.float32(0.375), np.float64(0.375), np.int64(0.375 * 2**26)):
        assert form.tobytes() * 2 not in stored
    # All that a node has sent of its update is this file, which is uniform noise.
    (sent,) = (x for x in world.folder.glob("link/inbox/*-train/a@*") if x.name != "a@receipt")
    assert len(np.unique(fl.load(sent)["masked"] >> 56)) > 250
    with pytest.raises(roost.InvalidRequest, match="cannot go on without it"):
        world.link(model)
    hold.unlink()
    result = world.link(model, secure_aggregation=True).result(200)
    assert set(result.model["w"]) == {0.75}
    assert [x["task"] for x in world.audit("a", "sent")] == ["keys", "shares", "train", "unmask"]


@pytest.mark.parametrize(
    ("required", "offered", "words"),
    [
        ({"require_privacy": True}, {}, "requires differential privacy"),
        (
            {"require_secure_aggregation": True},
            {"privacy": private()},
            "requires secure aggregation",
        ),
        ({"max_epsilon": 10}, {"privacy": private()}, "added at the node"),
    ],
)
def test_a_node_refuses_a_run_without_what_its_owner_requires(world, required, offered, words):
    link = world.link(**offered)
    with pytest.raises(roost.AccessDenied, match=words):
        world.node("a", **required).result(200)
    with pytest.raises(roost.QuorumNotMet, match=words):
        link.result(200)
    assert [set(each) & {"update", "metrics"} for each in world.audit("a", "sent")] == [set()]


def test_a_nodes_own_budget_outlasts_a_run(world):
    allowed = {"max_epsilon": private().epsilon_after(3) + 0.01}
    link = world.link(rounds=2, privacy=private(at="node"))
    world.node("a", **allowed).result(200)
    link.result(200)
    (world.folder / "link").rename(world.folder / "first")
    (world.folder / "a.json").unlink()
    world.link(rounds=2, privacy=private(at="node"))
    with pytest.raises(roost.AccessDenied, match="round 2 would take its epsilon"):
        world.node("a", **allowed).result(200)


def test_the_command_line_has_privacy_and_both_sides_log_the_same_update(world):
    fl.save(world.folder / "initial", ZEROS)
    start = [
        ROOST,
        "fl",
        "link",
        "--state",
        world.folder / "link",
        "--model",
        world.folder / "initial",
    ]
    half = subprocess.run(
        [*start, "--max-epsilon", "3"], capture_output=True, text=True, check=False
    )
    assert (half.returncode, "together" in half.stderr) == (2, True)
    flags = ["--clip", "1", "--noise-multiplier", "1", "--delta", "1e-5", "--json"]
    link = world.enter_context(subprocess.Popen([*start, *flags], stdout=subprocess.PIPE))
    world.callback(link.kill)
    eventually((world.folder / "link/status.json").exists)
    world.node("a", require_privacy=True).result(200)
    assert json.loads(link.communicate()[0].splitlines()[-1])["epsilon"] == pytest.approx(
        4.7285, abs=1e-4
    )
    sent, received = world.audit("a", "sent")[0], world.audit("link", "received")[0]
    assert sent["update"] == received["update"]
    assert sent["update"]["bytes"] > ZEROS["w"].nbytes
    assert world.audit("a", "asked")[0]["privacy"] == {
        "clip": 1,
        "noise_multiplier": 1,
        "at": "link",
    }


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0.5, 1.1, 4, 30])
@pytest.mark.parametrize("rate", [0.001, 0.1, 0.9, 1])
def test_the_accountant_agrees_with_dp_accounting(noise, rate):
    import dp_accounting

    event = dp_accounting.PoissonSampledDpEvent(rate, dp_accounting.GaussianDpEvent(noise))
    for rounds in (1, 50, 5000):
        theirs = dp_accounting.rdp.RdpAccountant().compose(event, rounds).get_epsilon(1e-5)
        assert private(noise_multiplier=noise).epsilon_after(rounds, rate) == pytest.approx(
            theirs, rel=1e-3
        )
