"""What a user's network may have: a memory, a critic, losses, win chances and our features."""

import sys
from collections import Counter

import numpy as np
import own_code
import pytest
import torch
from helpers import ROOT, SHORT_RUN, logged
from own_code import Small
from rollouts import collect, fresh, make_worker, play
from torch import nn

import katan_agents
from katan_agents import TrainConfig
from katan_agents.networks.board import BoardNetwork
from katan_agents.networks.board_1 import FirstBoardNetwork
from katan_agents.networks.checkpoint import read_checkpoint
from katan_agents.networks.features import Features
from katan_agents.networks.modules import has_compiled_twin
from katan_agents.nn import FEATURES, Network, Output, Scorer
from katan_env import Game, GameBatch, KatanError, actions, observation
from katan_env.observation import Own, Player, Turn

sys.path.append(str(ROOT / "examples/networks"))
from guess_cards import Guessing
from memory import Remembering
from privileged_critic import AllSeeing
from unchanged import InTorch


def train(folder, network, **settings):
    config = TrainConfig(**SHORT_RUN | settings, network=network)
    return katan_agents.train(folder, config, progress=False)


def tensors_of(batch):
    return torch.tensor(batch.observations), torch.tensor(batch.action_masks > 0)


def midgame(games=32):
    batch, champion = GameBatch(games, seed=0), katan_agents.load("champion")
    for _ in range(100):
        batch.step(champion.act_batch(batch.observations, batch.action_masks))
    return batch


# Memory.


class Counting(Small):
    """Its memory counts the seat's decisions, and its value shows that count."""

    memory_size = 1

    def forward(self, observations, action_masks, memory):
        logits, _ = super().forward(observations, action_masks)
        return Output(logits, memory[:, 0], memory=memory + 1)


def test_each_seat_has_a_memory_that_outlasts_a_rollout_and_is_empty_in_a_new_game():
    table = {"points_to_win": 3, "offers_per_turn": 0, "players": (2, 3, 4), "rollout_steps": 16}
    worker, counts, ended = make_worker([fresh(Counting)], 4, **table), Counter(), 0
    for _ in range(20):
        _, summary, (samples,) = played = play(worker)
        for episode, value in zip(played.rollout.episodes, played.rollout.values, strict=True):
            assert value == counts[episode]
            counts[episode] += 1
        ended += summary.dones.sum()
        remembered = samples.decisions.columns["memory"][samples.sequences, 0]
        assert (np.diff(remembered)[samples.weights[:, 1:] > 0] == 1).all()  # one seat's, in order
        assert np.count_nonzero(samples.weights) == summary.played[0]
    assert ended > 3
    assert max(counts.values()) > 16


def parity_of(hexes):
    return hexes[:, 0, observation.Hex.NUMBER] % 2 == 0


class Glimpsing(Network):
    """It sees the first hex's number only at its first decision, and its memory is learned."""

    memory_size = 8

    def __init__(self, remembers=True):
        super().__init__()
        self.write, self.head, self.remembers = nn.Linear(1, 8), nn.Linear(8, 2), remembers
        nn.init.zeros_(self.write.weight)  # so only a gradient from later decisions can open it
        self.is_even = nn.Buffer(torch.arange(actions.SIZE) % 2 == 0, persistent=False)

    def forward(self, observations, action_masks, memory):
        seen = observation.tensors(observations)
        is_first = (seen.turn[:, Turn.PLACEMENTS] < 2) & (seen.turn[:, Turn.PHASE] == 1)
        glimpse = self.write(2 * parity_of(seen.hexes).float()[:, None] - 1)
        leaning, value = self.head(memory * self.remembers).unbind(1)
        memory = torch.where(is_first[:, None], glimpse, memory)
        return Output(leaning[:, None] * self.is_even, value, memory=memory)


