"""Where each feature goes. Features are int8, and the network reads them divided by UNIT."""

from katan_env.internal.compiler import compiled
from katan_env.internal.engine import RESOURCES, Kind, Phase
from katan_env.support import Array, Column

from .survey import HORIZON, ITEMS

# Checkpoints record their version. Each only adds columns, after all those of the one before; a
# change in the meaning of a column makes a new version.
FEATURES_VERSIONS = (1, 2, 3)
UNIT = 16


class Hand(Column):
    """A hand and what it can build. These open both a seat's and an action's features."""

    CARDS = RESOURCES
    SIZE = 1
    OVER_LIMIT = 1
    SHORT = ITEMS
    SHORT_AFTER_BANK = ITEMS
    WAIT = ITEMS
    CAN_BUILD = ITEMS


def _width(columns: type[Column]) -> int:
    return sum(column.width for column in columns)


class Goal(Column):
    """How near a hand is to plans of several builds: the cards that it lacks, and the wait."""

    SITE = 2  # a settlement, with the roads to it
    AWARD = 2  # the longest road
    WIN = 3  # the nearest plan that wins, and whether there is one
    POINTS_NOW = 1
    WINS_NOW = 1


class Outlook(Column):
    """The chances that a hand pays for things in its seat's next turn."""

    ITEMS = ITEMS
    GOALS = 3  # those of `Goal`
    POINTS = 1
    DISCARDS = 1


OUTLOOK_FEATURES = _width(Outlook)


class Seat(Column):
    HAND = _width(Hand)
    PRESENT = 1
    IS_OBSERVER = 1
    IS_ACTIVE = 1
    TURNS_AWAY = 1
    PLACEMENTS_DUE = 2
    POINTS_TO_GO = 1
    NEAR_WIN = 4
    LEAD = 1
    CARDS = 5
    KNIGHTS = 1
    ARMY_LEAD = 2
    LARGEST_ARMY = 1
    ROAD_LENGTH = 1
    ROAD_LEAD = 1
    LONGEST_ROAD = 1
    ROAD_ROOM = 1
    PIECES = 3
    HAS_USE = 2
    PRODUCTION = RESOURCES
    LACKS = RESOURCES
    TOTAL_PRODUCTION = 1
    ENGINES = 4
    INCOME = 1
    BLOCKED = 1
    COVERAGE = 1
    EXPOSURE = 1
    RATES = RESOURCES
    SITES = HORIZON
    BEST_SITE = HORIZON
    SAFE_SITES = 1
    BEST_CITY = 1
    DISCARDS = 1
    # Version 2.
    GOALS = _width(Goal)
    ROBBED = RESOURCES
    ROAD_POTENTIAL = HORIZON
    TERRITORY = 2
    SITE_PIPS = RESOURCES
    SITE_ROADS = 1
    SITE_CLAIM = 1
    SITE_HARBOUR = 1
    CITY_PIPS = RESOURCES
    # Version 3.
    OUTLOOK = OUTLOOK_FEATURES
    SHARES = 3
    CLAIMED_PIPS = RESOURCES
    CLAIMED_HARBOURS = 1
    LARGEST_HEX = RESOURCES
    MARKET_SHARE = RESOURCES
    SHARING = 3
    SETTLEMENT_PIPS = 1
    SETUP = 2


class Table(Column):
    PHASE = len(Phase)
    PLAYERS = 2
    IS_KATAN = 1
    OFFERS_LEFT = 1
    TRADE_IS_ON = 1
    HAS_ROLLED = 1
    CARD_PLAYED = 1
    NEW_CARDS = 2
    DECK = 1
    DECK_ODDS = 2
    BOARD_PIPS = RESOURCES
    FREE_ROADS = 1
    OPEN_SITES = 1
    # Version 2.
    SWITCHES = 3
    HAND_LIMIT = 1
    POINTS_TO_WIN = 1
    ROLLS_TO_WAIT = 1
    # Version 3.
    ROAD_THREAT = 2


class Act(Column):
    HAND = _width(Hand)
    KIND = Kind.GIVE + 4  # drafting is never considered, so its three kinds take no slot
    CHANGE = RESOURCES
    NET_CARDS = 1
    NET_DELAY = 1
    POINTS = 1
    WINS = 1
    # The corner built on, the site that a road makes for, or the hex robbed.
    PIPS = RESOURCES
    TOTAL_PIPS = 1
    NEW_RESOURCES = 1
    NEW_NUMBERS = 1
    RARITY = 1
    BALANCE = 1
    ENGINES = 4
    HARBOUR = 2
    INCOME = 1
    ROBBED = 1
    SHARED_HEXES = 2
    CONTESTED = 2
    SITES_LOST = 1
    SITES_AHEAD = HORIZON
    SITES_GAINED = 1
    ROAD_GAIN = 1
    ROAD_LEAD = 1
    ROAD_ROOM = 1
    JOINS = 1
    HINDERS = 1
    # The rival robbed or traded with.
    HARM = 4
    HARM_TO_LEADERS = 1
    RIVAL_POINTS = 2
    RIVAL_HAND = 1
    RIVAL_CARDS = 1
    RIVAL_PRODUCTION = 1
    RIVAL_GAIN = 2
    LOOT = 1
    PAYERS = 1
    TRIED = 1
    # Version 2.
    GOALS = _width(Goal)
    ROAD_POTENTIAL = 2
    ROAD_FORGONE = 2
    ROAD_BLOCKS = 2
    CLAIM = 1
    TERRITORY_LOST = 1
    TERRITORY_TAKEN = 2
    OPENING_SITES = HORIZON
    PARTNER_PIPS = RESOURCES
    PARTNER_ENGINES = 4
    PARTNER_WORTH = 1
    HARM_TO_FAVOURITES = 2
    RIVAL_CHANCE = 1
    RIVAL_POINTS_NOW = 2
    SURE_PAYERS = 1
    APPEAL = 2
    # Version 3.
    OUTLOOK = OUTLOOK_FEATURES
    THEFT = 3
    RIVAL_NEXT_POINTS = 2
    WITH_PARTNER = 2  # whether it deals with the partner, and the points that that brings it
    ROAD_THREAT = 2
    SHARES = 3
    SHARES_GAINED = 3
    SETUP = 4  # the worth and the sites of the observer's two settlements, and of its rivals'
    SETUP_PIPS = RESOURCES
    SETUP_ENGINES = 4


SEAT_FEATURES, TABLE_FEATURES, ACT_FEATURES = _width(Seat), _width(Table), _width(Act)


def feature_counts(version: int) -> tuple[int, int, int]:
    """How many features of a seat, of the table and of an action a version has."""
    return [
        (Seat.GOALS.value, Table.SWITCHES.value, Act.GOALS.value),
        (Seat.OUTLOOK.value, Table.ROAD_THREAT.value, Act.OUTLOOK.value),
        (SEAT_FEATURES, TABLE_FEATURES, ACT_FEATURES),
    ][version - 1]


@compiled
def put(row: Array, slot: int, value: float) -> None:
    row[slot] = int(min(max(value * UNIT + 128.5, 1.0), 255.0)) - 128
