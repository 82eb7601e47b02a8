"""Whether a seat is asked tells of its cards. That must reach no one who plays a single seat."""

import pickle
from itertools import islice

import gymnasium
import numpy as np
import pytest
from helpers import make_position

import katan_agents
import katan_env
from katan_agents.web.live_game import SEAT, LiveGame
from katan_env import Game, GameBatch, KatanError, Record, actions
from katan_env.actions import Kind

# Seat 1 is asked before each of its rolls in one of these games, and never in the other.
TWINS = [make_position({}, {"cards": {card: 1}}) for card in ("knight", "victory-point")]
PASSES = [actions.ids(kind)[0] for kind in (Kind.ROLL, Kind.END, Kind.DECLINE)]


def passive(observation):
    mask = observation["action_mask"]
    return next((action for action in PASSES if mask[action]), int(mask.argmax()))


class Listener:
    """Each of its players keeps all that it is given."""

    def __init__(self):
        self.players, self.heard = [], []

    def new_game(self):
        self.players.append(Listener())
        return self.players[-1]

    def act(self, observation):
        self.heard.append(b"".join(part.tobytes() for part in observation.values()))
        return passive(observation)


def test_a_waiting_seat_of_the_aec_environment_sees_it_only_on_request():
    def experience(position, **options):
        env = katan_env.env(max_turns=12, **options)
        env.reset(seed=0, options={"position": position})
        while not env.truncations["player_2"]:
            seen = env.observe("player_2")["observation"]
            yield env.agent_selection, seen.tobytes(), str(env.infos)
            env.step(passive(env.last()[0]))

    for options in ({}, {"skip_forced": True}):
        one, other = (list(experience(position, **options)) for position in TWINS)
        assert (one != other) == bool(options)


def test_a_batch_that_asks_for_forced_moves_shows_a_waiting_seat_nothing():
    games = [Game.from_position(each, seed=0) for each in TWINS]
    for game in games:
        game.play("end")
    assert np.array_equal(*GameBatch(games, skip_forced=False).observe(3))


@pytest.mark.parametrize(
    ("hidden", "move"),
    [
        (({"cards": {"knight": 1}}, {"cards": {"victory-point": 1}}), "end"),
        (({"hand": {"wool": 1}}, {"hand": {"grain": 1}}), "offer 1 ore for 1 wool"),
    ],
)
def test_a_batch_that_skips_forced_moves_shows_no_waiting_seat(hidden, move):
    unknown = {"hand": {"wool": 1, "grain": 1}}
    games = [
        Game.from_position(make_position({"hand": {"ore": 4}}, each, unknown)) for each in hidden
    ]
    for game in games:
        game.play(move)
    batch = GameBatch(games, seed=0)
    for each in (batch, pickle.loads(pickle.dumps(batch))):
        for final in (False, True):
            with pytest.raises(KatanError, match="skip_forced=False"):
                each.observe((each.actors + 1) % 4, final=final)
    assert np.array_equal(batch.observe(batch.actors), batch.observations)


@pytest.mark.parametrize("limit", [{"max_turns": 2}, {"max_decisions": 3}])
@pytest.mark.parametrize("restart", [False, True])
def test_the_end_of_a_game_shows_it_to_no_seat(limit, restart):
    def ending(position):
        batch = GameBatch([Game.from_position(position, seed=0)], restart=restart, **limit)
        while not batch.truncated[0]:
            batch.step([passive({"action_mask": batch.action_masks[0]})])
        return [batch.observe(seat, final=True) for seat in (0, 2, 3)]

    assert np.array_equal(*map(ending, TWINS))


def test_sampled_worlds_have_no_secrets_to_keep_from_a_search():
    worlds = GameBatch.from_observations(Game.from_position(TWINS[0]).observe(0), 4, seed=0)
    worlds.step(worlds.random_actions())
    assert np.array_equal(worlds.observe(3)[2], worlds.game(2).observe(3)["observation"])


@pytest.mark.parametrize("is_vector", [False, True], ids=["single", "vector"])
def test_neither_a_learner_nor_another_opponent_sees_it(is_vector):
    def experience(position):
        holder, bystander = Listener(), Listener()
        options = {"opponents": [holder, bystander, passive], "shaping": 0.1, "max_turns": 40}
        make = gymnasium.make_vec if is_vector else gymnasium.make
        env = make("Katan-v1", render_mode="ansi", **options)
        told = [env.reset(seed=0, options={"position": position})]
        while len(told) == 1 or not np.any(told[-1][3]):
            action = passive({"action_mask": told[-1][-1]["action_mask"].ravel()})
            picture = env.render()
            told.append(env.step([action] if is_vector else action))
            told[-1][-1]["picture"] = picture
        return (pickle.dumps(told), bystander.players[0].heard), len(holder.players[0].heard)

    (seen, asked), (seen_in_twin, asked_in_twin) = map(experience, TWINS)
    assert asked > asked_in_twin
    assert seen == seen_in_twin


def test_an_agent_of_the_parallel_environment_does_not_see_it():
    def experience(position, **options):
        env = katan_env.parallel_env(max_turns=6, scaled=False, **options)
        *results, infos = env.reset(seed=0, options={"position": position})
        while env.agents:
            yield pickle.dumps([each["player_0"] for each in (*results, infos)])
            *results, infos = env.step({agent: passive(infos[agent]) for agent in env.agents})

    assert list(experience(TWINS[0])) == list(experience(TWINS[1]))
    assert list(experience(TWINS[0], skip_forced=True)) != list(
        experience(TWINS[1], skip_forced=True)
    )


def test_text_and_history_do_not_show_it():
    def reading(position):
        game = Game.from_position(position, seed=0)
        while game.turns < 6:
            game.step(passive(game.observe(game.actor)))
            yield game.text(0), game.history(0), game.history(2)

    assert list(reading(TWINS[0])) == list(reading(TWINS[1]))


def test_the_page_does_not_show_it():
    def shown(position):
        live = LiveGame(Game.from_position(position, seed=0), [f"{__name__}:passive"] * 3, 0)
        while (game := live.now.game).turns < 6:
            assert live.now.failure is None
            if game.actor == SEAT:
                yield live.state(live.now)
                live.move(str(len(live.now.log)), game.move_name(passive(game.observe(SEAT))))
            else:
                yield from live.advance()

    assert list(shown(TWINS[0])) == list(shown(TWINS[1]))


def test_an_agent_with_memory_is_given_its_own_choices_and_nothing_else(tmp_path):
    listener = Listener()
    katan_agents.evaluate(
        listener, "greedy", games=4, offers_per_turn=0, max_turns=40, record_to=tmp_path
    )
    expected, rivals_asked_to_roll = [], 0
    for record in map(Record.load, tmp_path.iterdir()):
        seat, heard = list(record.names).index("Listener"), []
        for game in islice(record.replay(), len(record.game().moves())):
            seen = game.observe(game.actor)
            if seen["action_mask"].sum() > 1 and game.actor == seat:
                heard.append(b"".join(part.tobytes() for part in seen.values()))
            elif seen["action_mask"].sum() > 1:
                rivals_asked_to_roll += game.phase == "roll"
        expected.append(heard)
    assert rivals_asked_to_roll > 0
    assert sorted(player.heard for player in listener.players) == sorted(expected)
    assert listener.heard == []
