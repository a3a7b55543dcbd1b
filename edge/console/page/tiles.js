// Which of a layer's tiles exist at each zoom level, and their pictures, fetched as they come into view.

import { fetchImage } from "./canvas.js";

export const TILE = 256, LEVELS = 8;
const MOST_CACHED = 400, MOST_LOADING = 4;

/** Fetches and caches the tiles that the map draws. */
export class Tiles {
  segments = new Map(); // each with its metres a pixel, and the row and column of its tiles
  #versions = new Map();
  #cache = new Map();
  #loading = new Set();
  #changes = 0;

  /** `prepare` turns each fetched picture into the one to draw. */
  constructor(layer, onLoad, prepare = (image) => image) {
    Object.assign(this, { layer, onLoad, prepare });
  }

  /** A tile has changed. Without a scale, it has gone. */
  note(segment, row, column, metresPerPx) {
    const own = this.segments.get(segment) ?? { places: new Map() };
    if (metresPerPx) own.places.set(`${row}/${column}`, [row, column]);
    else own.places.delete(`${row}/${column}`);
    if (metresPerPx) own.metresPerPx = metresPerPx;
    if (own.places.size) this.segments.set(segment, own);
    else this.segments.delete(segment);
    for (let level = 0; level < LEVELS; level++) {
      this.#versions.set(`${level}/${segment}/${row >> level}/${column >> level}`, ++this.#changes);
    }
  }

  /** The latest picture at hand, if any. A newer one is sent for. */
  picture(level, segment, row, column) {
    const name = `${level}/${segment}/${row}/${column}`, version = this.#versions.get(name), cached = this.#cache.get(name);
    if (version && cached?.version !== version) this.#load(name, version);
    if (cached) {
      this.#cache.delete(name);
      this.#cache.set(name, cached);
    }
    return cached?.image;
  }

  async #load(name, version) {
    if (this.#loading.has(name) || this.#loading.size >= MOST_LOADING) return;
    this.#loading.add(name);
    try {
      const fetched = await fetchImage(`${this.layer}/${name}.png`), image = fetched && this.prepare(fetched);
      this.#cache.get(name)?.image?.close();
      this.#cache.set(name, { version, image });
      if (this.#cache.size > MOST_CACHED) this.#cache.delete(this.#cache.keys().next().value);
      this.onLoad();
    } catch {
      // The console has gone. The alarm says so, and the tile is asked for again when it is back.
    } finally {
      this.#loading.delete(name);
    }
  }
}
