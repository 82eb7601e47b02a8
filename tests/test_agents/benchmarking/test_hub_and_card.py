"""`hf:` names against a mock hub, and the folders that `katan card` writes for it."""

import csv
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from helpers import SAMPLES, katan_json
from hubs import mock_hub

import katan_agents
from katan_agents.benchmarking import suite
from katan_agents.cli import main
from katan_agents.networks.checkpoint import read_checkpoint, write_tensors
from katan_agents.registry import CHAMPIONS, check_stored_agent, find_trained, load_network, pinned
from katan_agents.training.config import with_pinned_names
from katan_env import Game

MODEL = "model.safetensors"
OLD, NEW = (CHAMPIONS[f"champion-{n}"].read_bytes() for n in (1, 2))
SHORT = ["--games", "1", "--max-turns", "1", "--processes", "1"]
QUICK = ["--quick", "--processes", "1"]
GAME = Game(seed=0)
SEEN = GAME.observe(GAME.actor)


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with mock_hub(tmp_path_factory.mktemp("hub")) as server:
        yield server


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(suite, "QUICK_GAMES", 4)


def checkpoint_with(path, source="run-v2", **changes):
    tensors, info = read_checkpoint(SAMPLES / source)
    write_tensors(Path(path), info["format"], tensors, info | changes)
    return Path(path).read_bytes()


def test_a_revision_is_loaded_wherever_an_agent_is_named(hub):
    old, new = hub.upload("me/bot", {MODEL: OLD}, "v1"), hub.upload("me/bot", {MODEL: NEW})
    for revision, version in (("@v1", 1), (f"@{old}", 1), ("@main", 2), ("", 2)):
        assert katan_agents.load(f"hf:me/bot{revision}").features_version == version
    assert katan_agents.load("no-offers:hf:me/bot@v1(temperature=2)").inner.temperature == 2
    assert katan_agents.load("search:hf:me/bot(simulations=20)").simulations == 20
    assert load_network("hf:me/bot@v1").features_version == 1
    assert pinned("search:hf:me/bot(simulations=20)") == f"search:hf:me/bot@{new}(simulations=20)"
    assert with_pinned_names({"init": "hf:me/bot@v1"}) == {"init": f"hf:me/bot@{old}"}
    check_stored_agent("hf:me/bot@v1", "--opponents")
    assert {path.rpartition("/")[2] for path in hub.requests} == {MODEL}


def test_a_report_records_the_commit_under_any_name(hub, capsys):
    name = f"hf:me/moving@{hub.upload('me/moving', {MODEL: OLD})}"
    hub.requests.clear()
    report = katan_json(capsys, "evaluate", "hf:me/moving@main", *SHORT)
    assert (report["agents"][0]["name"], report["revisions"]) == (name, {name: name})
    assert sum("/main/" in path for path in hub.requests) <= 2  # one look-up, and its download
    name = f"hf:me/moving@{hub.upload('me/moving', {MODEL: NEW})}"
    report = katan_agents.tournament(["greedy", "hf:me/moving"], 2, names=["a", "b"], max_turns=1)
    assert f"b is {name}" in str(report)
    assert [row["revision"] for row in csv.DictReader(report.to_csv().splitlines())] == ["", name]


def test_without_a_network_what_was_loaded_before_still_loads(hub, monkeypatch, capfd):
    commit = hub.upload("me/kept", {MODEL: OLD})
    katan_agents.load("hf:me/kept")
    monkeypatch.setattr(hub, "is_down", True)
    assert pinned("hf:me/kept") == f"hf:me/kept@{commit}"
    capfd.readouterr()
    assert main(["evaluate", "hf:me/other", *SHORT]) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert "cannot load hf:me/other: the Hub cannot be reached" in line


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("me/absent", "no such repository"),
        ("me/odd@v9", "no such branch, tag or commit"),
        ("me/odd@empty", "has no model.safetensors"),
        ("me/odd@foreign", "its model.safetensors is not a katan checkpoint"),
        ("me/odd@pickled", "is a zip or a pickle"),
        ("me/odd@code", "runs only if you name its module"),
        ("me/odd@code(temprature=1)", "did you mean 'temperature'"),
        *((name, "expected hf:OWNER/REPO@") for name in ("odd", "me/odd@a/../b", "me/a.py:Bot")),
    ],
)
def test_what_cannot_be_loaded_gets_one_line(name, reason, hub, capfd, tmp_path):
    Path("planted.py").write_text("raise SystemExit('a checkpoint ran code')")
    for revision, data in {
        "foreign": safetensors.numpy.save({"w": np.zeros(3)}),
        "pickled": pickle.dumps(list(range(99))),
        "code": checkpoint_with("it", "run-v3-board", network="planted:Net"),
    }.items():
        hub.upload("me/odd", {MODEL: data}, revision)
    hub.upload("me/odd", {"README.md": b"hello"}, "empty")
    assert main(["evaluate", f"hf:{name}", *SHORT]) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert reason in line


