"""Roost on a kernel that lacks late system calls, and in a sandbox that refuses some."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
from support import eventually, is_gone
from watching import ROOST

HERE = Path(__file__).parent
pytestmark = [
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the filter has x86-64's numbers"),
    pytest.mark.parametrize("kind", ["old-kernel", "sandbox"]),
]


def run(kind, *command, **options):
    return subprocess.run(
        [sys.executable, HERE / "restricted.py", kind, *command],
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        **options,
    ).stdout


def test_each_fault_has_its_own_blame(kind):
    assert run(kind, sys.executable, HERE / "fixtures/main_job.py") == "all as promised\n"


def test_a_command_inherits_no_descriptor(kind):
    script = "for n in $(seq 0 99); do [ ! -e /proc/$$/fd/$n ] || echo $n; done"
    with Path(os.devnull).open() as stray:
        listed = run(kind, ROOST, "run", "--", "sh", "-c", script, pass_fds=[stray.fileno()])
    assert listed.split() == ["0", "1", "2"]


def test_a_local_cluster_ends_with_its_killed_client_although_a_fork_lives_on(kind, tmp_path):
    program = """
import os, roost, sys
client = roost.Client(n_workers=1)
with open(sys.argv[1], "w") as file:
    file.write(str(client.submit(os.getpid).result()))
if os.fork() == 0:
    sys.stdin.read()
os._exit(0)
"""
    command = [HERE / "restricted.py", kind, sys.executable, "-c", program, tmp_path / "worker"]
    with subprocess.Popen([sys.executable, *command], stdin=subprocess.PIPE) as client:
        client.wait()
        eventually(lambda: is_gone(int((tmp_path / "worker").read_text())))
