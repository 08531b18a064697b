"""fixtures/version-1 holds files as the first release wrote them. Their keys guard nothing."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from federation import adding
from support import eventually
from watching import ROOST

import roost
from roost import fl


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parent / "fixtures/version-1", tmp_path, dirs_exist_ok=True)
    for each in tmp_path.rglob("*"):  # Git does not keep who may read a file.
        each.chmod(0o700 if each.is_dir() else 0o600)
    monkeypatch.chdir(tmp_path)


def test_a_resume_file_skips_what_has_succeeded():
    Path("items.txt").write_text("a\nb b\nc\n")
    command = ["sh", "-c", 'echo "$0" >> ran', "{}"]
    line = [ROOST, "run", "--each", "items.txt", "--resume", "resume.jsonl", "--", *command]
    for _ in range(2):
        subprocess.run(line, check=True)
    assert Path("ran").read_text() == "c\n"


def test_a_scheduler_keeps_the_key_of_its_cluster_file(make_hosts):
    before = json.loads(Path("cluster.json").read_text())
    inode = Path("cluster.json").stat().st_ino
    hosts = make_hosts()
    eventually(lambda: Path("cluster.json").stat().st_ino != inode)
    hosts.add_nanny("a")
    with roost.Client(hosts.file) as client:
        assert client.submit(abs, -3).result() == 3
    assert json.loads(Path("cluster.json").read_text())["key"] == before["key"]


def test_a_federation_goes_on_with_its_folders_and_its_invitation(world):
    # Its port may be taken on this machine, so the address is the one thing that is changed.
    link = world.link(rounds=3, listen="127.0.0.1:0")
    invitation = json.loads(Path("alpha.invitation").read_text())
    Path("alpha.invitation").write_text(json.dumps(invitation | {"addresses": link.addresses}))
    with fl.Node(adding(), "alpha.invitation", "alpha"):
        result = link.result(60)
    np.testing.assert_array_equal(result.model["w"], [3, 3, 3])
    assert len(result.history) == 4
