"""Adds the site's pages that are not in docs/: the changelog, and the Python reference."""

import ast
import logging
import os
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "runtime/python/roost"
LINK = re.compile(r"\[([^]]*)\]\((\.\./[^)#]+)(#[^)]*)?\)")

log = logging.getLogger("mkdocs.hooks")


def _constant(file: Path, name: str) -> Any:
    return next(
        ast.literal_eval(node.value)
        for node in ast.parse(file.read_text()).body
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name
    )


def _python_reference() -> str:
    top = " ".join(_constant(PACKAGE / "__init__.py", "_NAMES").values()).split()
    modules = {"roost": sorted(top)} | {
        f"roost.{each}": _constant(PACKAGE / each / "__init__.py", "__all__")
        for each in ("tune", "fl")
    }
    lines = ["# Python reference"]
    for module, names in modules.items():
        lines.append(f"## {module}")
        lines += [f"::: {module}.{name}\n    options: {{heading_level: 3}}" for name in names]
    return "\n\n".join(lines)


def on_files(files: Any, config: Any) -> None:
    changelog = (ROOT / "CHANGELOG.md").read_text().replace("](docs/", "](")
    files.append(File.generated(config, "changelog.md", content=changelog))
    files.append(File.generated(config, "python-reference.md", content=_python_reference()))


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """Check the links that leave docs/. The site has no such files, so they become paths."""
    folder = (ROOT / "docs" / page.file.src_uri).parent

    def replace(link: re.Match[str]) -> str:
        target = (folder / link[2]).resolve()
        if target.is_relative_to(ROOT / "docs"):
            return link[0]
        if not target.exists():
            log.warning("%s links to %s, which does not exist", page.file.src_uri, link[2])
        if target.name == "CHANGELOG.md":
            return f"[{link[1]}]({os.path.relpath(ROOT / 'docs/changelog.md', folder)})"
        return f"`{target.relative_to(ROOT)}`"

    return LINK.sub(replace, markdown)
