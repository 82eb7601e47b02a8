"""The examples run, and the tables of the manual agree with the code."""

import inspect
import re
import runpy
import shlex
import sys
from dataclasses import fields
from enum import Enum
from functools import partial
from pkgutil import resolve_name
from types import SimpleNamespace

import griffe
import hooks
import own_code
import pytest
from helpers import ROOT

import katan_agents
import katan_env
from katan_agents.algorithms import PPO
from katan_agents.cli import build_parser, main
from katan_agents.training.folder import columns
from katan_agents.training.preparation import with_defaults
from katan_env import actions
from katan_env.encoding.schema import BLOCKS, OBSERVATION

MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
OTHERS = ("CHANGELOG.md", "CONTRIBUTING.md", "benchmarks/README.md", "examples/README.md")
PAGES = [*MANUAL, *(ROOT / name for name in OTHERS)]
PUBLIC_MODULES = (
    *("katan_env", "katan_env.actions", "katan_env.observation", "katan_env.symmetry"),
    *("katan_agents", "katan_agents.nn", "katan_agents.algorithms"),
)
every_page = pytest.mark.parametrize("path", PAGES, ids=lambda it: it.relative_to(ROOT).as_posix())


def page(name):
    return (ROOT / "docs" / name).read_text()


def blocks(path, language):
    return re.findall(f"```{language}\n(.*?)```", path.read_text(), re.DOTALL)


def rendered(path):
    """The names whose docstrings the site shows on this page."""
    return re.findall(r"^::: (\S+)", path.read_text(), re.MULTILINE)


def public_names():
    names = [f"{it}.{name}" for it in PUBLIC_MODULES for name in resolve_name(it).__all__]
    return [*names, "katan_agents.sb3.KatanVecEnv"]


def prose(path):
    return re.sub(r"```.*?```", "", path.read_text(), flags=re.DOTALL)


def tables(path):
    """Each as rows of cells, without the line under its header."""
    for table in re.findall(r"(?:^ *\|.*\n)+", prose(path), re.MULTILINE):
        header, _, *rows = (line.strip()[1:-1].split("|") for line in table.splitlines())
        yield [[cell.strip() for cell in row] for row in (header, *rows)]


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    slugs = (re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings)
    return {*slugs, *rendered(path)}


@every_page
def test_a_pages_code_runs(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in blocks(path, "python"):
        exec(code, names)


@every_page
def test_a_pages_links_lead_to_a_file_and_a_heading(path):
    for file, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", prose(path)):
        target = path.parent / file if file else path
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


@every_page
def test_a_pages_tables_have_rows_as_wide_as_their_headers(path):
    for header, *rows in tables(path):
        assert {len(row) for row in rows} == {len(header)}, header


@every_page
def test_a_pages_commands_have_only_flags_that_exist(path):
    parser = build_parser()
    for line in "".join(blocks(path, "sh")).replace("python train.py", "katan train").splitlines():
        if line.startswith("katan "):
            assert "command" in parser.parse_args(shlex.split(line.split(" > ")[0])[1:]), line


def test_the_manual_has_at_most_24000_words():
    assert sum(len(path.read_text().split()) for path in MANUAL) <= 24_000


def test_every_guide_opens_with_code():
    guides = re.search("Guides:(.*?)Reference:", (ROOT / "mkdocs.yml").read_text(), re.DOTALL)[1]
    names = re.findall(r"\w+\.md", guides)
    assert len(names) >= 12
    for name in names:
        assert len(page(name).partition("```")[0].split()) < 60, name


def test_the_readmes_figures_are_those_of_the_results_that_it_links_to():
    claims = re.findall(r"^- (.*?)\[method\]\(([^)#]+)", prose(MANUAL[0]), re.DOTALL | re.MULTILINE)
    figures = [(it, file) for claim, file in claims for it in re.findall(r"\*\*(.*?)\*\*", claim)]
    assert len(figures) >= 3
    for figure, file in figures:
        assert figure in (ROOT / file).read_text(), figure


def test_every_page_and_example_is_in_its_index():
    for folder, index in (("docs", "README.md"), ("examples", "examples/README.md")):
        files = [*(ROOT / folder).glob("*.md" if folder == "docs" else "*/*.py")]
        assert files
        for file in files:
            link = file.relative_to((ROOT / index).parent).as_posix()
            assert f"]({link})" in (ROOT / index).read_text(), link


def test_a_page_that_the_code_names_exists():
    for folder in ("katan_env", "agents", "benchmarks", "examples"):
        for file in (*(ROOT / folder).rglob("*.py"), *(ROOT / folder).rglob("*.ipynb")):
            for name, anchor in re.findall(r"(docs/[\w/]+\.md)(?:#([\w-]+))?", file.read_text()):
                assert anchor in {"", *anchors(ROOT / name)}, file


def run_example(name, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *arguments])
    runpy.run_path(str(ROOT / "examples/players" / name), run_name="__main__")


