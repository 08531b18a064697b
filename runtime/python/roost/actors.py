"""Objects in workers of their own, and the supervisors that restart them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from roost import _core, _options, errors
from roost._futures import asynchrony, open_clients
from roost._values import pickling
from roost._worker.incarnation import check_hooks, generators_of, methods_of
from roost.future import Future
from roost.streams import MethodCalls, Stream

if TYPE_CHECKING:
    from roost.client import Client

#: A supervisor's defaults, which differ from those of an actor that is in no tree.
_SUPERVISOR = {"restarts_max": 3, "period": 5, "backoff_first": 0}
_POLICY = ("strategy", "restarts_max", "period", "backoff_first", "backoff_max")
#: Of a client's options, these are its tree's. The others are its actors'.
_TREE = (*_POLICY, "name", "detached")


class Death(NamedTuple):
    cause: BaseException  #: `Cancelled` for a normal end, and for a stop by its supervisor.
    restarts: int  #: How often it had been restarted before this death.
    is_final: bool


class Monitor:
    """Reports each death of an actor or a supervisor that happens after the monitor was made."""

    def __init__(self, native: _core.Monitor) -> None:
        self._native = native

    def next(self, timeout: _options.Time | None = None) -> Death:
        """Wait for the next death. After the final one this raises `ActorDied`."""
        return Death(*self._native.next(_options.timeout(timeout)))


class _BoundMethod:
    def __init__(self, actor: _core.Actor, name: str, outputs: int = 1) -> None:
        self._actor = actor
        self._name = name
        self._outputs = outputs

    def options(
        self,
        *,
        num_returns: int | str | None = None,
        max_task_retries: int | None = None,
        name: str | None = None,
    ) -> Any:
        """Give the same method with Ray's options. Ray uses `name` only to show the call."""
        actor = self._actor
        if max_task_retries is not None:
            actor = actor.retrying(_options.count("max_task_retries", max_task_retries))
        outputs = _options.outputs(num_returns, isinstance(self, GeneratorMethod))
        if num_returns is None or outputs == self._outputs:
            return type(self)(actor, self._name, self._outputs)
        if isinstance(self, GeneratorMethod):
            raise errors.InvalidRequest(f"{self._name} gives a stream, so leave out num_returns")
        return (Method if outputs == 1 else _SplitMethod)(actor, self._name, outputs)

    def __reduce__(self) -> tuple[Any, ...]:
        place = pickling.attach(self._actor, "an actor's method")
        return _received_method, (type(self), place, self._name, self._outputs)


def _received_method(kind: type[_BoundMethod], place: int, *described: Any) -> _BoundMethod:
    return kind(pickling.attached(place), *described)


class Method(_BoundMethod):
    """A method of an actor. Calling it gives a future."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._actor.call(self._name, args, kwargs, False)

    remote = __call__

    def tell(self, /, *args: Any, **kwargs: Any) -> None:
        """Make a call whose result nobody wants. A failure is logged."""
        self._actor.call(self._name, args, kwargs, True)

    def _roost_as_task(self) -> Callable[..., Any]:
        """Give what a task runs in its place, so that the task's result is no future."""

        def call(*args: Any, **kwargs: Any) -> Any:
            return self(*args, **kwargs).result()

        call.__name__ = call.__qualname__ = self._name
        return call


class _SplitMethod(_BoundMethod):
    """A method with `num_returns`. A call has one answer, so a task takes that apart."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> list[Future[Any]]:
        whole = self._actor.call(self._name, args, kwargs, False)
        return whole.client._root.submit_outputs(self._outputs, tuple, whole)

    remote = __call__


class GeneratorMethod(_BoundMethod):
    """A method of an actor that yields. Calling it gives a stream."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Stream[Any]:
        return Stream(MethodCalls(self._actor, self._name, args, kwargs))

    remote = __call__


