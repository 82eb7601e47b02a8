import threading

import pytest
from browsing import (
    PHONE,
    await_download,
    browser,
    clock,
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
from helpers import CARD, CITY, SETTLEMENT, game_with, held, island

from katan_agents import TextAgent
from katan_agents.web.live_game import LiveGame
from katan_agents.web.server import play_routes
from katan_agents.web.session import Session
from katan_env import Record, actions

__all__ = ["browser", "clock", "context", "page", "site"]

IDS = {actions.name(action): action for action in range(actions.SIZE)}

pytestmark = pytest.mark.slow  # they drive a browser


class Scripted:
    """Makes its moves in order, and then declines, rolls or ends its turn."""

    def __init__(self, *moves):
        self._moves = iter(moves)

    def act(self, seen):
        usual = (move for move in ("decline", "roll", "end") if seen["action_mask"][IDS[move]])
        return IDS[next(self._moves, None) or next(usual)]


@pytest.fixture
def sit(page, site, tmp_path):
    """Opens the page on a game, against agents by seat. Others only decline and pass."""

    def sit(game, agents=None, waits=True, **settings):
        session = Session(["greedy"], **{"record_to": tmp_path, **settings})
        live = session._live = LiveGame(game, ["greedy"] * (game.players - 1), 0)
        live._players = {seat: Scripted() for seat in live._players} | (agents or {})
        site.show(play_routes(session), "play.html")
        page.goto(site.address)
        if waits:
            settle(page)
        return live

    return sit


def settle(page):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def click(page, selector):
    page.locator(selector).first.click()
    settle(page)


def click_one_place(page, selector, times):
    box = page.locator(selector).bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    for count in range(1, times + 1):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        settle(page)


def start_new_game(page, with_trade=True):
    page.click("#new-game")
    page.set_checked("#with-trade", with_trade)
    with page.expect_response("**/api/new"):
        page.get_by_role("button", name="Start").click()
    settle(page)


def test_a_whole_game_is_played_by_following_hints_and_survives_a_reload(
    page, tmp_path, tmp_path_factory
):
    options = ["--seed", 11, "--offers-per-turn", 1, "--points-to-win", 4, "--record-to", tmp_path]
    with command("play", "--against", "greedy", "champion-1", *options) as address:
        page.goto(address)
        settle(page)
        moves = 0
        while "won" not in (prompt := page.inner_text("#prompt")):
            if (moves := moves + 1) == 12:
                lines = page.locator("#log li").count()
                page.reload()
                settle(page)
                assert page.inner_text("#prompt") == prompt
                assert page.locator("#log li").count() == lines
            page.locator("#hint").dispatch_event("click")
            click(page, ".hinted")
            assert page.locator("#notice.error:visible").count() == 0
        assert moves > 12
        page.click("#save")
        page.get_by_text("Download a copy").click()
        (saved,) = tmp_path.glob("*.katan")
        await_download(page, tmp_path_factory, saved.read_bytes())
        record = Record.load(saved)
        assert record.names[record.game().winner].split()[0] in prompt
        assert page.locator("#log li").count() == len(record.moves)


def test_a_chosen_bank_trade_stays_chosen(page, sit):
    live = sit(game_with({"hand": {"ore": 8, "wool": 4, "brick": 4}}))
    page.select_option("#bank", label="4 ore for 1 grain")
    click_one_place(page, "#do-bank", 3)
    assert live.now.game.moves() == ["bank ore grain"] * 2
    assert page.input_value("#bank") == "bank ore grain"
    photograph(page, "bank")


def test_discard_buttons_keep_their_places(page, sit):
    hand = {"brick": 2, "lumber": 3, "ore": 3}
    live = sit(game_with({"hand": hand}, phase="roll", moves=["roll = 7"]))
    click_one_place(page, "[data-move='discard brick']", 3)
    assert held(live.now.game, 0) == {"lumber": 3, "ore": 3}
    assert page.inner_text("#prompt") == "Discard 2 cards"
    photograph(page, "discard")
    page.locator("[data-move='discard ore']").dblclick()
    expect(page.locator("#prompt")).to_have_text("Move the robber")
    assert held(live.now.game, 0) == {"lumber": 3, "ore": 1}


def test_a_click_counts_though_the_answer_to_the_last_comes_while_it_is_down(page, sit, clock):
    live = sit(game_with({"hand": {"ore": 8}}, phase="roll", moves=["roll = 7"]))
    hold_requests(page, "api/move")
    page.click("[data-move='discard ore']")
    page.mouse.down()
    page.evaluate("release()")
    page.mouse.up()
    page.evaluate("release()")
    settle(page)
    assert held(live.now.game, 0) == {"ore": 6}


def test_a_click_answers_only_the_offer_that_was_shown(page, sit, clock):
    script = Scripted("offer 1 wool for 1 ore", "trade +1", "offer 1 wool for 3 ore")
    game = game_with({"hand": {"ore": 4}}, {"hand": {"wool": 2}}, seats=2, active=1)
    live = sit(game, {1: script})
    clock.run_for(1000)
    click_one_place(page, "[data-move=accept]", 2)
    click_one_place(page, "[data-move=accept]", 1)  # a click of its own, but too soon
    page.keyboard.press("Enter")
    settle(page)
    assert live.now.game.moves()[-2:] == ["trade 0", "offer 1 wool for 3 ore"]
    clock.run_for(1000)
    photograph(page, "offer")
    page.get_by_label("give more ore").click()
    page.get_by_label("get more wool").click()
    live._players[1] = Scripted("withdraw", "offer 1 wool for 1 ore")
    click(page, "#propose")
    assert "You countered with 1 ore for 1 wool" in page.inner_text("#log")
    assert "Orange withdrew the offer." in page.inner_text("#advice")


def test_a_double_click_on_roll_does_not_end_the_turn(page, sit):
    live = sit(game_with(phase="roll"))
    click_one_place(page, "[data-move=roll]", 2)
    assert len(live.now.game.moves()) == 1


def test_a_hinted_offer_fills_the_form_and_the_prompt_says_that_all_declined(page, sit):
    live = sit(game_with({"hand": {"ore": 2}}))
    page.route("**/api/hint", lambda route: route.fulfill(json={"move": "offer 2 ore for 1 wool"}))
    page.click("#hint")
    click(page, "#propose.hinted")
    assert live.now.game.moves()[0] == "offer 2 ore for 1 wool"
    assert page.inner_text("#advice").startswith("Everyone declined your offer.")


def test_while_an_agent_thinks_the_page_says_so_and_talks_and_saves_and_starts_anew(
    page, sit, tmp_path
):
    class Slow(Scripted):
        def act(self, seen):
            assert has_ended.wait(240)
            return super().act(seen)

    has_ended = threading.Event()
    try:
        live = sit(game_with(active=1), {1: Slow()}, waits=False)
        live._is_heard = True
        page.reload()
        expect(page.locator("#prompt")).to_have_text("Orange is thinking…")
        for count in range(1, 8):
            page.fill("#words", f"Remark {count}")
            page.press("#words", "Enter")
            expect(page.locator("#log q")).to_have_count(count)
        page.click("#save")
        expect(page.locator("#notice")).to_contain_text("Saved as")
        assert len(Record.load(next(tmp_path.glob("*.katan"))).talk) == 7
        photograph(page, "thinking")
        start_new_game(page)
    finally:
        has_ended.set()
    assert page.inner_text("#prompt") == "Place your first settlement"
    assert "Remark" not in page.inner_text("#log")


@pytest.mark.parametrize(
    ("act", "reason"),
    [
        (lambda seen: 1 / 0, "failed with ZeroDivisionError"),
        (lambda seen: IDS["buy"], "chose an illegal move"),
    ],
)
def test_an_agent_that_fails_is_named_and_the_game_can_be_saved(page, sit, tmp_path, act, reason):
    (agent := Scripted()).act = act
    sit(game_with(seats=2), {1: agent})
    click(page, "[data-move=end]")
    assert f"Orange (greedy) {reason}" in page.inner_text("#advice")
    page.click("#save")
    expect(page.locator("#notice")).to_contain_text("Saved as")
    assert Record.load(next(tmp_path.glob("*.katan"))).moves == ("end",)
    photograph(page, "failure")
    del agent.act
    click(page, "#retry")
    assert page.inner_text("#prompt") == "Your turn"


def test_the_end_shows_the_winning_move_every_card_and_where_the_points_came_from(page, sit):
    winner = {
        **{"cities": [0, 2, 52], "settlements": [21, 30], "hand": {"grain": 1, "ore": 5}},
        "cards": {"victory-point": 1, "knight": 2},
    }
    game = game_with({"settlements": [44], "hand": {"grain": 1}}, winner, active=1, seats=2)
    game.play("offer 1 ore for 1 grain")
    sit(game, {1: Scripted("trade +1", "city 21")})
    click(page, "[data-move=accept]")
    assert page.inner_text("#prompt") == "Orange won"
    assert page.inner_text("#advice").startswith(
        "Orange built a city on 21. Orange won with 10 points! That is 1 for 1 settlement, 8 for"
    )
    panel = page.locator(".player").nth(1).inner_text()
    assert "1 for 1 settlement, 8 for 4 cities, 1 for 1 victory point card\n" in panel
    assert all(cards in panel for cards in ("10 points", "1 ore", "2 knight cards"))
    assert "1 point\n" in page.locator(".player").first.inner_text()
    photograph(page, "over")


def test_a_new_game_offers_haggler_and_brings_back_the_offer_limit(page, sit):
    sit(game_with(), offers_per_turn=2, hand_limit=9)
    limits = []
    for with_trade in (False, True):
        start_new_game(page, with_trade)
        limits.append(page.request.get(f"{page.url}api/state").json()["offers_per_turn"])
    assert limits == [0, 2]
    page.click("#new-game")
    page.select_option("#seats label:first-child select", "haggler")
    page.select_option("#seats label:last-child select", "")
    photograph(page, "new-game")
    page.get_by_role("button", name="Start").click()
    expect(page.locator(".player .name")).to_have_text(
        ["You", "Orange (haggler)", "White (greedy)"]
    )


def test_the_keyboard_keeps_its_place_from_move_to_move(page, sit):
    live = sit(game_with(phase="setup", seats=2, order=[1, 0], moves=["settlement 0", "road 0-3"]))
    page.locator(".target").last.focus()
    for _ in range(3):
        page.keyboard.press("Enter")
        settle(page)
    verbs = [move.split()[0] for move in live.now.game.moves()[2:]]
    assert verbs == ["settlement", "road", "settlement"]
    assert page.evaluate("document.activeElement.dataset.move").startswith("road")


def test_a_phone_shows_the_whole_hand_and_trade_form(page, sit):
    page.set_viewport_size({"width": 360, "height": 740})
    cards = {"plenty": 1, "road-building": 1}
    sit(game_with({"hand": {"ore": 12, "wool": 1}, "cards": cards, "settlements": [21]}))
    photograph(page, "phone")
    assert cut_off(page) == []


def test_a_failed_save_a_restart_and_another_tab_are_each_named(page, site, sit, tmp_path):
    (tmp_path / "games").touch()
    live = sit(game_with({"hand": {"ore": 4}}), record_to=tmp_path / "games")
    page.click("#save")
    expect(page.locator("#notice")).to_contain_text("games: that is a file, not a folder")
    live.move("0", "bank ore wool")
    click(page, "[data-move=end]")
    assert "another tab" in page.inner_text("#notice")
    assert live.now.game.moves() == ["bank ore wool"]
    site.show(play_routes(Session(["greedy"], seed=0)), "play.html")
    click(page, "[data-move=end]")
    assert "whole address that katan printed" in page.inner_text("#notice")


def test_the_person_reads_an_agents_talk_as_text_and_answers_it(page, sit):
    class Trader(TextAgent):
        talk = True

        def reply(self, prompt):
            prompts.append(prompt)
            return "Say: <img src=x> for you, seat 3\nMove: accept"

    prompts, game = [], game_with({"hand": {"brick": 1}}, {"hand": {"ore": 1}})
    game.play("offer 1 brick for 1 ore")
    live = sit(game, {1: Trader()})
    expect(page.locator("#log q")).to_have_text(["<img src=x> for you, seat 0 (you)"])
    expect(page.locator("#talk")).to_be_hidden()  # it began with built-in agents
    live._is_heard = True
    page.reload()
    settle(page)
    page.fill("#words", "Thanks, Orange")
    page.reload()
    settle(page)
    page.press("#words", "Enter")
    expect(page.locator("#log li").last).to_have_text("0You say: Thanks, Orange")
    photograph(page, "talk")
    click(page, "[data-move='trade 1']")
    assert held(live.now.game, 0) == {"ore": 1}
    assert [remark.text for remark in live.record().talk][1:] == ["Thanks, Orange"]
    assert (len(prompts), cut_off(page)) == (1, [])


def test_the_small_island_is_played_with_its_house_rules_in_view(page, site, tmp_path):
    house = {"board": "small", "dice_deck": 24, "friendly_robber": 2}
    session = Session(["greedy"], seed=0, record_to=tmp_path, **house)
    site.show(play_routes(session), "play.html")
    page.goto(site.address)
    settle(page)
    expect(page.locator("#players .player")).to_have_count(3)
    page.get_by_text("House rules: dice deck 24, friendly robber 2").click()
    shown = page.inner_text("#house")
    assert all(words in shown for words in ("at most 2 public points", "Rolls left: 2 x1, 3 x2"))
    photograph(page, "small-island")
    page.set_viewport_size(PHONE)
    photograph(page, "small-island-phone")
    hexes = page.locator("#board polygon[stroke-width='5']")
    assert min(each.bounding_box()["width"] for each in hexes.all()) > PHONE["width"] / 5
    assert cut_off(page) == []
    page.click("#new-game")
    expect(page.locator("#seats select:visible")).to_have_count(2)


@pytest.mark.parametrize("how", ["unsent", "unanswered", "500"])
def test_the_game_goes_on_after_requests_fail_and_no_move_is_made_twice(page, sit, how):
    live = sit(game_with(seats=2))
    for path in ("api/move", "api/advance"):
        fail_once(page, path, how)
    click(page, "[data-move=end]")
    assert page.evaluate("window.failures") == 2
    assert [move.split()[0] for move in live.now.game.moves()] == ["end", "roll", "end"]
    assert (page.inner_text("#prompt"), page.is_visible("#notice")) == ("Your turn", False)


def test_a_page_that_opens_without_an_answer_says_so_until_it_has_one(page, sit):
    page.route("**/api/state", lambda route: route.abort())
    sit(game_with(), waits=False)
    expect(page.locator("#notice")).to_contain_text("does not answer")
    page.click("#new-game")
    page.unroute("**/api/state")
    settle(page)
    assert (page.is_visible("[data-move=end]"), page.is_visible("#notice")) == (True, False)


def test_on_a_phone_a_tap_near_a_mark_picks_it_and_a_button_confirms(page, sit):
    def tap_beside(move):
        box = page.locator(f"[data-move='{move}']").bounding_box()
        page.mouse.click(box["x"] + box["width"] + 6, box["y"] + box["height"] / 2)

    page.set_viewport_size(PHONE)
    you = {"hand": SETTLEMENT | CITY, "settlements": [0], "roads": ["0-3", "3-7"]}
    live = sit(game_with(you))
    tap_beside("city 0")
    expect(page.locator("#confirm")).to_be_visible()
    page.click("#cancel")
    assert (page.is_visible("#confirm"), page.locator(".chosen").count()) == (False, 0)
    page.click("[data-move='road 7-11']")
    expect(page.locator("#confirm")).to_have_text("Build road 7-11")
    page.dblclick("[data-move='settlement 7']")
    expect(page.locator(".chosen")).to_have_attribute("data-move", "settlement 7")
    expect(page.locator("#confirm")).to_be_in_viewport()
    photograph(page, "confirm")
    assert live.now.game.moves() == []
    click(page, "#confirm")
    assert (live.now.game.moves(), page.is_visible("#confirm")) == (["settlement 7"], False)


def test_a_reload_keeps_a_half_made_offer_and_a_move_clears_it(page, sit):
    live = sit(game_with({"hand": {"ore": 4}}))
    page.select_option("#bank", "bank ore wool")
    for step in ("give more ore", "give more ore", "get more grain"):
        page.get_by_label(step).click()
    page.reload()
    settle(page)
    assert page.input_value("#bank") == "bank ore wool"
    click(page, "#propose")
    assert live.now.game.moves()[0] == "offer 2 ore for 1 grain"
    assert page.is_disabled("#propose")


def test_ticking_the_box_declines_the_open_offer_that_cannot_be_paid(page, sit):
    page.add_init_script("if (location.port) localStorage['auto-decline'] = 'false'")
    game = game_with({"hand": {"brick": 1}}, {"hand": {"wool": 1}}, seats=2, active=1)
    live = sit(game, {1: Scripted("offer 1 wool for 1 ore")})
    assert page.inner_text("#prompt") == "Orange makes an offer"
    page.check("#auto-decline")
    settle(page)
    assert live.now.game.moves() == ["offer 1 wool for 1 ore", "decline", "end"]


@pytest.mark.parametrize(("corners", "is_lifted"), [([0], False), ([8, 19], True)])
def test_the_prompt_and_the_log_say_when_the_friendly_robber_spares_nobody(
    page, sit, corners, is_lifted
):
    board = island([0, 1, 4, 5]) | {"friendly_robber": 2, "robber": 0}
    sit(game_with({}, {"settlements": corners}, seats=2, phase="robber", **board))
    advice = page.inner_text("#advice")
    assert ("is lifted" in advice, "spares" in advice) == (is_lifted, not is_lifted)
    photograph(page, f"lifted-{is_lifted}")
    click(page, ".target")
    assert ("is lifted for this move, since" in page.inner_text("#log")) == is_lifted


def test_the_error_of_a_remark_goes_when_it_is_sent_again(page, sit):
    sit(game_with())._is_heard = True
    page.reload()
    settle(page)
    fail_once(page, "api/say")
    page.fill("#words", "Hello")
    page.press("#words", "Enter")
    expect(page.locator("#notice")).to_contain_text("does not answer")
    page.press("#words", "Enter")
    expect(page.locator("#log q")).to_have_text(["Hello"])
    assert not page.is_visible("#notice")


def test_nobody_is_said_to_think_before_a_roll(page, sit, clock):
    sit(game_with({}, {"cards": {"knight": 1}}, seats=2))
    hold_requests(page, "api/advance")
    page.click("[data-move=end]")
    expect(page.locator("#prompt")).to_have_text("Orange is playing")
    clock.run_for(5000)
    assert (page.inner_text("#prompt"), page.evaluate("waiting.length")) == ("Orange is playing", 1)


def test_a_new_game_takes_points_a_board_and_every_house_rule(page, sit):
    sit(game_with())
    page.click("#new-game")
    page.get_by_text("House rules", exact=True).last.click()
    numbers = {"points_to_win": 6, "hand_limit": 9, "dice_deck": 24, "friendly_robber": 2}
    for name, value in (numbers | {"city ore": 1, "knight": 4}).items():
        page.press(f"[name='{name}']", "ControlOrMeta+a")  # in Firefox, fill adds to a number
        page.keyboard.type(str(value))
    for name in ("partners", "no_longest_road", "no_largest_army"):
        page.check(f"[name={name}]")
    page.select_option("#boards", "small")
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#refusal")).to_contain_text("Partners needs 4 players, not 3")
    photograph(page, "new-game-refused")
    page.uncheck("[name=partners]")
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#setup")).to_be_hidden()
    settle(page)
    state = page.request.get(f"{page.url}api/state").json()
    tables = {"costs": {"city": {"grain": 2, "ore": 1}}, "card_deck": {"knight": 4}}
    assert state.items() >= (numbers | tables | {"no_largest_army": True}).items()
    assert (state["hexes"].count("sea"), len(state["players"])) == (12, 3)
    assert "Hand limit: 9 cards" in page.inner_text("#house")
    assert "2 grain 1 ore Development" in " ".join(page.inner_text("#costs").split())
    page.click("#new-game")
    assert [page.input_value(each) for each in ("#boards", "[name='city ore']")] == ["small", "1"]


def test_a_champion_is_taken_as_partner_in_the_dialog(page, sit):
    sit(game_with(seats=2))
    page.click("#new-game")
    page.get_by_text("House rules", exact=True).last.click()
    page.check("[name=partners]")
    assert page.get_by_label("Your partner").input_value() == "champion-3"
    page.get_by_role("button", name="Start").click()
    expect(page.locator(".player").nth(2)).to_contain_text("White (champion-3)")
    expect(page.locator(".partner")).to_have_text(
        ["partner of White", "partner of Black", "your partner", "partner of Orange"]
    )


def test_the_person_wins_with_their_partner(page, sit):
    built = {"cities": [0, 2, 52, 21], "settlements": [30], "roads": ["30-35", "35-40"]}
    game = game_with({}, {}, built | {"hand": SETTLEMENT}, partners=True, active=2)
    sit(game, {2: Scripted("settlement 40")})
    assert page.inner_text("#prompt") == "You and White won!"
    assert "White won with 10 points, and so did you!" in page.inner_text("#log")
    won = [each.locator(".won").count() for each in page.locator(".player").all()]
    assert won == [1, 0, 1, 0]
    photograph(page, "partners")


def test_nothing_is_shown_of_a_rule_that_is_off(page, sit):
    switches = dict.fromkeys(("no_robber", "no_longest_road", "no_largest_army"), True)
    sit(game_with({"cards": {"knight": 1}}, hand_limit=9, **switches))
    shown = page.inner_text("#desk") + page.inner_text("#players") + page.inner_text("#house-state")
    assert not any(word in shown.lower() for word in ("rob", "seven", "limit", "army", "road of"))
    assert page.locator("#board [fill='#5b2a86']").count() == 0
    photograph(page, "switches")


@pytest.mark.parametrize(
    "size", [PHONE, {"width": 740, "height": 340}], ids=["upright", "sideways"]
)
def test_on_a_phone_a_cards_reason_and_a_remark_stand_by_the_prompt(page, sit, size):
    page.set_viewport_size(size)
    live = sit(game_with({"hand": CARD}, moves=["buy = knight"]))
    live._is_heard, live.now = True, live._after_words(live.now, 1, "Any wool?")
    page.reload()
    settle(page)
    for words in ("Knight: you bought it in this turn", "Any wool?"):
        expect(page.locator("#task").get_by_text(words)).to_be_in_viewport(ratio=1)
    expect(page.locator("#board")).to_be_in_viewport(ratio=0.99)
    assert page.locator("header").bounding_box()["height"] < 0.15 * size["height"]
    assert cut_off(page) == []
    photograph(page, f"phone-{size['width']}")
    page.click("#show-settings")
    page.check("#numbers")
    expect(page.locator("#board .numbers")).to_be_visible()
