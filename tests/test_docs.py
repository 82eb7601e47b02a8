"""The examples run, and the tables of the manual agree with the code."""

import re
import runpy
import sys
from dataclasses import fields

import pytest
from helpers import ROOT

import katan_agents
import katan_env
from katan_agents.runs.logs import columns
from katan_env import actions
from katan_env.encoding.schema import BLOCKS, OBSERVATION

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text()


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_a_pages_code_runs_and_its_links_lead_somewhere(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in re.findall(r"```python\n(.*?)```", path.read_text(), re.DOTALL):
        exec(code, names)
    for target in re.findall(r"\]\(([^)#:]+)[)#]", path.read_text()):
        assert (path.parent / target).exists(), target


def run_example(name, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *arguments])
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("aec_loop.py", [], r"player_0: 1\d points, reward 1"),
        ("custom_bot.py", [], r"Builder +20 +(1[5-9]|20) "),
        ("stock_ppo.py", ["128"], r"trained +4 "),
        ("custom_network.py", ["64"], r"total_timesteps +\| 2048"),
    ],
)
def test_an_example_runs(name, arguments, expected, monkeypatch, capsys):
    run_example(name, monkeypatch, *arguments)
    assert re.search(expected, capsys.readouterr().out)


def test_the_rllib_example_runs(monkeypatch, capsys):
    pytest.importorskip("tree", reason="the rllib extra is not installed")
    from katan_agents.cluster import import_ray, without_dashboard

    ray = import_ray(address="")
    try:
        with without_dashboard():
            run_example("rllib_self_play.py", monkeypatch, "1")
    finally:
        ray.shutdown()
    assert "iteration 0: loss" in capsys.readouterr().out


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


def test_every_setting_and_logged_figure_is_documented():
    text = page("training.md")
    for setting in fields(katan_agents.TrainConfig):
        default = list(setting.default) if isinstance(setting.default, tuple) else setting.default
        assert f"| `{setting.name}` | `{default!r}` | {setting.metadata['meaning']} |" in text
    assert all(f"`{column}`" in text for column in columns(1))


def test_every_public_name_is_listed():
    modules = [katan_env, katan_agents, actions, katan_env.observation, katan_env.symmetry]
    for module in modules:
        for name in module.__all__:
            assert hasattr(module, name)
            assert f"`{name}`" in page("api.md"), name
