"""Learning curves show what the logs hold, and no more."""

from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import SAMPLES, logged
from stored_runs import write_latest

import katan_agents
from katan_agents.cli import main
from katan_agents.plots.learning_curves import draw_strength
from katan_env import KatanError

HEADS = "time/steps,time/seconds,train/entropy,eval/win_rate,eval/games"


def write_run(folder, rows, heads=HEADS, **settings):
    write_latest(folder, **{"seed": folder.name, "evaluation_opponent": "greedy"} | settings)
    lines = [heads, *(",".join(map(str, row)) for row in rows)]
    (folder / "progress.csv").write_text("\n".join(lines) + "\n3000000,18")  # half a row
    return folder


@pytest.fixture
def study(tmp_path):
    for seed, rate in enumerate((0.38, 0.4, 0.42)):
        rows = [
            (5 * 10**5, 30, 2, "", ""),
            (10**6, 60, 1, 0.2, 96),
            (2 * 10**6, 120, 1, rate, 1000),
        ]
        write_run(tmp_path / "study" / f"seed-{seed}", rows)
    return tmp_path / "study"


def points(figure):
    return figure.axes[0].lines[0].get_xydata().tolist()


def band_at(figure, x):
    corners = np.concatenate([each.vertices for each in figure.axes[0].collections[0].get_paths()])
    heights = corners[corners[:, 0] == x, 1]
    return [heights.min(), heights.max()]


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_a_study_is_its_mean_with_a_band_over_its_seeds(study):
    figure = katan_agents.plot(study, names=["mine"])
    np.testing.assert_allclose(points(figure), [[1, 20], [2, 40]])
    assert band_at(figure, 2) == pytest.approx([35.03, 44.97], abs=0.01)  # 4.303 × 2 / √3
    assert band_at(katan_agents.plot(study, band="range"), 2) == pytest.approx([38, 42])
    assert band_at(figure, 1) == pytest.approx([15.8, 25.0], abs=0.1)  # alike, in 288 games
    assert legend(figure) == ["mine (3 seeds)"]
    assert figure.axes[0].get_ylabel() == "Win rate against greedy (%)"
    by_time = katan_agents.plot(study, by="time", column="train/entropy")
    assert points(by_time) == [[0.5, 2], [1, 1], [2, 1]]


def test_a_runs_band_follows_each_ratings_games(study):
    figure = katan_agents.plot(study / "seed-1")
    assert band_at(figure, 1) == pytest.approx([13.2, 29.1], abs=0.1)
    assert band_at(figure, 2) == pytest.approx([37.0, 43.1], abs=0.1)


def test_a_log_without_the_games_gets_no_band(tmp_path):
    run = write_run(tmp_path / "run", [(1, 1, 1, 0.2), (2, 2, 1, 0.3)], HEADS.rpartition(",")[0])
    with pytest.warns(UserWarning, match="no band"):
        figure = katan_agents.plot(run)
    assert len(points(figure)) == 2
    assert not any(len(each.vertices) for each in figure.axes[0].collections[0].get_paths())
    stored = katan_agents.plot(SAMPLES / "run-v1", column="train/entropy")
    assert len(points(stored)) == len(logged(SAMPLES / "run-v1"))


def test_a_mean_is_of_the_same_seeds_all_the_way(study):
    write_run(study / "seed-3", [(10**6, 60, 1, 0.2, 96), (15 * 10**5, 90, 1, 0.7, 96)])
    (study / "seed-4").mkdir()
    write_run(study / "seed-5", [(0, 0, "", 0.7, 1000)])  # only its start was rated
    with pytest.warns(UserWarning, match="left out"), pytest.warns(UserWarning, match="shortest"):
        figure = katan_agents.plot(study, names=["mine"])
    np.testing.assert_allclose(points(figure), [[1, 20], [1.5, 40]])
    assert legend(figure) == ["mine (4 seeds)"]


