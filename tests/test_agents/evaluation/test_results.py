"""The rows of a report, the pairwise table, and comparisons."""

import csv
import io
from itertools import permutations

import numpy as np
import pytest
from helpers import katan_json

import katan_agents
from katan_agents.cli import main
from katan_agents.evaluation.intervals import paired_interval
from katan_agents.evaluation.tables import results_as_csv
from katan_env import Game, GameBatch, Record, env

QUICK = {"offers_per_turn": 1, "points_to_win": 6}
FLAGS = ["--offers-per-turn", "1", "--points-to-win", "6", "--processes", "1"]


def rows_of(results):
    return [dict(zip(results, row, strict=True)) for row in zip(*results.values(), strict=True)]


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


@pytest.fixture(scope="module")
def report():
    agents = ["greedy", "haggler", "random", "no-offers:greedy"]
    return katan_agents.tournament(agents, 62, players=3, max_turns=40, **QUICK)


def test_the_summary_can_be_worked_out_from_the_rows(report):
    rows = rows_of(report.results)
    assert [(row["game"], row["seat"]) for row in rows] == list(np.ndindex(62, 3))
    assert 0 < report.truncated == sum(row["truncated"] for row in rows) / 3 < 62
    assert report.turns == pytest.approx(np.mean(report.results["turns"]))
    for agent in report.agents:
        is_own = np.array(report.results["agent"]) == agent.name
        own = {key: np.array(column)[is_own] for key, column in report.results.items()}
        means = {f"points_from_{source}": mean for source, mean in agent.points_from.items()}
        means |= {key: getattr(agent, key) for key in ("offers", "player_trades", "bank_trades")}
        means |= {"won": agent.win_rate, "points": agent.points}
        assert means == pytest.approx({key: own[key].mean() for key in means})
        assert agent.decisions == own["decisions"].sum()
        assert agent.wins_by_seat == [own["won"][own["turn_order"] == n].sum() for n in (1, 2, 3)]
        boards = own["board"]
        assert agent.interval == paired_interval(
            np.bincount(boards, own["won"]), np.bincount(boards)
        )


def test_a_row_names_the_record_of_its_game_and_agrees_with_it(tmp_path):
    for _ in range(2):  # the second time, the names that it would take first are taken
        report = katan_agents.evaluate("greedy", "haggler", 4, record_to=tmp_path, **QUICK)
    assert len(set(report.results["record"])) == 4
    for row in rows_of(report.results):
        record, seat = Record.load(row["record"]), row["seat"]
        game, first = record.game(), Game.from_position(record.position).actor
        assert Game(seed=row["seed"]).position()["hexes"] == record.position["hexes"]
        assert (row["agent"], row["points"]) == (record.names[seat], game.points(seat))
        assert (row["won"], row["turn_order"] == 1) == (game.winner == seat, first == seat)
        assert row["place"] == 1 + sum(game.points(other) > row["points"] for other in range(4))


def test_the_pairwise_table_counts_who_finished_above_whom(report):
    scores = {}
    for one, other in permutations(rows_of(report.results), 2):
        if one["game"] == other["game"] and not one["truncated"]:
            score = (one["place"] < other["place"]) + (one["place"] == other["place"]) / 2
            scores.setdefault(one["agent"], {}).setdefault(other["agent"], []).append(score)
    assert report.pairwise == {
        name: pytest.approx({other: np.mean(each) for other, each in against.items()})
        for name, against in scores.items()
    }
    shares = [f"{share:.1%}" for share in report.pairwise["greedy"].values()]
    assert ["[1]", "greedy", "-", *shares] in [line.split() for line in str(report).splitlines()]


def test_the_results_file_holds_the_rows(tmp_path, capsys):
    path = tmp_path / "games.csv"
    summary = katan_json(capsys, "evaluate", "greedy", "--games", 8, "--results", path, *FLAGS)
    report = katan_agents.evaluate("greedy", games=8, **QUICK)
    assert read_csv(path.read_text()) == [
        {key: str(value) for key, value in row.items()} | {"seed": f"{row['seed']:_}"}
        for row in rows_of(report.results)
    ]
    assert "results" not in summary


@pytest.mark.parametrize("seed", [7, 2**63 - 1])
def test_a_seed_is_written_as_text_that_is_taken_back(seed, capsys):
    ((text,),) = map(dict.values, read_csv(results_as_csv({"seed": [seed]})))
    assert (text.isdigit(), int(text)) == (False, seed)
    assert Game(seed=text).position() == Game(seed=seed).position()
    assert GameBatch(1, seed=text).seeds == GameBatch(1, seed=seed).seeds
    (table := env()).reset(seed=text)
    assert table.game.position()["hexes"] == Game(seed=seed).position()["hexes"]
    assert katan_agents.evaluate("greedy", games=1, max_turns=1, seed=text).seed == seed
    assert katan_json(capsys, "evaluate", "greedy", "--games", 1, "--seed", text)["seed"] == seed


def test_a_comparison_counts_the_games_that_were_cut_off():
    comparison = katan_agents.compare("haggler", "random", games=4, max_turns=2)
    assert "random: 2.0 turns on average, 4 truncated" in str(comparison)
    (row,) = read_csv(comparison.to_csv())
    assert (row["truncated_a"], row["truncated_b"]) == ("4", "4")


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1"])
def test_a_name_stays_text_in_a_spreadsheet(name):
    names = [name, 'a, "b"\r=c', "1e3"]
    comparison = katan_agents.compare("random", "random", "random", 1, names=names, max_turns=1)
    (row,) = read_csv(comparison.to_csv())
    assert (row["a"], row["b"], row["interval_low"]) == (f"'{name}", 'a, "b"\n=c', "-1.0")
    report = comparison.reports[0]
    assert [row["name"] for row in read_csv(report.to_csv())] == [f"'{name}", "1e3"]
    assert "\n1e3 " in str(report)


def test_no_two_agents_share_a_name():
    report = katan_agents.tournament(["random"] * 3, 3, names=["a", "a (2)", "a"], max_turns=1)
    assert [agent.name for agent in report.agents] == ["a", "a (2)", "a (3)"]


def test_a_comparison_is_two_evaluations_of_the_same_games():
    comparison = katan_agents.compare("greedy", "random", "haggler", 56, seed=2, **QUICK)
    first, second = (
        katan_agents.evaluate(name, "haggler", 56, seed=2, **QUICK) for name in ("greedy", "random")
    )
    assert comparison.reports == (first, second)
    assert first.results["seed"] == second.results["seed"]
    lead = first.agents[0].win_rate - second.agents[0].win_rate
    assert 0 < comparison.interval[0] < comparison.difference == pytest.approx(lead)
    assert "greedy is the stronger" in str(comparison)
    assert comparison.results["contender"] == ["greedy"] * 224 + ["random"] * 224


def test_the_luck_of_the_boards_drops_out_of_a_comparison(capsys):
    result = katan_json(capsys, "compare", "greedy", "greedy", "--games", 96, *FLAGS)
    assert result["difference"] == 0
    assert -0.05 < result["interval"][0] == -result["interval"][1] < 0
    assert main(["compare", "greedy", "greedy", "--games", "8", *FLAGS]) == 0
    assert "do not show which is stronger" in capsys.readouterr().out
