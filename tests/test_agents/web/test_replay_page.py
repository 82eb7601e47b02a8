import os
import queue
import re
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest
from browsing import (
    BROWSER,
    PHONE,
    browser,
    command,
    context,
    cut_off,
    expect,
    fail_once,
    hold_requests,
    page,
    photograph,
    site,
)
from helpers import SAMPLES, SETTLEMENT, game_with, played_game

from katan_agents.analysis.results import Mistake, SeatAnalysis, Swing
from katan_agents.registry import load_network
from katan_agents.web import review, server
from katan_agents.web.frames import placed
from katan_agents.web.server import replay_routes
from katan_env import Record
from katan_env.render.scene import CORNER_PLACES
from katan_env.text.vocabulary import EDGE_NAMES

__all__ = ["browser", "context", "page", "site"]

SAMPLE = Record.load(SAMPLES / "record-v1.katan")
OPENING = replace(SAMPLE, moves=SAMPLE.moves[:70])
BLUNDER = replace(SAMPLE, moves=(*SAMPLE.moves[:14], "settlement 53"))

pytestmark = pytest.mark.slow  # they drive a browser


@pytest.fixture
def watch(page, site):
    def watch(record, title="game.katan", effort=None, opens=True):
        shown = review.Review(record, title, "champion-1")
        if effort:
            shown.start_analysis(effort)
        site.show(replay_routes(shown), "replay.html")
        if opens:
            page.goto(site.address)
            at_move(page, 0)

    return watch


def at_move(page, index):
    expect(page.locator("#counter")).to_contain_text(f"Move {index} of")


def test_a_replay_is_stepped_and_scrubbed_and_its_text_stays_text(page, tmp_path):
    markup = "<img src=x onerror=alert(1)>"
    start = max(index for index, move in enumerate(SAMPLE.moves) if move.startswith("robber")) - 5
    ending = Record(list(SAMPLE.replay())[start].position(), SAMPLE.moves[start:], SAMPLE.names)
    record = replace(ending, names=(markup, "b", "c", "d"), comments={0: f"<b>{markup}</b>"})
    record.save(tmp_path / "game.katan")
    with command("replay", tmp_path / "game.katan") as address:
        page.goto(address)
        at_move(page, 0)
        assert page.locator("#chart polyline").count() == 4
        page.click("#next")
        page.keyboard.press("ArrowRight")
        at_move(page, 2)
        robbery = max(index for index, move in enumerate(record.moves) if move.startswith("robber"))
        page.locator("#scrub").fill(str(robbery))
        expect(page.locator("#options")).to_contain_text("Move the robber")
        expect(page).to_have_url(f"{address}#{robbery}")
        page.reload()
        at_move(page, robbery)
        page.click("#last")
        expect(page.locator("#prompt")).to_contain_text("won")
        assert page.locator("main img, #log b").count() == 0
        assert f"<b>{markup}</b>" in page.inner_text("#log")


def test_a_costly_move_arrives_despite_failed_requests_and_leads_to_its_place(page, watch):
    for path in ("api/overview", "api/analysis", "api/step"):
        fail_once(page, path)
    page.set_viewport_size(PHONE)
    watch(BLUNDER, effort=0.05)
    page.locator("#tabs button").nth(
        replace(BLUNDER, moves=BLUNDER.moves[:14]).game().actor
    ).click()
    blunder = page.locator("#mistakes .finding", has_text="move 14")
    expect(blunder).to_contain_text("Settle on corner 53 Better: settle on corner")
    assert re.match(r"\u2212\d+\.\d\s±\d+\.\d\s", blunder.inner_text())
    assert (page.evaluate("window.failures"), page.is_visible("#notice")) == (3, False)
    blunder.evaluate("finding => finding.scrollIntoView()")
    expect(page.locator("#board")).not_to_be_in_viewport()
    blunder.click()
    at_move(page, 14)
    expect(page.locator("#board")).to_be_in_viewport(ratio=0.99)
    played = page.locator("#options tr.played td").all_inner_texts()
    assert played[:2] == ["Settle on corner 53 (played)", "0%"]
    best = page.locator("#options tr:first-child td").last.inner_text()
    assert float(best.rstrip("%")) > float(played[2].rstrip("%")) + 3
    mark = page.locator("#board .place.played")
    assert [float(mark.get_attribute(axis)) for axis in ("cx", "cy")] == [*CORNER_PLACES[53]]
    number = page.locator("#board .numbers").get_by_text("53", exact=True)
    assert not number.is_visible()
    page.check("#numbers")
    assert number.is_visible()
    photograph(page, "replay-blunder")


