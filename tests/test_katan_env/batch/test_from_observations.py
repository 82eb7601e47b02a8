"""Many worlds for many observations."""

import numpy as np
import pytest

from katan_env import Game, GameBatch, InvalidPosition, KatanError, Record, observation


@pytest.fixture(scope="module")
def seen():
    """Decisions of every phase and table size, forced ones too."""
    games = [Game(seed=seed, players=2 + seed % 3, offers_per_turn=seed % 2) for seed in range(12)]
    batch, kept = GameBatch(games, seed=0, skip_forced=False), []
    for step in range(1500):
        if step % 13 == 0:
            kept.append((batch.observations.copy(), batch.action_masks.copy()))
        batch.step(batch.random_actions())
    return [np.concatenate(each) for each in zip(*kept, strict=True)]


def test_each_world_stands_where_it_was_observed(seen):
    observations, masks = seen
    worlds = GameBatch.from_observations(observations, samples=3, seed=0)
    assert (masks.sum(axis=1) == 1).any()
    assert (worlds.observations == np.repeat(observations, 3, axis=0)).all()
    assert (worlds.action_masks == np.repeat(masks, 3, axis=0)).all()
    assert not worlds.actors.any()


def test_a_world_is_the_game_that_its_seed_gives_alone(seen):
    worlds = GameBatch.from_observations(seen[0][::40], samples=2, seed=1)
    for index, seed in enumerate(worlds.seeds.tolist()):
        alone = Game.from_observation(worlds.observations[index], seed)
        assert worlds.game(index).position() == alone.position()


def test_worlds_differ_in_their_hidden_cards_and_follow_the_seed(seen):
    first, again, other = (
        GameBatch.from_observations(seen[0][-60:], 8, seed).truth().hands for seed in (0, 0, 1)
    )
    assert (first == again).all()
    assert (first != other).any()
    assert (first[::8] != first[1::8]).any()


def test_worlds_end_without_a_restart_and_skip_later_forced_moves(seen):
    worlds = GameBatch.from_observations(seen[0][-24:], seed=0, max_turns=6)
    for _ in range(1000):
        worlds.step(worlds.random_actions())
        assert (worlds.action_masks.sum(axis=1) != 1).all()
    assert (worlds.actors == -1).all()


def test_worlds_keep_their_moves_whether_or_not_the_first_was_forced(seen, tmp_path):
    observations, masks = (each[-48:] for each in seen)
    assert set(masks.sum(axis=1) == 1) == {True, False}
    worlds = GameBatch.from_observations(observations, seed=0, max_turns=4, record_to=tmp_path)
    while (worlds.actors >= 0).any():
        worlds.step(worlds.random_actions())
    for index, seed in enumerate(worlds.seeds):
        record = Record.load(tmp_path / f"game-{seed}.katan")
        assert record.game().position() == worlds.game(index).position()


def test_a_waiting_seats_observation_gives_worlds_too():
    game = Game(seed=0)
    waiting = game.observe((game.actor + 1) % 4)
    worlds = GameBatch.from_observations(waiting, samples=2, seed=0)
    assert (worlds.observe(0) == waiting["observation"]).all()


def test_a_made_up_observation_is_refused_or_can_be_played_on(seen):
    random, sound = np.random.default_rng(0), []
    for row in seen[0][random.integers(len(seen[0]), size=3000)]:
        # Most bytes are the board's, and most of what can go wrong lies after those.
        place = random.integers(random.choice([0, observation.SIZE - 260]), observation.SIZE)
        row[place] = np.clip(row[place] + random.choice([-1, 1]), 0, observation.HIGH[place])
        try:
            sound.append(GameBatch.from_observations(row, seed=0).observations[0])
        except InvalidPosition:
            continue
        assert (sound[-1] == row).all()
    assert 300 < len(sound) < 2700
    worlds = GameBatch.from_observations(np.array(sound), seed=0)
    for _ in range(60):
        worlds.step(worlds.random_actions())
        assert (worlds.action_masks.any(axis=1) | (worlds.actors == -1)).all()
        assert worlds.truth().hands.min() >= 0


def test_bad_arguments_are_refused_by_name(seen):
    rows = seen[0][:3].copy()
    rows[2] = 0
    with pytest.raises(InvalidPosition, match="row 2"):
        GameBatch.from_observations(rows)
    for arguments, reason in [
        ({"observations": rows[:0]}, "at least one"),
        ({"observations": rows[:2], "samples": 10**9}, "samples"),
        ({"observations": rows[:2], "players": 3}, "players cannot be set"),
    ]:
        with pytest.raises(KatanError, match=reason):
            GameBatch.from_observations(**arguments)
