"""The roost command, which is an executable inside the package."""

import os
import signal
import sys


def command_path() -> str:
    return os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin", "roost")  # noqa: PTH100, PTH118, PTH120


def main() -> None:
    # Python ignores these two, and a program that it executes would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    if sys.argv[1:2] == ["fl"]:  # A Flower app runs in the Python that has this command.
        os.environ.setdefault("ROOST_PYTHON", sys.executable)
    os.execv(command_path(), ["roost", *sys.argv[1:]])


if __name__ == "__main__":
    main()