def test_a_click_in_the_log_shows_that_decision_and_the_log_follows_only_steps(page, watch):
    watch(OPENING)
    entry = page.locator("#log li").nth(32)
    entry.scroll_into_view_if_needed()
    page.locator("#log").evaluate("log => log.scrollTop -= 60")
    place = entry.bounding_box()
    page.mouse.click(place["x"] + 5, place["y"] + 5)  # where it is: `click` may scroll
    at_move(page, 32)
    assert "(played)" in page.inner_text("#options tr.played")
    assert entry.bounding_box() == pytest.approx(place, abs=1)
    assert "current" in entry.get_attribute("class")
    page.locator("#scrub").fill("65")
    at_move(page, 65)
    expect(page.locator("#log li.current")).to_be_in_viewport()


def test_long_names_are_shortened_and_told_apart_and_notes_are_shown(page, watch):
    run = "experiments/2031-sweep-over-widths/runs/{}/checkpoints/step-{}.safetensors"
    names = [run.format("wide", 1000), run.format("wide", 2000), run.format("narrow", 1000), "b"]
    watch(replace(OPENING, names=tuple(names), notes={2: "Now it matters", 70: "Adjourned"}))
    shown = page.locator(".player .name")
    assert len(set(shown.all_inner_texts())) == 4
    assert shown.evaluate_all("all => all.every(name => name.scrollWidth <= name.clientWidth)")
    assert shown.first.get_attribute("title") == names[0]
    lines = page.locator("#log li").all_inner_texts()
    assert (lines[2], lines[-1]) == ("Now it matters", "Adjourned")
    assert cut_off(page) == []
    photograph(page, "replay-names")
    page.set_viewport_size({"width": 360, "height": 740})
    photograph(page, "replay-phone")
    assert cut_off(page) == []


def test_a_tab_left_open_asks_for_the_address_of_the_restarted_server(page, watch):
    watch(OPENING)
    watch(BLUNDER, "other.katan", opens=False)
    page.keyboard.press("ArrowRight")
    expect(page.locator("#notice")).to_contain_text("whole address that katan printed")


def test_the_browser_is_given_a_private_file_that_leads_to_the_page(page, site, watch, monkeypatch):
    watch(OPENING, opens=False)
    opened = queue.SimpleQueue()
    monkeypatch.setattr(server.webbrowser, "open", opened.put)
    with page.context.browser.new_page() as tab, server._in_browser(site.address):
        address = opened.get()
        file = Path(url2pathname(urlsplit(address).path))
        assert urlsplit(site.address).path.strip("/") not in address
        assert os.name == "nt" or file.parent.stat().st_mode & 0o077 == 0
        tab.goto(address)
        expect(tab.locator("#log li")).to_have_count(len(OPENING.moves))
        assert tab.context.cookies() == []
    assert not file.exists()


def test_a_network_without_win_chances_still_gives_its_probabilities(page, watch, monkeypatch):
    class Plain:
        champion, has_win_chances, events_length = load_network("champion-1"), False, 0

        def act(self, seen):
            return self.analyse(seen).probabilities.argmax()

        def analyse(self, observation):
            return replace(self.champion.analyse(observation), win_chances=None)

    monkeypatch.setattr(review, "load_network", lambda name: Plain())
    watch(OPENING, effort=1)
    assert "does not estimate chances" in page.inner_text("#advice")
    assert not page.is_visible("#chart")
    assert int(page.locator("#options td").nth(1).inner_text().rstrip("%")) > 10


