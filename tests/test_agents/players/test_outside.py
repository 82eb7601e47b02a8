"""Users' own agents: with memory, with arguments, in batches, and from Stable-Baselines3."""

import pickle
import random
import sys

import numpy as np
import pytest
from helpers import blocks_of

import katan_agents
from katan_env import Game, GameBatch, KatanError, observation
from katan_env.seating.players import one_way_seed

BOTS = """
made = []

class Picky:
    def __init__(self, last=False, note="", seed=None):
        self.last = last
        made.append((last, note))

    def act(self, seen):
        return int(seen["action_mask"].nonzero()[0][-1 if self.last else 0])

class Remembering:
    def new_game(self):
        made.append("a seat")
        return Picky()
"""


@pytest.fixture
def made(tmp_path, monkeypatch):
    (tmp_path / "picky_bots.py").write_text(BOTS)
    monkeypatch.syspath_prepend(tmp_path)
    yield __import__("picky_bots").made
    del sys.modules["picky_bots"]


class Diarist(katan_agents.Agent):
    def __init__(self):
        self.players, self.boards, self.seeds = [], [], []

    def new_game(self):
        self.players.append(Diarist())
        return self.players[-1]

    def reseed(self, seed):
        self.seeds.append(seed)

    def act(self, seen):
        self.boards.append(observation.tensors(seen).hexes[:, observation.Hex.PIPS].tobytes())
        return int(seen["action_mask"].argmax())


def test_each_seat_of_each_game_has_a_player_of_its_own():
    diarist = Diarist()
    results = katan_agents.evaluate("random", diarist, 52, max_turns=6, offers_per_turn=0).results
    rows = zip(results["agent"], results["decisions"], strict=True)
    assert [len(each.boards) for each in diarist.players] == [n for a, n in rows if a == "Diarist"]
    assert {len(set(player.boards)) for player in diarist.players} == {1}
    assert len({player.seeds[0] for player in diarist.players}) == 3 * 52
    assert not diarist.boards


def test_new_game_is_called_behind_no_offers(made):
    katan_agents.evaluate("no-offers:picky_bots:Remembering", games=5, max_turns=1)
    assert made.count("a seat") == 5


def test_a_new_game_that_returns_nothing_is_explained():
    class Forgetful(Diarist):
        def new_game(self):
            self.boards = []

    with pytest.raises(TypeError, match=r"Forgetful failed in game 0 .* a player, not None"):
        katan_agents.evaluate(Forgetful(), games=4)


def test_a_users_agent_gets_only_a_hash_of_the_seed_that_leads_to_the_boards():
    diarist = Diarist()
    results = katan_agents.evaluate(diarist, games=4, seed=9, max_turns=1).results
    (block,) = blocks_of(4, seed=9)
    assert diarist.seeds == [one_way_seed(block.agent_seed)] != [block.agent_seed]
    assert set(results["seed"]) == set(block.seeds.tolist())


def test_a_plain_object_is_asked_in_batches():
    class Batched:
        def act_batch(self, observations, masks):
            sizes.append(len(masks))
            return masks.argmax(axis=1).tolist()

    sizes = []
    report = katan_agents.evaluate("random", Batched(), 8, max_turns=2)
    assert (sizes[0], sum(sizes)) == (6, report.agents[1].decisions)


def test_one_class_enters_with_two_settings(made):
    names = ["picky_bots:Picky", "picky_bots:Picky(last=True, note='a, b: (c)')"]
    seen = Game(seed=0).observe(Game(seed=0).actor)
    assert [katan_agents.load(name).act(seen) for name in names] == [0, 53]
    report = katan_agents.tournament(names, 4, max_turns=1)
    assert [agent.name for agent in report.agents] == names
    assert set(made) == {(False, ""), (True, "a, b: (c)")}


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("(lost=True)", "unexpected keyword argument 'lost'"),
        ("(note=bold)", "with text in quotes"),
        ("(note=print('run'))", "plain Python value"),
        ("(last=1, last=2)", "give each once"),
        ("(last=1", "cannot read the arguments"),
        ("()()", "cannot read the arguments"),
    ],
)
def test_wrong_arguments_are_explained(arguments, reason, made):
    with pytest.raises(KatanError, match=reason):
        katan_agents.load(f"picky_bots:Picky{arguments}")
    assert not made


