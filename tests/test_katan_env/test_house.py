"""House rules reach every way to play, and games without them give what they always did."""

import json

import gymnasium
import numpy as np
import pytest
import torch
from helpers import BOARD, island, make_position, played_game, with_seeded_actions
from pettingzoo.test import api_test

import katan_env
from katan_env import Game, GameBatch, InvalidPosition, InvalidRecord, KatanError, Record, symmetry
from katan_env.engine.house import HOUSE_RULES
from katan_env.observation import HOUSE_MARK, HOUSE_SIZE, House, has_house, house_of, scaled
from katan_env.options import OPTIONS, option_from_text

NUMBERS = ("dice_deck", "friendly_robber")
ON = dict.fromkeys(HOUSE_RULES, 1) | {"costs": "city: 2 ore", "card_deck": "5 knight"}
HOUSE = {"players": 3, "board": "small", "friendly_robber": 2, "dice_deck": 24}
BAY = island(set(range(19)) - {0, 1, 4}) | {"harbours": {"12-17": "ore", "2-6": "ore"}}


def test_every_column_of_the_house_has_room_and_keeps_its_place():
    assert max(column.span.stop for column in House) <= HOUSE_SIZE == 64
    assert [column.value for column in House] == [0, 11, 30, 31, 32, 33, 34, 35, 36, 56]


@pytest.mark.parametrize("rules", ["katan", "official"])
def test_a_game_without_house_rules_shows_and_saves_none(rules):
    game = played_game(0, moves=40, rules=rules, **{name: OPTIONS[name].default for name in ON})
    assert game.observe(0).keys() == {"observation", "action_mask"}
    assert not house_of(game.observe(0)).any()
    assert not has_house(game.observe(0))
    assert game.position() == played_game(0, moves=40, rules=rules).position()
    assert not game.position().keys() & {"custom", "dice_left", *HOUSE_RULES}
    assert game.position()["version"] == 2
    assert Record.of(game).dumps().startswith("katan-record 2\n")
    assert "house" not in katan_env.to_dataset([Record.of(game)])


@pytest.mark.parametrize("name", HOUSE_RULES)
def test_a_declared_rule_is_checked_shown_told_and_saved(name):
    column = HOUSE_RULES[name]
    wrong = f"be from 0 to {column.high}" if name in NUMBERS else "(be true|be a map|map names)"
    with pytest.raises(KatanError, match=f"{name} must {wrong}"):
        Game(**{name: column.high + 1})
    game = played_game(0, moves=60, offers_per_turn=0, **{name: ON[name]})
    assert game.observe(1)["house"][column.span].any()
    assert has_house(game.observe(1))
    assert column.about.in_words.format(ON[name]) in game.text(0)
    for picture in (str(game), game.svg()):
        assert name.replace("_", " ") in picture.lower()
        assert column.high == 1 or f" {ON[name]}" in picture
    text = Record.of(game).dumps()
    assert text.startswith(f"katan-record {column.about.file_version}\n")
    assert f"\n{name.replace('_', '-')}: {'true' if column.high == 1 else ON[name]}\n" in text
    assert Record.loads(text).game().position() == game.position()


@pytest.mark.parametrize("name", NUMBERS)
def test_a_rule_that_is_only_switched_on_names_its_usual_value(name):
    for switch_on in (
        lambda: Game(**{name: True}),
        lambda: GameBatch(1, **{name: np.True_}),
        lambda: Game.from_position(make_position(**{name: True})),
        lambda: option_from_text(name, " On"),
    ):
        with pytest.raises(KatanError, match=f"{name} .* value is {HOUSE_RULES[name].about.usual}"):
            switch_on()
    assert Game(seed=0, **{name: False}).position() == Game(seed=0).position()
    assert [option_from_text(name, text) for text in ("off", "False", "2")] == [0, 0, 2]


def test_observations_say_which_games_have_a_house():
    houses = [{}, {"board": "small"}, {"board": BAY}, *({name: ON[name]} for name in ON)]
    batch = GameBatch(
        [Game(3 + ("partners" in each), seed=0, **each) for each in houses], max_turns=12
    )
    expected, offers = [bool(each) for each in houses], 0
    for _ in range(600):
        batch.step(batch.random_actions())
        assert batch.observations[:, HOUSE_MARK].tolist() == expected
        offers += batch.observations[:, HOUSE_MARK + 1].any()
    assert offers > 0
    for rows in (batch.observations, torch.tensor(batch.observations)):
        assert has_house(rows).tolist() == has_house(scaled(rows)).tolist() == expected
    assert (symmetry.OBSERVATIONS[:, HOUSE_MARK] == HOUSE_MARK).all()


