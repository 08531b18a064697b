#!/usr/bin/env python3
"""A stand-in for LSF's bsub, bjobs and bkill, by the name of the link to it.

It keeps each job in a folder under LSF_ENVDIR, and runs it on this host. LSF_UNIT_FOR_LIMITS is
the site's unit, and jobs stay pending while LSF_ENVDIR holds a file named `closed`.
"""

import contextlib
import json
import math
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

HOME = Path(os.environ["LSF_ENVDIR"])
UNITS = {"KB": 1 << 10, "MB": 1 << 20, "GB": 1 << 30}
RUNNER = """
trap '' INT
while [ -e ../closed ] && [ ! -e killed ]; do [ -d "$PWD" ] || exit; sleep 0.1; done
[ -e killed ] || { touch started; env --default-signal bash script >>"$0" 2>&1; }
echo $? >status.new && mv status.new status
"""


def refuse(why):
    print(f"{why}. Job not submitted.", file=sys.stderr)
    sys.exit(255)


def granted(amount, default_unit):
    """The bytes of an amount, which LSF keeps as a whole number of the site's unit."""
    site = UNITS[os.environ.get("LSF_UNIT_FOR_LIMITS", default_unit)]
    number, unit = re.fullmatch(r"(\d+)([KMG]B)?", amount).groups()
    return math.ceil(int(number) * UNITS.get(unit, site) / site) * site


def bsub():
    script = sys.stdin.read()
    words = shlex.split(" ".join(re.findall(r"^#BSUB (.*)", script, re.MULTILINE)))
    pairs = list(zip(words[::2], words[1::2], strict=True))
    options = dict(pairs)
    wishes = " ".join(value for option, value in pairs if option == "-R")
    reserved = re.findall(r"rusage\[[^]]*?mem=(\w+)", wishes)
    if options.get("-q", "normal") != "normal":
        refuse(f"{options['-q']}: No such queue")
    if len(reserved) > 1:
        refuse("Error near 'mem': duplicate resource")
    hours, _, minutes = options.get("-W", "0").rpartition(":")
    number = 101 + len(list(HOME.glob("1*")))
    folder = HOME / str(number)
    folder.mkdir()
    (folder / "script").write_text(script)
    gpus = int(options.get("-gpu", "num=0").removeprefix("num="))
    runner = subprocess.Popen(
        ["bash", "-c", RUNNER, options["-o"]],
        cwd=folder,
        env=os.environ
        | {
            "LSB_JOBID": str(number),
            "CUDA_VISIBLE_DEVICES": ",".join(map(str, range(gpus))),
            "TMPDIR": str(folder),
        },
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    facts = {
        "name": options["-J"],
        "group": runner.pid,
        "limit_bytes": granted(options["-M"], "KB"),
        "reserved_bytes": granted(reserved[0], "MB"),
        "minutes": int(hours or 0) * 60 + int(minutes),
    }
    (folder / "facts.new").write_text(json.dumps(facts))
    (folder / "facts.new").rename(folder / "facts")
    print("Project 4711 has 12 hours left")
    print(f"Job <{number}> is submitted to default queue <normal>.")


def bjobs():
    *fields, delimiter = sys.argv[sys.argv.index("-o") + 1].split()
    jobs = sorted(path.parent for path in HOME.glob("1*/facts"))
    if not jobs:
        print("No job found", file=sys.stderr)
        sys.exit(255)
    for folder in jobs:
        row = dict.fromkeys(
            ["estimated_start_time", "exit_code", "exit_reason", "pend_reason"], "-"
        )
        row |= {"jobid": folder.name, "stat": "RUN"}
        row["job_name"] = json.loads((folder / "facts").read_text())["name"]
        if (folder / "status").exists():
            status = (folder / "status").read_text().strip()
            row |= {"stat": "DONE"} if status == "0" else {"stat": "EXIT", "exit_code": status}
        elif not (folder / "started").exists():
            row |= {"stat": "PEND", "pend_reason": "The queue is inactivated by the administrator;"}
            row["estimated_start_time"] = "Jan  2 03:04"
        print(delimiter[-2].join(row[field] for field in fields))


def bkill():
    for number in sys.argv[1:]:
        (HOME / number / "killed").touch()
        if (HOME / number / "started").exists() and not (HOME / number / "status").exists():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(json.loads((HOME / number / "facts").read_text())["group"], signal.SIGINT)
        print(f"Job <{number}> is being terminated")


{"bsub": bsub, "bjobs": bjobs, "bkill": bkill}[Path(sys.argv[0]).name]()
