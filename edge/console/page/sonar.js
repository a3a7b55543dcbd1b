// The live sonar's range window, gain and frequency, and who controls it.
// A line says what the sonar has. The fields hold only what is being typed, and only that is sent.

import { $ } from "./dom.js";
import { order, say } from "./orders.js";

const SETTLING_MS = 3000;
const form = $("sonar-form"), { near, far, gain, frequency } = form.elements;
let released = false, ranges = null, settling = 0;

form.onsubmit = async (event) => {
  event.preventDefault();
  const fields = [near, far, gain, frequency], typed = fields.map((field) => field.value);
  if (fields.some((field) => field.validity.badInput)) return say("Not sent: give the ranges and the gain as numbers", true);
  if (!typed.some(Boolean)) return say("Not sent: type a new range or gain, or choose a frequency", true);
  const window = near.value || far.value ? [near, far].map((field, end) => (field.value ? field.valueAsNumber : ranges?.[end])) : null;
  const setting = { window, gain_db: gain.value ? gain.valueAsNumber : null, frequency: frequency.value || null };
  if (!(await order({ control: "set_sonar", ...setting }, "Sent to the sonar"))) return;
  if (window) [ranges, settling] = [window, performance.now() + SETTLING_MS]; // the status may not have it yet
  for (const [at, field] of fields.entries()) if (field.value === typed[at]) field.value = "";
};

$("hold").onclick = () => {
  order({ control: "set_sonar", in_control: released }, released ? "Taking control once the sonar is free" : "The vehicle leaves the sonar alone");
};

/** `view` is the latest frame's, if `run` has had one. */
export function showSonar(sonar, view) {
  form.hidden = !sonar;
  if (!sonar) return;
  released = !(sonar.in_control || sonar.wants_control);
  $("hold").textContent = released ? "Take control" : sonar.in_control ? "Let go" : "Cancel taking control";
  const has = view ? [view.near, view.far].map((range) => Number(range.toFixed(1))) : sonar.window;
  if (performance.now() > settling) ranges = sonar.window ?? has;
  const facts = [has && `${has.join(" to ")} m`, sonar.gain_db !== null && `gain ${sonar.gain_db} dB`, sonar.frequency && `${sonar.frequency} frequency`];
  $("sonar-has").value = `The sonar has: ${facts.filter(Boolean).join(", ") || "sent no frame yet"}`;
}
