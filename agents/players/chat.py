"""`llm:MODEL`: a language model behind an OpenAI-compatible endpoint."""

import json
import os
import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from katan_env.internal.games import Explained
from katan_env.support import KatanError, WrongType, checks

from ..user_code import read_arguments
from .endpoint import Endpoint
from .text import Reply, TextAgent

LLM = "llm:"
_OF_THE_AGENT = (
    *("history", "talk", "constrained", "longest_thought"),
    *("retries", "concurrency", "instructions", "give_up_after"),
)
_OF_THE_ENDPOINT = ("base_url", "key_variable", "timeout")
_OF_A_REQUEST = (
    *("temperature", "top_p", "seed"),
    *("max_tokens", "max_completion_tokens", "reasoning_effort"),
)
_SETTINGS = (*_OF_THE_AGENT, *_OF_THE_ENDPOINT, *_OF_A_REQUEST, "extra", "token_budget")
# By process and agent. The copies of an agent that play a contest's blocks share one.
_ENDPOINTS: dict[tuple[int, str], Endpoint] = {}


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
    """It holds neither a key nor a connection, so it can be copied and pickled.

    Once it has used its `token_budget`, it is asked no more; replies in flight can take it over.
    In a contest or a benchmark, the journal's tokens count too. Elsewhere each agent counts alone.
    """

    def __init__(self, model: str, settings: Mapping[str, Any]) -> None:
        if not model:
            raise KatanError(f"name the model after {LLM}, as its endpoint knows it")
        for key in settings:
            if "key" in key.lower() and key not in _SETTINGS:
                raise KatanError("a key is no setting, since names are saved: set OPENAI_API_KEY")
            checks.one_of("setting", key, _SETTINGS)
        self.model, self.__name__, self._id = model, f"{LLM}{model}", uuid.uuid4().hex
        vars(self).update({key: settings[key] for key in _OF_THE_AGENT if key in settings})
        self.settings, self.token_budget = dict(settings), settings.get("token_budget")
        self._tokens_before = self._tokens_carried = 0
        self._address = [settings.get(key) for key in _OF_THE_ENDPOINT]
        self._request = _checked_request(settings)
        for key in ("instructions", "base_url", "key_variable"):
            if not isinstance(settings.get(key, ""), str):
                raise WrongType(f"{key} must be text")
        if self.give_up_after is not None:
            checks.integer("give_up_after", self.give_up_after, 1)
        for key, least, most in (("timeout", 0.001, 10**6), ("token_budget", 1, 10**15)):
            if settings.get(key) is not None:
                checks.number(key, settings[key], least, most)
        self._manner()
        self._endpoint()

    def _endpoint(self) -> Endpoint:
        if (key := (os.getpid(), self._id)) not in _ENDPOINTS:
            _ENDPOINTS.setdefault(key, Endpoint(*self._address))
        return _ENDPOINTS[key]

    async def reply(self, prompt: str, schema: dict[str, Any] | None = None) -> Reply:
        if self.token_budget is not None:
            self._check_budget(self.token_budget)
        named = {"name": "decision", "strict": True, "schema": schema}
        form = {"response_format": {"type": "json_schema", "json_schema": named}} if schema else {}
        return await self._endpoint().ask(self.model, prompt, self._request | form)

    def _open_account(self, account: str, tokens: int) -> None:
        """Internal: count on from so many tokens, together with all that are given this account."""
        self._id, self._tokens_before = account, tokens + self._tokens_carried

    def _carry_over(self) -> None:
        """Internal: what it has used so far also counts in its next contest."""
        self._tokens_carried = self._tokens_before + self._endpoint().tokens

    def _check_budget(self, budget: float) -> None:
        if self._endpoint().hides_tokens:
            raise Explained("its endpoint reports no tokens, so token_budget cannot be kept")
        if (used := self._tokens_before + self._endpoint().tokens) >= budget:
            raise Explained(
                f"{self.__name__} has used {used:,} tokens, and its token_budget is {budget:,.0f}; "
                "to go on, give the same command with a higher one",
                blames_agent=False,
            )

    def _manner(self) -> dict[str, Any]:
        return {**super()._manner(), "waits": True, "model": self.model, "request": self._request}


def _checked_request(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The endpoint judges the values."""
    if not isinstance(extra := settings.get("extra", {}), dict):
        raise WrongType("extra must be a dict of further fields for each request")
    form = ["response_format"] if settings.get("constrained") else []
    for key in extra.keys() & {"model", "messages", "stream", *form}:
        raise KatanError(f"extra cannot set {key}")
    request = {**extra, **{key: settings[key] for key in _OF_A_REQUEST if key in settings}}
    try:
        return dict(json.loads(json.dumps(request, allow_nan=False)))
    except (TypeError, ValueError) as error:
        raise WrongType(f"a request holds only what JSON can: {error}") from None