class Actor:
    """A handle, which stays valid over restarts and can go to tasks and to other actors.

    `actor.method(...)` gives a future, and `actor.attribute` fetches a value. So that any name can
    be a method's, the rest is called through the class: `roost.Actor.stop(actor)`.
    """

    def __init__(
        self,
        native: _core.Actor,
        kind: str,
        methods: frozenset[str] | None,
        generators: frozenset[str] = frozenset(),
    ) -> None:
        self._roost_native = native
        self._roost_kind = kind
        self._roost_methods = methods
        self._roost_generators = generators

    def __getattribute__(self, name: str) -> Any:
        if name.startswith(("__", "_roost_")) and name != "__call__":
            return object.__getattribute__(self, name)
        if self._roost_methods is None:
            described = self._roost_native.call(":describe", (), {}, False)
            self._roost_kind, self._roost_methods, self._roost_generators = described.result()
        if name in self._roost_methods:
            kind = GeneratorMethod if name in self._roost_generators else Method
            return kind(self._roost_native, name)
        # Jupyter and `inspect` ask for these, and must not block.
        if name.startswith(("_ipython_", "_repr_", "__")):
            raise AttributeError(name)
        fetched = self._roost_native.call(":attribute", (name,), {}, False)
        return fetched if _is_awaited(fetched) else fetched.result()

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith(("__", "_roost_")):
            raise AttributeError(
                f"a handle cannot set its actor's {name}; give the class a method that does"
            )
        object.__setattr__(self, name, value)

    def stop(self) -> None:
        """End it for good and in order, after this caller's earlier calls; and wait for that."""
        self._roost_native.stop()

    def kill(self) -> None:
        """End it for good and at once, without its `__roost_terminate__`; and wait for that."""
        self._roost_native.kill()

    def monitor(self) -> Monitor:
        return Monitor(self._roost_native.monitor())

    def retrying(self, times: int) -> Actor:
        """Give the same actor, with calls that are repeated after up to so many deaths."""
        native = self._roost_native.retrying(_options.count("times", times))
        return Actor(native, self._roost_kind, self._roost_methods, self._roost_generators)

    def __reduce__(self) -> tuple[Any, ...]:
        place = pickling.attach(self._roost_native, "an actor's handle")
        return _received, (place, self._roost_kind, self._roost_methods, self._roost_generators)

    def __deepcopy__(self, memo: object) -> Actor:
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Actor) and self._roost_native.id == other._roost_native.id

    def __hash__(self) -> int:
        return hash(self._roost_native.id)

    def __dir__(self) -> list[str]:
        return sorted(self._roost_methods or ())

    def __repr__(self) -> str:
        return f"<Actor: {self._roost_kind}, id: {self._roost_native.id}>"


def _is_awaited(future: Future[Any]) -> bool:
    return asynchrony.is_on_event_loop() and any(
        each.asynchronous and each._link.id == future._client_id for each in open_clients.clients
    )


def _received(place: int, *described: Any) -> Actor:
    return Actor(pickling.attached(place), *described)


@dataclass(frozen=True)
class Child:
    """An actor in a supervision tree: `cls(*args, **kwargs)`, with the options of `options`."""

    name: str
    cls: Callable[..., Any]
    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)


class Subtree:
    """A supervisor in a tree. It takes the keywords of `Client.supervise`, and `restart`."""

    def __init__(self, name: str, children: Iterable[Child | Subtree], **policy: Any) -> None:
        _check_policy(policy, (*_POLICY, "restart"), "Subtree")
        self.name = name
        self.children = list(children)
        self.policy = policy