def test_talk_stands_in_the_log_before_the_move_that_followed_it(page, watch):
    watch(Record.load(SAMPLES / "record-v3-talk.katan"))
    lines = page.locator("#log li")
    expect(lines).to_have_count(7)
    expect(lines.nth(0).locator("q")).to_have_text('Corner 12 is mine, seat 2. # "Hands off"')
    expect(lines.nth(6)).to_have_text("0Ada says: Who has ore?")


def test_a_replay_shows_the_dice_deck_as_it_empties(page, watch):
    game = played_game(0, moves=30, players=2, board="small", dice_deck=36, offers_per_turn=0)
    watch(Record.of(game))
    expect(page.locator("#house")).to_contain_text("Rolls left: 2 x1, 3 x2, 4 x3, 5 x4, 6 x5, 7 x6")
    page.click("#last")
    (left,) = (line for line in str(game).splitlines() if line.startswith("Rolls left"))
    expect(page.locator("#house")).to_contain_text(left)


def test_findings_are_in_words(page, watch):
    index = next(index for index, move in enumerate(SAMPLE.moves) if move.startswith("steal"))
    mistake = Mistake(index, 1, "steal 0", "robber 3", cost=0.052, margin=0.014)
    swing = Swing(index, 1, SAMPLE.moves[index], 0.03)
    seats = [asdict(SeatAnalysis(0, "A", (mistake,), {}, (swing,)))]
    page.route("**/api/analysis", lambda route: route.fulfill(json={"seats": seats}))
    watch(replace(SAMPLE, moves=SAMPLE.moves[: index + 1], names=tuple("ABCD")))
    expect(page.locator("#mistakes")).to_contain_text("Rob A Better: move the robber to hex 3 (")
    expect(page.locator("#mistakes")).to_contain_text("5.2 ±1.4")
    expect(page.locator("#swings")).to_contain_text(re.compile(r"[A-D] stole 1 \w+ from [A-D]"))


def test_an_open_offer_is_shown_with_its_answers_and_the_judge_is_named(page, watch):
    hands = [{"hand": {name: 2}} for name in ("wool", "ore", "brick")]
    moves = ["offer 1 ore for 1 wool", "counter 1 brick for 2 ore", "accept", "trade 0"]
    watch(Record.of(game_with(*hands, seats=3, active=1, moves=moves)))
    assert page.inner_text("#judge") == "judged by champion-1"
    page.evaluate("location.hash = 3")
    at_move(page, 3)
    assert page.locator("#offer p").all_inner_texts() == [
        "1 Seat 1 offered 1 ore for 1 wool",
        "2 Seat 2 countered with 1 brick for 2 ore",
        "0 Seat 0 accepted",
    ]
    photograph(page, "replay-offer")
    page.click("#next")
    expect(page.locator("#offer")).to_be_hidden()


def test_the_board_moves_under_a_held_key_though_each_answer_comes_late(page, watch):
    watch(OPENING)
    hold_requests(page, "api/step")
    for _ in range(5):
        page.keyboard.down("ArrowRight")
    page.evaluate("release()")
    at_move(page, 1)
    assert page.evaluate("waiting.length") == 1
    page.evaluate("release()")
    at_move(page, 5)


def test_no_percentage_covers_a_hexs_name_or_number(page, watch, monkeypatch):
    game = game_with()
    moves = [f"road {edge}" for edge in EDGE_NAMES] + [f"robber {hex_}" for hex_ in range(19)]
    moves += [f"{verb} {corner}" for verb in ("settlement", "city") for corner in range(54)]
    options = [{**placed(move), "probability": 1, "win_chance": None} for move in moves]
    monkeypatch.setattr(review.Review, "_options", lambda *_: options)
    watch(Record.of(game))
    covered = page.evaluate(
        """() => {
          const box = (node) => node.getBoundingClientRect();
          const odds = [...document.querySelectorAll(".odds rect")].map(box);
          const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
            && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
          const texts = [...document.querySelectorAll("#board svg > text")];
          return [odds.length, texts.filter((text) => odds.some((each) => meet(each, box(text))))
            .map((text) => text.textContent)];
        }"""
    )
    assert covered == [len(moves), []]


DUEL = Record.of(played_game(0, players=2, board="small", points_to_win=4), ["You", "Ada"])