def test_the_example_bot_beats_random_players(monkeypatch, capsys):
    run_example("custom_bot.py", monkeypatch)
    assert re.search(r"Builder +20 +(1[5-9]|20) ", capsys.readouterr().out)


def test_the_example_on_events_draws_its_figure(tmp_path, monkeypatch):
    pytest.importorskip("pandas")
    katan_agents.evaluate("greedy", "haggler", games=4, record_to=tmp_path, names=["$_$", "b"])
    run_example("against_the_leader.py", monkeypatch, str(tmp_path), str(tmp_path / "a.svg"))
    assert "$_$" in (tmp_path / "a.svg").read_text().replace("\\", "")


def test_every_column_of_the_events_is_documented():
    for column in katan_env.Event:
        assert f"| `Event.{column.name}` | {column.value} | {column.width} |" in page("encoding.md")
    names = (re.sub("_(lumber|wool|grain)", "_brick", name) for name in katan_env.events([]))
    assert all(f"`{name}`" in page("events.md") for name in names)


def shortened(line):
    """With few steps and games, in this process, and with paths that work from any folder."""
    line = re.sub(r"--(steps|games) \d+", r"--\1 4", line.replace("--minutes", "--steps"))
    words = shlex.split(line.replace("--seeds 0 1 2", ""))
    words = [str(ROOT / it) if it.startswith(("examples/", "benchmarks/")) else it for it in words]
    added = {
        "train": "--games 8 --rollout-steps 16 --evaluations 0 --threads 1",
        "evaluate": "--processes 1 --max-turns 8",  # an untrained network would take 1,000
        "compare": "--processes 1 --max-turns 8",
        "tournament": "--processes 1",
    }
    return words + added.get(words[1], "").split()


