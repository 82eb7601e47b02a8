"""From an observation back to a state, as far as the seat knows it; and whether that can arise.

An observation may have been made up. Compiled code checks no bounds, so only a game that could
arise may be played on.
"""

from ..engine import components as box
from ..engine.bits import bit, has, pop
from ..engine.components import CARD_KINDS, DESERT, NO_HARBOUR, NOBODY, RESOURCES, SEATS
from ..engine.house import HOUSE_SIZE, House
from ..engine.island import has_edge, is_large_enough
from ..engine.rules.awards import points
from ..engine.rules.building import can_place_road
from ..engine.rules.dice import has_possible_dice_deck
from ..engine.rules.terms import has_possible_terms
from ..engine.start import index_pieces
from ..engine.state import Phase, Stance, State, buildings, covers, kinds_in, steps_between, total
from ..engine.topology import CORNER_NEIGHBOUR_BITS, CORNERS, EDGES, HEXES
from ..jit.compiler import compiled
from ..jit.intrinsics import bit_count, clear, overwrite
from ..support import Array
from .schema import Corner, Hex, Offer, Own, Player, Turn, View

_PHASES = len(Phase)


@compiled
def rebuild(view: View, house: Array, state: State) -> bool:
    """The game as far as the view and the house show it, with the observer in seat 0.

    Rivals hold only the cards that they surely have, and no development cards. All values
    must be within their bounds; the result is false if they are unsafe to compute with even so.
    """
    clear(state)
    overwrite(state.options, view.options)
    for column in range(HOUSE_SIZE):
        state.house[column] = house[column]
    read_board(view, state)
    read_turn(view, state)
    state.winner = state.longest_road = state.largest_army = NOBODY
    for seat in range(state.options.players):
        read_player(view, seat, state)
    for card in range(CARD_KINDS):
        state.cards[0, card] = view.own[Own.CARDS + card]
        state.new_cards[card] = view.own[Own.NEW_CARDS + card]
    index_pieces(state)
    is_safe = state.options.players >= 2 and has_possible_dice_deck(state.house)
    is_safe &= has_possible_terms(state)
    for seat in range(SEATS):
        is_safe &= state.road_counts[seat] <= box.ROAD_SUPPLY
    return is_safe


@compiled
def read_board(view: View, state: State) -> None:
    state.board.is_given = True
    for hex_ in range(HEXES):
        terrain = DESERT
        for resource in range(RESOURCES):
            terrain = resource if view.hexes[hex_, Hex.RESOURCE + resource] else terrain
        state.board.terrain[hex_] = terrain
        state.board.numbers[hex_] = view.hexes[hex_, Hex.NUMBER] * (terrain != DESERT)
        state.robber = hex_ if view.hexes[hex_, Hex.ROBBER] else state.robber
    for corner in range(CORNERS):
        harbour = NO_HARBOUR
        for kind in range(RESOURCES + 1):
            harbour = kind if view.corners[corner, Corner.HARBOUR + kind] else harbour
        state.board.harbours[corner] = harbour
        for seat in range(SEATS):
            level = view.corners[corner, Corner.BUILDING + seat]
            state.settlements[seat] |= bit(corner) * (level == 1)
            state.cities[seat] |= bit(corner) * (level == 2)
    for edge in range(EDGES):
        owner = NOBODY
        for seat in range(SEATS):
            owner = seat if view.edges[edge, seat] else owner
        state.road_owners[edge] = owner


@compiled
def read_turn(view: View, state: State) -> None:
    turn = view.turn
    for phase in range(_PHASES):
        state.phase = phase if turn[Turn.PHASE + phase] else state.phase
    state.dice = turn[Turn.DICE]
    state.card_played = turn[Turn.CARD_PLAYED]
    state.free_roads = turn[Turn.FREE_ROADS]
    state.placements = turn[Turn.PLACEMENTS]
    state.offers_made = turn[Turn.OFFERS_MADE]
    for resource in range(RESOURCES):
        state.bank[resource] = turn[Turn.BANK + resource]
        state.draft_gives[resource] = view.own[Own.DRAFT_GIVES + resource]
        state.draft_asks[resource] = view.own[Own.DRAFT_ASKS + resource]
        for ask in range(RESOURCES):
            state.offered[resource, ask] = turn[Turn.OFFERED + RESOURCES * resource + ask]
    state.offered[0, 0] = 0  # the view has the house's mark there
    state.is_drafting = total(state.draft_gives) > 0


@compiled
def read_player(view: View, seat: int, state: State) -> None:
    row = view.players[seat]
    state.active = seat if row[Player.ACTIVE] else state.active
    state.actor = seat if row[Player.ACTOR] else state.actor
    state.longest_road = seat if row[Player.LONGEST_ROAD] else state.longest_road
    state.largest_army = seat if row[Player.LARGEST_ARMY] else state.largest_army
    state.order[row[Player.SETUP_RANK]] = seat
    state.road_lengths[seat] = row[Player.ROAD_LENGTH]
    state.discards[seat] = row[Player.DISCARDS]
    for card in range(CARD_KINDS):
        state.played[seat, card] = row[Player.PLAYED + card]
    for resource in range(RESOURCES):
        state.hands[seat, resource] = row[Player.AT_LEAST + resource]
        state.gives[seat, resource] = view.offer[seat, Offer.GIVES + resource]
        state.asks[seat, resource] = view.offer[seat, Offer.ASKS + resource]
    for stance in range(4):
        if view.offer[seat, Offer.STANCE + stance]:
            state.stances[seat] = stance + 1


