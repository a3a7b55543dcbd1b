// The live fan: the newest proposals, over the newest picture that has crossed the tether.

import { fetchImage } from "./canvas.js";
import { drawFan } from "./fan.js";

const OLD_PICTURE = 0.7;
let shown = null, loading = false;

export function showLiveFan(state) {
  load(state);
  const view = state.status?.view, picture = state.picture && shown?.view === state.view && shown.run === state.run ? shown : null;
  const age = picture && state.ages.picture + (state.picture.arrival - picture.arrival), dim = age >= OLD_PICTURE;
  const note = state.view === "none" || !view ? "" : picture ? (dim ? `Picture is ${age.toFixed(1)} s old` : "") : "No picture yet";
  drawFan({ view, picture, proposals: state.result?.proposals, gaps: state.result?.gaps, note, dim });
}

async function load({ picture, view }) {
  if (loading || !picture || (shown?.arrival === picture.arrival && shown.view === view)) return;
  loading = true;
  const image = await fetchImage("picture.jpg").catch(() => null);
  if (image) {
    shown?.image.close();
    shown = { ...picture, view, image };
  }
  loading = false;
}
