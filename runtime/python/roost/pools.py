"""Clusters whose nannies run in batch jobs, in pods or on SSH hosts. See docs/pools.md."""

from __future__ import annotations

import contextlib
import datetime
import fcntl
import json
import math
import os
import re
import socket
import struct
import weakref
from collections.abc import Iterable, Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from roost import _options
from roost._clusters import dask_keywords, jobqueue_settings
from roost._clusters.pool_process import PoolProcess
from roost._futures import asynchrony
from roost.client import Client
from roost.errors import InvalidRequest

C = TypeVar("C", bound="PoolCluster")

_JOBS_MAX_DEFAULT = 100
_TIMES = "death_timeout idle_timeout start_timeout command_timeout poll_interval drain_margin"
_LISTS = (
    "job_extra_directives job_directives_skip job_script_prologue job_script_epilogue "
    "worker_extra_args command_options container_options wrapper"
)
_POOL_KEYS = (
    f"cores processes memory gpus resources walltime queue account interface local_directory "
    f"program nodes job_cpu job_mem shebang python container container_runtime image "
    f"pod_template namespace {_TIMES} {_LISTS}"
).split()
_OTHER_KEYS = [
    "name",
    "n_workers",
    "log_directory",
    "shared_temp_directory",
    "scheduler_options",
    "dashboard_address",
]
_OLDER_NAMES = {
    "job_extra": "job_extra_directives",
    "header_skip": "job_directives_skip",
    "env_extra": "job_script_prologue",
    "extra": "worker_extra_args",
    "project": "account",
    "job_name": "name",
    "ncpus": "job_cpu",
    "mem": "job_mem",
}
_SCHEDULER_KEYS = ["host", "port", "interface", "dashboard_address", "contact_address"]
_SIOCGIFADDR = 0x8915


def _slurm_size(value: object) -> int:
    """Read `job_mem` as Slurm would: `4000` is in MiB, and `4G` and `4GB` are both binary."""
    if match := re.fullmatch(r"(\d+)(?:([KMGT])B?)?", str(value).upper()):
        return int(match[1]) << 10 * (1 + "KMGT".index(match[2] or "M"))
    return _options.size("job_mem", value)


def _text(name: str, value: object) -> str:
    if isinstance(value, Mapping | list | tuple | set | bool | None) or "\0" in str(value):
        raise InvalidRequest(f"the option {name} needs a text, not {value!r}")
    return str(value)


def _texts(name: str, value: object) -> list[str]:
    if (isinstance(value, Mapping) and value) or not isinstance(value, Iterable):
        raise InvalidRequest(f"the option {name} must be a list of texts, not {value!r}")
    return [_text(name, each) for each in ([value] if isinstance(value, str) else value)]


def _read(given: Mapping[str, Any], where: str) -> dict[str, Any]:
    """Bring keywords to the names and forms of the pool's file, which checks the rest."""
    keys: dict[str, Any] = {}
    for spelling, value in dask_keywords.without(dask_keywords.POOL, given).items():
        name = _OLDER_NAMES.get(spelling, spelling)
        if name not in _POOL_KEYS + _OTHER_KEYS:
            raise _options.unknown(name, _POOL_KEYS + _OTHER_KEYS, where)
        if value is None:
            continue
        if name in _LISTS.split():
            keys[name] = keys.get(name, []) + _texts(name, value)
        elif name in _TIMES.split():
            keys[name] = _options.time(name, value)
        elif spelling == "job_mem":
            keys[name] = _slurm_size(value)
        elif name in {"memory", "job_mem"}:
            keys[name] = _options.size(name, value)
        elif name in {"cores", "processes", "gpus", "n_workers", "nodes", "job_cpu"}:
            keys[name] = _options.count(name, value)
        elif name == "resources":
            keys[name] = _options.amounts(name, value)
        elif isinstance(value, datetime.timedelta):
            keys[name] = f"{math.ceil(value.total_seconds())}s"
        elif name in {"scheduler_options", "pod_template"} and isinstance(value, Mapping):
            keys[name] = value
        elif name == "dashboard_address" and value is False:
            continue
        elif name == "scheduler_options":
            raise InvalidRequest(f"the option {name} must be a dict, not {value!r}")
        else:
            keys[name] = _text(name, value)
    return keys


def _address_of(interface: str) -> str:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        try:
            answer = fcntl.ioctl(probe, _SIOCGIFADDR, struct.pack("40s", interface.encode()))
        except OSError:
            raise InvalidRequest(
                f"this host has no interface {interface!r} with an IPv4 address"
            ) from None
    return socket.inet_ntoa(answer[20:24])  # After the name, the address family and the port.


