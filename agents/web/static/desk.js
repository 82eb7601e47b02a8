// Draws a moment of the game on the play page, and keeps the keyboard's place in it.

import {
  RESOURCES, byId, capitalised, chips, describe, hasDeck, html, logEntry, lowered, notify, plural, revealBoard, showBoard, showPlayers,
  verbOf,
} from "./common.js";
import { moveButtons } from "./controls.js";
import { cardNotes, failurePrompt, prompt, waitingPrompt } from "./prompts.js";
import { boardTargets, forgetTargets } from "./targets.js";
import { tradeForm } from "./trade_form.js";

const ITEMS = { settlement: "Settlement, 1 point", city: "City, 2 points", card: "Development card" };
const READING_TIME = 500; // in which a new offer takes no answer, so that none is given unseen
let lastUsed; // a selector for the control that had the focus

export function showPrompt([heading, advice], news) {
  byId("prompt").textContent = heading;
  byId("advice").replaceChildren(news ? html("b", {}, `${news} `) : "", advice);
}

// A moment at which the person has nothing to do.
export function showFrame(frame, log) {
  parkFocus();
  forgetTargets();
  showTable(frame, log, []);
  showPrompt(waitingPrompt(frame), frame.news);
  showControls([], []);
  byId("hint").disabled = true;
}

export function showFailure(state, retry) {
  showFrame(state, state.log);
  showPrompt(failurePrompt(state));
  showControls([html("div", { class: "row" }, html("button", { id: "retry", click: retry }, "Ask it again"))], []);
}

export function showChoices(state, play) {
  parkFocus();
  forgetTargets();
  showTable(state, state.log, boardTargets(state, play));
  showPrompt(prompt(state), state.news);
  showControls(moveButtons(state, play), tradeForm(state, play), cardNotes(state));
  byId("hint").disabled = state.winner !== null;
  if (state.phase === "answer") holdAnswers();
  returnFocus(state);
}

export function showHint(state, move, play) {
  notify(`The champion would ${lowered(describe(move, state))}.`);
  if (["offer", "counter"].includes(verbOf(move))) byId("trade").replaceChildren(...tradeForm(state, play, move));
  document.querySelector(`[data-move="${move}"]`)?.classList.add("hinted");
  const picker = document.querySelector(`#controls option[value="${move}"]`)?.parentElement;
  if (picker) {
    picker.value = move;
    picker.dispatchEvent(new Event("change"));
    picker.nextElementSibling.classList.add("hinted");
  }
  if (document.querySelector(".target.hinted")) revealBoard();
  else document.querySelector(".hinted")?.scrollIntoView({ block: "nearest" });
}

function showTable(frame, log, targets) {
  const you = frame.players[0];
  showBoard(frame, targets);
  showPlayers(frame, frame.winner !== null);
  const turn = frame.phase.startsWith("setup") ? "Set-up" : `Turn ${frame.turns + 1}`;
  byId("status").textContent = `${turn}${frame.dice ? `, rolled ${frame.dice}` : ""} · first to ${frame.points_to_win} points wins`;
  byId("hand").replaceChildren(html("div", { class: "resources" }, RESOURCES.map((name) =>
    html("div", { class: `resource ${you.hand[name] ? name : "none"}` }, html("b", {}, String(you.hand[name] ?? 0)), name))));
  byId("cards").replaceChildren(...chips(you.cards));
  byId("hand-limit").textContent = frame.no_robber ? "" : `on a seven, more than ${plural(frame.hand_limit, "card")} lose half`;
  showCosts(frame);
  showLog(log, frame.log_length);
}

function showCosts(frame) {
  const cards = (price) => chips(Object.fromEntries(RESOURCES.map((name, index) => [name, price[index]]).filter(([, count]) => count)));
  byId("costs").replaceChildren(...Object.entries(frame.prices).filter(([item]) => item !== "card" || hasDeck(frame))
    .flatMap(([item, price]) => [html("span", {}, ITEMS[item] ?? capitalised(item)), html("span", { class: "chips" }, cards(price))]));
}

export function showLog(log, length) {
  const list = byId("log");
  list.append(...log.slice(list.childElementCount, length).map(logEntry));
  list.scrollTop = list.scrollHeight;
  // In a narrow window the log is far away, so each seat's latest remark also stands by the prompt.
  const told = log.slice(0, length);
  const round = told.slice(told.findLastIndex(({ seat, verb }) => seat === 0 && verb === "end") + 1);
  const remarks = round.filter(({ words }) => words);
  const latest = remarks.filter((remark) => remark === remarks.findLast(({ seat }) => seat === remark.seat));
  if (length >= list.childElementCount) byId("heard").replaceChildren(...latest.map(logEntry));
}

function showControls(buttons, form, notes = []) {
  byId("card-notes").replaceChildren(...notes.map((note) => html("p", {}, note)));
  byId("controls").replaceChildren(...buttons);
  byId("trade").replaceChildren(...form);
  byId("trade").hidden = !form.length;
}

function holdAnswers() {
  const buttons = byId("controls").querySelectorAll("button");
  for (const button of buttons) button.ariaDisabled = true;
  setTimeout(() => buttons.forEach((button) => { button.ariaDisabled = null; }), READING_TIME);
}

// Controls are drawn anew after each move, and meanwhile the prompt holds the focus.
function parkFocus() {
  const focused = document.activeElement;
  if (!focused.closest("#board, #controls, #trade, #hint")) return;
  lastUsed = focused.id ? `#${focused.id}` : `[data-move="${focused.dataset.move}"]`;
  byId("prompt").focus({ preventScroll: true });
}

// End turn is never focused unasked: the key that rolled might also end the turn.
function returnFocus(state) {
  if (document.activeElement !== byId("prompt")) return;
  const same = document.querySelector(`${lastUsed}:enabled:not([data-move=end])`);
  const first = document.querySelector("#controls button:enabled") ?? document.querySelector(".target");
  (same ?? (state.phase === "main" ? null : first))?.focus({ preventScroll: true });
}
