"""The rules and the encoding, for compiled code. Nothing here checks arguments."""

from ..encoding.decode import rebuild
from ..encoding.encode import observe, write_house, write_observation
from ..encoding.events import EVENT_HIGH, EVENT_LOW, MOST_EVENTS, Event, play_noted, write_events
from ..encoding.schema import ENCODING_VERSION, OBSERVATION, Offer, Own, Player, Turn, View
from ..engine.action_ids import *
from ..engine.chance import DRAW, below, derive_seed, fraction
from ..engine.components import *
from ..engine.house import DEAREST_PRICE, FORMER_HOUSE_SIZE, HOUSE_RULES, HOUSE_SIZE, House
from ..engine.island import has_edge
from ..engine.legal import is_legal, legal_count, nth_legal, write_mask
from ..engine.rules.awards import *
from ..engine.rules.building import rate_with_harbour, road_starts
from ..engine.rules.dice import draw_roll, hex_yield, roll_chance, spend_roll
from ..engine.rules.opening import placement_pays
from ..engine.rules.terms import are_allies, partner_of, price_of
from ..engine.state import *
from ..engine.topology import *
from ..engine.turn import play
from ..rewards import STANDING, fill_standings
