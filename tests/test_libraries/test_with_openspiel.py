import pickle
from collections import Counter
from itertools import islice

import numpy as np
import pytest
from helpers import pick

from katan_env import Game, KatanError, actions, observation

pyspiel = pytest.importorskip("pyspiel", reason="the openspiel extra is not installed")
pytest.importorskip("katan_env.openspiel")


def load(**parameters):
    return pyspiel.load_game("python_katan", parameters)


def random_states(game, seed):
    """Yields one state before each of its moves, and at the end."""
    state, random = game.new_initial_state(), np.random.default_rng(seed)
    while not state.is_terminal():
        yield state
        if state.is_chance_node():
            outcomes, odds = zip(*state.chance_outcomes(), strict=True)
            state.apply_action(random.choice(outcomes, p=odds))
        else:
            state.apply_action(pick(state.legal_actions_mask(), random))
    yield state


def first_state(game, is_wanted):
    return next(s for seed in range(50) for s in random_states(game, seed) if is_wanted(s))


def last_move(state):
    return state.information_state_string(0).rpartition("\n")[2]


@pytest.mark.parametrize(
    "parameters",
    [
        {"players": 2, "points_to_win": 3, "offers_per_turn": 0},
        {"players": 3, "rules": "official", "max_turns": 10, "board_seed": 4},
        {"max_decisions": 150, "offers_per_turn": -1},
        {"players": 2, "board": "small", "dice_deck": 24, "max_turns": 30, "offers_per_turn": 0},
    ],
    ids=str,
)
def test_openspiels_own_test_passes(parameters):
    pyspiel.random_sim_test(load(**parameters), num_sims=1, serialize=True, verbose=False)


def test_chance_draws_from_the_dice_deck_which_the_observer_sees():
    game, left, rolls = load(players=2, dice_deck=36, offers_per_turn=0, max_turns=36), None, 0
    for state in random_states(game, 0):
        if state.is_chance_node() and last_move(state).endswith("roll"):
            left = np.array(state.katan_game().position()["dice_left"])
            assert left.sum() == 36 - rolls
            odds = [(total, n / left.sum()) for total, n in enumerate(left, 2) if n]
            assert state.chance_outcomes() == odds
            assert state.observation_tensor(0)[observation.SIZE :][:11] == pytest.approx(left / 6)
            rolls += 1
    assert rolls == 36


def test_it_is_the_same_game_with_the_same_odds():
    twin, move, names = Game(3, seed=5, offers_per_turn=1, points_to_win=5), None, {}
    for state in random_states(
        load(players=3, board_seed=5, offers_per_turn=1, points_to_win=5), 0
    ):
        if move is not None:
            twin.play(names[state.history()[-1]])
        if state.is_chance_node():
            move = state.history()[-1]
            names = {
                outcome: state.action_to_string(outcome) for outcome, _ in state.chance_outcomes()
            }
            assert {names[o]: odds for o, odds in state.chance_outcomes()} == twin.outcomes(move)
            continue
        if move is None and state.history():
            twin.step(state.history()[-1])
        move, seat = None, max(state.current_player(), 0)
        seen = twin.observe(seat)
        assert np.array_equal(state.observation_tensor(seat), observation.scaled(seen))
        assert state.legal_actions() == seen["action_mask"].nonzero()[0].tolist()
    assert state.returns() == [1 if seat == twin.winner else -0.5 for seat in range(3)]
    own = observation.tensors(twin.observe(1)).own.tolist()
    assert f"\nown {own}\n" in state.observation_string(1)


def test_chance_deals_the_board():
    states = [next(islice(random_states(load(), seed), 4, None)) for seed in range(3)]
    assert len({str(state.katan_game().position()["hexes"]) for state in states}) == 3
    assert all(state.katan_game().phase == "setup" for state in states)


@pytest.mark.parametrize(("verb", "witnesses"), [("buy", 1), ("steal", 2), ("roll", 4)])
def test_a_chance_outcome_is_known_to_its_witnesses_alone(verb, witnesses):
    state = first_state(
        load(offers_per_turn=0),
        lambda s: s.is_chance_node() and verb in last_move(s) and len(s.chance_outcomes()) > 1,
    )
    one, other = (state.child(outcome) for outcome, _ in state.chance_outcomes()[:2])
    differ = [
        one.information_state_string(s) != other.information_state_string(s) for s in range(4)
    ]
    assert sum(differ) == witnesses
    for seat in np.flatnonzero(np.logical_not(differ)):
        assert one.observation_tensor(seat) == other.observation_tensor(seat)
        assert one.observation_string(seat) == other.observation_string(seat)


