"""Several agents in one table, and intervals over the seeds of studies."""

import csv
import re
import shutil

import numpy as np
import pytest
from helpers import SAMPLES, katan_json
from interval_coverage import Side, coverage
from stored_runs import write_latest

import katan_agents
from katan_agents.cli import main
from katan_agents.evaluation.intervals import difference_interval, mean_interval, student_t
from katan_agents.registry import CHAMPIONS
from katan_env import KatanError

QUICK = {"offers_per_turn": 0, "points_to_win": 5}
FLAGS = ["--offers-per-turn", "0", "--points-to-win", "5", "--processes", "1"]
WEAK, STRONG = SAMPLES / "run-v1" / "latest.safetensors", CHAMPIONS["champion-1"]


@pytest.fixture
def studies(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seeds in {"mixed": {2: WEAK, 10: STRONG}, "lone": {0: WEAK}}.items():
        for seed, checkpoint in seeds.items():
            (run := tmp_path / name / f"seed-{seed}").mkdir(parents=True)
            shutil.copy(checkpoint, run / "best.safetensors")
    return tmp_path


def test_each_of_several_agents_plays_the_games_that_it_would_play_alone():
    agents, against = ["random", "haggler", "champion-1"], ["greedy", "no-offers:random"]
    board = katan_agents.evaluate(agents, against, 12, seed=3, **QUICK)
    alone = [katan_agents.evaluate(each, against, 12, seed=3, **QUICK) for each in agents]
    assert list(board.reports) == alone
    for score, report in zip(board.scores, alone, strict=True):
        own = report.agents[0]
        assert (score.name, score.win_rate, score.interval) == (
            own.name,
            own.win_rate,
            own.interval,
        )
    assert board.results["contender"] == [name for name in agents for _ in range(48)]
    assert [row["name"] for row in csv.DictReader(board.to_csv().splitlines())] == agents


def test_a_network_in_memory_and_names_with_settings_are_evaluated(studies):
    network = katan_agents.load("champion-1").network
    agents = [
        network,
        "champion-1",
        "champion-1(temperature=5)",
        "search:champion-1(simulations=20)",
    ]
    board = katan_agents.evaluate([*agents, "mixed(temperature=5)"], games=2, **QUICK)
    assert [score.name for score in board.scores][:4] == ["Scorer", *agents[1:]]
    in_memory, named, hot, _, _, hot_seed = (each.results["decisions"] for each in board.reports)
    assert in_memory == named != hot == hot_seed


def test_a_study_is_one_row_with_the_mean_of_its_seeds(studies, capsys):
    result = katan_json(capsys, "evaluate", "mixed", "greedy", "--games", 24, *FLAGS)
    study, agent = result["scores"]
    runs = [katan_agents.evaluate(each, games=24, **QUICK).agents[0] for each in (WEAK, STRONG)]
    assert (study["seeds"], agent["seeds"]) == ([2, 10], [])
    assert study["win_rates"] == [run.win_rate for run in runs]
    assert study["win_rate"] == pytest.approx(np.mean(study["win_rates"]))
    assert study["interval"] == [0, 1]  # two seeds so far apart say nothing
    assert result["reports"][1]["agents"][0]["name"] == "mixed/seed-10"


def test_a_comparison_of_studies_counts_their_seeds_and_says_so(studies):
    over_seeds = katan_agents.compare("mixed", "lone", games=48, **QUICK)
    assert over_seeds.interval[0] < 0 < over_seeds.difference
    assert "games and seeds do not show" in str(over_seeds)
    assert "lone has one seed" in str(over_seeds)
    of_runs = katan_agents.compare("mixed/seed-10", "lone/seed-0", games=48, **QUICK)
    with_study = katan_agents.compare("mixed/seed-10", studies / "lone", games=48, **QUICK)
    assert 0 < of_runs.interval[0] == with_study.interval[0]


def test_unfinished_seeds_count_only_if_none_has_finished_and_every_form_says_so(tmp_path):
    for seed, steps in enumerate((100, 0, 50)):
        write_latest(tmp_path / f"seed-{seed}", steps, seed=seed)
    (tmp_path / "seed-3").mkdir()
    with pytest.warns(UserWarning, match="seed-[123] has not finished its training, and is left"):
        board = katan_agents.evaluate(tmp_path, games=1, max_turns=1)
    assert (board.scores[0].seeds, board.to_dict()["scores"][0]["unfinished"]) == ((0,), (1, 2, 3))
    assert "unfinished seeds (1, 2, 3). Its figures are of seeds 0." in board.to_latex()
    assert next(csv.DictReader(board.to_csv().splitlines()))["unfinished_seeds"] == "3"
    write_latest(tmp_path / "seed-0", 99, seed=0)
    with pytest.warns(UserWarning, match="has not finished"):
        (score,) = katan_agents.evaluate(tmp_path, games=1, max_turns=1).scores
    assert (score.seeds, score.unfinished) == ((0, 2), (0, 1, 2, 3))
    with pytest.raises(KatanError, match=r"has not trained; .* name .*seed-1/latest"):
        katan_agents.evaluate("greedy", f"no-offers:{tmp_path}/seed-1")


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"seed": 0}, "seed-0 and .*seed-1 were trained with the same --seed"),
        ({"seed": 1, "entropy": 0.5}, r"entropy is 0\.04 in .*seed-0 and 0\.5 in"),
        ({"seed": 1, "init": "champion-1"}, "init is 'champion' in"),
    ],
)
def test_runs_that_are_not_seeds_of_one_study_are_refused(settings, reason, tmp_path):
    usual = {"entropy": 0.04, "init": "champion"}
    write_latest(tmp_path / "seed-0", **usual)
    write_latest(tmp_path / "seed-1", **usual | settings)
    with pytest.raises(KatanError, match=reason):
        katan_agents.evaluate(tmp_path)


