"""Flower waits until a strategy has enough nodes. In a simulation no further node can come."""

from __future__ import annotations

import logging

from flwr.server.client_manager import SimpleClientManager

from roost.errors import InvalidRequest


def refuse_waits_beyond(count: int) -> None:
    """From now on in this process, a wait for more than `count` nodes raises an error."""

    def check(needed: object) -> None:
        if isinstance(needed, int) and needed > count:
            raise InvalidRequest(
                f"the app's strategy needs {needed} nodes, and the simulation has {count}; "
                f"give --nodes {needed}"
            )

    # Current strategies poll in a loop. Only its log record shows how many nodes they want.
    def check_record(record: logging.LogRecord) -> bool:
        if str(record.msg).startswith("Waiting for nodes") and isinstance(record.args, tuple):
            for each in record.args:
                check(each)
        return True

    # Older strategies wait here.
    wait_for = SimpleClientManager.wait_for

    def checked_wait(manager: object, num_clients: int, *args: object, **kwargs: object) -> object:
        check(num_clients)
        return wait_for(manager, num_clients, *args, **kwargs)

    logging.getLogger("flwr").addFilter(check_record)
    SimpleClientManager.wait_for = checked_wait
