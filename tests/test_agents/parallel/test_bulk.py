"""A torch network decides for many games at once, and results still repeat."""

import numpy as np
import pytest
import torch
from helpers import blocks_of
from own_code import Small

import katan_agents
from katan_agents.evaluation.matches import BlockRunner
from katan_env import Game

SHORT = {"offers_per_turn": 0, "max_turns": 8}


def small(width=8):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return Small(width)


def runner_of(network, rival, temperature=0.0):
    agents = katan_agents.load(network, 0), katan_agents.load(rival, 0)
    agents[0].temperature = temperature
    return BlockRunner(agents, ["network", rival], {"offers_per_turn": 0}, {"max_turns": 8})


def test_a_network_is_called_only_when_every_game_waits_for_it():
    runner, sizes = runner_of(small(), "greedy"), []
    runner.entrants[0].uses_onednn = False  # which pads the rows
    runner.entrants[0].network.body.register_forward_hook(lambda *call: sizes.append(len(call[2])))
    block = runner.joined(blocks_of(200))[0]
    decisions = runner.play(block).results["decisions"][block.lineups == 0]
    assert sizes == [(decisions > call).sum() for call in range(decisions.max())]
    assert sizes[0] == 144


@pytest.mark.parametrize(
    ("width", "rival", "temperature", "games", "sizes"),
    [
        (8, "greedy", 0, 1000, [528, 472]),
        (8, "no-offers:champion-2", 0, 1100, [288, 288, 288, 236]),
        (8, "greedy", 0, 5, [5]),
        (1024, "greedy", 0, 192, [48] * 4),
        # These would play other games.
        (8, "greedy", 1, 192, [48] * 4),
        (8, "random", 0, 192, [48] * 4),
        (8, "haggler", 0, 192, [48] * 4),
    ],
)
def test_blocks_are_joined_for_a_small_network(width, rival, temperature, games, sizes):
    blocks = blocks_of(games)
    joined = runner_of(small(width), rival, temperature).joined(blocks)
    assert [len(each.seeds) for each in joined] == sizes
    assert [each.first_game for each in joined] == np.cumsum([0, *sizes[:-1]]).tolist()
    for part in ("seeds", "lineups"):
        wholes = (np.concatenate([getattr(it, part) for it in each]) for each in (blocks, joined))
        assert np.array_equal(*wholes)


def test_a_contest_plays_the_joined_blocks():
    agent, sizes = katan_agents.load(small(), 0), []
    agent.network.body.register_forward_hook(lambda *call: sizes.append(len(call[2])))
    katan_agents.evaluate(agent, "greedy", 200, max_turns=1)
    assert 144 in sizes


def test_compiled_agents_keep_their_blocks_and_their_order():
    runner = runner_of("champion-2", "greedy")
    assert not runner.plays_in_bulk and len(runner.joined(blocks_of(192))) == 4


def test_a_runner_plays_games_that_it_is_handed():
    runner, (block,) = runner_of(small(), "greedy"), blocks_of(4)
    games = [Game(seed=seed, offers_per_turn=0) for seed in block.seeds.tolist()]
    others = [Game(seed=seed, offers_per_turn=0) for seed in range(4)]
    dealt, same, other = (runner.play(block, it).results.tobytes() for it in ((), games, others))
    assert dealt == same != other


@pytest.mark.usefixtures("forks")
def test_results_depend_neither_on_the_processes_nor_on_where_a_journal_ends(tmp_path):
    network, journal = small(), tmp_path / "contest.jsonl"
    whole = katan_agents.evaluate(network, "greedy", 150, journal=journal, **SHORT)
    assert katan_agents.evaluate(network, "greedy", 150, processes=3, **SHORT) == whole
    lines = journal.read_bytes().splitlines(keepends=True)
    for count in (len(lines), len(lines) - 1, 120, 60):
        journal.write_bytes(b"".join(lines[:count]))
        assert katan_agents.evaluate(network, "greedy", 150, journal=journal, **SHORT) == whole
