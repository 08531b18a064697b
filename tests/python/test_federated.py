import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import ml_dtypes
import numpy as np
import pytest
from conftest import ROOST

import roost
from roost import fl

ROOT = Path(__file__).parents[2]
VECTORS = Path(
    os.environ.get("ROOST_FLOWER_VECTORS", ROOT.parent / "shared/vectors/flower_strategies.json")
)
ZEROS = {"w": np.zeros(3, np.float32)}


def adder():
    """An app whose node N adds N + 1, and counts its rounds. Closures reach workers by value."""

    def train(model, context):
        context.state["rounds"] = context.state.get("rounds", 0) + 1
        model["w"] += context.parameters.get("partition", 0) + 1
        return fl.Update(
            model, len(context.examples) or 1, {"rounds": context.state["rounds"], **context.config}
        )

    return fl.App(train, lambda model, context: fl.Evaluation(1, {"w": model["w"][0]}))


def test_strategies_match_flowers_vectors():
    if not VECTORS.exists():
        pytest.skip(f"there is no {VECTORS}; ROOST_FLOWER_VECTORS names another place")

    def arrays(listed):
        return {t["name"]: np.array(t["data"], t["dtype"]).reshape(t["shape"]) for t in listed}

    for case in json.loads(VECTORS.read_text())["cases"]:
        strategy = getattr(fl, case["strategy"])(**case["params"])
        model = initial = arrays(case["initial"])
        for step in case["rounds"]:
            updates = [fl.Update(arrays(c["tensors"]), c["num_examples"]) for c in step["clients"]]
            model = strategy.aggregate(model, updates)
            for name, expected in arrays(step["expected"]).items():
                assert (model[name].dtype, model[name].shape) == (
                    initial[name].dtype,
                    expected.shape,
                )
                wanted = np.rint(expected) if model[name].dtype.kind == "i" else expected
                tolerance = 1e-5 if model[name].dtype == np.float32 else 1e-12
                np.testing.assert_allclose(
                    model[name], wanted, tolerance, tolerance, err_msg=case["name"]
                )


@pytest.mark.parametrize(
    "dtype", [np.float16, ml_dtypes.bfloat16, ">f4", np.float64, np.uint8, np.int64]
)
def test_a_tensor_keeps_its_dtype_and_shape_in_any_layout(dtype):
    def model(scale):
        values = (np.arange(6).reshape(2, 3) * scale).astype(dtype)
        return {"z": values.T, "a": values[1, 1:2].reshape(()), "empty": values[:0]}

    mean = fl.FedAvg().aggregate(model(0), [fl.Update(model(1), 3), fl.Update(model(5), 1)])
    assert list(mean) == ["z", "a", "empty"]
    for name, expected in model(2).items():
        assert (mean[name].dtype.name, mean[name].shape) == (expected.dtype.name, expected.shape)
        assert np.array_equal(mean[name], expected)


def test_bad_input_is_explained(tmp_path):
    for update, words in [
        (fl.Update({"w": np.float32([0, np.inf, 0])}, node="n7"), "node n7.*'w' holds NaN"),
        (fl.Update(ZEROS, 0), "total weight"),
        (fl.Update(ZEROS, float("nan")), "whole number"),
        (fl.Update({"w": np.array(["a"])}), "'w' holds <U1"),
        (fl.Update([ZEROS["w"]]), "a dict of arrays"),
    ]:
        with pytest.raises(roost.InvalidRequest, match=words):
            fl.FedAdam().aggregate(ZEROS, [update])
    with pytest.raises(TypeError, match="did you mean rounds"):
        fl.Link(tmp_path, ZEROS, round=3)
    with pytest.raises(roost.InvalidRequest, match="setting 'layers'"):
        fl.Link(tmp_path, ZEROS, config={"layers": [1, "two"]})
    with pytest.raises(roost.InvalidRequest, match="True or False"):
        fl.Node(adder(), tmp_path / "a.json", tmp_path / "a", share_errors="false")
    with pytest.raises(roost.InvalidRequest, match="quorum of 3 cannot be met by 2"):
        fl.simulate(adder(), ZEROS, nodes=2, quorum=3)


