import json
from dataclasses import replace

import numpy as np
import own_code
import pytest
import torch
from helpers import CITY, RESOURCES, SAMPLES, game_with, katan_json, make_position, trail

from katan_agents.analysis.chart import draw_chart
from katan_agents.analysis.decisions import (
    Analyst,
    analyse_position,
    favourite_move,
    move_probabilities,
)
from katan_agents.analysis.entry import analyse
from katan_agents.analysis.games import _free_choices, decisions_by_seat, find_mistakes
from katan_agents.analysis.replay import Replay
from katan_agents.cli import main
from katan_agents.networks.agent import Analysis
from katan_agents.nn import Network, Output
from katan_agents.registry import load_network
from katan_agents.web.review import Review
from katan_env import Game, KatanError, Record, actions

SAMPLE = Record.load(SAMPLES / "record-v1.katan")
QUICK = {"agent": "champion-1", "effort": 0.02}
NINE_POINTS = {"cities": [0, 2, 52], "settlements": [21, 30], "cards": {"victory-point": 1}}
EIGHT_POINTS = {**NINE_POINTS, "cards": {}}
RIVAL = {"settlements": [44]}


class Idle(Network):
    """A network that ends its turn when it can, and takes every game to be even."""

    def forward(self, observations, masks):
        logits = 7.0 * (torch.arange(374) == actions.ids(actions.Kind.END)[0]) * masks
        return Output(logits, logits[:, 0], torch.zeros(len(masks), 4))


def chart_of(record, network="champion-1", effort=0.02):
    return draw_chart(Replay(record), Analyst(load_network(network), 0), effort)


def test_a_win_by_a_trade_and_a_build_heads_the_commands_json(tmp_path, capsys):
    hand = {"ore": 3, "grain": 1, "wool": 4}
    (file := tmp_path / "a.json").write_text(
        json.dumps(make_position({**NINE_POINTS, "hand": hand}, RIVAL))
    )
    moves = katan_json(capsys, "analyse", file, "--effort", 0.02)["moves"]
    assert (moves[0]["move"], moves[0]["win_chance"]) == ("bank wool grain", 1)
    chances = [found["win_chance"] for found in moves]
    assert chances == sorted(chances, reverse=True)


@pytest.mark.parametrize(
    ("player", "first_moves"),
    [
        ({**NINE_POINTS, "hand": {**CITY, "wool": 8}}, {"city 21", "city 30"}),
        ({**NINE_POINTS, "hand": {"ore": 3, "wool": 8}}, {"bank wool grain"}),
        ({**EIGHT_POINTS, "knights": 2, "cards": {"knight": 1}}, {"knight"}),
        (
            {**EIGHT_POINTS, "roads": trail(0, 4, 8), "cards": {"road-building": 1}}
            | {"hand": {"brick": 5}},
            {"road-building", "bank brick lumber"},
        ),
        (
            {**NINE_POINTS, "cards": {"victory-point": 1, "plenty": 1}}
            | {"hand": {"grain": 2, "wool": 4}},
            {"plenty ore ore", "bank wool ore"},
        ),
    ],
)
def test_the_shortest_sure_win_is_found_by_a_network_that_never_would(player, first_moves):
    best = analyse(game_with(player, RIVAL), Idle(), effort=0.02).moves[0]
    assert best.move in first_moves
    assert best.win_chance == 1


def test_a_monopoly_wins_surely_if_the_bank_shows_that_the_others_hold_enough():
    player = {**NINE_POINTS, "cards": {"victory-point": 1, "monopoly": 1}, "hand": {"grain": 2}}
    chances = []
    for ore in (3, 2):
        game = game_with(player, {"hand": {"ore": ore}}, {"hand": {"wool": 3}})
        moves = analyse(game, Idle(), effort=0.02).moves
        chances += [found.win_chance for found in moves if found.move == "monopoly ore"]
    assert chances[0] == 1 > chances[1]


