"""Files in RAM: tasks are charged for those that they write, and the store writes none."""

import subprocess
import sys
import textwrap

import pytest

# With its own processes too, since what other programs write makes the nanny doubt who wrote what.
ALONE = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]

PRELUDE = """
import itertools, mmap, os, subprocess, sys, tempfile, time
from pathlib import Path
import roost

MIB = 1 << 20
ram, disk = map(Path, sys.argv[1:])

def used():
    space = os.statvfs(ram)
    return (space.f_blocks - space.f_bfree) * space.f_frsize

def until(holds):
    while not holds():
        time.sleep(0.005)

def flood(write, size=MIB):
    block = b"x" * size
    for n in range(600 * MIB // size):
        write(n, block)

def files(n, block):
    (ram / f"{os.getpid()}-{n}").write_bytes(block)

def is_stopped(task):
    failure = task.exception()
    assert isinstance(failure, roost.MemoryBudgetExceeded), repr(failure)

client = roost.Client(n_workers=2, memory_limit="120MiB")
"""


@pytest.fixture
def run(tmp_path):
    """Runs a program whose TMPDIR, `ram`, is a tmpfs of its own."""
    ram, disk = tmp_path / "a tmpfs", tmp_path / "disk"
    ram.mkdir()
    disk.mkdir()
    if subprocess.run([*ALONE, "mount", "-t", "tmpfs", "ram", ram], check=False).returncode:
        pytest.skip("a tmpfs of its own needs namespaces")

    def run(source, mounts=""):
        shell = f'mount -t tmpfs -o size=2g ram "$1"\n{mounts}\nexport TMPDIR="$1"; shift; "$@"'
        program = [sys.executable, "-c", PRELUDE + textwrap.dedent(source), ram, disk]
        ended = subprocess.run(
            [*ALONE, "sh", "-ec", shell, "sh", ram, *program],
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert ended.returncode == 0, ended.stdout + ended.stderr

    return run


#: A Python that was built for an old C library has no `os.memfd_create`.
MEMFD = "__import__('ctypes').CDLL(None).memfd_create(b'a', 1)"
WRITERS = {
    "files": "flood(files)",
    "small files": "flood(files, 32 << 10)",
    "large files": "flood(files, 30 * MIB)",
    "one file": "out = (ram / 'a').open('wb'); flood(lambda n, block: out.write(block))",
    "appending": "flood(lambda n, block: (ram / 'a').open('ab').write(block))",
    "folders": "make = tempfile.mkdtemp; "
    "flood(lambda n, block: Path(make(dir=make()), 'a').write_bytes(block))",
    "renamed": "new = ram / 'new'; "
    "flood(lambda n, block: (new.write_bytes(block), new.rename(ram / str(n))))",
    "commands": "os.chdir(ram); "
    "os.system('for n in $(seq 300); do head -c 2M /dev/zero >$n; done')",
    "memfd": f"out = {MEMFD}; flood(lambda n, block: os.write(out, block))",
    "unnamed": "out = tempfile.TemporaryFile(); flood(lambda n, block: out.write(block))",
    "allocated": "out = (ram / 'a').open('wb'); "
    "flood(lambda n, x: os.posix_fallocate(out.fileno(), n * MIB, MIB) or time.sleep(0.001))",
    "mapped": "out = (ram / 'a').open('w+b'); out.truncate(600 * MIB); "
    "view = mmap.mmap(out.fileno(), 0); flood(lambda n, block: view.write(block))",
    "mapped and closed": "out = os.open(ram / 'a', os.O_CREAT | os.O_RDWR); copy = os.dup(out); "
    "os.close(copy); os.ftruncate(out, 600 * MIB); view = mmap.mmap(out, 0); os.close(out); "
    "os.close(copy); flood(lambda n, block: view.write(block))",
}


@pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)
def test_a_task_that_fills_a_tmpfs_passes_its_budget_and_its_files_go(run, writer):
    run(f"""
        def task():
            {writer}
        is_stopped(client.submit(task))
        client.close()
        assert used() < 40 * MIB, used() / MIB
        """)


def test_two_tasks_that_fill_one_folder_are_both_stopped(run):
    run("""
        for task in [client.submit(flood, files, pure=False) for _ in range(2)]:
            is_stopped(task)
        """)


