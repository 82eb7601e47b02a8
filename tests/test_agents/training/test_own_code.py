"""Users' own networks, rewards, rules and callbacks in the trainer."""

import json
import shutil
import sys
from dataclasses import astuple
from pathlib import Path

import gymnasium
import numpy as np
import own_code
import pytest
import torch
from helpers import (
    BOARD,
    ROOT,
    SHORT_RUN,
    TINY,
    game_with,
    katan_json,
    logged,
    played_game,
    run_python,
)
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3.common import callbacks
from stable_baselines3.common.monitor import Monitor

import katan_agents
from katan_agents import InvalidCheckpoint, TrainConfig
from katan_agents.cli import main
from katan_agents.networks.checkpoint import read_checkpoint, write_tensors
from katan_agents.training.curriculum import draw_tables
from katan_agents.training.folder import RunFolder
from katan_agents.web.review import Review
from katan_agents.web.session import Session
from katan_env import Game, KatanError, Record, actions

QUICK = {"offers_per_turn": 0, "points_to_win": 3}


def train(folder, callback=None, **settings):
    config = TrainConfig(**SHORT_RUN | settings)
    return katan_agents.train(folder, config, progress=False, callback=callback)


@pytest.fixture(scope="module")
def small_run(tmp_path_factory):
    arguments = {"width": 4, "note": None}
    return train(tmp_path_factory.mktemp("small"), network=own_code.Small, network_args=arguments)


@pytest.mark.slow
@pytest.mark.usefixtures("forks")
def test_any_layers_train_repeatably_beside_a_pool_and_other_learners_and_resume(
    tmp_path, small_run
):
    settings = {
        **{"network": own_code.EveryLayer, "learners": 2, "threads": 2, "steps": 800, **QUICK},
        **{"pool_share": 0.3, "pool_every": 1, "opponents": (small_run, "champion-1", "greedy")},
        **{"evaluations": 1, "evaluation_opponent": small_run, "overlap": True},
    }
    first, second = (train(tmp_path / name, **settings) for name in "ab")
    before = read_checkpoint(first / "latest").tensors
    assert read_checkpoint(first).info["sha256"] == read_checkpoint(second).info["sha256"]
    after = read_checkpoint(
        katan_agents.resume(first, steps=1600, progress=False) / "latest"
    ).tensors
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    assert changed >= {
        "numbers.weight",
        "attention.in_proj_weight",
        "convolution.0.weight",
        "scale",
    }
    assert "convolution.1.running_mean" in changed
    assert max(float(row["train/approx_kl"]) for row in logged(first)) > 1e-6
    assert not changed & {"causal", "unused.bias"}
    assert read_checkpoint(first / "learner-1").info["network"] == "own_code:EveryLayer"


@pytest.mark.parametrize(
    ("optimizer", "state"),
    [
        ("adam", "exp_avg"),
        ("adamw", "exp_avg"),
        ("rmsprop", "square_avg"),
        ("sgd", "momentum_buffer"),
    ],
)
def test_the_optimiser_is_a_setting(tmp_path, optimizer, state):
    run = train(tmp_path, network=own_code.Small, optimizer=optimizer, steps=1)
    katan_agents.resume(run, steps=600, progress=False)
    assert RunFolder(run).load_state().tensors[f"learner/0/optimizer/policy.weight/{state}"].any()


def test_a_users_network_plays_and_analyses_as_torch_computes_it(small_run):
    game = played_game(0, moves=100)
    seen, network = game.observe(game.actor), own_code.Small(width=4)
    network.load_state_dict(
        {k: torch.tensor(v) for k, v in read_checkpoint(small_run).tensors.items()}
    )
    logits = network(torch.tensor(seen["observation"][None]), None)[0][0].detach().numpy()
    odds = np.exp(logits) * seen["action_mask"]
    agent = katan_agents.load(small_run, seed=0)
    found = agent.analyse(seen)
    assert (found.probabilities, found.win_chances) == (
        pytest.approx(odds / odds.sum(), abs=1e-6),
        None,
    )
    assert agent.act(seen) == odds.argmax()
    with pytest.raises(KatanError, match="search cannot use own_code:Small"):
        katan_agents.load(f"search:{small_run}")


