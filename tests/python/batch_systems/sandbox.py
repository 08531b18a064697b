"""Usage: sandbox.py CGROUP COMMAND...

Runs a command as root of a new user namespace, with its own network, processes and mounts. What it
starts can reach no other host, cannot change this one, and ends with it.
"""

import ctypes
import os
import signal
import sys
from pathlib import Path

FIRST_ID = 100_000
CLONE_NEWUSER = 0x10000000


def enter(command):
    if ctypes.CDLL(None).unshare(CLONE_NEWUSER) != 0:
        sys.exit("this system has no user namespaces")
    os.kill(os.getpid(), signal.SIGSTOP)  # Until the parent has mapped the ids.
    os.setgroups([])
    os.setresgid(0, 0, 0)
    os.setresuid(0, 0, 0)
    spaces = ["--net", "--pid", "--mount", "--uts", "--ipc", "--cgroup"]
    guard = ["setpriv", "--pdeathsig", "KILL"]
    os.execvp(guard[0], [*guard, "unshare", *spaces, "--kill-child", "--mount-proc", *command])


def main(cgroup, *command):
    child = os.fork()
    if child == 0:
        enter(command)
    os.waitpid(child, os.WUNTRACED)
    for name in ("uid_map", "gid_map"):
        Path(f"/proc/{child}/{name}").write_text(f"0 {FIRST_ID} 65536")
    Path(cgroup, "cgroup.procs").write_text(str(child))
    os.kill(child, signal.SIGCONT)
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


if __name__ == "__main__":
    main(*sys.argv[1:])
