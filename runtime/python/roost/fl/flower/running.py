"""A Flower app's link, its nodes, and both together on one host."""

from __future__ import annotations

import contextlib
import secrets
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from flwr.app import Context, RecordDict
from flwr.app.message.message import TaskIdentity
from flwr.common.constant import SUPERLINK_NODE_ID

from roost._core import fl as _fl
from roost.fl.apps import AppWorkers
from roost.fl.flower.client import app_of
from roost.fl.flower.grid import RoostGrid
from roost.fl.flower.node_waits import refuse_waits_beyond
from roost.fl.flower.project import Project, load
from roost.fl.running import Node, invite, node_options

_LIVENESS = 30.0


@contextlib.contextmanager
def _stopping(service: _fl.Service) -> Iterator[_fl.Service]:
    try:
        yield service
    finally:
        service.request_stop()
        service.wait(None)


def _checker(services: list[_fl.Service]) -> Callable[[], None]:
    def check() -> None:
        """Raise what has ended a link or a node of this process."""
        for each in services:
            if each.wait(0):
                each.finish()

    return check


def _serve(
    server_app: Any,
    config: dict[str, Any],
    exchange: _fl.Exchange,
    services: list[_fl.Service],
    min_nodes: int,
    liveness: float,
) -> None:
    """Run the ServerApp once enough nodes are there. The first of `services` is the link."""
    run_id = secrets.randbits(62) + 1
    TaskIdentity.run_id, TaskIdentity.node_id, TaskIdentity.task_id = run_id, SUPERLINK_NODE_ID, 1
    grid = RoostGrid(exchange, run_id, config, 2 * liveness, _checker(services))
    reminder = time.monotonic() + 10
    while (count := len(grid.get_node_ids())) < min_nodes:
        if time.monotonic() > reminder:
            print(
                f"roost: waiting for nodes: {count} of {min_nodes} are connected", file=sys.stderr
            )
            reminder += 60
        time.sleep(0.02)
    server_app(grid, Context(run_id, SUPERLINK_NODE_ID, {}, RecordDict(), config))
    exchange.finish()
    services[0].finish()


def link(
    app: str,
    overrides: dict[str, Any],
    directory: str,
    listen: str,
    min_nodes: int,
    liveness: float,
) -> None:
    project = Project(app)
    config = project.run_config(overrides)
    server_app = load(project.reference("serverapp"), str(project.folder))
    exchange = _fl.Exchange(directory, listen, liveness, config)
    with _stopping(exchange.start()) as service:
        for address in service.addresses:
            print(f"link.listening address={address}", file=sys.stderr)
        _serve(server_app, config, exchange, [service], min_nodes, liveness)


def node(app: str, parameters: dict[str, Any], **options: Any) -> None:
    with Node(app_of(Project(app)), parameters=parameters, **options) as member:
        member.result()


def run(app: str, overrides: dict[str, Any], nodes: int, workers: int, **limits: Any) -> None:
    project = Project(app)
    config = project.run_config(overrides)
    count = nodes or project.simulated_nodes()
    refuse_waits_beyond(count)
    with contextlib.ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="roost-fl-")))
        shared = AppWorkers(app_of(project), workers or None, limits)
        stack.callback(shared.close)
        server_app = load(project.reference("serverapp"), str(project.folder))
        exchange = _fl.Exchange(str(root), "", _LIVENESS, config)
        services = [stack.enter_context(_stopping(exchange.start()))]
        for number in range(count):
            home = root / f"node-{number}"
            invite(root, home.name, f"{home}.invitation")
            parameters = {"partition-id": number, "num-partitions": count}
            options = node_options(share_errors=True, proxy="none")
            started = _fl.start_node(f"{home}.invitation", str(home), parameters, options, shared)
            services.append(stack.enter_context(_stopping(started)))
        _serve(server_app, config, exchange, services, count, _LIVENESS)
