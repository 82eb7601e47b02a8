"""`llm:MODEL`: a language model behind an OpenAI-compatible endpoint."""

import json
import os
import threading
import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from katan_env import Game
from katan_env.errors import KatanError, WrongType
from katan_env.internal.games import Explained, Table
from katan_env.support import checks
from katan_env.support.arrays import Array

from ..user_code import read_arguments
from .endpoint import Endpoint
from .text import Decision, Reply, TextAgent

LLM = "llm:"
_OF_THE_AGENT = ("history", "talk", "retries", "concurrency", "instructions", "give_up_after")
_OF_THE_ENDPOINT = ("base_url", "key_variable")
_OF_A_REQUEST = (
    *("temperature", "top_p", "seed"),
    *("max_tokens", "max_completion_tokens", "reasoning_effort"),
)
_SETTINGS = (*_OF_THE_AGENT, *_OF_THE_ENDPOINT, *_OF_A_REQUEST, "extra")
_FLAWS = {
    "cut_off": "was cut off by the token limit, so raise max_tokens",
    "refused": "was a refusal",
    "failed": "was an error",
}
# By process and agent. The copies of an agent that play a contest's blocks share one.
_LINES: dict[tuple[int, str], tuple[Endpoint, "_Trial"]] = {}


def read_model_name(name: str) -> tuple[str, dict[str, Any]]:
    """The model and its settings. No message repeats them, in case a key is among them."""
    model, bracket, rest = name.removeprefix(LLM).partition("(")
    with suppress(KatanError):
        unnamed, settings = read_arguments(name, bracket + rest or "()")
        if not unnamed:
            return model.strip(), settings
    raise KatanError(
        f"cannot read the settings of {LLM}{model}: give each once, by name, as a plain Python "
        "value, with text in quotes, as in llm:MODEL(history=30, talk=True)"
    )


class ChatModel(TextAgent):
    """It holds neither a key nor a connection, so it can be copied and pickled."""

    give_up_after: int | None = 8

    def __init__(self, model: str, settings: Mapping[str, Any]) -> None:
        if not model:
            raise KatanError(f"name the model after {LLM}, as its endpoint knows it")
        for key in settings:
            if "key" in key.lower() and key not in _SETTINGS:
                raise KatanError("a key is no setting, since names are saved: set OPENAI_API_KEY")
            checks.one_of("setting", key, _SETTINGS)
        self.model, self.__name__, self._id = model, f"{LLM}{model}", uuid.uuid4().hex
        vars(self).update({key: settings[key] for key in _OF_THE_AGENT if key in settings})
        self._address = [settings.get(key) for key in _OF_THE_ENDPOINT]
        self._request = _checked_request(settings)
        for key in ("instructions", *_OF_THE_ENDPOINT):
            if not isinstance(settings.get(key, ""), str):
                raise WrongType(f"{key} must be text")
        if self.give_up_after is not None:
            checks.integer("give_up_after", self.give_up_after, 1)
        self._manner()
        self._line()

    def _line(self) -> tuple[Endpoint, "_Trial"]:
        if (key := (os.getpid(), self._id)) not in _LINES:
            _LINES.setdefault(key, (Endpoint(*self._address), _Trial()))
        return _LINES[key]

    async def reply(self, prompt: str) -> Reply:
        return await self._line()[0].ask(self.model, prompt, self._request)

    def reseed(self, seed: int) -> None:
        self._line()[1].forgive()

    def _manner(self) -> dict[str, Any]:
        return {**super()._manner(), "waits": True, "model": self.model, "request": self._request}

    def _come_to_decision(self, game: Game, mask: Array, table: Table | None) -> Decision:
        if (limit := self.give_up_after) is None:
            return super()._come_to_decision(game, mask, table)
        # What a journal has is paid for, and must not stop the contest for a second time.
        is_paid = bool(table and table.journal and table.journal.has_replies)
        trial, decision = self._line()[1], None
        trial.begin(limit, table)
        try:
            decision = super()._come_to_decision(game, mask, table)
        finally:
            trial.end(None if is_paid and decision and not decision.actions else decision)
        trial.check(limit, table)
        return decision


class _Trial:
    """Until a model has made one move, it is asked for no more decisions than it may fail.

    After that, only decisions at which the endpoint gave nothing but errors count against it.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._has_moved, self._under_way, self._failures = False, 0, 0
        self._last_failure = ""
        self._stopped_at: list[Table | None] = []

    def forgive(self) -> None:
        with self._changed:
            if self._stopped_at:
                self._failures, self._stopped_at = 0, []

    def begin(self, limit: int, table: Table | None) -> None:
        def may_go_on() -> bool:
            is_settled = self._has_moved or self._failures >= limit
            return is_settled or self._failures + self._under_way < limit

        with self._changed:
            if table in self._stopped_at:  # a person has chosen to ask again
                self.forgive()
            self._changed.wait_for(may_go_on)
            self.check(limit, table)
            self._under_way += 1

    def end(self, decision: Decision | None) -> None:
        with self._changed:
            self._under_way -= 1
            if decision and decision.actions:
                self._has_moved, self._failures = True, 0
            elif decision:
                is_outage = all(reply.flaw == "failed" for reply in decision.replies)
                self._failures = self._failures + 1 if is_outage or not self._has_moved else 0
                self._last_failure = _failure(decision)
            self._changed.notify_all()

    def check(self, limit: int, table: Table | None) -> None:
        with self._changed:
            if self._failures >= limit:
                self._stopped_at.append(table)
                which = (
                    f"{limit} decisions in a row"
                    if self._has_moved
                    else f"its first {limit} decisions"
                )
                raise Explained(
                    f"it gave no legal move at {which}, and is asked no more (to go on all the "
                    f"same, set give_up_after=None). Its last reply {self._last_failure}"
                )


def _failure(decision: Decision) -> str:
    reply = decision.replies[-1]
    shown = ascii(reply.text if reply.flaw == "failed" else reply.text[-200:])
    if reply.flaw:
        return f"{_FLAWS[reply.flaw]}: {shown}"
    return f"ended with {shown}, to which we say: {decision.complaint}"


def _checked_request(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The endpoint judges the values."""
    if not isinstance(extra := settings.get("extra", {}), dict):
        raise WrongType("extra must be a dict of further fields for each request")
    for key in extra.keys() & {"model", "messages", "stream"}:
        raise KatanError(f"extra cannot set {key}")
    request = {**extra, **{key: settings[key] for key in _OF_A_REQUEST if key in settings}}
    try:
        return dict(json.loads(json.dumps(request, allow_nan=False)))
    except (TypeError, ValueError) as error:
        raise WrongType(f"a request holds only what JSON can: {error}") from None
