"""Runs Dask's graphs as Roost's tasks: `Client.get`, `Client.compute` and `Client.persist`."""

from __future__ import annotations

import difflib
import functools
import sys
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import dask
from dask._task_spec import Alias, DataNode, GraphNode, convert_legacy_graph, cull
from dask.core import flatten
from dask.order import order
from dask.utils import key_split

from roost import _options
from roost._futures.dask_collections import futures_in
from roost.errors import DependencyFailed, InvalidRequest
from roost.future import Future

if TYPE_CHECKING:
    from roost.client import Client

Futures = dict[Hashable, Future[Any]]

_OPTIONS = frozenset(
    [
        "cpus",
        "gpus",
        "memory",
        "memory_max",
        "time_limit",
        "retries",
        "priority",
        "workers",
        "allow_other_workers",
        "resources",
    ]
)
#: The beginnings of the keys that only another scheduler can run.
_FOREIGN_SHUFFLES = {"partd-": "disk", "zpartd-": "disk", "shuffle-barrier-": "p2p"}


def _evaluate(node: GraphNode, keys: tuple[Hashable, ...], values: tuple[Any, ...]) -> Any:
    return node(dict(zip(keys, values, strict=False)))


@functools.lru_cache(maxsize=128)
def _step_named(name: str) -> Callable[..., Any]:
    """One function for each kind of step, so that each has its own name and expected duration."""

    def step(node: GraphNode, keys: tuple[Hashable, ...], *values: Any) -> Any:
        return _evaluate(node, keys, values)

    step.__name__ = name
    return step


def _nodes_of(graph: Any, keys: list[Hashable]) -> dict[Hashable, GraphNode]:
    nodes = convert_legacy_graph(graph if isinstance(graph, Mapping) else graph.__dask_graph__())
    for key in keys:
        if key not in nodes:
            raise KeyError(f"{key!r} is not a key of the graph")
    nodes = cull(nodes, set(keys))
    for key, node in nodes.items():
        for start, method in _FOREIGN_SHUFFLES.items():
            if str(key[0] if isinstance(key, tuple) and key else key).startswith(start):
                raise InvalidRequest(
                    f"this graph has a {method!r} shuffle, which Roost cannot run; build it after "
                    "making the client, or ask for the shuffle method 'tasks'"
                )
        for missing in (needed for needed in node.dependencies if needed not in nodes):
            raise InvalidRequest(
                f"the step {key!r} needs {missing!r}, which is not in the graph; "
                "it may be a future of another scheduler"
            )
    if "dask.array" in sys.modules:
        from roost._dask.store import with_checked_targets

        return {key: with_checked_targets(node) for key, node in nodes.items()}
    return nodes  # type: ignore[no-any-return]


def _annotations_of(graph: Any) -> dict[Hashable, dict[str, Any]]:
    by_key: dict[Hashable, dict[str, Any]] = {}
    by_name = graph.__dask_annotations__() if hasattr(graph, "__dask_annotations__") else {}
    for name, values in by_name.items():
        for key, value in values.items() if name in _OPTIONS else ():
            by_key.setdefault(key, {})[name] = value
    return by_key


def _check_other_keyword(name: str, value: object) -> None:
    """Ignore a keyword meant for another scheduler, but refuse a misspelt option or `actors`."""
    if name == "actors" and value:
        raise InvalidRequest("a graph's steps cannot be actors; start one with client.spawn")
    if name not in ("num_workers", "n_workers") and difflib.get_close_matches(
        name, _OPTIONS, cutoff=0.8
    ):
        raise _options.unknown(name, _OPTIONS, "compute")