def test_a_card_can_be_uploaded_and_its_line_loads_the_same_weights(hub, tmp_path, capsys):
    private = str(tmp_path / "private")
    config = read_checkpoint(SAMPLES / "run-v2").info["config"] | {"ray_address": "private:6379"}
    config |= {"init": "private", "positions": "C:\\private", "teacher": f"search:{private}"}
    config |= {"opponents": ["greedy", "hf:a/b@c", private], "algorithm_args": {"near": [private]}}
    Path("run").mkdir()
    checkpoint_with("run/best.safetensors", config=config, note=private)
    assert main(["card", str(tmp_path / "run"), "--repo", "me/card", *QUICK]) == 0
    assert "hf upload me/card card ." in capsys.readouterr().err
    files = {file.name: file.read_bytes() for file in Path("card").iterdir()}
    assert files.keys() == {MODEL, "README.md", "benchmark.json"}
    assert not any(it in b"".join(files.values()) for it in (b"private", bytes(tmp_path)))
    commit, text = hub.upload("me/card", files), files["README.md"].decode()
    code, _, settings = (it.partition("\n")[2] for it in text.split("```")[1::2])
    assert json.loads(settings)["opponents"] == ["greedy", "hf:a/b@c", "(local)"]
    assert json.loads(settings)["entropy"] == config["entropy"]
    exec(code, space := {})
    opinions = (it.analyse(SEEN) for it in (space["agent"], katan_agents.load("run")))
    assert np.array_equal(*(each.probabilities for each in opinions))
    kept = katan_agents.BenchmarkResult.load("card/benchmark.json")
    again = katan_agents.benchmark("hf:me/card", quick=True)
    assert kept.to_markdown() in text
    assert again.agent == kept.agent | {"name": f"hf:me/card@{commit}"}
    assert again.scenarios == kept.scenarios


def result_of(run, name="mine"):
    stored = json.loads((SAMPLES / "benchmark-v1.json").read_text())
    stored["agent"] |= {"name": name, "sha256": read_checkpoint(Path(run)).info["sha256"]}
    for row in stored["scenarios"]:
        row |= {"games": 0, "wins": [], "failure": "it failed in /home/private/net.py"}
    Path("result.json").write_text(json.dumps(stored))
    return ["--result", "result.json"]


@pytest.mark.parametrize("run", sorted(SAMPLES.glob("run-*")), ids=lambda run: run.name)
def test_a_run_of_any_release_makes_a_card_that_loads(run):
    assert main(["card", str(run), *result_of(run)]) == 0
    first, second = find_trained(str(run)), find_trained(f"card/{MODEL}")
    assert first.architecture == second.architecture
    assert (
        read_checkpoint(Path("card", MODEL)).info["sha256"] == read_checkpoint(run).info["sha256"]
    )
    assert (
        "private"
        not in Path("card/README.md").read_text() + Path("card/benchmark.json").read_text()
    )


def test_a_card_replaces_nothing_and_states_nothing_false(capsys):
    def refusal(*arguments):
        assert main(["card", *map(str, arguments)]) == 2
        assert not Path("card").exists()
        return capsys.readouterr().err

    run = shutil.copytree(SAMPLES / "run-v2", "study/seed-0")
    assert "not an empty folder" in refusal(run, "--out", "study")
    assert "is a study" in refusal("study")
    assert "not a network" in refusal("greedy")
    assert "OWNER/REPO" in refusal(run, "--repo", 'a/b"); import os #')
    assert "as it is now" in refusal(run, *result_of(SAMPLES / "run-v1"))
    assert "is of search:mine" in refusal(run, *result_of(run, "search:mine"))
    assert "leave out --quick" in refusal(run, *result_of(run), "--quick")


def test_a_card_of_ones_own_network_names_its_module_and_no_path(capsys):
    own_code = pytest.importorskip("own_code")
    katan_agents.save_network(own_code.Small(note="/home/me/notes"), "a.safetensors")
    assert main(["card", "a.safetensors"]) == 2
    assert "hold the local path /home/me/notes" in capsys.readouterr().err
    katan_agents.save_network(own_code.Small(), "a.safetensors")
    assert main(["card", "a.safetensors", *result_of("a.safetensors")]) == 0
    assert "hf:OWNER/REPO --import own_code\n" in Path("card/README.md").read_text()
