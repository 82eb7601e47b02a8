// The costliest moves and the luck of each seat, which the server works out while the page is open.

import { badge, byId, describe, html, lowered, pause, revealBoard } from "./common.js";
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
    [describe(played, table), html("span", { class: "detail" }, ` Better: ${lowered(describe(better, table))}`)]);
  const swing = ({ index, luck }) => link(index, html("b", {}, signed(luck)), overview.log[index].text.split("\n")[0]);
  const tabs = seats.map((found) => html("button", { title: overview.names[found.seat], click: () => choose(found) }, badge(found.seat)));

  function choose(found) {
    tabs.forEach((tab, seat) => { tab.ariaPressed = seat === found.seat; });
    const luck = Object.entries(found.luck).map(([kind, total]) => `${kind} ${signed(total)}`).join(", ");
    byId("findings").replaceChildren(
      html("p", { class: "detail" }, `${overview.names[found.seat]}, in points of win chance, with 95% margins:`),
      html("div", { id: "mistakes" }, found.mistakes.map(mistake),
        !found.mistakes.length && "No move was clearly a mistake."),
      html("h3", {}, `Luck: ${luck}`),
      html("div", { id: "swings" }, found.swings.map(swing)));
    onSeat(found);
  }

  byId("tabs").replaceChildren(...tabs);
  const worst = (found) => found.mistakes[0]?.cost ?? 0;
  choose(seats.reduce((one, other) => (worst(other) > worst(one) ? other : one)));
}
