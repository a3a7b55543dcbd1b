// The mosaic, with the track, the footprint and the contacts. x is up and y is left.

import { AMBER, BLUE, GREEN, INK, blank, label, line, roundLength, tint } from "./canvas.js";
import { LEVELS, TILE, Tiles } from "./tiles.js";

const $ = (id) => document.getElementById(id);
const canvas = $("map"), LEAST_SCALE = 0.02, MOST_SCALE = 4000;

/** Draws one segment's map, and handles panning, zooming, the ruler and adding contacts. */
export class MapView {
  #centre = [0, 0];
  #scale = 80; // pixels a metre
  #segment = null;
  #mode = "follow"; // or "fit", or "free"
  #tool = null;
  #ruler = null;
  #drag = null;
  #queued = false;
  #chosen = null;

  constructor(contacts, onAdd, onChoose) {
    Object.assign(this, { contacts, onAdd, onChoose });
    this.clear();
    $("follow").onclick = () => this.#set("follow");
    $("fit").onclick = () => this.#set("fit");
    $("segment").onchange = () => {
      this.#segment = Number($("segment").value);
      this.#set("fit");
    };
    for (const tool of ["ruler", "add"]) $(tool).onclick = () => this.#take(this.#tool === tool ? null : tool);
    canvas.onpointerdown = (event) => this.#press(event);
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerup = (event) => this.#release(event);
    canvas.addEventListener("wheel", (event) => this.#zoom(event), { passive: false });
    new ResizeObserver(() => this.redraw()).observe(canvas);
  }

  clear() {
    this.tiles = new Tiles(() => this.redraw());
    this.track = new Map();
    this.#segment = this.#ruler = this.#chosen = null;
    this.#mode = "follow";
  }

  update(state, fresh) {
    for (const tile of state.tiles.reverse()) this.tiles.note(...tile);
    for (const part of state.track) this.track.set(part.part, part);
    const joined = new Map(state.status?.joined), pose = fresh ? state.result?.pose : null;
    const before = JSON.stringify(this.here);
    this.here = pose && state.status.view && { ...pose, footprint: state.status.view.footprint };
    if (!state.live && this.#mode === "follow") this.#mode = "fit";
    if (this.#mode === "follow" && pose) this.#segment = pose.segment;
    if (!this.tiles.segments.has(this.#segment) && this.#segment !== pose?.segment) {
      const largest = [...this.tiles.segments].sort((a, b) => b[1].places.size - a[1].places.size)[0];
      this.#segment = joined.get(this.#segment) ?? largest?.[0] ?? null;
    }
    const numbers = [...this.tiles.segments.keys()].sort((a, b) => a - b), select = $("segment");
    if (String(numbers) !== String([...select.options].map((option) => option.value))) {
      select.replaceChildren(...numbers.map((number) => new Option(`Segment ${number}`, number)));
    }
    if (document.activeElement !== select) select.value = this.#segment;
    if (state.tiles.length || state.track.length || state.contacts.length || before !== JSON.stringify(this.here)) this.redraw();
  }

  goTo(contact) {
    [this.#segment, this.#centre, this.#chosen] = [contact.segment, [contact.x, contact.y], contact.id];
    this.#scale = Math.min(canvas.clientWidth, canvas.clientHeight) / (8 * contact.size);
    this.#set("free");
  }

  redraw() {
    if (this.#queued) return;
    this.#queued = true;
    requestAnimationFrame(() => {
      this.#queued = false;
      this.#draw();
    });
  }

  #set(mode) {
    this.#mode = mode;
    this.redraw();
  }

  #take(tool) {
    [this.#tool, this.#ruler] = [tool, null];
    canvas.classList.toggle("tool", tool !== null);
    this.redraw();
  }

  #at = ([x, y]) => [
    canvas.clientWidth / 2 - (y - this.#centre[1]) * this.#scale,
    canvas.clientHeight / 2 - (x - this.#centre[0]) * this.#scale,
  ];

  #place({ offsetX, offsetY }) {
    return [
      this.#centre[0] - (offsetY - canvas.clientHeight / 2) / this.#scale,
      this.#centre[1] - (offsetX - canvas.clientWidth / 2) / this.#scale,
    ];
  }

  #press(event) {
    canvas.setPointerCapture(event.pointerId);
    this.#drag = { place: this.#place(event), u: event.offsetX, v: event.offsetY, moved: false };
  }

  #move(event) {
    const place = this.#place(event), drag = this.#drag;
    $("cursor").value = `x ${place[0].toFixed(2)} m, y ${place[1].toFixed(2)} m`;
    if (!drag || !(drag.moved ||= Math.hypot(event.offsetX - drag.u, event.offsetY - drag.v) > 4)) return;
    if (this.#tool === "ruler") this.#ruler = [drag.place, place];
    else this.#centre = this.#centre.map((part, axis) => part + drag.place[axis] - place[axis]);
    this.#set("free");
  }

  #release(event) {
    const [x, y] = this.#place(event), clicked = this.#drag && !this.#drag.moved;
    this.#drag = null;
    if (clicked && this.#tool === "add" && this.#segment !== null) {
      this.#take(null);
      this.onAdd(this.#segment, x, y);
    } else if (clicked) {
      const near = (each) => Math.hypot(each.x - x, each.y - y) < Math.max(each.size * 0.7, 8 / this.#scale);
      this.#chosen = this.#shownContacts().find(near)?.id ?? null;
      this.onChoose(this.#chosen);
      this.redraw();
    }
  }

  #zoom(event) {
    event.preventDefault();
    const before = this.#place(event);
    this.#scale = Math.min(Math.max(this.#scale * (event.deltaY < 0 ? 1.25 : 0.8), LEAST_SCALE), MOST_SCALE);
    const after = this.#place(event);
    this.#centre = this.#centre.map((part, axis) => part + before[axis] - after[axis]);
    this.#set(this.#mode === "follow" ? "follow" : "free");
  }

  #shownContacts() {
    return [...this.contacts.values()].filter((each) => each.segment === this.#segment && each.verdict !== "rejected");
  }

  #aim(mosaic, footprint, width, height) {
    if (this.#drag) return;
    if (this.#mode === "follow" && footprint) {
      const forward = this.here.footprint.map(([x]) => x), ahead = footprint[forward.indexOf(Math.max(...forward))];
      this.#centre = [0, 1].map((axis) => (footprint[0][axis] + ahead[axis]) / 2);
      const length = Math.hypot(ahead[0] - this.here.x, ahead[1] - this.here.y);
      if (Math.abs(length / (this.framed ?? 1e9) - 1) > 0.2) this.#scale = Math.min(width, height) / (1.9 * (this.framed = length));
    } else if ((this.#mode === "fit" || (this.#mode === "follow" && !this.framed)) && mosaic) {
      const places = [...mosaic.places.values()], side = TILE * mosaic.metresPerPx;
      const ends = [0, 1].map((axis) => [Math.min, Math.max].map((pick) => places.reduce((end, each) => pick(end, each[axis]), places[0][axis])));
      this.#centre = ends.map(([first, last]) => (-(first + last + 1) / 2) * side);
      this.#scale = Math.min(...[height, width].map((room, axis) => room / ((ends[axis][1] - ends[axis][0] + 1) * side)));
    }
  }

  #draw() {
    const { pen, width, height } = blank(canvas), mosaic = this.tiles.segments.get(this.#segment);
    const here = this.here?.segment === this.#segment ? this.here : null, [cos, sin] = [Math.cos(here?.yaw), Math.sin(here?.yaw)];
    const footprint = here?.footprint.map(([x, y]) => [here.x + cos * x - sin * y, here.y + sin * x + cos * y]);
    for (const name of ["follow", "fit", "ruler", "add"]) $(name).ariaPressed = name === this.#mode || name === this.#tool;
    if (!width || !height) return;
    this.#aim(mosaic, footprint, width, height);
    if (mosaic) this.#drawTiles(pen, mosaic.metresPerPx, width, height);
    pen.lineWidth = 1.5;
    const parts = [...this.track.values()].filter((part) => part.segment === this.#segment).sort((a, b) => a.part - b.part);
    const stretches = [];
    parts.forEach(({ part, points, continues }, at) => {
      if (!continues || parts[at - 1]?.part !== part - 1) stretches.push([]);
      stretches.at(-1).push(...points);
    });
    for (const points of stretches) line(pen, points.map(this.#at), BLUE);
    if (here) {
      line(pen, footprint.map(this.#at), INK, true);
      this.#ring(pen, [here.x, here.y], 4, INK);
    }
    for (const { id, x, y, size, verdict, label: name } of this.#shownContacts()) {
      const colour = verdict === "confirmed" ? GREEN : AMBER, radius = Math.max(size * 0.7 * this.#scale, 3), [u, v] = this.#at([x, y]);
      pen.lineWidth = id === this.#chosen ? 3 : 1.5;
      this.#ring(pen, [x, y], radius, colour);
      if (radius > 5) label(pen, `${id} ${name ?? ""}`, u + radius + 3, v + 4, colour);
    }
    pen.lineWidth = 2;
    if (this.#ruler) {
      const [from, to] = this.#ruler, [u, v] = this.#at(to), length = `${Math.hypot(to[0] - from[0], to[1] - from[1]).toFixed(2)} m`;
      line(pen, this.#ruler.map(this.#at), "#fff");
      label(pen, length, u + 8, v - 8, "#fff");
      canvas.ariaLabel = `Ruler: ${length}`;
    }
    const bar = roundLength(150 / this.#scale), end = 16 + bar * this.#scale;
    line(pen, [[16, height - 21], [16, height - 15], [end, height - 15], [end, height - 21]], INK);
    label(pen, `${bar} m`, 22, height - 22, INK);
  }

  #drawTiles(pen, metresPerPx, width, height) {
    const level = Math.min(Math.max(Math.floor(Math.log2(1.4 / (metresPerPx * this.#scale * devicePixelRatio))), 0), LEVELS - 1);
    const side = TILE * metresPerPx * 2 ** level, corner = (row, column) => this.#at([-row * side, -column * side]).map(Math.round);
    const [top, left] = this.#place({ offsetX: 0, offsetY: 0 }).map((part) => Math.floor(-part / side));
    for (let row = top; corner(row, 0)[1] < height && row < top + 200; row++) {
      for (let column = left; corner(0, column)[0] < width && column < left + 200; column++) {
        const image = this.tiles.picture(level, this.#segment, row, column), [u, v] = corner(row, column), [right, bottom] = corner(row + 1, column + 1);
        if (image) pen.drawImage(image, u, v, right - u, bottom - v);
      }
    }
    tint(pen, width, height);
  }

  #ring(pen, place, radius, colour) {
    pen.beginPath();
    pen.arc(...this.#at(place), radius, 0, 2 * Math.PI);
    pen.strokeStyle = colour;
    pen.stroke();
  }
}
