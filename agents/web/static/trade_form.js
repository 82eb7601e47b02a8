// The form for an offer or a counter.

import { RESOURCES, html, termsOf } from "./common.js";
import { keep, kept } from "./kept.js";

const countsOf = (bundle) =>
  Object.fromEntries(bundle.split(" + ").map((part) => part.split(" ")).map(([count, name]) => [name, Number(count)]));

// Nothing, where the person may make neither. `suggested` is a move to fill the form with.
export function tradeForm(state, play, suggested) {
  const { hand, hand_size: handSize } = state.players[0];
  const mayOffer = state.phase === "main" && state.offers_made < (state.offers_per_turn ?? Infinity);
  if (!handSize || !(mayOffer || state.phase === "answer")) return [];
  const verb = mayOffer ? "offer" : "counter";
  const [give, get] = suggested ? termsOf(suggested).map(countsOf) : kept("draft", state.version) ?? [{}, {}];
  const counts = { give, get };
  const bundle = (side) => RESOURCES.filter((name) => counts[side][name]).map((name) => `${counts[side][name]} ${name}`).join(" + ");
  const send = html("button", {
    id: "propose", class: Boolean(suggested) && "hinted",
    click: (event) => play(`${verb} ${bundle("give")} for ${bundle("get")}`, event),
  }, mayOffer ? "Make the offer" : "Send the counter");
  const updates = [() => { send.disabled = !bundle("give") || !bundle("get"); }];
  const update = () => {
    keep("draft", state.version, [give, get]);
    updates.forEach((each) => each());
  };

  function stepper(side, other, name) {
    const shown = html("b");
    const step = (by, sign) => html("button", {
      "aria-label": `${side} ${by > 0 ? "more" : "less"} ${name}`,
      click: ({ target }) => {
        if (target.ariaDisabled === "true") return;
        counts[side][name] = (counts[side][name] ?? 0) + by;
        update();
      },
    }, sign);
    const [less, more] = [step(-1, "−"), step(1, "+")];
    updates.push(() => { // not `disabled`, which would drop the keyboard's focus
      const count = counts[side][name] ?? 0;
      shown.textContent = count;
      less.ariaDisabled = !count;
      more.ariaDisabled = Boolean(counts[other][name]) || count >= (side === "give" ? hand[name] ?? 0 : 19);
    });
    return html("div", { class: `resource stepper ${name}` }, html("span", {}, name), less, shown, more);
  }

  const rows = [["give", "get", "Give"], ["get", "give", "Get"]].map(([side, other, label]) =>
    html("div", { class: "bundle" }, html("span", {}, label), RESOURCES.map((name) => stepper(side, other, name))));
  update();
  return [html("div", { class: "spread" }, html("h3", {}, mayOffer ? "Trade with the others" : "Or name your own terms"), send), ...rows];
}