def test_the_pages_and_tournaments_seat_a_users_network(small_run, tmp_path):
    session = Session([str(small_run)], seed=1, record_to=tmp_path)
    while len((state := session.state())["log"]) < 8:
        if state["actor"]:
            session.advance(state["version"])
        else:
            session.move(state["version"], state["moves"][0]["move"])
    assert {entry["seat"] for entry in state["log"]} == {0, 1, 2, 3}
    review = Review(Record.of(game := played_game(0, moves=20)), "game", str(small_run))
    shown = review.step(1)["options"]
    assert sum(option["probability"] for option in shown) == pytest.approx(1, abs=0.05)
    with pytest.raises(KatanError, match="chance"):
        katan_agents.analyse(game, str(small_run))
    report = katan_agents.tournament([small_run, "greedy"], 8, **QUICK)
    assert report.agents[0].wins == 8 - report.agents[1].wins < 4


def test_a_network_does_not_offer_for_ever_where_the_rules_set_no_limit(small_run):
    agent, offers = katan_agents.load(small_run), actions.ids(actions.Kind.OFFER)
    games = [game_with({"hand": {"ore": 1}}, offers_made=made) for made in (2, 3)]
    assert [agent.analyse(game.observe(0)).probabilities[offers].any() for game in games] == [
        True,
        False,
    ]


@pytest.mark.slow
def test_a_file_names_a_network_but_only_the_user_gets_it_imported(small_run):
    command = [
        "-m",
        "katan_agents",
        "evaluate",
        small_run,
        "--games",
        52,
        "--max-turns",
        2,
        "--json",
    ]
    refused = run_python(*command, cwd=ROOT / "tests")
    assert (refused.returncode, "pass --import own_code" in refused.stderr) == (2, True)
    named = run_python(*command, "--import", "own_code", "--processes", 2, cwd=ROOT / "tests")
    assert json.loads(named.stdout)["games"] == 52


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"network": "subprocess:Popen", "network_args": {"args": "true"}}, "not a subclass"),
        ({"network": "this:s"}, "--import this"),
        ({"network": "own_code:Smal"}, "did you mean 'Small'"),
        ({"network_args": {"width": 5}}, r"body.0.bias is \(4,\) in them, and \(5,\)"),
        ({"network_args": {"depth": 5}}, "unexpected keyword argument 'depth'"),
        ({"network": ["own_code:Small"]}, "damaged"),
    ],
)
def test_a_checkpoint_that_names_the_wrong_thing_says_so(tmp_path, small_run, changes, reason):
    tensors, info = read_checkpoint(small_run)
    write_tensors(tmp_path / "odd.safetensors", "katan-checkpoint", tensors, info | changes)
    with pytest.raises(InvalidCheckpoint, match=reason):
        katan_agents.load(tmp_path / "odd.safetensors")
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    "line",
    [
        'reward = "this:s"',
        'reward = "sys:exit"',
        'reward = "torch:load"',
        'network = "this:s"',
        'algorithm = "this:s"',
        'teacher = "this:s"',
        'algorithm_args = {"reference": "this:s"}',
        'evaluation_opponent = "no-offers:this:s"',
        "evaluation_opponent = \"os:system('true')\"",
        'evaluation_opponent = "sb3:model.zip"',
    ],
)
def test_settings_in_a_file_choose_no_code(tmp_path, small_run, capsys, line):
    (tmp_path / "settings.toml").write_text(line.replace('": ', '" = '))
    assert (
        main(["train", "--config", str(tmp_path / "settings.toml"), "--out", str(tmp_path / "new")])
        == 2
    )
    run = shutil.copytree(small_run, tmp_path / "run")
    (run / "config.toml").unlink()
    tensors, info = RunFolder(run).load_state()
    key, _, value = line.partition(" = ")
    RunFolder(run).save_state(tensors, info | {"config": info["config"] | {key: json.loads(value)}})
    assert main(["train", "--resume", str(run)]) == 2
    assert capsys.readouterr().err.count("if you trust it") == 2
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (
            "--network own_code:ColumnOfValues",
            "values of own_code:ColumnOfValues.forward must have shape (8,)",
        ),
        ("--network own_code:ForgetsToConvert", "failed on int8 observations"),
        ("--network own_code:Nothing", "has no attribute 'Nothing'"),
        ("--network bord", "did you mean 'board'"),
        ("--network own_code:Small --network-args widht=3", "'widht'"),
        ("--network board --width 64", "width is for a scorer"),
        ("--network own_code:Small --init champion", "do not fit own_code:Small"),
        ("--init champion-1 --width 64", "do not fit scorer-1"),
        ("--reward own_code:wrong_shape", "rewards must have shape"),
        ("--games 1000000 --rollout-steps 60000", "games = 1000000 with rollout_steps = 60000"),
        ("--board nowhere.json", "nowhere.json: cannot be read"),
    ],
)
def test_a_mistake_is_named_before_a_folder_is_made(tmp_path, capsys, flags, reason):
    assert main(["train", "--out", str(tmp_path / "run"), *flags.split()]) == 2
    assert reason in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_the_board_network_trains_on_the_default_tables_and_a_copy_of_it_does_too(
    tmp_path, monkeypatch
):
    shutil.copy(ROOT / "agents" / "networks" / "board.py", tmp_path / "my_board.py")
    monkeypatch.syspath_prepend(tmp_path)
    import my_board

    sizes = {"network_args": {"corner_width": 4, "width": 8}, "steps": 1, "rollout_steps": 32}
    ours, copied = (
        train(tmp_path / name, network=network, bfloat16=False, **sizes)
        for name, network in (("a", "board"), ("b", my_board.BoardNetwork))
    )
    untrained = read_checkpoint(min(ours.glob("checkpoints/*.safetensors"))).info["sha256"]
    assert (
        read_checkpoint(ours).info["sha256"] == read_checkpoint(copied).info["sha256"] != untrained
    )


