"""The manual's commands, with a real language model on llama.cpp's server."""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
from browsing import browser, command, context, expect, page, photograph
from helpers import ROOT

from katan_agents.cli import main
from katan_env import Record

pytestmark = pytest.mark.real_model
__all__ = ["browser", "context", "page"]
MANUAL = (ROOT / "docs" / "language_models.md").read_text().partition("on your own machine")[2]


def arguments_of(program):
    return shlex.split(re.search(f"^{program} (.*)", MANUAL, re.MULTILINE)[1])


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder, (script, *words) = tmp_path_factory.mktemp("model"), arguments_of("python")
    subprocess.run([sys.executable, ROOT / script, *words], cwd=folder, check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = ["llama-server", *arguments_of("llama-server"), "--port", str(port)]
    with subprocess.Popen(words, cwd=folder) as server:
        try:
            client = httpx.Client(transport=httpx.HTTPTransport(retries=8))
            while client.get(f"http://127.0.0.1:{port}/health").is_error:
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


@pytest.fixture(autouse=True)
def terminal(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_BASE_URL", address)


def test_a_person_talks_with_it_on_the_play_page(page):
    with command("play", *arguments_of("katan play"), "--seed", 1) as address:
        page.goto(address)
        page.fill("#words", "Hello, Orange! Which corner do you like?")
        page.press("#words", "Enter")
        for task in ("Place your first settlement", "Place a road"):
            expect(page.locator("#prompt")).to_have_text(task)
            page.locator(".target").first.click()
        expect(page.locator("#prompt")).to_have_text("Place your second settlement", timeout=1e6)
        expect(page.locator("#log")).to_contain_text("Orange says:")
        photograph(page, "real-model")
    record = Record.load(*Path("games").iterdir())
    assert (len(record.moves), {remark.seat for remark in record.talk}) == (4, {0, 1})


def test_it_plays_whole_duels_with_talk_and_no_fallback():
    assert main(["evaluate", *arguments_of("katan evaluate")]) == 0
    lines = list(map(json.loads, next(Path("journals").glob("*.jsonl")).read_bytes().splitlines()))
    replies, moves = ([it for it in lines if it.get("kind") == kind] for kind in ("reply", "move"))
    assert len(replies) == len(moves) > 8
    assert not any(move["fallback"] for move in moves)
    records = list(map(Record.load, Path("games").iterdir()))
    assert [record.game().winner is not None and bool(record.talk) for record in records] == [1, 1]
