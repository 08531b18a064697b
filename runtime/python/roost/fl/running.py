"""Links, nodes and simulations. Each runs in C++, on threads of its own."""

from __future__ import annotations

import atexit
import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

import roost.client  # noqa: F401 - so that at exit, clients close after their nodes
from roost import _core, _options
from roost._core import fl as _fl
from roost.errors import InvalidRequest, WaitTimedOut
from roost.fl.apps import AppWorkers
from roost.fl.history import NodeResult, Result, Round, round_of, status
from roost.fl.privacy import DifferentialPrivacy, to_number
from roost.fl.strategies import Adapter, Strategy, for_link
from roost.fl.tensors import File, Tensors, from_items, to_items, to_metrics, to_settings

Self = TypeVar("Self", bound="_Running")

#: Running links and nodes. Their threads call Python, so they are stopped before it exits.
_running: set[_Running] = set()


def invite(
    directory: File, node: str, file: File, address: str = "", *, public_key: File | None = None
) -> None:
    """Give a node a key of its own, and write its invitation. `address` is what it will dial.

    With `public_key`, the PEM file of the node's public key or certificate, the invitation holds
    no secret, and the link none of the node's.
    """
    _fl.invite(os.fspath(directory), node, os.fspath(file), address, os.fspath(public_key or ""))


def make_key(file: File) -> None:
    """For a node's owner: write a new private key to `file`, and its public key to `file.pub`."""
    _fl.make_key(os.fspath(file))


def _switch(name: str, value: object) -> bool:
    if not isinstance(value, bool):  # The text "false" would count as true.
        raise InvalidRequest(f"{name} is {value!r}, and must be True or False")
    return value


def revoke(directory: File, node: str) -> None:
    """End a node's access, within a second if it is connected."""
    _fl.revoke(os.fspath(directory), node)


class _Running:
    def __init__(self) -> None:
        self._workers: AppWorkers | None = None
        self._raised: list[BaseException] = []

    def _start(self, start: Callable[[], _fl.Service]) -> None:
        try:
            self._service = start()
        except BaseException:
            self._let_go()
            raise
        _running.add(self)

    def _let_go(self) -> None:
        _running.discard(self)
        if self._workers is not None:
            self._workers.close()

    def wait(self, timeout: _options.Time | None = None) -> bool:
        """Tell whether it has ended in time."""
        ended = self._service.wait(_options.timeout(timeout))
        if ended:
            self._let_go()
        return ended

    def stop(self) -> None:
        """End it, and wait for that unless a link's callback calls this. It can be resumed."""
        self._service.request_stop()
        if not _fl.in_link_callback():
            self.wait()

    def _finish(self, timeout: _options.Time | None, waiting_for: Callable[[], str]) -> Result:
        if not self.wait(timeout):
            awaited = waiting_for()
            raise WaitTimedOut(
                f"the run goes on: {awaited}",
                reason=awaited,
                waited_seconds=_options.timeout(timeout),
            )
        if self._raised:
            raise self._raised[0]
        model, history, reason = self._service.finish()
        return Result(from_items(model), [round_of(json.loads(each)) for each in history], reason)

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.stop()


def _noting(
    raised: list[BaseException], call: Callable[..., Any], undo: Callable[[], None] | None = None
) -> Callable[..., Any]:
    """Record what the user's callback raises: it ends the run, and `result` raises it again."""

    def noted(*arguments: Any) -> Any:
        try:
            return call(*arguments)
        except BaseException as exception:
            raised.append(exception)
            if undo is not None:
                undo()
            raise

    return noted


