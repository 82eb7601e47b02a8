"""What the features say of a position, and which offers our agents consider."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from helpers import CITY, SAMPLES, game_with, trail

import katan_agents
from katan_agents.agent import as_batch, checked_batch
from katan_agents.features.candidates import (
    CANDIDATE_ARGUMENT,
    CANDIDATE_KIND,
    PROPOSAL_ASKS,
    PROPOSAL_GIVES,
)
from katan_agents.features.extractor import FeatureExtractor
from katan_agents.features.schema import UNIT, Act, Goal, Outlook, Seat, feature_counts
from katan_agents.networks.features import Features
from katan_agents.networks.scorer.deciding import decide, make_notes
from katan_agents.networks.scorer.forward import SCORING
from katan_env import Game, GameBatch, actions, observation
from katan_env.internal.engine import ACTIONS, Item

NEWER = SAMPLES / "run-v2"


def scoring_of(game):
    scorings, row, agent = np.zeros(1, SCORING), np.zeros(1, np.int64), katan_agents.load(NEWER)
    views, masks, houses = checked_batch(*as_batch(game.observe(game.actor)))
    decide(
        views,
        masks,
        houses,
        row,
        agent.weights,
        0.0,
        agent._stream,
        scorings,
        make_notes(1),
        row.copy(),
    )
    return scorings[0]


def own_features(game, column):
    return (scoring_of(game)["situation"]["seats"][0, column.span] / UNIT).tolist()


def test_each_legal_action_has_named_features():
    game = game_with({"settlements": [8], "hand": {**CITY, "wool": 4}}, offers_per_turn=0)
    seen = game.observe(0)
    features = Features(*(torch.tensor(seen[key][None]) for key in ("observation", "action_mask")))
    ids = {game.move_name(action): action for action in np.flatnonzero(seen["action_mask"])}
    city, bank = (
        {name: each[0, ids[move]].tolist() for name, each in features.items() if each.ndim == 3}
        for move in ("city 8", "bank wool brick")
    )
    assert city["action_kind"][actions.Kind.CITY] == bank["action_kind"][actions.Kind.BANK] == 1
    assert (city["action_points"], bank["action_points"]) == ([1], [0])
    assert city["action_total_pips"] == [2.75]
    assert city["action_change"] == [0, 0, 0, -1, -1.5]
    assert bank["action_change"] == [0.5, 0, -2, 0, 0]


def test_a_plan_may_take_a_road_a_trade_with_the_bank_and_two_builds():
    player = {"settlements": [8], "roads": trail(8, 12)}
    hand = {"brick": 2, "lumber": 2, "wool": 1, "grain": 3, "ore": 2}
    points = [
        own_features(game_with({**player, "hand": hand | more}), Seat.GOALS)[Goal.POINTS_NOW]
        for more in ({"brick": 1}, {}, {"wool": 5})
    ]
    assert points == [0, 1, 2]


def test_a_roads_potential_counts_the_network_that_it_could_join():
    apart = {"settlements": [0, 2], "roads": [*trail(7, 3, 0), *trail(1, 5, 2, 6)]}
    beyond_4 = np.array(own_features(game_with(apart), Seat.ROAD_POTENTIAL)) * 3 + 1
    assert beyond_4.round().tolist() == [4, 7, 7]


def proposals(game):
    scoring = scoring_of(game)
    listed = scoring["candidates"][: scoring["count"]]
    offers = CANDIDATE_ARGUMENT[listed[CANDIDATE_KIND[listed] == actions.Kind.OFFER]]
    return {(*PROPOSAL_GIVES[offer].tolist(), *PROPOSAL_ASKS[offer].tolist()) for offer in offers}


def outlook_of(game):
    views, _, houses = checked_batch(*as_batch(game.observe(0)))
    return FeatureExtractor(views, houses, 3).situations["seats"][0, 0, Seat.OUTLOOK.span] / UNIT


def test_the_outlook_is_the_chance_that_a_round_of_rolls_completes_a_hand():
    board = game_with().position()["hexes"]
    ore = max(
        (index for index, name in enumerate(board) if name.startswith("ore")),
        key=lambda index: -abs(7 - int(board[index].split()[1])),
    )
    corner = int(observation.HEX_CORNERS[ore, 0])
    touched = [board[index].split() for index in observation.CORNER_HEXES[corner] if index >= 0]
    roll = sum(6 - abs(7 - int(it[1])) for it in touched if it[0] == "ore") / 36
    whole, short, empty = (
        outlook_of(game_with({"settlements": [corner], "hand": hand}))[Outlook.ITEMS + Item.CITY]
        / 3
        for hand in (CITY, {"ore": 2, "grain": 2}, {})
    )
    assert (whole, empty) == (1, 0)
    assert short == pytest.approx(1 - (1 - roll) ** 4, abs=0.1)


def test_the_played_out_setup_foretells_a_seats_production_and_is_exact_at_its_second_settlement():
    batch, champion = GameBatch(64, seed=0), katan_agents.load("champion-2")
    rows, foretold = np.arange(len(batch)), []
    for _ in range(8):
        views, _, houses = checked_batch(batch.observations, batch.action_masks)
        moves = champion.act_batch(batch.observations, batch.action_masks).astype(np.int64)
        found = FeatureExtractor(views, houses, 3).describe(rows, moves, np.zeros((64, 4), "f4"))
        batch.step(moves)
        views, _, houses = checked_batch(batch.observations, batch.action_masks)
        real = FeatureExtractor(views, houses, 3).situations["seats"][:, 0, Seat.PRODUCTION.span]
        foretold.append((found[:, Act.SETUP_PIPS.span] / UNIT * 4, np.round(real / UNIT * 6)))
        batch.step(champion.act_batch(batch.observations, batch.action_masks))
    assert all(np.array_equal(*pair) for pair in foretold[4:])
    pairs = zip(foretold[:4], reversed(foretold[4:]), strict=True)
    assert np.mean([(early[0] == late[1]).all(axis=1) for early, late in pairs]) > 0.3


def test_a_later_version_of_the_features_only_adds_to_an_earlier():
    batch, champion = GameBatch(32, seed=0), katan_agents.load("champion-2")
    for moves in range(200):
        chosen = champion.act_batch(batch.observations, batch.action_masks)
        batch.step(chosen, where=np.linspace(0, 200, len(batch)) > moves)
    views, masks, houses = checked_batch(batch.observations, batch.action_masks)
    found = []
    for version in (2, 3):
        extractor = FeatureExtractor(views, houses, version)
        moves = extractor.describe(*extractor.candidates(masks)[:2], np.full((32, 4), 0.25, "f4"))
        found.append((extractor.situations["seats"], extractor.situations["table"], moves))
    for old, new, count in zip(*found, feature_counts(2), strict=True):
        assert (old[..., :count] == new[..., :count]).all()
        assert not old[..., count:].any()
        assert new[..., count:].any()


def test_offers_may_mix_cards_and_counters_may_be_two_for_one():
    table = {"hand": {"brick": 1, "lumber": 1}}, {"hand": {"wool": 2, "ore": 1}}
    offers = proposals(game_with(*table, card_counts=[]))
    assert {(1, 1, 0, 0, 0, 0, 0, 1, 0, 0), (1, 0, 0, 0, 0, 0, 0, 1, 0, 1)} <= offers
    assert not any(offer[5 + 3] for offer in offers)  # nobody holds grain
    counters = proposals(game_with(*table, card_counts=[], moves=["offer 1 brick for 1 wool"]))
    assert {(0, 0, 2, 0, 0, 1, 0, 0, 0, 0), (0, 0, 1, 0, 0, 1, 1, 0, 0, 0)} <= counters


@pytest.mark.parametrize(("name", "temperature"), [(NEWER, 1.0), ("champion-2", 0.0)])
def test_a_newer_network_stands_by_accepted_offers_and_repeats_none(name, temperature):
    accepted = mixed = 0
    for seed in range(3):
        game, agent = Game(seed=seed), katan_agents.load(name, seed, temperature=temperature)
        while game.actor is not None and game.turns < 60:
            game.step(agent.act(game.observe(game.actor)))
        offered, has_taker = [], False
        for move, following in pairwise(game.moves()):
            if move == "end":
                offered = []
            elif move.startswith("offer"):
                assert move not in offered
                offered, has_taker, mixed = [*offered, move], False, mixed + ("+" in move)
            has_taker |= move == "accept"
            accepted += move == "accept"
            assert not (has_taker and following == "withdraw")
    assert min(accepted, mixed) > 10


@pytest.mark.parametrize("temperature", [0.5, 1.0])
def test_a_temperature_draws_actions_by_their_probabilities(temperature):
    game = Game(seed=0)
    game.play("settlement 12")
    seen, agent = game.observe(game.actor), katan_agents.load(NEWER, 0, temperature=temperature)
    drawn = agent.act_batch(*(np.tile(each, (3000, 1)) for each in seen.values()))
    odds = agent.analyse(seen).probabilities ** (1 / temperature)
    assert np.bincount(drawn, minlength=ACTIONS) / 3000 == pytest.approx(
        odds / odds.sum(), abs=0.03
    )
