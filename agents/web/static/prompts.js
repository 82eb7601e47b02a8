// What the play page tells the person: a heading, and a line of advice.

import { capitalised, cardName, plural, pointSources, termsOf, verbOf, winnersOf } from "./common.js";

export function prompt(state) {
  const you = state.players[0];
  const isFirst = you.roads.length === 0;
  const offer = () => termsOf(state.offer[0]);
  const builds = [...new Set(state.moves.filter(({ points }) => points.length).map(({ move }) => verbOf(move)))];
  const spared = state.friendly_robber ? `The robber spares rivals who show at most ${plural(state.friendly_robber, "point")}.` : "";
  const prompts = {
    setup: () => [`Place your ${isFirst ? "first" : "second"} settlement`,
      "Click a yellow spot. The more dots a number has, the more often its hex pays."],
    "setup-road": () => ["Place a road", "Click a yellow edge beside your new settlement."],
    roll: () => ["Your turn", ""],
    discard: () => [`Discard ${plural(you.discards, "card")}`, "A seven was rolled, and you hold too many."],
    robber: () => ["Move the robber", `Click a hex to stop it paying. You then rob someone beside it. ${state.lifted_limit || spared}`],
    steal: () => ["Choose whom to rob", "You take one of their cards at random."],
    main: () => [state.dice ? `You rolled ${state.dice}` : "Your turn",
      builds.length ? `Click a yellow mark to build a ${builds.join(" or a ")}.` : "You cannot build anything now."],
    "free-roads": () => [`Place ${plural(state.free_roads, "free road")}`, "Click a yellow edge."],
    answer: () => [`${state.players[state.active].name} makes an offer`, ""],
    choose: () => ["Choose whom to trade with", `You offered ${offer()[0]} for ${offer()[1]}.`],
    over: () => [`${winnersOf(state)} won${state.winners.includes(0) ? "!" : ""}`,
      `That is ${pointSources(state, state.winner)}. Every card is now shown. Save the record to look back at the game with katan replay.`],
  };
  return prompts[state.phase]();
}

// For each kind of card that the person holds: what it does, or why it cannot be played now.
export function cardNotes(state) {
  if (!["roll", "main"].includes(state.phase)) return [];
  const knight = [!state.no_robber && "lets you move the robber and rob someone", !state.no_largest_army && "counts for the largest army"];
  const effects = {
    knight: `it ${knight.filter(Boolean).join(", and ") || "does nothing under these house rules"}`,
    "road-building": "it places two roads for free",
    plenty: "it takes two resources from the bank",
    monopoly: "it takes all of one resource from the others",
  };
  function note(card, count) {
    if (card === "victory-point") return "it counts already, and the others cannot see it";
    if (state.moves.some(({ move }) => verbOf(move) === card)) return effects[card];
    if (count === state.new_cards[card]) return "you bought it in this turn, so you can play it from your next turn";
    if (state.card_played) return "you have played a card in this turn already";
    return state.phase === "roll" ? "you can play it after your roll" : "it would give you nothing now";
  }
  return Object.entries(state.players[0].cards).map(([card, count]) => `${capitalised(cardName(card))}: ${note(card, count)}.`);
}

export const waitingPrompt = (frame) =>
  [frame.active === 0 ? "Waiting for the others" : `${frame.players[frame.active].name} is playing`, ""];

export const thinkingPrompt = (state) =>
  [`${state.players[state.actor].name} is thinking…`,
    state.log.some(({ seat }) => seat === state.actor) ? "" : `${state.titles[state.actor]} may need up to a minute for its very first move.`];

export const failurePrompt = (state) =>
  [`${state.players[state.actor].name} could not move`,
    `${state.failure} The terminal has the details. You can still save the record.`];