@pytest.mark.parametrize("read", [house_of, Game.from_observation, GameBatch.from_observations])
def test_a_house_cannot_be_forgotten(read):
    seen = played_game(2, moves=30, **HOUSE).observe(0)
    array = seen["observation"]
    for blind in (array, {"observation": array}, seen | {"house": 0 * seen["house"]}):
        with pytest.raises(KatanError, match="without its house"):
            read(blind)


def test_an_observation_that_was_stored_without_the_mark_is_taken_with_its_house():
    seen = played_game(2, moves=30, **HOUSE).observe(0)
    stored = seen | {"observation": seen["observation"].copy()}
    stored["observation"][HOUSE_MARK] = 0
    for game in (Game.from_observation(stored), GameBatch.from_observations(stored).game(0)):
        assert np.array_equal(game.observe(0)["observation"], seen["observation"])
        assert not game.position().get("offered", {}).get("brick", {}).get("brick")
    assert not has_house(stored)


@pytest.mark.parametrize("options", [HOUSE, {"board": BAY, "dice_deck": 5}])
def test_positions_records_and_datasets_keep_the_house(options):
    game = played_game(1, moves=150, **options)
    resumed = Game.from_position(json.loads(json.dumps(game.position())))
    assert resumed.position() == game.position()
    assert Record.loads(Record.of(resumed).dumps()).position == game.position()
    record = Record.loads(Record.of(game).dumps())
    rows = katan_env.to_dataset([record, Record.of(played_game(1, moves=5))], skip_forced=False)
    houses = {each.observe(0)["house"].tobytes() for each in list(record.replay())[:-1]}
    assert {row.tobytes() for row in rows["house"][rows["games"] == 0]} == houses
    assert not rows["house"][rows["games"] == 1].any()
    assert np.array_equal(has_house(rows["observations"]), rows["games"] == 0)


def test_a_typed_record_may_say_custom_anywhere_and_leave_out_the_harbours():
    hexes = f"katan-record 3\nhexes: {', '.join(BAY['hexes'])}\n"
    assert Record.loads(hexes + "Custom: TRUE").position["hexes"] == BAY["hexes"]
    with pytest.raises(InvalidRecord, match=r"line 2: the board has 3 sea hexes"):
        Record.loads(hexes + "harbours: none")
    with pytest.raises(InvalidRecord, match=r"line 3: .* 0-3 is out at sea"):
        Record.loads(hexes + "harbours: 0-3 ore\ncustom: true")


def test_pictures_and_prompts_leave_the_sea_out():
    game = Game(2, seed=0, board="small")
    assert game.svg(labels=True).count(">hex ") == 7
    assert sum(line.startswith("corner ") for line in game.text(0).splitlines()) == 24
    assert "corner 8: " in game.text(0)
    first = game.actor
    game.play("settlement 18")
    assert game.text(first).partition("corner 8: ")[2].splitlines()[0].endswith("; next to 12 13")
    assert "53" not in str(game)
    assert Game(seed=0, board=BAY).svg().count(">2:1<") == 2


def test_a_batch_mixes_games_with_and_without_house_rules():
    batch = GameBatch([Game(seed=0), Game(seed=1, **HOUSE), Game(seed=2, board=BAY)], max_turns=9)
    for _ in range(400):
        batch.step(batch.random_actions())
        assert np.array_equal(batch.house, [house_of(batch.game(n).observe(0)) for n in range(3)])
    assert batch.house[:, House.SEA.span].sum(axis=1).tolist() == [0, 12, 3]


def test_sampled_worlds_have_the_house_of_their_observation():
    game = played_game(2, moves=90, **HOUSE)
    seen = game.observe(game.actor)
    for worlds in (
        GameBatch.from_observations(seen, samples=3),
        GameBatch.from_observations(seen["observation"][None], house=seen["house"][None]),
    ):
        assert (worlds.house == seen["house"]).all()
        assert (worlds.action_masks == seen["action_mask"]).all()


@pytest.mark.parametrize(
    ("columns", "value"),
    [(House.SEA.span, 1), (House.SEA + 9, 1), (House.DICE_LEFT.span, 0), (House.DICE_LEFT, 2)],
)
def test_a_house_that_no_game_has_is_refused(columns, value):
    seen = Game(seed=0, board=BAY, dice_deck=24).observe(0)
    seen["house"][columns] = value
    for deal in (Game.from_observation, GameBatch.from_observations):
        with pytest.raises(InvalidPosition, match="no game"):
            deal(seen)


