"""A torch network, with a memory and chances of winning, wherever an agent can sit."""

import copy
import pickle
import threading
from dataclasses import replace

import numpy as np
import pytest
from helpers import SAMPLES

torch = pytest.importorskip("torch")

import katan_agents  # noqa: E402
from katan_agents.nn import Network, Output  # noqa: E402
from katan_agents.web.live_game import LiveGame  # noqa: E402
from katan_agents.web.review import Review  # noqa: E402
from katan_env import Game, KatanError, Record, SingleSeatVectorEnv, to_dataset  # noqa: E402

SHORT = {"games": 8, "max_turns": 12, "names": ["a", "b"]}
COLUMNS = ("seats", "observations", "action_masks", "actions")


class Counting(Network):
    """It counts its seat's decisions, and each count likes other actions. Its sums are exact."""

    memory_size = 1

    def __init__(self):
        super().__init__()
        self.stride = torch.nn.Parameter(torch.tensor(37.0))

    def forward(self, observations, action_masks, memory):
        logits = (torch.arange(374) * (memory + 1) * self.stride) % 379
        win_logits = torch.tensor([1.0, 0, 0, 0]).expand(len(logits), 4)
        return Output(logits, memory[:, 0] * 0, win_logits, memory + 1)


class OneByOne:
    """The same agent as a user's: each seat has a player from `new_game`."""

    def __init__(self, agent):
        self.new_game = agent.new_game


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    file = tmp_path_factory.mktemp("networks") / "counting.safetensors"
    katan_agents.save_network(Counting(), file)
    return str(file)


def moves_in(folder, agent, rival):
    katan_agents.evaluate(rival, agent, record_to=folder, **SHORT)
    return sorted(Record.load(file).moves for file in folder.iterdir())


def play(games, steps):
    return np.array([games.step(games.action_masks().argmax(axis=1))[0] for _ in range(steps)])


def started(opponents, **options):
    games = SingleSeatVectorEnv(3, opponents=opponents, **options)
    games.reset(seed=0)
    return games


@pytest.mark.parametrize("prefix", ["", "no-offers:"])
def test_a_contest_keeps_a_memory_for_each_seat_of_each_game(prefix, path, tmp_path):
    offers = 3 if prefix else 0  # a record does not keep the order of an offer's cards
    katan_agents.evaluate(
        "greedy", prefix + path, record_to=tmp_path, offers_per_turn=offers, **SHORT
    )
    agent, records = katan_agents.load(prefix + path), list(map(Record.load, tmp_path.iterdir()))
    assert [record.names.count("b") for record in records] == [3] * SHORT["games"]
    for record in records:
        players = {seat: agent.new_game() for seat, name in enumerate(record.names) if name == "b"}
        rows = to_dataset([record])
        for seat, seen, mask, action in zip(*map(rows.get, COLUMNS), strict=True):
            if seat in players and mask.sum() > 1:
                assert players[seat].act({"observation": seen, "action_mask": mask}) == action


def test_a_contest_asks_a_network_with_a_memory_in_batches(path):
    agent, sizes = katan_agents.load(path), []
    agent.network.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    katan_agents.evaluate("greedy", agent, **SHORT)
    assert max(sizes) >= 6


def test_against_a_champion_a_network_is_asked_about_all_its_games_at_once(path):
    agent, sizes = katan_agents.load(path), []
    agent.network.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    katan_agents.evaluate(agent, "champion", **SHORT)
    assert sizes[0] == SHORT["games"]
    assert sizes == sorted(sizes, reverse=True)  # only a game's end takes it out


@pytest.mark.parametrize("rival", ["champion", "champion(temperature=1)", "random"])
def test_asking_about_many_games_at_once_changes_none_of_them(rival, path, tmp_path):
    batched = moves_in(tmp_path / "batched", path, rival)
    assert batched == moves_in(tmp_path / "single", OneByOne(katan_agents.load(path)), rival)


@pytest.mark.slow
def test_a_network_with_a_memory_plays_alike_in_other_processes(path):
    settings = {"against": [path, f"no-offers:{path}"], "games": 16, "max_turns": 8}
    elsewhere = {"processes": 2, "move_timeout": 600}  # a timeout sends even one block there
    one, two = (katan_agents.evaluate("greedy", **settings | it) for it in ({}, elsewhere))
    assert one == two


