"""The suite `katan-1`. It is frozen: any change to its games makes a suite with another name."""

from collections.abc import Mapping
from typing import Any, NamedTuple

SUITE = "katan-1"
GAMES, QUICK_GAMES = 2400, 240  # of each scenario; the quick ones are on the first of its boards


class Scenario(NamedTuple):
    opponents: tuple[str, ...]
    seed: int
    options: Mapping[str, Any]
    partner: str | None = None

    @property
    def players(self) -> int:
        return int(self.options["players"])

    @property
    def even(self) -> float:
        """The win rate at a table of equals."""
        return (1 + bool(self.partner)) / self.players

    def settings(self) -> dict[str, Any]:
        """For `evaluate`. No file in the current folder can stand in for an opponent."""
        against = [f"builtin:{name}" for name in self.opponents]
        partner = self.partner and f"builtin:{self.partner}"
        return {"against": against, "partner": partner, "seed": self.seed, **self.options}


# Nothing is left to the defaults of `evaluate`, which may change.
_OFFICIAL = {"players": 4, "rules": "official", "offers_per_turn": 0}
_OFFICIAL |= {"points_to_win": 10, "hand_limit": 7, "max_turns": 1000}
_DUEL = {"players": 2, "points_to_win": 15, "hand_limit": 9, "friendly_robber": 2, "dice_deck": 24}
# Every price has a resource that the box's lacks, and progress cards outnumber the knights. No
# shipped agent may train on either.
_NEW_RULES = {
    "costs": "road: wool + ore, settlement: brick + lumber + grain + ore, "
    "city: 2 lumber + 3 wool, card: brick + lumber + grain",
    "card_deck": "8 knight, 3 victory-point, 5 road-building, 4 plenty, 5 monopoly",
}
_WITH_TRADE = _OFFICIAL | {"offers_per_turn": 3}
_PARTNERS = _OFFICIAL | {"rules": "katan", "offers_per_turn": 1, "partners": True}

SCENARIOS = {
    "no-trade": Scenario(("champion-2",), 1_000_001, _OFFICIAL),
    "trade": Scenario(("champion-2",), 1_000_002, _WITH_TRADE | {"rules": "katan"}),
    "mixed": Scenario(("champion-1", "greedy", "haggler"), 1_000_003, _WITH_TRADE),
    "duel": Scenario(("champion-2",), 1_000_004, _OFFICIAL | _DUEL),
    "partner": Scenario(("champion-1",), 1_000_005, _PARTNERS, partner="greedy"),
    "new-rules": Scenario(("greedy",), 1_000_006, _OFFICIAL | _NEW_RULES),
}


def games(quick: bool) -> int:
    return QUICK_GAMES if quick else GAMES
