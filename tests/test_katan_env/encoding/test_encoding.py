import numpy as np
import pytest
from helpers import game_with, played_game

import katan_agents
from katan_env import Game, GameBatch, InvalidPosition, Record, actions, observation, symmetry
from katan_env.engine.state import STATE
from katan_env.observation import Corner, Edge, Hex, Offer, Own, Player, tensors
from katan_env.text.boards import harbours_by_edge
from katan_env.text.vocabulary import EDGE_NAMES


def test_the_board_is_seen_from_the_observers_seat():
    game = game_with(
        {"settlements": [0]}, {}, {"cities": [5], "roads": ["0-4"], "hand": {"ore": 3}}, seats=3
    )
    seen = tensors(game.observe(2))
    assert seen.corners[0, Corner.BUILDING.span].tolist() == [0, 1, 0, 0]
    assert seen.corners[5].tolist() == [2, 0, 0, 0, 0, 0, 0, 0, 1, 0]
    assert np.argwhere(seen.edges[:, Edge.ROAD.span]).tolist() == [[1, 0]]
    assert seen.hexes[0].tolist() == [0, 0, 0, 1, 0, 8, 5, 0]
    assert seen.hexes[9].tolist() == [0, 0, 0, 0, 0, 0, 0, 1]
    assert seen.players[:, Player.ACTIVE].tolist() == [0, 1, 0, 0]
    assert seen.players[:, Player.PRESENT].tolist() == [1, 1, 1, 0]
    assert seen.own[Own.HAND.span].tolist() == [0, 0, 0, 0, 3]


def test_the_open_offer_and_its_answers_are_seen():
    moves = ["offer 2 wool for 1 ore", "decline"]
    offer = tensors(game_with({"hand": {"wool": 2}}, moves=moves).observe(2)).offer
    assert offer[:, Offer.STANCE.span].tolist() == [[0] * 4, [0] * 4, [1, 0, 0, 0], [0, 0, 1, 0]]
    assert offer[2, Offer.GIVES :].tolist() == [0, 0, 2, 0, 0, 0, 0, 0, 0, 1]


def test_rivals_are_named_from_the_actor_in_actions():
    game = game_with({"settlements": [0], "hand": {"ore": 1}}, phase="steal", robber=0, active=2)
    action = game.observe(2)["action_mask"].argmax()
    assert (actions.name(action), game.move_name(action)) == ("steal +2", "steal 0")


def test_tensors_are_views_of_any_stack_and_of_torch_tensors():
    torch = pytest.importorskip("torch")
    stack = np.zeros((2, 3, observation.SIZE), np.int8)
    tensors(stack).hexes[1, 2, 0, Hex.ROBBER] = 1
    assert stack.sum() == 1
    assert tensors(torch.from_numpy(stack)).corners.shape == (2, 3, 54, 10)


def test_planes_put_neighbours_side_by_side_and_lose_nothing():
    seen = game_with({"settlements": [8], "roads": ["8-13"]}, robber=4).observe(0)
    planes = observation.planes(seen)
    assert planes.shape == (25, 11, 21)
    assert planes[[8, 19, 24]].sum(axis=(1, 2)).tolist() == [19, 54, 72]
    assert planes[[8, 19, 24]].sum(axis=0).max() == 1
    (settlement,), (road,), (robber,) = (
        np.argwhere(planes[index]) for index in (9, 20, Hex.ROBBER)
    )
    assert (road - settlement).tolist() == [0, 1]
    assert (robber - settlement).tolist() == [1, 0]
    assert observation.planes(np.stack([seen["observation"]] * 2)).shape == (2, 25, 11, 21)


def test_the_adjacency_tables_agree_with_each_other():
    for edge, (near, far) in enumerate(observation.EDGE_CORNERS):
        assert edge in observation.CORNER_EDGES[near]
        assert far in observation.CORNER_NEIGHBOURS[near]
    for hex_, corners in enumerate(observation.HEX_CORNERS):
        assert (observation.CORNER_HEXES[corners] == hex_).sum() == 6
    assert sorted(observation.HEX_NEIGHBOURS[9]) == [4, 5, 8, 10, 13, 14]


