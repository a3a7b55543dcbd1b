// Which part of a segment the map shows. Places are metres, with x up and y left. Points are CSS pixels.

const LEAST_SCALE = 0.02, MOST_SCALE = 4000;

/** Converts between places and points on a canvas, and pans and zooms. */
export class Viewport {
  centre = [0, 0];
  #scale = 80;

  constructor(canvas) {
    this.canvas = canvas;
  }

  /** Pixels a metre. */
  get scale() {
    return this.#scale;
  }

  set scale(scale) {
    this.#scale = Math.min(Math.max(scale, LEAST_SCALE), MOST_SCALE);
  }

  /** Reading a canvas's size is slow, so it is done once for each drawing. */
  measure() {
    [this.width, this.height] = [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  get middle() {
    return [this.width / 2, this.height / 2];
  }

  point = ([x, y]) => [this.width / 2 - (y - this.centre[1]) * this.scale, this.height / 2 - (x - this.centre[0]) * this.scale];

  place([u, v]) {
    return [this.centre[0] - (v - this.height / 2) / this.scale, this.centre[1] - (u - this.width / 2) / this.scale];
  }

  shows(place, margin = 0) {
    const [u, v] = this.point(place);
    return u > -margin && u < this.width + margin && v > -margin && v < this.height + margin;
  }

  /** Zooms by a factor, and takes what lay at one point to another. */
  carry(from, to, factor = 1) {
    const before = this.place(from);
    this.scale *= factor;
    const after = this.place(to);
    this.centre = this.centre.map((part, axis) => part + before[axis] - after[axis]);
  }

  fit(places) {
    if (!places.length) return;
    const ends = [0, 1].map((axis) => [Math.min, Math.max].map((pick) => places.reduce((end, each) => pick(end, each[axis]), places[0][axis])));
    this.centre = ends.map(([low, high]) => (low + high) / 2);
    this.scale = 0.88 * Math.min(...[this.height, this.width].map((room, axis) => room / (ends[axis][1] - ends[axis][0])));
  }
}