@pytest.mark.slow
@pytest.mark.parametrize("remembers", [True, False])
def test_a_network_learns_what_only_its_memory_can_tell_it(tmp_path, monkeypatch, remembers):
    batches = []
    begin = GameBatch.__init__

    def short_games(self, *arguments, **settings):
        begin(self, *arguments, **settings | {"max_decisions": 8, "reward": reward})
        batches.append(self)
        reward.wanted = parity_of(observation.tensors(self.observations).hexes)

    def reward(step):
        is_right = (step.actions % 2 == 0) == reward.wanted
        reward.wanted = parity_of(observation.tensors(batches[-1].observations).hexes)
        return np.eye(step.rewards.shape[1])[step.actors] * is_right[:, None]

    monkeypatch.setattr(GameBatch, "__init__", short_games)
    sizes = {"steps": 8000, "games": 32, "rollout_steps": 16, "learning_rate": 0.05, "gamma": 0.0}
    arguments = {"network_args": {"remembers": remembers}, "reward": own_code.cards_pay}
    agent = katan_agents.load(train(tmp_path, Glimpsing, players=2, **sizes, **arguments))
    right = []
    for seed in range(40):
        game, player = Game(2, seed=seed), agent.new_game()
        seat = game.actor
        game.step(player.act(game.observe(seat)))
        while (game.actor, game.phase) != (seat, "setup"):
            game.play(game.legal_moves()[0])
        seen = game.observe(seat)
        wanted = parity_of(observation.tensors(seen["observation"][None]).hexes)[0]
        right.append((player.act(seen) % 2 == 0) == wanted)
    assert np.mean(right) > 0.95 if remembers else np.mean(right) < 0.7


@pytest.mark.slow
def test_a_network_with_a_memory_trains_beside_itself_in_the_pool_and_is_rated(tmp_path):
    first = train(tmp_path / "a", own_code.Recalling, steps=1)
    pool = {"pool_share": 0.5, "pool_every": 1, "opponents": first, "points_to_win": 3}
    rating = {"evaluations": 1, "evaluation_opponent": first, "steps": 1000, "offers_per_turn": 0}
    assert logged(train(tmp_path / "b", own_code.Recalling, **pool, **rating))[-1]["eval/win_rate"]


def test_a_player_remembers_its_choices_but_no_forced_move_and_no_analysis(tmp_path):
    katan_agents.save_network(Counting(), path := tmp_path / "counting.safetensors")
    agent, game = katan_agents.load(path), Game(seed=0)
    seen, player = game.observe(game.actor), agent.new_game()
    with pytest.raises(KatanError, match="new_game"):
        agent.act(seen)
    player.act(seen), player.analyse(seen), player.act(seen)
    player.act(seen | {"action_mask": np.eye(actions.SIZE)[0]})
    assert (player._memory.item(), agent.new_game()._memory.item()) == (2, 0)


# The truth, a critic and losses.


def test_the_truth_is_every_seats_cards_clockwise_from_the_decider():
    games = [Game(players, seed=players, offers_per_turn=0) for players in (2, 3, 4)]
    batch, champion, most_cards = GameBatch(games), katan_agents.load("champion"), 0
    for _ in range(150):
        batch.step(champion.act_batch(batch.observations, batch.action_masks))
        truth = batch.truth()
        for index, game in enumerate(map(batch.game, range(3))):
            seats = [(game.actor + step) % game.players for step in range(game.players)]
            for found, read in zip(truth, (game.hand, game.cards), strict=True):
                wanted = [list(read(seat).values()) for seat in seats]
                assert found[index].tolist() == wanted + [[0] * 5] * (4 - game.players)
        most_cards = max(most_cards, truth.cards[:, 1:].max())
    assert most_cards


class Checking(Small):
    """Its loss is 0 only if each decision comes with its own truth."""

    def forward(self, observations, action_masks):
        return Output(*super().forward(observations, action_masks), hidden=observations)

    def critic(self, output, truth):
        return 0 * output.values + truth.hands[:, 1].sum(dim=1)

    def losses(self, output, truth):
        seen = observation.tensors(output.hidden)
        own = (seen.own[:, Own.HAND.span] - truth.hands[:, 0]).abs().sum(dim=1)
        sizes = (seen.players[..., Player.HAND_SIZE] - truth.hands.sum(dim=2)).abs().sum(dim=1)
        return {"errors": own + sizes, "rivals": truth.hands[:, 1:].sum(dim=(1, 2))}


def test_the_critic_and_the_losses_get_each_decisions_truth_and_each_loss_is_logged(tmp_path):
    rows = logged(train(tmp_path, Checking, steps=1000))
    assert {float(row["train/errors"]) for row in rows} == {0}
    assert float(rows[-1]["train/rivals"]) > 3
    rollout = collect([fresh(Checking)], 4).rollout
    sizes = observation.tensors(rollout.observations).players[:, 1, Player.HAND_SIZE]
    assert rollout.values.tolist() == sizes.tolist()  # the critic's


