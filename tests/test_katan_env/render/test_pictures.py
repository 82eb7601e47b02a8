import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest
from helpers import BOARD, SAMPLES, game_with, played_game, random_play
from PIL import Image

import katan_env
from katan_agents.cli import main
from katan_env import Record
from katan_env.render.scene import CORNER_PLACES, HEX_PLACES
from katan_env.render.view import short_names
from katan_env.text.vocabulary import PHASE_NAMES


def texts(svg):
    return [
        element.text
        for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    ]


def test_a_seats_view_is_the_same_whatever_the_others_hide():
    one, other = (
        game_with({}, {"hand": {resource: 2}, "cards": {card: 1}})
        for resource, card in (("ore", "knight"), ("wool", "victory-point"))
    )
    assert one.svg(0) == other.svg(0)
    assert np.array_equal(one.image(0), other.image(0))
    assert one.svg(1) != other.svg(1)
    assert one.svg() != other.svg()


def test_a_single_seat_environment_renders_only_what_the_learner_knows():
    env = katan_env.SingleSeatEnv(render_mode="ansi")
    env.reset(seed=0)
    assert env.render().count("hidden") == 6


def test_labels_number_every_corner_and_hex_and_names_stay_text():
    game = game_with(seats=2)
    labelled = texts(game.svg(labels=True, names=["<b>&\0", "two"]))
    assert {*map(str, range(54)), *(f"hex {index}" for index in range(19)), "<b>&"} <= set(labelled)
    assert "hex 0" not in texts(game.svg())
    assert "hex 0" in texts(game._repr_svg_())


def test_a_piece_is_painted_on_its_corner():
    changed = np.argwhere(
        (game_with({}, {"cities": [30]}).image() != game_with().image())[:, :690].any(axis=2)
    )
    assert changed.mean(axis=0)[::-1] == pytest.approx(CORNER_PLACES[30], abs=4)


def test_the_human_window_shows_the_picture():
    import pygame

    env = katan_env.env(render_mode="human")
    env.reset(seed=0)
    shown = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    env.close()
    assert np.array_equal(shown, env.game.image())


def test_a_game_exports_as_a_gif_with_a_frame_for_each_turn(tmp_path):
    sample = SAMPLES / "record-v1.katan"
    tmp_path = tmp_path / "new" / "folder"
    for ending in ("gif", "png", "svg"):
        assert (
            main(["draw", str(sample), "--move", "60", "--out", str(tmp_path / f"game.{ending}")])
            == 0
        )
    games = list(Record.load(sample).replay())[:61]
    with Image.open(tmp_path / "game.gif") as gif, Image.open(tmp_path / "game.png") as png:
        assert (
            gif.n_frames == len({game.turns for game in games}) + 6
        )  # and for set-up's placements
        assert gif.size == png.size
    assert "champion" in texts((tmp_path / "game.svg").read_text())


def test_letters_beyond_ascii_are_painted_as_themselves():
    game = game_with(seats=2)
    names = ["Õie", "Šie", "Жie", "\ue000ie"]  # no font has the last, so it shows what a box is
    assert len({game.image(names=[name, "b"]).tobytes() for name in names}) == len(names)


def test_harbours_are_drawn_on_their_own_edges_and_in_the_sea():
    edges = ["7-11", "21-27", "43-47", "48-52", "50-53", "32-37", "15-20", "2-6", "1-4"]
    game = game_with(harbours=dict(zip(edges, BOARD["harbours"], strict=True)))
    discs = ElementTree.fromstring(game.svg()).iter("{http://www.w3.org/2000/svg}circle")
    places = [(float(d.get("cx")), float(d.get("cy"))) for d in discs if d.get("r") == "23"]
    gaps = np.linalg.norm(np.array(places)[:, None] - CORNER_PLACES, axis=2)
    assert {"{}-{}".format(*sorted(row.argsort()[:2])) for row in gaps} == set(edges)
    assert np.linalg.norm(np.array(places)[:, None] - HEX_PLACES, axis=2).min() > 64 + 23
    assert "21-27 ore" in str(game)


@pytest.mark.parametrize(
    ("names", "shown"),
    [
        (["Ada", "greedy", "greedy"], ["Ada", "greedy 1", "greedy 2"]),
        (["a 1", "a", "a"], ["a 1 0", "a 1", "a 2"]),
        (["two\nlines", "runs/long-sweep/best.safetensors"], ["two lines", "…ong-sweep/best"]),
        (
            ["wide/checkpoints/last", "thin/checkpoints/last"],
            ["wide/checkpoin…", "thin/checkpoin…"],
        ),
        (
            ["runs/sweep/width-64/latest", "runs/sweep/width-32/latest"],
            ["…idth-64/latest", "…idth-32/latest"],
        ),
    ],
)
def test_names_are_shortened_and_still_told_apart(names, shown):
    assert short_names(names, 15) == shown


def test_an_open_offer_is_shown_with_each_answer():
    hands = [{"hand": {name: 2}} for name in ("wool", "wool", "ore", "brick")]
    moves = ["offer 1 ore for 1 wool", "counter 1 brick for 2 ore", "accept"]
    game = game_with(*hands, active=2, moves=moves)
    shown = texts(game.svg(1))
    ends = [shown[shown.index(f"Seat {seat}") - 2] for seat in (1, 3)] + shown[-1:]
    assert ends == ["accepted", "offered 1 ore for 1 wool", "countered with 1 brick for 2 ore"]
    assert str(game).splitlines()[-4:] == [
        "seat 2 offered 1 ore for 1 wool",
        "seat 3 countered with 1 brick for 2 ore",
        "seat 0 accepted",
        "Turn 1: Seat 1 to answer the offer",
    ]


def test_captions_and_cards_are_in_words_in_every_phase():
    games = {game.phase: game.copy() for game in random_play(0, 10_000)}
    captions = {phase: str(game).splitlines()[-1] for phase, game in games.items()}
    assert set(captions) == set(PHASE_NAMES)
    assert captions["setup-road"].startswith("Set-up: Seat")
    assert captions["setup-road"].endswith("to place a road")
    game = game_with({"cards": {"plenty": 1, "knight": 2}}, seats=2)
    shown = texts(game.svg(names=["Ada", "Bo"]))
    assert {"Ada to build or trade", "unplayed cards: 2 knight, 1 year of plenty"} <= set(shown)
    assert "unplayed cards: 2 knight, 1 plenty" in str(game)


def test_a_caption_is_good_english_for_a_player_named_you():
    game = played_game(0, players=2, board="small", points_to_win=4)
    names = ["You" if seat == game.winner else "Ada" for seat in range(2)]
    assert "You won" in texts(game.svg(names=names))
