// Draws each of the map's layers through a viewport.

import { BLUE, GREEN, INK, PINK, label, line, ring, roundLength } from "./canvas.js";
import { LEVELS, TILE } from "./tiles.js";

const MOST_TILES = 200; // down and across
const LEAST_RADIUS = 4, MOST_NAMED = 150;

/** `metresPerPx` is the mosaic's, whose tiles every layer's match. */
export function drawTiles(pen, view, tiles, segment, metresPerPx) {
  const level = Math.min(Math.max(Math.floor(Math.log2(1.4 / (metresPerPx * view.scale * devicePixelRatio))), 0), LEVELS - 1);
  const side = TILE * metresPerPx * 2 ** level, corner = (row, column) => view.point([-row * side, -column * side]).map(Math.round);
  const [top, left] = view.place([0, 0]).map((part) => Math.floor(-part / side));
  for (let row = top; corner(row, 0)[1] < view.height && row < top + MOST_TILES; row++) {
    for (let column = left; corner(0, column)[0] < view.width && column < left + MOST_TILES; column++) {
      const image = tiles.picture(level, segment, row, column), [u, v] = corner(row, column), [right, bottom] = corner(row + 1, column + 1);
      if (image) pen.drawImage(image, u, v, right - u, bottom - v);
    }
  }
}

/** No line joins two parts where tracking broke off between them. */
export function drawTrack(pen, view, parts) {
  const stretches = [];
  parts.sort((a, b) => a.part - b.part).forEach(({ part, points, continues }, at) => {
    if (!continues || parts[at - 1]?.part !== part - 1) stretches.push([]);
    stretches.at(-1).push(...points);
  });
  pen.lineWidth = 1.5;
  for (const points of stretches) line(pen, points.map(view.point), BLUE);
}

export function drawSonar(pen, view, { place, footprint }) {
  line(pen, footprint.map(view.point), "#fff", true);
  ring(pen, view.point(place), 4, "#fff", 1.5);
}

export function ringRadius(view, { size }) {
  return Math.max(size * 0.7 * view.scale, LEAST_RADIUS);
}

export function drawContacts(pen, view, contacts, chosen) {
  const shown = contacts.filter((each) => view.shows([each.x, each.y], ringRadius(view, each)));
  for (const contact of shown) {
    const { id, x, y, verdict } = contact, radius = ringRadius(view, contact), [u, v] = view.point([x, y]);
    const colour = { confirmed: GREEN, open: PINK, rejected: INK }[verdict];
    ring(pen, [u, v], radius, colour, id === chosen ? 4 : 2);
    if (id === chosen || shown.length <= MOST_NAMED) label(pen, `${id} ${contact.label ?? ""}`, u + radius + 4, v + 4, colour);
  }
}

/** Returns its length in words. */
export function drawRuler(pen, view, [from, to]) {
  const [u, v] = view.point(to), length = `${Math.hypot(to[0] - from[0], to[1] - from[1]).toFixed(2)} m`;
  pen.lineWidth = 2;
  line(pen, [from, to].map(view.point), "#fff");
  label(pen, length, u + 8, v - 8, "#fff");
  return length;
}

/** The scale bar, and the way north if the heading of the map's top is known. */
export function drawScale(pen, { scale, height }, heading) {
  const bar = roundLength(110 / scale), end = 16 + bar * scale;
  const edged = (points) => [["#000", 4.5], [INK, 2]].forEach(([colour, width]) => ((pen.lineWidth = width), line(pen, points, colour)));
  edged([[16, height - 21], [16, height - 15], [end, height - 15], [end, height - 21]]);
  label(pen, `${bar} m`, 22, height - 22, INK);
  if (heading === undefined) return;
  const toward = (turn, length) => {
    const angle = turn - (heading * Math.PI) / 180;
    return [160 + length * Math.sin(angle), height - 28 - length * Math.cos(angle)];
  };
  edged([toward(0, -10), toward(0, 10), toward(0.8, 5), toward(0, 10), toward(-0.8, 5)]);
  label(pen, "N", toward(0, 19)[0] - 5, toward(0, 19)[1] + 5, INK);
}

/** Where Enter clicks. */
export function drawCross(pen, { middle: [u, v] }) {
  pen.lineWidth = 1.5;
  line(pen, [[u - 12, v], [u + 12, v]], "#fff");
  line(pen, [[u, v - 12], [u, v + 12]], "#fff");
}
