"""What only NVIDIA's real driver can show. These need a GPU that nothing else is using."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import eventually, hold

import roost

GIB = 1 << 30
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not Path("/dev/nvidiactl").exists(), reason="needs an NVIDIA GPU"),
]


@pytest.fixture(scope="module")
def client():
    with roost.Client(n_workers=3, memory_limit="8GiB") as made:
        yield made


def fill(gibibytes):
    import torch

    return torch.ones(gibibytes * GIB, dtype=torch.uint8, device="cuda")


def total():
    import torch

    return torch.arange(1000, device="cuda").sum().item()


def count_devices():
    import torch

    return torch.cuda.device_count()


def test_a_task_sees_only_the_gpus_that_it_asked_for(client):
    assert client.submit(count_devices).result() == 0
    assert client.options(gpus=1).submit(count_devices).result() == 1
    assert client.submit(count_devices).result() == 0


def grow_here():
    _held = fill(4)
    time.sleep(600)


def grow_in_a_child():
    code = "import time, torch; held = torch.ones(1 << 30, device='cuda'); time.sleep(600)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("greedy", [grow_here, grow_in_a_child])
def test_a_task_past_its_budget_fails_alone(client, tmp_path, greedy):
    def modest():
        held = fill(1)
        hold(tmp_path)
        return held[-1].item()

    limited = client.options(gpu_memory="3GiB")
    neighbour = limited.submit(modest)
    eventually((tmp_path / "pid").exists)
    failure = limited.submit(greedy).exception()
    assert isinstance(failure, roost.GpuMemoryExceeded)
    assert failure.budget_bytes == 3 * GIB
    assert 4 * GIB <= failure.peak_bytes < 6 * GIB
    assert greedy.__name__ in [frame["function"] for frame in failure.stack]
    (tmp_path / "go").touch()
    assert neighbour.result() == 1


def test_what_an_earlier_task_left_in_pytorchs_cache_fails_no_later_one(client):
    def in_pieces():
        _held = [fill(1) for _ in range(3)]
        time.sleep(0.5)  # Long enough to be measured.

    def in_one_piece():
        _held = fill(3)
        time.sleep(0.5)

    for each in (in_pieces, in_one_piece, in_pieces):
        client.options(gpu_memory="5GiB").submit(each).result()


def ask_cupy(gibibytes):
    import cupy

    cupy.empty(gibibytes * GIB, "uint8")


def ask_jax(gibibytes):
    import jax

    jax.numpy.ones((gibibytes, GIB), "uint8").block_until_ready()


@pytest.mark.parametrize(
    ("library", "ask"), [("torch", fill), ("cupy", ask_cupy), ("jax", ask_jax)]
)
def test_a_refused_allocation_is_the_same_error(client, library, ask):
    pytest.importorskip(library)
    failure = client.options(gpus=1).submit(ask, 1000).exception()
    assert isinstance(failure, roost.GpuMemoryExceeded), failure
    assert "allocat" in failure.refusal


def test_jax_fits_in_a_share(client):
    def mean():
        import jax

        found = jax.numpy.arange(5.0).mean()
        time.sleep(0.5)
        return float(found), found.device.platform

    pytest.importorskip("jax")
    assert client.options(gpus=0.25).submit(mean).result() == (2, "gpu")


def index_out_of_range(waits):
    import torch

    picked = torch.ones(4, device="cuda")[torch.tensor([99], device="cuda")]
    return picked.item() if waits else None


@pytest.mark.parametrize("waits", [True, False])
def test_a_failed_kernel_fails_its_own_task_and_no_later_one(client, waits):
    on_gpu = client.options(gpus=1)
    assert "assert" in str(on_gpu.submit(index_out_of_range, waits).exception()).lower()
    assert client.gather([on_gpu.submit(total) for _ in range(3)]) == [499500] * 3


def test_a_failed_kernel_fails_one_item_of_a_pool(client):
    class Picker:
        def pick(self, index):
            import torch

            return torch.arange(4, device="cuda")[torch.tensor([index], device="cuda")].item()

    with roost.ActorPool(Picker, size=1, client=client.options(gpus=0.5)) as pool:
        before, failed, *after = pool.map("pick", [1, 99, 2, 3])
        assert "assert" in str(failed.exception())
        assert [each.result() for each in (before, *after)] == [1, 2, 3]


def test_a_tensor_on_the_gpu_passes_between_tasks(client):
    def make():
        import torch

        return torch.arange(1 << 20, device="cuda")

    on_gpu = client.options(gpus=0.5)
    found = on_gpu.submit(lambda x: (x.device.type, x[-1].item()), on_gpu.submit(make))
    assert found.result() == ("cuda", (1 << 20) - 1)


def test_a_script_and_a_module_that_use_the_gpu_on_import(script, tmp_path):
    (tmp_path / "model.py").write_text(
        "import torch\n"
        "weights = torch.ones(3, device='cuda' if torch.cuda.is_available() else 'cpu')\n"
        "def where(): return weights.device.type, weights.sum().item()\n"
    )
    ended = script("""
        import model, roost
        with roost.Client(n_workers=2, memory_limit="8GiB") as client:
            for gpus in (0, 0.5, 1, 0):
                print(*client.options(gpus=gpus).submit(model.where).result())
    """)
    assert ended.stdout.split("\n") == ["cpu 3.0", "cuda 3.0", "cuda 3.0", "cpu 3.0", ""]


def train(member, backend, marker):
    import torch

    torch.distributed.init_process_group(backend)
    model = torch.nn.Linear(1, 1, bias=False, device="cuda")
    first, weight = member.restored or (0, torch.zeros(1, 1, device="cuda"))
    model.weight.data.copy_(weight)
    shared = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), 0.25)
    for step in range(first, 4):
        optimizer.zero_grad()
        ((shared(torch.ones(1, device="cuda")) - 16) ** 2).sum().backward()
        optimizer.step()
        if step == 3 and member.rank == 0 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        member.checkpoint((step + 1, model.weight.data))
    return first > 0, model.weight.item()


@pytest.mark.parametrize(("backend", "gpus", "size"), [("nccl", 1, 1), ("gloo", 0.5, 2)])
def test_training_goes_on_after_a_kill(client, tmp_path, backend, gpus, size):
    gang = client.options(gpus=gpus).gang(train, backend, tmp_path / "killed", size=size)
    assert gang.result() == [(True, 15)] * size