def test_a_loss_of_a_scorer_is_learned_and_it_still_plays_without_torch(tmp_path):
    sizes = {"width": 64, "head_width": 32, "network_args": {"weight": 1.0}}
    rows = logged(run := train(tmp_path, Guessing, steps=6000, **sizes))
    assert read_checkpoint(run).tensors["guess.weight"].any()
    assert float(rows[-1]["train/hands"]) > 0
    assert katan_agents.load(f"search:{run}").network.guess.out_features == 30


def test_win_chances_are_trained_and_given_for_the_seats_that_are_there(tmp_path):
    sizes = {"network_args": {"corner_width": 4, "width": 16}, "points_to_win": 3, "steps": 1500}
    run = train(tmp_path, "board", **sizes)
    first = read_checkpoint(min(run.glob("checkpoints/*.safetensors"))).tensors
    wins = [each["seat_head.score.weight"][0] for each in (first, read_checkpoint(run).tensors)]
    assert np.abs(wins[0] - wins[1]).max() > 1e-3
    game = Game(3, seed=0)
    chances = katan_agents.load(run).analyse(game.observe(game.actor)).win_chances
    assert (len(chances), chances.sum()) == (3, pytest.approx(1))


# The champion as a start.


@pytest.mark.parametrize("kind", [Remembering, AllSeeing, Guessing])
def test_a_subclass_starts_from_the_champion_and_chooses_as_it_does(tmp_path, capsys, kind):
    run = train(tmp_path, kind, init="champion", steps=1, rollout_steps=16)
    own = sorted(kind().state_dict().keys() - Scorer().state_dict().keys())
    assert f"fresh: {', '.join(own)}" in capsys.readouterr().err
    network = katan_agents.load(min(run.glob("checkpoints/*.safetensors"))).network
    batch, champion, same = GameBatch(16, seed=0), katan_agents.load("champion"), []
    for _ in range(250 if kind is Remembering else 10):
        found = champion.analyse_batch(batch.observations, batch.action_masks)
        moves = found.probabilities.argmax(axis=1)
        with torch.no_grad():
            same.append(network(*tensors_of(batch)).logits.argmax(dim=1).numpy() == moves)
        batch.step(moves)
    assert np.mean(same) >= 0.99


def test_a_scorer_takes_the_sizes_that_it_was_not_given_from_the_champions_weights(tmp_path):
    champion, inputs = katan_agents.load("champion").network, tensors_of(midgame())
    (own := InTorch(champion.width)).load_state_dict(champion.state_dict())
    katan_agents.save_network(own, path := tmp_path / "own.safetensors")
    for network in (own, katan_agents.load(path).network):
        assert network.shape == champion.shape
        assert torch.equal(network(*inputs).logits, champion(*inputs).logits)
    for misfit in (InTorch(champion.width, features_version=2), InTorch()):
        with pytest.raises(RuntimeError, match="size mismatch"):
            misfit.load_state_dict(champion.state_dict())


def test_the_control_is_a_plain_scorer_that_plays_in_torch():
    plain, control, inputs = Scorer(64, 32), InTorch(64, 32), tensors_of(midgame())
    control.load_state_dict(plain.state_dict())
    assert torch.equal(control(*inputs).logits, plain(*inputs).logits)
    assert (has_compiled_twin(plain), has_compiled_twin(control)) == (True, False)


@pytest.mark.parametrize("name", ["champion-1", "champion-2"])
def test_a_champions_module_gives_its_opinions_and_the_agent_follows_its_weights(tmp_path, name):
    agent, batch = katan_agents.load(name), midgame()
    found = agent.analyse_batch(batch.observations, batch.action_masks)
    with torch.no_grad():
        output = agent.network(*tensors_of(batch))
        np.testing.assert_allclose(output.logits.softmax(dim=1), found.probabilities, atol=0.02)
        np.testing.assert_allclose(output.win_logits.softmax(dim=1), found.win_chances, atol=1e-4)
        agent.network.outcome.weight.zero_()
    katan_agents.save_network(agent.network, path := tmp_path / "even.safetensors")
    for each in (agent, katan_agents.load(path)):
        found = each.analyse_batch(batch.observations, batch.action_masks)
        assert found.win_chances == pytest.approx(0.25)


