"""What holds at every move of seeded random games."""

from collections import Counter

import numpy as np
import pytest
from helpers import random_play, same_observations

from katan_env import Game, IllegalMove, actions, observation
from katan_env.actions import Kind
from katan_env.game import states_of
from katan_env.observation import Player, Turn, tensors

TABLES = [(players, rules) for players in (2, 3, 4) for rules in ("katan", "official")]
PIECES = ("settlements", "cities", "road_owners")
every_table = pytest.mark.parametrize(("players", "rules"), TABLES)


def brute_force_road(roads, blocked):
    def longest(corner, unused, is_start):
        if corner in blocked and not is_start:
            return 0
        steps = [(road, sum(road) - corner) for road in unused if corner in road]
        return max((1 + longest(end, unused - {road}, False) for road, end in steps), default=0)

    edges = frozenset(tuple(map(int, road.split("-"))) for road in roads)
    return max((longest(corner, edges, True) for edge in edges for corner in edge), default=0)


def changes(games, *fields):
    """Those of the games in which one of these fields of the state is new."""
    before = None
    for game in games:
        if before != (before := [states_of(game)[field].tobytes() for field in fields]):
            yield game


def hands_of(game):
    return [list(game.hand(seat).values()) for seat in range(game.players)]


@every_table
def test_cards_and_pieces_are_conserved_and_someone_can_always_move(players, rules):
    games = [game.copy() for game in random_play(players, players=players, rules=rules)]
    seen = [game.observe(game.actor or 0) for game in games]
    assert [each["action_mask"].any() for each in seen] == [game.winner is None for game in games]
    rows = np.array([each["observation"] for each in seen])
    assert (rows.view(np.uint8) <= observation.HIGH).all()
    hands, bank = np.array(list(map(hands_of, games))), tensors(rows).turn[:, Turn.BANK.span]
    assert min(hands.min(), bank.min()) >= 0
    assert (hands.sum(axis=1) + bank == 19).all()
    for game in changes(games, "cards", "played", "deck", *PIECES):
        seats = game.position()["players"]
        drawn = sum(
            sum(p["cards"].values()) + sum(p["played"].values()) + p["knights"] for p in seats
        )
        assert drawn + tensors(game.observe(0)).turn[Turn.DECK] == 25
        for kind, supply in (("roads", 15), ("settlements", 5), ("cities", 4)):
            assert max(len(player[kind]) for player in seats) <= supply
        places = Counter(
            p for player in seats for k in ("roads", "settlements", "cities") for p in player[k]
        )
        assert set(places.values()) <= {1}
    assert games[-1].winner is not None


@every_table
def test_a_move_is_accepted_exactly_when_the_mask_allows_it(players, rules):
    phases = Counter()
    for game in random_play(10 + players, players=players, rules=rules):
        phases[game.phase] += 1
        if game.actor is None or phases[game.phase] not in (1, 13, 49, 181, 541):
            continue
        mask, before = game.observe(game.actor)["action_mask"], game.position()
        for action in range(actions.SIZE):
            if mask[action]:
                by_id, by_text = game.copy(), game.copy()
                by_id.step(action)
                by_text.play(game.move_name(action))
                assert by_id.position() == by_text.position()
                continue
            with pytest.raises(IllegalMove, match=r"is illegal: .*[\w)]$"):
                game.step(action)
            if actions.kind(action) not in (Kind.STEAL, Kind.TRADE, Kind.OFFER):
                with pytest.raises(IllegalMove):
                    game.play(game.move_name(action))
        assert game.position() == before
    assert len(phases) >= 9


def test_the_longest_road_equals_a_brute_force_search():
    lengths = set()
    for seed in range(25):
        games = random_play(seed, offers_per_turn=0, points_to_win=12, moves=1500)
        for game in changes(games, "road_lengths", *PIECES):
            seats = game.position()["players"]
            for seat, player in enumerate(seats):
                blocked = {
                    c for p in seats if p is not player for c in p["settlements"] + p["cities"]
                }
                assert game.road_length(seat) == brute_force_road(player["roads"], blocked)
                lengths.add(game.road_length(seat))
    assert max(lengths) >= 11


@every_table
def test_card_counts_always_contain_the_true_hand(players, rules):
    games = [game.copy() for game in random_play(20 + players, players=players, rules=rules)]
    hands, doubts = np.array(list(map(hands_of, games))), 0
    for observer in range(players):
        seen = np.array([game.observe(observer)["observation"] for game in games])
        rows = tensors(seen).players[:, :players]
        low, high = rows[..., Player.AT_LEAST.span], rows[..., Player.AT_MOST.span]
        truth = np.roll(hands, -observer, axis=1)
        assert (low <= truth).all()
        assert (truth <= high).all()
        doubts += (low < high).any()
    assert (doubts > 0) == (players > 2)


@every_table
def test_a_position_keeps_everything_in_any_phase(players, rules):
    phases = Counter()
    for game in random_play(30 + players, players=players, rules=rules):
        phases[game.phase] += 1
        if phases[game.phase] % (29 if game.phase in ("main", "answer", "roll") else 4) != 1:
            continue
        restored = Game.from_position(position := game.position())
        assert restored.position() == position
        assert all(same_observations(game, restored, seat) for seat in range(players))