def _link_options(
    raised: list[BaseException],
    directory: File,
    model: Mapping[str, Any] | None,
    /,
    *,
    strategy: Strategy | None = None,
    rounds: int = 1,
    min_nodes: int = 1,
    fraction_train: float = 1.0,
    fraction_evaluate: float = 1.0,
    quorum: int | None = None,
    deadline: _options.Time | None = None,
    compression: str | None = None,
    config: Mapping[str, Any] | Callable[[int], Mapping[str, Any]] | None = None,
    evaluate: Callable[[int, Tensors], Mapping[str, float] | None] | None = None,
    on_round: Callable[[Round], object] | None = None,
    listen: str = "",
    liveness: _options.Time = 30,
    seed: int = 1,
    keep_checkpoints: int = 3,
    privacy: DifferentialPrivacy | None = None,
    secure_aggregation: bool = False,
    buffer_size: int | None = None,
    outlier_factor: float | None = 1e4,
    aggregate_metrics: Mapping[str, str]
    | Callable[[list[NodeResult]], Mapping[str, float]]
    | None = None,
    **unknown: object,
) -> dict[str, Any]:
    for name in unknown:
        raise _options.unknown(name, _link_options.__kwdefaults__ or (), "a link")
    if quorum == 0:
        raise InvalidRequest("the quorum must be 1 or more")
    if not isinstance(privacy, DifferentialPrivacy | None):
        raise InvalidRequest(f"privacy is {privacy!r}, and must be a roost.fl.DifferentialPrivacy")
    rules = {} if callable(aggregate_metrics) else aggregate_metrics or {}
    if not isinstance(rules, Mapping):
        raise InvalidRequest("aggregate_metrics is a function, or a dict such as {'errors': 'sum'}")
    method = for_link(strategy)
    undo = None
    if isinstance(method, Adapter):
        undo = method.undo
        vars(method).update(
            combine=_noting(raised, method.combine, undo),
            configure=_noting(raised, method.configure),
        )
    counts = {
        "rounds": rounds,
        "min_nodes": min_nodes,
        "quorum": quorum or 0,
        "buffer_size": buffer_size or 0,
        "seed": seed,
        "keep_checkpoints": keep_checkpoints,
    }
    return {name: _options.count(name, value) for name, value in counts.items()} | {
        "directory": os.fspath(directory),
        "model": to_items({} if model is None else model),
        "strategy": method,
        "fraction_train": float(fraction_train),
        "fraction_evaluate": float(fraction_evaluate),
        "deadline": _options.time("deadline", deadline or 0),
        "compression": str(compression or "none"),
        "listen": str(listen),
        "liveness": _options.time("liveness", liveness),
        "config": {} if callable(config) else to_settings(config),
        "configure": _noting(raised, lambda number: to_settings(config(number)))
        if callable(config)
        else None,
        "evaluate": evaluate
        and _noting(
            raised, lambda number, items: to_metrics(evaluate(number, from_items(items))), undo
        ),
        "privacy": privacy,
        "secure_aggregation": _switch("secure_aggregation", secure_aggregation),
        "outlier_factor": to_number("outlier_factor", outlier_factor or 0),
        "metric_rules": {
            str(name): getattr(rule, "__name__", str(rule)) for name, rule in rules.items()
        },
        "aggregate_metrics": _noting(
            raised,
            lambda text: to_metrics(
                aggregate_metrics(list(round_of(json.loads(text)).training.nodes.values()))
            ),
            undo,
        )
        if callable(aggregate_metrics)
        else None,
        "on_round": on_round and _noting(raised, lambda text: on_round(round_of(json.loads(text)))),
    }


class Link(_Running):
    """The server. It listens at once, and resumes the run in `directory` if there is one.

    Its options are `strategy`, `rounds`, `min_nodes`, `fraction_train`, `fraction_evaluate`,
    `quorum`, `deadline`, `compression`, `config` (a dict, or a function of the round),
    `evaluate(round, model)`, `on_round(round)`, `aggregate_metrics`, `privacy`,
    `secure_aggregation`, `buffer_size`, `outlier_factor`, `listen`, `liveness`, `seed` and
    `keep_checkpoints`. With `dashboard_address`, its dashboard is served there from the start.
    """

    _dashboard: _core.LinkDashboard | None = None

    def __init__(
        self, directory: File, model: Mapping[str, Any] | None = None, **options: Any
    ) -> None:
        super().__init__()
        self.directory = os.fspath(directory) and os.path.abspath(directory)  # noqa: PTH100
        if address := options.pop("dashboard_address", None):
            self._dashboard = _core.LinkDashboard(self.directory, str(address))
        given = _link_options(self._raised, self.directory, model, **options)
        self._start(lambda: _fl.start_link(given))

    @property
    def addresses(self) -> list[str]:
        return self._service.addresses

    @property
    def dashboard_link(self) -> str:
        """The link, with its token. The first use starts it, and it ends with this object."""
        self._dashboard = self._dashboard or _core.LinkDashboard(self.directory, "")
        return self._dashboard.link

    def invite(
        self, node: str, file: File, address: str = "", *, public_key: File | None = None
    ) -> None:
        invite(self.directory, node, file, address, public_key=public_key)

    def revoke(self, node: str) -> None:
        revoke(self.directory, node)

    def result(self, timeout: _options.Time | None = None) -> Result:
        """Wait for the run. Raise what ended it, such as QuorumNotMet."""
        return self._finish(timeout, self._waiting_for)

    def _waiting_for(self) -> str:
        now = status(self.directory)
        nodes = (
            f"; {each.node} is {each.stage if each.connected else 'not connected'}"
            for each in now.nodes.values()
        )
        return f"round {now.round} is {now.state}{''.join(nodes)}"