def test_a_subclass_that_adds_nothing_trains_as_the_default_does(tmp_path):
    def run(network):
        config = TrainConfig(network=network, steps=1, threads=1, evaluations=0, games=4)
        return read_checkpoint(
            katan_agents.train(tmp_path / str(id(network)), config, progress=False)
        )

    default, same, in_torch = map(run, ("", own_code.Same, InTorch))
    assert default.info["sha256"] == same.info["sha256"]
    assert in_torch.tensors["seat.weight"].shape == default.tensors["seat.weight"].shape
    for name in ("rollout_steps", "minibatch", "keep_share"):
        assert in_torch.info["config"][name] == default.info["config"][name]
    assert Scorer().width == len(default.tensors["seat.weight"])


class WithoutSizes(Scorer):
    def __init__(self):
        super().__init__()
        self.teacher = katan_agents.load("champion-1").network.requires_grad_(False)


def test_a_subclass_may_load_another_network_and_takes_the_sizes_of_its_start(tmp_path):
    network = katan_agents.load(train(tmp_path, WithoutSizes, init="champion", steps=1)).network
    assert (network.width, network.teacher.shape.features_version) == (192, 1)


class Houseless(Scorer):
    def forward(self, observations, action_masks):
        return super().forward(observations, action_masks)


class Forgetful(BoardNetwork):
    def forward(self, observations, action_masks, house):
        return super().forward(observations, action_masks)


@pytest.mark.parametrize("kind", [Houseless, Forgetful])
def test_a_forward_that_drops_the_house_plays_only_plain_games(tmp_path, kind):
    agent, contest = katan_agents.load(kind()), {"games": 2, "max_turns": 1, "players": 2}
    assert katan_agents.evaluate(agent, **contest).games == 2
    with pytest.raises(KatanError, match="`house`"):
        katan_agents.evaluate(agent, **contest, board="small")
    with pytest.raises(KatanError, match="`house`"):
        train(tmp_path / "run", kind, friendly_robber=(0, 2))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("kind", [Scorer, BoardNetwork, lambda: Reading()])
def test_a_network_refuses_observations_without_their_house(kind):
    network = kind()
    with pytest.raises(KatanError, match=r"without (its|their) house"):
        network(*tensors_of(GameBatch(2, seed=0, dice_deck=24)))


@pytest.mark.parametrize("kind", [BoardNetwork, FirstBoardNetwork])
def test_the_mark_of_a_house_changes_no_answer_of_our_networks(kind):
    batch, network = GameBatch(2, seed=0, dice_deck=24), kind()
    (marked, masks), house = tensors_of(batch), torch.tensor(batch.house)
    unmarked = marked.index_fill(1, torch.tensor(observation.HOUSE_MARK), 0)
    assert network(marked, masks, house=house)[0].equal(network(unmarked, masks, house=house)[0])
    assert observation.has_house(marked).all()


# Features.


class Reading(Network):
    reads = ("features",)

    def __init__(self):
        super().__init__()
        self.score = nn.Linear(FEATURES["action_pips"][-1], 1)
        self.value = nn.Linear(FEATURES["seat_production"][-1], 1)

    def forward(self, observations, action_masks, features):
        return self.score(features["action_pips"])[..., 0], self.value(features["seat_production"])[
            :, 0
        ]


def test_any_network_can_read_our_features_by_name(tmp_path):
    batch = midgame()
    features = Features(*tensors_of(batch))
    assert {name: each.shape[1:] for name, each in features.items()} == dict(FEATURES)
    assert not any("favourite" in name or "rival_chance" in name for name in features)
    assert features["action_total_pips"][batch.action_masks > 0].any()
    assert not features["action_hand_cards"][batch.action_masks == 0].any()
    assert features["action_goals_site"].any() and features["seat_territory"].any()
    network = katan_agents.load(train(tmp_path, Reading, steps=1)).network
    assert network(*tensors_of(batch))[0].shape == (32, actions.SIZE)


# Any layers, and mistakes.


def test_with_any_layers_the_ratio_is_1_until_the_weights_move(tmp_path):
    rows = logged(train(tmp_path, own_code.EveryLayer, learning_rate=0, steps=1500))
    assert max(float(row["train/approx_kl"]) for row in rows) < 1e-8
    assert {row["train/clip_fraction"] for row in rows} == {"0"}


