"""The rules and the encoding, for compiled code. Nothing here checks arguments."""

from ..encoding.decode import rebuild
from ..encoding.encode import observe, write_house, write_observation
from ..encoding.schema import (
    ENCODING_VERSION,
    OBSERVATION,
    Offer,
    Own,
    Player,
    Turn,
    View,
)
from ..engine.action_ids import (
    ACTIONS,
    ARGUMENT_OF,
    FIRST_ID,
    KIND_OF,
    NO_ACTION,
    OFFER_ASKS,
    OFFER_GIVES,
    OFFER_RATIOS,
    PLENTY_CARDS,
    SWAP_COUNT,
    SWAPS,
    Kind,
    compose,
)
from ..engine.chance import DRAW, below, fraction
from ..engine.components import (
    ANY_HARBOUR,
    CARD_KINDS,
    CITY_SUPPLY,
    DESERT,
    NO_HARBOUR,
    NOBODY,
    PIPS,
    RESOURCES,
    ROAD_SUPPLY,
    SEATS,
    SETTLEMENT_SUPPLY,
    Card,
    Item,
    Resource,
)
from ..engine.house import DEAREST_PRICE, FORMER_HOUSE_SIZE, HOUSE_RULES, HOUSE_SIZE, House
from ..engine.island import has_edge
from ..engine.legal import is_legal, legal_count, nth_legal, write_mask
from ..engine.rules.awards import (
    SHORTEST_LONGEST_ROAD,
    army_to_beat,
    length_with_road,
    longest_trail_from,
    points,
    public_points,
    road_to_beat,
    roads_at,
)
from ..engine.rules.building import rate_with_harbour, road_starts
from ..engine.rules.dice import draw_roll, roll_chance, spend_roll
from ..engine.rules.opening import placement_pays
from ..engine.rules.production import hex_yield
from ..engine.rules.terms import are_allies, partner_of, price_of
from ..engine.state import (
    STATE,
    UNLIMITED_OFFERS,
    Option,
    Phase,
    Stance,
    State,
    Stream,
    buildings,
    copy_states,
    rival_buildings,
    seat_after,
    steps_between,
    total,
)
from ..engine.topology import (
    ALL_CORNERS,
    CORNER_DEGREES,
    CORNER_EDGES,
    CORNER_HEXES,
    CORNER_NEIGHBOUR_BITS,
    CORNER_NEIGHBOURS,
    CORNER_POINTS,
    CORNERS,
    EDGE_CORNER_BITS,
    EDGE_CORNERS,
    EDGES,
    HARBOUR_CORNERS,
    HEX_CORNER_BITS,
    HEX_CORNERS,
    HEXES,
    NOWHERE,
)
from ..engine.turn import play
from ..rewards import STANDING, fill_standings
from ..support.columns import Column
