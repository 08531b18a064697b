import os
import signal
import socket

import numpy as np
import pytest

import roost


def test_members_meet_and_return_by_rank(client):
    def plain(member):
        return member.broadcast({"from": member.rank}, root=1)

    def greet(member, offset, *, scale):
        host, port = member.addresses[1 - member.rank].rsplit(":", 1)
        with socket.create_connection((host, int(port))) as out, member.listener.accept()[0] as in_:
            out.sendall(bytes([member.rank]))
            return in_.recv(1)[0] + offset * scale, member.size

    assert client.gang(greet, client.scatter(5), size=2, scale=2).result() == [(11, 2), (10, 2)]
    assert client.gang(plain, size=2).result() == [{"from": 1}] * 2


def test_allreduce_keeps_shape_and_type_and_leaves_its_argument(client):
    def reduce(member):
        given = np.arange(300_003, dtype="f4").reshape(3, -1).T * (member.rank + 1)
        total = member.allreduce(given)
        return total, given[1, 0], member.allreduce(member.rank, "max")

    expected = np.arange(300_003, dtype="f4").reshape(3, -1).T * 3
    for rank, (total, untouched, top) in enumerate(client.gang(reduce, size=2).result()):
        assert total.dtype == "f4"
        assert np.array_equal(total, expected)
        assert (untouched, top) == (rank + 1, 1)


def test_partitions_go_to_the_members_on_their_hosts(hosts_client):
    names = sorted({slot.split("/")[0] for slot in hosts_client.nthreads()})
    parts = [hosts_client.submit(np.full, 100_000, i, workers=names[i % 2]) for i in range(3)]

    def look(member):
        return roost.this_task().worker.split("/")[0], [int(x[0]) for x in member.partitions]

    assert dict(hosts_client.gang(look, partitions=parts).result()) == {
        names[0]: [0, 2],
        names[1]: [1],
    }


def test_its_future_is_an_argument_like_any_other(client):
    arrays = client.gang(lambda member: np.full(100_000, member.rank + 1), size=2)
    assert client.submit(lambda parts: [int(x.sum()) for x in parts], arrays).result() == [
        100_000,
        200_000,
    ]


def test_the_error_names_the_rank_and_the_first_cause(client):
    def fail(member, killed):
        member.barrier()
        if member.rank == 1:
            if killed:
                os.kill(os.getpid(), signal.SIGKILL)
            raise ZeroDivisionError("no rows")
        member.barrier()

    for killed, kind in ((False, ZeroDivisionError), (True, roost.WorkerCrashed)):
        with pytest.raises(roost.GangFailed) as raised:
            client.gang(fail, killed, size=2).result()
        assert raised.value.rank == 1
        assert isinstance(raised.value.cause, kind)


def test_regrouping_is_free_and_a_bad_shape_is_refused(client):
    def once(member):
        if roost.this_task().attempt == 1:
            member.regroup()
        return roost.this_task().attempt

    assert client.gang(once, size=2).result() == [2, 2]
    with pytest.raises(roost.InvalidRequest, match="needs a size"):
        client.gang(once)
    with pytest.raises(roost.Unschedulable, match="room for 2 such members"):
        client.gang(once, size=3).result()
