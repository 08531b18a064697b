"""Shared GPUs and their budgets, against the stand-ins for the driver in tests/nvml."""

import ctypes
import json
import os
import subprocess
import sys
import time
import types
from pathlib import Path

import pytest
from support import eventually, hold
from watching import BUILD, ROOST

import roost

GIB = 1 << 30
UUIDS = {"0": "GPU-aaaa-0", "1": "GPU-bbbb-1", "GPU-bb": "GPU-bbbb-1"}


@pytest.fixture
def with_gpus(tmp_path, monkeypatch):
    """Makes the nannies that are started later see those devices."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "tests/nvml"), prepend=":")
    monkeypatch.setenv("GPU_USE", str(tmp_path / "use"))
    return lambda names: monkeypatch.setenv("CUDA_VISIBLE_DEVICES", names)


def allocate(gibibytes):
    name = os.environ["CUDA_VISIBLE_DEVICES"]
    folder = Path(os.environ["GPU_USE"], UUIDS.get(name, name))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / str(os.getpid())).write_text(str(gibibytes * GIB))
    return name


def use(gibibytes, folder):
    folder.mkdir()
    name = allocate(gibibytes)
    hold(folder)
    return name


def start(client, folder, gibibytes=0, **options):
    future = client.options(**options).submit(use, gibibytes, folder)
    eventually((folder / "pid").exists)
    return future


def finish(future, folder):
    (folder / "go").touch()
    return future.result()


def test_shares_are_packed_so_that_a_whole_gpu_stays_free(with_gpus, tmp_path):
    with_gpus("0,1")
    with roost.Client(n_workers=4) as client:
        asked = {"a": 0.5, "b": 0.5, "c": 1}
        running = {name: start(client, tmp_path / name, gpus=n) for name, n in asked.items()}
        fourth = client.options(gpus=0.25).submit(allocate, 1)
        eventually(lambda: "0.25 of a GPU" in client.explain(fourth)["reason"])
        a, b, c = (finish(future, tmp_path / name) for name, future in running.items())
        assert a == b != c
        assert fourth.result() in ("0", "1")


def test_memory_is_reserved_on_one_device(with_gpus, tmp_path):
    with_gpus("0,1")
    with roost.Client(n_workers=4) as client:
        running = {name: start(client, tmp_path / name, gpu_memory="10GiB") for name in "ab"}
        third = client.options(gpu_memory="10GiB").submit(allocate, 1)
        assert client.options(gpu_memory="6GiB").submit(allocate, 1).result() in ("0", "1")
        assert "10 GiB of memory on a GPU" in client.explain(third)["reason"]
        assert {finish(future, tmp_path / name) for name, future in running.items()} == {"0", "1"}
        third.result()
        with pytest.raises(roost.Unschedulable, match="17 GiB of memory on a GPU"):
            client.options(gpu_memory="17GiB").submit(allocate, 1).result()


@pytest.mark.parametrize(
    ("device", "options", "budget"),
    [
        ("0", {"gpu_memory": "2GiB"}, 2),
        ("GPU-bb", {"gpus": 0.25}, 4),
        ("MIG-dddd-0", {"gpu_memory": "3GiB"}, 3),
    ],
)
def test_a_task_past_its_budget_fails_alone_with_its_stack(
    with_gpus, tmp_path, device, options, budget
):
    def greedy():
        allocate(budget + 1)
        time.sleep(600)

    with_gpus(device)
    with roost.Client(n_workers=2) as client:
        neighbour = start(client, tmp_path / "neighbour", 1, gpu_memory="1GiB")
        failure = client.options(**options).submit(greedy).exception()
        assert isinstance(failure, roost.GpuMemoryExceeded)
        assert (failure.budget_bytes, failure.peak_bytes) == (budget * GIB, (budget + 1) * GIB)
        assert failure.stack[-1]["function"].endswith("greedy")
        assert finish(neighbour, tmp_path / "neighbour") == device


def test_a_divided_gpu_is_offered_as_its_instances(with_gpus, tmp_path):
    with_gpus("2")
    with roost.Client(n_workers=2) as client:
        running = {name: start(client, tmp_path / name, gpus=1) for name in "ab"}
        names = {finish(future, tmp_path / name) for name, future in running.items()}
        assert names == {"MIG-dddd-0", "MIG-eeee-1"}
        with pytest.raises(roost.Unschedulable):
            client.options(gpus=2).submit(int).result()


def test_the_status_shows_each_devices_use(with_gpus, make_hosts, tmp_path):
    with_gpus("0")
    hosts = make_hosts()
    hosts.add_nanny("a")

    def status(*flags):
        line = [ROOST, "status", "--cluster", hosts.file, *flags]
        return subprocess.run(line, capture_output=True, text=True, check=True).stdout

    def device():
        return json.loads(status("--json"))["hosts"][0]["devices"][0]

    with roost.Client(hosts.file) as client:
        running = start(client, tmp_path / "task", 3, gpus=0.5)
        eventually(lambda: device()["used_bytes"] == 3 * GIB)
        assert device() == {
            "name": "0",
            "model": "Stand-in",
            "memory_bytes": 16 * GIB,
            "reserved_bytes": 8 * GIB,
            "used_bytes": 3 * GIB,
            "reserved_percent": 50,
            "busy_percent": 80,
        }
        assert "3 GiB of 16 GiB" in status()
        finish(running, tmp_path / "task")


@pytest.mark.parametrize(
    ("library", "base"), [("torch.cuda", RuntimeError), ("cupy.cuda.memory", MemoryError)]
)
def test_a_librarys_refusal_is_the_same_error(client, library, base):
    def forward():
        refusal = type("OutOfMemoryError", (base,), {})
        sys.modules[library] = types.SimpleNamespace(OutOfMemoryError=refusal)
        raise refusal("CUDA out of memory. Tried to allocate 2.00 GiB")

    failure = client.options(env={"OWN_WORKER": "1"}).submit(forward).exception()
    assert isinstance(failure, roost.GpuMemoryExceeded)
    assert "Tried to allocate 2.00 GiB" in failure.refusal
    assert failure.stack[-1]["function"] == "forward"


def launch(is_faulty=False, waits=True):
    driver = ctypes.CDLL("libcuda.so.1")
    driver.launch_kernel(is_faulty)
    if waits and driver.cuCtxSynchronize() != 0:
        raise RuntimeError("device-side assert triggered")
    return os.getpid()


@pytest.mark.parametrize("waits", [True, False])
def test_a_failed_kernel_fails_its_own_task_and_no_later_one(with_gpus, waits):
    with_gpus("0")
    with roost.Client(n_workers=1) as client:
        on_gpu = client.options(gpus=1)
        assert len(set(client.gather([on_gpu.submit(launch, waits=waits) for _ in range(2)]))) == 1
        failed, later = on_gpu.submit(launch, True, waits), on_gpu.submit(launch)
        assert "device-side assert triggered" in str(failed.exception())
        assert later.exception() is None


def test_a_failed_kernel_restarts_an_actor_and_another_exception_does_not(with_gpus):
    class Model:
        def run(self, is_faulty):
            return launch(is_faulty) // (is_faulty is not None)

    with_gpus("0")
    with (
        roost.Client(n_workers=1) as client,
        roost.ActorPool(Model, size=1, client=client.options(gpus=1)) as pool,
    ):
        first, raised, second, failed, third = pool.map("run", [False, None, False, True, False])
        assert isinstance(raised.exception(), ZeroDivisionError)
        assert "device-side assert triggered" in str(failed.exception())
        assert first.result() == second.result() != third.result()


@pytest.mark.parametrize("gpus", [1.5, -0.5, 0.0001, float("nan"), "half"])
def test_a_share_is_of_one_gpu(client, gpus):
    with pytest.raises(roost.InvalidRequest, match="gpus"):
        client.options(gpus=gpus).submit(int).result()
