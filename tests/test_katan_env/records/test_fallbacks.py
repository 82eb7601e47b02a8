"""A move that was made for a model is marked so, and is not taught as the model's."""

import pickle

import numpy as np
import pytest
from helpers import game_with

import katan_agents
from katan_env import Game, GameBatch, Record, to_dataset
from katan_env.batch import histories


class NoRoads(katan_agents.TextAgent):
    retries = 0

    def reply(self, prompt):
        first = prompt.split("Legal moves:\n")[1].splitlines()[0]
        return "Hm." if first.startswith("road") else first


@pytest.mark.parametrize("in_parts", [False, True])
def test_a_contests_dataset_has_only_the_moves_that_the_model_gave(in_parts, tmp_path, monkeypatch):
    if in_parts:
        monkeypatch.setattr(histories, "MAX_TEXT_BYTES", 0)
    report = katan_agents.evaluate(NoRoads(), "random", 2, max_turns=1, record_to=tmp_path)
    own, records = report.agents[0], list(map(Record.load, tmp_path.iterdir()))
    marked = [record.moves[move] for record in records for move in record.fallbacks]
    assert len(marked) == own.fallbacks >= 4
    assert all(move.startswith("road ") for move in marked)
    assert len(to_dataset(records, agent="NoRoads")["actions"]) == own.decisions - own.fallbacks


def test_the_mark_outlasts_copies_and_covers_every_card_of_an_offer():
    game = game_with({"hand": {"ore": 5, "wool": 1}}, offers_per_turn=9)
    for move in ["offer 3 ore + 1 wool for 2 brick", *["decline"] * 3]:
        game.play(move)
    katan_agents.Table(game, 0).note_fallback()
    game.play("offer 4 ore for 3 grain")
    game.play("decline")
    record = Record.loads(Record.of(pickle.loads(pickle.dumps(game.copy()))).dumps())
    *_, last = record.replay()
    assert (
        record.fallbacks == Record.of(record.game()).fallbacks == Record.of(last).fallbacks == (4,)
    )
    unmarked = Record(record.position, record.moves)
    every, taught = (to_dataset([it], skip_forced=False)["actions"] for it in (unmarked, record))
    assert taught.tolist() == [*every[:10], every[-1]] != every.tolist()
    with pytest.warns(UserWarning, match="copies"):
        assert np.array_equal(to_dataset([unmarked, record], skip_forced=False)["actions"], taught)


def test_a_remark_is_placed_without_replaying_the_whole_game(monkeypatch):
    def tell(states, actions, skips_from, told):
        replayed.append(count := plain(states, actions, skips_from, told))
        return count

    plain, replayed = histories.tell_decisions, []
    monkeypatch.setattr(histories, "tell_decisions", tell)
    game = Game(seed=0)
    batch = GameBatch([game], history=True, restart=False)
    table = katan_agents.Table(batch._histories.follow(0), 0)
    choose, places = np.random.default_rng(0).choice, {"game": [], "batch": []}
    for _ in range(700):  # with drafts, and with forced moves that the batch skips
        game.step(choose(np.flatnonzero(game.observe(game.actor)["action_mask"])))
        batch.step([choose(np.flatnonzero(batch.action_masks[0]))])
        places["game"].append(len(game.moves()))
        places["batch"].append(len(batch.game(0).moves()))
        game.say(0, "Hello")
        table.say("Hello")
    assert [remark.move for remark in game.talk()] == places["game"]
    assert [remark.move for remark in table.talk()] == places["batch"]
    assert sum(replayed) == places["batch"][-1]
