"""A network that reads events gets its own seat's, wherever it plays or learns."""

import pickle
from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest
from helpers import ROOT, SHORT_RUN, TINY, played_game

torch = pytest.importorskip("torch")

import katan_agents  # noqa: E402
import katan_env  # noqa: E402
from katan_agents.algorithms import PPO  # noqa: E402
from katan_agents.nn import Network, Output  # noqa: E402
from katan_agents.web.live_game import LiveGame  # noqa: E402
from katan_agents.web.review import Review  # noqa: E402
from katan_env import Event, Game, GameBatch, KatanError, Record, SingleSeatEnv, actions  # noqa: E402
from katan_env.internal.engine import Phase  # noqa: E402
from katan_env.observation import Turn, tensors  # noqa: E402

LENGTH, ROLLS = 5, []
OFFERS, DECLINE = (actions.ids(kind)[0] for kind in (actions.Kind.OFFER, actions.Kind.DECLINE))


class Reacting(Network):
    """Any change in its events changes what it likes. Its sums are exact, and it never trades."""

    reads, events_length = ("events",), LENGTH

    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.tensor(1.0))

    def forward(self, observations, action_masks, events):
        assert (events.shape, events.dtype) == ((len(observations), LENGTH, 16), torch.int8)
        digest = (events.flatten(1) * torch.arange(1, 16 * LENGTH + 1)).sum(1, keepdim=True)
        ids = torch.arange(374)
        logits = (
            ids * (digest % 378 + 1) % 379 - 379 * (ids >= OFFERS) * (ids != DECLINE)
        ) * self.scale
        return Output(logits, logits[:, 0], logits[:, 1:5] / 379)


class Matching(Reacting):
    """The observation and the events must be of one moment and one seat."""

    def forward(self, observations, action_masks, events):
        turn, kinds = tensors(observations).turn, events[:, -1, Event.KIND]
        has_rolled = kinds == Event.KINDS.index("roll")
        assert torch.equal(events[has_rolled, -1, Event.DICE], turn[has_rolled, Turn.DICE])
        assert not events[turn[:, Turn.PHASE + Phase.STEAL] > 0, -1, Event.SEAT].any()
        ROLLS.append(int(has_rolled.sum()))
        return super().forward(observations, action_masks, events)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    katan_agents.save_network(Reacting(), file := tmp_path_factory.mktemp("nets") / "r.safetensors")
    return str(file)


def check_moves(record, seats, agent, first=0):
    """Each is the one that the agent makes from the events of a `Game`."""
    steps = list(zip(record.replay(), record.moves, strict=False))[first:]
    own = [(game, move) for game, move in steps if game.actor in seats]
    assert len(own) > 5
    for game, move in own:
        assert game.move_name(agent.act(game.observe(game.actor, LENGTH))) == move.split(" =")[0]


@pytest.mark.parametrize("prefix", ["", "no-offers:"])
def test_in_a_contest(path, tmp_path, prefix):
    short = {"games": 4, "max_turns": 8, "names": ["a", "b"]}
    katan_agents.evaluate(prefix + path, "greedy", record_to=tmp_path, **short)
    for record in map(Record.load, tmp_path.iterdir()):
        check_moves(record, [record.names.index("a")], katan_agents.load(prefix + path))


def test_as_an_opponent_that_joins_a_game_in_progress(path):
    env, agent = SingleSeatEnv(), katan_agents.load(path)
    env.reset(seed=0)
    for step in range(14):
        if step == 6:
            env.opponents, first = agent, len(env.game.moves())
            env = pickle.loads(pickle.dumps(env))
        env.step(env.action_masks().argmax())
    check_moves(Record.of(env.game), [1, 2, 3], agent, first)


def test_in_loops_of_ones_own_with_a_longer_window(path):
    agent, env = katan_agents.load(path), katan_env.env(events=9)
    batch = GameBatch(1, seed=0, events=9, skip_forced=False, history=True)
    env.reset(seed=0)
    for _ in range(40):
        env.step(agent.act(env.last()[0]))
        batch.step(agent.act_batch(batch.observations, batch.action_masks, events=batch.events))
    for game in (env.game, batch.game(0)):
        check_moves(Record.of(game), range(4), agent)


def test_on_the_page_for_play(path):
    live = LiveGame(Game(2, seed=0, offers_per_turn=0), [path], seed=0)
    while len(live.now.game.moves()) < 30:
        if live.now.game.actor:
            assert live.advance(), live.now.failure
        else:
            live.move(str(live.now.moves), live.now.game.legal_moves()[0])
    check_moves(live.record(), [1], katan_agents.load(path))


def test_on_the_page_for_replays_and_in_an_analysis(path):
    game, agent = played_game(0, 22, offers_per_turn=0), katan_agents.load(path)
    favourite = game.move_name(agent.act(game.observe(game.actor, LENGTH)))
    assert Review(Record.of(game), "a game", path).step(22)["options"][0]["move"] == favourite
    found = katan_agents.analyse(game, agent, effort=0.01).moves
    assert max(found, key=lambda each: each.probability).move == favourite
    record = Record.of(game)
    assert katan_agents.analyse(replace(record, moves=record.moves[:3]), agent, effort=0.01).seats


def test_a_search_goes_on_with_the_events_in_its_playouts(tmp_path):
    katan_agents.save_network(Matching(), file := tmp_path / "m.safetensors")
    search, game = katan_agents.load(f"search:{file}(simulations=18)"), played_game(0, 16)
    ROLLS.clear()
    search.analyse(game.observe(game.actor, LENGTH))
    assert sum(ROLLS)  # the game itself has had none
    assert katan_agents.evaluate(search, "greedy", games=1, max_turns=1).agents


def test_it_is_refused_without_its_events(path):
    agent, game = katan_agents.load(path), played_game(0, 30)
    for length in (0, LENGTH - 1):
        with pytest.raises(KatanError, match="Reacting reads events, so it needs the last 5"):
            agent.act(game.observe(game.actor, length))
    with pytest.raises(KatanError, match="outside their space"):
        agent.act(game.observe(game.actor) | {"events": np.full((LENGTH, 16), 99)})


class Checking(PPO):
    def targets(self, rollout):
        return super().targets(rollout) | {"seen": rollout.events}

    def loss(self, output, batch):
        assert torch.equal(batch.events, batch.seen)
        return super().loss(output, batch)


def test_in_training_in_the_pool_and_as_a_teacher(path, tmp_path):
    ROLLS.clear()
    settings = {"network": Matching, "algorithm": Checking, "teacher": path}
    settings |= {"opponents": [path], "pool_share": 0.5}
    katan_agents.train(tmp_path, katan_agents.TrainConfig(**SHORT_RUN, **settings), progress=False)
    assert sum(ROLLS) > 100


def test_a_scorer_can_meet_it_in_the_pool_but_not_be_taught_by_it(path, tmp_path):
    config = katan_agents.TrainConfig(**TINY | {"steps": 900}, opponents=[path], pool_share=0.5)
    katan_agents.train(tmp_path / "pool", config, progress=False)
    with pytest.raises(KatanError, match="only a network that reads 5 events"):
        katan_agents.train(tmp_path / "taught", replace(config, teacher=path), progress=False)


def test_the_example_learns_to_use_its_transformer(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/networks")
    config = katan_agents.TrainConfig(
        **SHORT_RUN | {"steps": 1}, network=import_module("event_transformer").Watching
    )
    katan_agents.train(tmp_path, config, progress=False)
    assert katan_agents.load(tmp_path / "latest.safetensors").network.news.weight.any()
