"""What Roost has put for a program is sent again when a host is lost with it."""

import os

import numpy as np
import pytest
from support import eventually, hold

import roost


def total_after_hold(array, folder):
    hold(folder)
    return array.sum()


class Holder:
    def __init__(self, array):
        self.array = array

    def total(self):
        return self.array.sum()


@pytest.fixture
def cluster(make_hosts):
    hosts = make_hosts("--liveness", "2s")
    hosts.add_nanny("a")
    with roost.Client(hosts.file) as client:
        yield hosts, client


def test_arguments_functions_and_constructors_survive_and_scattered_values_do_not(
    cluster, tmp_path
):
    hosts, client = cluster
    large = np.ones(20_000)

    def closure():
        return large.sum()

    assert client.submit(closure).result() == 20_000
    actor = roost.Actor.retrying(client.spawn(Holder, large), 1)
    assert actor.total().result() == 20_000
    scattered = client.scatter(large)
    running = client.submit(total_after_hold, large, tmp_path)
    queued = client.map(lambda n, array: n * array.sum(), [1, 2, 3], array=large)
    eventually((tmp_path / "pid").exists)
    assert client.who_has(scattered)

    hosts.kill("a")
    hosts.add_nanny("b")
    eventually(lambda: list(client.nthreads()) == ["b/0"])
    (tmp_path / "go").touch()
    assert running.result() == 20_000
    assert client.gather(queued) == [20_000, 40_000, 60_000]
    assert client.submit(closure).result() == 20_000
    assert actor.total().result() == 20_000
    with pytest.raises(roost.DataLost):
        scattered.result()


def test_the_client_keeps_a_bounded_amount_in_memory_and_lets_go_at_the_end(cluster, tmp_path):
    def kept(kind):
        links = (f"/proc/self/fd/{each}" for each in os.listdir("/proc/self/fd"))  # noqa: PTH208
        files = [each for each in links if kind in os.path.realpath(each)]
        try:
            return sum(os.stat(each).st_size for each in files)  # noqa: PTH116
        except FileNotFoundError:
            return kept(kind)

    hosts, client = cluster
    before = kept("roost-store")
    blocker = client.submit(hold, tmp_path)
    eventually((tmp_path / "pid").exists)
    tasks = [client.submit(np.sum, np.full(50 << 17, n, "f8")) for n in range(6)]  # 50 MiB each.
    eventually(lambda: client.cluster_status()["queued"] == 6)
    eventually(lambda: 0 < kept("roost-store") - before <= 256 << 20)

    hosts.kill("a")
    hosts.add_nanny("b")
    (tmp_path / "go").touch()
    assert client.gather([blocker, *tasks]) == ["went", *(n * (50 << 17) for n in range(6))]
    eventually(lambda: kept("roost-store") == before)
