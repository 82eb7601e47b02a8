"""`game.text(seat)` and `game.history(seat)` say all that a seat needs, and nothing more."""

import re

import numpy as np
import pytest
from helpers import CARD, game_with, island, pick, played_game, random_play

from katan_env import Game, KatanError
from katan_env.text.boards import harbours_by_edge, island_in
from katan_env.text.vocabulary import EDGE_NAMES


def robbed(card):
    thief = {"cards": {"knight": 1}, "settlements": [21], "hand": CARD}
    victim = {"settlements": [0], "hand": {"brick": 1, "ore": 2}}
    return game_with(
        thief, victim, card_counts=[], moves=["knight", "robber 0", f"steal 1 = {card}"]
    )


def look_alike(one, other):
    return [
        (one.text(seat) == other.text(seat), one.history(seat) == other.history(seat))
        for seat in range(4)
    ]


TOLD, UNTOLD = (False, False), (True, True)


def test_a_stolen_card_is_told_to_the_thief_and_the_victim_only():
    assert look_alike(robbed("brick"), robbed("ore")) == [TOLD, TOLD, UNTOLD, UNTOLD]
    last = [robbed("ore").history(seat)[-1] for seat in range(4)]
    assert last == ["steal 1 = ore", "steal 1 = ore", "steal 1", "steal 1"]
    assert "resource cards: 2 (0 to 1 brick, 1 to 2 ore)" in robbed("ore").text(2)


def test_a_bought_card_is_told_to_its_buyer_only():
    games = [game_with({"hand": CARD}, moves=[f"buy = {c}"]) for c in ("knight", "victory-point")]
    assert look_alike(*games) == [TOLD, UNTOLD, UNTOLD, UNTOLD]
    assert (games[0].history(0), games[0].history(1)) == (["buy = knight"], ["buy"])


def test_a_draft_is_told_to_its_author_only():
    plain, drafting = (game_with({"hand": {"ore": 1}}, moves=m) for m in ([], ["give ore"]))
    assert look_alike(plain, drafting) == [(False, True), UNTOLD, UNTOLD, UNTOLD]
    assert drafting.text(0).endswith("Legal moves:\nask brick\nask lumber\nask wool\nask grain")


@pytest.mark.parametrize("players", [2, 4])
def test_the_text_is_the_same_in_every_game_that_gives_the_same_observation(players):
    phases, unlike = set(), 0
    for index, game in enumerate(random_play(players, moves=900, players=players)):
        if game.winner is None and (index % 12 == 0 or game.phase not in phases):
            twin = Game.from_observation(game.observe(0), seed=index)
            assert twin.text(0) == game.text(0)
            phases.add(game.phase)
            unlike += any(twin.cards(s) != game.cards(s) for s in range(players))
    assert len(phases) >= 8
    assert unlike > 5


def test_a_history_is_the_moves_without_the_cards_that_the_seat_did_not_see():
    game, random, expected = Game(seed=3, offers_per_turn=1), np.random.default_rng(0), []
    while game.turns < 100 and game.winner is None:
        mover = game.actor
        move = game.play(game.move_name(pick(game.observe(mover)["action_mask"], random)))
        if mover != 2 and re.match("buy|steal [013]", move):
            move = move.partition(" = ")[0]
        if not move.startswith(("give", "ask")):
            expected.append(move)
    assert game.history(2) == expected
    assert {"buy", "steal 0"} <= set(expected)


def test_the_text_states_the_board_the_hand_the_offer_and_the_moves():
    players = {"hand": {"ore": 2}, "cities": [3]}, {"hand": {"wool": 1}, "roads": ["1-5"]}
    game = game_with(*players, dice=8, moves=["offer 2 ore for 1 wool"])
    lines = game.text(1).splitlines()
    assert {
        "hex 9: desert; 18 24 30 35 29 23",
        "The robber is on hex 9 (desert).",
        "corner 3: grain 8; harbour any",
        "corner 9: ore 5, wool 10, grain 3; next to 5 13 14",
        "Your hand: 1 wool",
        "It is the turn of seat 0, and the roll was 8.",
        "Seat 0 offered: it would give 2 ore for 1 wool.",
    } <= set(lines)
    assert re.search("^Seat 0: .* cities: 3; .*\nSeat 1 .you.: .* roads: 1-5;", game.text(1), re.M)
    assert lines[-3:] == ["Legal moves:", "accept", "decline"]
    assert game.text(2).endswith("Seat 1 must answer the offer. You have no move now.")


