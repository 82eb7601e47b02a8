"""Partners, prices, the deck, and the three switches."""

import json

import gymnasium
import numpy as np
import pytest
from helpers import CITY, ROAD, game_with, held, make_position, played_game, random_play, trail
from oracles import misplaced_moves, random_terms

import katan_env
from katan_agents import load
from katan_env import Game, GameBatch, IllegalMove, InvalidPosition, KatanError, Record, observation
from katan_env.observation import Player, tensors

CHEAP_CITY = {"city": {"grain": 2, "ore": 2}}
SIX = {
    **dict.fromkeys(("partners", "no_robber", "no_longest_road", "no_largest_army"), True),
    **{"costs": CHEAP_CITY, "card_deck": {"knight": 5, "monopoly": 0}},
}
LARGE = {"knight": 0, "victory_point": 30, "plenty": 6}
NEARLY_WON = {"settlements": [12, 30], "hand": CITY}


def test_when_one_partner_wins_both_have_won_and_are_paid():
    game = game_with(NEARLY_WON, partners=True, points_to_win=3)
    assert game.winners == ()
    batch = GameBatch([game], skip_forced=False)
    batch.step([katan_env.actions.ids(katan_env.actions.Kind.CITY)[12]])
    assert (batch.winners[0], batch.rewards[0].tolist()) == (0, [1, -1, 1, -1])
    game.play("city 12")
    assert (game.winner, game.winners, game.points(2)) == (0, (0, 2), 0)
    assert tensors(game.observe(1)).players[:, Player.WINNER].tolist() == [0, 1, 0, 1]
    assert "Seat 0 and Seat 2 won" in str(game)
    assert game_with(NEARLY_WON, points_to_win=3, moves=["city 12"]).winners == (0,)


def test_a_learner_succeeds_when_its_partner_wins():
    position = make_position(NEARLY_WON, partners=True, points_to_win=3)
    for seat, reward in ((2, 1), (3, -1)):
        env = gymnasium.make("Katan-v1", seat=seat, opponents=load("greedy"), max_turns=99)
        position["players"][seat], position["active"] = {"hand": {"ore": 4}}, seat
        env.reset(seed=0, options={"position": position})
        _, paid, is_over, _, info = env.step(katan_env.actions.ids(katan_env.actions.Kind.END)[0])
        assert (paid, is_over, info["winner"], info["is_success"]) == (reward, True, 0, reward > 0)


def test_a_build_is_allowed_by_and_paid_at_the_games_own_price():
    player = {"settlements": [12], "roads": ["12-17"], "hand": {"grain": 2, "ore": 2, "wool": 1}}
    costs = {**CHEAP_CITY, "road": {"wool": 1}}
    assert "city 12" not in game_with(player).legal_moves()
    game = game_with(player, costs=costs, moves=["city 12", "road 17-22"])
    assert held(game, 0) == {}
    with pytest.raises(IllegalMove, match=r"lacks 1 wool$"):
        game.play("road 22-28")


def test_the_deck_holds_what_was_agreed():
    rich = {"hand": {"wool": 2, "grain": 2, "ore": 2}}
    none = dict.fromkeys(("knight", "victory point", "road_building", "plenty", "monopoly"), 0)
    game = game_with(rich, card_deck=none | {"monopoly": 1})
    assert game.outcomes("buy") == {"buy = monopoly": 1}
    game.play("buy")
    assert "buy" not in game.legal_moves()
    assert game_with(rich, card_deck={"knight": 5}).outcomes("buy")["buy = knight"] == 5 / 16


def test_without_a_robber_a_seven_and_a_knight_move_nothing():
    player = {"settlements": [12], "hand": {"ore": 9}, "cards": {"knight": 1}, "knights": 2}
    game = game_with(player, no_robber=True, phase="roll", moves=["knight"])
    assert (game.phase, game.largest_army) == ("roll", 0)
    game.play("roll = 7")
    assert (game.phase, held(game, 0)) == ("main", {"ore": 9})
    with pytest.raises(IllegalMove, match="no robber"):
        game.play("robber 3")
    assert "*" not in str(game)


