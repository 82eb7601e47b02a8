import json
import pickle
import zipfile
from dataclasses import astuple

import numpy as np
import pytest
import safetensors.numpy
from helpers import CITY, SAMPLES, game_with, played_game, random_play

import katan_agents
from katan_agents import InvalidCheckpoint
from katan_agents.networks.checkpoint import read_checkpoint, write_tensors
from katan_agents.registry import CHAMPIONS
from katan_agents.training.config_file import read_settings
from katan_env import Game, KatanError, actions, observation


def choice(name, game):
    return game.move_name(katan_agents.load(name, seed=0).act(game.observe(game.actor)))


@pytest.mark.parametrize("name", ["random", "greedy", "haggler", "champion", "no-offers:champion"])
def test_an_agent_has_a_legal_answer_to_whatever_others_began(name):
    agent = katan_agents.load(name, seed=0)
    for players in (2, 3, 4):
        seen = [
            g.observe(g.actor)
            for g in random_play(players, 1500, players=players)
            if g.actor is not None
        ]
        masks = np.stack([each["action_mask"] for each in seen])
        chosen = agent.act_batch(np.stack([each["observation"] for each in seen]), masks)
        assert masks[np.arange(len(seen)), chosen].all()


@pytest.mark.parametrize("name", ["random", "greedy", "haggler", "champion"])
def test_an_agent_makes_at_most_three_offers_a_turn_where_the_rules_set_no_limit(name):
    game, agent, most = Game(seed=1), katan_agents.load(name, seed=0), 0
    while game.winner is None and game.turns < 40:
        game.step(agent.act(game.observe(game.actor)))
        most = max(most, observation.tensors(game.observe(0)).turn[observation.Turn.OFFERS_MADE])
    assert most == 3


def test_greedy_beats_three_random_players():
    assert katan_agents.evaluate("greedy", "random", 100).agents[0].win_rate >= 0.9


def test_greedy_uses_harbours_cards_and_offers():
    one_short = {"settlements": [1], "hand": {"grain": 1, "ore": 5}}
    assert choice("greedy", game_with(one_short, offers_per_turn=0)) == "bank ore grain"
    assert (
        choice("greedy", game_with(one_short, {"hand": {"grain": 1}})) == "offer 1 ore for 1 grain"
    )
    assert (
        choice(
            "greedy",
            game_with({"settlements": [0], "cards": {"knight": 1}}, robber=0, phase="roll"),
        )
        == "knight"
    )
    rich = {"hand": {"grain": 3, "wool": 1}}
    assert (
        choice("greedy", game_with(rich, one_short, moves=["offer 1 grain for 1 ore"])) == "accept"
    )
    assert (
        choice("greedy", game_with(rich, one_short, moves=["offer 1 wool for 3 ore"])) != "accept"
    )


def test_the_haggler_asks_for_more_than_it_gives():
    move = choice("haggler", game_with({"hand": {"wool": 1}}, {"hand": {"ore": 3}}))
    assert move in ("offer 1 wool for 2 ore", "offer 1 wool for 3 ore")


def test_search_repeats_from_a_seed_and_finds_a_win_that_takes_two_moves():
    player = {
        "cities": [8, 14, 39],
        "settlements": [41, 23, 28],
        "hand": {**CITY, "ore": 2, "wool": 4},
    }
    rival = {"cities": [0, 2, 21], "settlements": [26, 47, 53], "hand": CITY}
    game, agent = game_with(player, rival, offers_per_turn=0), katan_agents.load("search", seed=0)
    while game.actor == 0:
        game.step(agent.act(game.observe(0)))
    assert game.winner == 0

    game, agents = (
        Game(seed=2, offers_per_turn=1),
        [katan_agents.load("search", seed=1, simulations=18) for _ in range(2)],
    )
    for _ in range(8):
        first, second = (each.act(game.observe(game.actor)) for each in agents)
        assert first == second
        game.step(first)


def test_an_analysis_gives_probabilities_of_legal_actions_and_of_each_seat_winning():
    game = played_game(0, moves=200, players=3)
    seen, agent = game.observe(game.actor), katan_agents.load("champion")
    probabilities, win_chances, _ = astuple(agent.analyse(seen))
    assert probabilities @ seen["action_mask"] == pytest.approx(1)
    assert probabilities.argmax() == pickle.loads(pickle.dumps(agent)).act(seen)
    assert (len(win_chances), win_chances.sum()) == (3, pytest.approx(1))


