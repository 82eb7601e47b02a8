// The buttons and board targets for the person's legal moves. `play(move)` sends one.

import { RESOURCES, describe, html, plural, svg } from "./common.js";

const EXPLANATIONS = {
  buy: "A knight, a victory point, or a card that gives roads or resources. You can play it from your next turn.",
  knight: "Move the robber and rob someone. The most knights, at least three, are worth 2 points.",
  "road-building": "Place two roads for free.",
};
const verbOf = (move) => move.split(" ")[0];
const termsOf = (said) => said.slice(said.indexOf(" ") + 1).split(" for ");

export function boardTargets(state, play) {
  return state.moves.filter(({ points }) => points.length).map(({ move, points }) => {
    const [[x, y], end] = points;
    const label = describe(move, state);
    const shared = {
      class: "target", "data-move": move, role: "button", tabindex: 0, "aria-label": label,
      click: () => play(move),
      keydown: (event) => ["Enter", " "].includes(event.key) && play(move),
    };
    const tip = svg("title", {}, label);
    if (end) {
      const angle = (Math.atan2(end[1] - y, end[0] - x) * 180) / Math.PI;
      const transform = `translate(${(x + end[0]) / 2} ${(y + end[1]) / 2}) rotate(${angle})`;
      return svg("rect", { ...shared, x: -17, y: -7, width: 34, height: 14, rx: 7, transform }, tip);
    }
    const ring = { city: 24, robber: 42 }[verbOf(move)];
    return svg("circle", { ...shared, class: ring ? "target ring" : "target", cx: x, cy: y, r: ring ?? 11 }, tip);
  });
}

export function prompt(state) {
  const you = state.players[0];
  const isFirst = you.roads.length === 0;
  const offer = () => termsOf(state.offer[0]);
  const builds = [...new Set(state.moves.filter(({ points }) => points.length).map(({ move }) => verbOf(move)))];
  const prompts = {
    setup: () => [`Place your ${isFirst ? "first" : "second"} settlement`,
      "Click a yellow spot. The more dots a number has, the more often its hex pays."],
    "setup-road": () => ["Place a road", "Click a yellow edge beside your new settlement."],
    roll: () => ["Your turn", ""],
    discard: () => [`Discard ${plural(you.discards, "card")}`, "A seven was rolled, and you hold too many."],
    robber: () => ["Move the robber", "Click a hex to stop it paying. You then rob someone beside it."],
    steal: () => ["Choose whom to rob", "You take one of their cards at random."],
    main: () => [state.dice ? `You rolled ${state.dice}` : "Your turn",
      builds.length ? `Click a yellow mark to build a ${builds.join(" or a ")}.` : "There is nothing you can build on the board now."],
    "free-roads": () => [`Place ${plural(state.free_roads, "free road")}`, "Click a yellow edge."],
    answer: () => [`${state.players[state.active].name} makes an offer`, ""],
    choose: () => ["Choose a partner", `You offered ${offer()[0]} for ${offer()[1]}.`],
    over: () => [state.winner === 0 ? "You won!" : `${state.players[state.winner].name} won`,
      "Save the record to look back at the game with katan replay."],
  };
  return prompts[state.phase]();
}

export function moveButtons(state, play) {
  const moves = state.moves.map(({ move }) => move);
  const withVerb = (...verbs) => moves.filter((move) => verbs.includes(verbOf(move)));
  const button = (move, label = describe(move, state), style = "") =>
    html("button", { "data-move": move, class: style, title: EXPLANATIONS[move], click: () => play(move) }, label);
  const picker = (verb, label, wording) => {
    const choices = withVerb(verb);
    if (!choices.length) return [];
    const select = html("select", { id: verb, "aria-label": label },
      choices.map((move) => html("option", { value: move }, wording(move.split(" ").slice(1)))));
    return [html("div", { class: "row" }, select, html("button", { id: `do-${verb}`, click: () => play(select.value) }, label))];
  };
  const buttons = [
    ...withVerb("roll", "end", "accept").map((move) => button(move, undefined, "primary")),
    ...withVerb("buy", "knight", "road-building", "decline", "withdraw").map((move) => button(move)),
    ...withVerb("discard").map((move) => button(move, move.split(" ")[1], move.split(" ")[1])),
    ...withVerb("steal").map((move) => button(move, `${describe(move, state)} (${plural(state.players[move.at(-1)].hand_size, "card")})`)),
  ];
  return [
    ...(state.phase === "answer" ? [terms(state.offer[0])] : []),
    ...(state.phase === "choose" ? answers(state, moves, button) : []),
    ...(buttons.length ? [html("div", { class: "row" }, buttons)] : []),
    ...picker("bank", "Trade with the bank", ([give, get]) => `${state.rates[give]} ${give} for 1 ${get}`),
    ...picker("plenty", "Play year of plenty", (cards) => cards.join(" and ")),
    ...picker("monopoly", "Play monopoly", ([resource]) => resource),
  ];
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
    const deal = moves.includes(move) ? button(move, "Trade", "primary") : said !== "decline" && html("span", { class: "detail" }, "you cannot pay");
    return html("div", { class: "spread" }, html("span", {}, `${state.players[index + 1].name} ${words}`), deal);
  });
}

// The form for an offer or a counter, or nothing where the person may make neither.
export function tradeForm(state, play) {
  const { hand, hand_size: handSize } = state.players[0];
  const mayOffer = state.phase === "main" && state.offers_made < (state.offers_per_turn ?? Infinity);
  if (!handSize || !(mayOffer || state.phase === "answer")) return [];
  const verb = mayOffer ? "offer" : "counter";
  const counts = { give: {}, get: {} };
  const bundle = (side) => RESOURCES.filter((name) => counts[side][name]).map((name) => `${counts[side][name]} ${name}`).join(" + ");
  const send = html("button", { id: "propose", click: () => play(`${verb} ${bundle("give")} for ${bundle("get")}`) },
    mayOffer ? "Make the offer" : "Send the counter");
  const updates = [() => { send.disabled = !bundle("give") || !bundle("get"); }];
  const update = () => updates.forEach((each) => each());

  function stepper(side, other, name) {
    const shown = html("b");
    const step = (by, sign) => html("button", {
      "aria-label": `${side} ${by > 0 ? "more" : "less"} ${name}`,
      click: () => { counts[side][name] = (counts[side][name] ?? 0) + by; update(); },
    }, sign);
    const [less, more] = [step(-1, "−"), step(1, "+")];
    updates.push(() => {
      const count = counts[side][name] ?? 0;
      shown.textContent = count;
      less.disabled = !count;
      more.disabled = Boolean(counts[other][name]) || count >= (side === "give" ? hand[name] ?? 0 : 19);
    });
    return html("div", { class: `resource stepper ${name}` }, html("span", {}, name), less, shown, more);
  }

  const rows = [["give", "get", "Give"], ["get", "give", "Get"]].map(([side, other, label]) =>
    html("div", { class: "bundle" }, label, RESOURCES.map((name) => stepper(side, other, name))));
  update();
  return [html("div", { class: "spread" }, html("h3", {}, mayOffer ? "Trade with the others" : "Or name your own terms"), send), ...rows];
}
