"""The pages in real Chromium. Set KATAN_SCREENSHOTS to a folder to keep a picture of each phase."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from helpers import SAMPLES

from katan_env import Record

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
pytestmark = pytest.mark.skipif(
    not (CHROMIUM or os.environ.get("CI")), reason="no Chromium on PATH"
)
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@contextmanager
def page_of(*arguments):
    command = [sys.executable, "-m", "katan_agents", *map(str, arguments), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            with playwright.sync_playwright() as driver:
                browser = driver.chromium.launch(executable_path=CHROMIUM, args=QUIET)
                page, faults, fetched = (
                    browser.new_page(viewport={"width": 1366, "height": 680}),
                    [],
                    [],
                )
                page.on("pageerror", faults.append)
                page.on(
                    "console",
                    lambda line: "Security Policy" in line.text and faults.append(line.text),
                )
                page.on("request", lambda request: fetched.append(request.url))
                page.goto(address)
                yield page
                assert faults == []
                assert all(url.startswith(address) for url in fetched)
        finally:
            server.terminate()


def photograph(page, name):
    if folder := os.environ.get("KATAN_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png")


def settle(page):
    page.wait_for_selector("body[aria-busy=false]")


def click(page, selector):
    page.locator(selector).first.click()
    settle(page)


def propose(page, move):
    gives, gets = move.partition(" ")[2].split(" for ")
    for side, bundle in (("give", gives), ("get", gets)):
        count, resource = bundle.split()
        for _ in range(int(count)):
            page.get_by_label(f"{side} more {resource}").click()
    photograph(page, "composing")
    click(page, "#propose")


def follow_hint(page):
    with page.expect_response("**/api/hint") as answer:
        click(page, "#hint")
    move = answer.value.json()["move"]
    if move.startswith(("offer", "counter")):
        propose(page, move)
    else:
        click(page, ".hinted")
    assert page.locator("#notice.error:visible").count() == 0
    return move.split()[0]


def test_a_whole_game_is_played_by_clicking_and_survives_a_reload(tmp_path):
    options = ["--seed", 11, "--offers-per-turn", 1, "--record-to", tmp_path]
    with page_of("play", "--against", "greedy", "champion", "greedy", *options) as page:
        settle(page)
        page.select_option("#pace", "instant")
        prompts, made = set(), []
        while "won" not in (prompt := page.inner_text("#prompt")):
            kind = "".join(filter(str.isalpha, prompt.split(" makes ")[-1]))
            if kind not in prompts or len(made) == 90:
                prompts.add(kind)
                photograph(page, kind)
            if len(made) == 30:
                before = page.inner_html("main")
                page.reload()
                settle(page)
                assert page.inner_text("#prompt") == prompt
                assert page.locator("#log li").count() == before.count("<li ")
            made.append(follow_hint(page))
        photograph(page, "over")
        assert {"settlement", "road", "roll", "offer", "trade", "robber", "end"} <= set(made)
        click(page, "#save")
        with page.expect_download() as download:
            page.get_by_text("Download a copy").click()
        (saved,) = tmp_path.glob("*.katan")
        assert Path(download.value.path()).read_text() == saved.read_text()
        record = Record.load(saved)
        assert record.names[record.game().winner].split()[0] in prompt
        assert page.locator("#log li").count() == len(record.moves)

        page.click("#new-game")
        page.select_option("#seats label:last-child select", "")
        photograph(page, "new-game")
        page.get_by_role("button", name="Start").click()
        playwright.expect(page.locator(".player")).to_have_count(3)
        playwright.expect(page.locator("#prompt")).to_have_text("Place your first settlement")


def test_a_counter_is_made_by_clicking_and_a_stale_tab_is_told_so():
    with page_of("play", "--seed", 11, "--players", 2) as page:
        settle(page)
        page.select_option("#pace", "instant")
        while "makes an offer" not in page.inner_text("#prompt"):
            click(page, ".target, #controls [data-move]")
        page.locator("[aria-label^='give more']:enabled").first.click()
        page.locator("[aria-label^='get more']:enabled").last.click()
        click(page, "#propose")
        assert "You countered with 1" in page.inner_text("#log")

        state = page.request.get(f"{page.url}api/state").json()
        page.request.post(
            f"{page.url}api/move",
            data={"version": state["version"], "move": state["moves"][0]["move"]},
        )
        click(page, ".target, #controls [data-move]")
        assert "moved on" in page.inner_text("#notice")


def test_a_replay_is_stepped_and_scrubbed_and_its_text_stays_text(tmp_path):
    markup = "<img src=x onerror=alert(1)>"
    sample = Record.load(SAMPLES / "record-v1.katan")
    record = Record(sample.position, sample.moves, (markup, "b", "c", "d"), {0: f"<b>{markup}</b>"})
    record.save(tmp_path / "game.katan")
    last, expect = len(record.moves), playwright.expect
    with page_of("replay", tmp_path / "game.katan") as page:
        expect(page.locator("#counter")).to_have_text(f"Move 0 of {last}")
        assert page.locator("#board .odds").count() >= 1
        assert page.locator("#chart polyline").count() == 4
        photograph(page, "replay-start")
        page.click("#next")
        page.keyboard.press("ArrowRight")
        expect(page.locator("#counter")).to_have_text(f"Move 2 of {last}")
        robbery = max(index for index, move in enumerate(record.moves) if move.startswith("robber"))
        page.locator("#scrub").fill(str(robbery))
        expect(page.locator("#options")).to_contain_text("Move the robber")
        page.reload()
        expect(page.locator("#counter")).to_have_text(f"Move {robbery} of {last}")
        photograph(page, "replay-middle")
        page.click("#last")
        expect(page.locator("#prompt")).to_contain_text("won")
        assert page.locator("main img, #log b").count() == 0
        assert f"<b>{markup}</b>" in page.inner_text("#log")
