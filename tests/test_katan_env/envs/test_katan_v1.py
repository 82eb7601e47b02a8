"""`Katan-v1`, with Gymnasium's own `SyncVectorEnv` as the oracle for its vector form."""

import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as vector_wrappers
from helpers import CITY, make_position

import katan_env
from katan_env import IllegalMove, InvalidPosition, KatanError, Record, actions, observation

QUICK = {"offers_per_turn": 0, "points_to_win": 3}
ONE_CITY_TO_WIN = make_position({"settlements": [0, 2], "hand": CITY}, points_to_win=3)
BUILD_CITY = actions.ids(actions.Kind.CITY)[0]


def ours_and_gymnasiums(mode, **options):
    ours = gymnasium.make_vec("Katan-v1", 3, autoreset_mode=mode, **options)
    theirs = gymnasium.make_vec("Katan-v1", 3, "sync", {"autoreset_mode": mode}, **options)
    return ours, theirs


def random_legal(masks, random):
    return (masks * random.random(masks.shape)).argmax(axis=-1)


def filled_in(infos):
    """The rows that an info vouches for."""
    found = {}
    for key, rows in infos.items():
        if isinstance(rows, dict):
            found[key] = filled_in(rows)
        elif key[0] != "_":
            found[key] = {
                game: np.asarray(rows[game]).tolist() for game in infos[f"_{key}"].nonzero()[0]
            }
    return found


def assert_alike(ours, theirs):
    assert data_equivalence(ours[:-1], theirs[:-1], exact=True)
    assert filled_in(ours[-1]) == filled_in(theirs[-1])


@pytest.mark.filterwarnings("ignore:.*Katan-v0 is out of date")
def test_asking_for_v0_names_the_version_to_use():
    for make in (gymnasium.make, gymnasium.make_vec):
        with pytest.raises(gymnasium.error.DeprecatedEnv, match="use `Katan-v1`"):
            make("katan_env:Katan-v0")


def test_the_classes_are_v1_and_are_scaled():
    one, many = gymnasium.make("Katan-v1").unwrapped, gymnasium.make_vec("Katan-v1")
    assert (type(one), type(many)) == (katan_env.SingleSeatEnv, katan_env.SingleSeatVectorEnv)
    assert one.observation_space == many.single_observation_space == observation.space(scaled=True)
    assert many.metadata["autoreset_mode"] == AutoresetMode.NEXT_STEP


@pytest.mark.parametrize("options", [QUICK, {"max_turns": 6}], ids=["won", "truncated"])
def test_scaling_changes_no_game_and_masks_are_never_empty(options):
    plain = gymnasium.make("Katan-v1", scaled=False, **options)
    env = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make("Katan-v1", **options))
    (seen, _), (scaled, info) = plain.reset(seed=1), env.reset(seed=1)
    env.action_space.seed(0)
    while "episode" not in info:
        assert np.array_equal(info["action_mask"], plain.unwrapped.action_masks())
        action = env.action_space.sample(info["action_mask"])
        (seen, *expected, _), (scaled, *result, info) = plain.step(action), env.step(action)
        assert result == expected
        assert np.array_equal(scaled, observation.scaled(seen))
        assert env.observation_space.contains(scaled)
    for mask in (info["action_mask"], env.unwrapped.action_masks()):
        assert [actions.name(action) for action in mask.nonzero()[0]] == ["end"]


@pytest.mark.parametrize("mode", list(AutoresetMode), ids=lambda mode: mode.value)
@pytest.mark.parametrize(
    ("options", "seed", "position"),
    [
        ({**QUICK, "shaping": 0.5, "seat": 2}, 7, None),
        ({"max_turns": 5, "players": 3}, [5, 3, 5], None),
        ({**QUICK, "max_episode_steps": 11}, 0, None),
        ({"max_episode_steps": 4, "scaled": False}, [4, 5, 6], ONE_CITY_TO_WIN),
    ],
    ids=["won", "truncated", "step limit", "position"],
)
def test_the_vector_form_plays_exactly_as_gymnasiums_own(mode, options, seed, position):
    both, random, endings = ours_and_gymnasiums(mode, **options), np.random.default_rng(0), 0
    results = [games.reset(seed=seed, options={"position": position}) for games in both]
    while endings < 7:
        assert_alike(*results)
        masks = both[0].action_masks()
        assert masks.any(axis=1).all()
        assert np.array_equal(masks, both[1].call("action_masks"))
        chosen = random_legal(masks, random)
        results = [games.step(chosen) for games in both]
        endings += (ended := results[0][2] | results[0][3]).sum()
        if mode == AutoresetMode.DISABLED and ended.any():
            assert_alike(*results)
            results = [games.reset(options={"reset_mask": ended}) for games in both]
    assert_alike(*(games.reset() for games in both))


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_replaced_actions_are_those_of_the_single_environment(mode):
    both = ours_and_gymnasiums(mode, on_illegal="replace", max_turns=4)
    assert_alike(*(games.reset(seed=2) for games in both))
    for step in range(40):
        assert_alike(*(games.step(np.full(3, step)) for games in both))


