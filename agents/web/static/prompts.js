// What the play page tells the person: a heading, and a line of advice.

import { plural, pointSources, termsOf, verbOf } from "./common.js";

export function prompt(state) {
  const you = state.players[0];
  const isFirst = you.roads.length === 0;
  const offer = () => termsOf(state.offer[0]);
  const builds = [...new Set(state.moves.filter(({ points }) => points.length).map(({ move }) => verbOf(move)))];
  const spared = state.friendly_robber ? ` The robber spares rivals who show at most ${plural(state.friendly_robber, "point")}.` : "";
  const prompts = {
    setup: () => [`Place your ${isFirst ? "first" : "second"} settlement`,
      "Click a yellow spot. The more dots a number has, the more often its hex pays."],
    "setup-road": () => ["Place a road", "Click a yellow edge beside your new settlement."],
    roll: () => ["Your turn", ""],
    discard: () => [`Discard ${plural(you.discards, "card")}`, "A seven was rolled, and you hold too many."],
    robber: () => ["Move the robber", `Click a hex to stop it paying. You then rob someone beside it.${spared}`],
    steal: () => ["Choose whom to rob", "You take one of their cards at random."],
    main: () => [state.dice ? `You rolled ${state.dice}` : "Your turn",
      builds.length ? `Click a yellow mark to build a ${builds.join(" or a ")}.` : "You cannot build anything now."],
    "free-roads": () => [`Place ${plural(state.free_roads, "free road")}`, "Click a yellow edge."],
    answer: () => [`${state.players[state.active].name} makes an offer`, ""],
    choose: () => ["Choose a partner", `You offered ${offer()[0]} for ${offer()[1]}.`],
    over: () => [state.winner === 0 ? "You won!" : `${state.players[state.winner].name} won`,
      `That is ${pointSources(state, state.winner)}. Every card is now shown. Save the record to look back at the game with katan replay.`],
  };
  return prompts[state.phase]();
}

export const waitingPrompt = (frame) =>
  [frame.active === 0 ? "Waiting for the others" : `${frame.players[frame.active].name} is playing`, ""];

export const thinkingPrompt = (state) =>
  [`${state.players[state.actor].name} is thinking…`,
    `${state.titles[state.actor]} may need up to a minute for its very first move.`];

export const failurePrompt = (state) =>
  [`${state.players[state.actor].name} could not move`,
    `${state.failure} The terminal has the details. You can still save the record.`];