def test_seeds_may_differ_in_their_machine_and_are_known_by_their_own_number(tmp_path):
    write_latest(tmp_path / "seed-0", threads=1, init="champion", opponents=["old/seed-0"])
    write_latest(
        tmp_path / "seed-1", seed=7, threads=8, init="champion-3", opponents=["old/seed-1"]
    )
    assert katan_agents.evaluate(tmp_path, games=1, max_turns=1).scores[0].seeds == (0, 7)


def test_a_copy_of_a_run_is_no_further_seed(studies):
    shutil.copytree("lone/seed-0", "lone/seed-1")
    with pytest.raises(KatanError, match="have the same weights"):
        katan_agents.evaluate("lone")


def test_fallbacks_stand_beside_the_win_rate_in_every_form():
    class Forgetful(katan_agents.TextAgent):
        retries = 0

        def reply(self, prompt):
            first = prompt.split("Legal moves:\n")[1].splitlines()[0]
            return "Hm." if first.startswith("road") else f"Move: {first}"

    found = katan_agents.compare(Forgetful(), "random", Forgetful(), 1, players=2, max_turns=1)
    own, opponent = found.reports[0].agents
    assert own.fallbacks == opponent.fallbacks == 2
    for result in (found, found.reports[0]):
        for page in (str(result), result.to_markdown(), result.to_latex()):
            assert re.search(f"Forgetful .*%.* 2 of {own.decisions}", page)
    (row,) = csv.DictReader(found.to_csv().splitlines())
    assert [row[key] for key in ("fallbacks_a", "fallbacks_b", "opponent_fallbacks_b")] == [*"202"]
    board = katan_agents.Scoreboard(found.scores)
    for scores in (csv.DictReader(board.to_csv().splitlines()), board.to_dict()["scores"]):
        assert [int(score["fallbacks"]) for score in scores] == [2, 0]


def test_a_whole_number_may_have_an_exponent(capsys):
    flags = "--games", "1e1", "--max-turns", "1e0", "--seed", 2**62 + 1, "--hand-limit", "1.2e1"
    report = katan_json(capsys, "evaluate", "random", *flags, *FLAGS)
    assert (report["games"], report["seed"], report["options"]["hand_limit"]) == (10, 2**62 + 1, 12)
    with pytest.raises(SystemExit):
        main(["evaluate", "random", "--games", "1.5"])


def test_a_study_takes_no_seat_and_hides_no_name(studies):
    with pytest.raises(KatanError, match=r"is a study.*such as mixed.seed-2"):
        katan_agents.evaluate("greedy", against="mixed")
    (studies / "lone").rename("random")
    with pytest.raises(KatanError, match="both an agent's name and a study"):
        katan_agents.evaluate("random")
    with pytest.raises(KatanError, match="at least one agent"):
        katan_agents.evaluate([])


