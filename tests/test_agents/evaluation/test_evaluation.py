import csv
import shutil

import numpy as np
import pytest
from helpers import ROOT, SAMPLES, blocks_of, katan_json

import katan_agents
from katan_agents.cli import main
from katan_agents.evaluation import schedule
from katan_agents.evaluation.intervals import paired_interval
from katan_agents.evaluation.ledger import make_report
from katan_agents.evaluation.matches import RESULT, Block, BlockRunner, Played
from katan_agents.players.outside import as_agent
from katan_env import IllegalMove, Record

QUICK = {"offers_per_turn": 0, "points_to_win": 6}


def test_evaluate_prints_one_json_object(capsys):
    result = katan_json(
        capsys,
        "evaluate",
        "greedy",
        "--against",
        "random",
        "--games",
        10,
        "--rules",
        "official",
        "--seed",
        3,
    )
    first = result["agents"][0]
    assert (result["games"], first["wins"], first["win_rate"], result["seed"]) == (10, 10, 1.0, 3)
    assert first["interval"][0] < first["interval"][1] == 1
    assert "win_rate" not in result
    assert result["options"]["rules"] == "official"


def test_each_board_and_its_dice_serve_every_rotation(tmp_path):
    report = katan_agents.evaluate("greedy", "random", 8, record_to=tmp_path, **QUICK)
    boards = {}
    for record in map(Record.load, tmp_path.iterdir()):
        rolls = tuple(move for move in record.moves if move.startswith("roll"))[:10]
        boards.setdefault((tuple(record.position["hexes"]), rolls), []).append(
            record.names.index("greedy")
        )
    assert [sorted(seats) for seats in boards.values()] == [[0, 1, 2, 3]] * 2
    assert report.agents[0].games_by_seat == [2, 2, 2, 2]


def test_the_report_agrees_with_the_records_of_its_games(tmp_path):
    report = katan_agents.tournament(
        ["greedy", "champion", "random"], 9, players=3, record_to=tmp_path
    )
    records = [Record.load(path) for path in tmp_path.iterdir()]
    ends = [(record.game(), record.names.index("champion-3")) for record in records]
    champion = report.agents[1]
    assert (
        champion.wins
        == sum(champion.wins_by_seat)
        == sum(game.winner == seat for game, seat in ends)
    )
    assert champion.points == pytest.approx(np.mean([game.points(seat) for game, seat in ends]))
    assert champion.points == pytest.approx(sum(champion.points_from.values()))
    assert report.turns == pytest.approx(np.mean([game.turns for game, _ in ends]))
    trades = sum(move.startswith("trade") for record in records for move in record.moves)
    assert sum(9 * agent.player_trades for agent in report.agents) == pytest.approx(2 * trades)


def test_truncated_games_are_nobodys_wins():
    report = katan_agents.evaluate("greedy", "greedy", 8, max_turns=3)
    assert (report.truncated, [agent.wins for agent in report.agents]) == (8, [0, 0])


def test_a_result_repeats_from_its_seed_on_any_number_of_processes(monkeypatch):
    monkeypatch.chdir(ROOT / "examples/players")
    agents = ["greedy", "random", "custom_bot:Builder", str(SAMPLES / "run-v1"), "haggler"]
    one, two = (katan_agents.tournament(agents, 100, seed=4, processes=n, **QUICK) for n in (1, 2))
    assert one == two
    assert one.agents != katan_agents.tournament(agents, 100, seed=5, **QUICK).agents
    assert [agent.games for agent in one.agents] == [80] * 5
    assert one.agents[0].rating > one.agents[2].rating > one.agents[1].rating


def test_a_seed_gives_the_same_games_in_every_release():
    report = katan_agents.evaluate("random", "random", 60, seed=7, points_to_win=5)
    assert [(agent.wins, agent.decisions) for agent in report.agents] == [(15, 24680), (45, 72959)]
    assert report.agents[0].rating == pytest.approx(25.051603689225065)


class Dithering:
    """Its random stream is all of its state."""

    def reseed(self, seed):
        self.random = np.random.default_rng(seed)

    def act_batch(self, observations, masks):
        return (self.random.random(masks.shape) * masks).argmax(axis=1)


def test_a_block_does_not_depend_on_those_played_before_it():
    entrants = [as_agent(Dithering()), katan_agents.load("no-offers:random")]
    runner = BlockRunner(entrants, ["a", "b"], {"offers_per_turn": 0}, {"max_turns": 30})
    blocks = blocks_of(144)
    backwards = [runner.play(block).results.tobytes() for block in blocks[::-1]]
    assert backwards[::-1] == [runner.play(block).results.tobytes() for block in blocks]


def test_a_list_of_opponents_shares_the_other_seats():
    report = katan_agents.evaluate("greedy", ["random", "haggler", "random"], 48, **QUICK)
    assert [agent.name for agent in report.agents] == ["greedy", "random", "haggler", "random (2)"]
    assert [agent.games_by_seat for agent in report.agents] == [[12] * 4] * 4
    tables = np.reshape(report.results["agent"], (-1, 4))[::4]
    assert len(set(tables[:, 1])) == 3, "one opponent always sits next to the agent"
    report = katan_agents.evaluate("greedy", ["random", "haggler"], 16, **QUICK)
    assert [agent.games for agent in report.agents] == [16, 24, 24]


@pytest.mark.parametrize(
    ("arguments", "against"),
    [
        ("greedy --against random haggler", ["random", "haggler"]),
        ("greedy --against random --against haggler", ["random", "haggler"]),
        ("--seed 1 greedy", ["greedy (2)"]),
    ],
)
def test_the_command_takes_its_opponents_in_any_usual_order(arguments, against, capsys):
    result = katan_json(capsys, "evaluate", *arguments.split(), "--games", 4, "--max-turns", 1)
    assert [agent["name"] for agent in result["agents"]] == ["greedy", *against]