@pytest.mark.parametrize(
    "parameters",
    [{"offers_per_turn": 0}, {"players": 3, "offers_per_turn": 1, "points_to_win": 6}],
    ids=str,
)
def test_a_resampled_state_has_another_past_that_looks_the_same(parameters):
    game, sampler = load(**parameters), pyspiel.UniformProbabilitySampler(0, 0.0, 1.0)
    changed = Counter()
    for step, state in enumerate(random_states(game, 1)):
        if step % 97 != 2 and not state.is_terminal():
            continue
        seat = step % game.num_players()
        other = state.resample_from_infostate(seat, sampler)
        assert other.information_state_string(seat) == state.information_state_string(seat)
        assert other.observation_tensor(seat) == state.observation_tensor(seat)
        assert (other.current_player(), other.returns()) == (
            state.current_player(),
            state.returns(),
        )
        if state.current_player() == seat:
            assert other.legal_actions() == state.legal_actions()
        for before, true, drawn in zip(
            state.history(), state.history()[1:], other.history()[1:], strict=False
        ):
            changed[actions.kind(before)] += true != drawn
    assert set(+changed) == {actions.Kind.BUY, actions.Kind.STEAL}


def test_an_unseen_theft_is_resampled_by_its_odds_whatever_was_stolen():
    state = first_state(
        load(offers_per_turn=0),
        lambda s: s.is_chance_node() and "steal" in last_move(s) and len(s.chance_outcomes()) > 1,
    )
    odds = dict(state.chance_outcomes())
    seat = next(seat for seat in range(4) if str(seat) not in last_move(state))
    draws = []
    for outcome in list(odds)[:2]:
        sampler, after = pyspiel.UniformProbabilitySampler(0, 0.0, 1.0), state.child(outcome)
        draws.append([after.resample_from_infostate(seat, sampler).history() for _ in range(200)])
    assert draws[0] == draws[1]
    shares = {outcome: count / 200 for outcome, count in Counter(h[-1] for h in draws[0]).items()}
    assert shares == pytest.approx(odds, abs=0.1)


def test_an_offer_that_a_rival_is_composing_is_not_resampled():
    state = first_state(
        load(),
        lambda s: len(s.history()) > 4 and actions.kind(s.history()[-1]) == actions.Kind.GIVE,
    )
    seat, sampler = (state.current_player() + 1) % 4, pyspiel.UniformProbabilitySampler(0.0, 1.0)
    other = state.resample_from_infostate(seat, sampler)
    assert other.information_state_string(seat) == state.information_state_string(seat)
    assert len(other.history()) == len(state.history()) - 1


def test_a_copy_is_independent_and_a_bad_action_changes_nothing():
    state = next(islice(random_states(load(), 0), 30, None))
    before = str(state), state.information_state_string(0), state.history()
    for copy in (state.clone(), pickle.loads(pickle.dumps(state))):
        copy.apply_action(copy.legal_actions()[0])
    for action in (0, 374):
        with pytest.raises(KatanError):
            state.apply_action(action)
    assert (str(state), state.information_state_string(0), state.history()) == before
    with pytest.raises(KatanError, match="players must be from 2 to 4"):
        load(players=5)


def test_ismcts_grows_a_consistent_tree_in_a_game_of_four():
    from open_spiel.python.algorithms import ismcts, mcts

    game = load(offers_per_turn=0, max_turns=30)
    state = first_state(
        game,
        lambda s: len(s.history()) > 100 and s.current_player() >= 0 and len(s.legal_actions()) > 1,
    )
    random, by_visits = np.random.RandomState(0), ismcts.ISMCTSFinalPolicyType(1)
    evaluator = mcts.RandomRolloutEvaluator(random_state=random)
    bot = ismcts.ISMCTSBot(
        game, evaluator, 1.0, 100, random_state=random, final_policy_type=by_visits
    )
    policy = dict(bot.get_policy(state))
    assert sorted(policy) == state.legal_actions()
    assert min(policy.values()) > 0


def test_the_ismcts_example_plays_a_game_to_its_end(run_example):
    _, variables = run_example("openspiel_ismcts.py", 4)
    assert sorted(variables["state"].returns()) == [-1, 1]
