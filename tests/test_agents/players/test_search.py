"""Search with any network, and what it tells of its findings."""

import json
import pickle

import numpy as np
import own_code
import pytest
import torch
from helpers import game_with

import katan_agents
from katan_agents import load
from katan_agents.agent import as_batch
from katan_agents.lookahead.beliefs import Prior
from katan_agents.lookahead.races import AdaptiveRace
from katan_agents.networks.agent import Favourites
from katan_agents.nn import Network, Output
from katan_env import Game, GameBatch, KatanError, actions, observation

END = actions.ids(actions.Kind.END)[0]


class CountsPoints(Network):
    """It would rather end its turn, but knows that points are good."""

    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.tensor(1.0))

    def forward(self, observations, action_masks):
        points = observation.tensors(observations).players[..., observation.Player.PUBLIC_POINTS]
        logits = 3.0 * (torch.arange(actions.SIZE) == END) * action_masks
        return Output(logits, logits[:, 0], self.scale * points.float())


class Teachable(CountsPoints):
    """How much it likes to build is a weight."""

    def __init__(self):
        super().__init__()
        self.liking = torch.nn.Parameter(torch.tensor(1.0))

    def forward(self, observations, action_masks):
        output = super().forward(observations, action_masks)
        builds = [*actions.ids(actions.Kind.SETTLEMENT), *actions.ids(actions.Kind.CITY)]
        is_build = torch.isin(torch.arange(actions.SIZE), torch.tensor(builds))
        return output._replace(logits=output.logits + self.liking * is_build)


def search_with(network, folder, **settings):
    katan_agents.save_network(network, path := folder / "a.safetensors")
    return load(f"search:{path}", 0, **settings)


def decisions(games=6):
    batch = GameBatch(games, seed=0, offers_per_turn=1)
    for _ in range(300):
        batch.step(batch.random_actions())
    return batch.observations.copy(), batch.action_masks.copy()


def can_build_a_city():
    player = {"settlements": [21], "hand": {"ore": 3, "grain": 2}}
    return game_with(player, {"settlements": [44]}, offers_per_turn=0)


def test_a_torch_network_is_overruled_by_its_own_forecast(tmp_path):
    game, search = can_build_a_city(), search_with(CountsPoints(), tmp_path, simulations=18)
    seen = game.observe(0)
    assert load(CountsPoints()).act(seen) == END
    assert game.move_name(search.act(seen)) == "city 21"
    found = search.analyse(seen)
    for action, points in ((search.act(seen), [2, 1, 0, 0]), (END, [1, 1, 0, 0])):
        chance = np.exp(points[0]) / np.exp(points).sum()
        assert found.action_values[action] == pytest.approx(chance)
    with torch.no_grad():
        search.network.scale.neg_()
    assert search.act(seen) == END


def test_the_lines_of_many_decisions_go_to_torch_together(tmp_path):
    search, sizes = search_with(CountsPoints(), tmp_path, simulations=60), []
    search.network.register_forward_hook(lambda _, given, __: sizes.append(len(given[0])))
    seen, masks = decisions(12)
    assert masks[np.arange(12), search.act_batch(seen, masks)].all()
    assert max(sizes) > 3 * 60


@pytest.mark.parametrize("name", ["search", "search:champion-1"])
def test_an_analysis_is_what_the_search_finds(name):
    (seen, masks), search = decisions(), load(name, 0, simulations=36)
    found = search.analyse_batch(seen, masks)
    likeliest, played = found.probabilities.argmax(axis=1), search.act_batch(seen, masks)
    is_a_sum = np.isin(likeliest, actions.ids(actions.Kind.GIVE))  # of offers that begin alike
    assert (likeliest == played)[~is_a_sum].all()
    is_tried = ~np.isnan(found.action_values)
    assert (is_tried <= masks).all()
    assert set(is_tried.sum(axis=1)) <= set(range(1, 9))
    assert is_tried.sum() > len(seen)
    assert found.probabilities.sum(axis=1, where=masks > 0) == pytest.approx(1)
    assert found.win_chances.sum(axis=1) == pytest.approx(1)
    chosen = found.action_values[np.arange(len(seen)), played]
    is_whole = ~np.isin(played, actions.ids(actions.Kind.GIVE))
    assert chosen[is_whole] == pytest.approx(found.win_chances[is_whole, 0], abs=1e-6)


def test_an_analysis_has_action_values_only_from_a_search():
    seen = Game(seed=0, players=3)
    seen = seen.observe(seen.actor)
    for name, has_values in (("champion", False), ("search(simulations=18)", True)):
        found = pickle.loads(pickle.dumps(load(name, 0).analyse(seen)))
        assert (found.probabilities.shape, found.win_chances.shape) == ((actions.SIZE,), (3,))
        assert (found.action_values is not None) == has_values


