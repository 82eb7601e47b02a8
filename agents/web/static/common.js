// What both pages draw. Text from files or the server only ever becomes text nodes.

export const RESOURCES = ["brick", "lumber", "wool", "grain", "ore"];
const HOUSE_RULES = "House rules";
const USUAL_HAND_LIMIT = 7;
export const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(key, value);
    else if (value !== false && value != null) node.setAttribute(key, value === true ? "" : value);
  }
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const lowered = (text) => text.charAt(0).toLowerCase() + text.slice(1);
export const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

// Header settings outlast a reload.
export function remember(id, property) {
  const control = byId(id);
  control[property] = JSON.parse(localStorage.getItem(id)) ?? control[property];
  control.addEventListener("change", () => localStorage.setItem(id, JSON.stringify(control[property])));
}

export function notify(text, isError = false) {
  const notice = byId("notice");
  notice.textContent = capitalised(text);
  notice.hidden = !text;
  notice.classList.toggle("error", isError);
}

export const badge = (seat) => html("span", { class: `badge seat-${seat}` }, String(seat));
export const verbOf = (move) => move.split(" ")[0];
export const termsOf = (said) => said.slice(said.indexOf(" ") + 1).split(" for ");
export const isYou = (name) => name.toLowerCase() === "you";
export const hasDeck = (frame) => Object.values(frame.whole_deck).some(Boolean);
export const partnerOf = (frame, seat) => (frame.partners ? (seat + 2) % 4 : null);
export const winnersOf = ({ winners, players }) =>
  winners.map((seat) => players[seat].name).sort((one, other) => isYou(other) - isYou(one)).join(" and ");
export const cardName = (card) => card.replace("plenty", "year of plenty").replaceAll("-", " ");
export const plural = (count, one, many = `${one}s`) => `${count} ${count === 1 ? one : many}`;

export function chips(counts) {
  return Object.entries(counts).map(([name, count]) =>
    html("span", { class: `chip ${name}` }, RESOURCES.includes(name) ? `${count} ${name}` : plural(count, `${cardName(name)} card`)));
}

const parsed = (drawing) => new DOMParser().parseFromString(drawing, "image/svg+xml").documentElement;

export function showBoard(frame, overlays) {
  const drawing = parsed(frame.board);
  drawing.setAttribute("viewBox", frame.extent.join(" "));
  drawing.append(...overlays, svg("g", { class: "numbers" }, [...parsed(frame.numbers).children]));
  byId("board").replaceChildren(drawing);
  showHouse(frame);
}

// Beside the board, where the words stay large enough to read.
function showHouse({ house_lines: lines, house_rules: rules, hand_limit: limit, no_robber: isLimitless }) {
  const names = lines.find((line) => line.startsWith(HOUSE_RULES));
  const rest = lines.filter((line) => line !== names);
  if (limit !== USUAL_HAND_LIMIT && !isLimitless) rest.unshift(`Hand limit: ${plural(limit, "card")}`);
  byId("house").hidden = !names && !rest.length;
  byId("house-names").parentElement.hidden = !rules.length;
  byId("house-names").textContent = names ?? HOUSE_RULES;
  byId("house-rules").textContent = rules.join("\n");
  byId("house-state").replaceChildren(...rest.map((line) =>
    html("p", {}, line.split(/(?<=,) /).flatMap((part) => [html("span", {}, part), " "]))));
}

// In a narrow window, the board may be far from the control that changed it.
export function revealBoard() {
  const { top, bottom } = byId("board").getBoundingClientRect();
  if (top < 0 || bottom > innerHeight) byId("board").scrollIntoView({ block: "center" });
}

export const middleOf = ({ points }) => [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);

// A shape over the corner, edge or hex that a move concerns.
export function placeMark({ move, points: [[x, y], end] }, attributes, ...children) {
  if (end) {
    const angle = (Math.atan2(end[1] - y, end[0] - x) * 180) / Math.PI;
    const transform = `translate(${(x + end[0]) / 2} ${(y + end[1]) / 2}) rotate(${angle})`;
    return svg("rect", { ...attributes, x: -17, y: -7, width: 34, height: 14, rx: 7, transform }, ...children);
  }
  const ring = { city: 24, robber: 42 }[verbOf(move)];
  return svg("circle", { ...attributes, "data-ring": Boolean(ring), cx: x, cy: y, r: ring ?? 11 }, ...children);
}