def test_a_failure_keeps_the_games_that_all_had_finished():
    class FailsInTheSecondBlock:
        blocks = 0

        def reseed(self, seed):
            self.blocks += 1

        def act(self, observation):
            assert self.blocks < 2
            return int(observation["action_mask"].argmax())

    with pytest.raises(KatanError) as caught:
        katan_agents.evaluate(["random", FailsInTheSecondBlock()], games=96, max_turns=1)
    assert [report.games for report in caught.value.report.reports] == [48, 48]
    assert "PARTIAL" in caught.value.report.to_latex()


NAMES = ["a|b_c *d* <i>[x](y)\\", "[1]$x^2$ & 5%--\n\\input{z}"]


def test_names_stay_text_in_markdown(capsys):
    markdown_it = pytest.importorskip("markdown_it")
    arguments = ["random", "haggler", "--names", *NAMES, "# *z*", "--games", "1", "--markdown"]
    assert main(["evaluate", *arguments, *FLAGS]) == 0
    page = markdown_it.MarkdownIt("commonmark").enable("table").render(capsys.readouterr().out)
    assert re.findall("<tr>\n<td.*?>(.*)</td>", page) == [
        "a|b_c *d* &lt;i&gt;[x](y)\\",
        "[1]$x^2$ &amp; 5%-- \\input{z}",
    ]
    assert "against # *z*</p>" in page


def test_names_stay_text_in_latex():
    latex = katan_agents.evaluate(["random"] * 2, games=1, max_turns=1, names=NAMES).to_latex()
    assert r" a\textbar{}b\_c {*}d{*} \textless{}i\textgreater{}{[}x](y)\textbackslash{} " in latex
    assert r" {[}1]\$x\textasciicircum{}2\$ \& 5\%-{}- \textbackslash{}input\{z\} " in latex
    assert not re.search(r"(?<!\\)%", latex)
    assert katan_agents.evaluate("random", games=1, max_turns=1).to_latex().count("{tabular}") == 6


@pytest.mark.parametrize(("degrees", "t"), [(1, 12.7062), (2, 4.3027), (9, 2.2622), (1e6, 1.96)])
def test_students_t_is_that_of_the_tables(degrees, t):
    assert student_t(degrees) == pytest.approx(t, abs=1e-3)


def test_runs_that_are_all_alike_claim_no_certainty():
    wins, games = np.zeros((3, 50)), np.full(50, 4)
    assert mean_interval(wins, games) == (0, pytest.approx(0.02, abs=0.001))
    low, high = difference_interval(wins + 4, wins + 4, games)
    assert low < 0 < high


def test_seeds_that_agree_by_chance_claim_no_more_than_their_games_can_tell():
    random, games = np.random.default_rng(0), np.full(250, 4)
    wins, others = (
        np.array([random.permutation(each) for _ in range(3)])
        for each in random.binomial(4, 0.25, (2, 250))
    )
    least = 1.96 * np.sqrt(0.25 * 0.75 / 3000)
    assert np.ptp(mean_interval(wins, games)) / 2 == pytest.approx(least, rel=0.15)
    assert np.ptp(difference_interval(wins, others, games)) / 2 == pytest.approx(
        least * 2**0.5, rel=0.15
    )


@pytest.mark.parametrize(
    ("sides", "games"),
    [
        ([Side(1, 0.3), Side(1, 0.25)], 1000),
        ([Side(1, 0.5), Side(1, 0.25)], 40),
        ([Side(2, 0.35, 0.05), Side(2, 0.3, 0.05)], 200),
        ([Side(3, 0.35, 0.05), Side(3, 0.3)], 200),
        ([Side(5, 0.35), Side(5, 0.3)], 200),
        ([Side(10, 0.35, 0.05), Side(10, 0.3, 0.05)], 200),
        ([Side(2, 0.35, 0.08), Side(10, 0.3, 0.01)], 200),
        ([Side(3, 0.35, 0.08)], 200),
    ],
)
def test_an_interval_holds_the_truth_about_95_times_in_100(sides, games):
    assert 0.93 <= coverage(sides, 500, games) <= 0.995
