"""An OpenAI-compatible endpoint on loopback, with a script behind it."""

import json
import sys
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

KEY = "sk-made-up-for-this-test"


def reply_to(prompt):
    """It depends on the prompt alone, and now and then has no move."""
    moves, chance = prompt.split("Legal moves:\n")[1].splitlines(), zlib.crc32(prompt.encode())
    return (
        f"Say: Beware, seat {chance % 4}\nMove: {moves[chance % len(moves)] if chance % 7 else '?'}"
    )


def completion(content, finish="stop", **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish}
    return {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 7}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request |= {
            "path": self.path,
            "key": self.headers["Authorization"],
            "headers": self.headers,
        }
        with self.server.lock:
            self.server.requests.append(request)
            number = len(self.server.requests)
        answer = self.server.script(number) or completion(
            reply_to(request["messages"][0]["content"])
        )
        status, headers, body = answer if isinstance(answer, tuple) else (200, {}, answer)
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):  # a client may give up
            super().handle_error(request, address)


@pytest.fixture
def endpoint(monkeypatch, tmp_path):
    """Its `script` takes a request's number, and gives a body, a whole response, or None."""
    pytest.importorskip("openai")
    monkeypatch.chdir(tmp_path)  # a contest with a model leaves a journal
    with Server(("127.0.0.1", 0), Handler) as server:
        server.requests, server.lock, server.script = [], threading.Lock(), lambda _: None
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
