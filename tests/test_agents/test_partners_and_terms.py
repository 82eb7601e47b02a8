"""Agents, contests and runs under partners, other prices and other decks."""

import numpy as np
import pytest
import torch
from helpers import CITY, SETTLEMENT, TINY, game_with, katan_json, logged, played_game, trail
from torch import nn

import katan_agents
from katan_agents import TrainConfig, evaluate, held_out_rules, tournament
from katan_agents.lookahead.playouts import Lookahead
from katan_agents.networks.checkpoint import read_checkpoint, write_tensors
from katan_agents.networks.features import Features
from katan_agents.nn import Network, Scorer
from katan_agents.training.config_file import read_settings
from katan_agents.training.curriculum import Dealer, draw_tables
from katan_agents.training.pool import count_pairings
from katan_env import Game, KatanError, Record, actions
from katan_env.internal.games import states_of
from katan_env.observation import HOUSE_SIZE, House

SHORT = {"points_to_win": 4, "offers_per_turn": 0, "partners": True}
RANGES = {
    "costs": "city: 1-3 grain + 1-4 ore, road: 0-1 brick + 0-1 wool",
    "card_deck": "5-20 knight",
}


def move_of(agent, game):
    return game.move_name(katan_agents.load(agent, 0).act(game.observe(game.actor)))


def sure_win(game):
    lookahead = Lookahead(katan_agents.load("champion-2"), finds_wins=True)
    (action,) = lookahead.winning_actions(states_of(game))
    return game.move_name(action) if action >= 0 else None


def test_greedy_and_sure_wins_trade_towards_the_games_own_price():
    player = {"settlements": [12, 30], "hand": {"ore": 4, "wool": 1}}
    game = game_with(player, costs={"city": {"wool": 2}}, points_to_win=3, offers_per_turn=0)
    assert move_of("greedy", game) == sure_win(game) == "bank ore wool"
    assert sure_win(game_with(player, points_to_win=3)) is None


def test_no_sure_win_rests_on_an_award_that_is_off():
    player = {"settlements": [12], "cards": {"knight": 1}, "knights": 2}
    assert sure_win(game_with(player, points_to_win=3)) == "knight"
    assert sure_win(game_with(player, points_to_win=3, no_largest_army=True)) is None


def test_a_cut_that_hands_a_partner_the_road_is_a_sure_win():
    own = {"roads": ["13-18", "8-13"], "hand": SETTLEMENT}
    rival = {"roads": trail(7, 12, 17, 23, 18, 24, 19)}
    partner = {"settlements": [50], "roads": trail(38, 43, 47, 51, 48, 52)}
    keys = {"rules": "katan", "longest_road": 1, "points_to_win": 3}
    assert sure_win(game_with(own, rival, partner, partners=True, **keys)) == "settlement 18"
    assert sure_win(game_with(own, rival, partner, **keys)) is None


@pytest.mark.parametrize("agent", ["greedy", "champion-2"])
def test_an_agent_robs_a_rival_before_its_partner(agent):
    rival = {"settlements": [30], "hand": {"ore": 1}}
    partner = {"cities": [3, 14, 44], "hand": {"ore": 5}}
    for has_partners in (False, True):
        game = game_with({}, rival, partner, phase="robber", partners=has_partners)
        game.play(move_of(agent, game))
        assert game.legal_moves() == [f"steal {1 if has_partners else 2}"]


def test_features_use_the_games_own_prices_and_deck():
    def features(**terms):
        seen = game_with({"settlements": [12], "hand": {"ore": 2}}, **terms).observe(0)
        return Features(*(torch.tensor(each[None]) for each in seen.values()))

    plain, other = features(), features(costs="city: 2 ore", card_deck="0 knight")
    assert (plain["seat_hand_short"][0, 2], other["seat_hand_short"][0, 2]) == (1.5, 0)
    assert other["table_deck_odds"][0, 1] < -2 < plain["table_deck_odds"][0, 1]