def test_advice_does_not_depend_on_cards_that_the_seat_cannot_see():
    player = {"settlements": [21, 30], "hand": CITY}
    one, other = (
        game_with(
            player,
            {**RIVAL, "hand": {first: 2}, "cards": {card: 1}},
            {"settlements": [13], "hand": {second: 2}},
            offers_per_turn=0,
        )
        for first, second, card in (("ore", "wool", "knight"), ("wool", "ore", "victory-point"))
    )
    advice = analyse(one, **QUICK)
    assert advice == analyse(other, **QUICK)
    assert advice != analyse(one, **QUICK, seed=1)


def test_advice_is_the_same_on_any_number_of_threads():
    game, network = Replay(SAMPLE).games[0], load_network("champion")
    alone, shared = (
        analyse_position(game, Analyst(network, 0, threads), effort=0.1) for threads in (1, 3)
    )
    assert alone == shared
    assert len({found.win_chance for found in alone.moves}) > 20


def test_a_declined_offer_that_would_have_won_is_listed_with_the_networks_own_choice():
    needy = {**NINE_POINTS, "hand": {"ore": 2, "grain": 2, "wool": 1}}
    rival = {"cities": [13, 39], "settlements": [15, 47], "hand": {"ore": 1}}
    game = game_with(rival, needy, moves=["offer 1 ore for 1 wool", "decline"], seats=2)
    replay, analyst = Replay(Record.of(game)), Analyst(load_network("champion"), 0)
    judges = decisions_by_seat(replay, analyst, 0.3)[1]
    (mistake,), tables = find_mistakes(replay, judges, analyst, 0.3)
    assert (mistake.index, mistake.played) == (1, "decline")
    chances = {found.move: found.win_chance for found in tables[1].moves}
    assert chances[mistake.better] - chances["decline"] == pytest.approx(mistake.cost, abs=2e-4)
    assert favourite_move(analyst.network, replay.games[1]) in chances
    table = {it.move: it for it in analyse(Record.of(game), move=1, effort=0.3).moves}
    cost = table[mistake.better].win_chance - table["decline"].win_chance
    assert cost == pytest.approx(mistake.cost, abs=mistake.margin + table["decline"].margin)


def test_a_win_thrown_away_is_the_costliest_decision_and_not_bad_luck():
    rival = {
        "cities": [13, 39, 41],
        "settlements": [15, 47],
        "cards": {"victory-point": 1},
        "hand": CITY,
    }
    game = game_with({**NINE_POINTS, "hand": CITY}, rival, moves=["end", "roll = 2", "city 47"])
    found = analyse(Record.of(game, "abcd"), "champion-1")
    (mistake,) = found.seats[0].mistakes
    assert (mistake.index, mistake.played, mistake.better[:4]) == (0, "end", "city")
    assert mistake.cost > 0.5  # short of 1, as the seat could not see the rival's last point
    assert abs(found.seats[0].luck["rolls"]) < 0.25
    assert (found.win_chances[0], found.win_chances[-1]) == ((1, 0, 0, 0), (0, 1, 0, 0))
    assert "move 0, turn 1: end; better: city" in str(found)


def test_luck_averages_out_over_the_outcomes_and_favours_who_was_paid():
    rival = {**NINE_POINTS, "cities": [13, 39, 41], "settlements": [15, 47]}
    game = game_with({**NINE_POINTS, "hand": {"ore": 3}}, rival, phase="roll")
    odds, luck = game.outcomes("roll"), {}
    for move in odds:
        found = analyse(Record(game.position(), (move,)), **QUICK)
        luck[move] = np.array([seat.luck["rolls"] for seat in found.seats])
    assert sum(odds[move] * luck[move] for move in odds) == pytest.approx(0, abs=0.003)
    assert luck["roll = 8"][0] > 0.1 > -0.1 > luck["roll = 8"][1]  # the city on 0 gets two grain


