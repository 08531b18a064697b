"""Exceptions that `pickle` alone would not bring back."""

import builtins
import errno
import io
import json
import subprocess
import threading
import traceback
import urllib.error

import pytest

import roost

needs_groups = pytest.mark.skipif(not hasattr(builtins, "ExceptionGroup"), reason="from 3.11")


class OddError(Exception):
    __slots__ = ("slotted",)

    def __init__(self, path, *, code):
        super().__init__(f"{path}: {code}")
        self.code, self.slotted, self.lock = code, path, threading.Lock()


class OddFileError(FileNotFoundError):
    def __init__(self, name):
        super().__init__(errno.ENOENT, "it is gone", name)


class BadlyReducedError(Exception):
    def __reduce__(self):
        return int, ("no number",)


def throw(make):
    raise make()


@pytest.mark.parametrize(
    ("make", "fields"),
    [
        (lambda: OddError("a", code=3), {"code": 3, "slotted": "a", "lock": None}),
        (lambda: OddFileError("x.csv"), {"errno": errno.ENOENT, "filename": "x.csv"}),
        (lambda: BadlyReducedError("why"), {"args": ("why",)}),
        (
            lambda: urllib.error.HTTPError("http://x", 404, "Not Found", {"a": "b"}, io.BytesIO()),
            {"code": 404, "reason": "Not Found", "headers": {"a": "b"}},
        ),
        (lambda: urllib.error.HTTPError("http://x", 500, "Oops", None, None), {"code": 500}),
        (lambda: subprocess.CalledProcessError(2, ["ls"], stderr="no"), {"stderr": "no"}),
        (lambda: json.JSONDecodeError("bad", "{", 1), {"pos": 1}),
        (lambda: UnicodeDecodeError("utf-8", b"\xff", 0, 1, "bad"), {"object": b"\xff"}),
        (lambda: ImportError("no", name="m", path="p"), {"name": "m", "path": "p"}),
        (lambda: SyntaxError("bad", ("f.py", 3, 1, "x y")), {"lineno": 3}),
    ],
)
def test_an_exception_keeps_its_type_its_text_and_its_fields(client, make, fields):
    raised = client.submit(throw, make).exception()
    assert (type(raised), str(raised)) == (type(make()), str(make()))
    assert {name: getattr(raised, name) for name in fields} == fields


@needs_groups
def test_the_members_of_a_group_keep_their_types_and_frames(client):
    def several():
        try:
            throw(lambda: OddError("a", code=3))
        except OddError as first:
            inner = builtins.ExceptionGroup("inner", [KeyError(threading.Lock())])
            raise builtins.ExceptionGroup("outer", [first, inner]) from None

    group = client.submit(several).exception()
    first, inner = group.exceptions
    assert (group.message, type(first), type(inner.exceptions[0])) == ("outer", OddError, KeyError)
    assert [x.name for x in traceback.extract_tb(first.__traceback__)] == ["several", "throw"]


@needs_groups
def test_a_member_whose_class_only_the_worker_has_does_not_cost_the_group(client, tmp_path):
    (tmp_path / "only_there.py").write_text("class FarError(Exception): pass")

    def several():
        __import__("sys").path.append(str(tmp_path))
        raise builtins.ExceptionGroup(
            "both", [__import__("only_there").FarError("far"), ValueError()]
        )

    far, near = client.submit(several).exception().exceptions
    assert (type(far), str(far), type(near)) == (roost.TaskFailed, "FarError('far')", ValueError)
