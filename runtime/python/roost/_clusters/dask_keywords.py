"""Keywords and methods of Dask's clients and clusters that have no counterpart in Roost.

One that cannot change a result, a placement or who has access is accepted. Any other is refused,
unless its value asks for what Roost does anyway.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from roost import _core
from roost.errors import InvalidRequest

if TYPE_CHECKING:
    from roost._client.link import Link

#: Whether a value is harmless, and what to write if it is not.
Rule = tuple[Callable[[Any], bool], str]

_HARMLESS: Rule = (lambda _: True, "")
_LOOPBACK: Rule = (
    lambda value: value in ("", "lo", "localhost", "127.0.0.1", "::1"),
    "a local cluster listens only on loopback. Leave it out, or start `roost scheduler --listen "
    "ADDRESS` for other hosts to join",
)
_PICKLE: Rule = (
    lambda names: "pickle" in names,
    "every value is pickled. Leave it out, or add 'pickle' to it",
)
_COMMON: dict[str, Rule] = {
    "loop": _HARMLESS,
    "asynchronous": _HARMLESS,
    "security": (
        lambda value: isinstance(value, bool),
        "it uses no certificates. Leave it out; every TCP connection is encrypted and "
        "authenticated with the cluster file's key",
    ),
}


def _harmless(names: str) -> dict[str, Rule]:
    return dict.fromkeys(names.split(), _HARMLESS)


CLIENT = {
    **_COMMON,
    **_harmless("name heartbeat_interval direct_to_workers connection_limit"),
    "serializers": _PICKLE,
    "deserializers": _PICKLE,
}
LOCAL_CLUSTER = {
    **_COMMON,
    **_harmless("name silence_logs protocol scheduler_port worker_dashboard_address death_timeout"),
    **_harmless("memory_target_fraction memory_spill_fraction memory_pause_fraction"),
    **dict.fromkeys(["host", "ip", "interface"], _LOOPBACK),
    "processes": (
        bool,
        "tasks always run in processes of their own, and share no objects with the client. Leave "
        "it out, or give a library that passes it a client of your own. Work that needs the "
        "client's memory can use Dask's scheduler='threads'",
    ),
}
POOL = {
    **_COMMON,
    **_harmless("silence_logs lsf_units use_stdin nanny protocol"),
}
SCHEDULER = {**_COMMON, **_harmless("dashboard protocol worker_ttl synchronize_worker_interval")}

#: By the name of a method of Dask's client, what to use instead.
ABSENT_METHODS = {
    "benchmark_hardware": "time your own work with run()",
    "dump_cluster_state": "use cluster_status(), or `roost status --json`",
    "has_what": "use who_has(futures), or cluster_status() for each host's totals",
    "processing": "use call_stack(), or cluster_status()",
    "recreate_error_locally": "the future's exception has the frames; call the function here",
    "recreate_task_locally": "call the function here, with the results of its inputs",
    "restart_workers": "use restart()",
    "run_on_scheduler": "a scheduler runs no user's code; use run(), or a named actor",
    "start": "a client has started once it is made",
    "sync": "a client has no event loop; use asyncio.run(), and await its futures there",
}


def absent(name: str, advice: str) -> property:
    """Give an attribute that says what to use instead, and for which `hasattr` stays false."""

    def refuse(_client: object) -> None:
        raise AttributeError(f"Roost's client has no {name}: {advice}")

    return property(refuse)


def without(rules: Mapping[str, Rule], given: Mapping[str, Any]) -> dict[str, Any]:
    """Check the keywords that have a rule, and give the others."""
    for name in sorted(given.keys() & rules.keys()):
        is_harmless, advice = rules[name]
        if given[name] is not None and not is_harmless(given[name]):
            raise InvalidRequest(f"Roost has no {name}={given[name]!r}: {advice}")
    return {name: value for name, value in given.items() if name not in rules}


def scheduler_options(given: Mapping[str, Any] | None, honoured: Iterable[str]) -> dict[str, Any]:
    """Give those of the options of Dask's scheduler that the caller honours, and check the rest."""
    options = {k: v for k, v in without(SCHEDULER, given or {}).items() if v is not None}
    for name in sorted(options.keys() - set(honoured)):
        raise InvalidRequest(
            f"Roost's scheduler has no option {name}; leave it out. It has {', '.join(honoured)}"
        )
    return options


def start_dashboard(link: Link, address: object) -> None:
    """Start the dashboard. As in Dask, a taken port is no error: a free one is used instead."""
    try:
        _core.dashboard_link(link.connection, str(address))
    except InvalidRequest as refusal:
        if "already in use" not in str(refusal):
            raise
