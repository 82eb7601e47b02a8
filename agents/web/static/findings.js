// The costliest moves and the luck of each seat, which the server works out while the page is open.

import { badge, byId, describe, html, lowered, pause, revealBoard, unbroken } from "./common.js";
import { keep, kept } from "./kept.js";
import { insist } from "./requests.js";

const signed = (share) => `${share < 0 ? "−" : "+"}${Math.abs(100 * share).toFixed(1)}`;

// Resolves to the seats' findings, and meanwhile shows the progress.
export async function awaitFindings() {
  for (;;) {
    const { done, seats, failure } = await insist("api/analysis");
    if (failure) throw new Error(failure);
    if (seats) return seats;
    byId("progress").value = done;
    await pause(400);
  }
}

export function showFindings(overview, seats, goTo, onSeat) {
  const table = { hexes: overview.hexes, players: overview.names.map((name) => ({ name })) };
  const link = (index, figure, text) =>
    html("button", { class: "finding", click: () => { goTo(index); revealBoard(); } },
      html("span", {}, figure), html("span", {}, text), html("span", { class: "detail" }, `move ${index}`));
  const mistake = ({ index, cost, margin, played, better }) => link(index,
    [html("b", {}, signed(-cost)), html("span", { class: "detail" }, ` ±${(100 * margin).toFixed(1)}`)],
    [...unbroken(describe(played, table)), html("div", { class: "detail" }, unbroken(` Better: ${lowered(describe(better, table))}`))]);
  const swing = ({ index, luck }) => link(index, html("b", {}, signed(luck)), unbroken(overview.log[index].text.split("\n")[0]));
  const tabs = seats.map((found) => html("button", { click: () => choose(found) }, badge(found.seat), ` ${overview.names[found.seat]}`));

  function choose(found) {
    keep("tab", location.pathname, found.seat);
    tabs.forEach((tab, seat) => { tab.ariaPressed = seat === found.seat; });
    const luck = Object.entries(found.luck).flatMap(([kind, total]) => [", ", html("span", {}, `${kind} ${signed(total)}`)]);
    byId("luck").replaceChildren(html("b", {}, "Luck"), " in points of win chance: ", ...luck.slice(1));
    byId("findings").replaceChildren(
      html("h3", {}, "Costliest moves, with 95% margins"),
      html("div", { id: "mistakes" }, found.mistakes.map(mistake),
        !found.mistakes.length && html("p", {}, "No move was clearly a mistake.")),
      html("h3", {}, "Largest strokes of luck"),
      html("div", { id: "swings" }, found.swings.map(swing)));
    onSeat(found);
  }

  byId("tabs").replaceChildren(...tabs);
  // Whoever opens a finished game wants to know where it was lost.
  const losers = seats.filter(({ seat }) => !overview.winners.includes(seat));
  const worst = (found) => found.mistakes[0]?.cost ?? 0;
  choose(seats[kept("tab", location.pathname)] ?? losers.reduce((one, other) => (worst(other) > worst(one) ? other : one)));
}
