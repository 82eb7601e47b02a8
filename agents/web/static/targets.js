// The marks on the board that the person may choose. A placement cannot be undone, so a finger, or
// a click on a small board, only picks the nearest mark, and a button then confirms it.

import { byId, describe, middleOf, placeMark, svg } from "./common.js";

const SMALL_SCALE = 0.7; // below which a corner's mark is under 16 pixels wide
const REACH = 64; // the side of a hex, in the board's units

export function boardTargets(state, play) {
  const places = state.moves.filter(({ points }) => points.length);
  byId("board").onclick = (event) => {
    const toScreen = byId("board").firstElementChild.getScreenCTM();
    const isTouch = event.pointerType === "touch" || matchMedia("(pointer: coarse)").matches;
    const hit = event.target.closest(".target")?.dataset.move;
    // A screen reader's click has no position, and counts no presses.
    if (!event.detail || !(isTouch || toScreen.a < SMALL_SCALE)) return hit && play(hit, event);
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(toScreen.inverse());
    const move = nearest(places, point);
    return move ? askToConfirm(move, state, play) : dropChoice();
  };
  return places.map((place) => {
    const label = describe(place.move, state);
    return placeMark(place, {
      class: "target", "data-move": place.move, role: "button", tabindex: 0, "aria-label": label,
      keydown: (event) => {
        if (!["Enter", " "].includes(event.key)) return;
        event.preventDefault();
        if (!event.repeat) play(place.move, event);
      },
    }, svg("title", {}, label));
  });
}

function nearest(places, { x, y }) {
  const gap = (place) => Math.hypot(middleOf(place)[0] - x, middleOf(place)[1] - y);
  return places.filter((place) => gap(place) <= REACH).sort((one, other) => gap(one) - gap(other))[0]?.move;
}

function askToConfirm(move, state, play) {
  dropChoice();
  document.querySelector(`.target[data-move="${move}"]`).classList.add("chosen");
  byId("confirm").textContent = describe(move, state);
  byId("confirm").onclick = (event) => play(move, event);
  byId("cancel").onclick = dropChoice;
  byId("confirmation").hidden = false;
}

function dropChoice() {
  document.querySelector(".target.chosen")?.classList.remove("chosen");
  byId("confirmation").hidden = true;
}

export function forgetTargets() {
  byId("board").onclick = null;
  dropChoice();
}
