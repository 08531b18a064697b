"""Flower's deployment runtime on loopback, for federated.py, and the aids that both use.

This file is also the Flower app: the runtime imports `server` and `client` from a copy of it.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil

TENSORS = 218
TIME_LIMIT = 1800
#: Without these, Flower contacts its makers and a package index.
OFFLINE = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
}
PROJECT = """
[project]
name = "bench"
version = "1.0.0"
[tool.flwr.app]
publisher = "roost"
[tool.flwr.app.components]
serverapp = "flower_peer:{kind}server"
clientapp = "flower_peer:{kind}client"
[tool.flwr.app.config]
elements = {elements}
nodes = {nodes}
rounds = {rounds}
report = "{report}"
"""

Process = subprocess.Popen[bytes]


def model_of(elements: int) -> dict[str, Any]:
    values = np.random.default_rng(1).standard_normal(elements, dtype=np.float32)
    parts = np.array_split(values, TENSORS if elements > 100_000 else 2)
    return {f"layer{index}": part for index, part in enumerate(parts)}


def peak_bytes(pid: int) -> int:
    """The most that a process has had resident, mapped files included."""
    with suppress(OSError, IndexError):
        return 1024 * int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
    return 0


def _end(process: Process) -> None:
    if process.poll() is None:
        root = psutil.Process(process.pid)
        for each in [*root.children(recursive=True), root]:
            with suppress(psutil.NoSuchProcess):
                each.send_signal(signal.SIGKILL)
    process.wait()


def start(
    stack: ExitStack, command: Sequence[object], folder: Path, name: str, **variables: str
) -> Process:
    """Start a program that ends with the stack, and prints to NAME.log."""
    with (folder / f"{name}.log").open("w") as log:
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    stack.callback(_end, process)
    return process


def wait_until(condition: Callable[[], object], needed: Sequence[Process]) -> None:
    end = time.monotonic() + TIME_LIMIT
    while not condition():
        if time.monotonic() > end or any(each.poll() for each in needed):
            raise RuntimeError(
                f"one of these failed or took too long: {[each.args for each in needed]}"
            )
        time.sleep(0.1)


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


def write_app(folder: Path, elements: int, nodes: int, rounds: int, secure: bool = False) -> Path:
    """Make the folder `app`, and give the file in which it will list each round's seconds."""
    report = folder / "report.json"
    (folder / "app").mkdir()
    shutil.copy(__file__, folder / "app")
    (folder / "app/pyproject.toml").write_text(
        PROJECT.format(
            elements=elements, nodes=nodes, rounds=rounds, report=report, kind="secure_" * secure
        )
    )
    return report


