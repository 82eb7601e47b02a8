"""Agents under house rules: all play legally, and new networks can learn to use them."""

from functools import partial

import numpy as np
import pytest
import torch
from helpers import SAMPLES, SHORT_RUN, game_with, island, played_game

import katan_agents
from katan_agents.networks.board import BoardNetwork
from katan_agents.networks.checkpoint import read_checkpoint
from katan_agents.networks.features import Features
from katan_agents.nn import HouseInput, Network, Scorer
from katan_agents.training.luck import LUCK_SHAPE, measure_luck
from katan_env import Game, GameBatch, KatanError
from katan_env.internal.engine import copy_states
from katan_env.internal.games import arrays_of
from katan_env.observation import HOUSE_MARK, House

HOUSE = {"players": 2, "board": "small", "friendly_robber": 2, "dice_deck": 24}


def batch_of(**options):
    batch = GameBatch(12, seed=0, offers_per_turn=0, **options)
    for _ in range(60):
        batch.step(batch.random_actions())
    return batch


def tensors_of(batch):
    return torch.tensor(batch.observations), torch.tensor(batch.action_masks > 0)


@pytest.mark.parametrize(
    "name",
    [
        *("random", "haggler", "no-offers:champion", "champion-1"),
        *(SAMPLES / f"run-{run}" for run in ("v1", "v2-board", "v3-board")),
    ],
    ids=lambda name: getattr(name, "name", name),
)
def test_older_agents_play_legally_with_the_house_and_refuse_without(name):
    report = katan_agents.evaluate(name, "greedy", 2, points_to_win=5, max_turns=40, **HOUSE)
    assert report.games == 2
    batch, agent = batch_of(**HOUSE), katan_agents.load(name)
    batch.step(agent.act_batch(batch.observations, batch.action_masks, batch.house))
    with pytest.raises(KatanError, match=r"without (its|their) house"):
        agent.act_batch(batch.observations, batch.action_masks)


class First(katan_agents.Agent):
    def act(self, observation):
        return observation["action_mask"].argmax()


class Mute(katan_agents.TextAgent):
    def reply(self, prompt):
        raise AssertionError("it was shown a game without its house")


def test_no_way_to_ask_an_agent_lets_the_house_be_forgotten():
    batch = GameBatch([Game(2, seed=0), Game(seed=0, **HOUSE)])
    rows = batch.observations, batch.action_masks
    seen = {"observation": rows[0][1], "action_mask": rows[1][1]}
    champion, search = map(katan_agents.load, ("champion", "search"))
    calls = [
        *(partial(each.act_batch, *rows) for each in (First(), Mute(), search)),
        *(partial(each.analyse_batch, *rows) for each in (champion, search)),
        *(partial(call, seen) for call in (champion.act, champion.analyse, Mute().act)),
        partial(champion.act_batch, *rows, batch.house[::-1]),
        partial(champion.network, *tensors_of(batch)),
    ]
    for call in calls:
        with pytest.raises(KatanError, match=r"without (its|their) house"):
            call()


def without_mark(batch):
    observations = batch.observations.copy()
    observations[:, HOUSE_MARK] = 0
    return observations, batch.action_masks


def test_features_see_no_way_across_the_sea():
    player = {"settlements": [8], "roads": ["8-12"], "hand": {"brick": 1, "lumber": 1}}
    seen = game_with(player, seats=2, offers_per_turn=0, **island({4, 8, 9})).observe(0)
    seen["observation"][HOUSE_MARK] = 0
    *rows, house = (
        torch.tensor(seen[key][None]) for key in ("observation", "action_mask", "house")
    )
    knowing, blind = (Features(*rows, each)["action_road_room"].sum() for each in (house, None))
    assert knowing < blind


@pytest.mark.parametrize("name", ["champion-2", SAMPLES / "run-v3-board"], ids=["scorer", "board"])
def test_weights_from_before_house_rules_ignore_them_until_they_learn(name, tmp_path):
    batch, agent = batch_of(dice_deck=24), katan_agents.load(name)
    rows = without_mark(batch)
    before = agent.analyse_batch(*rows)
    assert agent.network.reads == ("house",)
    after = agent.analyse_batch(*rows, batch.house)
    assert after.probabilities == pytest.approx(before.probabilities)
    assert after.win_chances == pytest.approx(before.win_chances)

    config = katan_agents.TrainConfig(**SHORT_RUN, init=name, dice_deck=24, players=2)
    learned = katan_agents.load(katan_agents.train(tmp_path / "run", config, progress=False))
    knowing, blind = (learned.analyse_batch(*rows, each) for each in (batch.house, None))
    assert np.abs(knowing.win_chances - blind.win_chances).max() > 1e-5
    in_torch = learned.network(*tensors_of(batch), house=torch.tensor(batch.house)).win_logits
    assert knowing.win_chances == pytest.approx(in_torch.softmax(1).detach().numpy(), abs=1e-4)


