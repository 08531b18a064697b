"""What `roost fl run`, `link` and `node` become when they are given a Flower app."""

import importlib.util
import json
import signal
import sys

from roost.errors import AccessDenied, Error, InvalidRequest, SchedulerLost, VersionMismatch


def main(action: str, *documents: str) -> int:
    """Take the request, the overrides of the run config and a node's parameters as JSON."""
    if importlib.util.find_spec("flwr") is None:
        print(f"roost: a Flower app needs the package flwr in {sys.executable}", file=sys.stderr)
        return 2
    from roost.fl.flower import running

    request, overrides, parameters = map(json.loads, documents)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # To tidy up.
    try:
        if action == "node":
            running.node(parameters=parameters, **request)
        else:
            getattr(running, action)(overrides=overrides, **request)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except Error as failure:
        print(f"roost: {failure.kind}: {failure}", file=sys.stderr)
        if isinstance(failure, InvalidRequest):
            return 2
        return 3 if isinstance(failure, AccessDenied | SchedulerLost | VersionMismatch) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
