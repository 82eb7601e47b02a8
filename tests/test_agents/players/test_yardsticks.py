"""The agents that others are measured against keep playing the games in `yardsticks.json`.

Never record them again to make a test pass.

Another CPU rounds sums differently, so a near tie may fall the other way. Stored games are
therefore replayed, and their near ties are passed over. Where an agent has to play on by itself,
one of several short trials may differ: a change to its play or to its seeds spoils nearly all.

A champion's near ties are within 0.05 of a logit. Those of `greedy` vary with its seed or the CPU.
Each stored search overrules the network, or ends differently with another seed or fewer worlds.
"""

import functools
import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import katan_agents
from katan_env import Game

PINNED = json.loads(Path(__file__).with_name("yardsticks.json").read_text(encoding="utf-8"))
SAMPLED = slice(None, None, 8)  # the decisions at which a champion's forecast is stored


def numbers(text):
    return np.array(text.split(), int)


def as_text(values):
    return " ".join(map(str, np.ravel(values)))


@functools.cache
def replay(name, number):
    """The observation and the mask before each action of a stored game."""
    stored = PINNED["games"][name][number]
    game, seen = Game(**stored["options"]), []
    for action in numbers(stored["actions"]):
        seen.append(game.observe(game.actor))
        game.step(action)
    assert game.winner == stored["winner"]
    return tuple(np.array([each[key] for each in seen]) for key in ("observation", "action_mask"))


def forecasts(name, number):
    """The decider's chance of winning, in ten-thousandths."""
    observations, masks = replay(name, number)
    analysis = katan_agents.load(name).analyse_batch(observations[SAMPLED], masks[SAMPLED])
    return np.rint(10_000 * analysis.win_chances[:, 0]).astype(int)


def searched(name, game, step, seed):
    observations, masks = replay(name, game)
    agent = katan_agents.load(f"search:{name}", seed)
    return agent.act({"observation": observations[step], "action_mask": masks[step]})


def contest(settings):
    results = katan_agents.evaluate(**settings).results
    return {column: as_text(results[column]) for column in ("seed", "seat", "points", "turns")}


def episode(opponents, seed, options):
    """Every seat's points after each tenth step of a learner that takes its first legal action."""
    if isinstance(opponents, list):
        agents = [katan_agents.load(name) for name in opponents]
    else:
        agents = katan_agents.load(opponents)
    env = gymnasium.make("katan_env:Katan-v1", opponents=agents, max_turns=80, **options)
    observation, info = env.reset(seed=seed)
    points, is_over = [], False
    while not is_over:
        observation, _, terminated, truncated, info = env.step(info["action_mask"].argmax())
        points.append(np.array(info["points"]))
        is_over = terminated or truncated
    return {"steps": len(points), "points": as_text(points[::-10]), "seen": checksum(observation)}


def checksum(observation):
    return int(np.flatnonzero(observation).sum())


@pytest.mark.parametrize("name", PINNED["games"])
def test_a_yardstick_repeats_the_clear_decisions_of_its_stored_games(name):
    changed = []
    for number, stored in enumerate(PINNED["games"][name]):
        chosen = katan_agents.load(name, seed=0).act_batch(*replay(name, number))
        steps = np.flatnonzero(chosen != numbers(stored["actions"]))
        changed += [(number, step) for step in np.setdiff1d(steps, numbers(stored["near_ties"]))]
    # Of 2,000 or more. A value can also tie with a threshold, which no list of ours foresees.
    assert len(changed) <= 1


@pytest.mark.parametrize("number", range(len(PINNED["games"]["champion-1"])))
@pytest.mark.parametrize("name", ["champion-1", "champion-2"])
def test_a_champion_repeats_its_forecasts(name, number):
    errors = abs(forecasts(name, number) - numbers(PINNED["games"][name][number]["forecasts"]))
    # Features are whole numbers, and now and then another CPU rounds one the other way.
    assert np.quantile(errors, 0.9) <= 1
    assert errors.max() <= 100


@pytest.mark.parametrize("name", PINNED["searches"])
def test_a_search_repeats_its_choices(name):
    trials = PINNED["searches"][name]
    changed = [each for each in trials if searched(name, *each["at"]) != each["action"]]
    assert len(changed) <= 1


@pytest.mark.parametrize("kind", PINNED["contests"])
def test_a_contest_repeats_the_result_of_each_game(kind):
    trials = PINNED["contests"][kind]
    changed = [each["settings"] for each in trials if contest(each["settings"]) != each["results"]]
    assert len(changed) <= 1


@pytest.mark.parametrize("kind", PINNED["episodes"])
def test_an_environments_opponents_repeat_their_games(kind):
    trials = PINNED["episodes"][kind]
    changed = [each["settings"] for each in trials if episode(**each["settings"]) != each["course"]]
    assert len(changed) <= 1
