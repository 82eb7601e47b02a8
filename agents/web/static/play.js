// The game lives on the server; this page shows it and sends the person's moves.

import {
  RESOURCES, byId, chips, describe, html, logEntry, notify, request, showBoard, showPlayers,
} from "./common.js";
import { boardTargets, moveButtons, prompt, tradeForm } from "./controls.js";

const COSTS = {
  Road: { brick: 1, lumber: 1 },
  "Settlement, 1 point": { brick: 1, lumber: 1, wool: 1, grain: 1 },
  "City, 2 points": { grain: 2, ore: 3 },
  "Development card": { wool: 1, grain: 1, ore: 1 },
};
let state;
let isBusy = false;

function showFrame(frame, log, isLive) {
  const you = frame.players[0];
  showBoard(frame, isLive ? boardTargets(frame, play) : []);
  showPlayers(frame, false);
  const turn = frame.phase.startsWith("setup") ? "Set-up" : `Turn ${frame.turns + 1}`;
  byId("status").textContent = `${turn}${frame.dice ? `, rolled ${frame.dice}` : ""} · first to ${frame.points_to_win} points wins`;
  byId("hand").replaceChildren(html("div", { class: "resources" }, RESOURCES.map((name) =>
    html("div", { class: `resource ${you.hand[name] ? name : "none"}` }, html("b", {}, String(you.hand[name] ?? 0)), name))));
  byId("cards").replaceChildren(...(you.card_count ? ["Development cards: ", ...chips(you.cards)] : []));
  const waiting = [frame.active === 0 ? "Waiting for the others" : `${frame.players[frame.active].name} is playing`, ""];
  [byId("prompt").textContent, byId("advice").textContent] = isLive ? prompt(frame) : waiting;
  byId("controls").replaceChildren(...(isLive ? moveButtons(frame, play) : []));
  byId("trade").replaceChildren(...(isLive ? tradeForm(frame, play) : []));
  byId("trade").hidden = !byId("trade").childElementCount;
  byId("hint").disabled = !isLive || frame.phase === "over";
  const list = byId("log");
  list.append(...log.slice(list.childElementCount, frame.log_length).map(logEntry));
  list.scrollTop = list.scrollHeight;
}

const mustDecline = () =>
  byId("auto-decline").checked && state.phase === "answer" && !state.moves.some(({ move }) => move === "accept");

async function show(next) {
  const gameOf = (each) => each?.version.split("/")[0];
  if (gameOf(next) !== gameOf(state)) byId("log").replaceChildren();
  state = next;
  for (const frame of (state.frames ?? []).slice(0, mustDecline() ? undefined : -1)) {
    const pause = Number(byId("pace").value) / (frame.offer.length ? 3 : 1);
    if (!pause) break;
    showFrame(frame, state.log, false);
    await new Promise((resume) => setTimeout(resume, pause));
  }
  if (mustDecline()) await show(await request("/api/move", { version: state.version, move: "decline" }));
  else showFrame(state, state.log, true);
}

// One thing at a time. After a refusal, the page shows how the game really stands.
async function attempt(work) {
  if (isBusy) return;
  document.body.ariaBusy = isBusy = true;
  notify("");
  try {
    await work();
  } catch (error) {
    await request("/api/state").then(show).catch(() => {});
    notify(error.message, true);
  } finally {
    document.body.ariaBusy = isBusy = false;
  }
}

function play(move) {
  return attempt(async () => show(await request("/api/move", { version: state.version, move })));
}

async function hint() {
  const { move } = await request("/api/hint", { version: state.version });
  notify(`The champion would: ${describe(move, state).toLowerCase()}.`);
  document.querySelector(`[data-move="${move}"]`)?.classList.add("hinted");
  const picker = document.querySelector(`#controls option[value="${move}"]`)?.parentElement;
  if (picker) {
    picker.value = move;
    picker.nextElementSibling.classList.add("hinted");
  }
}

async function save() {
  const { path, record } = await request("/api/save", {});
  notify(`Saved as ${path}. `);
  if (record) {
    const href = URL.createObjectURL(new Blob([record], { type: "text/plain" }));
    byId("notice").append(html("a", { href, download: path.split(/[\\/]/).pop() }, "Download a copy"));
  }
}

function askForNewGame() {
  const { choices, opponents, rules, trade } = state.setup;
  byId("seats").replaceChildren(...[0, 1, 2].map((index) =>
    html("label", {}, `Opponent ${index + 1}`, html("select", {}, [...choices, ...(index ? [""] : [])].map((name) =>
      html("option", { value: name, selected: name === (opponents[index] ?? "") }, name || "nobody"))))));
  byId("rules").value = rules;
  byId("with-trade").checked = trade;
  byId("setup").returnValue = "";
  byId("setup").showModal();
}

async function startNewGame() {
  const opponents = [...byId("seats").querySelectorAll("select")].map(({ value }) => value).filter(Boolean);
  const wishes = { opponents, rules: byId("rules").value, trade: byId("with-trade").checked };
  await show(await request("/api/new", { version: state.version, ...wishes }));
}

for (const [id, property] of [["pace", "value"], ["auto-decline", "checked"]]) {
  byId(id)[property] = JSON.parse(localStorage.getItem(id)) ?? byId(id)[property];
  byId(id).onchange = () => localStorage.setItem(id, JSON.stringify(byId(id)[property]));
}
byId("costs").append(...Object.entries(COSTS).flatMap(([item, cost]) =>
  [html("span", {}, item), html("span", { class: "chips" }, chips(cost))]));
byId("hint").onclick = () => attempt(hint);
byId("save").onclick = () => attempt(save);
byId("new-game").onclick = () => isBusy || askForNewGame();
byId("setup").onclose = () => byId("setup").returnValue === "start" && attempt(startNewGame);
attempt(async () => show(await request("/api/state")));
