"""Each way to install gives the package and the command outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import roost

CHECKOUT = Path(__file__).resolve().parents[2]
# With the flags of tools/test, so that ccache has most of the build already.
AS_TESTED = "--config-settings=cmake.define.ROOST_WARNINGS_AS_ERRORS=ON"
PROGRAM = """
import pathlib, roost
package = pathlib.Path(roost.__file__).parent
assert (package / "py.typed").exists() and (package / "_core" / "__init__.pyi").exists()
with roost.Client(n_workers=1) as client:
    print(client.submit(lambda: open("/proc/self/maps").read()).result())
"""


def run(*command, cwd):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
    ended = subprocess.run(
        command, cwd=cwd, env=variables, capture_output=True, text=True, check=False
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def install_and_use(folder, *what):
    """Give the files that a worker has mapped."""
    run(sys.executable, "-m", "venv", "venv", cwd=folder)
    run("venv/bin/pip", "install", *what, cwd=folder)
    assert run("venv/bin/roost", "run", "--", "echo", "hello", cwd=folder) == "hello\n"
    mapped = run("venv/bin/python", "-c", PROGRAM, cwd=folder)
    assert str(folder / "venv") in mapped
    assert str(CHECKOUT / "build" / "release") not in mapped
    return mapped


@pytest.mark.slow
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("source", [str(CHECKOUT), f"git+file://{CHECKOUT}"], ids=["path", "git"])
def test_pip_installs_from_source(tmp_path, source):
    install_and_use(tmp_path, AS_TESTED, source)


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_a_repaired_wheel_holds_its_libraries(tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", AS_TESTED, CHECKOUT, cwd=tmp_path)
    run("auditwheel", "repair", *tmp_path.glob("*.whl"), cwd=tmp_path)
    mapped = install_and_use(tmp_path, *tmp_path.glob("wheelhouse/*.whl"))
    [command] = tmp_path.glob("venv/lib/*/site-packages/roost/bin/roost")
    for line in (*mapped.splitlines(), *run("ldd", command, cwd=tmp_path).splitlines()):
        assert "roost.libs" in line or not ("libcaf" in line or "libcapnp" in line)
    assert "libcaf" in mapped


def test_a_missing_build_dependency_is_named_with_its_command(tmp_path):
    without_headers = [
        f"-DCMAKE_FIND_ROOT_PATH={tmp_path}",
        "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY",
    ]
    ended = subprocess.run(
        ["cmake", "-G", "Ninja", "-S", CHECKOUT, "-B", tmp_path, *without_headers],
        capture_output=True,
        text=True,
        check=False,
    )
    assert ended.returncode != 0
    named = ended.stderr.partition("sudo apt-get install ")[2].splitlines()[0].split()
    listed = (CHECKOUT / "tools/setup/packages.sh").read_text().partition("product_packages=(")[2]
    assert set(named) == {
        each for each in listed.partition(")")[0].split() if each.endswith("-dev")
    }


def test_a_copy_for_another_python_names_both_versions(tmp_path):
    without_binaries = shutil.ignore_patterns("bin", "*.so")
    shutil.copytree(Path(roost.__file__).parent, tmp_path / "roost", ignore=without_binaries)
    (tmp_path / "roost/_core.cpython-39-x86_64-linux-gnu.so").touch()
    ended = subprocess.run(
        [sys.executable, "-c", "import roost"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert f"for Python 3.9, and this is Python 3.{sys.version_info.minor};" in ended.stderr
