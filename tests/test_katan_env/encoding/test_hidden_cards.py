"""Games that differ only in what a seat may not know look the same to it."""

import numpy as np
import pytest
from helpers import CARD, game_with, island, make_position, pick, random_play, same_observations

import katan_env
from katan_env import Game, IllegalMove
from katan_env.observation import Player, tensors

HOUSE = {"dice_deck": 24, "friendly_robber": 2, "board": island(set(range(19)) - {0, 1, 9, 15})}


def bounds(game, observer, seat):
    row = tensors(game.observe(observer)).players[(seat - observer) % game.players]
    return row[Player.AT_LEAST.span].tolist(), row[Player.AT_MOST.span].tolist()


def robbed(card, *moves, thief=None, victim=None):
    players = [
        {"cards": {"knight": 1}, "settlements": [21], **(thief or {})},
        {"settlements": [0], "hand": victim or {"brick": 1, "ore": 2}},
    ]
    return game_with(
        *players, card_counts=[], moves=["knight", "robber 0", f"steal 1 = {card}", *moves]
    )


def test_a_stolen_card_is_known_to_the_thief_and_the_victim_only():
    one, other = robbed("brick"), robbed("ore")
    assert [same_observations(one, other, seat) for seat in range(4)] == [False, False, True, True]
    assert bounds(one, 1, 0) == ([1, 0, 0, 0, 0], [1, 0, 0, 0, 0])
    assert bounds(one, 2, 0) == ([0, 0, 0, 0, 0], [1, 0, 0, 0, 1])
    assert bounds(one, 2, 1) == ([0, 0, 0, 0, 1], [1, 0, 0, 0, 2])


@pytest.mark.parametrize("move", ["road 16-21", "offer 1 brick for 1 wool"])
def test_spending_or_offering_a_card_gives_the_theft_away(move):
    game = robbed("brick", move, thief={"hand": {"lumber": 1}})
    assert bounds(game, 2, 1) == ([0, 0, 0, 0, 2], [0, 0, 0, 0, 2])


def test_a_decline_gives_nothing_away_whether_or_not_the_player_could_pay():
    games = [
        robbed(card, "offer 1 wool for 1 brick", "decline", thief={"hand": {"wool": 1}})
        for card in ("brick", "ore")
    ]
    assert [
        (
            "accept"
            in robbed(c, "offer 1 wool for 1 brick", thief={"hand": {"wool": 1}}).legal_moves()
        )
        for c in ("brick", "ore")
    ] == [False, True]
    assert same_observations(*games, 2)


def test_a_bought_card_is_known_to_its_buyer_only():
    one, other = (
        game_with({"hand": CARD}, moves=[f"buy = {card}"]) for card in ("knight", "victory-point")
    )
    assert [same_observations(one, other, seat) for seat in range(4)] == [False, True, True, True]


def test_the_friendly_robber_tells_nothing_of_a_hidden_point():
    one, other = (
        game_with({}, {"cities": [8], "cards": {card: 1}}, phase="robber", friendly_robber=2)
        for card in ("knight", "victory-point")
    )
    assert same_observations(one, other, 0)
    assert "robber 0" not in one.legal_moves()


def test_a_draft_is_private():
    game = game_with({"hand": {"ore": 2}})
    drafting = game_with({"hand": {"ore": 2}}, moves=["give ore", "ask wool"])
    assert [same_observations(game, drafting, seat) for seat in range(4)] == [
        False,
        True,
        True,
        True,
    ]


@pytest.mark.parametrize("draws", [0, 24])
def test_the_dice_to_come_are_hidden(draws):
    position = make_position(phase="roll", dice_deck=draws)
    one, other = (Game.from_position(position, seed) for seed in (1, 2))
    assert all(same_observations(one, other, seat) for seat in range(4))


def twin_move(twin, move, mover, observer, random):
    """The same move as the observer sees it, with other luck wherever that is hidden from it."""
    said = move.partition(" = ")[0]
    if mover != observer and said.startswith(("buy", "steal")) and said != f"steal {observer}":
        return random.choice(list(twin.outcomes(said)))
    return move


@pytest.mark.parametrize("options", [{"rules": "katan"}, {"rules": "official"}, HOUSE])
def test_whole_games_with_the_same_public_history_look_the_same(options):
    compared = 0
    for seed in range(5):
        random, observer = np.random.default_rng(seed), seed % 4
        game = Game(seed=seed, offers_per_turn=1, **options)
        twin = game.copy()
        while game.winner is None and game.turns < 120:
            mover = game.actor
            move = game.play(game.move_name(pick(game.observe(mover)["action_mask"], random)))
            try:
                twin.play(twin_move(twin, move, mover, observer, random))
                has_parted = twin.winner != game.winner or (
                    move.startswith("monopoly")
                    and any(
                        sum(twin.hand(s).values()) != sum(game.hand(s).values()) for s in range(4)
                    )
                )
            except IllegalMove:
                has_parted = True
            if has_parted:  # the public history could not be the same
                twin = game.copy()
            assert same_observations(game, twin, observer), move
            compared += any(
                game.hand(s) != twin.hand(s) or game.cards(s) != twin.cards(s) for s in range(4)
            )
    assert compared > 1000


def test_the_environment_shows_the_same_whether_or_not_a_rivals_moves_were_skipped():
    """Seat 1 decides when it holds a knight, and is skipped when it holds a victory point."""
    seen, decisions = [], []
    for card in ("knight", "victory-point"):
        env = katan_env.env(players=2, offers_per_turn=0, shaping=0.1, skip_forced=True)
        players = {"hand": {"ore": 4}}, {"cards": {card: 1}}
        env.reset(seed=3, options={"position": make_position(*players, seats=2)})
        names, count = {katan_env.actions.name(a): a for a in range(katan_env.actions.SIZE)}, 0
        env.step(names["end"])
        while env.agent_selection == "player_1":
            env.step(names["roll" if env.game.phase == "roll" else "end"])
            count += 1
        observation, *rest = env.last()
        seen.append(([array.tolist() for array in observation.values()], rest, env.infos))
        decisions.append(count)
    assert decisions == [2, 0]
    assert seen[0] == seen[1]


@pytest.mark.parametrize(("players", "options"), [(2, {}), (3, {}), (4, {}), (3, HOUSE)])
def test_a_sampled_game_gives_back_the_observation(players, options):
    worlds = set()
    for index, game in enumerate(random_play(players, players=players, **options)):
        if index % 23 or game.winner is not None:
            continue
        seen = game.observe(index % players)
        samples = [Game.from_observation(seen, seed) for seed in (0, 1)]
        for sample in samples:
            assert all(np.array_equal(sample.observe(0)[key], seen[key]) for key in seen)
        worlds.add(samples[0].position() == samples[1].position())
    assert worlds == {True, False}


def test_sampling_finds_every_world_that_the_counts_allow():
    seen = robbed("brick").observe(2)
    thieves = {tuple(Game.from_observation(seen, seed).hand(2).values()) for seed in range(30)}
    assert thieves == {(1, 0, 0, 0, 0), (0, 0, 0, 0, 1)}


def test_a_sampled_rival_has_not_already_won():
    rival = {"cities": [0, 2, 21, 26], "settlements": [47], "cards": {"knight": 9}}
    seen = game_with({}, rival, rules="katan").observe(0)
    assert {Game.from_observation(seen, seed).points(1) for seed in range(10)} == {9}