@pytest.mark.parametrize("name", ["random", "greedy", "champion", "search"])
def test_an_agent_refuses_what_is_not_its_decision(name):
    game, agent = Game(seed=0), katan_agents.load(name)
    seen = game.observe(game.actor)
    for wrong, reason in [
        (game.observe((game.actor + 1) % 4), "mask is empty"),
        (seen["observation"], "takes a dict"),
        ({**seen, "observation": seen["observation"][1:]}, "1227 values"),
        ({**seen, "observation": seen["observation"] + 100}, "outside its space"),
        ({**seen, "action_mask": np.ones(actions.SIZE + 1)}, "masks of 374"),
    ]:
        with pytest.raises(KatanError, match=reason):
            agent.act(wrong)


@pytest.mark.parametrize("path", CHAMPIONS.values(), ids=CHAMPIONS)
def test_a_champion_is_small_and_ships_with_its_recipe(path):
    info = json.loads(path.with_suffix(".json").read_text())
    assert path.stat().st_size < 5_000_000
    stored = read_checkpoint(path).info
    assert info["sha256"] == stored["sha256"]
    recipe = json.loads(json.dumps(read_settings(path.with_suffix(".toml"))))
    assert recipe.items() <= stored["config"].items()


@pytest.mark.parametrize("points", [10, 15])
def test_the_champion_finishes_a_game_that_it_is_sure_to_win(points):
    rules = {"players": 2, "points_to_win": points, "offers_per_turn": 0, "max_turns": 25 * points}
    report = katan_agents.evaluate("champion", "random", games=24, seed=0, **rules)
    assert report.agents[0].win_rate == 1


def test_a_numbered_champion_keeps_its_weights_and_the_plain_name_is_the_newest():
    digests = {name: read_checkpoint(path).info["sha256"][:16] for name, path in CHAMPIONS.items()}
    assert digests == {
        "champion-1": "e5984c1df671a629",
        "champion-2": "c534daa5916ca14c",
        "champion-3": "63523f8d05336186",
        "champion": "63523f8d05336186",
    }


def rewrite_header(path, **changes):
    tensors, info = read_checkpoint(path)
    safetensors.numpy.save_file(tensors, path, {"katan": json.dumps(info | changes)})


class Bomb:
    def __reduce__(self):
        return pytest.fail, ("a checkpoint ran code",)


def write_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("data.pkl", pickle.dumps(Bomb()))


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda path: path.unlink(), "does not exist"),
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "cut off"),
        (lambda path: path.write_bytes(path.read_bytes()[:100]), "cut off"),
        (lambda path: path.write_bytes(b""), "cut off"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4] + b"\0\0\0\1"), "checksum"),
        (lambda path: path.write_text("just some text"), "not a safetensors file"),
        (lambda path: path.write_bytes(pickle.dumps(Bomb())), "zip or a pickle"),
        (write_zip, "zip or a pickle"),
        (lambda path: safetensors.numpy.save_file({"w": np.zeros(3)}, path), "another program"),
        (lambda path: rewrite_header(path, encoding_version=2), "its encoding_version is 2"),
        (lambda path: rewrite_header(path, version=9), "its version is 9"),
        (
            lambda path: write_tensors(
                path,
                "katan-checkpoint",
                {"seat.weight": np.zeros((64, 3))},
                {"network": "scorer-1"},
            ),
            "shapes",
        ),
        (lambda path: write_tensors(path, "katan-run", {}, {}), "is a katan-run file"),
    ],
)
def test_a_bad_checkpoint_gets_a_message_that_names_the_cause(tmp_path, spoil, reason):
    path = tmp_path / "agent.safetensors"
    path.write_bytes((SAMPLES / "run-v1" / "latest.safetensors").read_bytes())
    katan_agents.load(path)
    spoil(path)
    with pytest.raises(InvalidCheckpoint, match=reason):
        katan_agents.load(str(path))


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("gready", "did you mean 'greedy'"),
        ("runs/none", "does not exist"),
        ("nowhere:Bot", "cannot load"),
        ("", "unknown agent"),
    ],
)
def test_an_unknown_agent_is_named(name, reason):
    with pytest.raises(KatanError, match=reason):
        katan_agents.load(name)