@pytest.mark.parametrize("name", ["champion-1", "champion-2"])
def test_a_searchs_policy_is_soft_and_leaves_untried_moves_as_the_network_has_them(name):
    seen, masks = decisions(12)
    prior = load(name).analyse_batch(seen, masks).probabilities
    found = load(f"search:{name}", 0, simulations=18).analyse_batch(seen, masks)
    is_tried = ~np.isnan(found.action_values)
    assert (found.probabilities[prior > 0] > 0).all()
    assert found.probabilities[is_tried].min() > 1e-6
    is_left = ~is_tried & (prior > 1e-30)
    assert is_left.any()
    assert found.probabilities[is_left] == pytest.approx(prior[is_left], rel=1e-3, abs=0)


def test_more_simulations_make_a_yardsticks_policy_surer():
    few, many = (
        load("search:champion-2", 0, simulations=count).analyse_batch(*decisions(12)).probabilities
        for count in (18, 240)
    )
    assert few.max(axis=1).mean() + 0.03 < many.max(axis=1).mean()


def race_of(gain, chance, simulations=64, logit=-0.5, seed=0):
    """Between two made-up moves, of which the network's second gains so much on average."""
    seen = load("champion").seen(*as_batch(can_build_a_city().observe(0)), None)
    chances = np.array([chance, 1 - chance, 0, 0])
    found = Favourites(np.array([[END], [0]]), np.array([0, logit]), chances, np.zeros(0))
    race, random = AdaptiveRace(seen, found, simulations, False), np.random.default_rng(seed)
    race.begin(np.zeros(1, np.uint64))
    playouts, swing = 0, Prior.at(seen, chances).swing
    while race.is_on and len(race.plans) > 1:
        _, _, plans, seeds = race.trial()
        results = np.full((len(plans), len(seeds), 4), chance)
        results[plans[:, 0] == 0] += random.normal(gain, swing, (len(seeds), 1))
        race.finish_stage(results)
        playouts += results[..., 0].size
    return race, playouts


def mean_playouts(*arguments, **settings):
    return np.mean([race_of(*arguments, **settings, seed=seed)[1] for seed in range(30)])


def test_simulations_go_where_the_moves_are_close_and_the_stakes_are_high():
    close = mean_playouts(0, 0.5)
    assert close > 3 * mean_playouts(0.1, 0.5) > 0
    assert close > 2 * mean_playouts(0, 0.005)
    assert close > 3 * mean_playouts(0, 0.5, simulations=8)
    assert mean_playouts(0, 0.5, simulations=4, logit=-30) == 0


def test_the_surer_a_gain_the_more_of_the_policy_it_takes():
    races = [race_of(gain, 0.5)[0] for gain in (-0.03, 0.01, 0.05)]
    shares = [race.improved_policy()[0] for race in races]
    assert 1e-6 < shares[0] < 0.2 < 0.5 < shares[1] < shares[2] < 1 - 1e-6
    assert [race.action(0, None) for race in races] == [END, 0, 0]


def test_offers_do_not_crowd_out_the_other_moves():
    offers = actions.ids(actions.Kind.OFFER)[:20]
    plans, logits = np.array([*offers, END])[:, None], np.linspace(0, -0.5, 21)
    seen = load("champion").seen(*as_batch(can_build_a_city().observe(0)), None)
    found = Favourites(plans, logits, np.array([0.5, 0.5, 0, 0]), np.zeros(0))
    assert AdaptiveRace(seen, found, 64, False).plans[:, 0].tolist() == [*offers[:4], END]


def test_the_smallest_search_plays_a_game_with_trade():
    report = katan_agents.evaluate("search(simulations=1)", "greedy", 1, points_to_win=5)
    assert (report.truncated, report.agents[0].offers > 0) == (0, True)


def test_a_search_with_a_temperature_draws_among_the_moves_that_it_tried(tmp_path):
    search = search_with(CountsPoints(), tmp_path, simulations=18, temperature=1e5)
    seen = can_build_a_city().observe(0)
    rows = (np.repeat(seen[key][None], 20, axis=0) for key in ("observation", "action_mask"))
    assert set(search.act_batch(*rows)) == set(np.flatnonzero(seen["action_mask"]))


def test_lines_start_from_the_seats_memory_and_from_its_rivals_empty_ones(tmp_path):
    search, calls = search_with(own_code.Forecasting(), tmp_path, simulations=18), []
    search.network.register_forward_hook(
        lambda _, __, named, output: calls.append((named["memory"], output.memory)),
        with_kwargs=True,
    )
    game = Game(seed=0, players=2)
    seen, player = game.observe(game.actor), search.new_game()
    with pytest.raises(KatanError, match="has a memory"):
        search.act(seen)
    game.step(player.act(seen))
    (at_first, remembered), (own_road, _), (rivals_first, _) = calls[:3]
    assert remembered.any()
    assert (own_road == remembered).all()
    assert not at_first.any()
    assert not rivals_first.any()
    calls.clear()
    player.act(game.observe(game.actor))
    assert calls[0][0].equal(remembered)


