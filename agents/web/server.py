"""The HTTP server. It listens on loopback only, and answers only its own pages."""

import json
import socket
import sys
import threading
import webbrowser
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from katan_env import Record
from katan_env.errors import KatanError
from katan_env.support import checks

from .review import Review
from .session import Session, StaleRequest

_STATIC = Path(__file__).parent / "static"
_HOST = "127.0.0.1"
_MAX_BODY_BYTES = 8192
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _error(status: int, message: str) -> Response:
    return Response(json.dumps({"error": message}), status, media_type="application/json")


async def _guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
    """No other site may reach the game, by its own requests or by DNS rebinding."""
    port = request.scope["server"][1]
    host = request.headers.get("host", "")
    if host not in {f"{name}:{port}".removesuffix(":80") for name in (_HOST, "localhost")}:
        return _error(403, "this server answers only to its own address")
    is_foreign = request.headers.get("origin", f"http://{host}") != f"http://{host}"
    if request.url.path != "/":  # a link from elsewhere may open the page itself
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
        raise KatanError(
            f"the request must be an object with just: {', '.join(fields) or 'nothing'}"
        )
    return given


def _route(
    path: str, work: Callable[..., Any], lock: threading.Lock, fields: Sequence[str] | None = None
) -> Route:
    """A POST that takes these JSON fields or, without them, a GET."""

    def work_alone(arguments: dict[str, Any]) -> Response:
        with lock:
            return JSONResponse(work(**arguments))

    async def respond(request: Request) -> Response:
        try:
            arguments = (
                request.path_params if fields is None else await _read_fields(request, fields)
            )
            return await run_in_threadpool(work_alone, arguments)
        except KatanError as error:
            return _error(409 if isinstance(error, StaleRequest) else 400, str(error))
        except OSError as error:
            return _error(500, str(error))

    return Route(path, respond, methods=["GET" if fields is None else "POST"])


def play_routes(**settings: Any) -> list[Route]:
    session, lock = Session(**settings), threading.Lock()
    return [
        _route("/api/state", session.state, lock),
        _route("/api/move", session.move, lock, ("version", "move")),
        _route("/api/hint", session.hint, lock, ("version",)),
        _route("/api/save", session.save, lock, ()),
        _route("/api/new", session.new_game, lock, ("version", "opponents", "rules", "trade")),
    ]


def replay_routes(record: Record, title: str, agent: str) -> list[Route]:
    review, lock = Review(record, title, agent), threading.Lock()
    overview = review.overview()
    return [
        _route("/api/overview", lambda: overview, lock),
        _route("/api/step/{index:int}", review.step, lock),
    ]


def make_app(routes: list[Route], page: str) -> Starlette:
    home = Route("/", lambda _: FileResponse(_STATIC / page))
    return Starlette(
        routes=[home, *routes, Mount("/static", StaticFiles(directory=_STATIC))],
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=_guard)],
    )


def serve(routes: list[Route], page: str, port: int, open_browser: bool) -> None:
    try:
        listener = socket.create_server((_HOST, checks.integer("--port", port, 0, 65535)))
    except OSError as error:
        raise KatanError(f"cannot listen on port {port}: {error.strerror}") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"http://{_HOST}:{listener.getsockname()[1]}/"
        print(address, flush=True)
        print(
            "Open that address in a browser. Ctrl-C stops the server.", file=sys.stderr, flush=True
        )
        if open_browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        uvicorn.Server(uvicorn.Config(make_app(routes, page), log_level="warning")).run([listener])
