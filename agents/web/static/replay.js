// Steps through a record. The step is kept in the address, so that a reload stays in place.

import { makeChart, percent } from "./chart.js";
import {
  byId, describe, html, logEntry, notify, placeMark, remember, request, showBoard, showPlayers, svg, verbOf,
} from "./common.js";
import { awaitFindings, showFindings } from "./findings.js";

const fail = (error) => notify(error.message, true);

const overview = await request("api/overview").catch(fail);
const lastStep = overview.log.length;
const chart = overview.chances && makeChart(overview.chances, goTo);
const entries = overview.log.map(logEntry);
let step = 0;

function oddsMarker({ move, points, probability }, played) {
  const [x, y] = [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
  const drop = { robber: 42, city: 30 }[verbOf(move)] ?? 24; // clear of the place itself
  return svg("g", { class: `odds ${move === played ? "played" : ""}`, transform: `translate(${x} ${y + drop})` },
    svg("rect", { x: -19, y: -9, width: 38, height: 18, rx: 9 }), svg("text", { y: 4 }, percent(probability)));
}

function optionRow(option, frame) {
  const { move, probability, win_chance: chance } = option;
  const light = (isOn) => () => document.querySelector(`.place[data-move="${move}"]`)?.classList.toggle("lit", isOn);
  return html("tr", { class: move === frame.played && "played", pointerenter: light(true), pointerleave: light(false) },
    html("td", {}, describe(move, frame), move === frame.played && " (played)"),
    html("td", {}, percent(probability)),
    chart && html("td", {}, chance === null ? "" : percent(chance, 1)));
}

function showStep(frame) {
  const onBoard = frame.options.filter(({ points }) => points.length).reverse();
  showBoard(frame, [
    ...onBoard.map((option) => placeMark(option, { class: `place ${option.move === frame.played ? "played" : ""}`, "data-move": option.move })),
    ...onBoard.map((option) => oddsMarker(option, frame.played)),
  ]);
  showPlayers(frame, true);
  const isOver = frame.winner !== null;
  byId("prompt").textContent = `${frame.players[frame.winner ?? frame.actor].name} ${isOver ? "won" : "to move"}`;
  byId("options").replaceChildren(...frame.options.map((option) => optionRow(option, frame)));
  byId("choices").hidden = isOver;
  byId("counter").textContent = `Move ${step} of ${lastStep}`;
  history.replaceState(null, "", `#${step}`);
}

function markInLog(follows) {
  const log = byId("log");
  log.querySelector(".current")?.classList.remove("current");
  entries[step]?.classList.add("current");
  if (follows) log.scrollTop = entries[step] ? entries[step].offsetTop - log.clientHeight / 2 : log.scrollHeight;
}

// Shows the game after this many moves, with the decision that comes next.
async function goTo(wanted, logFollows = true) {
  const index = (step = Math.min(Math.max(Math.round(wanted) || 0, 0), lastStep));
  byId("scrub").value = index;
  chart?.showStep(index);
  markInLog(logFollows);
  try {
    const frame = await request(`api/step/${index}`);
    if (index === step) showStep(frame);
    markInLog(logFollows && index === step); // the players' panels may have changed the log's height
  } catch (error) {
    fail(error);
  }
}

function fillLog() {
  const talk = Object.groupBy(overview.talk, ({ move }) => move);
  const above = (index) => [
    ...(overview.notes[index] ? [html("li", { class: "note" }, overview.notes[index])] : []),
    ...(talk[index] ?? []).map(logEntry),
  ];
  entries.forEach((entry, index) => {
    entry.classList.add("link");
    entry.onclick = () => goTo(index, false);
  });
  byId("log").append(...entries.flatMap((entry, index) => [...above(index), entry]), ...above(lastStep));
}

async function addFindings() {
  const seats = await awaitFindings();
  if (seats.length) showFindings(overview, seats, goTo, chart.markMistakes);
  else byId("review").hidden = true;
  await goTo(step, false);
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
byId("agent").title = `How likely ${overview.agent} is to choose the move`;
byId("scrub").max = lastStep;
byId("scrub").oninput = (event) => goTo(Number(event.target.value));
for (const part of document.querySelectorAll(".needs-chances")) part.hidden = !chart;
byId("advice").textContent = chart || !lastStep ? "" : `${overview.agent} does not estimate chances of winning, so only its preferences are shown.`;
fillLog();
goTo(Number(location.hash.slice(1)));
if (chart) addFindings().catch(fail);
