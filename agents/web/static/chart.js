// Every seat's chance of winning over a game.

import { badge, byId, html, revealBoard, svg } from "./common.js";

const AREA = { left: 28, right: 336, top: 6, bottom: 114 };
export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;

export function makeChart(chances, goTo) {
  const chart = byId("chart");
  const steps = Math.max(chances.length - 1, 1);
  const x = (index) => AREA.left + ((AREA.right - AREA.left) * index) / steps;
  const y = (chance) => AREA.bottom - (AREA.bottom - AREA.top) * chance;
  const cursor = svg("line", { class: "cursor", y1: AREA.top, y2: AREA.bottom });
  const marks = svg("g");
  const grid = [0, 0.25, 0.5, 0.75, 1].flatMap((chance) => [
    svg("line", { class: "grid", x1: AREA.left, x2: AREA.right, y1: y(chance), y2: y(chance) }),
    svg("text", { x: AREA.left - 3, y: y(chance) + 3, "text-anchor": "end" }, percent(chance)),
  ]);
  const lines = chances[0].map((_, seat) => svg("polyline", {
    class: `seat-${seat}`, points: chances.map((row, index) => `${x(index)},${y(row[seat])}`).join(" "),
  }));
  chart.append(...grid, ...lines, marks, cursor);
  chart.onpointerdown = chart.onpointermove = (event) => {
    if (event.type === "pointerdown") chart.setPointerCapture(event.pointerId);
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(chart.getScreenCTM().inverse());
    if (event.buttons) goTo(((point.x - AREA.left) / (AREA.right - AREA.left)) * steps);
  };
  chart.onpointerup = revealBoard;
  return {
    showStep(index) {
      for (const end of ["x1", "x2"]) cursor.setAttribute(end, x(index));
      byId("legend").replaceChildren(...chances[index].map((chance, seat) => html("span", {}, badge(seat), " ",
        svg("svg", { width: 18, height: 8 }, svg("path", { class: `seat-${seat}`, d: "M0 4h18", "stroke-width": 2 })),
        ` ${percent(chance)}`)));
    },
    markMistakes({ seat, mistakes }) {
      marks.replaceChildren(...mistakes.map(({ index }) => svg("circle", { cx: x(index), cy: y(chances[index][seat]), r: 2.5 })));
    },
  };
}
