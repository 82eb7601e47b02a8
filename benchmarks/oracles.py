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
_PRICES = {
    "road": {"brick": 1, "lumber": 1},
    "settlement": {"brick": 1, "lumber": 1, "wool": 1, "grain": 1},
    "city": {"grain": 2, "ore": 3},
    "card": {"wool": 1, "grain": 1, "ore": 1},
}
_DECK = {"knight": 14, "victory-point": 5, "road-building": 2, "plenty": 2, "monopoly": 2}
_ITEM_OF = {"road": "road", "settlement": "settlement", "city": "city", "buy": "card"}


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


def random_terms(random: np.random.Generator, players: int) -> dict[str, Any]:
    """Prices, a deck and switches, each of which is the box's half of the time."""
    sizes = random.choice([1, 2, 2, 3, 3, 4, 5, 9], len(_PRICES))
    costs = {
        item: dict(Counter(random.choice(_RESOURCES, size).tolist()))
        for item, size in zip(_PRICES, sizes, strict=True)
        if random.random() < 0.6
    }
    counts = random.multinomial(random.choice([0, 3, 12, 25, 40]), random.dirichlet([1] * 5))
    terms = {"costs": costs, "card_deck": dict(zip(_DECK, counts.tolist(), strict=True))}
    switches = ["no_robber", "no_longest_road", "no_largest_army", *["partners"] * (players == 4)]
    everything = {**terms, **dict.fromkeys(switches, True)}
    return {name: value for name, value in everything.items() if random.random() < 0.5}


def _price(position: Mapping[str, Any], item: str) -> Counter[str]:
    return Counter(position.get("costs", {}).get(item, _PRICES[item]))


def _cards_left(position: Mapping[str, Any]) -> Counter[str]:
    left = Counter(_DECK | position.get("card_deck", {}))
    for player in position["players"]:
        left -= Counter(player["cards"]) + Counter(player["played"], knight=player["knights"])
    return left


def _points(position: Mapping[str, Any], seat: int) -> int:
    player = position["players"][seat]
    awards = [a for a in ("longest_road", "largest_army") if f"no_{a}" not in position]
    shown = len(player["settlements"]) + 2 * len(player["cities"])
    hidden = player["cards"].get("victory-point", 0)
    return int(shown + hidden + 2 * sum(position[award] == seat for award in awards))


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
    can_pay = {item: _price(position, item) <= Counter(own["hand"]) for item in _PRICES}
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
    moves = roads | {f"settlement {corner}" for corner in sites}
    if phase == "main" and can_pay["city"] and len(own["cities"]) < 4:
        moves |= {f"city {corner}" for corner in own["settlements"]}
    return moves | (
        {"buy"} if phase == "main" and can_pay["card"] and _cards_left(position) else set()
    )


def wrong_effects(game: Game, position: Mapping[str, Any], moves: Iterable[str]) -> set[str]:
    """One move of each kind that a house rule changes, if it does not do what the rule says."""
    wrong, seat = set(), position["active"]
    for verb, move in {move.split()[0]: move for move in moves}.items():
        after = game.copy()
        if verb in _ITEM_OF and position["phase"] == "main":
            after.play(move)
            paid = Counter(game.hand(seat)) - Counter(after.hand(seat))
            is_right = paid == _price(position, _ITEM_OF[verb])
            if verb == "buy":
                left = _cards_left(position)
                odds = {f"buy = {card}": count / left.total() for card, count in left.items()}
                is_right &= game.outcomes("buy") == odds
        elif verb == "knight" and "no_robber" in position:
            after.play(move)
            is_right = after.phase in (game.phase, "over")
        elif verb == "roll" and "no_robber" in position and "roll = 7" in game.outcomes("roll"):
            after.play("roll = 7")
            is_right = after.phase == "main" and after.position()["players"] == position["players"]
        else:
            continue
        wrong |= set() if is_right else {move}
    return wrong


def wrong_ending(game: Game, rewards: Iterable[float]) -> bool:
    """Whether the winners of a game that was won, or their rewards, are not those of the rules."""
    position, seats = game.position(), range(game.players)
    if game.winner is None or _points(position, game.winner) < position["points_to_win"]:
        return True
    teams = [(0, 2), (1, 3)] if "partners" in position else [(seat,) for seat in seats]
    (winners,) = (team for team in teams if game.winner in team)
    wanted = [1 if seat in winners else -1 for seat in seats]
    return game.winners != winners or list(rewards)[: game.players] != wanted


def misplaced_moves(game: Game) -> set[str]:
    """The builds, purchases and robber's moves on which the engine and the oracle disagree."""
    position = game.position()
    if position["draft"] or game.actor is None:
        return set()
    wanted = robber_moves(position) if game.phase == "robber" else building_moves(position)
    moves = game.legal_moves()
    if game.points(game.active) != _points(position, game.active):
        return {"points"}
    listed = {move for move in moves if move.split()[0] in ("robber", *_ITEM_OF)}
    return wanted ^ listed or wrong_effects(game, position, moves)


def dice_deck_after(rolls: Iterable[int], draws: int) -> Counter[int]:
    """Raises ValueError for a roll that the deck did not hold."""
    whole = [one + other for one, other in product(range(1, 7), repeat=2)]
    deck = whole[:]
    for count, roll in enumerate(rolls, 1):
        deck.remove(roll)
        if count % draws == 0:
            deck = whole[:]
    return Counter(deck)
