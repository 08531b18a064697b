import contextlib
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from watching import ROOST, Page, open_browser

import roost

# A script's `&` makes SIGINT ignored, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="module")
def client():
    """A local cluster of two workers, which the tests of one file share."""
    with roost.Client(n_workers=2, memory_limit="1GiB") as made:
        yield made


class Hosts:
    """A scheduler on loopback, and nannies that each have a folder of their own."""

    def __init__(self, folder, *scheduler_flags):
        self.folder = folder
        self.file = str(folder / "cluster.json")
        self.processes = {}
        self.start("scheduler", ["scheduler", *scheduler_flags], {})

    def start(self, name, arguments, variables):
        home = self.folder / name
        home.mkdir(exist_ok=True)
        with (home / "log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                [ROOST, *arguments, "--cluster", self.file],
                cwd=home,
                env=os.environ | {"TMPDIR": str(home)} | variables,
                stderr=log,
            )

    def add_nanny(self, name, *flags, workers=1, **variables):
        self.start(name, ["nanny", "--name", name, "--workers", str(workers), *flags], variables)

    def kill(self, name):
        self.processes[name].kill()
        self.processes[name].wait()

    def close(self):
        for process in reversed(self.processes.values()):
            process.send_signal(2)
        for process in self.processes.values():
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()
                raise


@pytest.fixture
def make_hosts(tmp_path):
    """Starts a scheduler with the given flags and no nanny."""
    with contextlib.ExitStack() as stack:
        yield lambda *flags: stack.enter_context(contextlib.closing(Hosts(tmp_path, *flags)))


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    """A scheduler and the nannies `a` and `b`, with one worker each."""
    with contextlib.closing(Hosts(tmp_path_factory.mktemp("hosts"))) as made:
        made.add_nanny("a")
        made.add_nanny("b")
        yield made


@pytest.fixture(scope="module")
def hosts_client(hosts):
    with roost.Client(hosts.file, set_as_default=False) as made:
        made.wait_for_workers(2, timeout=120)
        yield made


@pytest.fixture
def script(tmp_path):
    """Runs a program in a new interpreter, expects the exit status, and gives what it printed."""

    def run(source, *arguments, status=0):
        path = tmp_path / "main.py"
        path.write_text(textwrap.dedent(source))
        ended = subprocess.run(
            [sys.executable, path, *arguments],
            capture_output=True,
            text=True,
            timeout=200,
            check=False,
        )
        assert ended.returncode == status, ended.stdout + ended.stderr
        return ended

    return run


@pytest.fixture(scope="module")
def browser():
    with open_browser() as made:
        yield made


@pytest.fixture
def page(browser):
    browser.get("about:blank")
    browser.get_log("browser")
    return Page(browser)


@pytest.fixture
def in_site(tmp_path):
    """Runs a program in a site of its own, after starting the named servers there."""
    site = Path(__file__).parents[1] / "scenarios/pools/site.sh"
    servers = Path(os.environ.get("ROOST_BUILD_DIR", "build/release")).absolute() / "servers"
    enter = [site, "enter", servers]
    if subprocess.run([*enter, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("needs root, namespaces, and the servers that tools/test unpacks")

    def run(source, *names):
        (tmp_path / "main.py").write_text(textwrap.dedent(source))
        starts = "".join(f'"$0" {name} && ' for name in names)
        ended = subprocess.run(
            [*enter, "bash", "-c", starts + '"$1" main.py', site, sys.executable],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=250,
            check=False,
        )
        assert ended.returncode == 0, ended.stdout + ended.stderr
        return ended.stdout.split()

    return run


@pytest.fixture
def world(tmp_path):
    from federation import Federation

    with Federation(tmp_path) as federation:
        yield federation