@pytest.mark.parametrize("bigger", [{}, {"network": "scorer-2", "width": 192, "head_width": 160}])
def test_a_run_that_starts_from_a_champion_first_plays_as_it_does(tmp_path, bigger):
    run = train(tmp_path, init="champion-1", steps=1, **bigger)
    games = [played_game(seed, moves=150, offers_per_turn=0) for seed in range(8)]
    agents = map(katan_agents.load, ("champion-1", min(run.glob("checkpoints/*.safetensors"))))
    old, new = (
        [np.concatenate(astuple(agent.analyse(game.observe(game.actor)))[:2]) for game in games]
        for agent in agents
    )
    np.testing.assert_allclose(new, old, atol=1e-4)


@pytest.mark.slow
def test_a_reward_changes_the_champions_play(tmp_path):
    table = {"offers_per_turn": 0, "players": 4}
    sizes = {"steps": 60_000, "games": 64, "minibatch": 512}
    run = train(
        tmp_path,
        init="champion-1",
        reward=own_code.cards_pay,
        learning_rate=0.005,
        **sizes,
        **table,
    )
    paid, plain = katan_agents.evaluate(run, "champion-1", 96, **table).agents
    assert paid.points_from["victory_point_cards"] > 1.3 * plain.points_from["victory_point_cards"]