def test_the_compiled_scorer_reads_cheaper_prices_as_torch_does():
    network = Scorer(width=64, head_width=32)
    nn.init.normal_(network.house_input.weight, generator=torch.Generator().manual_seed(0))
    game = played_game(0, moves=60, costs="city: ore", card_deck="1 knight", partners=True)
    seen = game.observe(game.actor)
    given = {key: torch.tensor(each[None]) for key, each in seen.items()}
    output = network(given["observation"], given["action_mask"] > 0, house=given["house"])
    chances = output.win_logits.softmax(1)[0].detach().numpy()
    found = katan_agents.load(network).analyse(seen).win_chances
    np.testing.assert_allclose(found, chances + np.roll(chances, 2), atol=1e-4)
    network.worth = network.worth._replace(bonus=0)
    value = network(given["observation"], given["action_mask"] > 0, house=given["house"]).values
    assert value.item() == pytest.approx(found[0], abs=1e-4)


def test_search_and_analysis_count_a_partners_win_as_ones_own():
    partner = {"settlements": [12, 30], "hand": CITY}
    game = game_with(
        {"hand": {"wool": 4}}, {}, partner, points_to_win=3, partners=True, no_robber=True
    )
    found = katan_agents.load("search:champion-2", 0).analyse(game.observe(0))
    assert found.win_chances.tolist() == [1, 0, 1, 0]
    assert katan_agents.analyse(game, effort=0.05).moves[0].win_chance == 1
    for move in ("end", "roll = 2", "end", "roll = 12", "city 12"):
        game.play(move)
    whole = katan_agents.analyse(Record.of(game), effort=0.05)
    assert (whole.winners, whole.win_chances[-1]) == ((0, 2), (1, 0, 1, 0))
    assert str(whole).startswith("Seats 0 and 2 won.")
    assert whole.seats[0].luck == whole.seats[2].luck


def test_a_contest_seats_an_agent_opposite_its_copy_and_plays_no_game_twice():
    report = evaluate("greedy", "random", 16, **SHORT)
    agents, won = (np.reshape(report.results[key], (-1, 4)) for key in ("agent", "won"))
    assert (agents[:, :2] == agents[:, 2:]).all()
    assert (won[:, :2] == won[:, 2:]).all()
    assert len({*zip(report.results["seed"][::4], agents[:, 0], strict=True)}) == 16
    assert len(set(report.results["board"])) == 8
    assert (report.even, report.agents[0].win_rate + report.agents[1].win_rate) == (0.5, 1)
    assert "50% is even" in str(report)


def test_a_named_partner_sits_opposite(capsys):
    report = katan_json(
        capsys,
        *("evaluate", "--partners", "random", "--partner", "greedy", "--against", "random"),
        *(
            "--games",
            8,
            "--points-to-win",
            4,
            "--processes",
            1,
            "--no-robber",
            "--no-largest-army=false",
        ),
        *("--costs", "city: 2 ore", "--card-deck", "knight=5,monopoly=0"),
    )
    own, rivals, partner = report["agents"]
    assert (report["partner"], own["games"], rivals["games"]) == ("greedy", 8, 16)
    assert own["wins"] == partner["wins"] > 4
    options = report["options"]
    assert (options["costs"], options["no_robber"]) == ({"city": {"ore": 2}}, True)
    assert "no_largest_army" not in options
    with pytest.raises(KatanError, match="a partner needs a game with partners"):
        evaluate("greedy", partner="random", games=4)


def test_cross_play_rates_every_team():
    report = tournament(["greedy", "random"], 48, cross_play=True, **SHORT)
    table = report.cross_play
    assert table["greedy"]["random"] == table["random"]["greedy"]
    assert [team.games for team in (*table["greedy"].values(), table["random"]["random"])] == [
        32
    ] * 3
    assert table["greedy"]["greedy"].win_rate > table["greedy"]["random"].win_rate
    assert table["greedy"]["random"].win_rate > table["random"]["random"].win_rate
    assert "wins with partner" in str(report)
    assert "random" not in tournament(["greedy", "random"], 4, **SHORT).cross_play["greedy"]


def test_partners_in_the_pool_are_not_each_others_pairings():
    won = np.array([[1, 0, 1, 0]], bool)
    assert count_pairings(np.array([[0, 2, 1, 0]]), won, 1, 2).tolist() == [[0, 1], [1, 0]]


