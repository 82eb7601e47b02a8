"""One question to an OpenAI-compatible endpoint, and what its response amounts to.

A rate limit or a server's error, even with status 200, is waited out for a minute. A request that
times out is sent once more. Any other HTTP error stops the contest, as does a server that cuts
prompts to fit. A reply that was cut off, refused or flagged is counted, and asked for again.
"""

import json
import math
import os
import re
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from tqdm import tqdm

from katan_env.internal.games import Explained
from katan_env.support import KatanError, require

from .text import Reply

_URL_VARIABLE, _KEY_VARIABLE = "OPENAI_BASE_URL", "OPENAI_API_KEY"
_OPENAI = "https://api.openai.com/v1"
_SHORTEST_SECRET = 8  # a shorter key is a placeholder, and may be part of any word
_LONGEST_REASON = 500
_OUTAGE_SECONDS, _LONGEST_PAUSE, _LONGEST_PAUSE_ASKED = 65, 8, 600
_SECONDS_TO_CONNECT, _SECONDS_OF_SILENCE, _SECONDS_BETWEEN_NEWS = 5, 30, 60
_PLAIN_HEADERS = ("accept", "authorization", "content-type", "user-agent")
_TO_A_SCHEMA = " to a request with a JSON schema (constrained=True), which it may not support"
_PASSING = re.compile("rate.?limit|overload|server_error|unavailable", re.IGNORECASE)
_FLAGGED = re.compile(
    "content.?(filter|polic|management|exists risk)|invalid_prompt|flagged|moderation"
    "|usage polic|safety (system|filter)|(inappropriate|sensitive) content",
    re.IGNORECASE,
)


class _Setback(NamedTuple):
    """A failure that may pass."""

    reason: str
    pause: float = 0  # the seconds that the server asks for
    tries: float = math.inf


