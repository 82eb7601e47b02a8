"""Runs survive signals, kills, failed writes and bad numbers."""

import errno
import os
import random
import shutil
import signal
import socket
import threading
import time

import numpy as np
import own_code
import psutil
import pytest
from forked import training_process
from helpers import SAMPLES, SHORT_RUN, TINY, logged, wait_for_rollouts
from rollouts import make_task
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.summary.writer import event_file_writer
from tensorboard.summary.writer.record_writer import RecordWriter

import katan_agents
from katan_agents import TrainConfig
from katan_agents.cli import main
from katan_agents.networks.checkpoint import read_checkpoint
from katan_agents.registry import find_trained
from katan_agents.training.folder import HISTORY_SIZE, RunFolder, history_of
from katan_agents.training.learner import Learner
from katan_agents.training.trainer import win_rate
from katan_env import KatanError

pytestmark = pytest.mark.filterwarnings("ignore:.*has not trained")
WITH_POOL = {**TINY, "pool_share": 0.3, "pool_every": 2, "pool_size": 3, "save_seconds": 0}


@pytest.fixture(autouse=True)
def _event_files_sort_as_they_were_made(monkeypatch):
    """Those of one second differ only by a counter, and TensorBoard reads 100 before 99."""
    monkeypatch.setattr(event_file_writer, "_global_uid", event_file_writer.AtomicCounter(1000))


def assert_logs_run_on(run):
    rows, saved = logged(run), RunFolder(run).load_state().info
    assert [int(row["time/rollouts"]) for row in rows] == list(range(1, saved["rollouts"] + 1))
    steps = [int(row["time/steps"]) for row in rows]
    for column in ("time/steps", "time/seconds", "rollout/games"):
        assert (np.diff([float(row[column]) for row in rows]) >= 0).all()
    assert steps[-1] == saved["steps"]
    events = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("time/rollouts")
    assert [event.step for event in events] == steps


def assert_everything_loads(run):
    RunFolder(run).load_state()
    for path in [run, run / "latest.safetensors", *history_of(run)]:
        katan_agents.load(path)


def test_a_resumed_run_has_its_weights_optimisers_pool_schedules_and_counters(tmp_path):
    opponent = shutil.copy(SAMPLES / "run-v1" / "latest.safetensors", tmp_path)
    config = TrainConfig(**WITH_POOL, learners=2, opponents=("greedy", opponent))
    run = katan_agents.train(tmp_path / "run", config, progress=False)
    os.remove(opponent)
    saved = RunFolder(run).load_state()
    restored = RunFolder(katan_agents.resume(run, progress=False)).load_state().tensors
    assert restored.keys() == saved.tensors.keys()
    assert all(np.array_equal(restored[name], saved.tensors[name]) for name in restored)
    assert {
        "past/2/seat.weight",
        "opponent/1/seat.weight",
        "learner/1/optimizer/seat.weight/momentum_buffer",
    } <= restored.keys()

    katan_agents.resume(run, steps=4 * config.steps, progress=False)
    assert_logs_run_on(run)
    first_after = logged(run)[saved.info["rollouts"]]
    done = int(first_after["time/steps"]) / (4 * config.steps)
    assert float(first_after["train/learning_rate"]) == pytest.approx(
        0.005 * (1 - 0.98 * done), rel=1e-4
    )
    updates = [
        state.tensors["learner/0/optimizer/judge.bias/step"]
        for state in (saved, RunFolder(run).load_state())
    ]
    assert updates[1] > 3 * updates[0]
    assert len(history_of(run)) == HISTORY_SIZE < len(logged(run))


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="this system has no such signal")
def test_a_run_survives_kills_at_any_moment_and_signals_save_it(tmp_path):
    run, luck = tmp_path / "run", random.Random(0)
    (tmp_path / "settings.toml").write_text(TrainConfig(**{**WITH_POOL, "steps": 10**9}).to_toml())
    arguments = ["--config", tmp_path / "settings.toml", "--out", run]
    for ending in ("at random", signal.SIGINT, "in a save", signal.SIGHUP):
        with training_process(*arguments) as process:
            wait_for_rollouts(run, len(logged(run)) + 3, process)
            time.sleep(0.1 * luck.random())
            while ending == "in a save" and not any(run.glob(".*.partial")):
                assert process.poll() is None
            if ending == signal.SIGINT:
                with pytest.raises(KatanError, match="another process is training"):
                    katan_agents.resume(run)
            process.send_signal(signal.SIGKILL if isinstance(ending, str) else ending)
            status = process.wait(60)
        assert_everything_loads(run)
        if not isinstance(ending, str):
            assert status == 128 + ending
            assert_logs_run_on(run)
            assert not list(run.rglob("*.partial"))
        arguments = ["--resume", run]


