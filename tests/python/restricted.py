"""Usage: restricted.py old-kernel|sandbox COMMAND...

Runs the command with some system calls of x86-64 made to fail, by a seccomp filter.
"""

import ctypes
import errno
import os
import struct
import sys

LAST_OF_LINUX_4_18 = 334
#: ptrace, process_vm_readv, kcmp, copy_file_range, statx, pidfd_open and close_range.
REFUSED_BY_SANDBOXES = (101, 310, 312, 326, 332, 434, 436)
LOAD_NUMBER, JUMP_IF_EQUAL, JUMP_IF_GREATER, RETURN = 0x20, 0x15, 0x25, 0x06
ALLOW, FAIL_WITH = 0x7FFF0000, 0x50000
PR_SET_NO_NEW_PRIVS, PR_SET_SECCOMP, MODE_FILTER = 38, 22, 2


def restrict(kind):
    rules = {
        "old-kernel": [(JUMP_IF_GREATER, LAST_OF_LINUX_4_18, errno.ENOSYS)],
        "sandbox": [(JUMP_IF_EQUAL, each, errno.EPERM) for each in REFUSED_BY_SANDBOXES],
    }[kind]
    steps = [(LOAD_NUMBER, 0, 0, 0)]
    for jump, number, error in rules:
        steps += [(jump, 0, 1, number), (RETURN, 0, 0, FAIL_WITH | error)]
    steps.append((RETURN, 0, 0, ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    libc = ctypes.CDLL(None)
    assert libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
    assert libc.prctl(PR_SET_SECCOMP, MODE_FILTER, program, 0, 0) == 0
    assert libc.syscall(434, os.getpid(), 0) == -1


if __name__ == "__main__":
    restrict(sys.argv[1])
    os.execvp(sys.argv[2], sys.argv[2:])