def test_a_simulation_has_configuration_state_evaluation_and_a_plot():
    seen = []
    result = fl.simulate(
        adder(),
        ZEROS,
        partition=[[0], [1, 2, 3]],
        strategy=fl.FedProx(proximal_mu=0.5),
        rounds=2,
        config=lambda number: {"rate": 1 / number},
        evaluate=lambda number, model: {"sum": model["w"].sum()},
        on_round=seen.append,
    )
    assert result.model["w"].tolist() == [3.5] * 3
    assert seen == result.history
    assert seen[2].training.metrics == {"rounds": 2, "rate": 0.5, "proximal-mu": 0.5}
    assert (seen[2].evaluation.metrics, seen[2].central) == ({"w": 3.5}, {"sum": 10.5})
    assert "proximal-mu" in ElementTree.fromstring(fl.plot(seen)).itertext()


def test_a_strategy_of_ones_own_resumes_with_its_state_after_it_raised(tmp_path):
    class Largest(fl.Strategy):
        def __init__(self, fails_in=None):
            self.fails_in = fails_in

        def aggregate(self, model, updates):
            self.state["calls"] = self.state.get("calls", 0) + 1
            if self.state["calls"] == self.fails_in:
                raise KeyError("a bug")
            return {"w": np.max([each.tensors["w"] for each in updates], 0) * self.state["calls"]}

    options = {"nodes": 2, "rounds": 3, "directory": tmp_path}
    with pytest.raises(KeyError, match="a bug"):
        fl.simulate(adder(), ZEROS, strategy=Largest(fails_in=2), **options)
    assert fl.status(tmp_path).state == "failed"
    result = fl.simulate(adder(), ZEROS, strategy=Largest(), **options)
    assert result.model["w"][0] == ((2 + 2) * 2 + 2) * 3
    assert result.history[3].training.metrics == {"rounds": 3}


def test_the_folders_of_a_link_and_a_node_of_format_1_are_resumed(tmp_path):
    shutil.copytree(Path(__file__).parent / "fixtures/federation-1", tmp_path, dirs_exist_ok=True)
    fl.invite(tmp_path, "node-0", tmp_path / "nodes/node-0/invitation.json")  # It holds no keys.
    result = fl.simulate(adder(), None, nodes=1, rounds=2, directory=tmp_path, listen="127.0.0.1:0")
    assert result.history[2].training.metrics == {"rounds": 2}
    assert result.model["w"].tolist() == [2] * 3


class Counting(fl.Strategy):
    def aggregate(self, model, updates):
        self.state["calls"] = self.state.get("calls", 0) + 1
        return {"w": model["w"] + self.state["calls"]}

    def configure(self, config):
        return config | {"calls": int(self.state.get("calls", 0))}


def test_a_resumed_strategy_configures_with_its_stored_state(tmp_path):
    for rounds in (2, 3):
        result = fl.simulate(
            adder(), ZEROS, nodes=1, strategy=Counting(), rounds=rounds, directory=tmp_path
        )
    assert [each.training.metrics["calls"] for each in result.history[1:]] == [0, 1, 2]


@pytest.mark.parametrize("kind", [fl.FedAdam, Counting])
def test_a_round_that_is_tried_again_with_the_same_strategy_counts_once(kind, tmp_path):
    def fails(number, model):
        if number == 1:
            raise KeyError("a bug")

    options = {"nodes": 1, "strategy": kind(), "directory": tmp_path}
    with pytest.raises(KeyError, match="a bug"):
        fl.simulate(adder(), ZEROS, evaluate=fails, **options)
    expected = kind().aggregate(ZEROS, [fl.Update({"w": ZEROS["w"] + 1})])
    assert fl.simulate(adder(), ZEROS, **options).model["w"].tolist() == expected["w"].tolist()


