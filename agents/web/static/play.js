// The game lives on the server. This page sends the person's moves, and asks for the agents'.

import { byId, html, notify, pause, remember, verbOf } from "./common.js";
import { showChoices, showFailure, showFrame, showHint, showLog, showPrompt } from "./desk.js";
import { gameOf, keep, kept, turnOf } from "./kept.js";
import { thinkingPrompt } from "./prompts.js";
import { insist, request } from "./requests.js";
import { askForNewGame, chosenGame, showRefusal } from "./setup.js";

const REPEATABLE = ["discard", "bank"];
const SLOW = 400; // milliseconds, after which the page says who is thinking
const LONGEST_PRESS = 1000;
let state;
let errand = null; // what the page is waiting for; a new game replaces it
let lastMove;
let asking; // aborts the wait for an agent, since a browser keeps only six requests open
let press; // settles when a button that is down has been clicked

const isLegal = (move) => state.moves.some((each) => each.move === move);
const mustDecline = () => byId("auto-decline").checked && isLegal("decline") && !isLegal("accept");
const isDue = () => (state.actor ?? 0) === 0 && !mustDecline();
const send = (action, fields) => request(`api/${action}`, { version: state.version, ...fields });
// A move names the moment that it is for, so one that arrives twice is made once.
const sendMove = (move, isCurrent) => insist("api/move", { version: state.version, move }, isCurrent);
const askState = (isCurrent) => insist("api/state", null, isCurrent);

async function saying(say, waiting) {
  const timer = setTimeout(say, SLOW);
  return waiting.finally(() => clearTimeout(timer));
}

// Shows an answer from the server, and then the agents' moves until the person is due.
async function follow(answer, isCurrent) {
  for (let next = await answer; isCurrent();) {
    if (gameOf(next) !== gameOf(state)) byId("log").replaceChildren();
    state = next;
    byId("talk").hidden = !state.longest_remark;
    byId("words").maxLength = state.longest_remark;
    byId("words").value ||= kept("words", gameOf(state)) ?? "";
    for (const frame of (state.frames ?? []).slice(0, isDue() ? -1 : undefined)) {
      const pace = Number(byId("pace").value);
      if (!pace) break;
      showFrame(frame, state.log);
      await pause(frame.offer.length ? pace / 3 : pace);
      if (!isCurrent()) return;
    }
    await press; // a button that is drawn anew under the pointer loses its click
    if (!isCurrent()) return;
    if (isDue()) return showChoices(state, play);
    if (state.failure) return showFailure(state, () => errand || run(askAgent));
    showFrame(state, state.log);
    next = await (state.actor ? askAgent(isCurrent) : sendMove("decline", isCurrent));
  }
}

function askAgent(isCurrent) {
  asking?.abort();
  asking = new AbortController();
  const answer = insist("api/advance", { version: state.version }, isCurrent, asking.signal);
  // Before a roll, only an agent that holds a card to play has anything to think about.
  return saying(() => isCurrent() && state.phase !== "roll" && showPrompt(thinkingPrompt(state)), answer);
}

// After a refusal, the page shows how the game really stands.
async function run(ask) {
  const { promise, resolve } = Promise.withResolvers();
  const isCurrent = () => errand === promise;
  errand = promise;
  document.body.ariaBusy = true;
  for (let next = ask; next && isCurrent();) {
    try {
      await follow(next(isCurrent), isCurrent);
      next = null;
    } catch (error) {
      // A repeated move is stale if only the answer to it was lost.
      if (isCurrent() && !(error.isStale && error.wasRepeated)) notify(error.message, true);
      next = (next !== askState || error.isStale) && askState;
    }
  }
  if (isCurrent()) [errand, document.body.ariaBusy] = [null, false];
  resolve();
}

// The second click of a double click lands on whatever has come to stand there, so it counts
// only where it repeats the first.
async function play(move, event) {
  const isRepeat = move === lastMove && REPEATABLE.includes(verbOf(move));
  if (event.currentTarget.ariaDisabled === "true" || (!isRepeat && (errand || event.detail > 1))) return;
  const turn = turnOf(state);
  while (errand) await errand;
  if (isRepeat && !(isLegal(move) && turn === turnOf(state))) return;
  lastMove = move;
  notify("");
  await run((isCurrent) => sendMove(move, isCurrent));
}

async function declineIfDue() {
  while (errand) await errand;
  if (state && mustDecline()) await run((isCurrent) => sendMove("decline", isCurrent));
}

// For requests that leave the game as it is, and so may be made at any time.
async function aside(work) {
  if (byId("notice").matches(".error")) notify("");
  try {
    if (state) await work();
  } catch (error) {
    if (error.isStale && !errand) await run(askState);
    notify(error.message, true);
  }
}

async function hint() {
  const asked = state;
  const { move } = await saying(() => notify("The champion is thinking…"), send("hint"));
  if (state === asked && !errand) showHint(state, move, play);
}

function type(words) {
  byId("words").value = words;
  keep("words", gameOf(state), words);
}

// Only the log is drawn anew, so that a half-made offer stays.
async function say() {
  const text = byId("words").value;
  type("");
  try {
    const answer = await send("say", { text });
    if (gameOf(answer) === gameOf(state)) showLog(answer.log, answer.log.length);
  } catch (error) {
    type(byId("words").value || text);
    throw error;
  }
}

async function save() {
  const { path, fault, record } = await send("save");
  notify(fault ? `${fault}. The game is still here. ` : `Saved as ${path}. `, Boolean(fault));
  if (record) {
    const href = URL.createObjectURL(new Blob([record], { type: "text/plain" }));
    byId("notice").append(html("a", { href, download: path.split(/[\\/]/).pop() }, "Download a copy"));
  }
}

// If the server refuses, the dialog stays open with the reason, and the old game goes on.
async function startNewGame(isCurrent) {
  notify("");
  try {
    const answer = await request("api/new", chosenGame(state));
    byId("setup").close();
    return answer;
  } catch (error) {
    showRefusal(error.message);
    return askState(isCurrent);
  }
}

remember("pace", "value");
remember("auto-decline", "checked");
remember("numbers", "checked");
byId("auto-decline").addEventListener("change", declineIfDue);
byId("words").oninput = ({ target }) => keep("words", gameOf(state), target.value);
byId("controls").onpointerdown = ({ target }) => {
  if (!target.matches("button:enabled")) return;
  const click = new Promise((resolve) => document.addEventListener("click", resolve, { once: true }));
  press = Promise.race([click, pause(LONGEST_PRESS)]);
};
byId("hint").onclick = () => aside(hint);
byId("save").onclick = () => aside(save);
byId("talk").onsubmit = (event) => {
  event.preventDefault();
  aside(say);
};
byId("new-game").onclick = () => state && askForNewGame(state);
byId("keep-game").onclick = () => byId("setup").close();
byId("setup-form").onsubmit = (event) => {
  event.preventDefault();
  run(startNewGame);
};
document.addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
run(askState);
