"""A client leaves no file behind, however it ends."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import eventually

import roost

PROGRAM = """
import os, select, signal, sys, zipfile, roost
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits it ignored.
with zipfile.ZipFile("modules.zip", "w") as archive:
    archive.writestr("uploaded.py", "")
client = roost.Client(n_workers=1, store_memory="1MiB")
client.upload_file("modules.zip")
client.submit(lambda: __import__("uploaded").__name__).result()
spilled = client.scatter([bytes(1 << 20) for _ in range(4)])
pool = roost.LSFCluster(cores=1, memory="1GB", scheduler_options={"host": "127.0.0.1"},
                        shared_temp_directory=os.environ["TMPDIR"])
files = client.cluster.scheduler_address, pool.scheduler_address
if os.fork() == 0:
    sys.stdin.read()  # A forked child that lives on must not keep them.
    os._exit(0)
print(all(map(os.path.exists, files)), flush=True)
# Python does not act on a signal that comes just before a blocking read.
while not select.select([sys.stdin], [], [], 0.05)[0]:
    pass
"""


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL, signal.SIGINT])
def test_a_killed_client_leaves_nothing(tmp_path, ending):
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    with subprocess.Popen(
        [sys.executable, "-c", PROGRAM],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(temporary)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as program:
        assert program.stdout.readline() == b"True\n"
        assert len(list(temporary.iterdir())) == 2
        program.send_signal(ending)
        eventually(lambda: not list(temporary.iterdir()))


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_simulation_leaves_nothing(tmp_path, script, monkeypatch, ending):
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    program = """
        import os, sys, numpy, roost.fl as fl
        class Fatal(fl.Strategy):
            def aggregate(self, model, updates):
                assert os.listdir(os.environ["TMPDIR"])
                os.kill(os.getpid(), int(sys.argv[1]))
        app = fl.App(lambda model, context: fl.Update(model, 1))
        fl.simulate(app, {"w": numpy.zeros(2)}, nodes=1, strategy=Fatal())
    """
    script(program, str(int(ending)), status=-ending)
    eventually(lambda: not list(temporary.iterdir()))


def test_closing_deletes_the_key_at_once():
    with roost.LocalCluster(1) as cluster:
        file = Path(cluster.scheduler_address)
        assert file.exists()
    assert not file.parent.exists()


def test_a_folder_that_cannot_be_made_is_named():
    with pytest.raises(roost.StorageFailed, match="cannot make a folder in /proc: "):
        roost.LSFCluster(cores=1, memory="1GB", shared_temp_directory="/proc")
