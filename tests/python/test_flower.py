"""Flower apps on the real flwr package."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOST
from support import eventually

pytestmark = pytest.mark.slow

PROJECT = """
[project]
name = "trial"
version = "1.0.0"
[tool.flwr.app]
publisher = "roost"
[tool.flwr.app.components]
serverapp = "trial:server"
clientapp = "trial:client"
[tool.flwr.app.config]
rounds = 2
rate = 0.5
"""

PRELUDE = """
import json, os, time
import numpy as np
from flwr.app import *
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp
from flwr.serverapp.strategy import FedAvg

def report(value):
    with open("report.json", "w") as file:
        json.dump(value, file)
"""

AVERAGING = """
def doubling(message, context, call_next):
    reply = call_next(message, context)
    reply.content["metrics"]["calls"] *= 2
    return reply

client, server = ClientApp(mods=[doubling]), ServerApp()

@client.train()
def train(message, context):
    calls = context.state.setdefault("memory", MetricRecord({"calls": 0}))
    calls["calls"] += 1
    step = context.run_config["rate"] * (1 + context.node_config["partition-id"])
    arrays = ArrayRecord([x + step for x in message.content["arrays"].to_numpy_ndarrays()])
    metrics = MetricRecord({"num-examples": 1, "calls": calls["calls"]})
    return Message(RecordDict({"arrays": arrays, "metrics": metrics}), reply_to=message)

@server.main()
def main(grid, context):
    start = ArrayRecord([np.zeros(500_000), np.ones((2, 2))])
    result = FedAvg(fraction_evaluate=0).start(grid, start, context.run_config["rounds"])
    report([[np.unique(x).tolist() for x in result.arrays.to_numpy_ndarrays()],
            [x["calls"] for x in result.train_metrics_clientapp.values()]])
"""


@pytest.fixture
def app(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ROOST_PYTHON", sys.executable)
    (tmp_path / "app").mkdir()
    (tmp_path / "app/pyproject.toml").write_text(PROJECT)
    return lambda source: (tmp_path / "app/trial.py").write_text(PRELUDE + source)


def simulated(*flags):
    subprocess.run([ROOST, "fl", "run", "app", *flags], check=True)
    return json.loads(Path("report.json").read_text())


def test_an_app_with_mods_state_and_config_is_simulated(app):
    app(AVERAGING)
    assert simulated("--nodes", "2", "--config", "rate=2") == [[[6], [7]], [2, 4]]
    wrong = subprocess.run(
        [ROOST, "fl", "run", "app", "--config", "rat=2"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert (wrong.returncode, "it has rounds, rate" in wrong.stderr) == (2, True)


OLDER_STRATEGY = """
from flwr.common import ndarrays_to_parameters
from flwr.server import LegacyContext, ServerConfig, strategy
from flwr.server.workflow import DefaultWorkflow
client, server = ClientApp(), ServerApp()

@server.main()
def main(grid, context):
    method = strategy.FedAvg(initial_parameters=ndarrays_to_parameters([np.ones(1)]))
    DefaultWorkflow()(grid, LegacyContext(context, ServerConfig(num_rounds=1), method))
"""


@pytest.mark.parametrize("source", [AVERAGING, OLDER_STRATEGY], ids=["current", "older"])
def test_a_simulation_with_too_few_nodes_ends_and_says_how_many_it_needs(app, source):
    app(source)
    ended = subprocess.run(
        [ROOST, "fl", "run", "app", "--nodes", "1"], capture_output=True, text=True, check=False
    )
    assert (ended.returncode, "give --nodes 2" in ended.stderr) == (2, True), ended.stderr


def test_every_message_ends_in_a_reply_that_names_the_cause_and_none_holds_up_another(app):
    app("""
client, server = ClientApp(), ServerApp()

@client.query()
def query(message, context):
    how = message.content["order"]["how"]
    if how == "raise":
        raise ValueError("no data")
    if how == "refuse":
        return Message(Error(42, "not today"), reply_to=message)
    held = b"x" * (how == "leak") * 2**30
    time.sleep(600 * (how in ("leak", "hang")))
    return Message(message.content, reply_to=message)

