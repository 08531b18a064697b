"""The wheel and the tarball of tools/build --wheel, on other systems and other Pythons."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
PORTABLE = CHECKOUT / "build/portable"
pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(3600),
    pytest.mark.skipif(not shutil.which("micromamba"), reason="the toolchain needs micromamba"),
]
OWN_PACKAGES = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "ROOST_BUILD_DIR")}
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="debootstrap needs root")


def run(*command, **options):
    ended = subprocess.run(
        command, env=OWN_PACKAGES, capture_output=True, text=True, check=False, **options
    )
    assert ended.returncode == 0, ended.stdout[-20000:] + ended.stderr[-5000:]
    return ended.stdout


@pytest.fixture(scope="module")
def dist():
    run(CHECKOUT / "tools/build", "--wheel", "3.10", "3.14")
    return CHECKOUT / "dist"


def debian_root(release):
    """Give a root folder with only Debian's essential packages: no compiler, and no Python."""
    root = CHECKOUT / "build" / f"debian-{release}"
    if not (root / "is-whole").exists():
        shutil.rmtree(root, ignore_errors=True)
        run("debootstrap", "--variant=minbase", release, root)
        (root / "is-whole").touch()
    return root


def run_inside(root, mounts, script, user="1000:1000", *namespaces):
    """Run a script there, where /proc hides other users' processes."""
    steps = [f"mount -t proc -o hidepid=2 proc {root}/proc", f"mount --rbind /dev {root}/dev"]
    steps.append(f"mount -t tmpfs tmpfs {root}/dev/shm")
    for outside, inside in mounts.items():
        steps += [f"mkdir -p {root}{inside}", f"mount --bind {outside} {root}{inside}"]
    steps.append(f"chroot --userspec={user} {root} sh -ec {shlex.quote(script)}")
    return run("unshare", "--mount", "--pid", "--fork", *namespaces, "sh", "-ec", "; ".join(steps))


@needs_root
@pytest.mark.parametrize(("release", "version"), [("bullseye", "3.10"), ("trixie", "3.14")])
def test_both_files_work_without_root_compiler_or_network(dist, tmp_path, release, version):
    tmp_path.chmod(0o777)
    python = PORTABLE / f"python-{version}"
    mounts = {
        dist: "/dist",
        python: python,
        Path(__file__).parent: "/tests",
        tmp_path: "/home/user",
    }
    script = f"""
        export HOME=/home/user PYTHONDONTWRITEBYTECODE=1; cd
        tar -xf /dist/roost-*.tar.gz
        roost-*/bin/roost run -- echo from the tarball
        {python}/bin/python -m venv venv
        venv/bin/pip install --quiet --no-index --find-links /dist roost
        venv/bin/roost run -- echo from the wheel
        grep -q Apache venv/lib/python*/site-packages/roost/licenses/openssl/*
        venv/bin/python /tests/restricted.py old-kernel venv/bin/python /tests/fixtures/main_job.py
    """
    said = run_inside(debian_root(release), mounts, script, "1000:1000", "--net")
    assert said == "from the tarball\nfrom the wheel\nall as promised\n"


@needs_root
def test_the_source_builds_on_debian_13(tmp_path):
    run("git", "clone", CHECKOUT, tmp_path / "roost")
    script = "cd /source/roost; tools/build; build/release/apps/roost/roost run -- echo built"
    assert run_inside(debian_root("trixie"), {tmp_path: "/source"}, script, "0:0") == "built\n"


@pytest.mark.parametrize("version", ["3.10", "3.14"])
def test_the_python_tests_pass_on_the_installed_wheel(dist, tmp_path, version):
    run(PORTABLE / f"python-{version}/bin/python", "-m", "venv", tmp_path)
    # Each Python gets the newest versions that it can have.
    wanted = re.findall(
        r"^[\w-]+", (CHECKOUT / "tools/setup/test-requirements.txt").read_text(), re.M
    )
    run(tmp_path / "bin/pip", "install", "--no-index", "--find-links", dist, "roost")
    run(tmp_path / "bin/pip", "install", *wanted)
    run(tmp_path / "bin/python", "-m", "pytest", "-m", "not slow", cwd=CHECKOUT)


def test_actionlint_accepts_the_workflow(tmp_path):
    source = ["--override-channels", "--channel", "conda-forge"]
    run("micromamba", "create", "--yes", "--prefix", tmp_path / "tools", *source, "actionlint")
    run(tmp_path / "tools/bin/actionlint", *CHECKOUT.glob(".github/workflows/*.yml"), cwd=CHECKOUT)