def run(elements: int, nodes: int, rounds: int, secure: bool = False) -> tuple[list[float], int]:
    """Give each round's seconds, and the peak resident bytes of the SuperLink's processes."""
    programs = Path(sys.executable).parent
    port, *node_ports = _free_ports(nodes + 1)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="flower-bench-")))
        report = write_app(folder, elements, nodes, rounds, secure)
        (folder / "user").mkdir()
        (folder / "user/config.toml").write_text(
            '[superlink]\ndefault = "bench"\n'
            f'[superlink.bench]\naddress = "127.0.0.1:{port}"\ninsecure = true\n'
        )

        def launch(name: str, program: str, *words: object) -> Process:
            path = f"{programs}{os.pathsep}{os.environ['PATH']}"
            return start(
                stack,
                [programs / program, *words],
                folder,
                name,
                **OFFLINE,
                PATH=path,
                FLWR_HOME=str(folder / name),
            )

        local = ("--insecure", "--host", "127.0.0.1", "--port")
        link = launch(
            "link", "flower-superlink", "--disable-runtime-dependency-installation", *local, port
        )
        server_side = psutil.Process(link.pid)
        peak = 0

        def reported() -> bool:
            nonlocal peak
            with suppress(psutil.NoSuchProcess):
                family = [server_side, *server_side.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            return report.exists() or user.poll() is not None

        try:
            wait_until(
                lambda: any(each.laddr.port == port for each in server_side.net_connections()),
                [link],
            )
            needed = [
                launch(
                    f"node{each}",
                    "flower-supernode",
                    *local,
                    each,
                    "--superlink",
                    f"127.0.0.1:{port}",
                )
                for each in node_ports
            ]
            user = launch("user", "flwr", "run", "app", "bench", "--stream")
            wait_until(reported, [link, *needed])
            return json.loads(report.read_text()), peak
        except (RuntimeError, FileNotFoundError):
            for log in sorted(folder.glob("*.log")):
                print(f"{log.name}:\n{log.read_text()[-2000:]}", file=sys.stderr)
            raise


def _train(message: Any, context: Any) -> Any:
    from flwr.app import Array, ArrayRecord, Message, MetricRecord, RecordDict

    arrays = message.content["arrays"]
    trained = ArrayRecord(
        {name: Array(each.numpy() + np.float32(0.001)) for name, each in arrays.items()}
    )
    metrics = MetricRecord({"num-examples": 100})
    return Message(RecordDict({"arrays": trained, "metrics": metrics}), reply_to=message)


def _serve(grid: Any, context: Any) -> None:
    from flwr.app import Array, ArrayRecord, MetricRecord
    from flwr.serverapp.strategy import FedAvg

    config = context.run_config
    stamps: list[float] = []
    strategy = FedAvg(
        fraction_evaluate=0,
        min_train_nodes=config["nodes"],
        min_available_nodes=config["nodes"],
        train_metrics_aggr_fn=lambda replies, _: MetricRecord({"nodes": len(replies)}),
    )
    model = ArrayRecord({name: Array(each) for name, each in model_of(config["elements"]).items()})
    result = strategy.start(
        grid, model, config["rounds"], evaluate_fn=lambda *_: stamps.append(time.monotonic())
    )
    counted = [each["nodes"] for each in result.train_metrics_clientapp.values()]
    if counted != [config["nodes"]] * config["rounds"]:
        raise RuntimeError(f"the rounds counted {counted} updates")
    _report(config, stamps)


def _serve_securely(grid: Any, context: Any) -> None:
    from flwr.common import ndarrays_to_parameters
    from flwr.server import LegacyContext, ServerConfig
    from flwr.server.strategy import FedAvg
    from flwr.server.workflow import DefaultWorkflow, SecAggPlusWorkflow

    config = context.run_config
    stamps: list[float] = []
    counted: list[int] = []
    strategy = FedAvg(
        fraction_evaluate=0,
        min_fit_clients=config["nodes"],
        min_available_clients=config["nodes"],
        initial_parameters=ndarrays_to_parameters(list(model_of(config["elements"]).values())),
        evaluate_fn=lambda *_: stamps.append(time.monotonic()),
        fit_metrics_aggregation_fn=lambda reports: counted.extend([len(reports)]) or {},  # type: ignore[func-returns-value]
    )
    legacy = LegacyContext(context, ServerConfig(config["rounds"]), strategy)
    DefaultWorkflow(SecAggPlusWorkflow(1.0, config["nodes"] // 2 + 1))(grid, legacy)
    if counted != [config["nodes"]] * config["rounds"]:
        raise RuntimeError(f"the rounds counted {counted} updates")
    _report(config, stamps)


def _secure_client() -> Any:
    from flwr.client import NumPyClient
    from flwr.client.mod import secaggplus_mod
    from flwr.clientapp import ClientApp

    class Adding(NumPyClient):  # type: ignore[misc]
        def fit(
            self, parameters: list[Any], config: Any
        ) -> tuple[list[Any], int, dict[str, float]]:
            return [each + np.float32(0.001) for each in parameters], 100, {}

    return ClientApp(lambda context: Adding().to_client(), [secaggplus_mod])


def _report(config: dict[str, Any], stamps: list[float]) -> None:
    draft = Path(config["report"] + ".draft")
    draft.write_text(json.dumps(np.diff(stamps).tolist()))
    draft.rename(config["report"])


def __getattr__(name: str) -> Any:
    """Flower is imported only by its own processes, which have it switched offline."""
    if name == "client":
        from flwr.clientapp import ClientApp

        client = ClientApp()
        client.train()(_train)
        return client
    if name == "secure_client":
        secure_client = _secure_client()  # Flower looks for an assignment to the name.
        return secure_client  # noqa: RET504
    if name in ("server", "secure_server"):
        from flwr.serverapp import ServerApp

        server = ServerApp()
        server.main()(_serve)
        secure_server = ServerApp()
        secure_server.main()(_serve_securely)
        return server if name == "server" else secure_server
    raise AttributeError(name)
