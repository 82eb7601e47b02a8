"""A player that reads the game as text and answers in text, such as a language model."""

import inspect
import warnings
from abc import abstractmethod
from collections.abc import Awaitable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from katan_env import Game
from katan_env.internal import text as wording
from katan_env.internal.engine import KIND_OF, Kind
from katan_env.internal.games import Explained, Table, asking_table, moves_seen_at, states_of
from katan_env.internal.text import LONGEST_REMARK, read_reply, read_within, renumbered, spoken
from katan_env.observation import as_seen
from katan_env.support import Array, IllegalMove, WrongType, checks
from katan_env.support.waiting import awaited, side_by_side

from ..agent import Agent, as_batch, checked_batch, one_by_one
from .trial import trial_of

_PASSIVE = np.isin(KIND_OF, (Kind.ROLL, Kind.END, Kind.DECLINE, Kind.WITHDRAW, Kind.PROPOSE))
_AWAITED_AT_ONCE = 16
_REMARKS_RECALLED = 12  # a prompt also has any more that are new to its reader
_HOW_TO_ANSWER = 'End your reply with a line that starts with "Move:" and gives one move.'
_HOW_IN_JSON = 'Reply in JSON: a brief "thought", and then your "move".'
_HOW_TO_TALK = (
    "You may also speak to the other players, {}. "
    f'All of them read it, up to {LONGEST_REMARK} characters. Name a player as in "seat 2".'
)
_WHERE_TO_TALK = 'on a line that starts with "Say:" above your move', 'in "say", or leave it empty'
_COMPLAINTS = {
    None: "You were asked before, and your reply named no move clearly. "
    'End with a line that has "Move:" and one legal move, and nothing else.',
    "cut_off": "You were asked before, and your reply was cut off for its length. Be briefer.",
    "refused": "You were asked before, and gave no move. This is only a board game.",
    "failed": "",
}
_FLAWS = {
    "cut_off": "was cut off by the token limit, so raise max_tokens",
    "refused": "was a refusal",
    "failed": "was an error",
}


@dataclass(frozen=True)
class Reply:
    """What `reply` may return in place of bare text, to tell more about it."""

    text: str
    """The model's answer."""
    flaw: str | None = None
    """`cut_off`, `refused` or `failed`. No move is taken from such a reply."""
    prompt_tokens: int = 0
    """Tokens read, which a report adds up."""
    completion_tokens: int = 0
    """Tokens written, likewise."""
    reasoning: str = ""
    """What the model thought apart from its text. A journal keeps it, and nothing reads it."""

    def __post_init__(self) -> None:
        for text in (self.text, self.reasoning):
            if not isinstance(text, str):
                raise WrongType(f"reply must return text, not {checks.brief(text)}")
        if self.flaw is not None:
            checks.one_of("flaw", self.flaw, [flaw for flaw in _COMPLAINTS if flaw])
        for name in ("prompt_tokens", "completion_tokens"):
            object.__setattr__(self, name, checks.integer(name, getattr(self, name), 0, 10**12))


class Decision(NamedTuple):
    actions: list[int]  # none at all if no reply named a legal move
    words: str
    replies: list[Reply]
    complaint: str  # about the last reply that was of no use

    def failure(self) -> str:
        """What was wrong with the last reply."""
        reply = self.replies[-1]
        shown = ascii(reply.text if reply.flaw == "failed" else reply.text[-200:])
        if reply.flaw:
            return f"{_FLAWS[reply.flaw]}: {shown}"
        return f"ended with {shown}, to which we say: {self.complaint}"


