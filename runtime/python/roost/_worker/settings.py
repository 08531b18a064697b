"""The settings of the interpreter and of libraries that one task must not leave to the next."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

#: What a setting's `write` returns if the present value may stay.
LEFT = object()
#: Taken before it is wrapped, so that reading the setting does not count as a change.
_set_wakeup_fd = sys.modules["_signal"].set_wakeup_fd


class Setting:
    """One setting. If it has no `write`, a worker in which a task has changed it retires."""

    #: The variable that holds it, if the extension is to compare that after every task.
    entry: tuple[dict[str, Any], str] | None = None

    def __init__(
        self,
        read: Callable[[], Any],
        write: Callable[[Any], object] | None = None,
        *,
        is_polled: bool = False,
    ) -> None:
        self.read = read
        self.write = write
        #: The extension calls `read` after every task, so that must be a cheap built-in.
        self.is_polled = is_polled

    def same(self, one: Any, other: Any) -> bool:
        return bool(one == other)

    def merged(self, kept: Any, before: Any, after: Any) -> Any:
        """What to keep, after an import has changed the value from `before` to `after`."""
        if isinstance(after, dict):
            changed = {key: each for key, each in after.items() if before.get(key, LEFT) != each}
            return {k: v for k, v in kept.items() if k in after or k not in before} | changed
        if isinstance(after, list) and before != kept:
            added = [each for each in after if each not in before or each in kept]
            return added + [each for each in kept if each not in before and each not in added]
        return after


class _Variable(Setting):
    """Which object a module's variable names."""

    def __init__(self, module: Any, name: str, *, is_compared: bool = True) -> None:
        names = vars(module)
        super().__init__(lambda: names.get(name), lambda value: setattr(module, name, value))
        if is_compared:
            self.entry = (names, name)

    def same(self, one: Any, other: Any) -> bool:
        return one is other

    def merged(self, kept: Any, before: Any, after: Any) -> Any:
        # A module may wrap a stream that the task has put there only for its own use.
        return after if before is kept or isinstance(after, list) else kept


def _list(module: Any, name: str, changed: Callable[[], object] = lambda: None) -> list[Setting]:
    def write(items: list[Any]) -> None:
        getattr(module, name)[:] = items
        changed()

    return [_Variable(module, name), Setting(lambda: list(getattr(module, name)), write)]


def _of_sys(sys: Any) -> list[Setting]:
    streams = [each for each in (sys.stdin, sys.stdout, sys.stderr) if each is not None]
    return [
        Setting(sys.gettrace, sys.settrace),
        Setting(sys.getprofile, sys.setprofile),
        Setting(sys.getrecursionlimit, sys.setrecursionlimit),
        Setting(sys.getswitchinterval, sys.setswitchinterval),
        *(_Variable(sys, name) for name in ("stdin", "stdout", "stderr")),
        # After those, since a task's own wrapper of a stream closes it when it is dropped.
        Setting(lambda: tuple(map(_is_closed, streams))),
        *_list(sys, "argv"),
        *_list(sys, "path"),
    ]


def _is_closed(stream: Any) -> bool:
    try:
        return bool(getattr(stream, "closed", False))
    except ValueError:  # Its buffer has been detached.
        return True


def _of_os(os: Any) -> list[Setting]:
    # What `os.environ` has cached. The extension has restored the C library's variables.
    cached = os.environ._data

    def write(kept: dict[bytes, bytes]) -> None:
        zone = cached.get(b"TZ")
        for name in cached.keys() - kept.keys():
            del cached[name]
        cached.update(kept)
        if cached.get(b"TZ") != zone and "time" in sys.modules:
            sys.modules["time"].tzset()

    return [
        _Variable(os, "environ"),
        Setting(cached.copy, write),
        Setting(lambda: os.sched_getaffinity(0), lambda kept: os.sched_setaffinity(0, kept)),
        Setting(lambda: os.getpriority(os.PRIO_PROCESS, 0)),  # Only root may raise it again.
    ]


