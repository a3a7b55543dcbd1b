// The map of one segment: what it shows, where it looks, and the tool in hand.

import { blank, tint } from "./canvas.js";
import { coloured } from "./coverage.js";
import { $, latestOnly, tell } from "./dom.js";
import { ZOOM_STEP, listenToGestures } from "./gestures.js";
import * as layers from "./map_layers.js";
import { get } from "./orders.js";
import { TILE, Tiles } from "./tiles.js";
import { Viewport } from "./viewport.js";
import { position } from "./wording.js";

const canvas = $("map"), REACH = 14; // pixels from a contact, within which a click is on it
const RULER = { name: "ruler", hint: "Drag to measure, or click both ends" };

/** Draws the mosaic with all that lies on it, and tells `onClick` or the tool what is clicked. */
export class MapView {
  tool = null; // its name, its hint, and use(place, contact)
  #view = new Viewport(canvas);
  #segment = null;
  #mode = "follow"; // or "fit", or "free"
  #sonar = null; // its segment, its place and its footprint
  #framed = null; // the footprint's length that the zoom suits
  #ruler = []; // its ends
  #chosen = null;
  #headings = {};
  #showsCoverage = false;
  #queued = false;

  constructor(contacts) {
    this.contacts = contacts;
    this.start({ live: true });
    for (const mode of ["follow", "fit"]) $(mode).onclick = () => this.#set(mode);
    $("segment").onchange = () => this.#set("fit", Number($("segment").value));
    $("ruler").onclick = () => this.takeTool(this.tool === RULER ? null : RULER);
    $("coverage").onclick = () => this.#redraw((this.#showsCoverage = !this.#showsCoverage));
    $("zoom-in").onclick = () => this.#carry(this.#view.middle, this.#view.middle, ZOOM_STEP);
    $("zoom-out").onclick = () => this.#carry(this.#view.middle, this.#view.middle, 1 / ZOOM_STEP);
    canvas.onfocus = canvas.onblur = () => this.#redraw();
    listenToGestures(canvas, {
      hover: (point) => this.#showCursor(this.#view.place(point)),
      drag: (from, to, start) => (this.tool === RULER ? this.#measure([start, to].map((each) => this.#view.place(each))) : this.#carry(from, to, 1)),
      carry: (...how) => this.#carry(...how),
      click: (point) => this.#click(this.#view.place(point)),
      cancel: () => this.takeTool(null),
    });
    new ResizeObserver(() => this.#redraw()).observe(canvas);
  }

  get segment() {
    return this.#segment;
  }

  start({ live }) {
    this.mosaic = new Tiles("tile", () => this.#redraw());
    this.coverage = new Tiles("coverage", () => this.#redraw(), coloured);
    this.track = new Map();
    this.#chosen = this.#sonar = this.#framed = null;
    this.takeTool(null);
    this.#set(live ? "follow" : "fit", null);
  }

  update({ tiles: mosaic, coverage, track, contacts, headings, status }) {
    for (const tile of mosaic.reverse()) this.mosaic.note(...tile);
    for (const tile of coverage.reverse()) this.coverage.note(...tile);
    for (const part of track) this.track.set(part.part, part);
    const { segments } = this.mosaic, hasTurned = JSON.stringify(headings) !== JSON.stringify(this.#headings);
    this.#headings = headings;
    if (!segments.has(this.#segment) && this.#segment !== this.#sonar?.segment) {
      const largest = [...segments].sort((a, b) => b[1].places.size - a[1].places.size)[0];
      this.#set(this.#mode, new Map(status?.joined).get(this.#segment) ?? largest?.[0] ?? null);
    }
    const numbers = [...segments.keys()].sort((a, b) => a - b), select = $("segment");
    if (String(numbers) !== String([...select.options].map((option) => option.value))) {
      select.replaceChildren(...numbers.map((number) => new Option(`Segment ${number}`, number)));
    }
    if (select.value !== String(this.#segment)) select.value = this.#segment;
    if (mosaic.length || coverage.length || track.length || contacts.length || hasTurned) this.#redraw();
  }

  /** With `reveal`, the map goes to the sonar if that is out of sight. */
  showSonar(seen, reveal = false) {
    const before = JSON.stringify(this.#sonar);
    this.#sonar = seen && onMap(seen);
    if (this.#sonar && (this.#mode === "follow" || (reveal && this.#isOutOfSight(this.#sonar)))) this.#set("follow", this.#sonar.segment);
    else if (before !== JSON.stringify(this.#sonar)) this.#redraw();
  }

  choose(id) {
    this.#redraw((this.#chosen = id));
  }

  goTo({ segment, x, y, size }) {
    this.#view.centre = [x, y];
    this.#view.scale = Math.min(canvas.clientWidth, canvas.clientHeight) / (8 * size);
    this.#set("free", segment);
  }

  takeTool(tool) {
    [this.tool, this.#ruler] = [tool, []];
    canvas.classList.toggle("tool", tool !== null);
    tell($("hint"), tool && `${tool.hint}. Escape cancels`);
    this.#redraw();
  }

  useTool(place, contact) {
    const { use } = this.tool;
    this.takeTool(null);
    use(place, contact);
  }

  #set(mode, segment = this.#segment) {
    if (segment !== this.#segment) [this.#ruler, $("cursor").value] = [[], ""]; // they were of other coordinates
    if (mode !== this.#mode) this.#framed = null;
    [this.#mode, this.#segment] = [mode, segment];
    this.#redraw();
  }

  #isOutOfSight({ segment, middle }) {
    return segment !== this.#segment || !this.#view.shows(middle);
  }

  /** Zooming leaves the map following the sonar, and panning ends that. */
  #carry(from, to, factor) {
    this.#view.carry(from, to, factor);
    this.#set(this.#mode === "follow" && factor !== 1 ? "follow" : "free");
  }

  #measure(ends) {
    this.#ruler = ends;
    this.#set("free");
  }

  #click([x, y]) {
    if (this.#segment === null) return;
    const view = this.#view, gap = (each) => Math.hypot(each.x - x, each.y - y) * view.scale, place = { segment: this.#segment, x, y };
    const near = this.#shownContacts().filter((each) => gap(each) < Math.max(layers.ringRadius(view, each), REACH));
    const [contact] = near.sort((a, b) => gap(a) - gap(b));
    if (this.tool === RULER) this.#measure(this.#ruler.length === 1 ? [...this.#ruler, [x, y]] : [[x, y]]);
    else if (this.tool) this.useTool(place, contact);
    else this.onClick(place, contact);
  }

  #showCursor = latestOnly(async ([x, y]) => {
    const found = this.#segment in this.#headings && (await get(`earth/${this.#segment}/${x.toFixed(3)}/${y.toFixed(3)}`));
    const onEarth = found?.length ? `${position({ latitude: found[0], longitude: found[1] })}\n` : "";
    $("cursor").value = `${onEarth}x ${x.toFixed(2)} m, y ${y.toFixed(2)} m`;
  });

  #shownContacts() {
    return [...this.contacts.values()].filter((each) => each.segment === this.#segment && (each.verdict !== "rejected" || each.id === this.#chosen));
  }

  #redraw() {
    if (this.#queued) return;
    this.#queued = true;
    requestAnimationFrame(() => {
      this.#queued = false;
      this.#draw();
    });
  }

  #aim(mosaic, sonar, track) {
    const view = this.#view;
    if (this.#mode === "follow" && sonar) {
      view.centre = sonar.middle;
      if (sonar.length && Math.abs(sonar.length / (this.#framed ?? 1e9) - 1) > 0.2) {
        view.scale = Math.min(view.width, view.height) / (1.9 * (this.#framed = sonar.length));
      }
    } else if (this.#mode === "fit" || (this.#mode === "follow" && !this.#framed)) {
      const side = TILE * mosaic?.metresPerPx, tiles = [...(mosaic?.places.values() ?? [])];
      const corners = tiles.flatMap(([row, column]) => [0, 1].map((end) => [-(row + end) * side, -(column + end) * side]));
      view.fit([...corners, ...track.flatMap((part) => part.points), ...this.#shownContacts().map(({ x, y }) => [x, y])]);
    }
  }

  #draw() {
    const { pen, width, height } = blank(canvas), view = this.#view, segment = this.#segment;
    const mosaic = this.mosaic.segments.get(segment), sonar = this.#sonar?.segment === segment ? this.#sonar : null;
    const track = [...this.track.values()].filter((part) => part.segment === segment);
    for (const name of ["follow", "fit", "ruler"]) $(name).ariaPressed = name === this.#mode || name === this.tool?.name;
    $("legend").hidden = !($("coverage").ariaPressed = this.#showsCoverage);
    $("legend").classList.toggle("empty", !this.coverage.segments.has(segment));
    view.measure();
    if (!width || !height) return;
    this.#aim(mosaic, sonar, track);
    if (mosaic) layers.drawTiles(pen, view, this.mosaic, segment, mosaic.metresPerPx);
    tint(pen, width, height);
    pen.imageSmoothingEnabled = false;
    if (mosaic && this.#showsCoverage) layers.drawTiles(pen, view, this.coverage, segment, mosaic.metresPerPx);
    layers.drawTrack(pen, view, track);
    if (sonar) layers.drawSonar(pen, view, sonar);
    layers.drawContacts(pen, view, this.#shownContacts(), this.#chosen);
    const ruler = this.#ruler.length && layers.drawRuler(pen, view, [this.#ruler[0], this.#ruler.at(-1)]);
    canvas.ariaLabel = ruler ? `Ruler: ${ruler}` : "The mosaic";
    layers.drawScale(pen, view, this.#headings[segment]);
    if (canvas.matches(":focus-visible")) layers.drawCross(pen, view);
  }
}

/** A footprint in the sonar's frame, carried to its pose, with its middle and its furthest reach. */
function onMap({ pose: { segment, x, y, yaw }, footprint }) {
  const carried = ([ahead, port]) => [x + Math.cos(yaw) * ahead - Math.sin(yaw) * port, y + Math.sin(yaw) * ahead + Math.cos(yaw) * port];
  const forward = footprint.length ? footprint.map(([ahead]) => ahead) : [0], length = Math.max(...forward);
  return { segment, place: [x, y], footprint: footprint.map(carried), middle: carried([(Math.min(...forward) + length) / 2, 0]), length };
}
