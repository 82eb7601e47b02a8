"""Any agent at the tables of a batch, as in the pool."""

import sys

import numpy as np
import pytest

import katan_agents
from katan_agents.players.greedy import GreedyAgent
from katan_agents.players.outside import as_agent
from katan_env import Game, GameBatch, KatanError
from katan_env.internal.games import Seating, seat


def choices(agent, batch):
    seating, actions = Seating(batch, [seat(agent, batch)]), np.full(len(batch), -1)
    seating.sit_down(np.arange(len(batch)), np.zeros((len(batch), 4), np.int64))
    seating.choose(actions)
    return actions


def test_each_player_is_due_in_the_games_where_its_seat_acts():
    batch = GameBatch(50, seed=0)
    seating = Seating(batch, [seat(katan_agents.load("random"), batch)] * 3)
    lineups = np.random.default_rng(0).integers(-1, 3, (50, 4))
    seating.sit_down(np.arange(50), lineups)
    deciders = lineups[np.arange(50), batch.actors]
    assert {player: games.tolist() for player, games in seating.due()} == {
        player: np.flatnonzero(deciders == player).tolist() for player in range(3)
    }


@pytest.mark.parametrize("wrapped", [lambda bot: bot, as_agent], ids=["bare", "loaded"])
@pytest.mark.parametrize(
    ("method", "answer", "reason"),
    [
        ("act", lambda: 181, r"chose an illegal move: action 181 \(end\)"),
        ("act", lambda: -1, "an action must be"),
        ("act", lambda: 1.5, "an action must be"),
        ("act", lambda: None, "an action must be"),
        ("act", lambda: sys.exit(3), r"sys.exit\(3\)"),
        ("act_batch", lambda: [0, 181], "chose an illegal move"),
        ("act_batch", lambda: [0, 374], "an action must be"),
        ("act_batch", lambda: [0], r"shape \(2,\)"),
        ("act_batch", lambda: [0.0, 1.0], "must be integers"),
        ("new_game", lambda: 7, "must return a player, not 7"),
    ],
)
def test_a_wrong_answer_is_refused_with_the_bots_name(method, answer, reason, wrapped):
    bot = type("Sloppy", (), {method: lambda *_: answer()})()
    with pytest.raises(KatanError, match=f"^Sloppy .*{reason}") as error:
        choices(wrapped(bot), GameBatch(2, seed=0))
    error.match("game")


def test_a_bot_cannot_change_the_batch_through_what_it_is_shown():
    def scribbler(seen):
        seen["observation"][:], seen["action_mask"][:] = 0, 1
        return 181

    batch = GameBatch(2, seed=0)
    with pytest.raises(KatanError, match="illegal"):
        choices(scribbler, batch)
    assert np.array_equal(batch.observations, GameBatch(2, seed=0).observations)


def test_a_users_subclass_of_our_agent_is_asked_like_any_other():
    class Contrary(GreedyAgent):
        def act_batch(self, observations, action_masks):
            return np.full(len(observations), 53)

    assert choices(Contrary(), GameBatch(2, seed=0)).tolist() == [53, 53]


def test_no_player_is_made_for_a_seat_that_a_small_table_lacks():
    made = []

    class Family:
        def new_game(self):
            made.append(1)
            return lambda seen: seen["action_mask"].argmax()

    choices(Family(), GameBatch([Game(2, seed=0), Game(3, seed=0)]))
    assert len(made) == 5


def test_no_offers_chooses_alike_when_seated_and_leaves_the_batch_as_it_was():
    batch, agent = GameBatch(16, seed=0), katan_agents.load("no-offers:greedy")
    for step in range(60):
        seen, masks = batch.observations.copy(), batch.action_masks.copy()
        agent.reseed(step)
        actions = choices(agent, batch)
        assert np.array_equal(seen, batch.observations)
        assert np.array_equal(masks, batch.action_masks)
        agent.reseed(step)
        assert np.array_equal(actions, agent.act_batch(seen, masks))
        batch.step(actions)
