"""What an open dashboard costs: no-op tasks a second from Python, with and without a watcher.

Closed and open rounds alternate on one local cluster of two workers. `requests` asks for all that
every view asks for, each second, as from browsers on other machines. `chromium` has the first
screen open on this machine, where the browser also competes with the workers for the cores.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from statistics import median

import roost

TARGET = 0.95
VIEWS = "overview stream memory studies logs?tail=200"
POLL = """
import http.client, sys, time, urllib.parse
link = urllib.parse.urlsplit(sys.argv[1])
print(flush=True)
while True:
    for view in sys.argv[2].split():
        server = http.client.HTTPConnection(link.netloc)
        server.request("GET", f"/api/{view}{'&' if '?' in view else '?'}{link.query}")
        answer = server.getresponse()
        assert answer.status == 200 and answer.read()
    time.sleep(1)
"""
BROWSER_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --no-proxy-server --disable-sync "
    "--disable-background-networking --disable-component-update"
)
BROWSER_START_S = 4


def noop(x: int) -> int:
    return x


def throughput(client: roost.Client, batch: int, seconds: float) -> float:
    start, done = time.monotonic(), 0
    while time.monotonic() < start + seconds:
        done += len(client.gather(client.map(noop, range(batch))))
    return done / (time.monotonic() - start)


@contextmanager
def stopped_after(process: "subprocess.Popen[bytes]") -> Iterator[None]:
    with process:
        try:
            yield
            if process.poll() is not None:
                sys.exit("the watcher ended early")
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def requests(link: str) -> Iterator[None]:
    command = [sys.executable, "-c", POLL, link, VIEWS]
    poller = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
    with stopped_after(poller):
        if poller.stdout:
            poller.stdout.readline()
        yield


@contextmanager
def chromium(link: str) -> Iterator[None]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = ["chromium", *BROWSER_FLAGS.split(), f"--user-data-dir={profile}", link]
        command.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        command += ["--no-sandbox"] if os.geteuid() == 0 else []
        with stopped_after(
            subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True)
        ):
            time.sleep(BROWSER_START_S)
            yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=20_000, help="tasks submitted at once")
    parser.add_argument("--seconds", type=float, default=3, help="the length of a round")
    parser.add_argument("--repeat", type=int, default=5, help="pairs of rounds for each watcher")
    parser.add_argument("--json", action="store_true", help="print every round")
    options = parser.parse_args()

    watchers: dict[str, Callable[[str], AbstractContextManager[None]]] = {"requests": requests}
    if shutil.which("chromium"):
        watchers["chromium"] = chromium
    runs: dict[str, dict[str, list[float]]] = {x: {"closed": [], "open": []} for x in watchers}
    with roost.Client(n_workers=2) as client:
        throughput(client, options.batch, options.seconds)
        for name, watcher in list(watchers.items()) * options.repeat:
            runs[name]["closed"].append(throughput(client, options.batch, options.seconds))
            with watcher(client.dashboard_link):
                runs[name]["open"].append(throughput(client, options.batch, options.seconds))

    if options.json:
        print(json.dumps({"unit": "tasks/s", "target": TARGET, "runs": runs}))
        return
    print(f"{'watcher':10}{'open, tasks/s':>15}{'closed':>10}{'ratio':>8}  target")
    for name, rounds in runs.items():
        watched, alone = median(rounds["open"]), median(rounds["closed"])
        verdict = "met" if watched / alone >= TARGET else "missed"
        print(f"{name:10}{watched:15,.0f}{alone:10,.0f}{watched / alone:8.3f}  {TARGET}: {verdict}")


if __name__ == "__main__":
    main()