def test_the_compiled_scorer_reads_the_house_as_torch_does():
    batch, agent = batch_of(**HOUSE), katan_agents.load("champion")
    rows = batch.observations, batch.action_masks, batch.house
    before = agent.analyse_batch(*rows).win_chances
    with torch.no_grad():
        agent.network.house_input.weight.normal_(0, 0.2, generator=torch.manual_seed(0))
        output = agent.network(*tensors_of(batch), house=torch.tensor(batch.house))
    after = agent.analyse_batch(*rows).win_chances
    assert np.abs(after - before).max() > 0.01
    assert after == pytest.approx(output.win_logits.softmax(1).numpy(), abs=1e-4)


class Reader(Network):
    def __init__(self):
        super().__init__()
        self.out = torch.nn.Linear(9, 375)

    def forward(self, observations, action_masks):
        out = self.out(observations[:, -9:].float())
        return out[:, :374], out[:, 374]


class HouseReader(Reader):
    reads = ("house",)

    def __init__(self):
        super().__init__()
        self.more, self.houses = HouseInput(374), []

    def forward(self, observations, action_masks, house):
        self.houses.append(house)
        logits, values = super().forward(observations, action_masks)
        return logits + self.more(house), values


def test_a_network_that_gains_a_house_input_opens_its_checkpoint(tmp_path, monkeypatch):
    katan_agents.save_network(Reader(), path := tmp_path / "old.safetensors")
    assert "more.weight" not in read_checkpoint(path).tensors
    monkeypatch.setitem(globals(), "Reader", type("Reader", (Changed,), {"__module__": __name__}))
    agent = katan_agents.load(path)
    assert not agent.network.more.weight.any()
    katan_agents.evaluate(agent, "random", 2, max_turns=2, **HOUSE)
    house = agent.network.houses[-1]
    assert (house.dtype, house[0, House.DICE_DECK]) == (torch.int8, 24)


Changed = HouseReader


@pytest.mark.parametrize("base", [Scorer, BoardNetwork])
def test_a_subclass_is_given_the_house_or_is_refused_where_there_is_one(base):
    class Older(base):
        def forward(self, observations, action_masks):
            return super().forward(observations, action_masks)

    class Newer(base):
        def forward(self, observations, action_masks, **more):
            return super().forward(observations, action_masks, **more)

    batch = batch_of(**HOUSE)
    with pytest.raises(KatanError, match=r"Older\.forward needs a parameter `house`"):
        Older()(*tensors_of(batch), house=torch.tensor(batch.house))
    assert Newer()(*tensors_of(batch), house=torch.tensor(batch.house)).values.shape == (12,)
    assert Older()(*tensors_of(batch_of())).values.shape == (12,)


def luck_of_rolls(game, games):
    batch = GameBatch([game] * games, seed=0, skip_forced=False)
    arrays, luck = arrays_of(batch), np.zeros((games, *LUCK_SHAPE), np.float32)
    before = copy_states(arrays.states)
    batch.step(batch.action_masks.argmax(axis=1))
    measure_luck(before, arrays.states, arrays.finals, luck)
    return arrays.states["dice"], luck[:, 0, 3]  # seat 0's grain


def test_luck_is_measured_by_the_odds_of_the_deck():
    left = [0, 0, 0, 1, 0, 0, 3, 0, 0, 0, 0]
    game = game_with({"cities": [0]}, phase="roll", dice_deck=36, dice_left=left)  # on grain 8
    dice, luck = luck_of_rolls(game, 40)
    assert set(dice) == {5, 8}
    assert luck == pytest.approx(2 * ((dice == 8) - 3 / 4))


def test_search_and_analysis_know_what_the_deck_must_roll():
    """The rival builds its last city on an 8, or on nothing else: only the deck says which."""
    rival = {"cities": [21, 26, 47], "settlements": [0], "hand": {"grain": 1, "ore": 3}}
    players = {"settlements": [53, 2], "hand": {"wool": 4}}, rival
    chances = []
    for total in (8, 12):
        left = [int(each == total) for each in range(2, 13)]
        keys = {"points_to_win": 8, "offers_per_turn": 0, "dice_deck": 36, "dice_left": left}
        game = game_with(*players, seats=2, **keys)
        search = katan_agents.load("search:champion", seed=0, simulations=18)
        chances.append(search.analyse(game.observe(0)).win_chances[0])
        chances.append(katan_agents.analyse(game, effort=0.05).moves[0].win_chance)
    assert chances[:2] == [0, 0]
    assert min(chances[2:]) > 0


def test_a_text_agent_is_told_the_rules_and_the_deck():
    prompts = []

    class Listener(katan_agents.TextAgent):
        def reply(self, prompt):
            prompts.append(prompt)
            return "Move: " + prompt.splitlines()[-1]

    game = played_game(0, moves=30, offers_per_turn=0, **HOUSE)
    report = katan_agents.evaluate(Listener(), "greedy", 1, max_turns=12, **HOUSE)
    assert report.games == 1
    assert all("after every 24 draws" in each and "hex 0:" not in each for each in prompts)
    assert len({each.partition("dice deck, each")[2].partition("\n")[0] for each in prompts}) > 1
    assert "Rolls left in the dice deck" in game.text(0)


@pytest.mark.parametrize("options", [{"dice_deck": 1}, {"board": island(range(1, 19))}])
def test_alphabeta_refuses_rules_that_it_does_not_know(options):
    from katan_agents.evaluation.alphabeta import check_game

    with pytest.raises(KatanError, match="alphabeta"):
        check_game(Game(**options))
