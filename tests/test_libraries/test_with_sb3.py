import re

from helpers import ROOT

import katan_agents
from katan_env.observation import scaled


def test_the_manuals_model_trains_on_scaled_observations_and_is_evaluated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (code,) = re.findall(r"```py\n(.*?)```", (ROOT / "docs/environments.md").read_text(), re.DOTALL)
    exec(re.sub("2048|50_000", "64", code), variables := {})
    model = variables["model"]
    assert 0 < model.rollout_buffer.observations.max() <= 1

    def trained(seen):
        return int(model.predict(scaled(seen), action_masks=seen["action_mask"])[0])

    report = katan_agents.evaluate([trained, "sb3:model.zip"], "random", games=4, max_turns=8)
    assert re.search(r"trained +4 ", str(report.reports[0]))
    assert report.reports[1].agents[0].games == 4


def test_the_graph_network_example_finishes_games_and_changes_its_opponents(run_example):
    printed, variables = run_example("sb3_graph_ppo.py", 64)
    assert variables["model"].num_timesteps == 1024
    assert len(variables["model"].ep_info_buffer) > 0
    assert re.search(r"against random: won \d+ of the last [1-9].*\nagainst greedy", printed)
    assert "greedy" in type(variables["games"].get_attr("opponents")[0]).__name__.lower()
