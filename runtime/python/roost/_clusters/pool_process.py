"""Runs `roost up` as a child process, from a configuration file that it writes."""

from __future__ import annotations

import collections
import json
import logging
import os
import re
import subprocess
import threading
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from roost import errors
from roost.__main__ import command_path
from roost._clusters.temporary_folder import TemporaryFolder

_log = logging.getLogger("roost.pools")
_NO_CLUSTER = 3


def _toml(value: object) -> str:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, Iterable):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return str(value)


def _table(keys: Mapping[str, object]) -> str:
    return "".join(f"{key} = {_toml(value)}\n" for key, value in keys.items() if value is not None)


def _failure(status: int, printed: str) -> errors.Error:
    # Drop the position in pools.toml: the user gave keywords, and has never seen that file.
    text = re.sub(r"^roost: (\w+: )?(.*?pools\.toml:\d+: )?", "", printed.strip())
    kind = errors.SchedulerLost if status == _NO_CLUSTER else errors.InvalidRequest
    return kind(text or f"the roost command ended with status {status}")


class PoolProcess:
    """A scheduler with one pool. Its warnings, such as of a failed batch job, go to `logging`."""

    def __init__(
        self, parent: Path, cluster: Mapping[str, object], name: str, pool: Mapping[str, object]
    ) -> None:
        parent.mkdir(parents=True, exist_ok=True)
        self._folder = TemporaryFolder("cluster-", parent)
        self.cluster_file = str(self._folder.path / "cluster.json")
        self._owner = os.getpid()
        self._last_line: collections.deque[str] = collections.deque([""], maxlen=1)
        config = self._folder.path / "pools.toml"
        try:
            if isinstance(template := pool.get("pod_template"), Mapping):
                path = config.with_name("pod.json")
                path.write_text(json.dumps({"apiVersion": "v1", "kind": "Pod", **template}))
                pool = {**pool, "pod_template": path}
            config.write_text(f"{_table(cluster)}[pool.{_toml(name)}]\n{_table(pool)}", "utf-8")
            self.script = self.ask("up", str(config), "--dry-run")
            self._start(config)
        except BaseException:
            self._folder.delete()
            raise

    def _start(self, config: Path) -> None:
        self._process = subprocess.Popen(
            [command_path(), "up", config, "--owner", str(self._owner)],
            env=os.environ | {"ROOST_CLUSTER": self.cluster_file},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            errors="replace",
            start_new_session=True,
            # If this process is killed, the folder stays until the jobs are cancelled.
            pass_fds=[self._folder.pipe.fileno()],
        )
        self._listener = threading.Thread(target=self._listen, name="roost-pool", daemon=True)
        self._listener.start()
        while not Path(self.cluster_file).exists():
            if not self.is_running:
                self._listener.join()
                raise _failure(self._process.returncode, self._last_line[0])
            time.sleep(0.005)

    def _listen(self) -> None:
        assert self._process.stderr is not None
        with self._process.stderr as lines:
            for line in lines:
                self._last_line.append(line)
                _log.warning("%s", line.rstrip())

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def ask(self, *arguments: str) -> str:
        """Run a subcommand on this cluster, and give its output."""
        ended = subprocess.run(
            [command_path(), *arguments, "--cluster", self.cluster_file],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            check=False,
        )
        if ended.returncode != 0:
            raise _failure(ended.returncode, ended.stderr)
        return ended.stdout

    def close(self) -> None:
        """Wait until the jobs are cancelled. If some could not be, their logs stay."""
        if os.getpid() != self._owner:
            return
        self._process.terminate()
        status = self._process.wait()
        self._listener.join()
        if status != 0:
            self._folder.keep()
            raise _failure(status, self._last_line[0])
        self._folder.delete()
