"""One game of a person against agents. All that leaves here is what the person may know."""

import secrets
import sys
import threading
import time
import traceback
from collections.abc import Mapping, Sequence
from functools import partial
from textwrap import shorten
from typing import Any, NamedTuple

from katan_env import Game, Record
from katan_env.internal import games
from katan_env.internal.games import Explained, Table, history_of, is_ours, one_way_seed, states_of
from katan_env.internal.text import LONGEST_REMARK, RESOURCE_NAMES, spoken, tidy
from katan_env.support import IllegalMove, KatanError, checks

from ..analysis.replay import Chooser, whole_move
from ..registry import load
from . import frames
from .frames import StaleRequest, answer_of, frame_of, log_entry, offer_news, placed, talk_entry

SEAT = 0  # the opening roll decides who starts, so the person loses nothing by it
_NAMES = ("You", "Orange", "White", "Black")  # after the pieces
_DRAFTING = ("give", "ask")
_LONGEST_RUN = 30  # of one agent's moves in one answer to the page
_PATIENCE = 0.2  # seconds, after which the page is shown the moves made so far


class Moment(NamedTuple):
    """Replaced whole and never changed, so that it can be read while an agent thinks."""

    game: Game
    log: tuple[dict[str, Any], ...] = ()
    news: str | None = None
    failure: str | None = None
    moves: int = 0


class _Source:
    """The game as the agents' tables know it. Words wait here until their move has been made."""

    def __init__(self, live: "LiveGame") -> None:
        self._live, self.words = live, list[tuple[int, str]]()

    @property
    def history(self) -> Any:
        return history_of(self._live.now.game)

    def say(self, seat: int, text: str) -> None:
        self.words.append((seat, spoken(text)))


