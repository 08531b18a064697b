"""Usage: package.py WHEEL PORTABLE_FOLDER DIST_FOLDER

Makes a manylinux wheel of one that the portable toolchain has built, and a tarball of its command.
"""

import importlib.metadata
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

PLATFORM = "manylinux_2_28_x86_64"
#: The toolchain's packages of which code ends up in the wheel, and whose licences ask for a copy.
BUNDLED = """bzip2 capnproto cli11 cpp-httplib elfutils fmt liblzma libzlib nlohmann_json openssl
    spdlog tomlplusplus xxhash zstd"""


def find_licences(portable: Path) -> dict[str, list[Path]]:
    found = {
        x.name: list(x.glob("LICENSE*")) for x in (portable / "sources").iterdir() if x.is_dir()
    }
    found["nanobind"] = [
        Path(x.locate()) for x in importlib.metadata.files("nanobind") or () if x.name == "LICENSE"
    ]
    for name in BUNDLED.split():
        [record] = (portable / "toolchain/conda-meta").glob(f"{name}-[0-9]*.json")
        package = Path(json.loads(record.read_bytes())["link"]["source"])
        found[name] = [x for x in package.glob("info/licenses/**/*") if x.is_file()]
    return found


def add_licences(wheel: Path, portable: Path) -> None:
    with zipfile.ZipFile(wheel, "a", strict_timestamps=False) as archive:
        for name, files in find_licences(portable).items():
            if not files:
                sys.exit(f"the licence of {name} is gone; delete {portable}, and build again")
            for each in files:
                archive.write(each, f"roost/licenses/{name}/{each.name}")


def forget_own_path(toolchain: Path) -> None:
    """OpenSSL would read settings from the toolchain's path, which elsewhere may be anybody's."""
    path = bytes(toolchain)
    library = toolchain / "lib/libcrypto.so.3"
    changed = library.read_bytes().replace(path, b"/dev/null".ljust(len(path), b"/"))
    library.unlink()  # It may be a hard link into micromamba's cache.
    library.write_bytes(changed)


def repair(wheel: Path, portable: Path, scratch: Path) -> Path:
    """auditwheel refuses a wheel that needs more of the system than the platform allows."""
    forget_own_path(portable / "toolchain")
    options = ["--plat", PLATFORM, "--only-plat", "--wheel-dir", str(scratch)]
    ended = subprocess.run(
        [sys.executable, "-m", "auditwheel", "repair", *options, wheel],
        capture_output=True,
        text=True,
        check=False,
    )
    if ended.returncode != 0:
        sys.exit(ended.stderr)
    [repaired] = scratch.glob("*.whl")
    return repaired


def pack_command(wheel: Path, scratch: Path, dist: Path) -> None:
    """The programs keep their place beside their libraries, and bin/ has a link."""
    name = "-".join([*wheel.name.split("-")[:2], "linux-x86_64"])
    tree = scratch / name
    with zipfile.ZipFile(wheel) as archive:
        for each in archive.infolist():
            if each.filename.startswith(("roost/bin/", "roost/licenses/", "roost.libs/")):
                Path(archive.extract(each, tree / "libexec")).chmod(0o755)
    (tree / "bin").mkdir()
    (tree / "bin/roost").symlink_to("../libexec/roost/bin/roost")
    shutil.copy(Path(__file__).parents[2] / "LICENSE", tree)
    with tarfile.open(dist / f"{name}.tar.gz", "w:gz") as tarball:
        tarball.add(tree, name, filter=without_owner)


def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


def main(wheel: Path, portable: Path, dist: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        add_licences(wheel, portable)
        repaired = repair(wheel, portable, Path(folder))
        pack_command(repaired, Path(folder), dist)
        shutil.copy(repaired, dist)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
