"""Explains, from the status of a cluster's pools, why `wait_for_workers` is still waiting."""

from __future__ import annotations

from typing import Any

from roost.errors import WorkersUnavailable

_JOBS_NAMED_MAX = 3


def _jobs(pools: list[dict[str, Any]], *states: str) -> list[dict[str, str]]:
    return [job for pool in pools for job in pool["jobs"] if job["state"] in states]


def _describe(job: dict[str, str]) -> str:
    return f"job {job['id']} is {job['state']}: {job['reason']}"


def outlook(pools: list[dict[str, Any]]) -> str:
    """Describe pending batch jobs and the pools' problems, to append to a timeout's message."""
    coming = _jobs(pools, "queued", "starting")[:_JOBS_NAMED_MAX]
    news = [*map(_describe, coming), *(pool["problem"] for pool in pools)]
    return "".join(f"; {text}" for text in news if text)


def check_that_more_may_come(pools: list[dict[str, Any]]) -> None:
    """Raise `WorkersUnavailable` if every pool is paused and no batch job is on its way."""
    if pools and all(pool["paused"] for pool in pools) and not _jobs(pools, "queued", "starting"):
        ended = _jobs(pools, "ended")
        told = "".join(f"\n{_describe(job)}\n{job['log_tail']}" for job in ended)
        raise WorkersUnavailable(f"no more workers are coming{told}", jobs=ended)
