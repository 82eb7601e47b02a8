"""Whatever we save, we can load."""

import pytest

from katan_env import Game, GameBatch, KatanError, Record
from katan_env.batch import histories
from katan_env.game import history_of

# The curly quote makes a file spell out every other character too, in 12 bytes each.
LONGEST_IN_A_FILE = "\u201c" + "\U0001f411" * 296


def talkative_game():
    game = Game(seed=0, offers_per_turn=0)
    for move in range(60):
        for remark in range(25):
            game.say(remark % 4, f"{LONGEST_IN_A_FILE}{move}")
        game.play(game.legal_moves()[0])
    return game


def parts_in(folder):
    (first,) = (path for path in folder.iterdir() if ".part-" not in path.name)
    later = range(2, len(list(folder.iterdir())) + 1)
    return [first, *(folder / f"{first.stem}.part-{number}.katan" for number in later)]


def assert_they_hold(paths, game):
    position, moves, talk = game.start_position(), [], []
    for path in paths:
        part = Record.load(path)
        assert part.position == position
        assert ("goes on" in part.notes.get(len(part.moves), "")) == (path != paths[-1])
        talk += [remark._replace(move=remark.move + len(moves)) for remark in part.talk]
        moves += part.moves
        position = part.game().position()
    assert (position, moves, talk) == (game.position(), game.moves(), game.talk())


def test_a_record_too_large_to_load_is_not_saved_over_an_old_one(tmp_path):
    (path := tmp_path / "game.katan").write_text("old")
    with pytest.raises(KatanError, match=r"game\.katan is not written.*limit of 4 MiB"):
        Record.of(talkative_game()).save(path)
    assert path.read_text() == "old"


def test_a_game_with_more_talk_than_a_record_holds_is_recorded_in_parts(tmp_path):
    game = talkative_game()
    histories.Recorder(tmp_path).save({0: history_of(game)})
    assert len(parts_in(tmp_path)) > 1
    assert_they_hold(parts_in(tmp_path), game)


def test_a_game_can_be_parted_after_any_move(tmp_path, monkeypatch):
    monkeypatch.setattr(histories, "MAX_TEXT_BYTES", 0)
    options = {"offers_per_turn": 1, "dice_deck": 24, "max_turns": 10}
    batch = GameBatch(1, seed=1, restart=False, record_to=tmp_path, **options)
    while batch.actors[0] >= 0:
        batch.step(batch.random_actions())
    assert len(parts_in(tmp_path)) == len(batch.game(0).moves())
    assert_they_hold(parts_in(tmp_path), batch.game(0))