def test_tables_with_partners_seat_four():
    tables = draw_tables(TrainConfig(partners=(False, True), games=200), (), 1, 0)[0]
    assert {(it["players"], it["partners"]) for it in tables} == {
        (4, True),
        *((n, False) for n in (2, 3, 4)),
    }
    assert TrainConfig(partners=True).players == (4,)


def test_a_run_never_meets_the_rules_that_it_keeps_out():
    config = TrainConfig(**RANGES, held_out=0.5, games=1)
    dealer = Dealer(draw_tables(config, (), 1, 0)[0], {}, config.held_out)

    def house_of(game):
        return game.observe(0).get("house", np.zeros(1)).tobytes()

    met = {house_of(dealer.deal(0, seed)) for seed in range(300)}
    kept_out = {house_of(Game(**rules)) for rules in held_out_rules(config, 100)}
    assert (len(met) > 100, len(kept_out), met & kept_out) == (True, 100, set())
    as_tables = TrainConfig(
        costs={"city": {"ore": [1, 4], "grain": "1-3"}}, card_deck={"knight": 5}
    )
    assert (as_tables.costs, as_tables.card_deck) == (("city: 1-3 grain + 1-4 ore",), ("5 knight",))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"partners": True, "players": (4, 3)}, "partners needs 4 players, not 3"),
        ({"partners": (True, False), "board": "small"}, "partners needs 4"),
        ({"costs": "city: 3-1 ore"}, "from low to high"),
        ({"costs": "city: 0-0 ore"}, "give no game: costs makes a city free"),
        ({"costs": {"city": {}}}, "makes a city free"),
        ({"held_out": 0.2}, "held_out needs a range"),
        ({"points_to_win": (10, 21), "no_longest_road": (False, True)}, "from 3 to 20"),
        ({**RANGES, "positions": "endings"}, "can have no range"),
    ],
)
def test_a_curriculum_that_gives_no_game_is_refused(settings, cause):
    with pytest.raises(KatanError, match=cause):
        TrainConfig(**settings)


def test_a_run_of_partners_on_drawn_rules_is_judged_by_the_teams_wins(tmp_path):
    settings = {**TINY, **SHORT, **RANGES, "held_out": 0.2, "init": "champion-1", "evaluations": 1}
    settings |= {"width": None, "head_width": None, "evaluation_opponent": "random"}
    run = katan_agents.train(tmp_path / "run", config := TrainConfig(**settings), progress=False)
    assert float(logged(run)[-1]["eval/win_rate"]) == 1
    assert TrainConfig(**read_settings(run / "config.toml")).costs == config.costs
    assert held_out_rules(run, 3) == held_out_rules(config, 3)
    learned = katan_agents.load(run / "latest").network.house_input.weight.abs().sum(0)
    assert learned[House.PARTNERS] > 0 == learned[House.NO_ROBBER]


class Joining(Network):
    reads = ("house",)

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3 + HOUSE_SIZE + 40, actions.SIZE)

    def forward(self, observations, action_masks, house):
        inputs = torch.cat([observations[:, :3], house, observations[:, -40:]], 1)
        return (logits := self.layer(inputs.float())), logits[:, 0]


def test_weights_and_rows_from_the_narrower_house_mean_what_they_did(tmp_path):
    network, path = Joining(), tmp_path / "old.safetensors"
    network.layer.weight.data[:, 3 + 48 : 3 + HOUSE_SIZE] = 0
    katan_agents.save_network(network, path)
    tensors, info = read_checkpoint(path)
    narrow = np.delete(tensors["layer.weight"], range(3 + 48, 3 + HOUSE_SIZE), axis=1)
    write_tensors(path, info["format"], tensors | {"layer.weight": narrow}, info)
    agent = katan_agents.load(path)
    assert torch.equal(agent.network.layer.weight, network.layer.weight)
    seen = Game(seed=0, dice_deck=24).observe(Game(seed=0).actor)
    assert agent.act(seen | {"house": seen["house"][:48]}) == agent.act(seen)
