// Steps through a record. The step is kept in the address, so that a reload stays in place.

import {
  badge, byId, describe, html, logEntry, notify, request, showBoard, showPlayers, svg,
} from "./common.js";

const CHART = { left: 28, right: 336, top: 6, bottom: 144 };
const percent = (share) => `${Math.round(100 * share)}%`;
const overview = await request("/api/overview").catch((error) => notify(error.message, true));
const lastStep = overview.log.length;
const chartX = (index) => CHART.left + ((CHART.right - CHART.left) * index) / Math.max(lastStep, 1);
const chartY = (chance) => CHART.bottom - (CHART.bottom - CHART.top) * chance;
const cursor = svg("line", { class: "cursor", y1: CHART.top, y2: CHART.bottom });
let step = 0;

function drawChart() {
  const grid = [0, 0.25, 0.5, 0.75, 1].flatMap((chance) => [
    svg("line", { class: "grid", x1: CHART.left, x2: CHART.right, y1: chartY(chance), y2: chartY(chance) }),
    svg("text", { x: CHART.left - 3, y: chartY(chance) + 3, "text-anchor": "end" }, percent(chance)),
  ]);
  const lines = overview.chances[0].map((_, seat) => svg("polyline", {
    class: `seat-${seat}`,
    points: overview.chances.map((chances, index) => `${chartX(index)},${chartY(chances[seat])}`).join(" "),
  }));
  byId("chart").append(...grid, ...lines, cursor);
}

function oddsMarker({ move, points, probability }, played) {
  const [x, y] = [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
  const drop = { robber: 38, city: 24 }[move.split(" ")[0]] ?? 0; // clear of what stands there
  return svg("g", { class: `odds ${move === played ? "played" : ""}`, transform: `translate(${x} ${y + drop})`, opacity: 0.7 + 0.3 * probability },
    svg("rect", { x: -20, y: -11, width: 40, height: 22, rx: 11 }), svg("text", { y: 5 }, percent(probability)));
}

function showStep(frame) {
  const onBoard = frame.options.filter(({ points }) => points.length).reverse();
  showBoard(frame, onBoard.map((option) => oddsMarker(option, frame.played)));
  showPlayers(frame, true);
  const isOver = frame.winner !== null;
  byId("prompt").textContent = `${frame.players[frame.winner ?? frame.actor].name} ${isOver ? "won" : "to move"}`;
  byId("advice").textContent = isOver ? "" :
    `${frame.played ? `Played next: ${describe(frame.played, frame).toLowerCase()}. ` : ""}What ${overview.agent} would do:`;
  byId("options").replaceChildren(...frame.options.slice(0, 10).flatMap(({ move, probability }) => [
    html("span", { class: move === frame.played && "played" }, describe(move, frame)),
    html("progress", { value: probability }),
    html("span", {}, percent(probability)),
  ]));
  byId("legend").replaceChildren(...overview.chances[step].map((chance, seat) => html("span", {}, badge(seat), " ",
    svg("svg", { width: 18, height: 8 }, svg("path", { class: `seat-${seat}`, d: "M0 4h18", "stroke-width": 2 })), ` ${percent(chance)}`)));
  byId("counter").textContent = `Move ${step} of ${lastStep}`;
  history.replaceState(null, "", `#${step}`);
}

async function goTo(wanted) {
  const index = (step = Math.min(Math.max(Math.round(wanted) || 0, 0), lastStep));
  byId("scrub").value = index;
  for (const end of ["x1", "x2"]) cursor.setAttribute(end, chartX(index));
  const log = byId("log");
  log.querySelector(".current")?.classList.remove("current");
  const entry = log.children[index - 1];
  entry?.classList.add("current");
  log.scrollTop = entry ? entry.offsetTop - log.clientHeight / 2 : 0;
  try {
    const frame = await request(`/api/step/${index}`);
    if (index === step) showStep(frame);
  } catch (error) {
    notify(error.message, true);
  }
}

byId("title").textContent = overview.title;
byId("scrub").max = lastStep;
byId("scrub").oninput = (event) => goTo(Number(event.target.value));
overview.log.forEach((entry, index) => {
  const item = logEntry(entry);
  item.classList.add("link");
  item.onclick = () => goTo(index + 1);
  byId("log").append(item);
});
byId("chart").onpointerdown = byId("chart").onpointermove = (event) => {
  const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(byId("chart").getScreenCTM().inverse());
  if (event.buttons) goTo(((x - CHART.left) / (CHART.right - CHART.left)) * lastStep);
};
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
drawChart();
goTo(Number(location.hash.slice(1)));