def test_only_the_writer_is_blamed_and_only_its_files_go(run):
    run("""
        def bystander():
            with (ram / "log").open("wb", 0) as log, open(os.devnull, "wb", 0) as nowhere:
                while not (disk / "go").exists():
                    log.write(b"x" * 100)
                    nowhere.write(b"x" * MIB)
                    time.sleep(0.002)
            return "went"

        def offender():
            with (ram / "given").open("ab") as given:
                given.write(b"y")
                flood(files)

        (ram / "given").write_bytes(b"x" * MIB)
        watching = client.submit(bystander)
        until((ram / "log").exists)
        client.submit((ram / "result").write_bytes, b"x" * 30 * MIB).result()
        for n in range(200):
            (ram / f"client-{n}").write_bytes(b"x" * MIB)
        task = client.submit(offender)
        later = 200
        while not task.done():
            (ram / f"client-{later}").write_bytes(b"x" * 200_000)
            later += 1
            time.sleep(0.005)
        is_stopped(task)
        (disk / "go").touch()
        assert watching.result() == "went"
        assert watching.usage().peak_bytes < 40 * MIB, watching.usage()
        kept = {"log", "given", "result", *(f"client-{n}" for n in range(later))}
        assert kept <= set(os.listdir(ram))
        """)


def test_files_count_only_while_they_exist_and_only_against_the_task_that_wrote_them(run):
    run("""
        def rotate(n, block):
            (ram / f"ring-{n}").write_bytes(block)
            (ram / f"ring-{n - 40}").unlink(missing_ok=True)

        client.submit(flood, rotate).result()
        parts = [client.submit(files, n, b"x" * 20 * MIB) for n in range(20)]
        client.gather(parts)
        assert used() == 440 * MIB
        """)


@pytest.mark.parametrize("opening", [MEMFD, "os.open('/dev/shm/a', 0o102)"])
def test_a_file_that_is_also_mapped_counts_once(run, opening):
    source = f"""
        def task():
            out = {opening}
            for _ in range(80):
                os.write(out, b"x" * MIB)
                time.sleep(0.001)
            view = mmap.mmap(out, 0)
            return [view[::4096].count(b"x") for _ in range(1000)][-1]

        assert client.submit(task).result() == 80 * 256
        """
    run(source, "mount -t tmpfs shm /dev/shm")


def test_the_files_of_a_task_that_crashes_stay(run):
    run("""
        def task():
            with (ram / "a").open("wb") as out:
                for _ in range(80):
                    out.write(b"x" * MIB)
                    time.sleep(0.002)
            os.abort()

        assert isinstance(client.submit(task).exception(), roost.WorkerCrashed)
        assert (ram / "a").stat().st_size == 80 * MIB
        """)


def test_a_small_log_outlasts_a_task_that_is_killed(run):
    run("""
        def task():
            with (ram / "log").open("wb", 0) as log:
                held = []
                while log.write(b"x" * 10_000):
                    held.append(b"x" * MIB)

        is_stopped(client.submit(task))
        assert (ram / "log").exists()
        """)


def test_an_actors_files_add_up_and_those_of_finished_calls_stay(run):
    run("""
        class Writer:
            def write(self, call):
                with (ram / str(call)).open("wb") as out:
                    for _ in range(40):
                        out.write(b"x" * MIB)
                        time.sleep(0.002)

        writer = client.submit(Writer, actor=True).result()
        for call in range(10):
            try:
                writer.write(call).result()
            except roost.Error as failure:
                assert "budget" in str(failure)
                break
        assert 2 <= call <= 4, call
        assert {str(n) for n in range(call)} <= set(os.listdir(ram))
        """)


def test_the_store_spills_to_a_disk_when_the_temporary_folder_is_a_tmpfs(run):
    run("""
        with roost.LocalCluster(1, store_memory="8MiB") as cluster, roost.Client(cluster) as own:
            parts = [own.submit(bytes, 5 * MIB + n) for n in range(10)]
            assert own.gather(own.map(len, parts)) == [5 * MIB + n for n in range(10)]
            assert used() < MIB
        """)


def test_the_store_refuses_to_spill_into_a_tmpfs_that_was_named(run):
    run("""
        with roost.LocalCluster(1, store_memory="8MiB", local_directory=ram) as cluster:
            failure = roost.Client(cluster).submit(bytes, 20 * MIB).exception()
        assert isinstance(failure, roost.StorageFailed), repr(failure)
        assert "is a tmpfs" in str(failure) and "/var/tmp" in str(failure)
        """)
