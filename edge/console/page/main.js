// Asks the console's program for what has changed, and hands that to each part of the page.

import { ContactList } from "./contact_list.js";
import { $ } from "./dom.js";
import { fileButtons } from "./files.js";
import { showHealth, soundAlarm } from "./health.js";
import { listenToKeys } from "./keys.js";
import { Labels } from "./labels.js";
import { showLiveFan } from "./live_fan.js";
import { MapView } from "./map.js";
import { followRun, order, post } from "./orders.js";
import { Playback } from "./playback.js";
import { positionDialog } from "./position.js";
import { showProposalLimits } from "./proposals.js";
import { Review } from "./review.js";
import { showSonar } from "./sonar.js";

const PERIOD_MS = 50, PATIENCE_MS = 2000;
let run = "", revision = 0, live = false;

const contacts = new Map(); // by id
const labels = new Labels(contacts);
const list = new ContactList(contacts, labels);
const map = new MapView(contacts);
const playback = new Playback(map);
const review = new Review(contacts, labels, list, map, playback);
listenToKeys(list, map, playback, review);
fileButtons(labels, review);
positionDialog(map);

$("new-mosaic").onclick = () => {
  if (confirm("Start a new mosaic? The present one is kept.")) order({ control: "new_mosaic" }, "New mosaic started");
};
for (const button of $("views").children) {
  button.onclick = () => (live ? post({ view: button.dataset.view }) : playback.setView(button.dataset.view));
}

function show(state) {
  document.body.classList.toggle("finished", !state.live);
  if (state.run !== run || state.revision < revision) {
    followRun(state.run);
    contacts.clear();
    for (const part of [labels, list, map, playback, review]) part.start(state);
  }
  ({ run, revision, live } = state);
  $("title").textContent = state.title;
  for (const button of $("views").children) button.ariaPressed = button.dataset.view === (live ? state.view : playback.view);
  const fresh = showHealth(state);
  for (const [id, contact] of state.contacts) contact ? contacts.set(id, contact) : contacts.delete(id);
  const changed = state.contacts.map(([id]) => id);
  list.update([...changed, ...labels.update()]);
  map.update(state);
  review.update(changed);
  if (!live) return;
  const pose = fresh && state.status.view && state.result?.pose;
  map.showSonar(pose ? { pose, footprint: state.status.view.footprint } : null);
  showProposalLimits(state.status);
  showSonar(state.sonar, state.status?.view);
  showLiveFan(state);
}

for (;;) {
  const pause = new Promise((resolve) => setTimeout(resolve, PERIOD_MS));
  const asked = fetch(`state/${revision}/${run}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
  const state = await asked.then((response) => response.json()).catch(() => null);
  try {
    if (state?.title !== undefined) show(state);
    else if (live || !state?.busy) soundAlarm(`STALE: ${state?.refusal ?? "the console's program is not answering"}`);
  } catch (error) {
    soundAlarm("STALE: this page has failed. Reload it");
    throw error;
  }
  await pause;
}
