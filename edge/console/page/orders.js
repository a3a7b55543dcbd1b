// Sends the operator's orders to the console's program, and says what became of each.

import { $ } from "./dom.js";

const SHOWN_MS = 2500, REFUSAL_SHOWN_MS = 10000;
let run = "", hiding;

/** Orders name the run that the page shows, since in any other the same numbers mean other things. */
export function followRun(shown) {
  run = shown;
}

export async function post(body) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ run, ...body }), keepalive: true };
  const failed = { refusal: "the console's program has not answered", unanswered: true };
  return fetch("order", request).then((response) => response.json()).catch(() => failed);
}

/** The JSON at a path. A failure gives a `refusal`. */
export async function get(path) {
  return fetch(path).then((response) => response.json()).catch(() => ({ refusal: "the console's program has not answered" }));
}

export function say(text, refused = false) {
  Object.assign($("answer"), { textContent: text, hidden: false, className: refused ? "refused" : "" });
  clearTimeout(hiding);
  hiding = setTimeout(() => ($("answer").hidden = true), refused ? REFUSAL_SHOWN_MS : SHOWN_MS);
}

/** Sends a control, shows the answer, and returns whether it was obeyed. */
export async function order(control, done) {
  say("Sending");
  clearTimeout(hiding);
  const { refusal, unanswered } = await post({ control });
  say(refusal ? `${unanswered ? "It may not have been done" : "Not done"}: ${refusal}` : done, refusal);
  return !refusal;
}