def _listen(scheduler_options: Mapping[str, Any]) -> str | None:
    host, port = scheduler_options.get("host"), scheduler_options.get("port")
    if not host and "interface" in scheduler_options:
        host = _address_of(scheduler_options["interface"])
    if host and ":" in host.rpartition("]")[2]:
        return str(host if host[0] != ":" else f"0.0.0.0{host}")
    return f"{host or '0.0.0.0'}:{port or 0}" if host or port else None


def _close_quietly(process: PoolProcess) -> None:
    with contextlib.suppress(InvalidRequest):  # Its reason has been logged.
        process.close()


class PoolCluster(asynchrony.AsyncContext):
    """A scheduler on this host with one pool. Its jobs are cancelled when it or the program ends.

    A worker is a slot: a job has `processes` of them, by default one for each core.
    """

    _kind: ClassVar[str]

    def __init__(self, fixed: Mapping[str, Any], given: Mapping[str, Any]) -> None:
        self._is_asynchronous = bool(given.get("asynchronous"))
        keys = {**fixed, **_read(given, type(self).__name__)}
        self.name: str = keys.pop("name", self._kind)
        self._hosts = len(keys.get("hosts", ()))
        nodes = keys.get("nodes") or 1
        self._job = {
            "cores": nodes * keys.get("cores", 0),
            "memory": nodes * keys.get("memory", 0),
            "workers": nodes * (keys.get("processes") or keys.get("cores") or 1),
        }
        if "n_workers" in keys:
            keys["jobs"] = self._jobs_for({"workers": keys.pop("n_workers")})
        for name in ("pod_template", "container"):
            if isinstance(keys.get(name), str) and (path := Path(keys[name]).expanduser()).exists():
                keys[name] = (
                    path.absolute() if keys.get("container_runtime") != "podman" else keys[name]
                )
        logs = keys.pop("log_directory", None)
        honoured = dask_keywords.scheduler_options(
            keys.pop("scheduler_options", {}), _SCHEDULER_KEYS
        )
        scheduler = {name: _text(name, value) for name, value in honoured.items() if value}
        dashboard = keys.pop("dashboard_address", scheduler.get("dashboard_address"))
        cluster = {
            "listen": _listen(scheduler),
            "contact_address": scheduler.get("contact_address", "").split("://")[-1] or None,
            "log_directory": logs and Path(logs).expanduser().absolute(),
        }
        folder = Path(keys.pop("shared_temp_directory", "~/.roost")).expanduser()
        self._process = PoolProcess(folder, cluster, self.name, {"kind": self._kind, **keys})
        self._finalizer = weakref.finalize(self, _close_quietly, self._process)
        if dashboard:
            with self._temporary_client() as client:
                dask_keywords.start_dashboard(client._link, dashboard)

    @property
    def scheduler_address(self) -> str:
        """The path of the cluster file."""
        return self._process.cluster_file

    def job_script(self) -> str:
        return self._process.script

    def _ask(self, *arguments: str) -> str:
        if not self._finalizer.alive:
            raise InvalidRequest("this cluster is closed")
        return self._process.ask(*arguments, "--connect-timeout", "60s")

    def _in_jobs(self, amounts: Mapping[str, Any]) -> list[Fraction]:
        """Convert each amount that is set, such as of cores, to a number of batch jobs."""
        counts = []
        for unit, amount in amounts.items():
            if amount is not None and amount != math.inf:
                each = 1 if unit == "jobs" else self._job[unit]
                if not each:
                    raise InvalidRequest(f"scaling by {unit} needs the cluster's own {unit}")
                read = _options.size if unit == "memory" else _options.count
                counts.append(Fraction(read(unit, amount), each))
        return counts

    def _jobs_for(self, amounts: Mapping[str, Any]) -> int:
        """Give the fewest jobs that have each of these amounts."""
        return math.ceil(max(self._in_jobs(amounts), default=0))

    def scale(
        self,
        n: int | None = None,
        jobs: int | None = None,
        memory: _options.Size | None = None,
        cores: int | None = None,
    ) -> Any:
        """Run enough jobs for `n` workers, or for the other amounts. A paused pool resumes."""
        amounts = {"workers": n, "jobs": jobs, "memory": memory, "cores": cores}
        self._ask("scale", str(self._jobs_for(amounts)))
        return self._done()

    def adapt(self, minimum: int | None = None, maximum: float | None = None, **more: Any) -> None:
        """Follow demand between two numbers of workers, or `minimum_jobs` and `maximum_jobs`.

        The bounds may also be in `_cores` or `_memory`. The maximum is by default 100 jobs.
        """
        low, high = (
            {"workers": workers}
            | {unit: more.pop(f"{end}_{unit}", None) for unit in ("jobs", "cores", "memory")}
            for end, workers in (("minimum", minimum), ("maximum", maximum))
        )
        # Dask's timing options are ignored: a pool grows at once, and shrinks after idle_timeout.
        for name in more.keys() - {"interval", "wait_count", "target_duration"}:
            raise _options.unknown(name, ["minimum_jobs", "maximum_jobs"], "adapt")
        least = self._jobs_for(low)
        bound = min(self._in_jobs(high), default=self._hosts or max(least, _JOBS_MAX_DEFAULT))
        # Jobs come whole: round down, unless that leaves none or fewer than the minimum.
        most = math.floor(bound) if bound >= max(least, 1) else math.ceil(bound)
        self._ask("scale", "--minimum", str(least), "--maximum", str(most))

    @property
    def jobs(self) -> list[dict[str, str]]:
        """Each job's `id`, `state`, `reason`, `estimate`, `log_tail` and `nanny`."""
        return list(json.loads(self._ask("status", "--json"))["pools"][0]["jobs"])

    @property
    def dashboard_link(self) -> str:
        """The link, with its token. The first use starts the dashboard, on loopback."""
        with self._temporary_client() as client:
            return client.dashboard_link

    def get_client(self) -> Client:
        return Client(self)

    def _temporary_client(self) -> Client:
        return Client(self, set_as_default=False)

    def wait_for_workers(self, n_workers: int, timeout: _options.Time | None = None) -> None:
        with self._temporary_client() as client:
            client.wait_for_workers(n_workers, timeout)

    @property
    def workers(self) -> dict[str, dict[str, Any]]:
        """Each slot by its name, as in `Client.scheduler_info`."""
        with self._temporary_client() as client:
            return dict(client.scheduler_info()["workers"])

    @property
    def status(self) -> str:
        return "running" if self._process.is_running else "closed"

    def close(self, timeout: object = None) -> Any:
        """Cancel every job, and end the scheduler."""
        if self._finalizer.detach():
            self._process.close()
        return self._done()

    def __enter__(self: C) -> C:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.scheduler_address}, {self.status}>"


