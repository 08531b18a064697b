"""Rewrites the files in locks/ with the newest packages that fit. It needs micromamba and uv."""

import json
import subprocess
import tempfile
from pathlib import Path

LOCKS = Path(__file__).parent / "locks"
#: The oldest CMake and C library that Roost supports, with current versions of the rest.
TOOLCHAIN = """gxx_linux-64=14 sysroot_linux-64=2.28 cmake=3.22 ninja ccache pkg-config patchelf
    curl uv capnproto cli11 cpp-httplib elfutils fmt libsqlite nlohmann_json openssl=3
    spdlog=1.17 tomlplusplus xxhash"""
PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14")
FROM_PYPI = {"builders": "auditwheel\nnanobind>=3.1,<4\nscikit-build-core", "needs": "cloudpickle"}


def output_of(*command: str, given: str = "") -> str:
    return subprocess.run(
        command, input=given, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def lock_conda(name: str, specs: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--dry-run", "--json", "--override-channels", "-c", "conda-forge"]
        plan = json.loads(output_of("micromamba", "create", "-p", f"{folder}/x", *options, *specs))
    lines = sorted(
        "{name}=={version}={build}[sha256={sha256}]\n".format(**each)
        for each in plan["actions"]["LINK"]
    )
    (LOCKS / f"{name}.txt").write_text("".join(lines))


def main() -> None:
    lock_conda("toolchain", TOOLCHAIN.split())
    for version in PYTHONS:
        lock_conda(f"python-{version}", [f"python={version}", "pip"])
    options = ["--universal", "--python-version", PYTHONS[0], "--generate-hashes", "--no-header"]
    for name, wanted in FROM_PYPI.items():
        locked = output_of(
            "uv", "pip", "compile", "-q", "--no-annotate", *options, "-", given=wanted
        )
        (LOCKS / f"{name}.txt").write_text(locked)


if __name__ == "__main__":
    main()
