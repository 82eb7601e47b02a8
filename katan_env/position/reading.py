"""From a position to a state, refusing the impossible with its reason."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import rapidjson

from ..engine.components import DESERT, NOBODY, SEATS
from ..engine.house import HOUSE_RULES, House
from ..engine.island import island_of
from ..engine.start import complete_position, reseed_all
from ..engine.state import Phase, State
from ..engine.topology import HEXES
from ..options import OPTIONS, POSITION_OPTIONS, SWITCHES, make_template, rules_of, write_options
from ..support import Array, FilePath, InvalidPosition, checks, read_text_file, refused_as
from ..text.boards import BOARD_KEYS, write_board
from ..text.vocabulary import PHASE_NAMES, lookup, read_list, read_mapping
from .parts import read_card_counts, read_dice_deck, read_players, read_turn, reopen_offer
from .writing import POSITION_VERSION

_KEYS = (
    *("version", *POSITION_OPTIONS, *BOARD_KEYS, "robber", "players", "card_counts", "dice_left"),
    *("phase", "active", "order", "turns", "longest_road", "largest_army", "rolled", "dice"),
    *("card_played", "new_cards", "free_roads", "offers_made", "offered", "offer", "draft"),
)
_TOLERANT = rapidjson.PM_COMMENTS | rapidjson.PM_TRAILING_COMMAS


@refused_as(InvalidPosition, "")
def read_position(
    position: object, seed: int, given: Mapping[str, Any], defaults: Mapping[str, Any] | None = None
) -> Array:
    """A one-game state array.

    Options that the position leaves out come from those that the user has `given`, and then from
    `defaults`. It is refused if it disagrees with a given one.
    """
    if isinstance(position, Mapping) and "version" in position:
        version = checks.integer("version", position["version"], 1)
        if version > POSITION_VERSION:
            raise InvalidPosition(f"position version {version} needs a newer katan_env")
    fields = read_mapping("a position", position, _KEYS)
    players = read_list("players", fields.get("players"), 2, SEATS)
    states = _lay_board(fields, {**(defaults or {}), **given, "players": len(players)}, seed)
    state = states[0]
    _check_agreement(state, given)
    phase = Phase(lookup("phase", fields.get("phase", "main"), PHASE_NAMES))
    read_players(state, players)
    read_card_counts(state, fields.get("card_counts"))
    read_turn(state, fields, phase)
    read_dice_deck(state, fields.get("dice_left"))
    if state["house"][House.NO_ROBBER] and phase in (Phase.DISCARD, Phase.ROBBER, Phase.STEAL):
        raise InvalidPosition(f"there is no phase {PHASE_NAMES[phase]}, since no_robber is on")
    state["winner"] = NOBODY
    for award in ("longest_road", "largest_army"):
        state[award] = _read_holder(state, award, fields.get(award))
    complete_position(states)
    states = reopen_offer(states, fields)
    _check_phase(states, phase)
    return states


def load_position(path: FilePath) -> dict[str, Any]:
    """Read a position from a JSON file, which may have `#` or `//` comments.

    Raises `InvalidPosition`, with the reason, for one that is malformed or impossible.
    """
    with refused_as(InvalidPosition, f"{path}: "):
        position = parse_json(read_text_file(path))
        read_position(position, 0, {})
    return dict(position)


def _lay_board(fields: dict[str, Any], fallbacks: dict[str, Any], seed: int) -> Array:
    options = fallbacks | {key: fields[key] for key in POSITION_OPTIONS if key in fields}
    if "rules" in fields:  # they state every switch
        options = {name: value for name, value in options.items() if name not in SWITCHES}
    if "hexes" in fields or "harbours" in fields or not isinstance(options.get("board"), Mapping):
        options["board"] = {key: fields[key] for key in BOARD_KEYS if key in fields}
    states = make_template(options)
    reseed_all(states, np.array([seed]))
    land = island_of(states[0]).hexes
    desert = min(hex_ for hex_ in land if states[0]["board"]["terrain"][hex_] == DESERT)
    states["robber"] = robber = checks.integer("robber", fields.get("robber", desert), 0, HEXES - 1)
    if robber not in land:
        raise InvalidPosition(f"the robber is on hex {robber}, which is sea")
    if states[0]["house"][House.NO_ROBBER] and states[0]["board"]["terrain"][robber] != DESERT:
        raise InvalidPosition(f"the robber blocks hex {robber}, but no_robber is on")
    return states


def _read_holder(state: State, award: str, holder: object) -> int:
    if holder is None:
        return NOBODY
    if state["house"][HOUSE_RULES[f"no_{award}"]]:
        raise InvalidPosition(f"seat {checks.brief(holder)} holds {award}, but no_{award} is on")
    return checks.integer(award, holder, 0, int(state["options"]["players"]) - 1)


def _check_agreement(state: State, given: Mapping[str, Any]) -> None:
    if not given:
        return
    off = {name: OPTIONS[name].default for name in HOUSE_RULES}
    stated = {"players": state["options"]["players"], **write_options(state)}
    template = make_template(stated | dict(given))[0]
    found, wanted = (off | write_options(it) | asdict(rules_of(it)) for it in (state, template))
    differing = (name for name in found if name in given and found[name] != wanted[name])
    conflicts = [f"{name}={found[name]!r} where you gave {wanted[name]!r}" for name in differing]
    if given.get("board") is not None and not _has_board_of(state, template):
        conflicts.append("another board than you gave")
    if conflicts:
        raise InvalidPosition(
            f"the position has {', and '.join(conflicts)}. "
            "Leave such an option out of the position, or do not give it"
        )


def _has_board_of(state: State, template: State) -> bool:
    if not template["board"]["is_given"]:  # it is shuffled, so only its outline is agreed
        return island_of(state) == island_of(template)
    return write_board(state) == write_board(template)


def _check_phase(states: Array, phase: Phase) -> None:
    reached = states[0]["phase"]
    if reached == Phase.OVER:
        states["discards"] = 0
    elif phase == Phase.OVER:
        raise InvalidPosition("the phase is over, but nobody has won")
    elif reached != phase:
        raise InvalidPosition(
            f"the offer and its answers lead to phase {PHASE_NAMES[reached]}, "
            f"not {PHASE_NAMES[phase]}"
        )
    elif not states[0]["legal"].any():
        raise InvalidPosition(f"no move is legal in phase {PHASE_NAMES[phase]}")


def parse_json(text: str) -> Any:
    """Allows `#` and `//` comments and last commas. Letter case is free: all comes back lower."""
    data = text.lower().replace("#", "//").replace("\t", " ").encode(errors="replace")
    try:
        return _plain(_Decoder(parse_mode=_TOLERANT)(data))
    except rapidjson.JSONDecodeError as error:
        place, _, reason = str(error).partition(": ")  # Parse error at offset 12: ...
        line = data.count(b"\n", 0, int(place.split()[-1])) + 1
        raise InvalidPosition(f"line {line}: not JSON: {reason}") from None
    except (RecursionError, ValueError) as error:
        raise InvalidPosition(f"not a position: {error}") from None


class _WithoutRepeats(dict[str, Any]):
    def __setitem__(self, key: str, value: Any) -> None:
        if key in self:
            raise ValueError(f"{checks.brief(key)} is given twice")
        super().__setitem__(key, value)


class _Decoder(rapidjson.Decoder):
    def start_object(self) -> dict[str, Any]:
        return _WithoutRepeats()


def _plain(value: Any) -> Any:
    """With ordinary dicts, and 2 for 2.0."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value