def test_a_nodes_error_is_typed_and_no_pickle_of_it_reaches_the_link(tmp_path):
    def train(model, context):
        if context.parameters["partition"] == 0:
            raise ValueError("no data today")
        return fl.Update(model, len(np.ones(2**27 if context.parameters["partition"] == 1 else 1)))

    nodes = (
        fl.simulate(fl.App(train), ZEROS, nodes=3, quorum=1, memory="256MiB")
        .history[1]
        .training.nodes
    )
    assert type(nodes["node-0"].error) is roost.TaskFailed
    assert (nodes["node-0"].error.exception_type, nodes["node-0"].error.text) == (
        "ValueError",
        "no data today",
    )
    assert nodes["node-1"].error.budget_bytes == 256 << 20
    assert nodes["node-2"].error is None


FAILING_APP = """if True:
    import os, sys
    import numpy as np
    from roost import InvalidRequest, fl

    def train(model, context):
        how, private = context.parameters["how"], "-".join(["record", "4711"])
        if how == "text":
            float(private)
        if how == "cause":
            raise KeyError from ValueError(private)
        if how == "crash":
            print(private, file=sys.stderr, flush=True)
            os.abort()
        if how == "tensor":
            model[private] = np.zeros(1)
        return fl.Update(model, private if how == "weight" else 1)

    def evaluate(model, context):
        raise OSError("-".join(["record", "4711"]))

    app = fl.App(train, evaluate)
"""


def all_text_in(folder):
    return "".join(x.read_text("latin-1") for x in sorted(folder.rglob("*")) if x.is_file())


@pytest.mark.parametrize("shares", [False, True])
@pytest.mark.parametrize("kind", ["python", "command"])
def test_an_errors_text_stays_in_the_nodes_log_unless_its_owner_shares_it(tmp_path, kind, shares):
    kinds = {
        "text": roost.TaskFailed,
        "cause": roost.TaskFailed,
        "crash": roost.WorkerCrashed,
        "tensor": roost.InvalidRequest,
        "weight": roost.TaskFailed,
        "well": roost.TaskFailed,  # It fails to evaluate.
    }
    scope = {}
    exec(FAILING_APP, scope)

    def take_part(how):
        invitation, folder = tmp_path / f"{how}.json", tmp_path / how
        link.invite(how, invitation)
        if kind == "python":
            options = {"share_errors": True} if shares else {}
            return fl.Node(scope["app"], invitation, folder, parameters={"how": how}, **options)
        flags = ["--invitation", invitation, "--state", folder, "--param", f"how={how}"]
        words = [sys.executable, "-c", FAILING_APP + "    fl.answer(app)"]
        return subprocess.Popen(
            [ROOST, "fl", "node", *flags, *["--share-errors"] * shares, "--", *words]
        )

    with fl.Link(tmp_path / "link", ZEROS, min_nodes=len(kinds), quorum=1) as link:
        nodes = [take_part(how) for how in kinds]
        try:
            record = link.result(200).history[1]
            for each in nodes:
                each.wait(200)
        finally:
            for each in nodes:
                each.stop() if kind == "python" else each.kill()
    errors = {how: each.error for how, each in record.training.nodes.items()}
    errors["well"] = record.evaluation.nodes["well"].error
    assert {how: type(each) for how, each in errors.items()} == kinds
    assert errors["crash"].signal == signal.SIGABRT
    if kind == "python":
        assert errors["text"].exception_type == "ValueError"
    else:
        assert errors["text"].exit_code == 1
    for how, error in errors.items():
        log = (tmp_path / how / "errors.log").read_text()
        assert "record-4711" in log
        assert ("record-4711" in str(error)) == shares
        if not shares:
            assert re.search(r"see (\w+) in the node's errors.log", str(error))[1] in log
    stored = all_text_in(tmp_path / "link")
    for private in ("record-4711", "Traceback"):
        assert (private in stored) == (private.encode().hex() in stored) == shares


