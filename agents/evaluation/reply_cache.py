"""A journal as the seats of one block use it, so that no reply is paid for twice."""

import hashlib
import inspect
import math
import sys
import threading
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from katan_env.internal.games import Explained, has_memory
from katan_env.support.waiting import in_background, result_of

from ..players.text import Reply, TextAgent

Line = dict[str, Any]  # of a journal
Tell = Callable[[Line], None]
Place = tuple[int, int]  # a game's number and a seat


class Past(NamedTuple):
    """What a journal has of one block."""

    replies: Mapping[Place, Sequence[tuple[bytes, Reply]]]  # each with its prompt's digest
    moves: Counter[Place]
    is_repeat: bool  # whether the contest was begun before


def digest(prompt: str, of_moves_only: bool = False) -> bytes:
    """A journal of version 1 has prompts in other words, but with the same list of moves."""
    text = prompt.rpartition("\nLegal moves:\n")[2] if of_moves_only else prompt
    return hashlib.sha256(text.encode(errors="replace")).digest()


class InFlight:
    """The replies that one process is waiting for."""

    def __init__(self, move_timeout: float | None = None) -> None:
        self.seconds = min(move_timeout or math.inf, 120)  # to wait for them, once it has stopped
        self._changed, self._count, self._is_closed = threading.Condition(), 0, False

    @contextmanager
    def asking(self) -> Iterator[None]:
        with self._changed:
            if self._is_closed:
                raise Explained("the contest has stopped")
            self._count += 1
        try:
            yield
        finally:
            with self._changed:
                self._count -= 1
                self._changed.notify_all()

    def close(self) -> None:
        """Ask for no more, and wait for those that will be charged for in any case."""
        with self._changed:
            self._is_closed, seconds = True, self.seconds
            if not self._changed.wait_for(lambda: not self._count, min(seconds, 1)) and seconds > 1:
                with suppress(OSError):
                    news = f"Waiting for {self._count} replies, to keep them. Ctrl-C gives them up."
                    print(f"\n{news}", file=sys.stderr, flush=True)
                for _ in range(round(seconds - 1)):  # on Windows, Ctrl-C cannot end a wait
                    self._changed.wait_for(lambda: not self._count, 1)


class ReplyCache:
    """One seat's part of a journal, which a `TextAgent` finds at its table."""

    def __init__(self, place: Place, past: Past, write: Tell, in_flight: InFlight) -> None:
        self._place = {"game": place[0], "seat": place[1]}
        self._replies, self._moves_noted = deque(past.replies.get(place, ())), past.moves[place]
        self._append, self._in_flight = write, in_flight

    def _write(self, kind: str, line: Line) -> None:
        try:
            self._append({"kind": kind, **self._place, **line})
        except OSError as error:
            raise Explained(str(error), blames_agent=False) from error

    @property
    def has_replies(self) -> bool:
        return bool(self._replies)

    def reply(self, agent: TextAgent, prompt: str, ask: Callable[[], Reply]) -> Reply:
        if self._replies:
            return self._recall(agent, prompt)
        may_move = inspect.iscoroutinefunction(agent.reply) or agent._manner()["waits"]
        if may_move and threading.current_thread() is threading.main_thread():
            return result_of(in_background(partial(self._ask, ask, prompt)))
        return self._ask(ask, prompt)

    def _ask(self, ask: Callable[[], Reply], prompt: str) -> Reply:
        with self._in_flight.asking():
            reply = ask()
            self._write("reply", {**vars(reply), "prompt": prompt})
        return reply

    def _recall(self, agent: TextAgent, prompt: str) -> Reply:
        asked, reply = self._replies.popleft()
        if asked not in (digest(prompt), digest(prompt, of_moves_only=True)):
            raise Explained(
                "the journal has another prompt here, so it is of another contest: an agent or "
                "this package has changed, or an agent's chance does not come from reseed; "
                "name a new file as the journal"
            )
        if has_memory(agent) and type(agent).recall is TextAgent.recall:
            warnings.warn(
                f"reply is not called for what the journal has. If {type(agent).__name__} "
                "remembers its replies, give it a method recall(prompt, reply)",
                stacklevel=1,
            )
        agent.recall(prompt, reply.text)
        return reply

    def note_move(self, move: str, words: str, is_fallback: bool) -> None:
        if self._moves_noted:
            self._moves_noted -= 1
        else:
            self._write("move", {"move": move, "said": words, "fallback": is_fallback})