def turned(position, index):
    """The same position on a turned board."""

    def moved(kind, place):
        return int(symmetry.ACTIONS[index, actions.ids(kind)[place]] - actions.ids(kind).start)

    hexes = {moved(actions.Kind.ROBBER, hex_): name for hex_, name in enumerate(position["hexes"])}
    players = [
        {
            **player,
            **{
                k: [moved(actions.Kind.CITY, c) for c in player[k]]
                for k in ("settlements", "cities")
            },
            "roads": [
                EDGE_NAMES[moved(actions.Kind.ROAD, EDGE_NAMES.index(r))] for r in player["roads"]
            ],
        }
        for player in position["players"]
    ]
    harbours = {
        EDGE_NAMES[moved(actions.Kind.ROAD, EDGE_NAMES.index(edge))]: kind
        for edge, kind in harbours_by_edge(position["harbours"]).items()
    }
    robber = moved(actions.Kind.ROBBER, position["robber"])
    return {
        **position,
        "hexes": [hexes[h] for h in range(19)],
        "harbours": harbours,
        "robber": robber,
        "players": players,
    }


@pytest.mark.parametrize("index", range(12))
def test_a_symmetry_gives_the_observation_and_mask_of_the_turned_game(index):
    position = played_game(3, moves=300, offers_per_turn=0).position()
    position["players"][0]["hand"] = {"brick": 1, "lumber": 1, "wool": 1, "grain": 1}
    position = {key: position[key] for key in ("hexes", "harbours", "robber", "players")}
    seen, expected = (
        Game.from_position(each).observe(0) for each in (position, turned(position, index))
    )
    result = seen["observation"][symmetry.OBSERVATIONS[index]]
    assert np.array_equal(result, expected["observation"])
    assert seen["action_mask"][actions.ids(actions.Kind.ROAD)].any()
    assert np.array_equal(seen["action_mask"][symmetry.MASKS[index]], expected["action_mask"])


@pytest.mark.parametrize("index", range(12))
def test_every_turned_or_mirrored_observation_is_a_game_that_a_record_can_hold(index):
    game = Game(seed=index)
    seen = game.observe(game.actor)["observation"][symmetry.OBSERVATIONS[index]]
    twin = Game.from_observation(seen, seed=0)
    assert np.array_equal(twin.observe(0)["observation"], seen)
    assert (
        harbours_by_edge(twin.position()["harbours"]) == turned(game.position(), index)["harbours"]
    )
    assert Record.loads(Record.of(twin).dumps()).position == twin.position()


@pytest.mark.parametrize("corners", [[4], [0, 4], [8, 13]])
def test_an_observation_with_harbours_that_no_board_has_is_refused(corners):
    seen = Game(seed=0).observe(0)["observation"]
    tensors(seen).corners[[1, 5], Corner.HARBOUR.span] = 0
    tensors(seen).corners[corners, Corner.HARBOUR] = 1
    with pytest.raises(InvalidPosition, match="no game"):
        Game.from_observation(seen)


@pytest.mark.parametrize("players", [2, 3, 4])
def test_a_step_overwrites_every_value_and_leaves_empty_seats_at_zero(players):
    """Words of 8 bytes spill over their 5 counts, and none of that may stay."""
    clean, dirty = (GameBatch(32, seed=0, players=players, offers_per_turn=1) for _ in range(2))
    for _ in range(1000):
        dirty.observations[:] = -1
        dirty.step(moves := clean.random_actions())
        clean.step(moves)
        assert np.array_equal(dirty.observations, clean.observations)
        assert (clean.observations <= observation.HIGH).all()
        seen = tensors(clean.observations)
        assert not seen.players[:, players:].any() and not seen.offer[:, players:].any()


def test_the_last_counts_of_a_state_can_be_read_as_a_word():
    kind, offset = STATE.fields["slack_above"]
    assert offset + kind.itemsize - 5 + 8 <= STATE.itemsize
    assert STATE.names[-2:] == ("slack_above", "doubters")


def test_the_symmetries_are_twelve_and_an_agent_plays_alike_in_all():
    assert len({tuple(row) for row in symmetry.OBSERVATIONS}) == 12
    assert (
        symmetry.ACTIONS[1, actions.ids(actions.Kind.ROBBER)[0]]
        == actions.ids(actions.Kind.ROBBER)[2]
    )
    seen, agent = (
        Game(seed=0, players=2).observe(Game(seed=0, players=2).actor),
        katan_agents.load("champion"),
    )
    choices = agent.act_batch(
        seen["observation"][symmetry.OBSERVATIONS], seen["action_mask"][symmetry.MASKS]
    )
    assert choices.tolist() == symmetry.ACTIONS[:, choices[0]].tolist()
