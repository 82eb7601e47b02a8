import re


def test_the_stock_example_trains_on_scaled_observations_and_is_evaluated(run_example):
    printed, variables = run_example("stock_ppo.py", 64)
    assert re.search(r"trained +4 ", printed)
    assert 0 < variables["model"].rollout_buffer.observations.max() <= 1


def test_the_graph_network_example_finishes_games_and_changes_its_opponents(run_example):
    printed, variables = run_example("sb3_graph_ppo.py", 64)
    assert variables["model"].num_timesteps == 1024
    assert len(variables["model"].ep_info_buffer) > 0
    assert re.search(r"against random: won \d+ of the last [1-9].*\nagainst greedy", printed)
    assert "greedy" in type(variables["games"].get_attr("opponents")[0]).__name__.lower()