def test_a_target_that_games_may_never_reach_is_warned_of(capsys, recwarn):
    katan_agents.evaluate("greedy", games=1, max_turns=1, points_to_win=14)
    katan_agents.evaluate("greedy", games=1, max_turns=1, points_to_win=15, players=2)
    assert not recwarn
    assert main(["evaluate", "greedy", "--games", "1", "--points-to-win", "15"]) == 0
    assert "warning: with points_to_win 15, many games may" in capsys.readouterr().err


def test_intervals_cover_the_truth_when_games_of_a_deal_go_alike():
    random, covered = np.random.default_rng(0), 0
    for _ in range(1000):
        wins = random.binomial(4, random.beta(0.4, 0.6, size=60))  # a mean of 0.4
        low, high = paired_interval(wins, np.full(60, 4))
        covered += low <= 0.4 <= high
    assert 930 <= covered <= 975


def test_an_interval_of_independent_games_is_wilsons():
    wins = np.arange(1000) < 600
    assert paired_interval(wins, np.ones(1000)) == pytest.approx((0.5693, 0.6299), abs=2e-4)


def summarise(lineups, results):
    numbers = np.arange(len(results))
    names = [str(entrant) for entrant in range(lineups.max() + 1)]
    games = Block(numbers // 4, lineups, 0), Played(results, [], numbers, [""] * len(results))
    return make_report(BlockRunner(names, names), *games, seed=0, options={}).agents


def test_agents_with_equal_points_tie_in_the_ratings():
    results = np.zeros(1, RESULT)
    results["standing"]["points"] = [10, 6, 6, 3]
    ratings = [agent.rating for agent in summarise(np.arange(4)[None], results)]
    step = (25 / 3) / 5**0.5  # Plackett-Luce by hand, for four new players
    assert ratings == pytest.approx([25 + step * twelfths / 12 for twelfths in (9, -1, -1, -7)])


def test_equals_are_rated_alike_however_many_seats_each_takes():
    random, results = np.random.default_rng(0), np.zeros(2000, RESULT)
    lineups = random.permuted(np.tile([0, 1, 1, 1], (2000, 1)), axis=1)
    results["winner"] = random.integers(4, size=2000)
    results["standing"]["points"] = random.integers(2, 10, size=(2000, 4))
    one, copies = summarise(lineups, results)
    assert abs(one.rating - copies.rating) < 2 * one.rating_sigma
    results["winner"][:200] = lineups[:200].argmin(axis=1)
    results["winner"][-200:] = lineups[-200:].argmin(axis=1)
    one, copies = summarise(lineups, results)
    assert one.rating > copies.rating


def test_evaluation_never_uses_the_boards_that_rate_checkpoints():
    seeds = [
        {int(seed) for block in blocks_of(2000, purpose=purpose) for seed in block.seeds}
        for purpose in (schedule.EVALUATION, schedule.CHECKPOINT_RATING)
    ]
    assert len(seeds[0]) == 500
    assert seeds[0].isdisjoint(seeds[1])


def test_an_agent_that_breaks_the_rules_is_named():
    def stubborn(observation):
        return 181

    with pytest.raises(IllegalMove, match=r"stubborn chose an illegal move: action 181 \(end\)"):
        katan_agents.evaluate(stubborn, "random", 4)


def test_a_tournament_prints_a_table_or_csv(capsys):
    arguments = [
        "tournament",
        "greedy",
        "random",
        "greedy",
        "--games",
        "12",
        "--offers-per-turn",
        "0",
    ]
    assert main([*arguments, "--csv"]) == 0
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    assert [row["name"] for row in rows] == ["greedy", "random", "greedy (2)"]
    assert sum(int(row["wins"]) for row in rows) == 12
    assert main(arguments) == 0
    assert "95% interval" in capsys.readouterr().out


def test_a_runs_checkpoints_are_rated_and_plotted(tmp_path, capsys):
    run = shutil.copytree(SAMPLES / "run-v1", tmp_path / "run")
    (run / "checkpoints").mkdir()
    for steps in (1, 2):
        shutil.copy(
            run / "latest.safetensors", run / "checkpoints" / f"step-{steps:012}.safetensors"
        )
    result = katan_json(
        capsys, "tournament", run, "--games", 12, "--points-to-win", 4, "--processes", 1
    )
    assert [agent["name"] for agent in result["agents"]] == [*result["training_minutes"], "greedy"]
    assert len(result["agents"]) == 3
    assert (run / "strength.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("evaluate greedy --games 0", "games must be from 1"),
        ("evaluate greedy --rules oficial", "did you mean 'official'"),
        ("evaluate runs/none", "does not exist"),
        ("evaluate tests", "holds no checkpoint"),
        ("evaluate --against random greedy", "name the agent"),
        ("evaluate greedy --move-timeout 0", "move_timeout must be"),
        ("tournament greedy", "at least two"),
        ("evaluate greedy --ray-address auto", "needs workers"),
    ],
)
def test_a_wrong_command_fails_with_one_line(arguments, reason, capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert main(arguments.split()) == 2
    output = capsys.readouterr()
    assert (output.out, output.err.count("\n")) == ("", 1)
    assert reason in output.err


def test_a_misspelt_flag_gets_a_suggestion(capsys):
    with pytest.raises(SystemExit):
        main(["train", "--minuts", "3"])
    assert "did you mean '--minutes'" in capsys.readouterr().err
