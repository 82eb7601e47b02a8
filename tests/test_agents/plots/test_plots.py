"""Learning curves show what the logs hold, and no more."""

from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import SAMPLES, logged

import katan_agents
from katan_agents.cli import main
from katan_agents.plots.strength import draw_strength
from katan_env import KatanError

HEADS = "time/steps,time/seconds,train/entropy,eval/win_rate,eval/games"


def write_run(folder, rows, heads=HEADS, opponent="greedy"):
    folder.mkdir(parents=True)
    (folder / "config.toml").write_text(f'evaluation_opponent = "{opponent}"')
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
    with pytest.warns(UserWarning, match="left out"), pytest.warns(UserWarning, match="shortest"):
        figure = katan_agents.plot(study, names=["mine"])
    np.testing.assert_allclose(points(figure), [[1, 20], [1.5, 40]])
    assert legend(figure) == ["mine (4 seeds)"]


def test_curves_against_different_opponents_say_so(study):
    other = write_run(study.parent / "other", [(1, 1, 1, 0.2, 96)], opponent="champion")
    figure = katan_agents.plot([study, other], names=["a", "b"])
    assert legend(figure) == ["a (3 seeds, against greedy)", "b (against champion)"]
    assert figure.axes[0].get_ylabel() == "Win rate (%)"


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
