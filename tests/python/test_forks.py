"""A value stays right for as long as any process can see it."""

import os

import numpy as np
import pytest
from support import eventually

import roost

SIZE = 125_000  # 1 MB: large enough to be mapped, and small enough to share the store's file.


def read_later(array, folder):
    """Fork a child that writes the array's mean into `mean` once `go` is there."""
    pid = os.fork()
    if pid == 0:
        try:
            eventually((folder / "go").exists)
            (folder / "new").write_text(str(array.mean()))
            (folder / "new").rename(folder / "mean")
        finally:
            os._exit(0)
    return pid


class Forker:
    def fork(self, array, folder):
        read_later(array, folder)


def store_of(client):
    return client.cluster_status()["hosts"][0]


@pytest.mark.parametrize("store_memory", ["1GiB", "100kB"], ids=["in memory", "on disk"])
@pytest.mark.parametrize("where", ["client", "task", "actor"])
def test_a_forked_child_reads_an_array_that_its_parent_has_dropped(where, store_memory, tmp_path):
    with roost.Client(n_workers=1, store_memory=store_memory) as client:
        neighbour = client.submit(np.zeros, SIZE)  # It keeps the store's file in use.
        future = client.submit(np.full, SIZE, 7.0)
        roost.wait([neighbour, future])
        eventually(lambda: store_of(client)["objects"] == 2)
        if where == "client":
            child = read_later(future.result(), tmp_path)
        elif where == "task":
            client.submit(read_later, future, tmp_path).result()
        else:
            actor = client.spawn(Forker)
            actor.fork(future, tmp_path).result()
        del future
        eventually(lambda: store_of(client)["objects"] == 1)
        for _ in range(8):
            assert client.submit(np.full, SIZE, 1.0).result().mean() == 1
        (tmp_path / "go").touch()
        eventually((tmp_path / "mean").exists)
        assert (tmp_path / "mean").read_text() == "7.0"
        if where == "client":
            os.waitpid(child, 0)
        eventually(lambda: store_of(client)["resident_bytes"] < 1.5 * 8 * SIZE)
