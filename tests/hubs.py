"""A mock of the Hugging Face Hub on loopback, which only serves files."""

import hashlib
import os
import re
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        self.server.requests.append(self.path)
        if self.server.is_down:
            self.close_connection = True
            return b""
        asked = re.fullmatch("/(.+)/resolve/([^/]+)/(.+)", self.path)
        repo, revision, name = map(unquote, asked.groups()) if asked else [""] * 3
        commit, files = self.server.repos.get(repo, {}).get(revision, ("", {}))
        data = files.get(name, b"")
        headers = {"Content-Length": len(data), "ETag": hashlib.sha1(data).hexdigest()}
        headers |= {"X-Repo-Commit": commit} if commit else {}
        if name not in files:
            lacking = "Entry" if commit else "Revision" if repo in self.server.repos else "Repo"
            headers["X-Error-Code"] = f"{lacking}NotFound"
        self.send_response(200 if name in files else 404)
        for key, value in headers.items():
            self.send_header(key, value)
        self.end_headers()
        return data

    def log_message(self, *_):
        pass


class Hub(ThreadingHTTPServer):
    def upload(self, repo, files, revision="main"):
        """Returns the commit."""
        commit = hashlib.sha1(b"".join(files.values())).hexdigest()
        self.repos.setdefault(repo, {}).update(dict.fromkeys([revision, commit], (commit, files)))
        return commit


def forget_library():
    for name in [name for name in sys.modules if name.partition(".")[0] == "huggingface_hub"]:
        del sys.modules[name]


@contextmanager
def mock_hub(home):
    """The library reads its address as it is imported, so it is imported anew."""
    with Hub(("127.0.0.1", 0), Handler) as server, pytest.MonkeyPatch.context() as patch:
        server.repos, server.requests, server.is_down = {}, [], False
        url = f"http://127.0.0.1:{server.server_port}"
        for name in [it for it in os.environ if it.startswith(("HF_", "HUGGING", "TRANSFORMERS_"))]:
            patch.delenv(name)
        ours = {"HF_ENDPOINT": url, "HF_HOME": str(home), "no_proxy": "127.0.0.1"}
        for name, value in (ours | {"HF_HUB_DISABLE_TELEMETRY": "1"}).items():
            patch.setenv(name, value)
        forget_library()
        assert pytest.importorskip("huggingface_hub").hf_hub_url("a/b", "c").startswith(url)
        patch.setattr("huggingface_hub.utils._http.time", SimpleNamespace(sleep=lambda _: None))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
            forget_library()