@pytest.mark.parametrize("board", ["shuffled", "small"])
def test_the_whole_board_and_every_piece_can_be_read_from_the_text(board):
    game = played_game(1, moves=300, players=3, board=board)
    text, position = game.text(0), game.position()
    hexes = re.findall(r"^hex (\d+): (.*); (.*)", text, re.M)
    land = {at: name for at, name in enumerate(position["hexes"]) if name != "sea"}
    assert {int(at): name for at, name, _ in hexes} == land
    rings = [list(map(int, ring.split())) for *_, ring in hexes]
    edges = {
        "-".join(map(str, sorted((ring[at - 1], ring[at])))) for ring in rings for at in range(6)
    }
    assert edges == {EDGE_NAMES[edge] for edge in island_in(position["hexes"]).edges}
    harbours = re.findall(r"(\d+-\d+) (\w+)", re.search("^Harbours.*", text, re.M)[0])
    assert dict(harbours) == harbours_by_edge(position["harbours"])
    for seat, player in enumerate(position["players"]):
        line = re.search(f"^Seat {seat}.*public points.*", text, re.M)[0]
        for kind in ("settlements", "cities", "roads"):
            listed = re.search(f" {kind}: ([^;]*)|$", line)[1] or ""
            assert listed.split() == list(map(str, player[kind]))


def test_every_corner_to_build_on_has_its_line_and_a_usual_text_is_short():
    lengths = []
    for game in random_play(2, moves=500):
        if moves := game.legal_moves():
            text = game.text(game.actor)
            sites = [move.split()[1] for move in moves if move.startswith(("settlement", "city"))]
            assert all(f"\ncorner {site}: " in text for site in sites)
            lengths.append(len(text))
    assert np.median(lengths) < 4500


@pytest.mark.parametrize(
    ("rival", "is_lifted"), [({"settlements": [0]}, False), ({"settlements": [8, 19]}, True)]
)
def test_the_text_says_when_the_friendly_robbers_limit_is_lifted(rival, is_lifted):
    board = island([0, 1, 4, 5]) | {"friendly_robber": 2, "robber": 0}
    game = game_with({}, rival, seats=2, phase="robber", **board)
    assert ("limit is lifted for this move, since" in game.text(0)) == is_lifted


def test_the_text_has_the_games_own_costs_deck_and_partner_and_nothing_that_is_off():
    house = {"costs": {"city": {"wool": 9}}, "card_deck": {"knight": 2, "monopoly": 0}}
    switches = dict.fromkeys(("partners", "no_robber", "no_longest_road", "no_largest_army"), True)
    text = Game(seed=0, **house, **switches).text(1)
    assert all(words in text for words in ("; city 9 wool;", "Seat 3 (your partner)"))
    assert "made of: 2 knight, 5 victory-point, 2 road-building, 2 plenty." in text
    assert (text.count("robber"), "discards" in text, "counts 2" in text) == (1, False, False)


@pytest.mark.parametrize("method", [Game.text, Game.history])
def test_a_seat_must_be_at_the_table(method):
    with pytest.raises(KatanError, match="seat must be from 0 to 2"):
        method(Game(players=3), 3)


def choose_from(text):
    """Builds where the dice pay most, and trades with the bank for what the hand lacks."""
    moves = text.split("Legal moves:\n")[1].splitlines()
    hand = re.search("Your hand: (.*)", text)[1]

    def worth(move):
        verb, *words = move.split()
        if verb in ("city", "settlement"):
            hexes = re.search(f"corner {words[0]}: ([^;\n]*)", text)[1]
            return 10 + sum(6 - abs(7 - int(number)) for number in re.findall(r"\d+", hexes))
        if verb == "bank":
            return -1 if words[1] in hand else 1
        return {"knight": 4, "buy": 3, "road": 2}.get(verb, 0)

    return max(moves, key=worth)


def test_a_player_that_reads_only_the_text_beats_random_play():
    wins, random = 0, np.random.default_rng(0)
    for seed in range(8):
        game, reader = Game(seed=seed, offers_per_turn=0, points_to_win=7), seed % 4
        while game.winner is None:
            moves = game.legal_moves()
            if game.actor == reader and len(moves) > 1:
                game.play(choose_from(game.text(reader)))
            else:
                game.play(moves[random.integers(len(moves))])
        wins += game.winner == reader
    assert wins >= 6  # even play would do so once in 240 times
