// The live fan: the picture, range rings, and the newest proposals.

import { AMBER, BLUE, GREEN, INK, blank, fetchImage, label, line, roundLength, tint } from "./canvas.js";

const MARGIN = 34, OLD_PICTURE = 0.7;
const canvas = document.getElementById("fan"), note = document.getElementById("picture-age");
let shown = null, loading = false;

export function drawFan(state) {
  load(state);
  const { pen, width, height } = blank(canvas), view = state.status?.view;
  const picture = state.picture && shown?.view === state.view && shown.run === state.run ? shown : null;
  const age = picture && state.ages.picture + (state.picture.arrival - picture.arrival);
  note.hidden = state.view === "none" || !view || (picture !== null && age < OLD_PICTURE);
  note.textContent = picture ? `Picture is ${age.toFixed(1)} s old` : "No picture yet";
  if (!view) return;
  const widest = Math.max(view.port, -view.starboard), near = view.near * Math.cos(widest);
  const scale = Math.min((height - MARGIN) / (view.far - near), (width / 2 - MARGIN) / (view.far * Math.sin(widest)));
  if (!(scale > 0)) return;
  const at = (x, y) => [width / 2 - y * scale, height / 2 + ((view.far + near) / 2 - x) * scale];
  const polar = (range, bearing) => at(range * Math.cos(bearing), range * Math.sin(bearing));
  if (picture) {
    const { image, top, metres_per_px: metresPerPx } = picture;
    pen.globalAlpha = age < OLD_PICTURE ? 1 : 0.55;
    pen.drawImage(image, ...at(top, (image.width / 2) * metresPerPx), image.width * metresPerPx * scale, image.height * metresPerPx * scale);
    pen.globalAlpha = 1;
    tint(pen, width, height);
  }
  const arc = (range) => Array.from({ length: 25 }, (_, step) => polar(range, view.starboard + ((view.port - view.starboard) * step) / 24));
  line(pen, [...arc(view.near), ...arc(view.far).reverse()], INK + "60", true);
  const step = roundLength((view.far - view.near) / 4);
  for (let ring = Math.ceil(view.near / step); ring * step <= view.far; ring++) {
    const [u, v] = polar(ring * step, view.starboard);
    line(pen, arc(ring * step), "#ffffff50");
    label(pen, `${Number((ring * step).toPrecision(6))} m`, u + 4, v + 4, INK);
  }
  if (state.result?.gaps) label(pen, "Packets lost: gaps are filled in", 8, height - 8, AMBER);
  pen.lineWidth = 1.5;
  for (const { box: [xMin, yMin, xMax, yMax], score, label: name } of [...(state.result?.proposals ?? [])].reverse()) {
    const colour = score >= 0.75 ? GREEN : BLUE, [u, v] = at(xMax, yMax);
    line(pen, [at(xMax, yMax), at(xMax, yMin), at(xMin, yMin), at(xMin, yMax)], colour, true);
    label(pen, `${score.toFixed(2)} ${name ?? ""}`, u, v - 4, colour);
  }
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
