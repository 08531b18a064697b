"""Submits work, and gathers its results."""

from __future__ import annotations

import contextlib
import copy
import functools
import itertools
import operator
import os
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, overload

from roost import _core, _hooks, _options
from roost._client import lazy_map, metadata, preloader
from roost._client.datasets import Datasets
from roost._client.link import Link
from roost._client.operations import count_slots
from roost._client.registration import Registration
from roost._clusters import dask_keywords
from roost._dask.settings import configure_dask
from roost._futures import asynchrony, open_clients
from roost._values import shared_state
from roost._values.pickling import nested_futures
from roost.cluster import LocalCluster
from roost.errors import InvalidRequest
from roost.future import Future
from roost.lock import release_held_by
from roost.streams import Stream
from roost.waiting import futures_of, wait_now

if TYPE_CHECKING:
    from roost.actors import Actor, Child, Subtree, SupervisionTree

T = TypeVar("T")

#: The keywords of `submit` and `map` that are not the function's.
_TASK_KEYWORDS = frozenset({"workers", "allow_other_workers", "retries", "priority", "resources"})
_KEYWORDS = _TASK_KEYWORDS | {"key", "pure", "actor", "actors", "fifo_timeout"}
_SKIPPED = object()
_WINDOW_PER_SLOT = 8