class _BatchCluster(PoolCluster):
    """Takes dask-jobqueue's keywords, and for those not given, what `jobqueue.yaml` has."""

    _fixed: ClassVar[Mapping[str, Any]] = {"walltime": "30m"}

    def __init__(
        self, n_workers: int = 0, *, config_name: str | bool | None = None, **options: Any
    ) -> None:
        given = {name: value for name, value in options.items() if value is not None}
        if config_name is not False:
            section = str(config_name or self._kind)
            replaced = {_OLDER_NAMES.get(name, name) for name in given}
            for name, value in jobqueue_settings.defaults(section, section != self._kind).items():
                if _OLDER_NAMES.get(name, name) not in replaced:
                    given[name] = value
        super().__init__(self._fixed, {"n_workers": n_workers, **self._translate(given)})

    def _translate(self, given: dict[str, Any]) -> dict[str, Any]:
        """Turn the keywords that only this system has into those of any pool."""
        return given


def _directives(given: dict[str, Any], *, takes_pairs: bool = False) -> list[str]:
    """Take the user's directives out of the keywords, under either of their names."""
    lines: list[str] = []
    for value in (given.pop(name, []) for name in ("job_extra", "job_extra_directives")):
        if takes_pairs and isinstance(value, Mapping):
            lines += [f"{key} = {each}" for key, each in value.items()]
        else:
            lines += _texts("job_extra_directives", value)
    return lines


class _ResourceSpecCluster(_BatchCluster):
    def _translate(self, given: dict[str, Any]) -> dict[str, Any]:
        if spec := given.pop("resource_spec", None):
            given["job_extra_directives"] = [
                "-l " + _text("resource_spec", spec),
                *_directives(given),
            ]
        return given


class SLURMCluster(_BatchCluster):
    """Nannies in Slurm jobs, with dask-jobqueue's keywords. `cores` and `memory` are needed."""

    _kind = "slurm"


class LSFCluster(_BatchCluster):
    """Nannies in LSF jobs, with dask-jobqueue's keywords. `cores` and `memory` are needed."""

    _kind = "lsf"