@compiled
def is_possible_game(state: State) -> bool:
    """Of a state that `rebuild` has made. `has_possible_cards` must wait until they are dealt."""
    is_possible = has_possible_island(state) and has_possible_pieces(state)
    return is_possible and has_possible_turn(state) and obeys_house(state)


@compiled
def has_possible_island(state: State) -> bool:
    """There is room to play, and nothing lies at sea."""
    is_possible = is_large_enough(state) and has(state.land_hexes + 0, state.robber)
    for hex_ in range(HEXES):
        is_possible &= has(state.land_hexes + 0, hex_) or state.board.terrain[hex_] == DESERT
    for edge in range(EDGES):
        is_possible &= has_edge(state, edge) or state.road_owners[edge] == NOBODY
    return is_possible and not state.occupied_corners & ~state.land_corners


@compiled
def obeys_house(state: State) -> bool:
    house, is_robbing = state.house, Phase.DISCARD <= state.phase <= Phase.STEAL
    if house[House.NO_ROBBER] and (is_robbing or state.board.terrain[state.robber] != DESERT):
        return False
    if house[House.NO_LONGEST_ROAD] and state.longest_road != NOBODY:
        return False
    return not (house[House.NO_LARGEST_ARMY] and state.largest_army != NOBODY)


@compiled
def has_possible_pieces(state: State) -> bool:
    is_possible, count = True, 0
    for seat in range(state.options.players):
        settlements, cities = bit_count(state.settlements[seat]), bit_count(state.cities[seat])
        is_possible &= settlements <= box.SETTLEMENT_SUPPLY and cities <= box.CITY_SUPPLY
        count += settlements + cities
        corners = buildings(state, seat)
        while corners:
            corner, corners = pop(corners)
            is_possible &= not state.occupied_corners & CORNER_NEIGHBOUR_BITS[corner]
    return is_possible and count == bit_count(state.occupied_corners)


@compiled
def has_possible_turn(state: State) -> bool:
    players, phase, ranked, first_owing = state.options.players, state.phase, 0, NOBODY
    for steps in range(players):
        ranked |= bit(state.order[steps])
        seat = (state.active + steps) % players
        first_owing = seat if first_owing == NOBODY and state.discards[seat] else first_owing
    if ranked != bit(players) - 1 or phase == Phase.OVER:
        return False
    if (first_owing != NOBODY) != (phase == Phase.DISCARD):
        return False
    if phase != Phase.ANSWER and state.actor != (first_owing if first_owing >= 0 else state.active):
        return False
    if (state.free_roads > 0) != (phase == Phase.FREE_ROADS):
        return False
    if phase <= Phase.ROLL if state.dice else (phase == Phase.DISCARD or phase == Phase.MAIN):
        return False
    if phase <= Phase.SETUP_ROAD:
        return has_possible_setup(state)
    if phase == Phase.FREE_ROADS and not can_place_road(state, state.active):
        return False
    return state.placements == 2 * players and (phase < Phase.ANSWER or has_possible_offer(state))


@compiled
def has_possible_setup(state: State) -> bool:
    players, placed = state.options.players, state.placements
    is_possible = placed < 2 * players
    for rank in range(players if is_possible else 0):
        seat, is_next = state.order[rank], placed == rank or placed == 2 * players - 1 - rank
        roads = (placed > rank) + (placed > 2 * players - 1 - rank)
        settlements = roads + (is_next and state.phase == Phase.SETUP_ROAD)
        is_possible &= is_next == (seat == state.active) and not state.cities[seat]
        is_possible &= state.road_counts[seat] == roads
        is_possible &= bit_count(state.settlements[seat]) == settlements
        is_possible &= bit_count(state.settlements[seat] & state.road_corners[seat]) == roads
    return is_possible


@compiled
def has_possible_offer(state: State) -> bool:
    """The rivals answer in turn, so those before the actor have a stance."""
    is_choosing = state.phase == Phase.CHOOSE
    is_possible = state.dice > 0 and is_choosing == (state.actor == state.active)
    for seat in range(state.options.players):
        steps, stance = steps_between(state, state.active, seat), state.stances[seat]
        has_spoken = is_choosing or steps < steps_between(state, state.active, state.actor)
        is_possible &= (stance != Stance.NONE) == has_spoken
        is_possible &= (stance == Stance.OFFERED) == (steps == 0)
        is_possible &= not kinds_in(state.gives[seat]) & kinds_in(state.asks[seat])
    return is_possible


@compiled
def has_possible_cards(state: State) -> bool:
    is_possible = covers(state.hands[0], state.draft_gives)
    is_possible &= covers(state.cards[state.active], state.new_cards)
    for seat in range(state.options.players):
        is_possible &= covers(state.hands[seat], state.gives[seat])
        is_possible &= state.discards[seat] <= total(state.hands[seat])
    may_win = state.options.win_out_of_turn or state.active == 0
    return is_possible and not (may_win and points(state, 0) >= state.options.points_to_win)