class _WakeupDescriptor(Setting):
    """Where each signal writes a byte. In the next task, that number may name another file."""

    def __init__(self) -> None:
        super().__init__(self._read, _set_wakeup_fd)
        self._last = -1

    def _read(self) -> int:
        """It can be read only by setting it."""
        try:
            self._last = _set_wakeup_fd(-1)
            _set_wakeup_fd(self._last, warn_on_full_buffer=False)
        except (OSError, ValueError):  # It has been closed, or this is not the main thread.
            pass
        return self._last


def _of_signal(signal: Any) -> list[Setting]:
    numbers = range(1, signal.NSIG)

    def write(kept: dict[int, Any]) -> None:
        for number, handler in kept.items():
            if signal.getsignal(number) != handler:
                # None stands for a handler that is not Python's, which the extension puts back.
                signal.signal(number, signal.SIG_DFL if handler is None else handler)
                kept[number] = signal.getsignal(number)

    return [
        Setting(lambda: dict(zip(numbers, map(signal.getsignal, numbers), strict=True)), write),
        _WakeupDescriptor(),
    ]


def _of_gc(gc: Any) -> list[Setting]:
    return [
        Setting(gc.isenabled, lambda is_on: gc.enable() if is_on else gc.disable()),
        Setting(gc.get_threshold, lambda kept: gc.set_threshold(*kept)),
    ]


def _of_asyncio(events: Any) -> list[Setting]:
    """After `asyncio.run`, `get_event_loop` would refuse to make a loop."""

    def read() -> tuple[Any, bool]:
        local = getattr(events._event_loop_policy, "_local", None)
        return getattr(local, "_loop", None), getattr(local, "_set_called", False)

    def write(kept: tuple[Any, bool]) -> object:
        loop, _ = read()
        local = getattr(events._event_loop_policy, "_local", None)
        # A cached client or connection may be bound to a loop that is open.
        if local is None or (kept[0] is None and loop is not None and not loop.is_closed()):
            return LEFT
        local._loop, local._set_called = kept
        return None

    return [Setting(read, write)]


def _of_decimal(decimal: Any) -> list[Setting]:
    def read() -> tuple[int, str]:
        context = decimal.getcontext()
        return context.prec, context.rounding

    def write(kept: tuple[int, str]) -> None:
        context = decimal.getcontext()
        context.prec, context.rounding = kept

    return [Setting(read, write)]


def _of_logging(logging: Any) -> list[Setting]:
    """What is silenced. `dictConfig` by default silences every logger that it does not name."""
    manager = logging.root.manager

    def silenced() -> set[Any]:
        return {x for x in list(manager.loggerDict.values()) if getattr(x, "disabled", False)}

    def write(kept: set[Any]) -> None:
        for each in silenced() ^ kept:
            each.disabled = each in kept

    return [Setting(lambda: manager.disable, logging.disable), Setting(silenced, write)]


def _of_locale(locale: Any) -> list[Setting]:
    def setlocale(*name: str) -> object:
        return locale.setlocale(locale.LC_ALL, *name)

    return [Setting(setlocale, setlocale)]


class _Seed(Setting):
    """Which seed a global generator has. If a task has given it another, it gets a random one."""

    def __init__(self, mark: Callable[[], object], reseed: Callable[[], object]) -> None:
        drawn: list[
            tuple[object, object]
        ] = []  # The mark of our seed, and the one that it replaces.

        def read() -> object:
            return drawn[0][1] if drawn and mark() == drawn[0][0] else mark()

        def write(kept: object) -> None:
            reseed()
            drawn[:] = [(mark(), kept)]

        super().__init__(read, write)


