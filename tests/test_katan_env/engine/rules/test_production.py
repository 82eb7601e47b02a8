from collections import Counter

from helpers import game_with, held


def rolled(number, *players, **keys):
    return game_with(*players, phase="roll", moves=[f"roll = {number}"], **keys)


def test_a_settlement_yields_one_and_a_city_two():
    game = rolled(8, {"settlements": [0], "cities": [8]}, {"settlements": [25]})
    assert (held(game, 0), held(game, 1)) == ({"grain": 3}, {"brick": 1})


def test_the_robber_stops_its_own_hex_only():
    game = rolled(8, {"settlements": [0, 25]}, robber=0)
    assert held(game, 0) == {"brick": 1}


def test_a_bank_that_cannot_pay_all_claims_pays_none_of_that_resource():
    game = rolled(
        8, {"cities": [0], "settlements": [25]}, {"settlements": [8]}, {"hand": {"grain": 17}}
    )
    assert (held(game, 0), held(game, 1)) == ({"brick": 1}, {})


def test_a_bank_that_has_just_enough_pays_everyone():
    game = rolled(8, {"cities": [0]}, {"settlements": [8]}, {"hand": {"grain": 16}})
    assert (held(game, 0), held(game, 1)) == ({"grain": 2}, {"grain": 1})


def test_a_sole_claimant_gets_what_is_left():
    game = rolled(8, {"cities": [0, 8]}, {"hand": {"grain": 16}})
    assert held(game, 0) == {"grain": 3}


def test_the_dice_fall_as_two_dice_do():
    game, counts = game_with(seats=2, phase="roll"), Counter()
    while counts.total() < 7200:
        counts[int(game.play("roll").split()[-1])] += 1
        while game.phase != "roll":
            game.step(game.observe(game.actor)["action_mask"].argmax())
    expected = {total: 200 * (6 - abs(7 - total)) for total in range(2, 13)}
    chi_squared = sum((counts[total] - mean) ** 2 / mean for total, mean in expected.items())
    assert chi_squared < 29.6  # the 99.9% point for ten degrees of freedom