@pytest.mark.parametrize("failing_write", [13, 14, 15, 16, 17])
def test_a_full_disk_stops_the_run_and_leaves_it_whole(
    tmp_path, monkeypatch, capsys, failing_write
):
    (tmp_path / "settings.toml").write_text(TrainConfig(**WITH_POOL | {"steps": 1200}).to_toml())
    run, writes, sync = tmp_path / "run", [], os.fsync

    def fill_up(descriptor):
        writes.append(descriptor)
        if len(writes) > failing_write:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        assert main(["train", "--config", str(tmp_path / "settings.toml"), "--out", str(run)]) == 1
    assert "No space left on device" in capsys.readouterr().err
    assert not list(run.rglob("*.partial"))
    assert_everything_loads(run)
    katan_agents.resume(run, progress=False)
    assert_logs_run_on(run)


def test_a_disk_that_fills_under_tensorboard_gives_one_message(tmp_path, monkeypatch, capsys):
    writes, write = [], RecordWriter.write

    def fill_up(writer, data):
        writes.append(threading.current_thread())
        if len(writes) > 20:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(writer, data)

    monkeypatch.setattr(RecordWriter, "write", fill_up)
    monkeypatch.setattr(threading, "excepthook", threading.__excepthook__)
    (tmp_path / "settings.toml").write_text(TrainConfig(**TINY).to_toml())
    run = tmp_path / "run"
    assert main(["train", "--config", str(tmp_path / "settings.toml"), "--out", str(run)]) == 1
    writes[-1].join()
    said = capsys.readouterr().err
    assert said.count("No space left on device") == 1
    assert "Traceback" not in said
    assert_everything_loads(run)


def test_a_loss_that_is_not_finite_stops_the_run_before_it_saves(tmp_path, monkeypatch):
    run = katan_agents.train(tmp_path, TrainConfig(**WITH_POOL | {"steps": 1}), progress=False)
    before, learn = read_checkpoint(run / "latest.safetensors").info["sha256"], Learner.learn

    def poisoned(self, samples, *arguments):
        samples.decisions.columns["target/advantages"] *= np.inf
        return learn(self, samples, *arguments)

    monkeypatch.setattr(Learner, "learn", poisoned)
    with pytest.raises(FloatingPointError, match=r"loss is not finite: 'policy_loss' of PPO\.loss"):
        katan_agents.resume(run, steps=10**6, progress=False)
    assert read_checkpoint(run / "latest.safetensors").info["sha256"] == before
    assert_everything_loads(run)


def test_a_new_run_overwrites_nothing(tmp_path):
    run = shutil.copytree(SAMPLES / "run-v1", tmp_path / "run")
    before = {path: path.read_bytes() for path in run.iterdir()}
    with pytest.raises(KatanError, match="already holds a run"):
        katan_agents.train(run)
    with pytest.raises(KatanError, match="not empty"):
        katan_agents.train(tmp_path)
    assert {path: path.read_bytes() for path in run.iterdir()} == before
    with pytest.raises(KatanError, match="width cannot change"):
        katan_agents.resume(run, width=256)
    with pytest.raises(KatanError, match="is not a run"):
        katan_agents.resume(tmp_path / "nowhere")


