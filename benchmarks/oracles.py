"""The house rules once more, slowly, from a position's text and without the engine's bitboards."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise, product
from typing import Any

import numpy as np

from katan_env import Game, KatanError
from katan_env.observation import HEX_CORNERS

RINGS = HEX_CORNERS.tolist()
_RESOURCES = ("brick", "lumber", "wool", "grain", "ore")
_PRICES = {"road": ("brick", "lumber"), "settlement": ("brick", "lumber", "wool", "grain")}


def _sides(hex_: int) -> list[frozenset[int]]:
    return [frozenset(ends) for ends in pairwise([*RINGS[hex_], RINGS[hex_][0]])]


def _name(edge: Iterable[int]) -> str:
    return "-".join(map(str, sorted(edge)))


def random_island(random: np.random.Generator, players: int) -> dict[str, Any]:
    """Any mix of tiles, with bays, lakes and straits, and harbours wherever they fit."""
    while True:
        tiles = [
            f"{random.choice(_RESOURCES)} {random.choice([2, 3, 4, 5, 6, 8, 9, 10, 11, 12])}"
            for _ in RINGS
        ]
        kinds = random.choice(3, len(RINGS), p=[0.6, 0.1, 0.3])
        hexes = [(tile, "desert", "sea")[kind] for tile, kind in zip(tiles, kinds, strict=True)]
        sides = Counter(s for hex_, name in enumerate(hexes) if name != "sea" for s in _sides(hex_))
        coast, harbours, taken = [s for s in sides if sides[s] == 1], {}, set[int]()
        for index in random.permutation(len(coast))[: random.integers(10)]:
            if not coast[index] & taken:
                harbours[_name(coast[index])] = str(random.choice([*_RESOURCES, "any"]))
                taken |= coast[index]
        board = {"hexes": hexes, "harbours": harbours, "custom": True}
        try:
            Game(players, seed=0, board=board)
        except KatanError:
            continue
        return board


def _buildings(player: Mapping[str, Any]) -> set[int]:
    return {*player["settlements"], *player["cities"]}


def _roads(player: Mapping[str, Any]) -> set[frozenset[int]]:
    return {frozenset(map(int, road.split("-"))) for road in player["roads"]}


def robber_moves(position: Mapping[str, Any]) -> set[str]:
    rules = position["rules"]
    may_desert = rules == "official" or (rules != "katan" and rules["robber_on_desert"])
    sites = {
        hex_
        for hex_, name in enumerate(position["hexes"])
        if hex_ != position["robber"] and name != "sea" and (name != "desert" or may_desert)
    }
    spared = set[int]()
    for seat, player in enumerate(position["players"]):
        awards = [position["longest_road"], position["largest_army"]].count(seat)
        points = len(player["settlements"]) + 2 * len(player["cities"]) + 2 * awards
        if seat != position["active"] and points <= position.get("friendly_robber", -1):
            spared |= _buildings(player)
    friendly = {hex_ for hex_ in sites if spared.isdisjoint(RINGS[hex_])}
    return {f"robber {hex_}" for hex_ in friendly or sites}


def building_moves(position: Mapping[str, Any]) -> set[str]:
    players, phase = position["players"], position["phase"]
    own = players[position["active"]]
    edges = {
        s for hex_, name in enumerate(position["hexes"]) if name != "sea" for s in _sides(hex_)
    }
    built, on_roads = set[int]().union(*map(_buildings, players)), set[int]().union(*_roads(own))
    every_side = [side for hex_ in range(len(RINGS)) for side in _sides(hex_)]
    sites = set[int]().union(*edges).difference(*(side for side in every_side if side & built))
    starts = (on_roads - built) | _buildings(own)
    can_pay = {item: all(map(own["hand"].get, price)) for item, price in _PRICES.items()}
    if phase == "setup-road":
        starts = _buildings(own) - on_roads
    elif len(own["roads"]) == 15 or not (
        phase == "free-roads" or (phase == "main" and can_pay["road"])
    ):
        starts = set()
    if phase == "main" and can_pay["settlement"] and len(own["settlements"]) < 5:
        sites &= on_roads
    elif phase != "setup":
        sites = set()
    roads = {
        f"road {_name(edge)}" for edge in edges.difference(*map(_roads, players)) if edge & starts
    }
    return roads | {f"settlement {corner}" for corner in sites}


def misplaced_moves(game: Game) -> set[str]:
    """The roads, settlements and robber's moves on which the engine and the oracle disagree."""
    position = game.position()
    if position["draft"] or game.actor is None:
        return set()
    wanted = robber_moves(position) if game.phase == "robber" else building_moves(position)
    return wanted ^ {m for m in game.legal_moves() if m.split()[0] in ("robber", *_PRICES)}


def dice_deck_after(rolls: Iterable[int], draws: int) -> Counter[int]:
    """Raises ValueError for a roll that the deck did not hold."""
    whole = [one + other for one, other in product(range(1, 7), repeat=2)]
    deck = whole[:]
    for count, roll in enumerate(rolls, 1):
        deck.remove(roll)
        if count % draws == 0:
            deck = whole[:]
    return Counter(deck)