def test_every_option_of_the_game_reaches_the_tables_and_the_commands(tmp_path, capsys):
    (tmp_path / "island.json").write_text(json.dumps(BOARD))
    flags = [
        "--board",
        tmp_path / "island.json",
        "--hand-limit",
        9,
        "--robber-on-desert",
        "--no-win-out-of-turn",
        "--rules",
        "katan",
    ]
    (tmp_path / "settings.toml").write_text(TrainConfig(**TINY | {"steps": 1}).to_toml())
    arguments = [
        "train",
        "--config",
        tmp_path / "settings.toml",
        "--out",
        tmp_path / "run",
        *flags,
        "--offers-per-turn",
        "unlimited",
    ]
    assert main([*map(str, arguments)]) == 0
    katan_json(
        capsys, "evaluate", "greedy", "--games", 1, "--record-to", tmp_path / "games", *flags
    )
    (tmp_path / "island.json").unlink()
    config = TrainConfig(
        **RunFolder(katan_agents.resume(tmp_path / "run", progress=False))
        .load_state()
        .info["config"]
    )
    trained_on = Game(**draw_tables(config, (), 1, 0)[0][0]).position()
    assert trained_on["offers_per_turn"] is None
    for position in (trained_on, Record.load(*(tmp_path / "games").iterdir()).position):
        assert (position["hexes"], position["hand_limit"]) == (BOARD["hexes"], 9)
        assert (position["rules"]["robber_on_desert"], position["rules"]["win_out_of_turn"]) == (
            True,
            False,
        )


def test_stable_baselines_callbacks_work(tmp_path):
    events = []

    class Watcher(callbacks.BaseCallback):
        def _on_training_start(self):
            events.append("start")

        def _on_rollout_start(self):
            events.append("play")

        def _on_step(self):
            self.logger.record("mine/calls", self.n_calls)
            return True

        def _on_rollout_end(self):
            events.append(self.num_timesteps)

        def _on_training_end(self):
            events.append("end")

    env = Monitor(gymnasium.make("Katan-v1", **QUICK))
    raters = [
        kind(env, eval_freq=100, n_eval_episodes=1, verbose=0)
        for kind in (MaskableEvalCallback, callbacks.EvalCallback)
    ]
    saver, stopper = (
        callbacks.CheckpointCallback(100, tmp_path / "saved"),
        callbacks.StopTrainingOnMaxEpisodes(3),
    )
    with pytest.warns(UserWarning, match="not of the same type"):
        run = train(
            tmp_path / "run",
            [Watcher(), saver, stopper, *raters],
            **TINY | QUICK | {"steps": 10**9},
        )
    rows = logged(run)
    steps = [int(row["time/steps"]) for row in rows]
    assert events == [
        "start",
        *(each for total in steps[:-1] for each in ("play", total)),
        "play",
        "end",
    ]
    assert (
        int(rows[-2]["rollout/games"]) < 24 <= stopper.n_episodes <= int(rows[-1]["rollout/games"])
    )
    assert all(abs(rater.last_mean_reward) == 1 for rater in raters)
    saved = sorted(
        read_checkpoint(path).info["rollouts"] for path in Path(saver.save_path).glob("*.json")
    )
    assert saved == [-(-step // 64) for step in range(100, saver.n_calls + 1, 100)] != []
    assert read_checkpoint(run).info["steps"] == steps[-1]


def test_a_size_that_equals_the_default_is_still_a_size(tmp_path):
    small = train(tmp_path / "small", width=64, steps=1)
    large = train(tmp_path / "large", init=small, width=128, steps=1)
    assert katan_agents.load(large).network.width == 128


@pytest.mark.slow
@pytest.mark.usefixtures("forks")
def test_other_processes_get_a_users_module_and_network_as_they_stand(tmp_path, monkeypatch):
    class Reweigh(callbacks.BaseCallback):
        def _on_step(self):
            self.model.policy.factor = 3.0 + self.n_calls // 65
            return True

    monkeypatch.setattr(own_code, "CONSTANT", 5.0)
    run = train(tmp_path, Reweigh(), network=own_code.ConstantLoss, threads=2, steps=700)
    assert [float(row["train/constant"]) for row in logged(run)] == pytest.approx([15, 20])


@pytest.mark.usefixtures("forks")
def test_code_that_cannot_be_copied_trains_in_one_process(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(own_code, "CONSTANT", own_code.Locked())
    run = train(tmp_path, network=own_code.ConstantLoss, threads=2, steps=1)
    assert float(logged(run)[0]["train/constant"]) == pytest.approx(2)
    assert "training in one process" in capsys.readouterr().err
