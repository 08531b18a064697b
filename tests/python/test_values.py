"""What can be sent, and how large buffers and functions travel."""

import builtins
import enum
import math
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import eventually

import roost

COUNT = 4 << 20


class Colour(enum.IntEnum):
    RED = 1


def same(value):
    return value


def file_at(address):
    """The name of what is mapped there."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, end = (int(each, 16) for each in line.split()[0].split("-"))
        if start <= address < end:
            return line
    return ""


@pytest.mark.parametrize(
    "value",
    [
        *(None, True, 0, -(2**63), 2**63, 10**40, -0.0, math.inf, 1j, Colour.RED),
        *("", "ascii", "größe", "\ud800", "a\0b", b"\0\xff", bytearray(b"x"), (), [], {}, set()),
        {("a", 1): [1, (2, [3])], (1, (2,)): {"x": ()}, 1.5: None, True: False},
        {"roost.pickle": 1, "buffers": 2, "attached": 3},
        list(range(1000)),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_value_keeps_its_types_in_both_directions(client, value):
    assert client.submit(repr, value).result() == repr(value)
    assert repr(client.submit(same, value=value).result()) == repr(value)
    assert repr(client.scatter([value])[0].result()) == repr(value)


def test_shared_and_circular_references_survive(client):
    ring = []
    ring.append(ring)
    assert client.submit(lambda a, b: a is b is a[0], ring, ring).result()


@pytest.mark.parametrize(
    ("make", "address"),
    [
        (lambda: np.arange(COUNT), lambda x: x.ctypes.data),
        (lambda: np.ones((2048, 2048), order="F"), lambda x: x.ctypes.data),
        (lambda: pd.DataFrame({"n": np.arange(COUNT)}), lambda x: x["n"].to_numpy().ctypes.data),
        (lambda: pa.table({"n": np.arange(COUNT)}), lambda x: x["n"].chunk(0).buffers()[1].address),
    ],
    ids=["numpy", "fortran", "pandas", "arrow"],
)
def test_large_buffers_are_mapped_from_the_store(client, make, address):
    for argument in (make(), client.scatter(make()), client.submit(make)):
        assert "roost-store" in client.submit(lambda x: file_at(address(x)), argument).result()
    result = client.submit(same, make()).result()
    assert "roost-store" in file_at(address(result))
    assert np.array_equal(np.asarray(result), np.asarray(make()))


def test_a_mapped_input_counts_against_no_budget(client):
    data = client.scatter(np.ones(256 << 17))
    assert client.options(memory="128MiB").submit(np.sum, data).result() == 256 << 17


def test_a_task_that_writes_to_its_input_gets_private_pages(client):
    def spoil(array):
        array[:] = 7
        return int(array.sum())

    for size in (10, 10_000, COUNT):
        zeros = client.scatter(np.zeros(size, dtype=int))
        assert client.submit(spoil, zeros).result() == 7 * size
        zeros.result()[:] = 9
        assert not client.submit(np.any, zeros).result()
        assert not zeros.result().any()


def test_an_input_that_a_task_keeps_outlives_its_object(client):
    on_one = client.options(workers="local/0")
    size = 100_000  # Small enough to share an arena, whose pages are used again.
    neighbour = on_one.submit(np.ones, size)
    kept = on_one.submit(np.full, size, 5)
    on_one.submit(lambda x: setattr(builtins, "kept", x), kept).result()
    task = kept.id
    kept.release()
    eventually(lambda: client.explain(task)["state"] == "unknown")
    others = on_one.map(np.full, [size] * 8, range(10, 18))
    roost.wait([neighbour, *others])
    assert on_one.submit(lambda: set(vars(builtins).pop("kept").tolist())).result() == {5}


def test_a_result_outlives_its_client():
    with roost.Client(n_workers=1, set_as_default=False) as brief:
        results = brief.gather(brief.map(np.arange, [100_000, COUNT]))
    assert [int(each[-1]) for each in results] == [99_999, COUNT - 1]


def test_a_large_function_is_sent_once_and_again_when_it_changes(hosts_client):
    def received():
        return max(host["received_bytes"] for host in hosts_client.cluster_status()["hosts"])

    table = np.zeros(1 << 20)
    on_a = hosts_client.options(workers="a")
    futures = [on_a.submit(lambda: int(table.sum())) for _ in range(20)]
    assert hosts_client.gather(futures) == [0] * 20
    eventually(lambda: received() >= table.nbytes)
    assert received() < 2 * table.nbytes
    table[5] = 3
    assert on_a.submit(lambda: int(table.sum())).result() == 3


def test_no_task_sees_what_another_did_to_its_function(client):
    count = 0
    large = np.zeros(COUNT)

    def rebind():
        nonlocal count
        count += 1
        return count

    def write():
        large[0] += 1
        return large[0]

    for function in (rebind, write, [2, 1].pop):
        assert client.gather([client.submit(function) for _ in range(6)]) == [1] * 6


def test_a_script_needs_no_guard_and_its_changes_are_seen(script, tmp_path):
    (tmp_path / "beside.py").write_text("def triple(n): return 3 * n\n")
    ended = script("""
        import dataclasses
        import beside
        import roost

        @dataclasses.dataclass
        class Point:
            x: int
            def scaled(self): return factor * self.x

        factor, items = 2, [1]
        def scaled(n): return helper(n)
        def helper(n, extra=0): return factor * n + extra
        def total(): return sum(items)

        print("started")
        client = roost.Client(n_workers=1)
        run = lambda *call: client.submit(*call).result()
        assert run(lambda p: Point(beside.triple(p.x)), Point(2)) == Point(6)
        assert (run(scaled, 5), run(total)) == (10, 1)
        factor = 3
        items.append(4)
        assert (run(scaled, 5), run(total)) == (15, 5)
        assert run(Point(1).scaled) == Point(1).scaled() == 3
        helper.__defaults__ = (1,)
        assert run(scaled, 5) == 16
        def helper(n): return -n
        assert run(scaled, 5) == -5
    """)
    assert (ended.stdout, ended.stderr) == ("started\n", "")


def test_a_module_beside_the_script_reaches_a_host_that_lacks_it(script, tmp_path, hosts):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "__init__.py").write_text("from .sums import triple\n")
    (tmp_path / "parts" / "sums.py").write_text("def triple(n): return 3 * n\n")
    script(
        """
        import shutil, sys, parts, roost
        client = roost.Client(sys.argv[1])
        client.submit(int, workers="b").result()
        shutil.rmtree(parts.__path__[0])
        assert client.submit(parts.triple, 2, workers="a").result() == 6
        """,
        hosts.file,
    )


def test_an_uploaded_file_is_imported_and_replaced(hosts_client, tmp_path):
    def answers():
        import uploaded
        import zipped.inner

        return uploaded.ANSWER, zipped.inner.ANSWER

    for answer in (1, 2):
        (tmp_path / "uploaded.py").write_text(f"ANSWER = {answer}")
        with zipfile.ZipFile(tmp_path / "bundle.zip", "w") as archive:
            archive.writestr("zipped/__init__.py", "")
            archive.writestr("zipped/inner.py", f"ANSWER = {-answer}")
        for name in ("uploaded.py", "bundle.zip"):
            hosts_client.upload_file(tmp_path / name)
        assert hosts_client.run(answers) == dict.fromkeys(["a/0", "b/0"], (answer, -answer))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_task_may_use_multiprocessing(script, method):
    script(
        """
        import sys, roost

        def square(n): return n * n
        def squares(method):
            import multiprocessing
            with multiprocessing.get_context(method).Pool(2) as pool:
                return pool.map(square, range(4))

        assert roost.Client(n_workers=1).submit(squares, sys.argv[1]).result() == [0, 1, 4, 9]
        """,
        method,
    )
