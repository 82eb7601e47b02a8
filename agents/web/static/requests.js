// Asking the server, and waiting for it while it does not answer.

import { byId, notify, pause } from "./common.js";

const FIRST_WAIT = 500;
const LONGEST_WAIT = 4000;
const failure = (message, kind) => Object.assign(new Error(message), kind);

export async function request(path, body, signal) {
  const post = { method: "POST", signal, headers: { "Content-Type": "application/json" } };
  const response = await fetch(path, body ? { ...post, body: JSON.stringify(body) } : {}).catch(() => {
    throw failure("The server does not answer. Is katan still running in the terminal?", { mayPass: true });
  });
  const answer = await response.json().catch(() => null);
  if (!answer || response.status >= 500) throw failure("The server failed: see its terminal.", { mayPass: true });
  if (!response.ok) throw failure(answer.error, { isStale: response.status === 409 });
  return answer;
}

// Asks until the server answers or refuses. Only for requests that do no harm if they arrive twice.
export async function insist(path, body, isWanted = () => true, signal = null) {
  let shown;
  try {
    for (let wait = FIRST_WAIT; ; wait = Math.min(2 * wait, LONGEST_WAIT)) {
      try {
        return await request(path, body, signal);
      } catch (error) {
        if (!error.mayPass || !isWanted()) throw Object.assign(error, { wasRepeated: Boolean(shown) });
        notify(shown = `${error.message} Trying again…`, true);
        await pause(wait);
        if (!isWanted()) throw error;
      }
    }
  } finally {
    if (byId("notice").textContent === shown) notify("");
  }
}
