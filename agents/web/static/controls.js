// The buttons for the person's legal moves. `play(move, event)` sends one.
// Within a phase, each control keeps its place: one that cannot be used is greyed, not removed.

import { RESOURCES, describe, hasDeck, html, plural, termsOf, verbOf } from "./common.js";
import { keep, kept, turnOf } from "./kept.js";

const PRIMARY = ["roll", "end", "accept", "trade"];
const STANDING_MOVES = { roll: ["roll"], main: ["end", "buy"], answer: ["accept", "decline"], choose: ["withdraw"] };

export function moveButtons(state, play) {
  const moves = state.moves.map(({ move }) => move);
  const withVerb = (...verbs) => moves.filter((move) => verbs.includes(verbOf(move)));
  const button = (move, label = describe(move, state), style = PRIMARY.includes(verbOf(move)) && "primary") =>
    html("button", {
      "data-move": move, class: style, disabled: !moves.includes(move),
      click: (event) => play(move, event),
    }, label);
  const row = (buttons) => buttons.length > 0 && html("div", { class: "row" }, buttons);
  const list = (verb, label, wording) => picker(state, verb, label, wording, play);
  return [
    state.phase === "answer" && terms(state.offer[0]),
    ...(state.phase === "choose" ? answers(state, moves, button) : []),
    state.phase === "discard" && html("div", { class: "resources" }, RESOURCES.map((name) => button(`discard ${name}`, name, name))),
    row((STANDING_MOVES[state.phase] ?? []).filter((move) => move !== "buy" || hasDeck(state)).map((move) => button(move))),
    row(withVerb("steal").map((move) => button(move, `${describe(move, state)} (${plural(state.players[move.at(-1)].hand_size, "card")})`))),
    list("bank", "Trade with the bank", ([give, get]) => `${state.rates[give]} ${give} for 1 ${get}`),
    row(withVerb("knight", "road-building").map((move) => button(move))),
    list("plenty", "Play year of plenty", (cards) => cards.join(" and ")),
    list("monopoly", "Play monopoly", ([resource]) => resource),
  ].filter(Boolean);
}

// A list and its button. The choice lasts the turn: a bank trade's, even once it cannot be paid.
function picker(state, verb, label, wording, play) {
  const legal = state.moves.map(({ move }) => move).filter((move) => verbOf(move) === verb);
  const picked = kept(verb, turnOf(state));
  const choices = verb === "bank" && state.phase === "main" && picked && !legal.includes(picked) ? [picked, ...legal] : legal;
  if (!choices.length) return null;
  const choose = () => {
    keep(verb, turnOf(state), select.value);
    send.disabled = !legal.includes(select.value);
  };
  const select = html("select", { id: verb, "aria-label": label, change: choose },
    choices.map((move) => html("option", { value: move, selected: move === picked }, wording(move.split(" ").slice(1)))));
  const send = html("button", {
    id: `do-${verb}`, disabled: !legal.includes(select.value),
    click: (event) => { choose(); play(select.value, event); },
  }, label);
  return html("div", { class: "picker" }, select, send);
}

function terms(offer) {
  const cards = (bundle) => html("span", { class: "chips" },
    bundle.split(" + ").map((part) => html("span", { class: `chip ${part.split(" ")[1]}` }, part)));
  const [gets, gives] = termsOf(offer).map(cards);
  return html("div", { class: "terms" }, "You get", gets, "You give", gives);
}

function answers(state, moves, button) {
  return state.offer.slice(1).map((said, index) => {
    const move = `trade ${index + 1}`;
    const words = { accept: "accepts", decline: "declines" }[said] ?? `gives ${termsOf(said).join(" for your ")}`;
    const deal = moves.includes(move) ? button(move, "Trade") : said !== "decline" && html("span", { class: "detail" }, "you cannot pay");
    return html("div", { class: "spread" }, html("span", {}, `${state.players[index + 1].name} ${words}`), deal);
  });
}