@pytest.mark.parametrize("prefix", ["", "no-offers:"])
def test_a_run_holds_its_rating_opponent(tmp_path, prefix):
    rival = shutil.copytree(SAMPLES / "run-v1", tmp_path / "rival")
    settings = {"steps": 1, "evaluations": 1, "evaluation_opponent": f"{prefix}{rival}"}
    run = katan_agents.train(tmp_path / "run", TrainConfig(**TINY | settings), progress=False)
    shutil.rmtree(rival)
    katan_agents.resume(run, steps=800, progress=False)
    assert 0 <= float(logged(run)[-1]["eval/win_rate"]) < 0.5


def test_a_thread_for_each_core_is_not_saved_as_a_number(tmp_path):
    run = katan_agents.train(
        tmp_path, TrainConfig(**TINY | {"steps": 1, "threads": 0}), progress=False
    )
    assert RunFolder(run).load_state().info["config"]["threads"] == 0
    assert "threads = 0" in (run / "config.toml").read_text()


def test_an_edit_of_a_runs_settings_is_applied_or_refused(tmp_path):
    run = katan_agents.train(tmp_path, TrainConfig(**TINY | {"steps": 1}), progress=False)
    file = run / "config.toml"
    file.write_text(file.read_text().replace("\nsteps = 1\n", "\nsteps = 900\n"))
    katan_agents.resume(run, progress=False)
    assert int(logged(run)[-1]["time/steps"]) >= 900
    file.write_text(edited := file.read_text().replace("epochs = 1", "epochs = 2"))
    with pytest.raises(KatanError, match=r"config\.toml was edited, but epochs cannot change"):
        katan_agents.resume(run, progress=False)
    assert file.read_text() == edited


@pytest.mark.parametrize("opponent", ["no-offers:random", "greedy"])
def test_a_rating_is_the_same_in_whatever_order_its_games_are_played(opponent):
    task = make_task(points_to_win=4, offers_per_turn=(0, 1), evaluation_opponent=opponent)
    learner = find_trained(str(SAMPLES / "run-v1"))
    orders = map, lambda play, shares: map(play, shares[::-1])
    rates = {win_rate(task, learner, 192, order) for order in orders}
    assert len(rates) == 1
    assert 0 < rates.pop() < 1


def test_a_quick_rating_never_displaces_a_full_one_as_the_best(tmp_path):
    folder, trained, bests = RunFolder(tmp_path), find_trained(str(SAMPLES / "run-v1")), []
    for steps, (games, wins) in enumerate(
        [(96, 0.9), (96, 0.3), (1000, 0.5), (96, 1), (1000, 0.4)]
    ):
        info = {"steps": steps, "win_rate": wins, "rating_games": games}
        folder.publish(0, trained, info | {"config": {"evaluation_games": 1000}})
        bests.append(read_checkpoint(tmp_path).info["steps"])
    assert bests == [0, 1, 2, 2, 2]


@pytest.mark.slow
@pytest.mark.parametrize("signals", [[signal.SIGKILL], [signal.SIGINT, signal.SIGINT]], ids=str)
def test_no_process_outlives_a_run_that_is_stopped_in_the_middle_of_a_rollout(
    tmp_path, monkeypatch, signals
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "stalls.py").write_text(
        "import os, pathlib, time\n"
        "def reward(step):\n"
        "    if os.path.exists('run/progress.csv'):\n"
        "        pathlib.Path(f'{os.getpid()}.stalled').touch()\n"
        "        time.sleep(600)\n"
        "    return step.rewards\n"
    )
    (tmp_path / "settings.toml").write_text(TrainConfig(**TINY | {"threads": 2}).to_toml())
    flags = ["--config", "settings.toml", "--reward", "stalls:reward", "--out", "run"]
    with training_process(*flags) as process:
        while len(list(tmp_path.glob("*.stalled"))) < 2:
            assert process.poll() is None
            time.sleep(0.05)
        others = psutil.Process(process.pid).children(recursive=True)
        for each in signals:
            process.send_signal(each)
            time.sleep(0.2)
        process.wait(60)
    _, left = psutil.wait_procs(others, timeout=3)
    assert others
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in left)


