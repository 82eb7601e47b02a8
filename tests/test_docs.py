"""The examples run, and the tables of the manual agree with the code."""

import re
import runpy
import shlex
import shutil
import sys
from dataclasses import MISSING, fields
from types import SimpleNamespace

import own_code
import pytest
from helpers import ROOT

import katan_agents
import katan_env
from katan_agents.algorithms import PPO
from katan_agents.cli import main
from katan_agents.training.logs import columns
from katan_agents.training.preparation import with_defaults
from katan_env import actions
from katan_env.encoding.schema import BLOCKS, OBSERVATION

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text()


def prose(path):
    return re.sub(r"```.*?```", "", path.read_text(), flags=re.DOTALL)


def tables(path):
    """Each as rows of cells, without the line under its header."""
    for table in re.findall(r"(?:^ *\|.*\n)+", prose(path), re.MULTILINE):
        header, _, *rows = (line.strip()[1:-1].split("|") for line in table.splitlines())
        yield [[cell.strip() for cell in row] for row in (header, *rows)]


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_a_pages_code_runs(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in re.findall(r"```python\n(.*?)```", path.read_text(), re.DOTALL):
        exec(code, names)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_a_pages_links_lead_to_a_file_and_a_heading(path):
    for file, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", prose(path)):
        target = path.parent / file if file else path
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_a_pages_tables_have_rows_as_wide_as_their_headers(path):
    for header, *rows in tables(path):
        assert {len(row) for row in rows} == {len(header)}, header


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
        assert f"| `Event.{column.name}` | {column.value} | {column.width} |" in page("events.md")
    names = (re.sub("_(lumber|wool|grain)", "_brick", name) for name in katan_env.events([]))
    assert all(f"`{name}`" in page("events.md") for name in names)


def test_the_experiments_commands_run_and_each_ends_in_a_table(tmp_path, monkeypatch, capsys):
    for file in (ROOT / "examples").rglob("*.*"):
        shutil.copy(file, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    blocks = re.findall(r"```sh\n(.*?)```", page("experiments.md"), re.DOTALL)
    assert len(blocks) >= 6
    said = ""
    for block in blocks:
        for line in block.replace("\\\n", "").splitlines():
            short = re.sub(r"--(steps|games) \d+", r"--\1 8", line.replace("--minutes", "--steps"))
            program, *words = shlex.split(short)
            if program == "python":
                monkeypatch.setattr(sys, "argv", words)
                runpy.run_path(words[0], run_name="__main__")
            else:
                shorter = ["--games", "8", "--rollout-steps", "16", "--evaluations", "0"] * (
                    words[0] == "train"
                )
                assert main([*words, *shorter]) == 0, line
        output = capsys.readouterr()
        assert "95% interval" in output.out
        said += output.err
    assert "decisions from 8 games" in said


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


def test_the_table_of_settings_is_that_of_train_config():
    expected = [["Setting", "Default", "Meaning"]]
    for setting in fields(katan_agents.TrainConfig):
        default = list(setting.default) if isinstance(setting.default, tuple) else setting.default
        default = {} if default is MISSING else default
        expected.append([f"`{setting.name}`", f"`{default!r}`", setting.metadata["meaning"]])
    found = [table for table in tables(ROOT / "docs" / "training.md") if table[0] == expected[0]]
    assert found == [expected]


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
    modules = [katan_env, actions, katan_env.observation, katan_env.symmetry]
    for module in (*modules, katan_agents, katan_agents.nn, katan_agents.algorithms):
        for name in module.__all__:
            assert hasattr(module, name)
            assert f"`{name}`" in page("api.md"), name


@pytest.mark.parametrize("path", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda path: path.name)
def test_a_pages_commands_mean_the_same_in_bash_zsh_and_powershell(path):
    """zsh has no comments at its prompt, and expands brackets. PowerShell 5 has no && or \\.

    Nor has it `export`, and it drops the double quotes inside an argument.
    """
    for block in re.findall(r"```sh\n(.*?)```", path.read_text(), re.DOTALL):
        for line in block.splitlines():
            unquoted = re.sub(r"'[^']*'|\"[^\"$`!]*\"", "", line)
            assert not re.search(r"^\w+=|^export |[#&;\\\[\](){}*?$<`]", unquoted), line
            assert not any('"' in word for word in shlex.split(line)), line
