"""Runs Dask's graphs as Roost's tasks: `Client.get`, `Client.compute` and `Client.persist`."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import dask
from dask.core import flatten

from roost import _options
from roost._dask.submission import Submission
from roost.errors import DependencyFailed, InvalidRequest
from roost.future import Future

if TYPE_CHECKING:
    from roost.client import Client

_OPTIONS = frozenset(
    [
        "cpus",
        "gpus",
        "gpu_memory",
        "memory",
        "memory_max",
        "memory_profile",
        "time_limit",
        "retries",
        "priority",
        "workers",
        "allow_other_workers",
        "resources",
    ]
)


def _annotations_of(graph: Any) -> dict[Hashable, dict[str, Any]]:
    by_key: dict[Hashable, dict[str, Any]] = {}
    by_name = graph.__dask_annotations__() if hasattr(graph, "__dask_annotations__") else {}
    for name, values in by_name.items():
        for key, value in values.items() if name in _OPTIONS else ():
            by_key.setdefault(key, {})[name] = value
    return by_key


def _check_other_keyword(name: str, value: object) -> None:
    """Ignore a keyword meant for another scheduler, but refuse a misspelt option or `actors`."""
    # A `Delayed`, which Dask takes here, has no truth value.
    if name == "actors" and (dask.is_dask_collection(value) or value):
        raise InvalidRequest("a graph's steps cannot be actors; start one with client.spawn")
    if name not in ("num_workers", "n_workers") and difflib.get_close_matches(
        name, _OPTIONS, cutoff=0.8
    ):
        raise _options.unknown(name, _OPTIONS, "compute")


def _submission(client: Client, options: Mapping[str, Any]) -> Submission:
    for name in sorted(options.keys() - _OPTIONS):
        _check_other_keyword(name, options[name])
    return Submission(client.options(**{name: options[name] for name in options.keys() & _OPTIONS}))


def _nested_like(keys: Any, values: Mapping[Hashable, Any]) -> Any:
    return [_nested_like(each, values) for each in keys] if isinstance(keys, list) else values[keys]


def _start(client: Client, graph: Any, keys: Any, **options: Any) -> Any:
    submission = _submission(client, options)
    futures = submission.start(graph, list(flatten([keys])), _annotations_of, fails_as_one=False)
    awaited = set(futures.values())
    has_failed = False

    def on_output(future: Future[Any]) -> None:
        nonlocal has_failed
        has_failed |= future.status != "finished"
        awaited.discard(future)
        if has_failed and not awaited:
            submission.cancel()  # What still runs was for an output that failed, or was cancelled.

    for future in list(awaited):
        future.add_done_callback(on_output)
    return _nested_like(keys, futures)


def get(client: Client, graph: Any, keys: Any, sync: bool = True, **options: Any) -> Any:
    """Compute a key, or nested lists of keys. Without `sync`, give their futures."""
    if not sync:
        return _start(client, graph, keys, **options)
    submission = _submission(client, options)
    futures = submission.start(graph, list(flatten([keys])), _annotations_of, fails_as_one=True)
    try:
        values = client.gather(list(futures.values()))
    except BaseException as failure:
        submission.cancel()
        if not isinstance(failure, DependencyFailed):
            raise
        first: BaseException = failure
        while isinstance(first, DependencyFailed):
            first = first.cause
        raise first from first.__cause__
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
    """Give a future for a collection or a dict of them. In a list, other items stay as they are."""
    futures = _apply(dask.compute, client, collections, options)
    if isinstance(collections, dict):
        futures = client._submit(dict, (futures,), {}, {}, None)
    return client.gather(futures) if sync else futures


def persist(client: Client, collections: Any, **options: Any) -> Any:
    """Start the collections, and give equal ones whose partitions stay on the cluster."""
    return _apply(dask.persist, client, collections, options)