@pytest.mark.parametrize("house", [np.zeros(47), np.full(48, -1), np.full(48, 0.5), "sea"])
def test_a_house_outside_its_space_is_refused(house):
    with pytest.raises(KatanError, match="house"):
        Game.from_observation(Game(seed=0).observe(0) | {"house": house})


@pytest.mark.parametrize("index", [1, 7, 10])
def test_the_sea_turns_with_the_board(index):
    game = played_game(3, moves=60, board=BAY, dice_deck=9)
    seen = game.observe(game.actor)
    turned = {
        "observation": seen["observation"][symmetry.OBSERVATIONS[index]],
        "house": seen["house"][symmetry.HOUSES[index]],
    }
    mask = Game.from_observation(turned).observe(0)["action_mask"]
    assert np.array_equal(mask, seen["action_mask"][symmetry.MASKS[index]])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_aec_environment_has_a_house_in_its_space():
    env = katan_env.env(**HOUSE, max_turns=20)
    api_test(with_seeded_actions(env), num_cycles=100)
    env.reset(seed=0)
    assert np.array_equal(env.observe("player_1")["house"], env.game.observe(1)["house"])


def test_a_position_can_bring_house_rules_to_an_environment():
    env, position = katan_env.env(), {"position": make_position(dice_deck=24)}
    env.reset(seed=0)
    assert "house" not in env.observe("player_0")
    for options, draws in ((position, 24), (None, 0)):
        env.reset(seed=0, options=options)
        assert env.observe("player_0") in env.observation_space("player_0")
        assert env.observe("player_0")["house"][House.DICE_DECK] == draws
    with pytest.raises(InvalidPosition, match="dice_deck=24 where you gave 0"):
        katan_env.env(dice_deck=0).reset(options=position)


def test_a_position_fits_a_shuffled_island_of_its_outline():
    env = katan_env.env(**HOUSE)
    env.reset(options={"position": Game(seed=9, offers_per_turn=3, **HOUSE).position()})
    with pytest.raises(InvalidPosition, match="another board"):
        env.reset(options={"position": {**BOARD, "players": [{}] * 3}})


@pytest.mark.parametrize("options", [{}, HOUSE])
def test_the_other_environments_give_the_house_in_the_info(options):
    vector = gymnasium.make_vec("Katan-v1", 2, autoreset_mode="SameStep", max_turns=1, **options)
    infos = vector.reset(seed=0)[1]
    while "final_info" not in infos:
        infos = vector.step(infos["action_mask"].argmax(axis=1))[4]
    found = [
        katan_env.parallel_env(**options).reset(seed=0)[1]["player_1"],
        gymnasium.make("Katan-v1", **options).reset(seed=0)[1],
        *(infos, infos["final_info"]),
    ]
    draws = [info["house"][..., House.DICE_DECK].max() for info in found if "house" in info]
    assert draws == [24] * 4 * bool(options)


@pytest.mark.parametrize("options", [{"players": 3}, HOUSE])
def test_opponents_get_the_house_or_are_refused(options):
    given = {}

    def single(seen):
        given["single"] = seen.keys() - {"observation", "action_mask"}
        return seen["action_mask"].argmax()

    class Knowing:
        def act_batch(self, observations, masks, house):
            given["knowing"] = house[0, House.DICE_DECK]
            return masks.argmax(axis=1)

    class Older:
        def act_batch(self, observations, masks):
            given["older"] = True
            return masks.argmax(axis=1)

    class Open:
        def act_batch(self, observations, masks, **more):
            given["open"] = more["house"][0, House.DICE_DECK]
            return masks.argmax(axis=1)

    def play(rival):
        env = katan_env.SingleSeatEnv(opponents=[single, rival], **options)
        env.reset(seed=0)
        for _ in range(4):
            env.step(env.action_masks().argmax())

    play(Knowing())
    play(Open())
    if options is HOUSE:
        with pytest.raises(KatanError, match=r"act_batch\(self, observations, masks, house\)"):
            play(Older())
        assert given == {"single": {"house"}, "knowing": 24, "open": 24}
    else:
        play(Older())
        assert given == {"single": set(), "knowing": 0, "open": 0, "older": True}
