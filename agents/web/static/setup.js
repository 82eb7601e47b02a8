// The dialog for a new game. The server says which options there are, and judges their values.

import { RESOURCES, byId, capitalised, cardName, html } from "./common.js";

const ALWAYS_SHOWN = ["points_to_win", "hand_limit"];
const PARTNER = 1; // among the other seats, the one opposite

const choices = (names, chosen) => names.map((name) => html("option", { value: name, selected: name === chosen }, name || "nobody"));
const count = (name, value, low, high, label) =>
  html("input", { type: "number", name, value, min: low, max: high, required: true, "aria-label": label });
const field = (name) => byId("setup-form").elements[name];

function optionField(name, { low, high, meaning }, value) {
  const input = high === 1 ? html("input", { type: "checkbox", name, checked: Boolean(value) }) : count(name, value ?? 0, low, high);
  return html("label", {}, html("span", {}, capitalised(name.replaceAll("_", " ")), html("small", { class: "detail" }, meaning)), input);
}

function priceFields(prices, { high }) {
  const row = ([item, price]) => [html("span", {}, capitalised(item)),
    ...RESOURCES.map((name, index) => count(`${item} ${name}`, price[index], 0, high, `${name} for a ${item}`))];
  return [html("span", {}, "Costs"), ...RESOURCES.map((name) => html("span", { class: `chip ${name}` }, name)), ...Object.entries(prices).flatMap(row)];
}

// The board decides how many seats there are, and partners take them all.
function showSeats({ most_opponents: most, agents }, isNewTeam) {
  const isTeam = field("partners").checked;
  [...byId("seats").children].forEach((label, index) => {
    const isPartner = isTeam && index === PARTNER;
    const select = label.lastChild;
    label.hidden = index >= most[byId("boards").value];
    label.firstChild.textContent = isPartner ? "Your partner" : `Opponent ${isTeam && index ? index : index + 1}`;
    if (isNewTeam && isTeam) select.value ||= isPartner ? agents.find((name) => name.startsWith("champion")) : byId("seats").querySelector("select").value;
  });
}

export function askForNewGame(state) {
  const { setup } = state;
  const { costs, card_deck: deck, ...options } = setup.options;
  const fields = (isShown) => Object.entries(options).filter(([name]) => ALWAYS_SHOWN.includes(name) === isShown)
    .map(([name, option]) => optionField(name, option, state[name]));
  byId("seats").replaceChildren(...[0, 1, 2].map((index) =>
    html("label", {}, html("span"), html("select", {}, choices([...setup.agents, ...(index ? [""] : [])], setup.opponents[index] ?? "")))));
  byId("rules").replaceChildren(...choices(setup.rule_choices, setup.rules));
  byId("boards").replaceChildren(...choices(Object.keys(setup.most_opponents), setup.board));
  byId("with-trade").checked = state.offers_per_turn !== 0;
  byId("limits").replaceChildren(...fields(true));
  byId("house-fields").replaceChildren(...fields(false));
  byId("prices").replaceChildren(...priceFields(state.prices, costs));
  byId("deck").replaceChildren(...Object.entries(state.whole_deck).map(([card, size]) =>
    html("label", {}, `${capitalised(cardName(card))} cards`, count(card, size, 0, deck.high))));
  byId("house-setup").open = state.house_rules.length > 0;
  byId("kept").textContent = setup.kept.length ? `As on the command line: ${setup.kept.join(", ")}.` : "";
  byId("setup-form").onchange = ({ target }) => showSeats(setup, target.name === "partners");
  showSeats(setup, false);
  showRefusal("");
  byId("setup").showModal();
}

export function chosenGame({ setup, prices, whole_deck: deck }) {
  const byName = (names, value) => Object.fromEntries(names.map((name) => [name, value(name)]));
  const read = (name) => (field(name).type === "checkbox" ? field(name).checked : field(name).valueAsNumber);
  const tables = {
    costs: byName(Object.keys(prices), (item) => byName(RESOURCES, (name) => read(`${item} ${name}`))),
    card_deck: byName(Object.keys(deck), read),
  };
  return {
    opponents: [...byId("seats").querySelectorAll("label:not([hidden]) select")].map(({ value }) => value).filter(Boolean),
    rules: byId("rules").value,
    trade: byId("with-trade").checked,
    options: { ...byName(Object.keys(setup.options), (name) => tables[name] ?? read(name)), board: byId("boards").value },
  };
}

export function showRefusal(reason) {
  byId("refusal").textContent = capitalised(reason.replaceAll("_", " "));
}