def test_the_chart_does_not_move_when_only_the_viewpoint_does():
    chances = chart_of(SAMPLE).win_chances
    assert chances.sum(axis=1) == pytest.approx(1, abs=0.001)
    for index, move in enumerate(SAMPLE.moves[:250]):  # later, an answer may decide the game
        if move in ("end", "decline", "withdraw") and chances[index : index + 2].max() < 1:
            assert chances[index + 1] == pytest.approx(chances[index], abs=1e-6)
    assert chances[:, 2].std() > 0.1


def about_to_win(moves):
    """Seat 1 can build its last point after any roll but a seven, which halves its hand."""
    player = {**NINE_POINTS, "hand": {"ore": 3, "grain": 2, "brick": 3}}
    return Record.of(game_with(RIVAL, player, moves=moves))


class Wasteful(Idle):
    """It also discards the cards of a city first."""

    def forward(self, observations, masks):
        output = super().forward(observations, masks)
        is_ore = torch.arange(374) == actions.ids(actions.Kind.DISCARD)[RESOURCES.index("ore")]
        return output._replace(logits=output.logits + 7.0 * is_ore)


@pytest.mark.parametrize(("roll", "after"), [(6, 1), (7, 1 / 4)])
def test_the_chart_and_luck_know_who_is_about_to_win(roll, after):
    chart = chart_of(about_to_win(["end", f"roll = {roll}"]), Wasteful())
    before = 5 / 6 + 1 / 6 * 1 / 4
    # After a seven, it may still be paid enough to win in its next turn.
    assert chart.win_chances[:, 1] == pytest.approx([before, before, after], abs=0.05)
    assert chart.luck[1][1] == pytest.approx(after - before, abs=0.05)
    assert chart.luck[1].sum() == pytest.approx(0, abs=1e-6)


def test_near_the_end_the_chart_agrees_with_the_table_if_no_card_is_hidden():
    rival = {"cities": [13, 39, 41, 15], "settlements": [47], "hand": {"ore": 3}}
    player = {"cities": [0, 2, 52], "settlements": [21, 30, 33], "hand": {"ore": 1}}
    game = game_with(player, rival, offers_per_turn=0)
    best = analyse(game, "champion-1", effort=0.5).moves[0]
    game.play(best.move)
    assert chart_of(Record.of(game), effort=0.5).win_chances[0, 0] == pytest.approx(
        best.win_chance, abs=0.07
    )


@pytest.mark.parametrize(
    "haggling",
    [
        ["offer 1 ore for 1 wool", "decline", "decline", "decline"],
        ["offer 2 ore for 1 wool", "accept", "decline", "decline", "withdraw"],
        ["give ore", "ask wool", "propose", "give wool", "ask grain", "propose", "decline"],
    ],
)
def test_a_sure_win_outlasts_an_offer(haggling):
    game = game_with({**NINE_POINTS, "hand": CITY}, {"hand": {"wool": 1}}, moves=haggling)
    found = analyse(Record.of(game), Idle(), effort=0.02)
    assert set(found.win_chances) == {(1, 0, 0, 0)}
    assert not found.seats[0].mistakes
    moves = analyse(Record.of(game), Idle(), move=0, effort=0.02).moves
    assert moves[0].move.startswith("city")
    assert {each.win_chance for each in moves if each.move.startswith("offer")} == {1}


def test_a_trade_that_gives_a_sure_win_away_is_beaten_by_withdrawing():
    moves = ["offer 2 ore for 1 wool", "accept", "decline", "decline", "trade 1"]
    game = game_with({**NINE_POINTS, "hand": CITY}, {"hand": {"wool": 1}}, moves=moves)
    (mistake,) = analyse(Record.of(game), Idle(), effort=0.1).seats[0].mistakes
    assert (mistake.played, mistake.better) == ("trade 1", "withdraw")