def faulty(forward=None, **members):
    def changed(self, observations, action_masks, **more):
        return forward(self, Output(*Small.forward(self, observations, action_masks)), **more)

    return type("Faulty", (Small,), members | ({"forward": changed} if forward else {}))


def keeps_state(self, output):
    self.last = output.logits.detach() + getattr(self, "last", 0)
    return output._replace(logits=output.logits + self.last)


def fails_later(self, output, truth):
    return {"mine": output.values / (len(output.values) == 8)}


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        (faulty(keeps_state), "keeps on itself.*memory_size"),
        (faulty(lambda _, out: (nn.functional.dropout(out.logits), out.values)), "random numbers"),
        (
            faulty(lambda _, out: (out.logits - out.logits.mean(0), out.values)),
            "others in its batch",
        ),
        (faulty(lambda _, out: out.logits), r"forward must return an Output"),
        (
            faulty(lambda _, out, memory: out, memory_size=4),
            r"memory of \S+forward must .* \(8, 4\)",
        ),
        (faulty(memory_size=4), r"forward failed on .* memory: TypeError"),
        (faulty(lambda _, out: out._replace(memory=out.logits)), "must set memory_size"),
        (faulty(lambda _, out: out._replace(win_logits=out.logits)), r"win_logits .* \(8, 4\)"),
        (faulty(reads="features"), "reads must be a tuple"),
        (faulty(reads=("feature",)), "did you mean 'features'"),
        (faulty(critic=lambda _, out, truth: truth.hands), r"Faulty.critic must have shape \(8,\)"),
        (faulty(losses=lambda _, out, truth: out.values), "Faulty.losses must return a dict"),
        (
            faulty(losses=lambda _, out, truth: {"a": out.values.mean()}),
            r"'a' of \S+losses .*shape \(\d+,\), not \(\)",
        ),
        (faulty(losses=lambda _, out, truth: {"a": out.values / 0}), r"'a' of \S+losses .* finite"),
        (faulty(losses=lambda _, out: {}), r"must be losses\(self, output, truth\)"),
        (faulty(losses=lambda _: {}), r"must be losses\(self, output, truth\)"),
        (faulty(losses=staticmethod(lambda out: {})), r"must be losses\(self, output, truth\)"),
        (faulty(critic=lambda _, out: out.values), r"must be critic\(self, output, truth\)"),
        (faulty(losses=fails_later), r"'mine' of \S+losses .* finite"),
        (faulty(losses=lambda _, out, truth: {"entropy": out.values}), "does not use already"),
        (faulty(losses=lambda _, out, truth: {"a": out.hidden.sum(1)}), "Faulty.losses failed"),
    ],
)
def test_a_broken_contract_gets_one_line_before_a_folder_is_made(
    tmp_path, monkeypatch, kind, reason
):
    monkeypatch.setattr(own_code, "Faulty", kind, raising=False)
    with pytest.raises(KatanError, match=reason) as caught:
        train(tmp_path / "run", "own_code:Faulty")
    assert "\n" not in str(caught.value)
    assert not (tmp_path / "run").exists()


class AsInCleanRL(Small):
    """Its `critic` is a layer, and one row leaves its value no axis."""

    def __init__(self):
        super().__init__()
        self.critic = nn.Linear(8, 1)

    def forward(self, observations, action_masks):
        hidden = self.body(observation.scaled(observations))
        return self.policy(hidden), self.critic(hidden).squeeze()


def test_a_plain_network_may_name_a_layer_critic(tmp_path):
    game, agent = Game(seed=0), katan_agents.load(train(tmp_path, AsInCleanRL, steps=1))
    game.step(agent.act(game.observe(game.actor)))


def test_a_callback_cannot_leave_dropout_on_nor_freeze_a_layer_unnoticed(tmp_path):
    def meddle(names, _):
        policy = names["self"].policy.train()
        policy.scale.requires_grad_(names["self"].num_timesteps < 1200)
        return True

    config = TrainConfig(**SHORT_RUN, network=own_code.EveryLayer, learning_rate=0)
    with pytest.raises(KatanError, match="scale was frozen"):
        katan_agents.train(tmp_path, config, progress=False, callback=meddle)
    assert max(float(row["train/approx_kl"]) for row in logged(tmp_path)) < 1e-8
