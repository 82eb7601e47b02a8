import re


def test_the_pettingzoo_example_is_won_by_its_bot(run_example):
    assert re.search(r"player_0: 1\d points, reward 1", run_example("aec_loop.py")[0])


def test_the_gymnasium_example_counts_every_game_as_won_or_lost(run_example):
    won, lost, games = map(int, re.findall(r"\d+", run_example("gymnasium_vector.py")[0]))
    assert 0 < won < lost == games - won
