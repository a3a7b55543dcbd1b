// The live proposer's threshold, and the most proposals that a frame may have.

import { $ } from "./dom.js";
import { order } from "./orders.js";

const SETTLING_MS = 1500;
const threshold = $("threshold"), most = $("most");
let settling = 0; // the knobs show the vehicle's values again once its status has had time to follow

async function adjust(setting, done) {
  settling = Infinity;
  const obeyed = await order({ control: "set_proposals", ...setting }, done);
  settling = performance.now() + obeyed * SETTLING_MS;
}

threshold.oninput = () => {
  settling = Infinity;
  $("threshold-value").value = threshold.valueAsNumber.toFixed(2);
};
threshold.onchange = () => adjust({ threshold: threshold.valueAsNumber }, "Threshold set");
threshold.onpointerup = most.onblur = () => (settling = performance.now() + SETTLING_MS);
most.oninput = () => (settling = Infinity);
most.onchange = () => adjust({ max_proposals: Number(most.value) }, "Number of proposals set");

export function showProposalLimits(status) {
  if (!status || performance.now() < settling) return;
  threshold.value = $("threshold-value").value = status.threshold.toFixed(2);
  if (most.valueAsNumber !== status.max_proposals) most.value = status.max_proposals;
}
