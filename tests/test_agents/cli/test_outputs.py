"""A command loses no file, whatever it is told to write and however it is stopped."""

import json
import os
import shutil
import signal

import pytest
from helpers import SAMPLES

from katan_agents import tournament
from katan_agents.cli import main
from katan_agents.networks.checkpoint import read_checkpoint
from katan_agents.parallel.signals import Stopped, stopping_on_signals
from katan_agents.plots.learning_curves import default_plot

QUICK = ["--games", "4", "--max-turns", "1", "--processes", "1"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("draw game.svg --out game.svg", "also an input"),
        ("dataset game.npz --out ./game.npz", "also an input"),
        ("evaluate greedy --board game.csv --results game.csv", "also an input"),
        ("compare greedy greedy --against game.csv --results game.csv", "also an input"),
        ("tournament . --results new.png --plot new.png", "also named by --results"),
        ("evaluate greedy --results game.katan", "is not a .csv file"),
    ],
)
def test_an_output_is_no_input_and_no_other_kind_of_file(command, reason, folder, capsys):
    sample = (SAMPLES / "record-v1.katan").read_bytes()
    for kind in ("svg", "npz", "csv", "katan"):
        (folder / f"game.{kind}").write_bytes(sample)
    assert main(command.split()) == 2
    assert reason in capsys.readouterr().err
    assert [path.read_bytes() for path in folder.iterdir()] == [sample] * 4


def test_results_replace_earlier_ones_under_any_name(folder, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    for agent in ("random", "haggler"):
        assert main(["evaluate", agent, "--results=~/rows.txt", *QUICK]) == 0
    assert "haggler" in (folder / "rows.txt").read_text()


def test_the_default_plot_replaces_only_a_plot_of_ours(folder):
    run = shutil.copytree(SAMPLES / "run-v1", folder / "run")
    (run / "checkpoints").mkdir()
    shutil.copy(run / "latest.safetensors", run / "checkpoints" / f"step-{1:012}.safetensors")
    (run / "strength.png").write_bytes(b"mine")
    assert main(["tournament", "run", *QUICK]) == 0
    assert (run / "strength.png").read_bytes() == b"mine"
    assert (run / "strength-2.png").read_bytes().startswith(b"\x89PNG")
    assert default_plot(run) == run / "strength-2.png"


def test_whatever_a_bot_prints_stays_out_of_the_json(folder, capfd):
    (folder / "chatty_bot.py").write_text(
        "import os\nprint('hello')\n"
        "class Bot:\n"
        "    def act(self, seen):\n"
        "        print('hm'), os.write(1, b'as a library in C would')\n"
        "        return int(seen['action_mask'].argmax())\n"
    )
    assert main(["evaluate", "chatty_bot:Bot", "--import", "chatty_bot", "--json", *QUICK]) == 0
    output = capfd.readouterr()
    assert json.loads(output.out)["games"] == 4
    assert all(said in output.err for said in ("hello", "hm", "library"))


def test_a_second_hangup_does_not_interrupt_the_saving(hangups):
    with stopping_on_signals():
        with pytest.raises(Stopped) as stop:
            os.kill(os.getpid(), signal.SIGHUP)
        os.kill(os.getpid(), signal.SIGHUP)
    assert stop.value.signal_number == signal.SIGHUP


def test_a_hangup_stays_ignored_under_nohup(hangups):
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with stopping_on_signals():
        assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN


def test_a_runs_rating_that_is_cut_short_still_gives_its_minutes(tmp_path, monkeypatch, capsys):
    pytest.importorskip("matplotlib")

    def cut_short(agents, **settings):
        stop = KeyboardInterrupt()
        stop.report = tournament(agents, **settings)
        raise stop

    latest, name = SAMPLES / "run-v2" / "latest.safetensors", "step-000000000001"
    (kept := tmp_path / "checkpoints").mkdir()
    for suffix in (".safetensors", ".json"):
        shutil.copy(latest.with_suffix(suffix), kept / f"{name}{suffix}")
    monkeypatch.setattr("katan_agents.plots.learning_curves.tournament", cut_short)
    assert main(["tournament", str(tmp_path), "--json", *QUICK]) == 130
    minutes = json.loads(capsys.readouterr().out)["training_minutes"]
    assert minutes == {name: read_checkpoint(latest).info["seconds"] / 60}
