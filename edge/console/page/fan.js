// Draws a frame's fan, live or played back: the picture, range rings, and the proposals.

import { AMBER, BLUE, GREEN, INK, PINK, blank, label, line, ring, roundLength, tint } from "./canvas.js";
import { $, tell } from "./dom.js";

const MARGIN = 44, LABEL_ROOM = 120;

/** `dim` marks an old picture, and `spot` is a place to point out. */
export function drawFan({ view, picture, proposals = [], note, dim, gaps, spot }) {
  const { pen, width, height } = blank($("fan"));
  tell($("fan-note"), note);
  if (!view) return;
  const widest = Math.max(view.port, -view.starboard), near = view.near * Math.cos(widest);
  const scale = Math.min((height - MARGIN) / (view.far - near), (width / 2 - MARGIN) / (view.far * Math.sin(widest)));
  if (!(scale > 0)) return;
  const at = (x, y) => [width / 2 - y * scale, height / 2 + ((view.far + near) / 2 - x) * scale];
  const polar = (range, bearing) => at(range * Math.cos(bearing), range * Math.sin(bearing));
  if (picture) {
    const { image, top, metres_per_px: metresPerPx } = picture;
    pen.globalAlpha = dim ? 0.55 : 1;
    pen.drawImage(image, ...at(top, (image.width / 2) * metresPerPx), image.width * metresPerPx * scale, image.height * metresPerPx * scale);
    pen.globalAlpha = 1;
    tint(pen, width, height);
  }
  const arc = (range) => Array.from({ length: 25 }, (_, step) => polar(range, view.starboard + ((view.port - view.starboard) * step) / 24));
  line(pen, [...arc(view.near), ...arc(view.far).reverse()], INK + "60", true);
  const step = roundLength(Math.max((view.far - view.near) / 4, (LABEL_ROOM * Math.sin(widest)) / scale));
  for (let count = Math.ceil(view.near / step); count * step <= view.far; count++) {
    const [u, v] = polar(count * step, view.starboard);
    line(pen, arc(count * step), "#ffffff50");
    label(pen, `${Number((count * step).toPrecision(6))} m`, u + 4, v + 4, INK);
  }
  if (gaps) label(pen, "Packets lost: gaps are filled in", 8, height - 8, AMBER);
  pen.lineWidth = 1.5;
  for (const { box: [xMin, yMin, xMax, yMax], score, label: name } of proposals.toReversed()) {
    const colour = score >= 0.75 ? GREEN : BLUE, [u, v] = at(xMax, yMax);
    line(pen, [at(xMax, yMax), at(xMax, yMin), at(xMin, yMin), at(xMin, yMax)], colour, true);
    label(pen, `${score.toFixed(2)} ${name ?? ""}`, u, v - 4, colour);
  }
  if (spot) ring(pen, at(...spot), 6, PINK, 2);
}