@pytest.fixture
def analysed(page, watch):
    """The winner of a duel has made the costliest mistake."""
    luck = {"rolls": -0.123, "cards": 0.5, "thefts": 0}
    swings = tuple(Swing(index, 1, "", -0.2) for index in range(5))
    seats = []
    for seat, name in enumerate(DUEL.names):
        cost = 0.45 if seat == DUEL.game().winner else 0.125
        mistakes = (Mistake(10, 1, "end", "settlement 12", cost, margin=0.105),) * 5
        seats.append(asdict(SeatAnalysis(seat, name, mistakes, luck, swings)))
    page.route("**/api/analysis", lambda route: route.fulfill(json={"seats": seats}))
    watch(DUEL)
    expect(page.locator("#tabs button")).to_have_text(["0 You", "1 Ada"])


def test_a_duel_opens_on_the_loser_and_a_reload_keeps_the_tab(page, analysed):
    winner, tabs = DUEL.game().winner, page.locator("#tabs button")
    expect(tabs.nth(1 - winner)).to_have_attribute("aria-pressed", "true")
    tabs.nth(winner).click()
    page.reload()
    expect(tabs.nth(winner)).to_have_attribute("aria-pressed", "true")


def test_a_low_window_shows_the_luck(page, analysed):
    page.set_viewport_size({"width": 1366, "height": 640})
    expect(page.locator("#luck")).to_be_in_viewport(ratio=1)
    expect(page.locator("#mistakes .finding").first).to_be_in_viewport(ratio=1)
    photograph(page, "replay-low")


def test_back_and_next_share_a_row_and_no_number_breaks(page, analysed):
    for size, font in product([(320, 740), (390, 740), (740, 340), (1366, 640)], [16, 24]):
        assert_nothing_breaks(page, size, font)


def assert_nothing_breaks(page, size, font):
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    page.evaluate(f"document.documentElement.style.fontSize = '{font}px'")
    assert len({page.locator(each).bounding_box()["y"] for each in ("#back", "#next")}) == 1
    broken = page.evaluate(
        """() => {
          const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
          const broken = [];
          while (texts.nextNode()) {
            for (const found of texts.currentNode.data.matchAll(/[−+±]?\\d+([.-]\\d+)?%?/g)) {
              const range = new Range();
              range.setStart(texts.currentNode, found.index);
              range.setEnd(texts.currentNode, found.index + found[0].length);
              const rows = new Set([...range.getClientRects()].map(({ top }) => Math.round(top)));
              if (rows.size > 1) broken.push(found[0]);
            }
          }
          return broken;
        }"""  # noqa: RUF001
    )
    photograph(page, f"replay-{size[0]}-{font}")
    assert (broken, cut_off(page)) == ([], []), (size, font)


@pytest.mark.skipif(BROWSER != "chromium", reason="a finger is played by Chromium's own protocol")
def test_a_finger_scrubs_along_the_chart(browser, site):
    site.show(replay_routes(review.Review(OPENING, "game.katan", "champion-1")), "replay.html")
    with browser.new_context(viewport=PHONE, has_touch=True, is_mobile=True) as phone:
        (page := phone.new_page()).goto(site.address)
        at_move(page, 0)
        page.locator("#chart").scroll_into_view_if_needed()
        box, screen = page.locator("#chart").bounding_box(), phone.new_cdp_session(page)
        for step in range(11):  # a little downwards too, which would scroll
            place = {"x": box["x"] + box["width"] * step / 10, "y": box["y"] + 20 + 5 * step}
            kind = "touchMove" if step else "touchStart"
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [place]})
        at_move(page, len(OPENING.moves))


def test_a_player_named_you_is_spoken_to_and_partners_win_together(page, watch):
    built = {"cities": [0, 2, 52, 21], "settlements": [30], "roads": ["30-35", "35-40"]}
    game = game_with({}, {}, built | {"hand": SETTLEMENT}, partners=True, active=2)
    game.play("settlement 40")
    watch(Record.of(game, ["Ada", "Bo", "You", "Cy"]))
    assert page.inner_text("#prompt") == "Your move"
    page.click("#last")
    expect(page.locator("#prompt")).to_have_text("You and Ada won")
    assert page.locator(".won").count() == 2
