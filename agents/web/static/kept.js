// What the person has chosen or typed but not yet sent. It outlasts a reload of the tab.

// Each value belongs to an occasion, such as a turn, and is forgotten with it.
export const keep = (name, occasion, value) => sessionStorage.setItem(name, JSON.stringify([occasion, value]));

export function kept(name, occasion) {
  const [keptFor, value] = JSON.parse(sessionStorage.getItem(name)) ?? [];
  return keptFor === occasion ? value : undefined;
}

export const gameOf = (state) => state?.version.split("/")[0];
export const turnOf = (state) => `${gameOf(state)} ${state.turns}`;