class _Run:
    """The tasks of one graph. It holds a task's future only until that is done."""

    def __init__(self, client: Client, options: Mapping[str, Any]) -> None:
        for name in sorted(options.keys() - _OPTIONS):
            _check_other_keyword(name, options[name])
        self._client = client.options(**{name: options[name] for name in options.keys() & _OPTIONS})
        self._unfinished: dict[Future[Any], None] = {}

    def start(self, graph: Any, keys: list[Hashable]) -> Futures:
        nodes, annotations = _nodes_of(graph, keys), _annotations_of(graph)
        uses = Counter(needed for node in nodes.values() for needed in node.dependencies)
        uses.update(keys)
        futures: Futures = {}
        try:
            for key in sorted(nodes, key=order(nodes).__getitem__):
                futures[key] = self._future_of(key, nodes[key], futures, annotations.get(key))
                for needed in nodes[key].dependencies:
                    uses[needed] -= 1
                    if not uses[needed]:
                        del futures[needed]  # Its value goes when its last user has run.
        except BaseException:
            self.cancel()
            raise
        self._awaited = set(futures.values())
        for future in list(self._awaited):
            future.add_done_callback(self._on_output)
        return futures

    def _future_of(
        self, key: Hashable, node: GraphNode, futures: Futures, options: dict[str, Any] | None
    ) -> Future[Any]:
        if isinstance(node, Alias):
            return futures[node.target]
        given = futures_in(node)
        if isinstance(node, DataNode):
            if isinstance(node.value, Future):
                return node.value
            if not given:
                return self._client._put(node.value)
        client = self._client.options(**options) if options else self._client
        needs = tuple(node.dependencies)
        # A future that is an argument stands for its value wherever else the arguments hold it.
        inputs = [*(futures[needed] for needed in needs), *given]
        future = client.submit(_step_named(key_split(key)), node, needs, *inputs)
        self._unfinished[future] = None
        future.add_done_callback(self._unfinished.pop)
        return future

    def _on_output(self, future: Future[Any]) -> None:
        self._awaited.discard(future)
        if not self._awaited:
            self.cancel()  # What still runs was for an output that failed, or was cancelled.

    def cancel(self) -> None:
        for future in reversed(list(self._unfinished)):
            if not future.done():
                future.cancel()


def _nested_like(keys: Any, values: Mapping[Hashable, Any]) -> Any:
    return [_nested_like(each, values) for each in keys] if isinstance(keys, list) else values[keys]


def _start(client: Client, graph: Any, keys: Any, **options: Any) -> Any:
    return _nested_like(keys, _Run(client, options).start(graph, list(flatten([keys]))))


def get(client: Client, graph: Any, keys: Any, sync: bool = True, **options: Any) -> Any:
    """Compute a key, or nested lists of keys. Without `sync`, give their futures."""
    if not sync:
        return _start(client, graph, keys, **options)
    run = _Run(client, options)
    futures = run.start(graph, list(flatten([keys])))
    try:
        values = client.gather(list(futures.values()))
    except DependencyFailed as failure:
        first: BaseException = failure
        while isinstance(first, DependencyFailed):
            first = first.cause
        raise first from first.__cause__
    finally:
        run.cancel()
    return _nested_like(keys, dict(zip(futures, values, strict=True)))


def _apply(
    action: Callable[..., Iterable[Any]],
    client: Client,
    collections: Any,
    options: dict[str, Any],
) -> Any:
    """Have `dask.compute` or `dask.persist` put futures where they would put values."""
    is_many = isinstance(collections, list | tuple | set | frozenset)
    items = list(collections) if is_many else [collections]
    results = list(action(*items, scheduler=functools.partial(_start, client), **options))
    return results if is_many else results[0]


def compute(client: Client, collections: Any, sync: bool = False, **options: Any) -> Any:
    """Give a future for a collection, or a list for a list, in which other items stay."""
    futures = _apply(dask.compute, client, collections, options)
    return client.gather(futures) if sync else futures


def persist(client: Client, collections: Any, **options: Any) -> Any:
    """Start the collections, and give equal ones whose partitions stay on the cluster."""
    return _apply(dask.persist, client, collections, options)
