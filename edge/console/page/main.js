// Asks the console for what has changed, hands that to each part of the page, and sends the controls.

import { Contacts } from "./contacts.js";
import { drawFan } from "./fan.js";
import { showHealth, soundAlarm } from "./health.js";
import { MapView } from "./map.js";
import { sonarForm } from "./sonar.js";

const $ = (id) => document.getElementById(id);
const PERIOD_MS = 50, PATIENCE_MS = 2000, SETTLING_MS = 1500;
let run = "", revision = 0, hiding, settling = 0;

const contacts = new Contacts(
  (contact) => mapView.goTo(contact),
  (contact, edit) => order({ control: "edit_contact", contact, ...edit }, `Contact ${contact} changed`),
);
const mapView = new MapView(
  contacts.all,
  (segment, x, y) => order({ control: "add_contact", segment, x, y }, "Contact added"),
  (id) => contacts.choose(id),
);

const showSonar = sonarForm((setting, done) => order({ control: "set_sonar", ...setting }, done));

async function post(body) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return fetch("order", request).then((response) => response.json()).catch(() => ({ refusal: "the console has stopped" }));
}

/** Sends a control, shows the answer, and returns whether the vehicle obeyed. */
async function order(control, done) {
  const say = (text, refused) => Object.assign($("answer"), { textContent: text, hidden: false, className: refused ? "refused" : "" });
  clearTimeout(hiding);
  say("Sending");
  const { refusal } = await post({ run, control });
  say(refusal ? `Not done: ${refusal}` : done, refusal);
  clearTimeout(hiding);
  hiding = setTimeout(() => ($("answer").hidden = true), refusal ? 10000 : 2000);
  return !refusal;
}

async function adjust(setting, done) {
  settling = Infinity; // the knobs show the vehicle's values again once its status has had time to follow
  const obeyed = await order({ control: "set_proposals", ...setting }, done);
  settling = performance.now() + obeyed * SETTLING_MS;
}

$("threshold").oninput = () => {
  settling = Infinity;
  $("threshold-value").value = $("threshold").valueAsNumber.toFixed(2);
};
$("threshold").onchange = () => adjust({ threshold: $("threshold").valueAsNumber }, "Threshold set");
$("threshold").onpointerup = $("most").onblur = () => (settling = performance.now() + SETTLING_MS);
$("most").oninput = () => (settling = Infinity);
$("most").onchange = () => adjust({ max_proposals: Number($("most").value) }, "Number of proposals set");
$("new-mosaic").onclick = () => {
  if (confirm("Start a new mosaic? The present one is kept.")) order({ control: "new_mosaic" }, "New mosaic started");
};
for (const button of $("views").children) button.onclick = () => post({ view: button.dataset.view });

function show(state) {
  if (state.run !== run || state.revision < revision) {
    contacts.clear();
    mapView.clear();
  }
  ({ run, revision } = state);
  document.body.classList.toggle("finished", !state.live);
  $("title").textContent = state.title;
  for (const button of $("views").children) button.ariaPressed = button.dataset.view === state.view;
  if (state.status && performance.now() > settling) {
    $("threshold").value = $("threshold-value").value = state.status.threshold.toFixed(2);
    $("most").value = state.status.max_proposals;
  }
  showSonar(state.sonar);
  const fresh = showHealth(state);
  contacts.update(state.contacts);
  mapView.update(state, fresh);
  if (state.live) drawFan(state);
}

for (;;) {
  const pause = new Promise((resolve) => setTimeout(resolve, PERIOD_MS));
  try {
    show(await (await fetch(`state/${revision}/${run}`, { signal: AbortSignal.timeout(PATIENCE_MS) })).json());
  } catch (error) {
    soundAlarm("STALE: the console program is not answering");
    console.warn(error);
  }
  await pause;
}