class LiveGame:
    """`meanings` gives the name to load for a name that is shown, where the two differ."""

    def __init__(
        self,
        game: Game,
        opponents: Sequence[str],
        seed: int | None,
        meanings: Mapping[str, str] | None = None,
    ) -> None:
        seed = checks.seed_or_random(seed)
        loaded_as = [(meanings or {}).get(name, name) for name in opponents]
        self.name = f"game-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        self.opponents = list(opponents)
        self.now = Moment(game)
        self._source = _Source(self)
        self._tables = {seat: Table(self._source, seat) for seat in range(1, game.players)}
        agents = [load(name, one_way_seed(seed, seat)) for seat, name in enumerate(loaded_as, 1)]
        self._is_heard = not all(map(is_ours, agents))
        self._players = {
            seat: games.new_player(agent, seed ^ seat, self._tables[seat])
            for seat, agent in enumerate(agents, 1)
        }
        self._names = _NAMES[: game.players]
        for table in self._tables.values():
            table.nicknames = {seat: _NAMES[seat] for seat in self._tables}
        self._titles = self._titled(frames.titles_of(opponents))
        self._seconds_taken = {seat: list[float]() for seat in self._players}
        self._changing, self._thinking = threading.Lock(), threading.Lock()

    def _titled(self, opponents: Sequence[str]) -> list[str]:
        return ["You", *(f"{_NAMES[seat]} ({name})" for seat, name in enumerate(opponents, 1))]

    def record(self) -> Record:
        return Record.of(self.now.game, self._titled(self.opponents))

    def state(self, now: Moment) -> dict[str, Any]:
        game = now.game
        bank_rates, position = states_of(game)[0]["rates"][SEAT].tolist(), game.position()
        return {
            **self._frame(now),
            "log": now.log,
            "failure": now.failure,
            "longest_remark": LONGEST_REMARK if self._is_heard else 0,
            "moves": [placed(move) for move in game.legal_moves()] if game.actor == SEAT else [],
            "rates": dict(zip(RESOURCE_NAMES, bank_rates, strict=True)),
            "new_cards": position["new_cards"] if game.active == SEAT else {},
            "card_played": position["card_played"],
        }

    def _frame(self, now: Moment) -> dict[str, Any]:
        viewer = SEAT if now.game.winner is None else None
        return {
            **frame_of(now.game, viewer, self._names),
            "titles": self._titles,
            "full_names": self._titled(self.opponents),
            "log_length": len(now.log),
            "news": now.news,
        }

    def persons_turn(self, moves: str) -> Moment:
        """The present, if that is what the page shows and the person is to move."""
        if moves != str((now := self.now).moves):
            raise StaleRequest("the game has moved on in another tab; here is how it stands")
        if now.game.actor != SEAT:
            raise KatanError("it is not your move" if now.game.actor else "the game is over")
        return now

    def move(self, moves: str, move: object) -> None:
        text = tidy(move)
        if "=" in text:
            raise IllegalMove("chance is drawn, not chosen")
        if text.startswith(_DRAFTING):
            raise IllegalMove("make the whole offer at once")
        with self._changing:
            now = self.persons_turn(moves)
            # The page declines what cannot be paid without asking, so the news is still unread.
            is_unread = text == "decline" and "accept" not in now.game.legal_moves()
            self.now = self._after(now if is_unread else now._replace(news=None), text)

    def say(self, text: object) -> None:
        if isinstance(text, str) and len(text) > LONGEST_REMARK:
            raise KatanError(f"that is too long: a remark has at most {LONGEST_REMARK} characters")
        with self._changing:
            self.now = self._after_words(self.now, SEAT, spoken(text))

    def advance(self) -> list[dict[str, Any]]:
        """One agent's next moves, with a frame for each. If it fails, the game stays as it was."""
        with self._thinking:
            seat, made = self.now.game.actor, []
            deadline = time.monotonic() + _PATIENCE
            while seat in self._players and self.now.game.actor == seat:
                try:
                    self._make(self._move_of(seat))
                except (Exception, SystemExit) as error:
                    self._fail(seat, error)
                    break
                made.append(self._frame(self.now))
                if len(made) == _LONGEST_RUN or time.monotonic() > deadline:
                    break
            return made

    def _fail(self, seat: int, error: BaseException) -> None:
        kind = ":" if isinstance(error, KatanError) else f" with {type(error).__name__}:"
        failure = f"{self._titles[seat]} failed{kind} {shorten(str(error), 200, placeholder='…')}"
        if isinstance(error, IllegalMove):  # why may tell what the agent holds
            failure = f"{self._titles[seat]} chose an illegal move."
        print(error if isinstance(error, Explained) else traceback.format_exc(), file=sys.stderr)
        self._source.words.clear()
        with self._changing:
            self.now = self.now._replace(failure=failure)

    def _move_of(self, seat: int) -> str:
        """Meanwhile the person may speak, but nothing else can change."""
        game, began, taken = self.now.game, time.monotonic(), self._seconds_taken[seat]
        move = choice_of(partial(self._tables[seat].ask, self._players[seat]), game)
        if game.observe(seat)["action_mask"].sum() > 1:
            taken.append(time.monotonic() - began)
        elif _might_have_a_choice(game, seat):  # its first decision may have had to compile
            time.sleep(max(began + secrets.choice(taken[1:][-8:] or [0]) - time.monotonic(), 0))
        if move == "roll":  # only a model that holds a card to play is asked before its roll
            self._source.words.clear()
        # Only here, so that the yardsticks' games in contests stay as they are.
        is_bound = move == "withdraw" and is_ours(self._players[seat])
        return f"trade {SEAT}" if is_bound and answer_of(game, SEAT) == "accept" else move

    def _make(self, move: str) -> None:
        with self._changing:
            now = self.now
            while self._source.words:
                now = self._after_words(now, *self._source.words.pop(0))
            self.now = self._after(now, move)

    def _after_words(self, now: Moment, seat: int, words: str) -> Moment:
        if not words:
            return now
        (game := now.game.copy()).say(seat, words)
        shown = words if seat == SEAT else frames.seats_as_names(words, self._names)
        return now._replace(game=game, log=(*now.log, talk_entry(seat, shown, self._names)))

    def _after(self, now: Moment, move: str) -> Moment:
        game = now.game.copy()
        told = (now.game, game.play(move), game, self._names)
        if game.winner is None:
            entry, news = log_entry(*told, SEAT), offer_news(*told, SEAT) or now.news
        else:
            entry = log_entry(*told, None)
            news = entry["text"]
        return Moment(game, (*now.log, entry), news, moves=now.moves + 1)


def _might_have_a_choice(game: Game, seat: int) -> bool:
    """As far as the person knows. If so, a move made at once would tell what the seat holds."""
    cards, hand = any(game.cards(seat).values()), any(game.hand(seat).values())
    return {"roll": cards, "main": cards or hand, "discard": True}.get(game.phase, False)


def choice_of(choose: Chooser, game: Game) -> str:
    return whole_move(game, choose(game.observe(game.actor or 0)), choose)
