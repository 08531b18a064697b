"""Environments, built by uv from wheels that the tests make, so with no network."""

import hashlib
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support import eventually

import roost
from roost._environments import building

SHAPES = {
    "1.0": "class Square: pass\nMade = Square",
    "2.0": "class Rectangle: pass\nMade = Rectangle",
}


@pytest.fixture(scope="module", autouse=True)
def offline(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UV_OFFLINE", "1")
        patch.setenv("UV_CACHE_DIR", str(tmp_path_factory.mktemp("uv")))
        yield


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    for version, code in SHAPES.items():
        with zipfile.ZipFile(folder / f"shapes-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr("shapes.py", f"__version__ = {version!r}\n{code}")
            facts = f"shapes-{version}.dist-info"
            wheel.writestr(
                f"{facts}/METADATA", f"Metadata-Version: 2.1\nName: shapes\nVersion: {version}\n"
            )
            wheel.writestr(
                f"{facts}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
            )
            wheel.writestr(f"{facts}/RECORD", "")
    return folder


@pytest.fixture(scope="module")
def with_shapes(wheels):
    return lambda version: ["--no-index", f"--find-links {wheels}", f"shapes=={version}"]


@pytest.fixture(scope="module")
def client(offline, tmp_path_factory):
    with roost.Client(n_workers=2, local_directory=tmp_path_factory.mktemp("local")) as made:
        yield made


def version():
    import shapes

    return shapes.__version__


version.__module__ = "__main__"  # So it is sent by value: no environment here has pytest.


def test_tasks_of_one_client_have_different_packages(client, with_shapes):
    old, new = (client.options(environment=with_shapes(each)) for each in SHAPES)
    assert client.gather([old.submit(version), new.submit(version)]) == ["1.0", "2.0"]
    assert isinstance(client.submit(version).exception(), ModuleNotFoundError)
    assert isinstance(old.submit(lambda: __import__("joblib")).exception(), ModuleNotFoundError)
    assert old.submit(lambda: roost.get_client().submit(version).result()).result() == "1.0"


def test_a_requirements_file_and_a_uv_project_are_environments(
    client, wheels, with_shapes, tmp_path
):
    listed = tmp_path / "requirements.txt"
    listed.write_bytes("\r\n".join(["\ufeff# Saved on Windows", *with_shapes("2.0")]).encode())
    assert client.options(environment=listed).submit(version).result() == "2.0"

    project = tmp_path / "project"
    (project / "src").mkdir(parents=True)
    (project / "src/own_code.py").write_text("from shapes import __version__ as uses")
    (project / "pyproject.toml").write_text(
        f'[project]\nname = "own"\nversion = "1"\nrequires-python = ">=3.10"\n'
        f'dependencies = ["shapes<2"]\n[tool.uv]\nno-index = true\nfind-links = ["{wheels}"]\n'
    )
    with pytest.raises(roost.EnvironmentFailed, match="uv lock"):
        client.options(environment=project)
    subprocess.run(
        [sys.executable, "-m", "uv", "lock", "-p", sys.executable], cwd=project, check=True
    )
    there = client.options(environment=project)
    assert there.submit(lambda: __import__("own_code").uses).result() == "1.0"


def test_a_folder_is_shipped_as_it_was_without_what_is_hidden_or_excluded(hosts_client, tmp_path):
    for name in ("settings.txt", ".env", "big.bin"):
        (tmp_path / name).write_text("first")
    there = hosts_client.options(environment=roost.Environment(folder=tmp_path, exclude="*.bin"))
    (tmp_path / "settings.txt").write_text("second")
    found = there.run(lambda: {x.name: x.read_text() for x in Path().iterdir()})
    assert list(found.values()) == [{"settings.txt": "first"}] * 2


def test_each_host_builds_once_and_forks_its_workers(make_hosts, with_shapes):
    hosts = make_hosts()
    hosts.add_nanny("a", workers=2)

    def venvs():
        return {
            x: x.stat().st_ino for x in (hosts.folder / "a").glob("roost-env*/*/venv/pyvenv.cfg")
        }

    seen = []
    for _ in range(2):
        with roost.Client(hosts.file, environment=with_shapes("1.0")) as client:
            client.wait_for_workers(2)
            assert set(client.run(version).values()) == {"1.0"}
            # Forks share the addresses that their template was given at random.
            assert len(set(client.run(lambda: id(sys)).values())) == 1
        seen.append(venvs())
    assert len(seen[0]) == 1
    assert seen[0] == seen[1]


def test_a_detached_actor_starts_on_a_new_host_after_its_client_has_left(make_hosts, with_shapes):
    class Reporter:
        def report(self):
            return version()

    hosts = make_hosts()
    with roost.Client(hosts.file, environment=with_shapes("2.0")) as first:
        first.options(name="reporter").spawn(Reporter)
    hosts.add_nanny("late")
    with roost.Client(hosts.file) as second:
        assert second.lookup("reporter").report().result() == "2.0"


def test_what_cannot_be_resolved_or_installed_fails_in_uvs_words(
    client, wheels, with_shapes, tmp_path
):
    with pytest.raises(roost.EnvironmentFailed, match=r"(?s)uv said.*shapes==3\.0"):
        client.options(environment=with_shapes("3.0"))
    copy = tmp_path / "shapes-1.0-py3-none-any.whl"
    copy.write_bytes((wheels / copy.name).read_bytes())
    there = client.options(environment=["--no-index", f"--find-links {tmp_path}", "shapes"])
    copy.unlink()
    failure = there.submit(version).exception()
    assert isinstance(failure, roost.EnvironmentFailed)
    assert "uv said" in str(failure)
    assert client.submit(int).result() == 0


def test_explain_shows_a_build_and_other_tasks_go_on(make_hosts, with_shapes, tmp_path):
    hosts = make_hosts()
    hosts.add_nanny("a", workers=2)
    environment = roost.Environment(with_shapes("1.0"))
    cache = hosts.folder / "a" / f"roost-environments-v1-{os.geteuid()}"
    cache.mkdir(0o700)
    with roost.Client(hosts.file) as client:
        # As if another nanny were building it.
        with building._locked(cache / building.packages_name(environment.lock.contents)):
            waiting = client.options(environment=environment).submit(version)
            eventually(lambda: "building with uv" in client.explain(waiting)["reason"])
            assert client.submit(int).result() == 0
        assert waiting.result() == "1.0"


def test_a_pickle_that_another_version_cannot_read_names_both(client, with_shapes):
    old, new = (client.options(environment=with_shapes(each)) for each in SHAPES)
    failure = new.submit(repr, old.submit(lambda: __import__("shapes").Made())).exception()
    assert isinstance(failure, roost.SerializationFailed)
    assert "shapes 1.0 wrote it, and this process has shapes 2.0" in str(failure)


def test_the_cache_is_bounded_spares_what_is_in_use_and_mends_itself(tmp_path):
    def build(number):
        with zipfile.ZipFile(tmp_path / "archive", "w") as archive:
            archive.writestr(zipfile.ZipInfo("folder/"), "")
            archive.writestr(zipfile.ZipInfo("folder/file"), str(number))
        folder = Path(building.build(tmp_path / "archive", tmp_path / "cache")[1])
        os.utime(folder.parent, (number, number))
        return folder

    used = build(0)
    with subprocess.Popen([sys.executable, "-c", "input()", used], stdin=subprocess.PIPE) as user:
        folders = [build(each) for each in range(1, 13)]
        user.communicate(b"\n")
    assert [each.exists() for each in (used, *folders)] == [True] + [False] * 4 + [True] * 8
    folders[-1].chmod(0o700)
    (folders[-1] / "file").unlink()
    assert (build(12) / "file").exists()
    (folders[-1] / "file").chmod(0o600)
    (folders[-1] / "file").write_text("changed")
    assert (build(12) / "file").read_text() == "12"


@pytest.mark.parametrize("wrong", [3, "numpy", [3], {"pip": []}])
def test_what_is_no_environment_is_refused(client, wrong):
    with pytest.raises(roost.InvalidRequest):
        client.options(environment=wrong)


def test_pure_calls_under_other_packages_or_variables_share_no_result(client, with_shapes):
    views = [client.options(environment=with_shapes(each)) for each in SHAPES]
    assert client.gather([x.submit(version, pure=True) for x in views]) == ["1.0", "2.0"]
    views = [client.options(env={"MODE": each}) for each in "ab"]
    assert client.gather([x.submit(os.getenv, "MODE", pure=True) for x in views]) == ["a", "b"]


def test_the_environments_modules_come_before_the_clients(script, tmp_path, with_shapes):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/own.py").write_text("value = 'shipped'")
    (tmp_path / "shapes.py").write_text("__version__ = 'checkout'")
    said = script(f"""
        import pathlib, sys, roost, shapes
        app = pathlib.Path(__file__).parent / "app"
        sys.path.insert(0, str(app))
        environment = roost.Environment({with_shapes("1.0")}, app)
        (app / "own.py").write_text("value = 'edited later'")
        with roost.Client(n_workers=1, local_directory=app.parent, environment=environment) as c:
            print(c.submit(lambda: (__import__("own").value, shapes.__version__)).result())
    """)
    assert said.stdout == "('shipped', '1.0')\n"


def test_a_local_wheel_is_installed_as_it_is_now(client, wheels, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wheel = shutil.copy(wheels / "shapes-1.0-py3-none-any.whl", ".")
    assert client.options(environment=[wheel]).submit(version).result() == "1.0"
    with zipfile.ZipFile(wheel, "a") as rebuilt:
        rebuilt.writestr("added.py", "answer = 42")
    again = client.options(environment=[wheel])
    assert again.submit(lambda: __import__("added").answer).result() == 42


def test_an_environment_needs_no_home_folder(with_shapes, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/proc/no-home")  # Not even root can make it.
    monkeypatch.delenv("UV_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    unresolved = [*with_shapes("1.0"), "shapes<9"]
    with roost.Client(n_workers=1, local_directory=tmp_path) as client:
        assert client.options(environment=unresolved).submit(version).result() == "1.0"


def test_the_hashes_of_requirements_are_checked(client, wheels, with_shapes, tmp_path):
    def with_hash(digest):
        return [*with_shapes("1.0")[:2], f"shapes==1.0 --hash=sha256:{digest}"]

    right = hashlib.sha256((wheels / "shapes-1.0-py3-none-any.whl").read_bytes()).hexdigest()
    assert client.options(environment=with_hash(right)).submit(version).result() == "1.0"
    (tmp_path / "locked.txt").write_text("\n".join(with_hash("0" * 64)), "utf-16")
    failure = client.options(environment=tmp_path / "locked.txt").submit(version).exception()
    assert "Hash mismatch" in str(failure)
    (tmp_path / "outer.txt").write_text("-r locked.txt")
    with pytest.raises(roost.InvalidRequest, match="has hashes"):
        client.options(environment=tmp_path / "outer.txt")


@pytest.mark.parametrize(
    ("pattern", "left"),
    [
        ("a.log", ""),
        ("**/*.log", ""),
        ("/a.log", "in/a.log"),
        ("./a.log", "in/a.log"),
        ("in/", "a.log"),
    ],
)
def test_exclude_takes_the_patterns_of_gitignore(client, tmp_path, pattern, left):
    (tmp_path / "in").mkdir()
    for name in ("a.log", "in/a.log"):
        (tmp_path / name).touch()
    there = client.options(environment=roost.Environment(folder=tmp_path, exclude=[pattern]))
    assert there.submit(lambda: " ".join(map(str, Path().rglob("*.log")))).result() == left