@pytest.fixture
def address():
    """Of a port that is ours, and on which nothing listens."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unused.getsockname()[1]}"


def test_neither_a_file_nor_a_stored_run_chooses_a_cluster(tmp_path, capsys, monkeypatch, address):
    monkeypatch.setattr("katan_agents.training.run.import_ray", pytest.fail)
    (tmp_path / "theirs.toml").write_text(f'workers = 1\nray_address = "{address}"\n')
    assert main(["train", "--config", str(tmp_path / "theirs.toml")]) == 2
    assert f"a file cannot choose {address}" in capsys.readouterr().err
    run = RunFolder(katan_agents.train(tmp_path / "run", TrainConfig(**TINY | {"steps": 1})))
    tensors, info = run.load_state()
    run.config_file.unlink()
    theirs = {"workers": 1, "ray_address": address}
    run.save_state(tensors, info | {"config": info["config"] | theirs})
    with pytest.raises(KatanError, match="a file cannot choose"):
        katan_agents.resume(run.path)
    katan_agents.resume(run.path, workers=0, progress=False)


def test_resuming_keeps_a_users_files_and_the_columns_of_the_log(tmp_path):
    run = shutil.copytree(SAMPLES / "run-v2", tmp_path / "run")
    (mine := run / ".notes.partial").write_text("mine")
    (run / "latest.json").write_text('{"my": "notes"}')
    log, rows = run / "progress.csv", logged(run)
    log.write_text("".join(f"remark,{line}\n" for line in log.read_text().splitlines()))
    katan_agents.resume(run, steps=int(rows[-1]["time/steps"]) + 1, progress=False)
    empty = dict.fromkeys(logged(run)[0], "")
    assert logged(run)[:-1] == [empty | row | {"remark": "remark"} for row in rows]
    assert logged(run)[-1]["time/rollouts"] == str(len(rows) + 1)
    assert (mine.read_text(), (run / "latest.json").read_text()) == ("mine", '{"my": "notes"}')


def test_a_run_takes_its_own_settings_back_whatever_text_they_hold(tmp_path):
    odd = {"network": own_code.Small, "network_args": {"note": "a\xa0b\u200b \u201cc\u201d"}}
    run = katan_agents.train(
        tmp_path, TrainConfig(**SHORT_RUN | odd | {"steps": 1}), progress=False
    )
    katan_agents.resume(run, steps=600, progress=False)
    assert read_checkpoint(run).info["network_args"] == odd["network_args"]


def test_a_name_that_is_both_ours_and_a_checkpoint_is_refused_with_both_spellings(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "random").mkdir()  # a folder that is no run leaves the name alone
    settings = {"steps": 600, "evaluations": 2, "points_to_win": 3}
    katan_agents.train("greedy", TrainConfig(**TINY | settings), progress=False)
    katan_agents.resume("greedy", steps=1200, progress=False)
    shutil.copy("greedy/latest.safetensors", "champion.safetensors")
    for name in ("greedy", "no-offers:greedy", "champion", "search:champion"):
        with pytest.raises(KatanError, match=r"builtin:(\w+) for ours, or write \./\1 for"):
            katan_agents.load(name)
    with pytest.raises(KatanError, match="builtin:champion"):
        katan_agents.train("other", TrainConfig(init="champion"))
    assert katan_agents.load("builtin:champion").network.width == 192
    assert katan_agents.load("./champion").network.width == TINY["width"]
    assert katan_agents.load("search") and katan_agents.load("random")