class Endpoint:
    """The key is read from the environment, and taken out of all that comes back."""

    def __init__(
        self, base_url: str | None, key_variable: str | None, timeout: float | None
    ) -> None:
        self._openai, self._anyio = require("openai", "llm"), require("anyio", "llm")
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
        key = self._key or "none"
        self._client = self._openai.AsyncOpenAI(
            base_url=url.strip(),
            api_key=key,
            max_retries=0,  # the library would wait in silence, and only for an HTTP status
            default_headers=None if base_url is None else {"Authorization": f"Bearer {key}"},
        )
        if timeout is not None:
            limits = self._openai.Timeout(timeout, connect=_SECONDS_TO_CONNECT)
            self._client = self._client.with_options(timeout=limits)
        # The library makes headers of other variables too, such as the account's.
        self._left_out = {
            name: self._openai.Omit()
            for name in self._client.default_headers
            if base_url is not None and name.lower() not in _PLAIN_HEADERS
        }
        self.tokens, self.hides_tokens = 0, False
        self._answers = self._most_tokens = self._their_bytes = self._their_schema = 0
        self._told_at: dict[str, float] = {}

    async def ask(self, model: str, prompt: str, request: Mapping[str, Any]) -> Reply:
        """It gives up once the endpoint has answered no request at all for a minute."""
        tries, waited = 0, 0.0
        answers, began = self._answers, time.monotonic()
        while isinstance(outcome := await self._try(model, prompt, request), _Setback):
            tries += 1
            waited = waited + time.monotonic() - began if answers == self._answers else 0
            answers, reason = self._answers, outcome.reason
            if outcome.pause > _LONGEST_PAUSE_ASKED:
                raise Explained(f"{reason}; it asks for a wait of {outcome.pause:.0f} seconds")
            if tries >= outcome.tries or (tries > 1 and waited >= _OUTAGE_SECONDS):
                raise Explained(reason)
            pause = max(outcome.pause, min(2 ** min(tries, 9) / 4, _LONGEST_PAUSE))
            self._tell("setback", f"{reason} (asking again in {pause:g} s)")
            await self._anyio.sleep(pause)
            waited, began = waited + pause, time.monotonic()
        self._answers += 1
        self.tokens += outcome.prompt_tokens + outcome.completion_tokens
        self.hides_tokens |= not (outcome.flaw in ("refused", "failed") or outcome.prompt_tokens)
        size, form = len(prompt.encode(errors="replace")), request.get("response_format", "")
        self._check_context(size, len(str(form)), outcome.prompt_tokens)
        return outcome

    async def _try(self, model: str, prompt: str, request: Mapping[str, Any]) -> Reply | _Setback:
        import asyncio  # slow to import, and seldom needed

        loop = asyncio.get_running_loop()
        notice = loop.call_later(_SECONDS_OF_SILENCE, self._tell_of_silence, self._answers)
        try:
            raw = await self._client.chat.completions.with_raw_response.create(
                model=model,
                messages=[{"role": "user", "content": prompt}],
                extra_body=request,
                extra_headers=self._left_out,
            )
            response = raw.http_response
        except self._openai.APIStatusError as error:
            response = error.response
        except self._openai.APIConnectionError as error:
            if type(error.__cause__).__name__ == "ReadTimeout":  # each try may be charged for
                reason = f"{self._host} took too long to reply: raise the setting timeout"
                return _Setback(reason, tries=2)
            reason = f"no answer from {self._host}: {str(error.__cause__ or '') or error}"
            # A mistyped address should not take a minute to show.
            return _Setback(self._without_key(reason), tries=math.inf if self._answers else 3)
        finally:
            notice.cancel()
        # Raised out here, an error has no link to the library's, which holds the request's headers.
        return self._judge(response, "response_format" in request)

    def _tell_of_silence(self, answers: int) -> None:
        if answers == self._answers:
            self._tell("silence", f"{self._host} has sent no reply for {_SECONDS_OF_SILENCE} s")

    def _tell(self, subject: str, news: str) -> None:
        """Not for each of the requests that wait side by side."""
        now = time.monotonic()
        if now > self._told_at.get(subject, -math.inf) + _SECONDS_BETWEEN_NEWS:
            self._told_at[subject] = now
            with suppress(OSError):
                tqdm.write(f"Waiting: {news}", sys.stderr)

    def _judge(self, response: Any, has_schema: bool) -> Reply | _Setback:
        status, headers, text = response.status_code, response.headers, response.text
        try:
            body = json.loads(text)
        except ValueError:
            body = text
        match body:  # a gateway may have sent 200 before its provider failed
            case {"error": {**error}} | {"choices": [{"error": {**error}}, *_]} if status < 400:
                if re.fullmatch("[45][0-9][0-9]", code := str(error.get("code"))):
                    status = int(code)
                elif _PASSING.search(f"{code} {error.get('type')}"):
                    status = 503
                body = body if status < 400 else error
        if status < 300:
            return self._read(body)
        reason = self._reason(body)
        if status in (400, 403, 422, 451) and _FLAGGED.search(reason):
            return Reply(reason, "refused")
        asked = _TO_A_SCHEMA * (has_schema and status in (400, 422, 500, 501))
        reason = f"{self._host} answered {status}{asked}: {reason}"
        may_pass = status in (408, 409, 429) or status >= 500
        if may_pass and headers.get("x-should-retry") != "false":
            return _Setback(reason, _pause_asked(headers))
        raise Explained(reason)

    def _check_context(self, size: int, schema_size: int, tokens: int) -> None:
        """A server may cut a prompt to fit, and only its count of the tokens shows that.

        The count then falls as the prompt grows, or it stands still at a power of two. Some servers
        count a schema as part of the prompt.
        """
        most, their_size = self._most_tokens, self._their_bytes
        has_fallen = size >= their_size + self._their_schema and 0 < tokens < 2 / 3 * most
        is_round = tokens > 500 and abs(tokens - 2 ** round(math.log2(tokens))) <= 8
        if has_fallen or (is_round and tokens == most and abs(size / their_size - 1) > 0.05):
            raise Explained(
                f"{self._host} counted {tokens} tokens in a prompt of {size} bytes, and {most} in "
                f"one of {their_size}, so it cuts prompts to fit: raise the server's context "
                "length, or lower history"
            )
        if tokens > most:
            self._most_tokens, self._their_bytes, self._their_schema = tokens, size, schema_size

    def _read(self, body: Any) -> Reply:
        usage = body.get("usage") if isinstance(body, dict) else None
        keys = ("prompt_tokens", "completion_tokens", "total_tokens")
        counts = [usage.get(key) if isinstance(usage, dict) else 0 for key in keys]
        read, written, total = (n if type(n) is int and 0 <= n < 10**9 else 0 for n in counts)
        tokens = read, max(written, total - read)  # some count a thought only in the total
        match body:
            case {"choices": [{"message": {**message}, **choice}, *_]}:
                words, finish = _words_of(message.get("content")), choice.get("finish_reason")
            case _:
                return Reply(self._reason(body), "failed", *tokens)
        if choice.get("error") or finish in ("error", "abort"):
            return Reply(self._reason(choice), "failed", *tokens)
        if message.get("refusal") or finish in ("content_filter", "refusal"):
            return Reply(self._reason(message.get("refusal") or words), "refused", *tokens)
        flaw = "cut_off" if finish in ("length", "model_length", "max_tokens") else None
        thought = message.get("reasoning_content") or message.get("reasoning")
        thought = _words_of(thought) or _words_of(message.get("content"), "thinking")
        return Reply(self._without_key(words), flaw, *tokens, self._without_key(thought))

    def _reason(self, body: Any) -> str:
        """All the text of an error, since a gateway's own message may say nothing."""
        body = body.get("error") or body if isinstance(body, dict) else body
        text = " | ".join(dict.fromkeys(_texts_in(body))) or str(body)
        return " ".join(self._without_key(text).split())[:_LONGEST_REASON]

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text


def _texts_in(body: Any) -> list[str]:
    if isinstance(body, dict):
        body = [body.get("message"), *body.values()]
    if isinstance(body, list):
        return [text for part in body for text in _texts_in(part)]
    return [body] if body and isinstance(body, str) else []


def _pause_asked(headers: Mapping[str, str]) -> float:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]+(\.[0-9]*)?", value := headers.get(name, "")):
            return float(value) * unit
    return 0


def _host_of(url: str, is_in_name: bool) -> str:
    """No message repeats the address, which may hold a password."""
    what = "base_url" if is_in_name else _URL_VARIABLE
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


def _words_of(content: Any, kind: str = "text") -> str:
    """Some servers give a list of parts, of which some are thoughts."""
    if isinstance(content, list):
        parts = (part for part in content if isinstance(part, dict) and part.get("type") == kind)
        return "".join(_words_of(part.get(kind)) for part in parts)
    return content if isinstance(content, str) and kind == "text" else ""