@pytest.mark.parametrize("scaled", [False, True])
def test_a_saved_maskable_ppo_plays_as_it_predicts(scaled, tmp_path):
    torch, contrib = pytest.importorskip("torch"), pytest.importorskip("sb3_contrib")
    from katan_agents.sb3 import KatanVecEnv

    games = KatanVecEnv(1, scaled=scaled)
    model = contrib.MaskablePPO("MlpPolicy", games, n_steps=64, seed=1, device="cpu")
    model.save(tmp_path / "model")
    random.seed(5), np.random.seed(5)
    before = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    agent = katan_agents.load(f"sb3:{tmp_path / 'model'}")
    after = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    assert before == after
    game = Game(seed=0)
    for _ in range(16):
        seen, mask = game.observe(game.actor).values()
        shown = observation.scaled(seen) if scaled else seen
        action = agent.act(game.observe(game.actor))
        assert action == model.predict(shown, action_masks=mask != 0, deterministic=True)[0]
        game.step(action)
    report = katan_agents.evaluate(f"sb3:{tmp_path / 'model.zip'}", games=4, max_turns=1)
    assert report.agents[0].decisions >= 16
    with pytest.raises(katan_agents.InvalidCheckpoint):  # only the prefix opens a pickle
        katan_agents.load(str(tmp_path / "model.zip"))


def save_trained(folder, name, scaled=True, **normalising):
    """A model that has learned for a moment, under `VecNormalize` if it is given arguments."""
    contrib = pytest.importorskip("sb3_contrib")
    from stable_baselines3.common.vec_env import VecNormalize

    from katan_agents.sb3 import KatanVecEnv

    games = KatanVecEnv(2, scaled=scaled)
    games = VecNormalize(games, **normalising) if normalising else games
    small = {"n_steps": 8, "batch_size": 16, "n_epochs": 1, "policy_kwargs": {"net_arch": [8]}}
    model = contrib.MaskablePPO("MlpPolicy", games, seed=0, device="cpu", **small).learn(16)
    model.save(folder / name)
    if normalising:
        games.save(folder / f"{name}.pkl")
    return model


@pytest.mark.parametrize("scaled", [False, True])
def test_a_normalised_model_plays_with_its_statistics_or_not_at_all(scaled, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = save_trained(tmp_path, "model (1)", scaled, clip_obs=3.0)
    with pytest.raises(KatanError, match=r"sb3:model \(1\)\(vecnormalize="):
        katan_agents.load("sb3:model (1)")
    name = "sb3:model (1)(vecnormalize='model (1).pkl')"
    agent, batch = katan_agents.load(name), GameBatch(64, seed=0)
    agent = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(agent))))
    seen, masks = batch.observations, batch.action_masks
    shown = model.env.normalize_obs(observation.scaled(seen) if scaled else seen)
    wanted, _ = model.predict(shown, action_masks=masks != 0, deterministic=True)
    assert np.array_equal(agent.act_batch(seen, masks), wanted)
    assert katan_agents.evaluate(name, games=4, max_turns=1).agents[0].decisions >= 16
    housed = GameBatch(64, seed=0, friendly_robber=2)  # the same games, but for the mark
    assert np.array_equal(agent.act_batch(housed.observations, masks, housed.house), wanted)
    with pytest.raises(KatanError, match="without its house"):
        agent.act_batch(housed.observations, masks)
    model.set_env(model.env)  # which clears the last observations
    model.save("cleared")
    with pytest.raises(KatanError, match="VecNormalize"):
        katan_agents.load("sb3:cleared")


def test_statistics_must_fit_the_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_trained(tmp_path, "plain")
    save_trained(tmp_path, "rewards", norm_obs=False)
    save_trained(tmp_path, "both", norm_obs=True)
    save_trained(tmp_path, "whole", scaled=False, norm_obs=True)
    (tmp_path / "list.pkl").write_bytes(pickle.dumps([]))
    seen = Game(seed=0).observe(Game(seed=0).actor)
    for name in ("plain", "rewards", "rewards(vecnormalize='rewards.pkl')"):
        assert seen["action_mask"][katan_agents.load(f"sb3:{name}").act(seen)]
    for name, reason in [
        ("plain(vecnormalize='both.pkl')", "were not normalised"),
        ("both(vecnormalize='rewards.pkl')", "were normalised"),
        ("both(vecnormalize='whole.pkl')", "other observations"),
        ("both(vecnormalize='list.pkl')", "holds a list"),
        ("both(vecnormalize='none.pkl')", "cannot be opened as a VecNormalize"),
        ("both(vecnormalize=both.pkl)", "text in quotes"),
        ("both(vecnormalize=True)", "a path in quotes"),
        ("both(statistics='both.pkl')", r"MODEL\(vecnormalize="),
    ]:
        with pytest.raises(KatanError, match=reason):
            katan_agents.load(f"sb3:{name}")


def test_a_file_that_is_no_model_is_refused(tmp_path):
    pytest.importorskip("sb3_contrib")
    (tmp_path / "notes.zip").write_text("not a model")
    for name, reason in (("notes", "cannot be opened as a MaskablePPO"), ("none", "is not a file")):
        with pytest.raises(KatanError, match=reason):
            katan_agents.load(f"sb3:{tmp_path / name}")
