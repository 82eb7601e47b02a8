"""The bounds beside a perfect counter, who keeps every deal of the hands that could still be."""

import numpy as np

import katan_agents
from katan_env import Game
from katan_env.observation import Offer, Player, tensors


def hands_of(game):
    return np.array([list(game.hand(seat).values()) for seat in range(game.players)])


def follow(worlds, before, move, after):
    """The possible hands after a move, for the observer in seat 0."""
    actor, change = before.actor, hands_of(after) - hands_of(before)
    if move.startswith("steal") and 0 not in (actor, victim := int(move.split()[1])):
        cards = np.zeros((5, 1, *change.shape), int)
        cards[:, 0, actor], cards[:, 0, victim] = np.eye(5), -np.eye(5)
        worlds = np.unique((worlds + cards).reshape(-1, *change.shape), axis=0)
    else:
        worlds = worlds + change
    is_possible = (worlds >= 0).all(axis=(1, 2))
    if move.startswith("monopoly"):
        taken = list(before.hand(0)).index(move.split()[1])
        is_possible &= (worlds[:, :, taken] == hands_of(after)[:, taken]).all(axis=1)
    promised = tensors(after.observe(0)).offer[:, Offer.GIVES.span]
    return worlds[is_possible & (worlds >= promised).all(axis=(1, 2))]


def compare(games):
    """How many bounds on rivals' hands were in doubt after a move, and how many of them exact."""
    agent, exact, total = katan_agents.load("greedy", seed=0), 0, 0
    for seed in range(games):
        game = Game(seed=seed, offers_per_turn=seed % 2)
        worlds = hands_of(game)[None]
        while game.actor is not None:
            before = game.copy()
            move = game.play(game.move_name(agent.act(game.observe(game.actor))))
            worlds = follow(worlds, before, move, game)
            rows = tensors(game.observe(0)).players[1:]
            low, high = rows[:, Player.AT_LEAST.span], rows[:, Player.AT_MOST.span]
            least, most = worlds[:, 1:].min(axis=0), worlds[:, 1:].max(axis=0)
            assert (low <= least).all()
            assert (most <= high).all()
            in_doubt = low < high  # most counts are simply known, and would flatter any counter
            exact += (low == least)[in_doubt].sum() + (high == most)[in_doubt].sum()
            total += 2 * in_doubt.sum()
    return total, exact


def test_the_bounds_claim_no_more_than_a_perfect_counter_and_nearly_always_as_much():
    total, exact = compare(10)
    assert total > 5000
    assert exact / total > 0.99
