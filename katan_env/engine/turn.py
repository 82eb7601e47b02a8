"""The course of a game: which moves are legal now, and what each one does."""

from ..jit.compiler import compiled
from ..jit.intrinsics import clear_field
from .action_ids import ARGUMENT_OF, KIND_OF, Kind
from .chance import DRAW
from .components import NOBODY, Item
from .hands import pay_for
from .house import House
from .legal import allow, allow_each, forbid_all
from .rules import building, development, opening, robber, trading
from .rules.awards import points
from .rules.dice import draw_roll, produce, spend_roll
from .state import Phase, Stance, State, Stream, kinds_in, seat_after
from .topology import ALL_CORNERS


@compiled
def list_legal(state: State) -> None:
    forbid_all(state)
    phase = state.phase
    if state.is_drafting:
        trading.allow_drafting(state)
    elif phase == Phase.MAIN:
        allow(state, Kind.END, True)
        building.allow_building(state)
        development.allow_buying(state)
        development.allow_cards(state)
        trading.allow_bank_trades(state)
        if state.offers_made < state.options.offers_per_turn:
            trading.allow_proposals(state)
    elif phase == Phase.ROLL:
        allow(state, Kind.ROLL, True)
        development.allow_cards(state)
    elif phase == Phase.ANSWER:
        trading.allow_answers(state)
    elif phase == Phase.CHOOSE:
        trading.allow_partners(state)
    elif phase == Phase.DISCARD:
        allow_each(state, Kind.DISCARD, kinds_in(state.hands[state.actor]))
    elif phase == Phase.ROBBER:
        allow_each(state, Kind.ROBBER, robber.robber_sites(state))
    elif phase == Phase.STEAL:
        allow_each(state, Kind.STEAL, robber.victims(state, state.robber))
    elif phase == Phase.FREE_ROADS:
        building.allow_roads(state, building.road_starts(state, state.active))
    elif phase == Phase.SETUP:
        allow_each(state, Kind.SETTLEMENT, ALL_CORNERS & ~state.crowded_corners)
    elif phase == Phase.SETUP_ROAD:
        building.allow_roads(state, opening.newest_settlement(state))


@compiled
def play(state: State, action: int, outcome: int) -> int:
    """Make a legal move. Returns its chance outcome, which is drawn unless one is given."""
    kind, argument = KIND_OF[action], ARGUMENT_OF[action]
    if kind == Kind.ROLL:
        outcome = roll(state, outcome)
    elif kind == Kind.END:
        end_turn(state)
    elif kind == Kind.BUY:
        outcome = development.buy(state, outcome)
    elif kind == Kind.STEAL:
        outcome = robber.steal(state, seat_after(state, state.active, argument + 1), outcome)
    elif kind <= Kind.ROAD:
        build(state, kind, argument)
    elif kind == Kind.KNIGHT:
        development.play_knight(state)
    elif kind == Kind.ROAD_BUILDING:
        development.play_road_building(state)
    elif kind == Kind.PLENTY:
        development.play_plenty(state, argument)
    elif kind == Kind.MONOPOLY:
        development.play_monopoly(state, argument)
    elif kind == Kind.ROBBER:
        robber.move_robber(state, argument)
    elif kind == Kind.DISCARD:
        robber.discard(state, argument)
    else:
        bargain(state, kind, argument)
    state.moves += 1
    if kind <= Kind.KNIGHT and kind != Kind.ROLL:  # no other move scores or starts a turn
        declare_winner(state)
    list_legal(state)
    return outcome


@compiled
def roll(state: State, dice: int) -> int:
    if dice == DRAW:
        dice = draw_roll(state.house, state.streams, Stream.DICE)
    spend_roll(state.house, dice)
    state.dice = dice
    if dice == 7 and not state.house[House.NO_ROBBER]:
        robber.start_seven(state)
    else:  # no hex has a seven
        produce(state, dice)
        state.phase = Phase.MAIN
    return dice


@compiled
def build(state: State, kind: int, place: int) -> None:
    seat = state.active
    if state.phase == Phase.SETUP:
        opening.place_starting_settlement(state, place)
    elif state.phase == Phase.SETUP_ROAD:
        opening.place_starting_road(state, place)
    elif state.phase == Phase.FREE_ROADS:
        development.place_free_road(state, place)
    elif kind == Kind.ROAD:
        pay_for(state, seat, Item.ROAD)
        building.place_road(state, seat, place)
    elif kind == Kind.SETTLEMENT:
        pay_for(state, seat, Item.SETTLEMENT)
        building.place_settlement(state, seat, place)
    else:
        pay_for(state, seat, Item.CITY)
        building.place_city(state, seat, place)


@compiled
def bargain(state: State, kind: int, argument: int) -> None:
    if kind == Kind.BANK:
        trading.trade_with_bank(state, argument)
    elif kind == Kind.OFFER:
        trading.propose_common(state, argument)
    elif kind == Kind.GIVE:
        trading.add_to_draft(state, state.draft_gives, argument)
    elif kind == Kind.ASK:
        trading.add_to_draft(state, state.draft_asks, argument)
    elif kind == Kind.PROPOSE:
        trading.propose(state)
    elif kind == Kind.ACCEPT:
        trading.accept(state)
    elif kind == Kind.DECLINE:
        trading.take_stance(state, Stance.DECLINED)
    elif kind == Kind.TRADE:
        trading.trade_with(state, seat_after(state, state.active, argument + 1))
    else:
        trading.close_offer(state)


@compiled
def end_turn(state: State) -> None:
    state.turns += 1
    state.active = state.actor = seat_after(state, state.active, 1)
    state.phase = Phase.ROLL
    state.dice = state.card_played = state.offers_made = 0
    clear_field(state.new_cards)
    clear_field(state.offered)


@compiled
def declare_winner(state: State) -> None:
    contenders = state.options.players if state.options.win_out_of_turn else 1
    for steps in range(contenders):
        seat = seat_after(state, state.active, steps)
        if points(state, seat) >= state.options.points_to_win:
            state.phase, state.winner, state.actor = Phase.OVER, seat, NOBODY
            state.free_roads = 0
            return
