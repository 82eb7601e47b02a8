"""Whatever the readers and the public calls are given, only our own errors come out."""

import contextlib
import copy
import json
import os

import numpy as np
import pytest
from helpers import SAMPLES, random_play
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import katan_agents
import katan_env
from katan_agents.training.config import SETTINGS
from katan_agents.training.config_file import read_settings
from katan_env import Game, GameBatch, KatanError, Record, actions, observation
from katan_env.text.vocabulary import KIND_NAMES, PHASE_NAMES

fuzz = settings(
    max_examples=int(os.environ.get("KATAN_FUZZ_EXAMPLES", 150)),
    deadline=None,
    derandomize="KATAN_FUZZ_EXAMPLES" not in os.environ,
    database=None,
    suppress_health_check=list(HealthCheck),
)
only_ours = contextlib.suppress(KatanError)

GAMES = list({(game.phase, game.turns // 60): game.copy() for game in random_play(5)}.values())
AGENTS = [
    *map(katan_agents.load, ("greedy", "haggler", "champion")),
    katan_agents.load("search", 0, simulations=18),
]
WORDS = [
    *KIND_NAMES,
    *PHASE_NAMES,
    *"01237+=-²",
    "19",
    "53",
    "0-3",
    "counter",
    "for",
    "ore",
    "wood",
]
phrases = st.text(max_size=20) | st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join)
scalars = st.none() | st.booleans() | st.integers(-2, 20) | st.integers() | st.floats() | phrases
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(phrases, inner, max_size=3),
    max_leaves=6,
)
odd_arrays = arrays.arrays(
    arrays.scalar_dtypes(),
    st.sampled_from(
        [(), (0,), (1,), (3,), (3, 1), (actions.SIZE,), (observation.SIZE,), (0, observation.SIZE)]
    ),
)
anything = values | odd_arrays


def assert_playable(game):
    random = np.random.default_rng(0)
    for _ in range(40):
        if game.actor is None:
            break
        seen = game.observe(game.actor)
        assert (seen["observation"].view(np.uint8) <= observation.HIGH).all()
        game.step(random.choice(np.flatnonzero(seen["action_mask"])))
    assert Game.from_position(game.position()).position() == game.position()


@fuzz
@given(st.sampled_from(GAMES), phrases)
def test_the_move_reader(game, move):
    game = game.copy()
    before = game.position()
    try:
        game.play(move)
    except katan_env.IllegalMove:
        assert game.position() == before
    else:
        assert_playable(game)


def mutate(data, node):
    """Replace or drop one part of a nested value."""
    key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
    if isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 3)):
        mutate(data, node[key])
    elif data.draw(st.integers(0, 4)):
        node[key] = data.draw(st.integers(0, 4) | values)
    else:
        del node[key]


@fuzz
@given(st.sampled_from(GAMES), st.sampled_from(GAMES), st.data())
def test_the_position_reader(game, donor, data):
    position, other = game.position(), donor.position()
    for key in data.draw(st.lists(st.sampled_from(list(other)), max_size=3)):
        position[key] = other[key]
    for _ in range(data.draw(st.integers(0, 2))):
        mutate(data, position)
    given_position = copy.deepcopy(position)
    try:
        game = Game.from_position(position, seed=0)
    except katan_env.InvalidPosition:
        return
    assert repr(position) == repr(given_position)
    assert_playable(game)


def spliced(original):
    def splice(start, length, insert):
        return original[:start] + insert + original[start + length :]

    starts = st.integers(0, min(len(original), 2500))
    return st.builds(
        splice,
        starts,
        st.integers(0, 8) | st.just(len(original)),
        st.binary(max_size=8) | phrases.map(lambda text: text.encode(errors="replace")),
    )


@pytest.mark.parametrize(
    ("read", "original"),
    [
        (Record.load, (SAMPLES / "record-v1.katan").read_bytes()[:900]),
        (katan_env.load_position, (SAMPLES / "position-v1.json").read_bytes()),
        (read_settings, (SAMPLES / "run-v1" / "config.toml").read_bytes()),
        (katan_agents.load, (SAMPLES / "run-v1" / "latest.safetensors").read_bytes()),
    ],
    ids=["record", "position", "configuration", "checkpoint"],
)
@fuzz
@given(data=st.data())
def test_the_file_readers(tmp_path, read, original, data):
    (tmp_path / "file").write_bytes(data.draw(spliced(original)))
    with only_ours:
        read(tmp_path / "file")


@fuzz
@given(st.sampled_from(["version", "format", "sha256", "features_version"]) | phrases, values)
def test_the_checkpoint_header_reader(tmp_path, key, value):
    import safetensors.numpy

    tensors, info = katan_agents.networks.checkpoint.read_checkpoint(SAMPLES / "run-v1")
    safetensors.numpy.save_file(
        tensors, tmp_path / "file", {"katan": json.dumps(info | {key: value})}
    )
    with only_ours:
        katan_agents.load(tmp_path / "file")


@fuzz
@given(anything, anything)
def test_public_calls_with_any_arguments(first, second):
    game, batch, env = GAMES[3].copy(), GameBatch(3, seed=0), katan_env.env()
    games, agent = katan_env.SingleSeatVectorEnv(3), katan_agents.load("champion")
    env.reset(seed=0)
    games.reset(seed=0)
    takers_of_one = [
        *(game.play, game.step, game.observe, game.hand, game.points, game.road_length),
        *(
            game.outcomes,
            game.move_name,
            game.svg,
            game.copy,
            Game.from_position,
            Game.from_observation,
        ),
        *(batch.step, batch.observe, batch.game, env.step, env.observe, env.reset, games.step),
        *(actions.name, actions.kind, actions.ids, observation.tensors, observation.planes),
        *(agent.act, agent.analyse, Record.loads),
    ]
    for call in takers_of_one:
        with only_ours:
            call(first)
    for call in (Game, batch.step, batch.observe, env.reset, agent.act_batch):
        with only_ours:
            call(first, second)


@fuzz
@given(
    st.sampled_from(
        [*katan_env.options.OPTION_NAMES, "seed", "max_turns", "shaping", "skip_forced"]
    ),
    st.sampled_from(list(SETTINGS)),
    anything,
)
def test_any_value_of_an_option(option, setting, value):
    with only_ours:
        GameBatch(1, **{option: value})
    with only_ours:
        katan_agents.TrainConfig(**{setting: value})


@fuzz
@given(st.sampled_from(GAMES), st.integers(0, 2**32), st.sampled_from([0.001, 0.02, 0.5, 1]))
def test_made_up_observations_within_the_space(game, seed, share):
    random = np.random.default_rng(seed)
    seen = game.observe(game.actor or 0)["observation"]
    made_up = np.where(
        random.random(len(seen)) < share, random.integers(observation.HIGH + np.int64(1)), seen
    )
    mask = np.append(random.random(actions.SIZE - 1) < 0.5, True)
    for agent in AGENTS:
        with only_ours:
            assert mask[agent.act({"observation": made_up, "action_mask": mask})]
    with only_ours:
        assert_playable(Game.from_observation(made_up, seed))