def node_options(
    patience: _options.Time | None = None,
    share_errors: bool = False,
    key: File | None = None,
    proxy: str | None = None,
) -> dict[str, Any]:
    """Give the extension's options for a node whose owner requires nothing of the run."""
    return {
        "patience": _options.time("patience", patience or 0),
        "share_errors": _switch("share_errors", share_errors),
        "key": os.fspath(key or ""),
        "proxy": str(proxy or ""),
        "require_privacy": False,
        "require_secure_aggregation": False,
        "max_epsilon": None,
        "delta": 0.5,
    }


class Node(_Running):
    """A participant. It runs the app in a worker process, under the limits for each call.

    An error's text, traceback and stderr may quote the node's data, so they stay in `errors.log`
    in `directory`. With `share_errors`, the link gets them too.

    The node refuses a run that lacks what `require_privacy` or `require_secure_aggregation` ask
    for. `max_epsilon` requires noise at the node, and bounds what it spends in all runs. `key` is
    its private key, if it was invited with the public one. `proxy` is `http://HOST:PORT` or `none`,
    and by default HTTPS_PROXY.
    """

    def __init__(
        self,
        app: Any,
        invitation: File,
        directory: File,
        *,
        parameters: Mapping[str, Any] | None = None,
        memory: _options.Size | None = None,
        time_limit: _options.Time | None = None,
        cpus: int | None = None,
        gpus: int | None = None,
        patience: _options.Time | None = None,
        share_errors: bool = False,
        require_privacy: bool = False,
        require_secure_aggregation: bool = False,
        max_epsilon: float | None = None,
        delta: float = 1e-5,
        key: File | None = None,
        proxy: str | None = None,
    ) -> None:
        super().__init__()
        given = (
            os.fspath(invitation),
            os.fspath(directory),
            to_settings(parameters),
            node_options(patience, share_errors, key, proxy)
            | {
                "require_privacy": _switch("require_privacy", require_privacy),
                "require_secure_aggregation": _switch(
                    "require_secure_aggregation", require_secure_aggregation
                ),
                "max_epsilon": None
                if max_epsilon is None
                else to_number("max_epsilon", max_epsilon),
                "delta": to_number("delta", delta),
            },
        )
        app_workers = self._workers = AppWorkers(
            app, 1, {"memory": memory, "time_limit": time_limit, "cpus": cpus, "gpus": gpus}
        )
        self._start(lambda: _fl.start_node(*given, app_workers))

    def result(self, timeout: _options.Time | None = None) -> None:
        """Wait until the run is complete. Raise what ended the node, such as AccessDenied."""
        self._finish(timeout, lambda: "the link has not said that it is complete")


def simulate(
    app: Any,
    model: Mapping[str, Any] | None,
    *,
    nodes: int | None = None,
    partition: Sequence[Any] = (),
    parameters: Mapping[str, Any] | None = None,
    workers: int | None = None,
    memory: _options.Size | None = None,
    time_limit: _options.Time | None = None,
    cpus: int | None = None,
    gpus: int | None = None,
    directory: File = "",
    **options: Any,
) -> Result:
    """Run a link with `Link`'s options and its nodes on this host, `workers` of them at once.

    Each node gets its part of `partition` as `context.examples`, and the parameters `partition` and
    `partitions`. Without a directory the run takes a temporary one.
    """
    arrays = [np.asarray(part) for part in partition]
    if any(
        each.ndim != 1 or (each.size and (each.dtype.kind not in "iu" or each.min() < 0))
        for each in arrays
    ):
        raise InvalidRequest("a partition has a list of indices for each node; see iid_partition")
    whole = _Running()
    given = (
        _link_options(whole._raised, directory, model, **options),
        _options.count("nodes", nodes or 0),
        [each.tolist() for each in arrays],
        to_settings(parameters),
    )
    app_workers = whole._workers = AppWorkers(
        app, workers, {"memory": memory, "time_limit": time_limit, "cpus": cpus, "gpus": gpus}
    )
    whole._start(lambda: _fl.start_simulation(*given, app_workers))
    with whole:
        return whole._finish(None, str)


@atexit.register
def _stop_all() -> None:
    for each in list(_running):
        each.stop()


os.register_at_fork(after_in_child=_running.clear)
