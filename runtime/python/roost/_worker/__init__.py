"""A Python worker's entry point, and the functions that the extension calls in a worker.

A template starts here too, and each of its forks goes on from where it stopped.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import sys

from roost import _core, _hooks
from roost._worker import ranks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def main() -> None:
    role = os.environ.pop("ROOST_ROLE", None)
    # Python's own handler would raise KeyboardInterrupt in whichever task came next.
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    if sys.argv[3:4] == ["in"]:
        _enter_environment(sys.argv[4])
    sys.argv[:] = [""]
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[union-attr]
    sys.meta_path.insert(0, _MultiprocessingWatch())
    # multiprocessing's resource tracker inherits this, and so cleans up after a kill in silence.
    sys.warnoptions.append("ignore:resource_tracker")
    _hooks.when_imported("multiprocessing.shared_memory", _track_only_created)
    _hooks.when_imported("numpy", _reuse_array_memory)
    _hooks.when_imported("optuna.study.study", _watch_optuna)
    if role == "template":
        from roost._template.serving import fork_workers
        from roost._worker import client_context, import_reports  # noqa: F401 - Every fork needs it.

        fork_workers(ranks.VARIABLES)
        import_reports.start()
    os._exit = sys.modules["posix"]._exit = _core.exit_with_stack  # type: ignore[attr-defined]
    ranks.watch_environment()
    _core.serve()


def _enter_environment(folder: str) -> None:
    """Have commands and modules found in the environment first, and work in its folder."""
    from roost import _search_path
    from roost._installed import is_installed
    from roost._worker import client_settings

    own: list[str] = []
    scripts = sys.executable.rpartition("/")[0]
    os.environ["PATH"] = os.pathsep.join([scripts, *os.get_exec_path()])
    if folder:
        os.chdir(folder)
        client_settings.shipped_folder = folder
        own = [folder, f"{folder}/src"]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*own, os.getenv("PYTHONPATH")]))
    if sys.argv[2] == sys.executable:  # It has packages of its own.
        own += [each for each in sys.path if is_installed(each)]
    sys.path[:] = own + [each for each in sys.path if each not in own]
    _search_path.of_environment[:] = own


def _track_only_created(shared_memory: Any) -> None:
    from roost._worker.shared_memory import track_only_created

    track_only_created(shared_memory)


def _watch_optuna(module: object) -> None:
    from roost._worker import optuna_trials

    optuna_trials.watch(module)


def _reuse_array_memory(_numpy: object) -> None:
    for name in ("numpy._core._multiarray_umath", "numpy.core._multiarray_umath"):  # Before 2.0.
        if functions := getattr(sys.modules.get(name), "_ARRAY_API", None):
            _core.reuse_array_memory(functions)
            return


def enter(context: object) -> None:
    """Before a task runs, make this worker like the client that sent this context with it."""
    from roost._worker import client_context

    client_context.enter(context)


class _MultiprocessingWatch:
    """Has multiprocessing pickle by value what came from the client's `__main__`.

    It would pickle such a function by a name that means nothing in this process.
    """

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name != "multiprocessing.reduction":
            return None
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_adapt(module: Any) -> None:
            execute(module)
            module.ForkingPickler.reducer_override = _by_value

        spec.loader.exec_module = execute_and_adapt
        return spec


def _by_value(_pickler: object, value: Any) -> Any:
    if not isinstance(value, (type, type(main))):
        return NotImplemented
    from roost._values import file_modules

    home = value.__module__
    if (
        home != "__main__"
        and "<" not in value.__qualname__
        and not file_modules.is_needed_for(home)
    ):
        return NotImplemented
    from roost._values import pickler, script_names

    return script_names.load_in_child, (pickler.dumps(value),)


def call_beside(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Run a side call, whose first argument is its function."""
    return function(*args, **kwargs)
