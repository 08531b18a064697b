"""What `Client(asynchronous=True)` makes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from roost._futures import asynchrony
from roost.client import Client
from roost.future import made_awaitable

#: The methods that Dask's asynchronous client has its caller await.
_AWAITED = """call_stack close gather get_dataset get_metadata get_versions list_datasets ncores
    nthreads profile publish_dataset rebalance register_plugin register_worker_callbacks
    register_worker_plugin replicate restart retry run scatter set_metadata shutdown
    unpublish_dataset unregister_worker_plugin upload_file wait_for_workers who_has"""
#: Those that give their result at once, and so must get values from the methods above.
_DIRECT = "compute gang get map persist submit submit_outputs"


class AsynchronousClient(Client):
    """On an event loop, each call that would block runs on a thread, and gives an awaitable."""

    _is_asynchronous = True

    def cancel(self, futures: object, force: bool = False, **reasons: object) -> Any:
        super().cancel(futures)
        return self._done()

    def __exit__(self, *raised: object) -> None:
        with asynchrony.blocking():
            self.close()


def _direct(name: str) -> Callable[..., Any]:
    @functools.wraps(getattr(Client, name))
    def method(client: Client, /, *args: Any, **kwargs: Any) -> Any:
        with asynchrony.blocking():
            return made_awaitable(getattr(Client, name)(client, *args, **kwargs))

    return method


def _awaited(name: str) -> Callable[..., Any]:
    direct = _direct(name)

    @functools.wraps(direct)
    def method(client: Client, /, *args: Any, **kwargs: Any) -> Any:
        if client.asynchronous:
            return asynchrony.in_thread(direct, client, *args, **kwargs)
        return direct(client, *args, **kwargs)

    return method


for _names, _wrap in ((_AWAITED, _awaited), (_DIRECT, _direct)):
    for _name in _names.split():
        setattr(AsynchronousClient, _name, _wrap(_name))