class PBSCluster(_ResourceSpecCluster):
    """Nannies in PBS jobs, with dask-jobqueue's keywords. `cores` and `memory` are needed."""

    _kind = "pbs"


class SGECluster(_ResourceSpecCluster):
    """Nannies in Grid Engine jobs, with dask-jobqueue's keywords, such as `cores` and `memory`."""

    _kind = "sge"


class HTCondorCluster(_BatchCluster):
    """Nannies in HTCondor jobs, with dask-jobqueue's keywords, such as `cores` and `memory`."""

    _kind = "htcondor"
    _fixed: ClassVar[Mapping[str, Any]] = {}

    def _translate(self, given: dict[str, Any]) -> dict[str, Any]:
        lines = _directives(given, takes_pairs=True)
        if disk := given.pop("disk", None):
            lines.insert(0, f"request_disk = {math.ceil(_options.size('disk', disk) / 1024)}")
        submit, cancel = (
            _texts(name, given.pop(name, []))
            for name in ("submit_command_extra", "cancel_command_extra")
        )
        if submit != cancel:
            raise InvalidRequest(
                "Roost also asks HTCondor about its jobs, so give the words that all its commands "
                "need, such as -name, as command_options"
            )
        return {"command_options": submit, **given, "job_extra_directives": lines}


class KubeCluster(PoolCluster):
    """A nanny in each of some Kubernetes pods, which must be able to reach this host.

    `cores` and `memory` are needed, and an `image` that has Roost and this version of Python.
    `pod_template` is a pod's manifest, as a path or a dict, whose container `nanny` Roost fills in.
    """

    _kind = "kubernetes"

    def __init__(
        self, n_workers: int = 0, *, env: Mapping[str, str] | None = None, **options: Any
    ) -> None:
        if env and options.get("pod_template"):
            raise InvalidRequest("with a pod_template, put the variables into that")
        if env:
            variables = [{"name": name, "value": str(value)} for name, value in env.items()]
            options["pod_template"] = {
                "spec": {
                    "automountServiceAccountToken": False,
                    "containers": [{"name": "nanny", "env": variables}],
                }
            }
        super().__init__({}, {"n_workers": n_workers, **options})


def _ssh_flags(connect_options: Mapping[str, Any]) -> list[str]:
    flags = {"username": "-l", "port": "-p", "client_keys": "-i", "config": "-F"}
    words = []
    for name, value in connect_options.items():
        if name == "known_hosts" and value is None:
            continue  # Keys are still checked, and ssh names a host that fails the check.
        if name == "known_hosts":
            words += ["-o", f'UserKnownHostsFile="{value}"']
        elif name in flags:
            for each in value if isinstance(value, list | tuple) else [value]:
                words += [flags[name], str(each)]
        else:
            raise _options.unknown(name, [*flags, "known_hosts"], "connect_options")
    return words


def _of_workers(worker_options: Mapping[str, Any]) -> dict[str, Any]:
    """Convert Dask's `worker_options`, which are for one worker, to keywords for a whole host."""
    keys = dict(worker_options)
    if keys.keys() & {"n_workers", "nthreads"}:
        keys["processes"] = keys.pop("n_workers", 1) * keys.pop("nthreads", 1)
    if (limit := keys.pop("memory_limit", "auto")) and limit != "auto":
        keys["extra"] = ["--memory", _options.size("memory_limit", limit)]
    return keys


class SSHCluster(PoolCluster):
    """A nanny on each of the hosts, by way of `ssh`. The scheduler runs here."""

    _kind = "ssh"

    def __init__(
        self,
        hosts: Iterable[str],
        connect_options: Mapping[str, Any] | None = None,
        worker_options: Mapping[str, Any] | None = None,
        scheduler_options: Mapping[str, Any] | None = None,
        *,
        ssh_options: Iterable[str] = (),
        remote_python: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(connect_options, Mapping | None):
            raise InvalidRequest("connect_options is for all hosts; ~/.ssh/config can set each")
        if isinstance(remote_python, list | tuple):
            raise InvalidRequest("remote_python is one path for all hosts")
        fixed = {
            "hosts": [hosts] if isinstance(hosts, str) else list(hosts),
            "ssh_options": [
                *_texts("ssh_options", ssh_options),
                *_ssh_flags(connect_options or {}),
            ],
        }
        given = {"python": remote_python, "scheduler_options": scheduler_options}
        super().__init__(fixed, given | _of_workers(worker_options or {}) | options)
