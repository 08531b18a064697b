"""Runs the shell samples of the README and the reference pages, as they are written.

Each page has a script in `shell_samples`, which makes the files that the page leaves to its reader,
calls `sample 1`, `sample 2` and so on, and checks what they did. It runs in a site of its own, so
the samples can listen on the ports that they name.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from watching import BUILD, ROOST

ROOT = Path(__file__).parents[2]
SCRIPTS = Path(__file__).parent / "shell_samples"
EXTENSIONS = {"sh": "sh", "console": "sh", "toml": "toml", "yaml": "yaml"}
SERVERS = {"pools": ["large_slurm"]}
BUILDING = {"cpp", "deploying"}
SLOW = {*BUILDING, "flower"}
#: These pages' commands build, install or test Roost itself. test_wheel.py and test_packaging.py
#: cover the ways to install, and tests/examples the demo's program.
RUN_ELSEWHERE = {"README", "installing", "contributing"}


def read_samples(page):
    """Gives each sample by its file name, such as `2.sh`. Each kind is numbered from 1."""
    samples = {}
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text(), re.S | re.M):
        if extension := EXTENSIONS.get(language):
            number = 1 + sum(name.endswith(extension) for name in samples)
            samples[f"{number}.{extension}"] = re.sub(r"(?m)^\$ ", "", text)
    return samples


PAGES = {
    page.stem: page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("docs/from/*.md")]
    if read_samples(page) and page.stem not in RUN_ELSEWHERE
}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] if name in SLOW else [])
        for name in sorted(PAGES)
    ],
)
def test_a_pages_commands_work(name, in_site, tmp_path, monkeypatch):
    folders = [str(Path(program).parent) for program in (ROOST, sys.executable)]
    monkeypatch.setenv("PATH", os.pathsep.join(folders), prepend=os.pathsep)
    monkeypatch.delenv("ROOST_CLUSTER", raising=False)
    monkeypatch.setenv("CHECKOUT", str(ROOT))
    monkeypatch.setenv("BUILD", str(BUILD))
    if name in BUILDING:  # First, so that the sample's own build is short.
        subprocess.run([ROOT / "tools/build"], check=True)
    (tmp_path / "samples").mkdir()
    for file, text in (samples := read_samples(PAGES[name])).items():
        (tmp_path / "samples" / file).write_text(text)

    command = ["timeout", "240", "bash", str(SCRIPTS / f"{name}.sh")]
    source = f"""
        import subprocess
        with open("printed", "w") as printed:
            print(subprocess.call({command!r}, stdout=printed, stderr=printed))
    """
    status = in_site(source, *SERVERS.get(name, []))[-1]
    assert status == "0", (tmp_path / "printed").read_text()
    assert set((tmp_path / "samples/used").read_text().split()) == set(samples)