def test_an_opponent_remembers_by_game_and_seat_and_forgets_in_a_new_game(path):
    agent = katan_agents.load(path)
    batched, single = (started(each, max_episode_steps=9) for each in (agent, OneByOne(agent)))
    assert np.array_equal(play(batched, 25), play(single, 25))


def test_an_opponent_that_keeps_its_seat_keeps_its_memory(path):
    agent = katan_agents.load(path)
    changed, same = started(agent), started(agent)
    play(changed, 5), play(same, 5)
    changed.set_attr("opponents", [None, agent, agent])
    assert np.array_equal(play(changed, 15)[:, 1:], play(same, 15)[:, 1:])


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_of_an_environment_goes_on_with_the_same_memories(copied, path):
    games = started([katan_agents.load(name) for name in (path, f"no-offers:{path}", "greedy")])
    play(games, 5)
    twin = copied(games)
    assert np.array_equal(play(twin, 15), play(games, 15))


def test_a_seated_network_follows_its_seed_and_its_temperature(path):
    agent = katan_agents.load(path)
    games = started(agent)
    cold, agent.temperature, warm = play(games, 8), 5.0, []
    for _ in range(2):
        games.reset(seed=0)
        warm.append(play(games, 8))
    assert np.array_equal(*warm)
    assert not np.array_equal(cold, warm[0])


def test_the_agent_itself_refuses_to_act(path):
    game = Game(seed=0)
    with pytest.raises(KatanError, match=r"Counting has a memory.*new_game"):
        katan_agents.load(path).act(game.observe(game.actor))


def test_in_a_replay_each_seat_has_the_memory_that_it_played_with(path):
    live = LiveGame(Game(seed=0), [path] * 3, 0)
    while len(live.now.log) < 60:
        if live.now.game.actor:
            assert live.advance()
        else:
            live.move(str(len(live.now.log)), live.now.game.legal_moves()[0])
    review = Review(live.record(), "a game", path)
    steps = [step for step in map(review.step, range(60)) if step["actor"]]
    assert len(steps) > 30
    pairs = [(step["options"][0]["move"], step["played"]) for step in steps]
    # The page makes a trade that the person has accepted, even if the network would withdraw.
    assert {pair for pair in pairs if pair[0] != pair[1]} <= {("withdraw", "trade 0")}
    chances = np.array(review.overview()["chances"])
    assert chances.shape == (len(live.now.log) + 1, 4)
    assert np.allclose(chances, 0.25)  # every seat rates itself alike


def test_analysis_takes_a_torch_networks_chances_and_its_memory(path):
    record = Record.load(SAMPLES / "record-v1.katan")
    record = replace(record, moves=record.moves[:3], comments={})
    player, (first, second, *_) = katan_agents.load(path).new_game(), record.replay()
    player.act(first.observe(first.actor))
    odds = player.analyse(second.observe(second.actor)).probabilities
    advice = katan_agents.analyse(record, path, move=1, effort=0.01)
    assert {move.move: move.probability for move in advice.moves} == pytest.approx(
        {second.move_name(action): odds[action] for action in np.flatnonzero(odds)}, abs=1e-4
    )
    assert advice.moves[0].win_chance == pytest.approx(np.e / (np.e + 3), abs=1e-4)
    assert len(katan_agents.analyse(record, path, effort=0.01).win_chances) == 4


@pytest.mark.parametrize("prefix", ["", "no-offers:"])
def test_a_network_that_fails_is_named_with_its_games(prefix, path):
    entrant = katan_agents.load(prefix + path)
    getattr(entrant, "inner", entrant).network.register_forward_pre_hook(lambda *_: 1 / 0)
    with pytest.raises(KatanError, match=r"a failed on the batch of games \d, \d.*ZeroDivision"):
        katan_agents.evaluate(entrant, **SHORT)
    with pytest.raises(KatanError, match=r"Counting as an opponent failed .*game.*ZeroDivision"):
        play(started(entrant), 3)


def test_a_network_that_hangs_is_timed_out(path):
    agent, release = katan_agents.load(path), threading.Event()
    agent.network.register_forward_pre_hook(lambda *_: release.wait() and None)
    with pytest.raises(KatanError, match=r"a gave no answer within the move timeout .* games"):
        katan_agents.evaluate(agent, move_timeout=0.05, **SHORT)
    release.set()
