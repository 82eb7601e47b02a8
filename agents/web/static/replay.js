// Steps through a record. The step is kept in the address, so that a reload stays in place.

import { makeChart, percent } from "./chart.js";
import {
  badge, byId, capitalised, describe, html, isYou, logEntry, middleOf, notify, placeMark, remember, revealBoard,
  showBoard, showPlayers, svg, unbroken, verbOf, winnersOf,
} from "./common.js";
import { awaitFindings, showFindings } from "./findings.js";
import { insist } from "./requests.js";

const SETTLING_TIME = 150; // browsers ignore or refuse an address that changes many times a second
const fail = (error) => notify(error.message, true);

const overview = await insist("api/overview").catch(fail);
const lastStep = overview.log.length;
const chart = overview.chances && makeChart(overview.chances, goTo);
const entries = overview.log.map(logEntry);
let step = 0;
let logFollows = true;
let isLoading = false;
let isDrawn = false;
let addressTimer;

// Along the hexes' borders, which keeps it off their names and numbers.
function oddsMarker(option, played) {
  const [[x, y], text] = [middleOf(option), percent(option.probability)];
  const drop = { robber: 51, city: 17, settlement: 17 }[verbOf(option.move)] ?? 0;
  const width = 8 + 7.5 * text.length;
  return svg("g", { class: `odds ${option.move === played ? "played" : ""}`, transform: `translate(${x} ${y + drop})` },
    svg("rect", { x: -width / 2, y: -7.5, width, height: 15, rx: 7.5 }), svg("text", { y: 4 }, text));
}

function offerLines({ offer, active, players }) {
  return offer.map((_, steps) => (active + steps) % players.length)
    .map((seat) => html("p", {}, badge(seat), ` ${players[seat].name} ${players[seat].stance}`));
}

function optionRow(option, frame) {
  const { move, probability, win_chance: chance } = option;
  const light = (isOn) => () => document.querySelector(`.place[data-move="${move}"]`)?.classList.toggle("lit", isOn);
  return html("tr", { class: move === frame.played && "played", pointerenter: light(true), pointerleave: light(false) },
    html("td", {}, unbroken(describe(move, frame)), move === frame.played && " (played)"),
    html("td", {}, percent(probability)),
    chart && html("td", {}, chance === null ? "" : percent(chance, 1)));
}

function showStep(frame, index) {
  const onBoard = frame.options.filter(({ points }) => points.length).reverse();
  showBoard(frame, [
    ...onBoard.map((option) => placeMark(option, { class: `place ${option.move === frame.played ? "played" : ""}`, "data-move": option.move })),
    ...onBoard.map((option) => oddsMarker(option, frame.played)),
  ]);
  showPlayers(frame, true);
  const isOver = frame.winner !== null;
  const mover = frame.players[frame.actor]?.name;
  byId("prompt").textContent = isOver ? `${winnersOf(frame)} won` : isYou(mover) ? "Your move" : `${mover} to move`;
  byId("offer").replaceChildren(...offerLines(frame), ...(frame.lifted_limit ? [frame.lifted_limit] : []));
  byId("options").replaceChildren(...frame.options.map((option) => optionRow(option, frame)));
  byId("choices").hidden = isOver;
  byId("counter").textContent = `Move ${index} of ${lastStep}`;
}

function markInLog() {
  const log = byId("log");
  log.querySelector(".current")?.classList.remove("current");
  entries[step]?.classList.add("current");
  if (logFollows) log.scrollTop = entries[step] ? entries[step].offsetTop - log.clientHeight / 2 : log.scrollHeight;
}

// Shows the game after this many moves, with the decision that comes next.
function goTo(wanted, movesLog = true) {
  step = Math.min(Math.max(Math.round(wanted) || 0, 0), lastStep);
  [logFollows, isDrawn] = [movesLog, false];
  byId("scrub").value = step;
  chart?.showStep(step);
  markInLog();
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => history.replaceState(null, "", `#${step}`), SETTLING_TIME);
  if (!isLoading) catchUp();
}

// One request at a time, and every answer is drawn: the board keeps moving under a held key.
async function catchUp() {
  isLoading = true;
  try {
    while (!isDrawn) {
      const index = step;
      isDrawn = true;
      showStep(await insist(`api/step/${index}`), index);
      markInLog(); // the players' panels may have changed the log's height
    }
  } catch (error) {
    fail(error);
  }
  isLoading = false;
}

function fillLog() {
  const talk = Object.groupBy(overview.talk, ({ move }) => move);
  const above = (index) => [
    ...(overview.notes[index] ? [html("li", { class: "note" }, overview.notes[index])] : []),
    ...(talk[index] ?? []).map(logEntry),
  ];
  entries.forEach((entry, index) => {
    entry.classList.add("link");
    entry.onclick = () => {
      goTo(index, false);
      revealBoard();
    };
  });
  byId("log").append(...entries.flatMap((entry, index) => [...above(index), entry]), ...above(lastStep));
}

async function addFindings() {
  const seats = await awaitFindings();
  if (seats.length) showFindings(overview, seats, goTo, chart.markMistakes);
  else byId("review").hidden = true;
  goTo(step, false);
}

const jumps = [
  ["first", "Home", () => 0],
  ["back", "ArrowLeft", () => step - 1],
  ["next", "ArrowRight", () => step + 1],
  ["last", "End", () => lastStep],
];
for (const [id, key, target] of jumps) {
  byId(id).onclick = () => goTo(target());
  document.addEventListener("keydown", (event) => {
    if (event.key !== key || event.altKey) return;
    event.preventDefault();
    goTo(target());
  });
}
remember("numbers", "checked");
byId("title").textContent = overview.title;
byId("judge").textContent = `judged by ${overview.agent}`;
byId("judge").title = overview.full_agent;
byId("scrub").max = lastStep;
byId("scrub").oninput = (event) => goTo(Number(event.target.value));
for (const part of document.querySelectorAll(".needs-chances")) part.hidden = !chart;
byId("advice").textContent = chart || !lastStep ? "" : `${overview.agent} does not estimate chances of winning, so only its preferences are shown.`;
fillLog();
window.onhashchange = () => goTo(Number(location.hash.slice(1)));
window.onhashchange();
if (chart) addFindings().catch((error) => byId("findings").replaceChildren(capitalised(error.message)));
