// What both pages draw. Text from files or the server only ever becomes text nodes.

export const RESOURCES = ["brick", "lumber", "wool", "grain", "ore"];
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

export async function request(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  let response;
  try {
    response = await fetch(path, body ? { ...post, body: JSON.stringify(body) } : {});
  } catch {
    throw new Error("The server does not answer. Is katan still running in the terminal?");
  }
  const answer = await response.json().catch(() => ({ error: "The server failed: see its terminal." }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

export function notify(text, isError = false) {
  const notice = byId("notice");
  notice.textContent = text && text[0].toUpperCase() + text.slice(1);
  notice.hidden = !text;
  notice.classList.toggle("error", isError);
}

export const badge = (seat) => html("span", { class: `badge seat-${seat}` }, String(seat));
export const cardName = (card) => card.replace("plenty", "year of plenty").replaceAll("-", " ");
export const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function chips(counts) {
  return Object.entries(counts).map(([name, count]) =>
    html("span", { class: `chip ${name}` }, `${count} ${cardName(name)}`));
}

export function showBoard(frame, overlays) {
  const drawing = new DOMParser().parseFromString(frame.board, "image/svg+xml").documentElement;
  drawing.append(...overlays);
  byId("board").replaceChildren(drawing);
}

export function showPlayers(frame, withHands) {
  const panels = frame.players.map((player, seat) => {
    const feat = (text, award, title) =>
      html("span", { class: frame[award] === seat && "award" }, frame[award] === seat ? `${title} (${text})` : text);
    const holdings = withHands
      ? html("div", { class: "chips" }, chips(player.hand), chips(player.cards), !player.hand_size && !player.card_count && "no cards")
      : html("div", {}, `${plural(player.hand_size, "resource")} · ${plural(player.card_count, "development card")}`);
    return html("div", { class: `box player ${seat === (frame.winner ?? frame.actor) ? "acting" : ""}` },
      html("div", { class: "spread" }, badge(seat), html("span", { class: "name" }, frame.titles?.[seat] ?? player.name),
        html("b", {}, plural(player.points, "point"))),
      holdings,
      html("div", { class: "detail" },
        feat(frame.longest_road === seat ? player.road_length : `road of ${player.road_length}`, "longest_road", "Longest road"), " · ",
        feat(frame.largest_army === seat ? player.knights : plural(player.knights, "knight"), "largest_army", "Largest army")));
  });
  byId("players").replaceChildren(...panels);
}

export function logEntry(entry) {
  return html("li", { "data-verb": entry.verb }, badge(entry.seat),
    html("span", {}, entry.text, entry.comment ? html("em", {}, entry.comment) : null));
}

// A move in plain words, as something still to be done.
export function describe(move, frame) {
  const [verb, ...words] = move.split(" ");
  const rest = words.join(" ");
  const name = () => frame.players[Number(rest)].name;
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
    robber: () => `Move the robber to ${frame.hexes[Number(rest)]}`,
    steal: () => `Rob ${name()}`,
    bank: () => `Give the bank ${words[0]} for ${words[1]}`,
    counter: () => `Counter with ${rest}`,
    trade: () => `Trade with ${name()}`,
  };
  return wordings[verb]?.() ?? move[0].toUpperCase() + move.slice(1);
}