def test_a_search_with_a_memory_plays_a_contest(tmp_path):
    search = search_with(own_code.Forecasting(), tmp_path, simulations=18)
    settings = {"players": 2, "offers_per_turn": 0, "max_turns": 2}
    assert katan_agents.evaluate(search, games=2, **settings).truncated == 2


def test_a_mask_that_allows_too_much_cannot_lead_a_search_out_of_the_rules(tmp_path):
    seen = can_build_a_city().observe(0)
    seen["action_mask"][free_city := actions.ids(actions.Kind.CITY)[0]] = 1
    found = search_with(CountsPoints(), tmp_path, simulations=18).analyse(seen)
    assert found.action_values[free_city] == 0


def test_what_cannot_search_is_refused_with_the_reason(tmp_path):
    with pytest.raises(KatanError, match="win_logits"):
        search_with(own_code.Small(), tmp_path)
    with pytest.raises(KatanError, match="simulations must be from 18"):
        load("search:champion-2", simulations=3)
    with pytest.raises(KatanError, match="simulations must be from 1 "):
        load("search", simulations=0)
    with pytest.raises(KatanError, match="not a network"):
        load("search:greedy")


def test_a_search_teaches_a_network_what_it_finds(tmp_path):
    katan_agents.save_network(Teachable(), start := tmp_path / "start.safetensors")
    (position := tmp_path / "city.json").write_text(json.dumps(can_build_a_city().position()))
    config = katan_agents.TrainConfig(
        **{"algorithm": "distill", "teacher": f"search:{start}(simulations=18)", "init": start},
        **{"positions": position, "steps": 1, "games": 8, "rollout_steps": 8, "minibatch": 8},
        **{"learning_rate": 0.1, "learning_rate_schedule": "constant", "teacher_temperature": 1},
        **{"value_weight": 0, "evaluations": 0, "threads": 1},
    )
    taught = katan_agents.train(tmp_path / "run", config, progress=False)
    seen = can_build_a_city().observe(0)
    before, after = (load(each).analyse(seen).probabilities[END] for each in (start, taught))
    assert after < before - 0.02


def peeking_race(gaps, simulations=64):
    """After its first stage, in which the network's second move gained these in turn."""
    seen = load("champion").seen(*as_batch(can_build_a_city().observe(0)), None)
    found = Favourites(np.array([[END], [0]]), np.array([0, -1]), np.full(4, 0.25), np.zeros(0))
    race = AdaptiveRace(seen, found, simulations, peeks=True)
    race.begin(np.zeros(1, np.uint64))
    assert race.rounds == 0
    results = np.full((2, len(race.trial().seeds), 4), 0.25)
    results[1, :, 0] += np.resize(gaps, results.shape[1])
    race.finish_stage(results)
    return race


def test_the_rest_of_the_turn_settles_clear_gains_and_moves_that_come_to_the_same():
    for gap, action in ((0.3, 0), (-0.3, END), (0, END)):
        race = peeking_race([gap])
        assert (race.is_on, race.action(0, None)) == (False, action)
    race = peeking_race([0.002])
    assert (race.is_on, race.rounds) == (True, 1)


def test_a_gain_that_rests_on_luck_counts_for_less_than_a_sure_one():
    sure, lucky = (peeking_race(gaps, 1).logits() for gaps in ([0.02], [0.22, -0.18]))
    assert sure[1] - sure[0] > max(lucky[1] - lucky[0], 0)


def test_worlds_that_look_alike_cost_one_call_of_the_network(tmp_path):
    search, sizes = search_with(CountsPoints(), tmp_path, simulations=400), []
    search.network.register_forward_hook(lambda _, given, __: sizes.append(len(given[0])))
    game = Game(seed=0, players=2)
    search.act(game.observe(game.actor))
    assert sizes[:2] == [1, 8]  # the decision, and then the road after each settlement
    assert max(sizes) > 8


def test_the_search_finishes_a_win_that_takes_several_moves():
    player = {"cities": [21, 26, 47], "settlements": [0], "hand": {"wool": 8, "ore": 3}}
    game = game_with(player, {"settlements": [53]}, points_to_win=8, offers_per_turn=0)
    found = load("search", 0, simulations=1).analyse(game.observe(0))
    assert game.move_name(found.probabilities.argmax()).startswith("bank")
    assert found.win_chances[0] == 1
