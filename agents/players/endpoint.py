"""One question to an OpenAI-compatible endpoint, and what its response amounts to."""

import json
import os
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from katan_env.errors import KatanError, WrongType
from katan_env.internal.games import Explained
from katan_env.support.extras import require

from .text import Reply

_URL_VARIABLE, _KEY_VARIABLE = "OPENAI_BASE_URL", "OPENAI_API_KEY"
_OPENAI = "https://api.openai.com/v1"
_SHORTEST_SECRET = 8  # a shorter key is a placeholder, and may be part of any word
_LONGEST_REASON = 500
_OUTAGE_SECONDS = 65
# The client library waits 0.5, 1, 2, 4 and then 8 seconds, less up to a quarter: 14 retries last
# at least 65 seconds. But it obeys a server that asks for less, which is seldom under one second.
_RETRIES_AT_FIRST, _RETRIES, _RETRIES_AS_ASKED = 2, 14, 100


class Endpoint:
    """The key is read from the environment, and taken out of all that comes back."""

    def __init__(self, base_url: str | None, key_variable: str | None) -> None:
        self._openai = require("openai", "llm")
        url = os.environ.get(_URL_VARIABLE) if base_url is None else base_url
        # OpenAI's own variable is not for whatever address an agent's name gives.
        variable = key_variable or (_KEY_VARIABLE if base_url is None else "")
        self._key = os.environ.get(variable, "").strip()
        if key_variable and not self._key:
            raise KatanError("key_variable must be the name of an environment variable that is set")
        if not (self._key.isascii() and self._key.isprintable()):
            raise KatanError(f"{variable} holds a character that no key has")
        if url is None and not self._key:
            raise KatanError(
                f"set {_URL_VARIABLE} to the model's endpoint, or {_KEY_VARIABLE} for OpenAI's own"
            )
        url = _OPENAI if url is None else url
        self._host = _host_of(url, is_in_name=base_url is not None)
        self._client = self._openai.AsyncOpenAI(base_url=url.strip(), api_key=self._key or "none")
        self._has_answered = False

    async def ask(self, model: str, prompt: str, request: Mapping[str, Any]) -> Reply:
        try:
            return self._read(await self._respond(model, prompt, request))
        except self._openai.APIConnectionError as error:
            reason = f"no answer from {self._host}: {str(error.__cause__ or '') or error}"
        except self._openai.APIStatusError as error:
            if error.code == "content_filter":
                return Reply(self._reason(error.body), "refused")
            reason = f"{self._host} answered {error.status_code}: {self._reason(error.body)}"
        # Raised out here, it has no link to the library's error, which holds the request's headers.
        raise Explained(self._without_key(reason))

    async def _respond(self, model: str, prompt: str, request: Mapping[str, Any]) -> str:
        async def send(retries: int) -> str:
            chat = self._client.with_options(max_retries=retries).chat
            response = await chat.completions.with_raw_response.create(
                model=model, messages=[{"role": "user", "content": prompt}], extra_body=request
            )
            self._has_answered = True
            return str(response.http_response.text)

        began = time.monotonic()
        try:  # a mistyped address should not take a minute to show
            return await send(_RETRIES if self._has_answered else _RETRIES_AT_FIRST)
        except (self._openai.RateLimitError, self._openai.InternalServerError) as error:
            headers, is_lasting = error.response.headers, time.monotonic() - began > _OUTAGE_SECONDS
            if is_lasting or headers.get("x-should-retry") == "false":
                raise
        sets_the_pace = "retry-after" in headers or "retry-after-ms" in headers
        return await send(_RETRIES_AS_ASKED if sets_the_pace else _RETRIES)

    def _read(self, text: str) -> Reply:
        try:
            body = json.loads(text)
        except ValueError:
            body = text
        match body:
            case {"usage": {**usage}}:
                counts = [usage.get(key) for key in ("prompt_tokens", "completion_tokens")]
            case _:
                counts = [0, 0]
        tokens = [count if type(count) is int and 0 <= count < 10**9 else 0 for count in counts]
        match body:
            case {"choices": [{"message": {**message}, **choice}, *_]}:
                words, finish = _words_of(message.get("content")), choice.get("finish_reason")
            case _:
                return Reply(self._reason(body), "failed", *tokens)
        if choice.get("error") or finish in ("error", "abort"):
            return Reply(self._reason(choice), "failed", *tokens)
        if message.get("refusal") or finish in ("content_filter", "refusal"):
            return Reply(self._reason(message.get("refusal") or words), "refused", *tokens)
        is_cut_off = finish in ("length", "model_length", "max_tokens")
        return Reply(self._without_key(words), "cut_off" if is_cut_off else None, *tokens)

    def _reason(self, body: Any) -> str:
        for key in ("error", "message"):
            body = body.get(key) or body if isinstance(body, dict) else body
        return " ".join(self._without_key(str(body)).split())[:_LONGEST_REASON]

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text


def _host_of(url: object, is_in_name: bool) -> str:
    """No message repeats the address, which may hold a password."""
    what = "base_url" if is_in_name else _URL_VARIABLE
    if not isinstance(url, str):
        raise WrongType(f"{what} must be text")
    try:
        parts = urlsplit(url.strip())
        is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound:
        raise KatanError(f"{what} must be an address such as http://localhost:8000/v1")
    if is_in_name and (parts.username or parts.password or parts.query):
        raise KatanError(
            f"an agent's name is saved with its results, so its base_url may hold no password or "
            f"query; set {_URL_VARIABLE} instead"
        )
    return parts.netloc.rpartition("@")[2]


def _words_of(content: Any) -> str:
    """Some servers give a list of parts, of which some are thoughts."""
    if isinstance(content, list):
        parts = (part for part in content if isinstance(part, dict) and part.get("type") == "text")
        return "".join(str(part.get("text", "")) for part in parts)
    return content if isinstance(content, str) else ""
