"""The settings files that Python reads, with each of their values spoilt in every way in turn.

A file is then accepted, or refused with `InvalidRequest`. Libraries parse their syntax.
"""

import contextlib
import copy

import pytest

import roost

pytestmark = pytest.mark.slow

ABSENT = object()
WRONG_VALUES = [ABSENT, "", "x y", "\0", -1, 1.5, True, [], [1], [{}], {}, {"x": {}}]


def places_in(document, above=()):
    for key, value in document.items():
        yield (*above, key)
        if isinstance(value, dict):
            yield from places_in(value, (*above, key))


def spoilt_copies(sound):
    for *above, key in places_in(sound):
        for wrong in WRONG_VALUES:
            table = spoilt = copy.deepcopy(sound)
            for each in above:
                table = table[each]
            table[key] = wrong
            if wrong is ABSENT:
                del table[key]
            yield f"{'.'.join([*above, key])} = {wrong!r}", spoilt


def assert_refusals_are_typed(sound, use):
    use(sound)
    failures = []
    for change, spoilt in spoilt_copies(sound):
        try:
            use(spoilt)
        except roost.InvalidRequest:
            pass
        except Exception as fault:
            failures.append(f"{change}: {fault!r}")
    assert not failures, "\n".join(failures)


def test_dasks_jobqueue_settings(tmp_path, monkeypatch):
    import dask.config

    monkeypatch.chdir(tmp_path)
    settings = {
        "name": "dask-worker",
        "cores": 2,
        "processes": 1,
        "memory": "1GB",
        "walltime": "00:30",
        "queue": "main",
        "interface": "lo",
        "python": "python3",
        "shebang": "#!/bin/bash",
        "death-timeout": 60,
        "local-directory": "$TMPDIR",
        "log-directory": "logs",
        "job-extra-directives": ["--exclusive"],
        "job-script-prologue": ["true"],
        "job-cpu": 2,
        "job-mem": "2G",
        "scheduler-options": {"host": "127.0.0.1", "port": 0, "contact_address": "127.0.0.1:9"},
    }

    class StopError(Exception):
        """Its scheduler is about to start. tests/fuzz has the file that it would get."""

    def stop(*_):
        raise StopError

    monkeypatch.setattr("roost.pools.PoolProcess", stop)

    def use(document):
        monkeypatch.setitem(dask.config.config, "jobqueue", document.get("jobqueue"))
        with contextlib.suppress(StopError):
            roost.SLURMCluster()

    assert_refusals_are_typed({"jobqueue": {"slurm": settings}}, use)


def test_a_flower_apps_pyproject(tmp_path):
    import tomli_w

    from roost.fl.flower.project import Project

    app = {
        "publisher": "roost",
        "components": {"serverapp": "a:server", "clientapp": "a:client"},
        "config": {"rounds": 2, "optimiser": {"rate": 0.5}},
    }
    federations = {"default": "local", "local": {"options": {"num-supernodes": 3}}}

    def use(document):
        (tmp_path / "pyproject.toml").write_text(tomli_w.dumps(document))
        project = Project(str(tmp_path))
        project.reference("serverapp")
        project.reference("clientapp")
        project.run_config({"rounds": 3})
        assert project.simulated_nodes() >= 1

    sound = {
        "project": {"name": "a", "version": "1.0.0"},
        "tool": {"flwr": {"app": app, "federations": federations}},
    }
    assert_refusals_are_typed(sound, use)
