"""What the pages show: a game, its board as SVG and its moves in words, as one seat knows them."""

from collections.abc import Sequence
from typing import Any

from katan_env import Game
from katan_env.internal import pictures
from katan_env.internal.games import states_of
from katan_env.internal.pictures import CORNER_PLACES, HEX_PLACES, Scene, listed, to_svg
from katan_env.internal.text import CARD_NAMES, ITEM_NAMES, lifted_limit, with_seats_named
from katan_env.support import KatanError

_TITLE_WIDTH = 60
_SHORE = 124  # from the middle of a hex to beyond its harbour
_BARGAINING = ("answer", "choose")
_PLAIN = {
    "end": "ended the turn",
    "knight": "played a knight",
    "road-building": "played road building",
    "accept": "accepted",
    "decline": "declined",
    "withdraw": "withdrew the offer",
}


class StaleRequest(KatanError):
    """The page asked about a game, or a moment of one, that the server no longer has."""


def frame_of(game: Game, seat: int | None, names: Sequence[str]) -> dict[str, Any]:
    view = pictures.view_of(game, seat, names)
    board = pictures.draw_board(view)
    numbers = Scene(board.width, board.height, "none", list(pictures.place_numbers(view)))
    state = (states := states_of(game))[0]
    return view | {
        "board": to_svg(board),
        "numbers": to_svg(numbers),
        "hand_limit": int(state["options"]["hand_limit"]),
        "prices": dict(zip(ITEM_NAMES, state["costs"].tolist(), strict=True)),
        "whole_deck": dict(zip(CARD_NAMES, state["whole_deck"].tolist(), strict=True)),
        "lifted_limit": lifted_limit(states),
        "extent": _extent(view["hexes"]),
    }


def titles_of(names: Sequence[str]) -> list[str]:
    """For the players' panels, which have room for a model's name. Equal names stay equal."""
    kinds = list(dict.fromkeys(names))
    return [pictures.short_names(kinds, _TITLE_WIDTH)[kinds.index(name)] for name in names]


def _extent(hexes: Sequence[str]) -> list[float]:
    """The part of the drawing that the land and its harbours take, as an SVG viewBox."""
    land = [place for place, name in zip(HEX_PLACES, hexes, strict=True) if name != "sea"]
    across, down = zip(*land, strict=True)
    left, top = min(across) - _SHORE, min(down) - _SHORE
    return [left, top, max(across) + _SHORE - left, max(down) + _SHORE - top]


def placed(move: str) -> dict[str, Any]:
    """A move, with the points of the board that it concerns: none, one, or a road's two ends."""
    verb, _, place = move.partition(" ")
    points = []
    if verb in ("settlement", "city"):
        points = [CORNER_PLACES[int(place)]]
    elif verb == "robber":
        points = [HEX_PLACES[int(place)]]
    elif verb == "road":
        points = list(pictures.road_ends(place))
    return {"move": move, "points": points}


def _change(before: Game, after: Game, seat: int, sign: int) -> str:
    """The cards that a seat gained, or with a sign of -1 lost."""
    old, new = before.hand(seat), after.hand(seat)
    counts = {name: sign * (new[name] - old[name]) for name in old}
    return listed({name: count for name, count in counts.items() if count > 0})


def log_entry(
    before: Game, move: str, after: Game, names: Sequence[str], viewer: int | None
) -> dict[str, Any]:
    """`move` is as `Game.play` returned it. A viewer of None sees everything."""
    actor = before.actor or 0
    sentences = [f"{names[actor]} {_deed(before, move, after, names, viewer)}."]
    sentences += filter(None, [lifted_limit(states_of(before))])
    if move.startswith(("roll", "settlement")):
        gains = {seat: _change(before, after, seat, 1) for seat in range(before.players)}
        sentences += [f"{names[seat]} got {cards}." for seat, cards in gains.items() if cards]
    for award in ("longest_road", "largest_army"):
        if (holder := getattr(after, award)) != getattr(before, award):
            news = "Nobody has" if holder is None else f"{names[holder]} took"
            sentences.append(f"{news} the {award.replace('_', ' ')}.")
    if (winner := after.winner) is not None:
        partners = (_as_object(names[seat]) for seat in after.winners if seat != winner)
        team = "".join(f", and so did {partner}" for partner in partners)
        sentences.append(f"{names[winner]} won with {after.points(winner)} points{team}!")
    return {"seat": actor, "verb": move.partition(" ")[0], "text": "\n".join(sentences)}


def talk_entry(seat: int, words: str, names: Sequence[str]) -> dict[str, Any]:
    """`words` stays apart from `text`, so that the page can show it as somebody's speech."""
    verb = "say" if names[seat].lower() == "you" else "says"
    return {"seat": seat, "verb": "say", "text": f"{names[seat]} {verb}: ", "words": words}


def seats_as_names(words: str, names: Sequence[str]) -> str:
    """A bare "you" would pass for whoever the speaker was addressing."""

    def name(seats: list[int], _: str) -> str:
        return " and ".join(f"seat {n} (you)" if names[n] == "You" else names[n] for n in seats)

    return with_seats_named(words, len(names), name)


def answer_of(game: Game, seat: int) -> str:
    """What a seat has answered to the open offer."""
    return str(game.position()["offer"][(seat - game.active) % game.players])


def offer_news(
    before: Game, move: str, after: Game, names: Sequence[str], viewer: int
) -> str | None:
    """How an offer ended, if this move ended one in which the viewer had a part."""
    if before.phase not in _BARGAINING or after.phase in _BARGAINING:
        return None
    verb, _, partner = move.partition(" ")
    if before.active == viewer:
        rivals = "Everyone" if before.players > 2 else names[1 - viewer]
        return f"{rivals} declined your offer." if verb == "decline" else None
    if verb == "decline" or answer_of(before, viewer) == "decline":
        return None
    proposer = names[before.active]
    if verb == "withdraw":
        return f"{proposer} withdrew the offer."
    if int(partner) == viewer:
        return f"{proposer} {_deed(before, move, after, names, viewer)}."
    return f"{proposer} traded with {names[int(partner)]} instead of you."


def _deed(before: Game, move: str, after: Game, names: Sequence[str], viewer: int | None) -> str:
    said, _, outcome = move.partition(" = ")
    verb, _, rest = said.partition(" ")
    actor = before.actor or 0
    gained, lost = (_change(before, after, actor, sign) for sign in (1, -1))
    match verb:
        case "roll":
            return f"rolled {outcome}"
        case "settlement" | "city" | "road":
            return f"built a {verb} on {rest}"
        case "buy":
            kind = pictures.in_words(outcome) if viewer in (None, actor) else "development"
            return f"bought a {kind} card"
        case "steal":
            card = f"1 {outcome}" if viewer in (None, actor, int(rest)) else "a card"
            return f"stole {card} from {_as_object(names[int(rest)])}"
        case "robber":
            return f"moved the robber to hex {rest} ({after.position()['hexes'][int(rest)]})"
        case "discard":
            return f"discarded {lost}"
        case "plenty":
            return f"played year of plenty and took {gained}"
        case "monopoly":
            return f"played monopoly and took {gained or f'no {rest}'}"
        case "bank":
            return f"gave the bank {lost} for {gained}"
        case "trade":
            return f"gave {lost} to {_as_object(names[int(rest)])} for {gained}"
        case "offer" | "counter":
            return f"{'offered' if verb == 'offer' else 'countered with'} {rest}"
    return _PLAIN.get(verb, "is composing an offer")


def _as_object(name: str) -> str:
    return "you" if name == "You" else name
