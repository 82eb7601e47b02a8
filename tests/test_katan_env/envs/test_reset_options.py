"""What `reset` takes, in every environment: a position that agrees with the user's options."""

import pytest
from helpers import BOARD, make_position

import katan_env
from katan_env import Game, InvalidPosition, KatanError, Rules


class ForStableBaselines:
    def __init__(self, **options):
        self._games = pytest.importorskip("katan_agents.sb3").KatanVecEnv(2, **options)

    def reset(self, options):
        self._games.set_options(options)
        self._games.reset()

    @property
    def game(self):
        return self._games.get_attr("game")[1]


def vector(**options):
    return katan_env.SingleSeatVectorEnv(2, **options)


def started(env, position):
    env.reset(options={"position": position})
    return (env.game(1) if callable(env.game) else env.game).position()


pytestmark = pytest.mark.parametrize(
    "make",
    [katan_env.env, katan_env.parallel_env, katan_env.SingleSeatEnv, vector, ForStableBaselines],
)
FULL = Game(seed=0, board=BOARD).position()


def test_a_position_that_disagrees_with_a_given_option_is_refused(make):
    for options, conflict in [
        ({"points_to_win": 6}, "points_to_win=10 where you gave 6"),
        ({"offers_per_turn": 3}, "offers_per_turn=None where you gave 3"),
        ({"hand_limit": 9, "rules": "official"}, "rules='katan' where you gave 'official', and h"),
        ({"robber_on_desert": True}, "robber_on_desert=False where you gave True"),
        ({"board": {**BOARD, "hexes": BOARD["hexes"][::-1]}}, "another board"),
    ]:
        with pytest.raises(InvalidPosition, match=conflict):
            started(make(**options), FULL)
    with pytest.raises(InvalidPosition, match="rules='official' where you gave 'katan'"):
        started(make(rules="katan"), make_position())


def test_a_position_may_repeat_a_given_option_and_overrule_a_default(make):
    options = {"rules": Rules(), "robber_on_desert": True, "points_to_win": 6, "board": BOARD}
    position = Game(seed=0, hand_limit=9, **options).position()
    found = started(make(**options), position)
    assert (found["hand_limit"], found["offers_per_turn"]) == (9, None)
    assert started(make(robber_on_desert=True), make_position())["rules"] == "official"


def test_the_options_fill_in_what_a_position_leaves_out(make):
    env = make(points_to_win=6, robber_on_desert=True, board=BOARD)
    found = started(env, {"players": [{"hand": {"ore": 4}}, {}, {}, {}]})
    assert (found["points_to_win"], found["offers_per_turn"]) == (6, 3)
    assert (found["rules"]["robber_on_desert"], found["hexes"]) == (True, BOARD["hexes"])


def test_an_unknown_reset_option_is_refused(make):
    with pytest.raises(KatanError, match="'positon'; did you mean 'position'"):
        make().reset(options={"positon": FULL})
    for key, value in (("points_to_win", 5), ("options", {"position": FULL})):
        with pytest.raises(KatanError, match=f"unknown reset option '{key}'"):
            make().reset(options={key: value})