def _of_random(random: Any) -> list[Setting]:
    """Seeding assigns `gauss_next`, and leaves no other sign. Numba rules out wrapping `seed`."""
    own = vars(random._inst)
    random.Random.gauss_next = None
    own.pop("gauss_next", None)

    def write(_was_seeded: object) -> None:
        random.seed()
        del own["gauss_next"]

    return [Setting(lambda: "gauss_next" in own, write)]


def _of_numpy_random(random: Any) -> list[Setting]:
    # Seeding drops the generator's seed sequence.
    def bits() -> Any:
        return random.mtrand._rand._bit_generator

    def reseed() -> None:
        random.seed()  # This forgets a normal number that was drawn ahead.
        bits().__init__()

    return [_Seed(lambda: bits()._seed_seq, reseed)]


def _of_numpy(numpy: Any) -> list[Setting]:
    return [
        Setting(numpy.geterr, lambda kept: numpy.seterr(**kept)),
        Setting(numpy.get_printoptions, lambda kept: numpy.set_printoptions(**kept)),
    ]


def _copy_tree(tree: Any) -> Any:
    return {key: _copy_tree(each) for key, each in tree.items()} if type(tree) is dict else tree


def _tree(find: Callable[[], dict[Any, Any]]) -> list[Setting]:
    """A library's configuration, in nested dicts that it changes in place."""
    last: list[Any] = [None]

    def read() -> Any:
        try:
            is_same = find() == last[0]
        except ValueError:  # An array has been replaced by another.
            is_same = False
        if not is_same:
            last[0] = _copy_tree(find())
        return last[0]

    def write(kept: dict[Any, Any]) -> None:
        find().clear()
        find().update(_copy_tree(kept))
        last[0] = kept

    return [_Tree(read, write)]


class _Tree(Setting):
    def same(self, one: Any, other: Any) -> bool:
        return one is other

    def merged(self, kept: Any, before: Any, after: Any) -> Any:
        if kept is before or not all(type(each) is dict for each in (kept, before, after)):
            return kept if after is before else after
        changed = {k: self.merged(kept.get(k), before.get(k), v) for k, v in after.items()}
        return kept | {k: v for k, v in changed.items() if k in kept or k not in before}


def _of_torch(torch: Any) -> list[Setting]:
    return [
        Setting(torch.is_grad_enabled, torch.set_grad_enabled, is_polled=True),
        Setting(torch.get_default_dtype, torch.set_default_dtype, is_polled=True),
        _Seed(torch.default_generator.initial_seed, torch.default_generator.seed),
        Setting(torch.is_anomaly_enabled, torch.set_anomaly_enabled),
        Setting(torch.get_num_threads, torch.set_num_threads),
    ]


#: By a module's name, what gives its settings once it has been imported.
BY_MODULE: dict[str, Callable[[Any], list[Setting]]] = {
    "sys": _of_sys,
    "os": _of_os,
    "_signal": _of_signal,
    "gc": _of_gc,
    "warnings": lambda module: _list(module, "filters", module._filters_mutated),
    "_socket": lambda module: [Setting(module.getdefaulttimeout, module.setdefaulttimeout)],
    # It caches TMPDIR.
    "tempfile": lambda module: [_Variable(module, "tempdir", is_compared=False)],
    "asyncio.events": _of_asyncio,
    "decimal": _of_decimal,
    "logging": _of_logging,
    "_locale": _of_locale,
    "random": _of_random,
    "numpy": _of_numpy,
    "numpy.random": _of_numpy_random,
    "multiprocessing.context": lambda module: [
        _Variable(module._default_context, "_actual_context", is_compared=False)
    ],
    "pandas": lambda module: _tree(lambda: module._config.config._global_config),
    "dask": lambda module: _tree(lambda: module.config.config),
    "sklearn._config": lambda module: _tree(module._get_threadlocal_config),
    "torch": _of_torch,
    "torch.distributed.distributed_c10d": lambda module: [Setting(module.is_initialized)],
    "xgboost.collective": lambda module: [Setting(module.is_distributed)],
}
