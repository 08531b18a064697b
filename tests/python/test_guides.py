"""Runs each guide as its reader would, and looks for the output that it shows.

A block with `title="NAME"` is a file to write. The other `sh` blocks of a page are one script, and
so are its `python` blocks. A `text` block is output of the sample before it. C++ samples are run by
tests/samples, and `console` blocks by test_shell_samples.py.
"""

import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from watching import ROOST

DOCS = Path(__file__).parents[2] / "docs"
PAGES = sorted([*DOCS.glob("guides/*.md"), *DOCS.glob("from/*.md")])
HEAVY = re.compile(r"^\s*(import|from) (torch|transformers|optuna|flwr)\b", re.M)
INTERPRETERS = {"sh": ["bash", "main.sh"], "python": [sys.executable, "main.py"]}

# What differs from run to run. Every other character must be as shown.
VARYING = [
    r"\b[0-9a-f]{12}(?:-\d+)?\b",  # An id.
    r"\b\d+(?:\.\d+)? ?(?:µs|ms|s)\b",
    r"(?<=stopped at )\d+(?:\.\d+)? [KMG]iB",
    r"(?<=worker )[\w.-]+/\d+|\blocal/\d+",
]
# On these pages a result depends on the order in which work ends, or on the processor's rounding.
ALSO_VARYING = {"tuning": [r"\d+\.\d+|\d+$"], "pytorch-training": [r"\d+\.\d+"]}


class Block(NamedTuple):
    language: str
    title: str
    text: str


def read_blocks(markdown):
    found = re.findall(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', markdown, re.S | re.M)
    return [Block(*parts) for parts in found]


def read_scripts(blocks):
    """Gives each language's script, and the lines that the page says it prints."""
    scripts, shown, language = {}, {}, None
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        if block.title:
            continue
        if block.language == "text":
            assert language, f"output without a sample:\n{block.text}"
            shown.setdefault(language, []).extend(block.text.splitlines())
            continue
        language = block.language
        if language == "sh":
            # A command may fail only where the page shows that it does.
            fails = following and following.language == "text" and "failed" in following.text
            scripts[language] = scripts.get(language, "") + f"set {'+' if fails else '-'}e\n"
        if language in INTERPRETERS:
            scripts[language] = scripts.get(language, "") + block.text
    return {name: (source, shown.get(name, [])) for name, source in scripts.items()}


def find_missing(shown, printed, also_varying=()):
    """Gives the first shown line that was not printed in its turn. `...` stands for any text."""
    varying = "|".join([*VARYING, *also_varying])

    def settle(line):
        return " ".join(re.sub(varying, "#", line).split())

    rest = map(settle, printed.splitlines())
    for line in shown:
        pattern = ".*".join(re.escape(part.strip()) for part in settle(line).split("..."))
        if line.strip(" .") and not any(re.search(rf"(?<!\S){pattern}$", real) for real in rest):
            return line
    return None


def run_here(command, folder):
    with (folder / "printed").open("w") as printed:
        process = subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=printed,
            start_new_session=True,
        )
    try:
        return process.wait(250)
    except subprocess.TimeoutExpired:
        return "timed out"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def run_under_slurm(command, in_site):
    source = f"""
        import subprocess
        with open("printed", "w") as printed:
            print(subprocess.call({command!r}, stdout=printed, stderr=printed))
    """
    return int(in_site(source, "slurm")[-1])


def as_parameter(page):
    marks = [pytest.mark.slow] if HEAVY.search(page.read_text()) else []
    return pytest.param(page, id=f"{page.parent.name}-{page.stem}", marks=marks)


@pytest.mark.parametrize("page", [as_parameter(page) for page in PAGES])
def test_a_page_prints_what_it_shows(page, tmp_path, monkeypatch, request):
    folders = [str(Path(program).parent) for program in (ROOST, sys.executable)]
    monkeypatch.setenv("PATH", os.pathsep.join(folders), prepend=os.pathsep)
    monkeypatch.delenv("ROOST_CLUSTER", raising=False)
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    blocks = read_blocks(page.read_text())
    assert blocks
    for block in blocks:
        if block.title:
            (tmp_path / block.title).write_text(block.text)

    for language, (source, shown) in read_scripts(blocks).items():
        command = INTERPRETERS[language]
        (tmp_path / command[-1]).write_text(source)
        if any('kind = "slurm"' in block.text for block in blocks if block.title):
            status = run_under_slurm(command, request.getfixturevalue("in_site"))
        else:
            status = run_here(command, tmp_path)
        printed = (tmp_path / "printed").read_text()
        assert status == 0, printed
        assert find_missing(shown, printed, ALSO_VARYING.get(page.stem, ())) is None, printed


@pytest.mark.parametrize(
    ("shown", "is_found"),
    [
        (["task 0123456789ab-7 took 12 ms", "sum 45"], True),
        (["task ... took 3 s"], True),
        (["sum 46"], False),
        (["sum 4"], False),
        (["um 45"], False),
        (["sum 45", "task 0123456789ab-7 took 12 ms"], False),
        (["sum 45", "sum 45"], False),
    ],
)
def test_only_ids_and_measurements_may_differ(shown, is_found):
    printed = "task ba9876543210-1 took 0.5 s\nsum 45\n"
    assert (find_missing(shown, printed) is None) == is_found
