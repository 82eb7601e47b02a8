import gc
import weakref

import gymnasium
import numpy as np
import pytest

from katan_agents.players.outside import as_agent
from katan_env import KatanError, SingleSeatEnv, SingleSeatVectorEnv
from katan_env.batch.kernels import derive_seeds
from katan_env.observation import Player, tensors


class Diarist:
    """Plays the first legal move, and keeps what it was shown."""

    def __init__(self):
        self.seen, self.seeds = [], []

    def act(self, observation):
        self.seen.append(observation["observation"])
        return observation["action_mask"].argmax()

    def reseed(self, seed):
        self.seeds.append(seed)

    def places(self):
        """Each board and seat at which it sat. A seat is known by its rank in the set-up."""
        views = map(tensors, self.seen)
        return {(v.hexes[:, :6].tobytes(), v.players[0, Player.SETUP_RANK]) for v in views}


class Family:
    def __init__(self):
        self.members = []

    def new_game(self):
        self.members.append(Diarist())
        return self.members[-1]


def step(env, times=1):
    for _ in range(times):
        result = env.step(env.unwrapped.action_masks().argmax(axis=-1))
    return result


def test_each_rival_seat_of_each_game_gets_its_own_player():
    env = SingleSeatEnv(opponents=(family := Family()))
    for seed in (0, 1):
        env.reset(seed=seed)
        step(env, 5)
    assert [len(member.places()) for member in family.members] == [1] * 6
    assert len(set().union(*(member.places() for member in family.members))) == 6
    assert len({seed for member in family.members for seed in member.seeds}) == 6


@pytest.mark.parametrize("limit", [{"max_turns": 1}, {"max_episode_steps": 4}], ids=str)
@pytest.mark.parametrize("mode", ["SameStep", "NextStep"])
def test_a_restarted_game_gets_new_players_and_the_others_keep_theirs(mode, limit):
    family, shared = Family(), Diarist()
    games = SingleSeatVectorEnv(3, opponents=[family, shared, family], autoreset_mode=mode, **limit)
    games.reset(seed=0)
    step(games, 14)
    places = [member.places() for member in family.members if member.seen]
    assert len(places) >= 12
    assert all(len(each) == 1 for each in places)
    assert len(set().union(*places)) == len(places)
    assert len(shared.places()) >= 6


def test_a_new_game_that_returns_no_player_is_named():
    family = Family()
    family.new_game = lambda: None
    for env in (SingleSeatEnv(opponents=family), SingleSeatVectorEnv(2, opponents=family)):
        with pytest.raises(KatanError, match=r"new_game\(\) must return a player, not None"):
            env.reset(seed=0)
        with pytest.raises(KatanError, match="reset"):
            step(env)


@pytest.mark.parametrize("seated", [lambda rival: rival, as_agent], ids=["bare", "adapted"])
def test_an_opponents_seed_repeats_but_is_not_derived_like_the_games(seated):
    env = SingleSeatEnv(opponents=seated(rival := Diarist()))
    rival.seeds.clear()
    for seed in (5, 5, 6):
        env.reset(seed=seed)
    assert rival.seeds[0] == rival.seeds[1] != rival.seeds[2]
    assert rival.seeds[0] not in (5, *derive_seeds(5, 100, -16))


def test_an_object_with_only_act_batch_is_asked_for_all_games_at_once():
    sizes = []

    class Batched:
        def act_batch(self, observations, masks):
            sizes.append(len(masks))
            return masks.argmax(axis=1)

    games = SingleSeatVectorEnv(8, opponents=Batched())
    games.reset(seed=0)
    step(games, 4)
    assert max(sizes) > 4


@pytest.mark.parametrize("kind", [None, "sync"])
def test_opponents_that_are_set_play_from_the_next_move_in_their_own_games(kind):
    old, new = Diarist(), Family()
    games = gymnasium.make_vec("Katan-v1", 2, kind, opponents=old)
    infos = games.reset(seed=0)[1]
    games.set_attr("opponents", [old, new])
    old.seen.clear()
    for _ in range(5):
        infos = games.step(infos["action_mask"].argmax(axis=1))[4]
    boards = [{board for board, _ in each.places()} for each in (old, *new.members)]
    assert len(boards[0]) == 1
    assert boards[0] != boards[1] == boards[2] == boards[3]


@pytest.mark.parametrize("kind", [None, "sync"])
@pytest.mark.parametrize("name", ["shaping", "seat", "points_to_win"])
def test_an_option_cannot_be_set(kind, name):
    with pytest.raises(KatanError, match=f"only opponents can be set, not '{name}'"):
        gymnasium.make_vec("Katan-v1", 2, kind).set_attr(name, 1)


def test_refused_opponents_leave_the_old_ones_in_place():
    games = SingleSeatVectorEnv(2, opponents=(old := Diarist()))
    with pytest.raises(KatanError, match="agents, not names"):
        games.set_attr("opponents", [None, "greedy"])
    assert games.get_attr("opponents") == games.opponents == (old, old)


def test_opponents_that_were_replaced_are_let_go():
    games = SingleSeatVectorEnv(2, opponents=(old := Diarist()))
    games.reset(seed=0)
    games.opponents, old = [None, Diarist(), None], weakref.ref(old)
    gc.collect()
    step(games, 4)
    assert old() is None
    assert len(games.opponents[0][1].places()) == 2
    assert np.array_equal(games.action_masks().any(axis=1), [True, True])


def test_random_rivals_play_alike_whoever_plays_in_the_other_games():
    alone, mixed = (SingleSeatVectorEnv(2, seat=1, max_turns=9) for _ in range(2))
    mixed.set_attr("opponents", [None, Diarist()])
    for games in (alone, mixed):
        games.reset(seed=0)
    for _ in range(80):
        assert np.array_equal(step(alone)[0][0], step(mixed)[0][0])
    assert alone.game(1).moves() != mixed.game(1).moves()