@pytest.mark.slow
def test_the_experiments_commands_run_and_each_ends_in_a_table(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    small = {"games": 8, "rollout_steps": 16, "threads": 1}  # for a script that trains
    monkeypatch.setattr(katan_agents, "TrainConfig", partial(katan_agents.TrainConfig, **small))
    monkeypatch.setattr(katan_agents, "evaluate", partial(katan_agents.evaluate, max_turns=8))
    experiments = blocks(ROOT / "docs" / "experiments.md", "sh")
    assert len(experiments) >= 6
    said = ""
    for block in experiments:
        for line in block.splitlines():
            program, *words = shortened(line)
            if program == "python":
                monkeypatch.setattr(sys, "argv", words)
                runpy.run_path(words[0], run_name="__main__")
            else:
                assert main(words) == 0, line
        output = capsys.readouterr()
        assert "95% interval" in output.out
        said += output.err
    assert "decisions from 4 games" in said


def test_every_action_and_column_is_documented_at_its_place():
    text = page("encoding.md")
    for kind in actions.Kind:
        ids = actions.ids(kind)
        span = f"{ids[0]} to {ids[-1]}" if len(ids) > 1 else ids[0]
        assert f"| {span} | `{kind.name}` |" in text
    for name, (_, enum) in BLOCKS.items():
        assert f"| `{name}` | {' × '.join(map(str, OBSERVATION[name].shape))} |" in text
        for column in enum:
            assert f"| `{enum.__name__}.{column.name}` | {column.value} | {column.width} |" in text


def test_every_house_rule_and_column_is_documented():
    for column in katan_env.observation.House:
        assert f"| `House.{column.name}` | {column.value} | {column.width} |" in page("encoding.md")
        values = {1: "True or false"}.get(column.high, f"1 to {column.high}")
        row = f"| `{column.name.lower()}` | " + f"{values} |" * (column.width == 1)
        assert not column.about or row in page("rules.md")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """Both packages, as the site reads them."""
    hooks.copy_sources(folder := tmp_path_factory.mktemp("sources"))
    extensions = griffe.load_extensions(hooks.Settings())
    loader = griffe.GriffeLoader(search_paths=[folder], extensions=extensions)
    for package in hooks.PACKAGES:
        loader.load(package)
    return loader.modules_collection


def test_the_table_of_settings_is_that_of_train_config(sources):
    table = sources["katan_agents.TrainConfig"].docstring.value
    for setting in fields(katan_agents.TrainConfig()):
        default = (
            setting.default_factory() if callable(setting.default_factory) else setting.default
        )
        default = list(default) if isinstance(default, tuple) else default
        assert f"| `{setting.name}` | `{default!r}` |" in table


@pytest.mark.parametrize(
    ("column", "in_torch", "settings"),
    [
        ("A scorer", False, {}),
        ("Another network", True, {"threads": 1}),
        ("In torch on a GPU", True, {"device": "cuda"}),
        ("Fresh weights", False, {}),
        ("With `init`", False, {"init": "champion"}),
    ],
)
def test_the_defaults_that_depend_on_the_run_are_as_documented(column, in_torch, settings):
    network = own_code.Small() if in_torch else katan_agents.nn.Scorer()
    policy = SimpleNamespace(plays_on_device=in_torch, network=network)
    config = with_defaults(katan_agents.TrainConfig(**settings), policy, PPO)
    ((header, *rows),) = (t for t in tables(ROOT / "docs" / "training.md") if column in t[0])
    for row in rows:
        stated = row[header.index(column)].split()[0].rstrip(",")
        assert stated == f"{getattr(config, row[0].strip('`')):,}", row


def test_every_logged_figure_is_documented():
    assert all(f"`{column}`" in page("training.md") for column in columns(1))


def test_every_public_name_is_listed():
    listed = {name for path in MANUAL for name in rendered(path)}
    for name in public_names():
        resolve_name(name)
        assert {name, name.rpartition(".")[0]} & listed, name


def is_documented(owner, name):
    """By its own docstring, or among its owner's attributes or the constructor's arguments."""
    holders = [owner, *owner.mro(), owner.members.get("__init__")] if owner.is_class else [owner]
    for holder in filter(None, holders):
        if name in holder.members and holder.members[name].has_docstring:
            return True
        if holder.docstring and re.search(
            rf"^ +{name}( \(.*\))?: ", holder.docstring.value, re.MULTILINE
        ):
            return True
    return False


def is_a_librarys(kind, name):
    """Gymnasium, PettingZoo, Stable-Baselines3 and torch document what we only override."""
    bases = [it for it in kind.__mro__[1:] if not it.__module__.startswith("katan_")]
    return any(name in {*vars(it), *inspect.get_annotations(it)} for it in bases)


def test_every_public_name_and_member_has_a_docstring(sources):
    lacking = []
    for name in public_names():
        module, _, last = name.rpartition(".")
        if not is_documented(sources[module], last):
            lacking.append(name)
        if inspect.isclass(kind := resolve_name(name)):
            is_enum = issubclass(
                kind, Enum
            )  # the tests above find its values in the manual's tables
            for member in sources[name].all_members:
                if (
                    member[0] == "_"
                    or is_a_librarys(kind, member)
                    or (is_enum and member.isupper())
                ):
                    continue
                if not is_documented(sources[name], member):
                    lacking.append(f"{name}.{member}")
    assert not lacking, " ".join(lacking)


@every_page
def test_a_pages_commands_mean_the_same_in_bash_zsh_and_powershell(path):
    """zsh has no comments at its prompt, and expands brackets. PowerShell 5 has no && or \\.

    Nor has it `export`, and it drops the double quotes inside an argument.
    """
    for block in blocks(path, "sh"):
        for line in block.splitlines():
            unquoted = re.sub(r"'[^']*'|\"[^\"$`!]*\"", "", line)
            assert not re.search(r"^\w+=|^export |[#&;\\\[\](){}*?$<`]", unquoted), line
            assert not any('"' in word for word in shlex.split(line)), line
