"""`Client(asynchronous=True)`: nothing blocks the event loop; a cancelled wait loses nothing."""

import asyncio
import os

import dask.array as da
import pytest
from support import hold

import roost


def run(program):
    async def main():
        async with roost.Client(n_workers=2, asynchronous=True) as client:
            await program(client)
        assert client.status == "closed"

    asyncio.run(main())


def test_the_loop_goes_on_while_a_client_waits(tmp_path):
    async def program(client):
        slow = client.submit(hold, tmp_path)
        waits = asyncio.gather(client.gather([slow]), slow.result(), roost.wait(slow), slow)
        with pytest.raises(roost.WaitTimedOut):
            await slow.result(timeout=0.05)
        assert len(await client.run(os.getpid)) == 2
        (tmp_path / "go").touch()
        assert await waits == [["went"], "went", ({slow}, set()), "went"]

    run(program)


def test_errors_collections_and_scattered_values():
    async def program(client):
        failed = client.submit(int, "x")
        assert isinstance(await failed.exception(), ValueError)
        with pytest.raises(ValueError, match="invalid literal"):
            await client.gather(failed)
        assert await client.compute(da.ones(10, chunks=5).sum()) == 10
        values = await client.scatter([1, 2])
        assert await values[1].result() == 2
        ended = roost.as_completed(client.map(str, values), with_results=True)
        assert {text async for _, text in ended} == {"1", "2"}
        assert await asyncio.to_thread(client.gather, values) == [1, 2]

    run(program)


def test_many_coroutines_wait_at_a_queue_and_a_cancelled_one_takes_nothing():
    async def program(_client):
        queue = await roost.Queue()
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(queue.get(), 0.01)
        served = asyncio.ensure_future(queue.get())
        await asyncio.sleep(0)
        served.cancel()
        with roost.Client(roost.default_client().cluster, set_as_default=False) as other:
            roost.Queue(queue.name, other).put(0)  # Before the coroutine has seen its cancellation.
        await asyncio.wait([served])
        takers = asyncio.gather(*(queue.get() for _ in range(100)))
        for n in range(1, 100):
            await queue.put(n)
        assert sorted(await takers) == list(range(100))

    run(program)


def test_coroutines_take_turns_at_a_lock():
    async def program(_client):
        lock, inside = roost.Lock(), []

        async def enter():
            async with lock:
                inside.append(1)
                await asyncio.sleep(0.001)
                return len(inside), inside.pop()

        assert set(await asyncio.gather(*(enter() for _ in range(20)))) == {(1, 1)}
        assert await lock.acquire()
        with pytest.raises(asyncio.TimeoutError) as with_its_frames:
            await asyncio.wait_for(lock.acquire(), 0.01)
        await lock.release()
        assert await lock.acquire(blocking=False), with_its_frames

    run(program)
