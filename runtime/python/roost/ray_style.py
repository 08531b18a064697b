"""Ray's way to write tasks and actors, as a layer over the default client."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

from roost import _options
from roost._environments.description import Environment
from roost._futures import asynchrony, open_clients
from roost._values.generators import yields
from roost.client import Client
from roost.errors import InvalidRequest
from roost.future import Future
from roost.waiting import wait_now

#: How many calls of a class with `async def` methods overlap by default, as in Ray.
_ASYNC_CONCURRENCY = 1000


def _client() -> Client:
    """Without any client, this starts a local cluster, as Ray does."""
    return open_clients.any_client() or Client()


def _runtime_env(wanted: Mapping[str, Any]) -> dict[str, Any]:
    known = ("env_vars", "pip", "uv", "working_dir", "excludes")
    if others := sorted(wanted.keys() - {*known}):
        raise InvalidRequest(f"of runtime_env Roost takes {', '.join(known)}, and not {others[0]}")
    options = {"env": wanted["env_vars"]} if "env_vars" in wanted else {}
    packages, folder = wanted.get("uv", wanted.get("pip")), wanted.get("working_dir")
    if isinstance(packages, Mapping):
        if packages.keys() != {"packages"}:
            raise InvalidRequest("of runtime_env's pip or uv, Roost takes only the packages")
        packages = packages["packages"]
    if packages is not None or folder is not None:
        options["environment"] = Environment(packages, folder, wanted.get("excludes", ()))
    return options


def _bounded(name: str, own_name: str, value: int) -> dict[str, Any]:
    if value == -1:
        raise InvalidRequest(f"Roost does not retry without end; give {name} a number")
    return {own_name: value}


def _lifetime(word: object) -> dict[str, Any]:
    if word not in ("detached", "non_detached"):
        raise InvalidRequest(f"lifetime is {word!r}, and must be 'detached' or 'non_detached'")
    return {"detached": word == "detached"}


def _retry_exceptions(_: object) -> dict[str, Any]:
    raise InvalidRequest("Roost has no retry_exceptions: max_retries counts every exception")


#: By Ray's name for an option, what gives Roost's options for its value.
_TRANSLATIONS: dict[str, Callable[[Any], dict[str, Any]]] = {
    "num_cpus": lambda n: {"cpus": math.ceil(n)},
    "num_gpus": lambda n: {"gpus": n},
    "max_retries": functools.partial(_bounded, "max_retries", "retries"),
    "max_task_retries": functools.partial(_bounded, "max_task_retries", "retries"),
    "max_restarts": functools.partial(_bounded, "max_restarts", "restarts_max"),
    "lifetime": _lifetime,
    "retry_exceptions": _retry_exceptions,
    "runtime_env": _runtime_env,
}


def _spawn(client: Client, cls: type, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    from roost._worker.call_runners import has_async_methods  # It imports asyncio, which is slow.

    if client._given.get("max_concurrency") is None and has_async_methods(cls):
        client = client.options(max_concurrency=_ASYNC_CONCURRENCY)
    return client.spawn(cls, *args, **kwargs)


class Remote:
    """A function or a class that runs on the cluster, with its options."""

    _roost_is_remote = True  # For `client.spawn`, which cannot import this module.

    def __init__(self, target: Callable[..., Any], given: dict[str, Any]) -> None:
        functools.update_wrapper(self, target, updated=())
        self._target = target
        self._given = given
        if isinstance(target, type) and given.get("num_returns") is not None:
            raise InvalidRequest("a class has no num_returns; give it to actor.method.options")
        self._outputs = _options.outputs(given.get("num_returns"), yields(target))
        self._options: dict[str, Any] = {}
        for name, value in given.items():
            if name not in ("num_returns", "get_if_exists") and value is not None:
                self._options |= (
                    _TRANSLATIONS[name](value) if name in _TRANSLATIONS else {name: value}
                )
        if not isinstance(target, type):
            self._options.pop("name", None)  # Ray shows a task under it, and nothing else.
        self._options = _options.settled(self._options)
        _options.build(self._options)

    def options(self, **options: Any) -> Remote:
        """Give the same with these options too."""
        return Remote(self._target, self._given | options)

    def remote(self, /, *args: Any, **kwargs: Any) -> Any:
        """Give a function's future, or one for each of `num_returns`; or a class's new actor."""
        client = _client().options(**self._options) if self._options else _client()
        if not isinstance(self._target, type):
            return client._call(self._target, args, kwargs, self._outputs)
        try:
            return _spawn(client, self._target, args, kwargs)
        except InvalidRequest:
            # Spawning comes first, so that all of several racing callers get the one actor.
            if self._given.get("get_if_exists") and "name" in self._options:
                with contextlib.suppress(InvalidRequest):
                    return client.lookup(self._options["name"])
            raise

    def __getattr__(self, name: str) -> Any:
        """Give a class's constants and static methods, which its own code reaches by its name."""
        target = vars(self).get("_target")
        if name.startswith("__") or not isinstance(target, type):
            raise AttributeError(f"a remote function or class has no attribute {name!r}")
        return getattr(target, name)

    def __mro_entries__(self, bases: object) -> tuple[type, ...]:
        raise TypeError("a remote class cannot be a base class; decorate only the subclass")

    def __call__(self, *args: object, **kwargs: object) -> None:
        raise TypeError("a remote function or class is called as name.remote(...)")


def remote(target: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Decorate a function or a class, as `@roost.remote` or `@roost.remote(num_cpus=2)`."""
    if target is None:
        return functools.partial(remote, **options)
    if not callable(target):
        raise TypeError(f"roost.remote takes a function or a class, not {target!r}")
    return Remote(target, options)


def get(futures: Any, *, timeout: _options.Time | None = None) -> Any:
    """Give a future's result, or a list's results. What is no future is given as it is."""
    if timeout is not None:
        wait_now(futures, timeout)
    with asynchrony.blocking():
        return futures.result() if isinstance(futures, Future) else _client().gather(futures)


def get_actor(name: str) -> Any:
    """Give the actor that has this name."""
    return _client().lookup(name)


def put(value: object) -> Future[Any]:
    """Store one value, even if it is a list or a dict, and give its future."""
    return _client()._put(value)