def test_curves_against_different_opponents_say_so(study):
    other = write_run(study.parent / "other", [(1, 1, 1, 0.2, 96)], evaluation_opponent="champion")
    figure = katan_agents.plot([study, other], names=["a", "b"])
    assert legend(figure) == ["a (3 seeds, against greedy)", "b (against champion-3)"]
    assert figure.axes[0].get_ylabel() == "Win rate (%)"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"players": [2, 2, 4]}, [" (players 4)", " (players 2)"]),
        ({"players": [4, 4, 2], "points_to_win": 10}, ["", ""]),
        ({"offers_per_turn": [0, 0, 3]}, ["", " (offers_per_turn 0/3)"]),
        ({"board": ["small"]}, [" (board shuffled)", " (board small)"]),
        (
            {"positions": "ends", "win_out_of_turn": True},
            ["", " (positions ends, win_out_of_turn True)"],
        ),
    ],
)
def test_ratings_from_different_tables_say_so(settings, words, study):
    other = write_run(study.parent / "other", [(1, 1, 1, 0.2, 96)], **settings)
    figure = katan_agents.plot([study / "seed-0", other], names=["a", "b"])
    assert legend(figure) == [f"a{words[0]}", f"b{words[1]}"]
    assert figure.axes[0].get_ylabel() == "Win rate against greedy (%)"


def test_a_curve_is_no_mean_of_runs_that_are_not_seeds_of_one_study(study):
    write_latest(study / "seed-2", seed="seed-0")
    with pytest.raises(KatanError, match="same --seed"):
        katan_agents.plot(study)
    write_latest(study / "seed-2", seed=2, evaluation_opponent="random")
    with pytest.raises(KatanError, match="evaluation_opponent is 'greedy' in"):
        katan_agents.plot(study)


def test_names_stay_text_in_every_format(study):
    names, runs = ["_first $x^$", "<b>\\bad &\x01"], [str(study / f"seed-{n}") for n in (0, 1)]
    for ending, start in (("png", b"\x89PNG"), ("PDF", b"%PDF"), ("svg", b"<?xml")):
        out = study / f"curves.{ending}"
        assert main(["plot", *runs, "--names", *names, "--out", str(out)]) == 0
        assert out.read_bytes().startswith(start)
    texts = {each.text.strip() for each in ElementTree.parse(out).findall(".//{*}text")}
    assert {"_first $x^$", "<b>\\bad &"} <= texts
    assert b"/Type3" not in (study / "curves.PDF").read_bytes()


def test_no_label_is_clipped_and_no_legend_covers_a_curve(study):
    report = katan_agents.tournament(["random", "haggler", "greedy"], 4, max_turns=1)
    names = ["a long name " * 12, "b", "c"]
    curves = katan_agents.plot(sorted(study.iterdir()), names=names)
    for figure in (draw_strength([1, 2], report), curves):
        figure.draw_without_rendering()
        key = figure.legends[0].get_window_extent()
        for box in (key, *(axes.yaxis.label.get_window_extent() for axes in figure.axes)):
            assert figure.bbox.count_contains(box.padded(-0.5).corners()) == 4
        assert not any(key.overlaps(axes.bbox) for axes in figure.axes)


def test_what_cannot_be_drawn_is_refused_with_the_cause(study):
    unrated = write_run(study.parent / "unrated", [(1, 1, 1, "", "")])
    damaged = write_run(study.parent / "damaged", [(1, 1, 1, "high", 8)])
    for run, settings, reason in (
        (study.parent, {}, "neither a run nor a study"),
        (unrated, {}, "evaluations above 0"),
        (damaged, {}, r"progress\.csv, line 2"),
        (study, {"column": "train/entrpy"}, "did you mean 'train/entropy'"),
        (study, {"out": study / "config.toml"}, "needs an ending"),
        (study, {"names": ["a", "b"]}, "expected 1 names"),
    ):
        with pytest.raises(KatanError, match=reason):
            katan_agents.plot(run, **settings)