class SupervisionTree:
    """A running tree. It lives while this, or a handle to any actor in it, does."""

    def __init__(self, native: _core.Tree, client: Client, classes: dict[str, Any]) -> None:
        self._native = native
        self._client = client
        self._classes = classes

    def child(self, path: str) -> Actor:
        """Give the actor at a path such as `shards/0`."""
        return handle_of(self._native.child(path), self._classes.get(path))

    __getitem__ = child

    def add(self, child: Child | Subtree, path: str = "") -> Actor | None:
        """Start a child under the supervisor at that path, and give its handle if it is an actor.

        It is restarted like the others, and forgotten once it has ended.
        """
        folder, classes = f"{path}/" if path else "", dict[str, Any]()
        described = _described(self._client, child, folder, classes)
        self._native.add(self._client._connection, described, path)
        if isinstance(child, Subtree):
            return None
        return handle_of(self._native.child(folder + child.name), child.cls)

    def paths(self) -> list[str]:
        """Give the paths of its actors."""
        return self._native.paths()

    def monitor(self, path: str = "") -> Monitor:
        """Watch the supervisor or actor at that path; by default, the root."""
        return Monitor(self._native.monitor(path))

    def stop(self) -> None:
        """Stop all its children, the last first, and wait until they are gone."""
        self._native.stop()


def _check_policy(policy: Mapping[str, Any], known: tuple[str, ...], where: str) -> None:
    for name in policy:
        if name not in known:
            raise _options.unknown(name, known, where)


def handle_of(native: _core.Actor, cls: object) -> Actor:
    if isinstance(cls, type):
        return Actor(native, cls.__name__, methods_of(cls), generators_of(cls))
    return Actor(native, "actor", None)


def _check_class(cls: Any) -> None:
    if hasattr(type(cls), "_roost_is_remote"):
        raise TypeError(
            f"{cls.__name__} is decorated with roost.remote, so it starts as "
            f"{cls.__name__}.remote(...); leave the decorator out to start it this way"
        )
    check_hooks(cls)


def _described(
    client: Client, child: Child | Subtree, folder: str, classes: dict[str, Any]
) -> tuple[Any, ...]:
    """Turn a child or a subtree into the extension's tuples, and note each class by its path."""
    if isinstance(child, Subtree):
        inner = [_described(client, x, f"{folder}{child.name}/", classes) for x in child.children]
        return (
            child.name,
            _options.build({**_SUPERVISOR, "restart": "permanent", **child.policy}),
            inner,
        )
    if not isinstance(child, Child):
        raise TypeError(f"a supervisor's child is a roost.Child or a roost.Subtree, not {child!r}")
    _check_class(child.cls)
    classes[folder + child.name] = child.cls
    inherited = {name: value for name, value in client._given.items() if name not in _TREE}
    options = _options.build({**inherited, **child.options})
    return (
        child.name,
        options,
        client._actor_class(child.cls),
        tuple(child.args),
        dict(child.kwargs),
    )


def supervise(
    client: Client, children: Iterable[Child | Subtree], policy: Mapping[str, Any]
) -> SupervisionTree:
    _check_policy(policy, _TREE, "Client.supervise")
    classes: dict[str, Any] = {}
    described = [_described(client, each, "", classes) for each in children]
    own = {name: value for name, value in client._given.items() if name in _TREE}
    options = _options.build({**_SUPERVISOR, **own, **policy})
    return SupervisionTree(_core.supervise(client._connection, options, described), client, classes)


def spawn(
    client: Client, cls: Any, args: tuple[Any, ...], kwargs: dict[str, Any], options: _core.Options
) -> Actor:
    _check_class(cls)
    child = ("", options, client._actor_class(cls), args, kwargs)
    return handle_of(_core.spawn(client._connection, child), cls)


class _ActorFuture(Future[Actor]):
    """Done once the constructor has run. It raises the constructor's exception as a task's."""

    def exception(self, timeout: float | None = None) -> BaseException | None:
        raised = super().exception(timeout)
        if isinstance(raised, errors.ActorDied) and not isinstance(raised.cause, errors.Error):
            return raised.cause
        return raised

    def result(self, timeout: float | None = None) -> Actor:
        raised = self.exception(timeout)
        if raised is not None:
            raise raised
        return super().result()


def future_of(actor: Actor) -> Future[Actor]:
    future = actor._roost_native.call(":echo", (actor,), {}, False)
    future.__class__ = _ActorFuture
    future._key = f"{actor._roost_kind}-{actor._roost_native.id}"
    return future
