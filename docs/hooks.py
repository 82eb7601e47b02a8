"""What MkDocs needs so that the same pages work as plain files and as a site."""

import json
import os
import re
import shutil
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

import griffe
from mkdocs.plugins import event_priority
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"
PACKAGES = {"katan_env": ROOT / "katan_env", "katan_agents": ROOT / "agents"}
LOCAL_LINK = re.compile(r"(?<=\]\()[^)#:]+(?=[)#])")


def copy_sources(folder: Path) -> None:
    """griffe finds a package by its folder's name, and ours is installed under another."""
    for name, source in PACKAGES.items():
        shutil.rmtree(folder / name, ignore_errors=True)
        ignore = shutil.ignore_patterns("__pycache__", "champion", "static")
        shutil.copytree(source, folder / name, ignore=ignore)


@event_priority(100)  # before mkdocstrings looks for the folder
def on_config(config: Any) -> None:
    copy_sources(ROOT / "build" / "sources")


def on_files(files: Files, config: Any) -> Files:
    """Every file of the repository that a page links to becomes a page too."""
    waiting, pages = [ROOT / "README.md", *DOCS.rglob("*.md")], {}
    while waiting:
        if (path := waiting.pop()) not in pages and path.is_file():
            pages[path] = _as_markdown(path)
            if path.suffix in (".md", ".ipynb"):
                linked = (_target(path, link) for link in LOCAL_LINK.findall(pages[path]))
                waiting += [each for each in linked if not each.is_relative_to(DOCS)]
    for path, text in pages.items():
        if stale := files.get_file_from_path(_address(path)):
            files.remove(stale)
        files.append(File.generated(config, _address(path), content=_relinked(path, text)))
    return files


def _target(page: Path, link: str) -> Path:
    return (page.parent / link).resolve()


def _address(path: Path) -> str:
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    name = path.relative_to(ROOT).as_posix()
    return "index.md" if name == "README.md" else f"files/{name.removesuffix('.md')}.md"


def _relinked(path: Path, text: str) -> str:
    def on_site(link: re.Match[str]) -> str:
        if not (target := _target(path, link[0])).is_file():
            return link[0]  # code that looks like a link, or a broken one that MkDocs reports
        return Path(os.path.relpath(_address(target), Path(_address(path)).parent)).as_posix()

    return LOCAL_LINK.sub(on_site, text)


def _as_markdown(path: Path) -> str:
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".md":
        return text
    if path.suffix == ".ipynb":
        forms = {"markdown": "{}", "code": "```python\n{}\n```"}
        cells = json.loads(text)["cells"]
        return "\n\n".join(forms[it["cell_type"]].format("".join(it["source"])) for it in cells)
    title, unsearched = path.relative_to(ROOT).as_posix(), "---\nsearch:\n  exclude: true\n---"
    return f"{unsearched}\n# {title}\n\n````{path.suffix[1:]}\n{text}````\n"


class Settings(griffe.Extension):
    """The settings of a run are documented where `--help` reads them, and some are made in code."""

    def on_class_members(self, *, cls: griffe.Class, **_: Any) -> None:
        if cls.name != "TrainConfig":
            return
        from katan_agents import TrainConfig
        from katan_agents.training.config import documentation

        rows = ["", "| Setting | Default | Meaning |", "|---|---|---|"]
        for setting, (_, meaning, _) in zip(fields(TrainConfig), documentation(), strict=True):
            cls.members.pop(setting.name, None)
            default = {} if setting.default is MISSING else setting.default
            default = list(default) if isinstance(default, tuple) else default
            rows.append(f"| `{setting.name}` | `{default!r}` | {meaning} |")
        cls.docstring.value += "\n" + "\n".join(rows)
