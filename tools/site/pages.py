"""Usage: pages.py FOLDER

Gathers the site's sources there: docs/, the changelog, the Python reference and the settings.
"""

import ast
import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
PACKAGE = ROOT / "runtime/python/roost"
LINK = re.compile(r"\[([^]]*)\]\((\.\./[^)#]+)(#[^)]*)?\)")


def _constant(file: Path, name: str) -> Any:
    return next(
        ast.literal_eval(node.value)
        for node in ast.parse(file.read_text()).body
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name
    )


def _python_reference() -> str:
    homes = _constant(PACKAGE / "__init__.py", "_NAMES")
    first, errors = homes.pop("client").split(), homes.pop("errors").split()
    modules = {"roost": [*first, *sorted(" ".join(homes.values()).split())]} | {
        f"roost.{each}": _constant(PACKAGE / each / "__init__.py", "__all__")
        for each in ("tune", "fl")
    }
    lines = ["# Python reference"]
    for module, names in modules.items():
        lines.append(f"## {module}")
        lines += [f"::: {module}.{name}\n    options: {{heading_level: 3}}" for name in names]
    lines.append("## Errors")
    lines += [
        f"::: roost.{name}\n    options: {{heading_level: 3, inherited_members: false}}"
        for name in errors
    ]
    return "\n\n".join(lines)


def _for_site(page: Path) -> str:
    """Check the links that leave docs/. The site has no such files, so they become paths."""

    def replace(link: re.Match[str]) -> str:
        target = (page.parent / link[2]).resolve()
        if target.is_relative_to(DOCS):
            return link[0]
        if not target.exists():
            sys.exit(f"{page} links to {link[2]}, which does not exist")
        if target.name == "CHANGELOG.md":
            return f"[{link[1]}]({os.path.relpath(DOCS / 'changelog.md', page.parent)})"
        return f"`{target.relative_to(ROOT)}`"

    return LINK.sub(replace, page.read_text())


def main(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    pages = shutil.copytree(DOCS, folder / "docs")
    for page in DOCS.rglob("*.md"):
        (pages / page.relative_to(DOCS)).write_text(_for_site(page))
    (pages / "changelog.md").write_text(
        (ROOT / "CHANGELOG.md").read_text().replace("](docs/", "](")
    )
    (pages / "python-reference.md").write_text(_python_reference())
    shutil.copy(Path(__file__).with_name("mkdocs.yml"), folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