def test_a_finished_game_stands_for_a_step_and_ignores_its_action():
    games = gymnasium.make_vec("Katan-v1", 2)
    masks = games.reset(seed=0, options={"position": [ONE_CITY_TO_WIN, None]})[1]["action_mask"]
    _, rewards, terminated, _, infos = games.step([BUILD_CITY, masks[1].argmax()])
    assert (rewards.tolist(), terminated.tolist(), games.game(0).winner) == ([1, 0], [1, 0], 0)
    with pytest.raises(IllegalMove, match="game 1"):
        games.step([0, BUILD_CITY])
    assert games.game(0).winner == 0
    _, rewards, terminated, *_ = games.step([-5, infos["action_mask"][1].argmax()])
    assert (rewards.any(), terminated.any()) == (False, False)
    assert games.game(0).position()["points_to_win"] == 10  # the position's options went with it


def test_without_autoreset_a_finished_game_must_be_reset():
    games = gymnasium.make_vec("Katan-v1", 1, autoreset_mode=AutoresetMode.DISABLED)
    games.reset(options={"position": ONE_CITY_TO_WIN})
    games.step([BUILD_CITY])
    with pytest.raises(KatanError, match=r"game 0 is over.*reset_mask"):
        games.step([0])


def test_vector_wrappers_normalise_and_count_each_episode_rightly():
    games = gymnasium.make_vec("Katan-v1", 3, shaping=1.0, max_episode_steps=4)
    games = vector_wrappers.RecordEpisodeStatistics(vector_wrappers.NormalizeObservation(games))
    infos, episodes = games.reset(seed=0)[1], []
    for _ in range(20):
        seen, *_, infos = games.step(infos["action_mask"].argmax(axis=1))
        if "episode" in infos:
            episodes += zip(infos["episode"]["l"], infos["episode"]["r"], strict=True)
    assert episodes == [(4, 2.0)] * 12  # two settlements and two roads
    assert seen.min() < 0


def test_a_listed_seed_decides_its_game_whatever_is_beside_it():
    one, many = gymnasium.make("Katan-v1"), gymnasium.make_vec("Katan-v1", 3)
    assert np.array_equal(many.reset(seed=[None, 9, 1])[0][1], one.reset(seed=9)[0])
    assert np.array_equal(many.reset()[0][1], one.reset()[0])


@pytest.mark.parametrize("mode", ["ansi", "rgb_array"])
def test_the_vector_form_draws_what_each_learner_sees(mode):
    both = [
        gymnasium.make_vec("Katan-v1", 2, kind, render_mode=mode, seat=1) for kind in (None, "sync")
    ]
    for games in both:
        games.reset(seed=3)
    assert data_equivalence(both[0].render(), both[1].render())


def test_call_answers_for_each_game():
    games = gymnasium.make_vec("Katan-v1", 2)
    masks = games.reset(seed=0)[1]["action_mask"]
    assert np.array_equal(games.call("action_masks"), masks)
    assert games.call("game")[1].position() == games.game(1).position()
    assert games.get_attr("observation_space") == (games.single_observation_space,) * 2
    for name in ("nothing", "step"):
        with pytest.raises(AttributeError):
            games.call(name)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"seed": [1]}, "one for each of the 2 games, not 1"),
        ({"seed": [1, -1]}, "seed must be"),
        ({"seed": "1"}, "seed must be an integer"),
        ({"options": {"reset_mask": [1, 0]}}, "2 booleans"),
        ({"options": {"reset_mask": np.zeros(2, bool)}}, "at least one true"),
        ({"options": {"position": [None, make_position(seats=2)]}}, "has 2 players"),
        ({"options": 3}, "must be a mapping"),
    ],
)
def test_a_refused_reset_keeps_the_games(arguments, reason):
    games = gymnasium.make_vec("Katan-v1", 2)
    games.reset(seed=0)
    twin = pickle.loads(pickle.dumps(games))
    with pytest.raises(KatanError, match=reason):
        games.reset(**arguments)
    chosen = games.action_masks().argmax(axis=1)
    assert_alike(games.step(chosen), twin.step(chosen))


def test_games_in_which_the_learner_never_moves_are_reported():
    games = gymnasium.make_vec("Katan-v1", 2, max_turns=1)
    with pytest.raises(InvalidPosition, match="before the learner"):
        games.reset(options={"position": make_position(active=1)})
    with pytest.raises(KatanError, match="reset"):
        games.step([0, 0])
    games.reset(seed=0)
    assert games.game(1).actor == 0


@pytest.mark.parametrize("limit", [{"max_turns": 2}, {"max_episode_steps": 7}], ids=str)
def test_every_episode_is_recorded_from_its_own_start(limit, tmp_path):
    games, endings = gymnasium.make_vec("Katan-v1", 2, record_to=tmp_path, **limit), []
    games.reset(seed=0)
    while len(endings) < 4:
        truncated = games.step(games.action_masks().argmax(axis=1))[3]
        endings += [games.game(index).position() for index in truncated.nonzero()[0]]
    replayed = [Record.load(path).game().position() for path in tmp_path.iterdir()]
    assert sorted(map(str, replayed)) == sorted(map(str, endings))
