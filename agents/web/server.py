"""The HTTP server. It listens on loopback only, and answers only those who know its secret.

The secret is the first part of every path. A cookie would not do: a browser sends it to every port
of the host, and so to any other user's server.
"""

import json
import secrets
import socket
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route

from katan_env.support import KatanError, checks
from katan_env.support.waiting import in_background, result_of

from .frames import StaleRequest
from .review import Review
from .session import Session

_STATIC = Path(__file__).parent / "static"
# Stated here because Python's guess reads the Windows registry, where .js is often text/plain.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HOST = "127.0.0.1"
_MAX_BODY_BYTES = 8192
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _json(content: Any, status: int = 200) -> Response:
    return Response(json.dumps(content), status, media_type="application/json")


def _error(status: int, message: str) -> Response:
    return _json({"error": message}, status)


async def _guard(
    secret: str, request: Request, proceed: Callable[[Request], Awaitable[Response]]
) -> Response:
    """No other user may reach the game; nor another site, by its requests or by DNS rebinding."""
    given, _, rest = request.scope["path"].removeprefix("/").partition("/")
    if not secrets.compare_digest(given.encode(errors="replace"), secret.encode()):
        return _error(403, "open the whole address that katan printed; it is new at every start")
    port = request.scope["server"][1]
    host = request.headers.get("host", "")
    if host not in {f"{name}:{port}".removesuffix(":80") for name in (_HOST, "localhost")}:
        return _error(403, "this server answers only to its own address")
    is_foreign = request.headers.get("origin", f"http://{host}") != f"http://{host}"
    if rest:  # a link from elsewhere may open the page itself
        is_foreign |= request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    if is_foreign:
        return _error(403, "requests from other origins are refused")
    response = await proceed(request)
    response.headers.update(_HEADERS)
    return response


async def _read_fields(request: Request, fields: Sequence[str]) -> dict[str, Any]:
    if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
        raise KatanError("the request must be application/json")
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MAX_BODY_BYTES:
            raise KatanError(f"the request is larger than {_MAX_BODY_BYTES} bytes")
    try:
        given = json.loads(body)
    except (ValueError, RecursionError):
        raise KatanError("the request is not JSON") from None
    if not isinstance(given, dict) or set(given) != set(fields):
        wanted = ", ".join(fields) or "nothing"
        raise KatanError(f"the request must be an object with just: {wanted}")
    return given


def _route(path: str, work: Callable[..., Any], fields: Sequence[str] | None = None) -> Route:
    """A POST that takes these JSON fields or, without them, a GET. Routes run side by side."""

    async def respond(request: Request) -> Response:
        try:
            given = request.path_params if fields is None else await _read_fields(request, fields)
            return _json(await run_in_threadpool(work, **given))
        except KatanError as error:
            return _error(409 if isinstance(error, StaleRequest) else 400, str(error))

    return Route(path, respond, methods=["GET" if fields is None else "POST"])


def play_routes(session: Session) -> list[Route]:
    return [
        _route("/api/state", session.state),
        _route("/api/move", session.move, ("version", "move")),
        _route("/api/say", session.say, ("version", "text")),
        _route("/api/advance", session.advance, ("version",)),
        _route("/api/hint", session.hint, ("version",)),
        _route("/api/save", session.save, ("version",)),
        _route("/api/new", session.new_game, ("opponents", "rules", "trade", "options")),
    ]


def replay_routes(review: Review) -> list[Route]:
    return [
        _route("/api/overview", review.overview),
        _route("/api/analysis", review.analysis),
        _route("/api/step/{index:int}", review.step),
    ]


def _file_route(path: str, file: Path) -> Route:
    return Route(path, lambda _: FileResponse(file, media_type=_MEDIA_TYPES[file.suffix]))


def make_app(routes: list[Route], page: str, secret: str) -> Starlette:
    files = [_file_route(f"/static/{file.name}", file) for file in _STATIC.iterdir()]
    return Starlette(
        routes=[Mount(f"/{secret}", routes=[_file_route("/", _STATIC / page), *routes, *files])],
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=partial(_guard, secret))],
    )


@contextmanager
def _in_browser(address: str) -> Iterator[None]:
    """By way of a private file, since any user can read the command line of a browser."""
    with tempfile.TemporaryDirectory(prefix="katan-", ignore_cleanup_errors=True) as folder:
        file = Path(folder, "open.html")
        file.write_text(f'<meta http-equiv="refresh" content="0; url={address}">', encoding="ascii")
        threading.Thread(target=webbrowser.open, args=[file.as_uri()], daemon=True).start()
        yield


def serve(routes: list[Route], page: str, port: int, open_browser: bool) -> None:
    try:
        listener = socket.create_server((_HOST, checks.integer("--port", port, 0, 65535)))
    except OSError as error:
        raise KatanError(f"cannot listen on port {port}: {error.strerror}") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        secret = secrets.token_hex(16)
        address = f"http://{_HOST}:{listener.getsockname()[1]}/{secret}/"
        print(address, flush=True)
        print("Open that address in a browser. Ctrl-C stops the server.", file=sys.stderr)
        app = make_app(routes, page, secret)
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        try:
            with _in_browser(address) if open_browser else nullcontext():
                # On the main thread it would take the signals, and wait for an agent that thinks.
                result_of(in_background(partial(server.run, [listener.dup()])))
        finally:
            server.should_exit = True