export function pointSources(frame, seat) {
  const { settlements, cities, cards } = frame.players[seat];
  const hidden = cards["victory-point"] ?? 0;
  const sources = [
    [settlements.length, plural(settlements.length, "settlement")],
    [2 * cities.length, plural(cities.length, "city", "cities")],
    [2 * (frame.longest_road === seat), "the longest road"],
    [2 * (frame.largest_army === seat), "the largest army"],
    [hidden, plural(hidden, "victory point card")],
  ];
  return sources.filter(([points]) => points).map(([points, source]) => `${points} for ${source}`).join(", ");
}

export function showPlayers(frame, withHands) {
  const panels = frame.players.map((player, seat) => {
    const feat = (award, title, size, text) =>
      html("span", { class: frame[award] === seat && "award" }, frame[award] === seat ? `${title} (${size})` : text);
    const partner = frame.players[partnerOf(frame, seat)]?.name;
    const details = [
      !frame.no_longest_road && feat("longest_road", "Longest road", player.road_length, `road of ${player.road_length}`),
      feat("largest_army", "Largest army", player.knights, `${plural(player.knights, "knight")} played`),
      partner && html("b", { class: "partner" }, isYou(partner) ? "your partner" : `partner of ${partner}`),
    ].filter(Boolean);
    const hasWon = frame.winners.includes(seat);
    const holdings = withHands
      ? html("div", { class: "chips" }, chips(player.hand), chips(player.cards), !player.hand_size && !player.card_count && "no cards")
      : html("div", {}, `${plural(player.hand_size, "resource")} · ${plural(player.card_count, "development card")}`);
    return html("div", { class: `box player ${hasWon || seat === frame.actor ? "acting" : ""}` },
      html("div", { class: "spread" }, badge(seat),
        html("span", { class: "name", title: frame.full_names[seat] }, frame.titles[seat]),
        hasWon && html("b", { class: "won" }, "won"),
        html("b", {}, plural(player.points, "point"))),
      frame.winner !== null && html("div", { class: "sources" }, pointSources(frame, seat)),
      holdings,
      html("div", { class: "detail" }, details.flatMap((detail) => [" · ", detail]).slice(1)));
  });
  byId("players").replaceChildren(...panels);
}

// A line may not end in the middle of a road's name, such as 18-24.
export const unbroken = (text) => text.split(/(\d+-\d+)/).map((part, index) => (index % 2 ? html("span", { class: "whole" }, part) : part));

export function logEntry(entry) {
  return html("li", { "data-verb": entry.verb }, badge(entry.seat),
    html("span", {}, unbroken(entry.text), entry.words ? html("q", { dir: "auto" }, entry.words) : null, entry.comment ? html("em", {}, entry.comment) : null));
}

// A move in plain words, as something still to be done.
export function describe(move, { players, hexes }) {
  const [verb, ...words] = move.split(" ");
  const rest = words.join(" ");
  const name = () => players[Number(rest)].name.replace(/^You$/, "you");
  const wordings = {
    settlement: () => `Settle on corner ${rest}`,
    city: () => `Build a city on ${rest}`,
    road: () => `Build road ${rest}`,
    roll: () => "Roll the dice",
    end: () => "End turn",
    buy: () => "Buy a development card",
    knight: () => "Play knight",
    "road-building": () => "Play road building",
    plenty: () => `Play year of plenty for ${words.join(" and ")}`,
    monopoly: () => `Play monopoly on ${rest}`,
    robber: () => `Move the robber to hex ${rest} (${hexes[Number(rest)]})`,
    steal: () => `Rob ${name()}`,
    bank: () => `Give the bank ${words[0]} for ${words[1]}`,
    counter: () => `Counter with ${rest}`,
    trade: () => `Trade with ${name()}`,
    withdraw: () => "Withdraw the offer",
  };
  return wordings[verb]?.() ?? capitalised(move);
}
