"""The suite katan-1, its results, and the leaderboard."""

import json
import shutil
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import leaderboard
import numpy as np
import pytest
from helpers import SAMPLES, katan_json
from score_coverage import CASES, coverage

import katan_agents
from katan_agents import BenchmarkResult, benchmark
from katan_agents.benchmarking import suite
from katan_agents.cli import main
from katan_agents.evaluation import alphabeta, processes, schedule
from katan_agents.evaluation.identity import checksum
from katan_agents.evaluation.starts import options_of
from katan_agents.networks.checkpoint import read_checkpoint
from katan_agents.registry import CHAMPIONS, pinned
from katan_env import KatanError, __version__

SAMPLE = SAMPLES / "benchmark-v1.json"  # of greedy, quick
QUICK = ["--quick", "--processes", "1"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tiny(monkeypatch):
    monkeypatch.setattr(suite, "QUICK_GAMES", 4)


def visit(monkeypatch, quick, look):
    """What `look` makes of the runner and the blocks of each scenario, in place of playing them."""

    def look_and_stop(ledger):
        found.append(look(ledger.runners[0], ledger.left))
        raise KatanError("enough")

    found = []
    monkeypatch.setattr("katan_agents.evaluation.running.play_here", look_and_stop)
    names = [row.name for row in benchmark("greedy", quick=quick).scenarios]
    return dict(zip(names, found, strict=True))


# Never change these. Other games need a suite of another name.
FROZEN = {
    "no-trade": ("e18467b982dbbfc1", "44ce25e624d33eef"),
    "trade": ("fb53dd785a0f8766", "9159eac3cfe6803b"),
    "mixed": ("d9dae33629f8538f", "aa32e6e8578a4615"),
    "duel": ("3a15c30f436aebbf", "7f5ee84118b092c1"),
    "partner": ("6aad21f15066371e", "1581f9cf83313fe6"),
    "new-rules": ("da8fe64f73d5ab2c", "df00a0b22f3da93c"),
}


def test_the_suite_is_frozen(monkeypatch):
    def digest(runner, blocks):
        dealt = [part for it in blocks for part in (it.seeds, it.lineups, it.agent_seed)]
        game = runner.deal(int(blocks[0].seeds[0]), 0)
        table = sorted(options_of(game).items()), game.position()["hexes"], runner.names[1:]
        return checksum([*dealt, json.dumps([*table, runner.batch_options["max_turns"]]).encode()])

    full, quick = (visit(monkeypatch, quick, digest) for quick in (False, True))
    assert (suite.SUITE, suite.GAMES, suite.QUICK_GAMES) == ("katan-1", 2400, 240)
    assert {name: (full[name], quick[name]) for name in full} == FROZEN


def test_the_opponents_play_as_they_did_for_the_sample(monkeypatch):
    def first_boards(runner, blocks):
        lineups, winners = blocks[0].lineups, runner.play(blocks[0]).results["winner"]
        seats, players = lineups.argmin(axis=1), lineups.shape[1]
        won = (winners - seats) % (2 if "partners" in runner.options else players) == 0
        return "".join(map(str, won.reshape(-1, players).sum(axis=1)))

    played = visit(monkeypatch, True, first_boards)
    for row in BenchmarkResult.load(SAMPLE).scenarios:
        assert row.wins[0].startswith(played[row.name]), row.name


def test_the_sample_opens_whole():
    result = BenchmarkResult.load(SAMPLE)
    assert (result.agent["name"], result.quick, result.score) == ("greedy", True, 201 / 1440)
    stored = json.loads(SAMPLE.read_text())
    assert result.interval == pytest.approx(stored["interval"])
    result.save("again.json")
    assert BenchmarkResult.load("again.json") == result
    assert json.loads(Path("again.json").read_text()).keys() == stored.keys()


def test_a_result_names_what_it_measured_and_its_rows_are_evaluations(tiny, capsys):
    Path("greedy.safetensors").touch()  # a namesake of an opponent
    result = katan_json(capsys, "benchmark", "champion", *QUICK)
    sha256 = read_checkpoint(CHAMPIONS["champion"]).info["sha256"]
    assert (result["suite"], result["quick"], result["version"]) == ("katan-1", True, __version__)
    assert (result["agent"]["name"], result["agent"]["sha256"]) == (pinned("champion"), sha256)
    rates = [row["win_rate"] for row in result["scenarios"]]
    assert result["interval"][0] < result["score"] < result["interval"][1]
    assert result["score"] == pytest.approx(np.mean(rates))
    for row in result["scenarios"][2:]:
        report = katan_agents.evaluate(
            "champion", games=4, **suite.SCENARIOS[row["name"]].settings()
        )
        own = report.agents[0]
        assert [row["win_rate"], *row["interval"]] == pytest.approx([own.win_rate, *own.interval])


def first_legal(seen):
    return int(seen["action_mask"].argmax())


@pytest.mark.slow
def test_a_result_repeats_in_other_processes_which_start_only_once(tiny, monkeypatch):
    def process(*arguments, start=processes.Process):
        begun.append(start(*arguments))
        return begun[-1]

    begun, process.let_exit = [], processes.Process.let_exit
    monkeypatch.setattr(processes, "Process", process)
    # A timeout sends a user's agent to another process. Ours share their blocks with one.
    for agent, block in ((lambda seen: seen["action_mask"].argmax(), 4), ("greedy", 2)):
        monkeypatch.setattr(schedule, "BLOCK_GAMES", block)
        alone = benchmark(agent, quick=True)
        assert benchmark(agent, quick=True, processes=2, move_timeout=600) == alone
    assert [each.status is not None for each in begun] == [True, True]


def test_a_study_is_the_mean_of_its_runs(tiny):
    sources = SAMPLES / "run-v1" / "latest.safetensors", CHAMPIONS["champion-1"]
    for seed, source in enumerate(sources):
        Path(f"study/seed-{seed}").mkdir(parents=True)
        shutil.copy(source, f"study/seed-{seed}/best.safetensors")
    study, runs = benchmark("study", quick=True), [benchmark(it, quick=True) for it in sources]
    assert study.agent["seeds"] == [0, 1]
    assert len({each.agent["sha256"] for each in (study, *runs)}) == 3
    assert study.score == pytest.approx(np.mean([run.score for run in runs]))
    assert np.ptp(study.interval) > np.ptp(runs[1].interval)
    assert "covers their spread" in str(study)
    assert study.compare(runs[0]).difference == pytest.approx(study.score - runs[0].score)
    study.save("study.json")
    assert BenchmarkResult.load("study.json") == study


def test_an_agent_that_cannot_play_a_scenario_has_no_score(tiny, capsys, monkeypatch):
    Path("houseless_bot.py").write_text(
        "class Bot:\n def act_batch(self, observations, masks): return masks.argmax(axis=1)"
    )
    assert main(["benchmark", "houseless_bot:Bot", "--json", *QUICK]) == 2
    output = capsys.readouterr()
    assert "no score, because of duel" in output.err.splitlines()[-1]
    Path("a.json").write_text(output.out, "utf-16")  # as PowerShell would
    result = BenchmarkResult.load("a.json")
    assert (result.score, result.interval, result.agent["sha256"]) == (None, None, None)
    assert [row.win_rate is None for row in result.scenarios] == [False] * 3 + [True] * 3
    assert all("house rules" in page for page in (str(result), result.to_latex()))
    comparison = result.compare(result)
    assert (comparison.difference, comparison.scenarios[0]["difference"]) == (None, 0)
    assert "has no score" in str(comparison)
    assert "no score" in result.plot().legends[0].get_texts()[0].get_text()


def test_a_failure_in_one_scenario_leaves_the_others(tiny):
    def fragile(seen):
        if not calls:
            calls.append(1)
            raise RuntimeError("worn out")
        return first_legal(seen)

    calls = []
    result = benchmark(fragile, quick=True)
    assert (result.score, [row.games for row in result.scenarios]) == (None, [0, 4, 4, 4, 4, 4])
    assert "RuntimeError: worn out" in result.scenarios[0].failure


def test_alphabeta_is_marked_and_has_no_score(tiny, monkeypatch):
    if not find_spec("fastcatan"):  # which moves it chooses does not matter here
        monkeypatch.setattr(alphabeta, "import_fastcatan", lambda: SimpleNamespace(Env=object))
        monkeypatch.setattr(alphabeta.AlphaBeta, "choose_one", lambda *seen: seen[2].argmax())
    result = benchmark("alphabeta", quick=True)
    assert (result.agent["sees_all_cards"], result.score) == (True, None)
    assert [row.games for row in result.scenarios] == [4, 4, 4, 0, 0, 0]
    assert "only with players 4" in result.scenarios[3].failure


def test_a_paid_model_needs_a_budget_which_covers_all_scenarios(tiny, endpoint):
    with pytest.raises(KatanError, match=r"may cost money.*token_budget"):
        benchmark("llm:m", quick=True)
    assert not endpoint.requests
    for replies in (5, 8):  # of 107 tokens each
        model = f"llm:m(concurrency=1, token_budget={replies * 107})"
        assert "token_budget" in benchmark(model, quick=True).scenarios[-1].failure
        assert len(endpoint.requests) == replies


def test_a_journal_serves_the_whole_suite(tiny, monkeypatch):
    whole = benchmark("greedy", quick=True, journal="j.jsonl")
    monkeypatch.setattr("katan_agents.evaluation.matches._Match", None)
    assert benchmark("greedy", quick=True, journal="j.jsonl") == whole


@pytest.mark.parametrize(
    ("agent", "settings", "reason"),
    [
        ("greedy", {"seed": 1}, "the suite is fixed"),
        ("greedy", {"processes": 0}, "processes must be"),
        ("gready", {}, "did you mean 'greedy'"),
    ],
)
def test_a_wrong_call_is_an_error_and_not_a_result(agent, settings, reason):
    with pytest.raises(KatanError, match=reason):
        benchmark(agent, **settings)


def test_saved_results_are_compared_board_by_board(capsys):
    base = BenchmarkResult.load(SAMPLE)
    rows = [replace(it, wins=(it.wins[0].replace("0", "1", 3),)) for it in base.scenarios]
    replace(base, scenarios=rows, agent=base.agent | {"name": "better"}).save("better.json")
    found = katan_json(capsys, "compare", "better.json", SAMPLE)
    assert 0 < found["interval"][0] < found["difference"] == pytest.approx(3 / 240)
    assert found["results"][0]["interval"][0] < base.score  # their own intervals cannot tell
    assert main(["compare", str(SAMPLE), "better.json", "--markdown", "--plot", "both.png"]) == 0
    assert "better is the stronger" in capsys.readouterr().out
    assert Path("both.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(KatanError, match="only one of the two results is quick"):
        base.compare(replace(base, quick=False))


def test_every_form_says_that_it_is_quick_and_who_sees_all_cards(capsys):
    base = BenchmarkResult.load(SAMPLE)
    agent = base.agent | {"name": "_a|$x^$\n# b", "sees_all_cards": True}
    replace(base, agent=agent).save("a.json")
    for flag, name in (("--markdown", r"\_a\|\$x^\$ # b"), ("--latex", r"\_a\textbar{}\$x")):
        assert main(["benchmark", "a.json", flag, "--plot", "a.svg"]) == 0
        page = capsys.readouterr().out
        assert all(it in page for it in (name, "QUICK", "score (quick)", "sees all cards", "14.0"))
    texts = " ".join(each.text for each in ElementTree.parse("a.svg").findall(".//{*}text"))
    assert all(it in texts for it in ("_a|$x^$ # b, sees all cards", "QUICK", *suite.SCENARIOS))
    assert r"| \_a\|\$x^\$ # b, quick, sees all cards | **14.0** (" in leaderboard.page(Path())


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("{", "[", "not a benchmark result"),
        ('"format_version": 1', '"format_version": 2', "format_version is 2"),
        ("katan-1", "katan-2", "suite is 'katan-2'"),
        ('"quick": true', '"quick": false', "do not fit its games"),
        ('"seeds": []', '"seeds": [0, 1]', "do not fit its games"),
        ('0"\n', '9"\n', "do not fit its games"),
        ('"duel"', '"trade"', "scenarios are not those"),
        ('"greedy"', "7", "name is missing, or of the wrong type"),
    ],
)
def test_a_damaged_result_gets_one_line(old, new, reason, capsys):
    Path("a.json").write_text(SAMPLE.read_text().replace(old, new))
    assert main(["benchmark", "a.json"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert reason in line


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("compare a.json greedy", "greedy is none"),
        ("compare a.json a.json --games 8", "leave out --games"),
        ("compare greedy greedy --plot a.png", "for two saved results"),
        ("benchmark greedy --plot a.json", "needs an ending"),
    ],
)
def test_a_wrong_command_plays_nothing(command, reason, capsys):
    shutil.copy(SAMPLE, "a.json")
    assert main(command.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert reason in line


@pytest.mark.parametrize("case", list(CASES)[::2])
def test_the_interval_of_a_score_holds_the_truth_about_95_times_in_100(case):
    assert 0.92 <= coverage(CASES[case], 200, quick=True) <= 0.995


def test_the_leaderboard_is_up_to_date():
    assert leaderboard.PAGE.read_text() == leaderboard.page(), "run benchmarks/leaderboard.py"