def test_a_link_takes_a_python_node_and_a_command_and_its_checkpoints_are_safetensors(tmp_path):
    from safetensors import numpy as safetensors

    safetensors.save_file(
        {"w": ZEROS["w"], "n": np.int64([2**62 + 1]), "b": np.array([True])}, tmp_path / "initial"
    )
    program = """if True:
        from roost import fl
        fl.answer(fl.App(lambda m, c: fl.Update(m | {"w": m["w"] + c.parameters["by"]})))
    """
    with fl.Link(tmp_path / "link", fl.load(tmp_path / "initial"), rounds=2, min_nodes=2) as link:
        link.invite("a", tmp_path / "a.json")
        link.invite("b", tmp_path / "b.json")
        with fl.Node(adder(), tmp_path / "a.json", tmp_path / "a") as node:
            with pytest.raises(roost.WaitTimedOut, match="round 0 is gathering"):
                link.result(timeout=0.1)
            flags = ["--invitation", "b.json", "--state", "b", "--param", "by=3"]
            subprocess.run(
                [ROOST, "fl", "node", *flags, "--", sys.executable, "-c", program],
                cwd=tmp_path,
                check=True,
                timeout=200,
            )
            node.result(200)
        assert link.result(200).history[2].training.counted == ["a", "b"]
    final = safetensors.load_file(tmp_path / "link/model.safetensors")
    assert {name: each.tolist() for name, each in final.items()} == {
        "w": [4] * 3,
        "n": [2**62 + 1],
        "b": [True],
    }


def test_ctrl_c_ends_a_simulation_and_a_forgotten_link_ends_with_the_program(script, tmp_path):
    ended = script(
        f"""
        import os, signal, time
        import numpy as np
        from roost import fl

        model, main = {{"w": np.zeros(1)}}, os.getpid()
        forgotten = fl.Link({str(tmp_path / "link")!r}, model, on_round=print)
        def train(model, context):
            os.kill(main, signal.SIGINT)
            time.sleep(1000)
        fl.simulate(fl.App(train), model, nodes=1)
        """,
        status=-signal.SIGINT,
    )
    assert ended.stderr.endswith("KeyboardInterrupt\n")
    assert fl.status(tmp_path / "link").state == "stopped"


@pytest.fixture(scope="module")
def torch_python():
    """An interpreter with PyTorch. conda-forge has a build without CUDA, unlike PyPI."""
    home = ROOT / "build/torch-environment"
    python = home / "bin/python"
    others = ["numpy", "cloudpickle", "ml_dtypes"]
    if not (home / "complete").exists():
        if shutil.which("micromamba"):
            version = "python={}.{}".format(*sys.version_info)
            subprocess.run(
                [
                    "micromamba",
                    "create",
                    "-qy",
                    "-p",
                    home,
                    "-c",
                    "conda-forge",
                    version,
                    "pytorch-cpu=*=cpu_generic*",
                    *others,
                ],
                check=True,
            )
        else:
            subprocess.run([sys.executable, "-m", "venv", home], check=True)
            subprocess.run([python, "-m", "pip", "install", "-q", "torch", *others], check=True)
        (home / "complete").touch()
    return python


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_state_dicts_convert_both_ways(torch_python):
    source = """if True:
        import torch
        from roost import fl
        for dtype in (torch.float32, torch.float16, torch.bfloat16):
            def make():
                return torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2)).to(dtype)
            state, other = make().state_dict(), make()
            mean = fl.FedAvg().aggregate(fl.from_state_dict(state), [fl.Update(state, 3)])
            back = fl.to_state_dict(mean)
            other.load_state_dict(back)
            assert list(back) == list(state)
            for name, value in state.items():
                assert back[name].dtype == value.dtype and torch.equal(back[name], value), name
    """
    subprocess.run([torch_python, "-c", source], check=True)


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_the_pytorch_example_learns(torch_python, tmp_path):
    example = ROOT / "apps/examples/federated_torch/fashion_torch.py"
    flags = ["--rounds", "3", "--examples", "12000", "--plot", tmp_path / "history.svg"]
    printed = subprocess.check_output([torch_python, example, *flags], text=True)
    assert float(printed.split("Round 3: accuracy ")[1]) > 0.78
    assert "accuracy" in (tmp_path / "history.svg").read_text()