@pytest.mark.parametrize("agent", ["champion-1", "champion-2"])
def test_an_offer_typed_card_by_card_is_one_choice_and_each_step_can_be_analysed(agent):
    game = game_with({**RIVAL, "hand": {"wool": 2, "ore": 1}}, {"hand": {"brick": 1}})
    typed = ("give ore", "give wool", "ask brick", "propose", "give brick", "ask ore")
    record = Record(game.position(), typed)
    offer = "offer 1 wool + 1 ore for 1 brick"
    assert _free_choices(Replay(record), 99) == [0, 4]
    assert len(analyse(record, agent, effort=0.02).win_chances) == 7
    review = Review(record, "a game", agent)
    for index, played in enumerate([*[offer] * 4, "give brick", "ask ore", None]):
        advice = analyse(record, agent, move=index, effort=0.02)
        assert advice.played == review.step(index)["played"] == played
        assert played in {None, *(each.move for each in advice.moves)}


def test_the_charts_work_grows_no_faster_than_the_discards_in_a_record(monkeypatch):
    network, rows = load_network("champion-1"), []
    favourites = network.favourites
    monkeypatch.setattr(
        network, "favourites", lambda *given: rows.append(len(given[1])) or favourites(*given)
    )
    work = []
    for cards in (2, 16):
        game = game_with({"hand": dict.fromkeys(RESOURCES, cards)}, phase="roll")
        game.play("roll = 7")
        while game.phase == "discard":
            game.play(game.legal_moves()[0])
        rows.clear()
        chances = draw_chart(Replay(Record.of(game)), Analyst(network, 0), 1).win_chances
        assert len(chances) == len(game.moves()) + 1
        work.append(sum(rows) / len(chances))
    assert work[1] < work[0]


@pytest.mark.parametrize(
    "house", [{"dice_deck": 36}, {"friendly_robber": 2}, {"board": "small", "players": 2}]
)
def test_a_torch_network_analyses_a_game_under_house_rules(house):
    game = Game(seed=0, offers_per_turn=0, **house)
    while game.turns < 2:
        game.play(game.legal_moves()[-1])
    found = analyse(Record.of(game), Idle(), effort=0.02)
    assert np.array(found.win_chances) == pytest.approx(1 / game.players)
    assert len(found.win_chances) == len(game.moves()) + 1
    assert not any(seat.mistakes for seat in found.seats)


def test_an_overlong_game_keeps_its_set_up_and_drops_its_haggling_first():
    replay = Replay(SAMPLE)
    kept = _free_choices(replay, 40)
    assert (len(kept), kept[:16]) == (40, list(range(16)))
    assert not any(SAMPLE.moves[index].startswith(("offer", "decline")) for index in kept)
    assert 18 in _free_choices(replay, 1500)  # the first offer


def test_one_move_of_a_record_is_analysed_with_the_move_that_was_played(capsys):
    arguments = ["analyse", str(SAMPLES / "record-v1.katan"), "--effort", "0.02", "--move"]
    assert main([*arguments, "17"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "Seat 1 to move"
    assert [line[:10] for line in lines if line.endswith("(played)")] == ["road 28-33"]
    assert main([*arguments, str(len(SAMPLE.moves))]) == 2
    assert "the game is over" in capsys.readouterr().err


def test_an_offer_that_a_network_composes_card_by_card_is_one_move():
    game = game_with({"hand": {"wool": 1, "ore": 1}})
    names = {game.move_name(action): action for action in range(374)}
    give, *rest = (names[move] for move in ("give wool", "give ore", "ask brick", "propose"))
    script = iter(rest)

    class Composer:
        events_length = 0

        def analyse(self, observation):
            return Analysis(np.eye(374)[give], None)

        def act(self, observation):
            return next(script)

    assert move_probabilities(Composer(), game) == {"offer 1 wool + 1 ore for 1 brick": 1}


def test_what_cannot_be_analysed_is_refused_with_the_reason():
    for arguments, keywords, reason in (
        ((SAMPLE, own_code.Small()), {}, "Small cannot analyse: it estimates its own reward"),
        ((SAMPLE, "greedy"), {}, "not a network"),
        ((replace(SAMPLE, moves=()),), {"move": 1}, "move must be from 0 to 0"),
        ((SAMPLE,), {"effort": 0}, "effort must be"),
        ((7,), {}, "expected a game"),
    ):
        with pytest.raises(KatanError, match=reason):
            analyse(*arguments, **keywords)