def test_an_award_that_is_off_is_never_held():
    builder = {"roads": trail(0, 3, 7, 12, 17), "hand": ROAD, "cards": {"knight": 1}, "knights": 2}
    for off, awards in (({}, (0, 0)), ({"no_longest_road": True}, (None, 0))):
        game = game_with(builder, moves=["road 17-22", "knight"], **off)
        assert (game.longest_road, game.largest_army) == awards
    game = game_with(builder, moves=["road 17-22", "knight"], no_largest_army=True)
    assert (game.longest_road, game.largest_army, game.points(0)) == (0, None, 2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"costs": {"city": {}}}, "makes a city free"),
        ({"costs": {"city": {"ore": 0}}}, "makes a city free"),
        ({"costs": {"road": {"ore": 5, "wool": 5}}}, "makes a road cost 10 cards"),
        ({"costs": {"road": {"ore": -1, "wool": 3}}}, "ore in the price of a road"),
        ({"costs": {"road": {"ore": 1.5}}}, "must be an integer"),
        ({"costs": {"castle": {"ore": 1}}}, "castle"),
        ({"costs": {"city": {"gold": 1}}}, "gold"),
        ({"costs": "city: ore, city: wool"}, "gives city twice"),
        ({"costs": True}, "must be a mapping"),
        ({"card_deck": {"knight": 30}}, "a deck of 41 cards"),
        ({"card_deck": {"knight": 0, "Knight": 3}}, "gives knight twice"),
        ({"card_deck": "knight"}, "needs a count for knight"),
        ({"card_deck": "knight=-1"}, "from 0 to 40"),
        ({"partners": True, "players": 3}, "partners needs 4 players, not 3"),
        ({"partners": 2}, "true or false"),
        ({"no_robber": "False"}, "true or false"),
        ({"points_to_win": 23}, "from 3 to 22"),
        ({"points_to_win": 21, "no_longest_road": True}, "0 for the longest road"),
        ({"points_to_win": 21, "card_deck": {"knight": 2}}, "0 for the largest army"),
        ({"points_to_win": 18, "card_deck": {"victory_point": 0}}, "from 3 to 17"),
    ],
)
def test_a_bad_value_is_refused_with_its_cause(options, cause):
    with pytest.raises(KatanError, match=cause):
        Game(**options)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"no_robber": True, "robber": 0}, "blocks hex 0"),
        ({"no_robber": True, "phase": "robber"}, "no phase robber"),
        ({"no_largest_army": True, "largest_army": 0}, "no_largest_army is on"),
        ({"card_deck": {"knight": 2}}, "the deck has 2"),
    ],
)
def test_a_position_cannot_break_its_own_house_rules(keys, cause):
    with pytest.raises(InvalidPosition, match=cause):
        game_with({"knights": 3}, **keys)


@pytest.mark.parametrize(
    "typed",
    [
        "city: 2 grain + 2 ore, road: brick",
        "City 2 Wheat 2 ore; road 1 clay",
        "road brick=1 city grain=2, ore=2",
        '{"city": {"grain": 2, "ore": 2}, "road": {"brick": 1}}',
    ],
)
def test_prices_may_be_typed_in_any_usual_way(typed):
    assert Game(costs=typed).position()["costs"] == {"road": {"brick": 1}, **CHEAP_CITY}


def test_what_restates_the_box_is_a_plain_game():
    game = Game(seed=0, costs={"city": CITY}, card_deck="14 knight", partners=False, no_robber=0)
    assert game.position() == Game(seed=0).position()
    assert game.observe(0).keys() == {"observation", "action_mask"}


@pytest.mark.parametrize("options", [SIX, {"card_deck": LARGE, "costs": "card: ore"}])
def test_they_last_through_every_file_and_every_sampled_world(options):
    game = played_game(3, moves=500, points_to_win=13, **options)
    assert Game.from_position(json.loads(json.dumps(game.position()))).position() == game.position()
    text = Record.of(game).dumps()
    assert text.startswith("katan-record 4\n")
    assert Record.loads(text).game().position() == game.position() | {"draft": {}}
    seen = game.observe(game.actor)
    for world in (
        Game.from_observation(seen, 0),
        GameBatch.from_observations(seen, seed=0).game(0),
    ):
        assert all(np.array_equal(world.observe(0)[key], seen[key]) for key in seen)


def test_a_large_deck_widens_the_space_and_only_then():
    player = {"cards": {"victory-point": 24}, "hand": ROAD}
    position = make_position(player, card_deck=LARGE, points_to_win=40)
    env = katan_env.env(card_deck=LARGE)
    env.reset(options={"position": position})
    seen = env.observe("player_0")
    assert env.observation_space("player_0").contains(seen)
    assert env.state_space.contains(env.state())
    assert not observation.space().contains(seen["observation"])
    assert Game.from_observation(seen).points(0) == 24
    assert katan_env.parallel_env(**SIX).observation_space("player_0") == observation.space(
        scaled=True
    )
    with pytest.raises(InvalidPosition, match="give the environment its card_deck"):
        katan_env.env().reset(options={"position": position})


def test_a_made_up_house_is_refused():
    seen = Game(3, seed=0, no_robber=True).observe(0)
    free_road, costs = {observation.House.COSTS: -1, observation.House.COSTS + 1: -1}, {}
    for changes in (free_road, {observation.House.PARTNERS: 1}):
        costs = seen["house"].copy()
        costs[list(changes)] = list(changes.values())
        with pytest.raises(InvalidPosition):
            GameBatch.from_observations(seen | {"house": costs})


@pytest.mark.parametrize("seed", range(3))
def test_random_terms_agree_with_the_slow_oracle(seed):
    terms = random_terms(np.random.default_rng(seed), 4) | {"no_robber": seed > 0}
    for game in random_play(seed, moves=250, offers_per_turn=0, **terms):
        assert not misplaced_moves(game)


def test_a_picture_has_room_for_them_below_the_island():
    plain = Game(seed=0, no_robber=True).image()
    picture = Game(seed=0, no_robber=True, costs=CHEAP_CITY, card_deck="5 knight").image()
    assert (len(plain), len(picture)) == (640, 656)
    assert np.array_equal(picture[:615], plain[:615])