class Client(Registration, asynchrony.AsyncContext):
    """A connection to a cluster: a new local one, a cluster object, or that of a cluster file.

    Without an address or `ROOST_CLUSTER`, the other keywords are those of `LocalCluster`.
    `initializer(*initargs)` runs once in each worker, before its first task. `preload` is as for
    `LocalCluster`, on any cluster. With `asynchronous`, what would block gives an awaitable to a
    caller on an event loop. `environment` is the option of that name, for all its tasks.
    """

    cluster: Any = None
    _initializer_name: str | None = None
    _view_of: Client | None = None

    def __new__(cls, *args: Any, asynchronous: bool = False, **kwargs: Any) -> Any:
        is_plain = cls is Client and asynchronous
        return super().__new__(_hooks.asynchronous_client_class() if is_plain else cls)

    def __init__(
        self,
        address: Any = None,
        *,
        scheduler_file: str | os.PathLike[str] | None = None,
        timeout: _options.Time | None = None,
        set_as_default: bool = True,
        preload: preloader.Preload | None = None,
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[Any] = (),
        asynchronous: bool = False,
        environment: Any = None,
        **kwargs: Any,
    ) -> None:
        if asynchronous and not self._is_asynchronous:
            raise InvalidRequest("a subclass of Client cannot be asynchronous; await its futures")
        kwargs = dask_keywords.without(dask_keywords.CLIENT, kwargs)
        if initializer is not None and not callable(initializer):
            raise TypeError("initializer must be a callable")
        if address is not None and scheduler_file is not None:
            raise InvalidRequest("give an address or a scheduler_file, not both")
        if address is None:
            address = scheduler_file or (
                None if kwargs else os.environ.get("ROOST_CLUSTER") or None
            )
        if address is not None and kwargs:
            raise InvalidRequest(
                f"{', '.join(kwargs)} can only be given for a new local cluster, without an address"
            )
        given = {} if environment is None else _options.settled({"environment": environment})
        self._owns_link = not isinstance(address, LocalCluster)
        if preload is not None and not self._owns_link:
            raise InvalidRequest("give preload to the LocalCluster, whose workers have started")
        preload = True if preload is None else preload
        spreads = address is None and not kwargs and _core.has_further_nodes()
        if not spreads and not isinstance(address, str | os.PathLike):
            self.cluster = LocalCluster(preload=preload, **kwargs) if address is None else address
        if spreads:
            self._attach(_start_on_all_nodes(preload))
        elif isinstance(self.cluster, LocalCluster):
            self._attach(self.cluster._link)
        else:
            self._attach(_connect(getattr(address, "scheduler_address", address), timeout, preload))
        self._given, self._options = given, _options.build(given)
        self._is_default = set_as_default
        open_clients.clients.append(self)
        configure_dask()
        if initializer is not None:
            try:
                self._initializer_name = self._add_initializer(initializer, initargs)
            except BaseException:
                self.close()
                raise

    def _attach(self, link: Link) -> None:
        super().__init__(link)
        self._is_closed = False
        self._options = _options.build({})

    @property
    def _root(self) -> Client:
        """The client without `options`. Were it stored, the cycle would keep a descriptor open."""
        return self._view_of or self

    @classmethod
    def _of_this_worker(cls) -> Client:
        """Make a client on the connection that this worker already has, and never closes."""
        client = object.__new__(cls)
        client._owns_link = client._is_default = False
        client._attach(Link(_core.Connection.current(), is_task=True))
        return client

    @classmethod
    def current(cls, allow_global: bool = True) -> Client:
        return open_clients.default_client()

    def _function(self, function: object, settings: bytes | None = None) -> _core.Function:
        if self._root._is_closed or self._link.is_closed:
            raise InvalidRequest("this client is closed")
        if hasattr(type(function), "_roost_as_task"):
            function = function._roost_as_task()  # type: ignore[attr-defined]
        return self._link.functions.send(function, settings)

    def _actor_class(self, cls: object) -> _core.Function:
        if self.status == "closed":
            raise InvalidRequest("this client is closed")
        return self._link.functions.for_actor(cls)

    def options(self, **options: Any) -> Client:
        """Give the same client, submitting with these options too, such as `memory="2GiB"`."""
        view = copy.copy(self)
        view._given = self._given | _options.settled(options)
        view._options = _options.build(view._given)
        return view

    # Tasks

    @overload
    def submit(
        self, func: Callable[..., Iterator[T]], /, *args: Any, **kwargs: Any
    ) -> Stream[T]: ...
    @overload
    def submit(self, func: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]: ...
    def submit(self, func: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Run `func(*args, **kwargs)` on a worker. A future among the arguments is its value.

        These keywords are not the function's: `key`, `workers`, `allow_other_workers`, `pure`,
        `retries`, `priority`, `resources` and `actor`. A function that yields gives a `Stream`.
        """
        if not kwargs or _KEYWORDS.isdisjoint(kwargs):
            function = self._function(func)
            if function.yields:
                return self._stream(function, self._options, args, kwargs)
            return _core.submit(self._link.connection, function, self._options, args, kwargs)
        keywords = _take_keywords(kwargs)
        return self._submit(func, args, kwargs, keywords, keywords.get("key"))

    def submit_outputs(
        self, count: int, func: Callable[..., Iterable[T]], /, *args: Any, **kwargs: Any
    ) -> list[Future[T]]:
        """Run a function that returns or yields `count` values, and give a future for each.

        Each value is fetched, freed and computed again apart from the others. `submit`'s keywords
        `workers`, `allow_other_workers`, `retries`, `priority` and `resources` apply too.
        """
        if callable(count) or operator.index(count) < 1:
            raise InvalidRequest(f"submit_outputs first needs a count of 1 or more, not {count!r}")
        keywords = {name: kwargs.pop(name) for name in _TASK_KEYWORDS & kwargs.keys()}
        function, options = self._function(func), self._options_with(keywords)
        return _core.submit_outputs(self._connection, function, options, count, args, kwargs)

    def _call(
        self, func: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], outputs: int
    ) -> Any:
        """Submit a call all of whose keywords are the function's."""
        if outputs == 1:
            return self._submit(func, args, kwargs, {}, None)
        function = self._function(func)
        return _core.submit_outputs(
            self._connection, function, self._options, outputs, args, kwargs
        )

    def _stream(
        self,
        function: _core.Function,
        options: _core.Options,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Stream[Any]:
        return Stream(_core.submit_stream(self._connection, function, options, args, kwargs))

    def map(
        self, func: Callable[..., T], /, *iterables: Iterable[Any], **kwargs: Any
    ) -> list[Future[T]]:
        """Submit one task for each item, or each tuple of items. It takes `submit`'s keywords.

        `key` is a prefix or a list of keys. The function's own keywords are sent once.
        """
        if not iterables:
            raise TypeError("map needs at least one iterable")
        kwargs.pop("batch_size", None)  # Tasks are always sent in batches.
        keywords = _take_keywords(kwargs)
        calls = zip(*iterables, strict=False)
        key = keywords.get("key")
        if key is not None and not isinstance(key, str):
            listed, keys = list(calls), list(key)
            if len(keys) != len(listed):
                raise InvalidRequest(f"map got {len(keys)} keys for {len(listed)} tasks")
            pairs = zip(listed, keys, strict=True)
            return [self._submit(func, args, kwargs, keywords, each) for args, each in pairs]
        function = self._function(func)
        if keywords.get("pure") or keywords.get("actor") or function.yields:
            return [self._submit(func, args, kwargs, keywords, None, key) for args in calls]
        options = self._options_with(keywords)
        futures = _core.submit_many(self._connection, function, options, calls, kwargs)
        for future in futures if key is not None else ():
            future._key = f"{key}-{future.id}"
        return futures

    def imap(
        self,
        func: Callable[..., T],
        /,
        *iterables: Iterable[Any],
        window: int | None = None,
        **kwargs: Any,
    ) -> Iterator[T]:
        """Give the results in order, like the built-in `map`. The input may be endless.

        At most `window` tasks are ahead of the reader; by default, 8 for each slot. The other
        keywords are those of `submit_outputs`, or else the function's.
        """
        return self._window(func, iterables, window, kwargs).results(is_ordered=True)

    def imap_unordered(
        self,
        func: Callable[..., T],
        /,
        *iterables: Iterable[Any],
        window: int | None = None,
        **kwargs: Any,
    ) -> Iterator[T]:
        """The same as `imap`, in the order in which the tasks finish."""
        return self._window(func, iterables, window, kwargs).results(is_ordered=False)

    def _window(
        self,
        func: Callable[..., Any],
        iterables: tuple[Iterable[Any], ...],
        size: int | None,
        kwargs: dict[str, Any],
    ) -> lazy_map.Window:
        if not iterables:
            raise TypeError("imap needs at least one iterable")
        size = None if size is None else _options.count("window", size, 1)
        keywords = {name: kwargs.pop(name) for name in _TASK_KEYWORDS & kwargs.keys()}
        function, options = self._function(func), self._options_with(keywords)
        calls = zip(*iterables, strict=False)
        tasks = (_core.submit(self._connection, function, options, args, kwargs) for args in calls)

        @functools.lru_cache(maxsize=1)
        def default_size(_second: int) -> int:
            """The slots are counted once a second, since a cluster may grow."""
            return _WINDOW_PER_SLOT * max(count_slots(self), 1)

        return lazy_map.Window(tasks, lambda: size or default_size(int(time.monotonic())))

    def _options_with(self, keywords: Mapping[str, Any]) -> _core.Options:
        given = {name: keywords[name] for name in _TASK_KEYWORDS & keywords.keys()}
        return _options.build(self._given | given) if given else self._options

    def _submit(
        self,
        func: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        keywords: Mapping[str, Any],
        key: Hashable,
        prefix: str | None = None,
    ) -> Any:
        function, options = self._function(func), self._options_with(keywords)
        if function.yields and not keywords.get("actor"):  # A stream has one reader, so no key.
            return self._stream(function, options, args, kwargs)
        if key is None and keywords.get("pure") and not keywords.get("actor"):
            # The same call may give another result under other variables or packages.
            environment = getattr(self._given.get("environment"), "name", None)
            call = (*args, environment, repr(self._given.get("env")))
            with shared_state.never_equal():
                token = _core.token(self._connection, function, call, kwargs)
            key = f"{prefix or function.label}-{token}"
        future: Future[Any] | None = None if key is None else self._link.keyed.get(key)
        if future is not None and not future.cancelled():
            future._sharers += 1
            return future
        if keywords.get("actor"):
            from roost import actors

            future = actors.future_of(actors.spawn(self, func, args, kwargs, options))
        else:
            future = _core.submit(self._connection, function, options, args, kwargs)
        if key is not None:
            future._key = key
            self._link.keyed[key] = future
        return future

    def gather(self, futures: Any, errors: str = "raise", direct: bool | None = None) -> Any:
        """Give the same lists, tuples, sets and dicts with results in place of futures.

        With `errors="skip"`, failed futures are left out.
        """
        if errors not in ("raise", "skip"):
            raise InvalidRequest(f"errors is {errors!r}, and must be 'raise' or 'skip'")
        if isinstance(futures, Iterator):
            return (self.gather(each, errors) for each in futures)
        if isinstance(futures, type({}.values()) | type({}.keys())):
            futures = list(futures)
        if errors == "raise" and type(futures) is list and {*map(type, futures)} == {Future}:
            return _core.gather(tuple(futures))
        found = tuple(dict.fromkeys(nested_futures(futures)))
        if errors == "skip":
            wait_now(found)
            found = tuple(each for each in found if each.status == "finished")
        for each in found:
            if type(each) is not Future:
                each.result()  # An actor's future raises its constructor's own exception.
        gathered = _replaced(futures, dict(zip(found, _core.gather(found), strict=True)))
        return None if gathered is _SKIPPED else gathered

    def scatter(
        self,
        data: Any,
        workers: str | Iterable[str] | None = None,
        broadcast: bool = False,
        direct: bool | None = None,
        hash: bool = True,  # noqa: A002
        timeout: _options.Time | None = None,
    ) -> Any:
        """Store values once, for any number of tasks to map.

        A list, tuple, set or dict gives the same of futures, and anything else one future. With
        `workers`, the values go to those in turn, or with `broadcast` to each of them.
        """
        nannies = self._nannies_of(workers)
        turns, moves = itertools.cycle(nannies), list[Future[Any]]()

        def move(future: Future[Any], nanny: str) -> Future[Any]:
            """Copy a value to a nanny, by running a task there that returns it."""
            moves.append(self._submit_to_each([nanny], _same, (future,), {})[nanny])
            return moves[-1]

        def put(value: object, key: Hashable = None) -> Future[Any]:
            if isinstance(value, Future):
                return value
            future = self._connection.put(value, type(value).__name__, kept=False)
            if nannies:
                future = move(future, nannies[0] if broadcast else next(turns))
                for other in nannies[1:] if broadcast else ():
                    move(future, other)  # The task's host keeps a copy of its input.
            elif broadcast:
                self._connection.broadcast(future)
            future._key = key
            return future

        if isinstance(data, Iterator | range):
            data = list(data)
        if type(data) is dict:
            futures: Any = {key: put(value, key) for key, value in data.items()}
        elif type(data) in (list, tuple, set, frozenset):
            futures = type(data)(map(put, data))
        elif isinstance(data, tuple) and hasattr(data, "_make"):
            futures = data._make(map(put, data))
        else:
            futures = put(data)
        for each in wait_now(moves, timeout).done if moves else ():
            if each.status != "finished":
                each.result()
        return futures

    def _put(self, value: object) -> Future[Any]:
        """Store a plain argument on the cluster, keeping a copy to send again if a host is lost."""
        if isinstance(value, Future):
            return value
        return self._connection.put(value, type(value).__name__)

    def _nannies_of(self, workers: str | Iterable[str] | None) -> list[str]:
        """Give the nannies of these workers, or none if the cluster has only one to choose from."""
        if workers is None:
            return []
        nannies: list[str] = []
        for name in _options.names("workers", workers):
            if not (slots := self._slots_named(name)):
                raise InvalidRequest(f"the cluster has no worker named {name!r}")
            nannies += slots.values()
        is_only = len({*self._slots_named(None).values()}) == 1
        return [] if is_only else list(dict.fromkeys(nannies))

    def replicate(
        self,
        futures: object,
        n: int | None = None,
        workers: str | Iterable[str] | None = None,
        branching_factor: object = None,
    ) -> None:
        """Wait for the values, and until `n` hosts hold each; by default, all of `workers`."""
        slots = self._slots_named(workers)
        nannies = list(dict.fromkeys(slots.values()))
        if not nannies:
            raise InvalidRequest("the cluster has no worker that could hold a copy")
        wanted = len(nannies) if n is None else _options.count("n", n, 1)
        copies: list[Future[Any]] = []
        for turn, each in enumerate(wait_now(futures).done):
            if each.status != "finished":
                each.result()
            holders = {slots.get(slot) for slot in self._connection.who_has(each, None)} - {None}
            others = [x for x in nannies if x not in holders] if each._is_stored() else []
            chosen = (others * 2)[turn % max(len(others), 1) :][: len(others)]
            chosen = chosen[: max(wanted - len(holders), 0)]
            # A task's host keeps a copy of its input.
            copies += self._submit_to_each(chosen, id, (each,), {}).values()
        _core.gather(tuple(copies))

    def retry(self, futures: object) -> None:
        """Run failed tasks again, with their failed inputs and the tasks that failed with them."""
        self._connection.retry(
            [each for each in futures_of(futures) if each.status in ("error", "cancelled")]
        )

    # Published datasets

    @property
    def datasets(self) -> Datasets:
        """The values that any of this cluster's clients has published, by name."""
        return Datasets(self._root)

    def set_metadata(self, key: Hashable | list[Hashable], value: object) -> None:
        """Keep a small value on the cluster. A list of keys is a path through nested dicts."""
        metadata.store(self._root, key if isinstance(key, list) else [key], value)

    def get_metadata(self, keys: Hashable | list[Hashable], default: Any = _SKIPPED) -> Any:
        try:
            return metadata.load(self._root, keys if isinstance(keys, list) else [keys])
        except KeyError:
            if default is _SKIPPED:
                raise
            return default

    def publish_dataset(
        self, *values: Any, name: Hashable = None, override: bool = False, **by_name: Any
    ) -> None:
        """Keep values on the cluster, with their futures, until they are unpublished.

        Give them as keywords, or as `publish_dataset(value, name=...)`.
        """
        if name is None and len(values) == 1 and isinstance(values[0], Mapping):
            named = {**values[0], **by_name}
        elif (name is None) == bool(values):
            raise InvalidRequest("write publish_dataset(value, name=...), or use keywords alone")
        else:
            named = {name: values[0] if len(values) == 1 else values} if values else {}
            named |= by_name
        for key, value in named.items():
            self.datasets.publish(key, value, override)

    def get_dataset(self, name: Hashable, default: Any = _SKIPPED) -> Any:
        return self.datasets[name] if default is _SKIPPED else self.datasets.get(name, default)

    def list_datasets(self) -> tuple[Hashable, ...]:
        return tuple(self.datasets)

    def unpublish_dataset(self, name: Hashable) -> None:
        del self.datasets[name]

    def cancel(self, futures: object, force: bool = False, **reasons: object) -> None:
        """End the tasks, killing those that run."""
        if isinstance(futures, Stream):
            futures = [futures]
        if isinstance(futures, list | tuple | set):
            for stream in (each for each in futures if isinstance(each, Stream)):
                stream.cancel()
            futures = [each for each in futures if not isinstance(each, Stream)]
        # The last first, so that stopping one does not start the next.
        for each in reversed(futures_of(futures)):
            each.cancel()

    def gang(
        self,
        func: Callable[..., T],
        /,
        *args: Any,
        size: int | tuple[int, int] = 0,
        per_host: bool = False,
        partitions: Iterable[Any] = (),
        checkpoint_directory: str | os.PathLike[str] | None = None,
        **kwargs: Any,
    ) -> Future[list[T]]:
        """Run `func(member, *args, **kwargs)` on workers that start together and fail together.

        The result is a list by rank. A size may be a range, as in `(2, 8)`. Partitions are futures,
        or values to be scattered. Checkpoints also go to `checkpoint_directory`, from which a later
        gang resumes. `submit`'s keywords `workers`, `allow_other_workers`, `retries`, `priority`
        and `resources` apply too.
        """
        keywords = {name: kwargs.pop(name) for name in _TASK_KEYWORDS & kwargs.keys()}
        parts = [self._put(x) for x in partitions]
        function, options = self._function(func), self._options_with(keywords)
        directory = b"" if checkpoint_directory is None else os.fsencode(checkpoint_directory)
        shape = _core.gangs.Shape(*_options.gang_sizes(size), per_host, parts, directory)
        return _core.gangs.submit(self._connection, function, options, args, kwargs, shape)

    # Actors

    def spawn(self, cls: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Actor:
        """Start `cls(*args, **kwargs)` as an actor, without waiting for its constructor."""
        from roost import actors

        return actors.spawn(self, cls, args, kwargs, self._options)

    def supervise(self, children: Iterable[Child | Subtree], **policy: Any) -> SupervisionTree:
        """Start the children under a supervisor.

        Its keywords are `strategy`, `restarts_max`, `period`, `backoff_first` and `backoff_max`.
        """
        from roost import actors

        return actors.supervise(self, children, policy)

    def lookup_tree(self, name: str) -> SupervisionTree:
        from roost import actors

        return actors.SupervisionTree(_core.lookup_tree(self._connection, name), self, {})

    def lookup(self, name: str) -> Actor:
        """Give a named actor, or `TREE/CHILD` of a named tree, whichever client started it."""
        tree, _, path = name.partition("/")
        return self.lookup_tree(tree).child(path)

    # Other libraries' interfaces

    def get_executor(self, **options: Any) -> Any:
        """Give a `concurrent.futures.Executor` that submits through this client."""
        from roost.executor import Executor

        options.pop("pure", None)  # Safe to ignore: it only lets equal calls share a result.
        return Executor(client=self, **options)

    def get(self, graph: Any, keys: Any, **kwargs: Any) -> Any:
        """Compute keys of a Dask graph. This makes a client a scheduler for `dask.compute`."""
        from roost._dask import graphs

        return graphs.get(self, graph, keys, **kwargs)

    def compute(self, collections: Any, **kwargs: Any) -> Any:
        """Give a future for each Dask collection."""
        from roost._dask import graphs

        return graphs.compute(self, collections, **kwargs)

    def persist(self, collections: Any, **kwargs: Any) -> Any:
        """Start Dask collections, and give equal ones whose partitions stay on the cluster."""
        from roost._dask import graphs

        return graphs.persist(self, collections, **kwargs)

    def rebalance(self, futures: object = None, workers: object = None) -> None:
        """Do nothing: a host whose memory is full spills, and its tasks go elsewhere."""

    def normalize_collection(self, collection: T) -> T:
        """Give it unchanged. Only what `persist` has given reuses results."""
        return collection

    # Status and closing

    @property
    def status(self) -> str:
        return "closed" if self._root._is_closed or self._link.is_closed else "running"

    @contextlib.contextmanager
    def as_current(self) -> Iterator[Client]:
        """Be the default client for a while, in this thread or coroutine."""
        token = open_clients.current.set(self)
        try:
            yield self
        finally:
            open_clients.current.reset(token)

    def close(self, timeout: object = None) -> None:
        """Cancel unfinished work, and end the local cluster if this client started it."""
        if self._link.is_task:
            return
        self._root._is_closed = True
        release_held_by(self._root)
        if self._root in open_clients.clients:
            open_clients.clients.remove(self._root)
            configure_dask()
        if self._root._initializer_name is not None:  # The cluster may have other clients.
            self._link.modules.set_plugin(self._root._initializer_name, None)
        if self._owns_link:
            self._link.close()

    def shutdown(self) -> None:
        """End the scheduler and all its nannies, and with them every client's work."""
        try:
            if self.status == "running" and not isinstance(self.cluster, LocalCluster):
                self._connection.shutdown()
        finally:
            self.close()
            if self.cluster is not None:
                self.cluster.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def __copy__(self) -> Client:
        view = object.__new__(type(self))
        vars(view).update(vars(self), _view_of=self._root)
        return view

    def __deepcopy__(self, memo: object) -> Client:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a client cannot be sent; a task gets its own from roost.get_client()")

    def __repr__(self) -> str:
        return f"<Client: {self._link.cluster_file or 'local'}, {self.status}>"

    def _repr_html_(self) -> str:
        from roost import _display

        return _display.client_html(self)


def _same(value: T) -> T:
    return value


def _connect(address: object, timeout: _options.Time | None, preload: preloader.Preload) -> Link:
    if not isinstance(address, str | os.PathLike):
        raise TypeError(f"a client needs a cluster or the path of a cluster file, not {address!r}")
    file = os.fspath(address)
    if "://" in file or (file.rpartition(":")[2].isdigit() and ":" in file):
        raise InvalidRequest(
            f"{file} is a network address, and Roost needs the cluster file that "
            "`roost scheduler --cluster FILE` writes, which also holds the key"
        )
    patience = _options.timeout(timeout)
    connection = _core.Connection.connect(
        file, 60 if patience is None else patience, preloader.checked(preload, is_local=False)
    )
    return Link(connection, os.path.abspath(file), preload=preload)  # noqa: PTH100


def _start_on_all_nodes(preload: preloader.Preload) -> Link:
    """Start a cluster on the nodes of the batch job that this program runs in."""
    nodes = _core.Allocation()
    link = _connect(nodes.cluster_file, None, preload)
    link.on_close.callback(nodes.close)
    try:
        link.connection.await_all_nodes()
    except BaseException:
        link.close()
        raise
    return link


def _take_keywords(kwargs: dict[str, Any]) -> dict[str, Any]:
    taken = {name: kwargs.pop(name) for name in _KEYWORDS & kwargs.keys()}
    taken["actor"] = taken.get("actor") or taken.get("actors")
    return {name: value for name, value in taken.items() if value is not None}


def _replaced(value: Any, results: Mapping[Any, Any]) -> Any:
    if isinstance(value, Future):
        return results.get(value, _SKIPPED)
    if isinstance(value, dict):
        pairs = [(_replaced(key, results), _replaced(item, results)) for key, item in value.items()]
        rebuilt = copy.copy(value)
        rebuilt.clear()
        for key, item in pairs:
            if key is not _SKIPPED and item is not _SKIPPED:
                rebuilt[key] = item
        return rebuilt
    if not isinstance(value, list | tuple | set | frozenset):
        return value
    items = [_replaced(each, results) for each in value]
    if hasattr(value, "_make"):
        return value._make(None if each is _SKIPPED else each for each in items)
    return type(value)([each for each in items if each is not _SKIPPED])


for _name, _advice in dask_keywords.ABSENT_METHODS.items():
    setattr(Client, _name, dask_keywords.absent(_name, _advice))