class TextAgent(Agent):
    """Turns `reply(prompt)` into a player. It is seat 0 in every prompt, wherever it sits.

    Thoughts, between markers such as `<think>`, are passed over. Of the rest, an explicit answer
    counts: `Move: end`, `{"move": "end"}`, `<answer>end</answer>` or a LaTeX box. Two that differ
    count as none, unless only the last is called final. Without one, the last line must be a move.
    """

    instructions: str = (
        f"Choose your next move in the game below. You may think it over first. {_HOW_TO_ANSWER}"
    )
    """What each prompt starts with."""
    history: int = 0
    """How many of the latest moves a prompt holds."""
    talk: bool = False
    """Whether a line "Say: ..." in a reply goes to the other seats."""
    constrained: bool = False
    """Whether it is called as `reply(prompt, schema)`, and must keep to that JSON schema."""
    longest_thought: int | None = 1000
    """In characters, in the schema. With None, the schema limits no length."""
    retries: int = 2
    """How often to ask again, with the reason, after a reply without a legal move."""
    concurrency: int | None = None
    """How many replies to wait for at once. Unless set, 16 if `reply` is async, and else 1."""
    give_up_after: int | None = 8
    """How many fallbacks stop a contest, beyond four for each move that it gave. Earlier moves make
    up for at most 300. So many decisions in a row with only errors stop it too. None: no limit."""

    @abstractmethod
    def reply(self, prompt: str) -> str | Reply | Awaitable[str | Reply]:
        """Answer with text that names a move. It may be an `async def`.

        With `constrained`, it also takes a `schema`, and must return JSON that keeps to it. A plain
        one is called on several threads if `concurrency` is above 1, which holds for each process.
        """

    def recall(self, prompt: str, reply: str) -> None:
        """Called in place of `reply` when a journal has the answer, to keep a memory in step."""

    def fallback(self, observation: Mapping[str, Array]) -> int:
        """Played when the retries are used up: it passes if it can, or takes the first action."""
        is_legal = observation["action_mask"] != 0
        return int((is_legal * (1 + _PASSIVE)).argmax())

    def act(self, observation: Mapping[str, Array]) -> int:
        """Ask for a move, with retries, unless there is only one legal action."""
        views, masks, houses = checked_batch(*as_batch(observation))
        seen = as_seen(views.view(np.int8).reshape(-1), masks[0], houses[0])
        if np.count_nonzero(masks) == 1:
            return int(masks.argmax())
        if (planned := self._take_planned(views.tobytes())) is not None:
            return planned
        # A game sampled from the observation holds no secret that a prompt could give away.
        game = Game.from_observation(seen, seed=0)
        if states_of(game)[0]["is_drafting"]:  # only a fallback leaves an offer half composed
            return self.fallback(seen)
        table = asking_table()
        actions, words, *_ = self._decide_on_trial(game, masks[0], table)
        first = actions[0] if actions else self.fallback(seen)
        if table:
            words = renumbered(spoken(words), table.seat, game.players) if self.talk else ""
            table.say(words)
            if not actions:
                table.note_fallback()
            if table.journal:
                table.journal.note_move(_named(game, actions or [first]), words, not actions)
        self._plan(game, actions)
        return first

    def act_batch(self, observations: Array, action_masks: Array, house: Any = None) -> Array:
        """As `act` for each row, with `concurrency` replies awaited at once."""
        calls = [partial(self.act, seen) for seen in one_by_one(observations, action_masks, house)]
        return np.array(side_by_side(calls, self._calls_at_once()), np.int64)

    def _calls_at_once(self) -> int:
        if self.concurrency is None:
            return _AWAITED_AT_ONCE if inspect.iscoroutinefunction(self.reply) else 1
        return checks.integer("concurrency", self.concurrency, 1, 4096)

    def _manner(self) -> dict[str, Any]:
        """Internal, checked: the settings that decide what it is asked, and in which order."""
        if self.longest_thought is not None:
            checks.integer("longest_thought", self.longest_thought, 0)
        return {
            "instructions": self.instructions,
            "history": checks.integer("history", self.history, 0),
            "talk": checks.flag("talk", self.talk),
            "constrained": checks.flag("constrained", self.constrained),
            "longest_thought": self.longest_thought if self.constrained else None,
            "retries": checks.integer("retries", self.retries, 0, 100),
            "waits": self._calls_at_once() > 1,
        }

    def _decide_on_trial(self, game: Game, mask: Array, table: Table | None) -> Decision:
        if self.give_up_after is None:
            return self._come_to_decision(game, mask, table)
        limit = checks.integer("give_up_after", self.give_up_after, 1)
        trial = trial_of(self)
        is_recalled = bool(table and table.journal and table.journal.has_replies)
        with trial.deciding(limit, table):
            decision = self._come_to_decision(game, mask, table)
            if decision.actions:
                trial.note_move()
            else:
                is_outage = all(reply.flaw == "failed" for reply in decision.replies)
                trial.note_fallback(decision.failure(), is_outage, is_recalled)
        return decision

    def _come_to_decision(self, game: Game, mask: Array, table: Table | None) -> Decision:
        self._manner()
        *opening, question = self._prompt_parts(game, table)
        schema = {}
        if self.constrained:
            schema = wording.reply_schema(states_of(game), mask, self.talk, self.longest_thought)
        complaints: list[str] = []
        replies: list[Reply] = []
        for _ in range(1 + self.retries):
            prompt = "\n\n".join(filter(None, [*opening, *complaints, question]))
            replies.append(reply := self._counted_reply(prompt, schema, table))
            move, words = (None, "") if reply.flaw else _read(reply, schema)
            if move is None:
                complaints.append(_COMPLAINTS[reply.flaw])
                continue
            try:
                return Decision(actions_for(game, move, mask), words, replies, "")
            except IllegalMove as error:
                complaints.append(f'You chose "{move}", which cannot be played: {error}.')
        return Decision([], "", replies, complaints[-1])

    def _prompt_parts(self, game: Game, table: Table | None) -> list[str]:
        """Its parts, from those that never change to the question."""
        max_turns = table.max_turns if table else None
        setting, position, question = wording.write_briefing(states_of(game), 0, max_turns)
        recap = clock = ""
        if table:
            talk = table.talk()
            shown = talk[max(min(table.remarks_read, len(talk) - _REMARKS_RECALLED), 0) :]
            table.remarks_read = len(talk)
            own, players = table.seat, game.players
            recap = wording.write_recap(moves_seen_at(table), self.history, shown, own, players)
            if shown and (names := table.nicknames):
                called = (f"{names[seat]} is seat {(seat - own) % players}" for seat in names)
                recap += f"\nAs a player's name, {', '.join(called)}."
            clock = "" if max_turns is None else f"\nTurns played so far: {table.turns}"
        elif self.history or self.talk:
            warnings.warn(
                "history and talk need a table: in a loop of your own, call table.ask(agent, "
                "observation), with a katan_agents.Table for each seat",
                stacklevel=4,
            )
        task = self.instructions
        if self.constrained:
            task = f"{task.removesuffix(_HOW_TO_ANSWER).rstrip()} {_HOW_IN_JSON}"
        how_to_talk = _HOW_TO_TALK.format(_WHERE_TO_TALK[self.constrained]) * self.talk
        return [task, how_to_talk, setting, recap, position + clock, question]

    def _counted_reply(self, prompt: str, schema: dict[str, Any], table: Table | None) -> Reply:
        ask = partial(self._fresh_reply, prompt, schema)
        if not table:
            return ask()
        reply: Reply = table.journal.reply(self, prompt, ask) if table.journal else ask()
        table.counts.update(
            {"replies": 1, f"replies_{reply.flaw}": 1} if reply.flaw else {"replies": 1},
            prompt_tokens=reply.prompt_tokens,
            completion_tokens=reply.completion_tokens,
        )
        return reply

    def _fresh_reply(self, prompt: str, schema: dict[str, Any]) -> Reply:
        """Whatever `reply` returns, awaited and checked."""
        answer: Any = self.reply(prompt, *([schema] if schema else []))
        answer = awaited(answer) if inspect.isawaitable(answer) else answer
        reply = answer if isinstance(answer, Reply) else Reply(answer)
        if schema and reply.flaw in (None, "cut_off"):
            _read(reply, schema)  # now, or a journal would keep it and stop every later try
        return reply

    @cached_property
    def _planned(self) -> list[tuple[bytes, int]]:
        """The actions that remain of offers, each with the observation that calls for it.

        So one object can serve many games, and needs no `__init__` that a subclass must call.
        """
        return []

    def _plan(self, game: Game, actions: list[int]) -> None:
        for done, following in pairwise(actions):
            game.step(done)
            seen = game.observe(0)
            if np.count_nonzero(seen["action_mask"]) > 1:
                self._planned.append((seen["observation"].tobytes(), following))

    def _take_planned(self, seen: bytes) -> int | None:
        for plan in [plan for plan in self._planned.copy() if plan[0] == seen]:
            with suppress(ValueError):  # another thread has taken it
                self._planned.remove(plan)
                return plan[1]
        return None


def _read(reply: Reply, schema: dict[str, Any]) -> tuple[str | None, str]:
    text = reply.text
    reading = read_within(schema, text, bool(reply.flaw)) if schema else read_reply(text)
    if reading is None:
        raise Explained(
            "its server ignores the JSON schema that constrained=True sends, so leave that setting "
            "out, or use a server that supports structured outputs, as that of llama.cpp does. "
            f"Its reply ended with {text[-200:]!a}"
        )
    return reading


def _named(game: Game, actions: list[int]) -> str:
    game = game.copy()
    for action in actions[:-1]:
        game.step(action)
    return game.move_name(actions[-1])


def actions_for(game: Game, move: str, mask: Array) -> list[int]:
    """One action id if the move has its own, and else those that compose its offer."""
    said = game.copy().play(move).partition(" = ")[0]
    for action in np.flatnonzero(mask).tolist():
        if game.move_name(action) == said:
            return [action]
    actions = wording.read_text(states_of(game)[0], move).actions
    if not mask[actions[0]]:
        raise IllegalMove("this player may not make that move here")
    return actions