@server.main()
def main(grid, context):
    first, second = grid.get_node_ids()
    def order(how, node):
        return Message(RecordDict({"order": ConfigRecord({"how": how})}), node, "query")
    hanging = grid.push_messages([order("hang", first)])
    replies = grid.send_and_receive(
        [*(order(how, second) for how in ("raise", "leak", "refuse", "echo")), order("echo", 99)])
    assert not grid.pull_messages(hanging)
    assert not grid.send_and_receive([order("hang", second)], timeout=0.5)
    replies += grid.send_and_receive([order("again", second)])
    report([x.error.reason if x.has_error() else x.content["order"]["how"] for x in replies])
""")
    found = simulated("--nodes", "2", "--workers", "2", "--memory", "400MiB")
    expected = ["no data", "memory_budget_exceeded", "not today", "echo", "no node has", "again"]
    assert [words in each for words, each in zip(expected, found, strict=True)] == [True] * 6, found


def test_an_older_app_with_flowers_own_secure_aggregation(app):
    app("""
from flwr.client import NumPyClient
from flwr.client.mod import secaggplus_mod
from flwr.common import ndarrays_to_parameters
from flwr.server import LegacyContext, ServerConfig, strategy
from flwr.server.workflow import DefaultWorkflow, SecAggPlusWorkflow

class Shifting(NumPyClient):
    def __init__(self, by):
        self.by = by
    def fit(self, parameters, config):
        return [parameters[0] + self.by], 1000, {}

client = ClientApp(lambda context: Shifting(context.node_config["partition-id"]).to_client(),
                   [secaggplus_mod])
server = ServerApp()

@server.main()
def main(grid, context):
    start = ndarrays_to_parameters([np.zeros(2)])
    method = strategy.FedAvg(fraction_evaluate=0, initial_parameters=start)
    legacy = LegacyContext(context, ServerConfig(num_rounds=1), method)
    DefaultWorkflow(fit_workflow=SecAggPlusWorkflow(3, 2))(grid, legacy)
    report(next(iter(legacy.state.array_records.values())).to_numpy_ndarrays()[0].tolist())
""")
    assert simulated("--nodes", "3") == pytest.approx([1, 1], abs=1e-3)


def test_a_deployed_app_loses_nothing_to_connection_resets(app, world):
    app(AVERAGING)

    def start(*words, **options):
        process = world.enter_context(subprocess.Popen(words, text=True, **options))
        world.callback(process.kill)
        return process

    link = start(
        ROOST, "fl", "link", "app", "--state", "link", "--min-nodes", "2", stderr=subprocess.PIPE
    )
    address = next(x for x in link.stderr if "link.listening" in x).split("=")[1].strip()
    program = Path(os.environ["ROOST_BUILD_DIR"], "tools/fault_proxy/roost_fault_proxy")
    proxy = start(program, address, "--reset-every", "1500kB", stdout=subprocess.PIPE)
    through = proxy.stdout.readline().strip()
    nodes = []
    for number, name in enumerate("ab"):
        world.invite(name, through)
        flags = [
            "--invitation",
            f"{name}.json",
            "--state",
            name,
            "--param",
            f"partition-id={number}",
        ]
        nodes.append(start(ROOST, "fl", "node", "app", *flags))
    link.communicate()
    eventually(lambda: None not in [each.poll() for each in nodes])
    assert [each.returncode for each in (link, *nodes)] == [0, 0, 0]
    assert json.loads(Path("report.json").read_text()) == [[[1.5], [2.5]], [2, 4]]
    plotted = subprocess.run(
        [ROOST, "fl", "status", "--state", "link", "--plot", "rounds.svg"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert (plotted.returncode, "a Flower app" in plotted.stderr) == (2, True)
    proxy.terminate()
    assert json.loads(proxy.stdout.readlines()[-1])["resets"] >= 5
