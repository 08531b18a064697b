"""A task's traceback, as the standard library, pytest, IPython and Jupyter show it."""

import gc
import json
import pickle
import re
import subprocess
import sys
import traceback
import weakref

import pytest

from roost._values import exceptions

MODULE = """\
def divide(x):
    harmless = x + 1
    return harmless / 0
"""
CELL = """\
def in_cell(x):
    first = x + 1
    second = first + 1
    raise KeyError(second)
    return None
"""
#: What to submit, the exception, and the line that the arrow must point at.
FAULTS = [
    ("in_cell, 1", "KeyError", r"-> 4 +raise KeyError\(second\)"),
    ("faulty.divide, 1", "ZeroDivisionError", r"-> 3 +return harmless / 0"),
    ("json.loads, '{'", "JSONDecodeError", r"-> \d+ +obj, end = self.scan_once"),
]
SET_UP = "import faulty, json, roost; client = roost.Client(n_workers=1)"


def parse(text):
    offset = 1
    return offset + json.loads(
        text,
    )


def plain(text):
    return re.sub(r"\x1b\[[\d;]*m", "", text)


def test_the_frames_read_as_they_do_without_roost(client):
    with pytest.raises(json.JSONDecodeError) as here:
        parse("{")
    remote = client.submit(parse, "{").traceback()
    assert traceback.format_tb(remote) == traceback.format_tb(here.tb.tb_next)


def test_pytest_shows_the_function_from_its_first_line(client):
    with pytest.raises(json.JSONDecodeError) as raised:
        client.submit(parse, "{").result()
    shown = str(raised.getrepr(style="long", showlocals=True, funcargs=True))
    assert "    def parse(text):\n        offset = 1\n>       return offset + json.loads(" in shown


def test_a_traceback_keeps_no_variable_of_whoever_first_asked_for_it(client):
    def ask():
        variable = {1}
        return weakref.ref(variable), client.submit(parse, "{").traceback()

    watched, frames = ask()
    gc.collect()
    assert frames is not None
    assert watched() is None


def test_a_stored_exception_whose_frames_have_only_a_line_opens():
    chain = pickle.dumps([(pickle.dumps((KeyError(1), None)), [(__file__, 3, "old")], False)])
    rebuilt = exceptions.rebuild({"kind": "task_failed"}, b"", chain)
    assert traceback.extract_tb(rebuilt.__traceback__)[0].line == "import gc"


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    """The folder of a user's notebook, with a module in it."""
    (tmp_path / "faulty.py").write_text(MODULE)
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    return tmp_path


def test_ipython_points_at_the_line_that_raised(notebook):
    (notebook / "cells.json").write_text(
        json.dumps([SET_UP, CELL, *(f"client.submit({call}).result()" for call, _, _ in FAULTS)])
    )
    each_cell = (
        "import json\nfor x in json.load(open('cells.json')): get_ipython().run_cell(x, True)"
    )
    ended = subprocess.run(
        [sys.executable, "-m", "IPython", "-c", each_cell],
        cwd=notebook,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    )
    for _, _, arrow in FAULTS:
        assert re.search(arrow, plain(ended.stdout)), ended.stdout + ended.stderr


@pytest.fixture
def run_cell(notebook):
    """Runs a cell in a Jupyter kernel, and gives all that it shows."""
    from jupyter_client import KernelManager

    manager = KernelManager(transport="tcp", ip="127.0.0.1")
    manager.start_kernel(cwd=notebook)
    kernel = manager.client()
    kernel.start_channels()

    def run(source):
        shown = []

        def note(message):
            content = message["content"]
            shown.extend([content.get("text", ""), *content.get("traceback", [])])

        kernel.execute_interactive(source, output_hook=note, timeout=120)
        return plain("\n".join(shown))

    try:
        kernel.wait_for_ready(120)
        yield run
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel(now=True)


def test_a_jupyter_kernel_points_at_the_line_that_raised(run_cell):
    assert run_cell(SET_UP).strip() == run_cell(CELL).strip() == ""
    for mode in ("Context", "Verbose"):
        run_cell(f"%xmode {mode}")
        for call, kind, arrow in FAULTS:
            for shown in (run_cell(f"client.submit({call}).result()"), run_cell("%tb")):
                assert kind in shown
                assert re.search(arrow, shown), shown
    run_cell("%xmode Plain")
    assert re.search(r"in in_cell\s+raise KeyError", run_cell("client.submit(in_cell, 1).result()"))


def test_an_initializer_sets_a_notebooks_globals(run_cell):
    run_cell("import roost\ndef prepare(value):\n    global scale\n    scale = value")
    run_cell("def apply(x):\n    return x * scale")
    run_cell("executor = roost.Executor(1, initializer=prepare, initargs=[7])")
    assert "[7, 14, 21]" in run_cell("print(list(executor.map(apply, [1, 2, 3])))")
