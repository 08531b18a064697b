"""Runs clang-tidy on the sources that it has not already passed in their present state.

A pass is remembered under a hash of the source, every header that it includes, its flags, the
configuration and the tool's version. Paths enter the hash relative to the checkout, so that clones
share their passes.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

TIDY = "clang-tidy-19"
ROOT = Path(__file__).resolve().parents[2]
PRELUDE = ROOT / "tools" / "setup" / "kj_for_clang.hpp"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "roost" / "clang-tidy"
CACHE_LIFE_S = 30 * 24 * 3600
FINDING_START = re.compile(r"^(?=\S.*: (?:error|warning): )", re.MULTILINE)
COUNT_LINE = re.compile(r"^\d+ (?:warning|error)s? .*\n", re.MULTILINE)


@dataclass(frozen=True)
class Source:
    path: Path
    directory: str
    command: list[str]

    def inputs(self) -> list[Path] | None:
        """Return the source and all that it includes, or None if it does not preprocess."""
        output = self.command.index("-o")
        command = [*self.command[:output], *self.command[output + 2 :], "-M"]
        run = subprocess.run(
            command, cwd=self.directory, capture_output=True, text=True, check=False
        )
        if run.returncode != 0:
            return None
        names = shlex.split(run.stdout.replace("\\\n", " "))[1:]
        return [Path(self.directory, name) for name in names]


@dataclass(frozen=True)
class Verdict:
    passed: bool
    cached: bool = False
    output: str = ""


@cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@cache
def tidy_version() -> str:
    return subprocess.check_output([TIDY, "--version"], text=True)


def cache_entry(source: Source, build: Path) -> Path | None:
    inputs = source.inputs()
    if inputs is None:
        return None
    inputs.append(PRELUDE)
    inputs += [file for folder in source.path.parents if (file := folder / ".clang-tidy").exists()]
    lines = [tidy_version(), *source.command, *(f"{path} {digest(path)}" for path in inputs)]
    text = "\n".join(lines).replace(str(build), "BUILD").replace(str(ROOT), "ROOT")
    return CACHE / hashlib.sha256(text.encode()).hexdigest()


def analyse(source: Source, build: Path) -> Verdict:
    entry = cache_entry(source, build)
    if entry and entry.exists():
        entry.touch()
        return Verdict(passed=True, cached=True)
    run = subprocess.run(
        [TIDY, "--quiet", f"--extra-arg=-include{PRELUDE}", "-p", build, source.path],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    if run.returncode != 0:
        return Verdict(passed=False, output=COUNT_LINE.sub("", run.stdout))
    if entry:
        entry.touch()
    return Verdict(passed=True)


def compiled_sources(build: Path) -> dict[Path, Source]:
    entries = json.loads((build / "compile_commands.json").read_text())
    sources = (Source(Path(e["file"]), e["directory"], shlex.split(e["command"])) for e in entries)
    return {source.path: source for source in sources}


def forget_old_passes() -> None:
    for entry in CACHE.iterdir():
        if entry.stat().st_mtime < time.time() - CACHE_LIFE_S:
            entry.unlink(missing_ok=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("files", type=Path, nargs="+")
    args = parser.parse_args()
    build = args.build.resolve()
    CACHE.mkdir(parents=True, exist_ok=True)
    forget_old_passes()

    compiled = compiled_sources(build)
    wanted = [path.resolve() for path in args.files if path.suffix == ".cpp"]
    strays = [path for path in wanted if path not in compiled]
    for path in strays:
        print(f"{path}: error: no CMake target compiles this file, so it cannot be analysed")

    verdicts = []
    shown = set()  # A finding in a header comes from every source that includes it.
    with ThreadPoolExecutor(args.jobs) as pool:
        sources = (compiled[path] for path in wanted if path in compiled)
        for verdict in pool.map(lambda source: analyse(source, build), sources):
            verdicts.append(verdict)
            for finding in FINDING_START.split(verdict.output):
                if (headline := finding.partition("\n")[0]) not in shown:
                    shown.add(headline)
                    print(finding, end="", flush=True)

    cached = sum(verdict.cached for verdict in verdicts)
    failed = sum(not verdict.passed for verdict in verdicts) + len(strays)
    print(f"{len(wanted)} sources: {cached} unchanged since they passed, {failed} with findings")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
