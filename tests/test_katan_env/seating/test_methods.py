"""A method with one of our names is used, or refused with the parameters that it must have."""

import re

import pytest

import katan_agents
from katan_agents.players.greedy import GreedyAgent
from katan_env import KatanError, SingleSeatEnv
from katan_env.support.checks import accepts


def first(self, seen):
    return seen["action_mask"].argmax()


def in_an_environment(agent):
    SingleSeatEnv(opponents=agent, players=2).reset(seed=0)


def in_a_contest(agent):
    katan_agents.evaluate(agent, "random", 2, players=2, max_turns=1)


def test_accepts_says_whether_a_call_binds():
    assert accepts(lambda a, **more: 1 / 0, 1, function=2)
    assert not accepts(lambda a, b=0: None, 1, house=2)
    assert not accepts(lambda a, house: None, 1, 2, house=3)
    assert not accepts("no function")
    assert (accepts(max, 1), accepts(max, 1, house=2)) == (True, False)  # it has no signature


@pytest.mark.parametrize("seat", [in_an_environment, in_a_contest])
@pytest.mark.parametrize("bases", [(), (katan_agents.Agent,)])
@pytest.mark.parametrize(
    ("name", "method", "wanted"),
    [
        ("act", lambda self, seen, mask: 0, "act(self, observation)"),
        ("act_batch", lambda self, seen: 0, "act_batch(self, observations, masks, house)"),
        ("act_batch", lambda self, a, b, rules: 0, "act_batch(self, observations, masks, house)"),
        ("reseed", lambda self: None, "reseed(self, seed)"),
        ("new_game", lambda self, seat, table: self, "new_game(self, table)"),
        ("new_game", lambda self, where=None: self, "new_game(self, table)"),
    ],
)
def test_a_method_with_other_parameters_is_refused(seat, bases, name, method, wanted):
    with pytest.raises(KatanError, match=re.escape(wanted)):
        seat(type("Bot", bases, {"act": first, name: method})())


def test_a_function_and_a_player_from_new_game_are_checked_too():
    with pytest.raises(KatanError, match="one argument, the observation"):
        in_an_environment(lambda seen, mask: 0)
    player = type("Player", (), {"act": first, "reseed": lambda self: None})()
    with pytest.raises(KatanError, match=re.escape("Player must have reseed(self, seed)")):
        in_an_environment(type("Bot", (), {"new_game": lambda self: player})())


class Batched:
    def act_batch(self, observations, masks):
        return masks.argmax(axis=1)


@pytest.mark.parametrize("base", [Batched, GreedyAgent])
def test_an_inherited_act_batch_does_not_hide_a_subclass_s_act(base):
    class Mine(base):
        calls = 0

        def act(self, seen):
            self.calls += 1
            return first(self, seen)

    in_a_contest(agent := Mine())
    assert agent.calls >= 8  # two settlements and two roads in each game
