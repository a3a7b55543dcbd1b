// Plays a finished survey back: the time line, with the fan and the footprint in step, and the passes over a place.

import { $, element, latestOnly } from "./dom.js";
import { drawFan } from "./fan.js";
import { get, post, say } from "./orders.js";
import { moment } from "./wording.js";

const MOST_PASSES = 50, MOST_SKIPPED = 30;
const slider = $("frame");

/** Shows one stored frame at a time. */
export class Playback {
  view = "preview";
  #timeline = null;
  #place = ""; // as it goes in a path
  #passes = [];
  #shown = null;
  #playing = null; // a token of the present play

  constructor(map) {
    this.map = map;
    slider.oninput = () => this.#seek(slider.valueAsNumber);
    $("play").onclick = () => this.toggle();
    $("back").onclick = () => this.step(-1);
    $("on").onclick = () => this.step(1);
    $("locate").onsubmit = (event) => this.#locate(event);
    new ResizeObserver(() => this.#draw()).observe($("fan"));
  }

  async start({ live }) {
    this.#timeline = this.#shown = null;
    this.#pause();
    if (live) return;
    const timeline = await get("timeline");
    if (!timeline.frames) return drawFan({ note: timeline.refusal ?? "This survey has no frames" });
    this.#timeline = timeline;
    slider.max = timeline.frames - 1;
    this.#showPasses(null);
    this.#seek(0, false);
  }

  setView(view) {
    this.view = view;
    if (this.#timeline && !this.#playing) this.#seek(slider.valueAsNumber, false);
  }

  step(frames) {
    if (this.#timeline) this.#seek(slider.valueAsNumber + frames);
  }

  toggle() {
    if (this.#playing) this.#pause();
    else if (this.#timeline) this.#play();
  }

  /** Lists the passes over a place, and goes to the frame that shows it best. */
  showPlace = latestOnly(async ({ segment, x, y }) => {
    if (!this.#timeline) return;
    this.#place = `/${segment}/${x.toFixed(3)}/${y.toFixed(3)}`;
    const passes = await get(`passes${this.#place}`);
    if (passes.refusal) return say(`The frames cannot be found: ${passes.refusal}`, true);
    this.#showPasses(passes);
    this.#seek(passes[0]?.best ?? slider.valueAsNumber, false);
  });

  #showPasses(passes) {
    const share = (number) => `${(100 * number) / Math.max(slider.max, 1)}%`;
    const mark = (className, first, last) => element("i", { className, style: `left: ${share(first)}; width: ${share(last - first)}` });
    this.#passes = passes ?? [];
    const buttons = this.#passes.slice(0, MOST_PASSES).map(({ best, dive, utc, time }) => {
      return element("button", { onclick: () => this.#seek(best) }, `Dive ${dive}, ${utc?.slice(11, 19) ?? moment(utc, time)}`);
    });
    const none = passes ? "No frame saw that place" : "Choose a contact, or click the mosaic, for the frames that saw it";
    $("passes").replaceChildren(...(buttons.length ? buttons : [none]));
    const dives = this.#timeline.dives.slice(1).map(({ first }) => mark("dive", first, first));
    $("marks").replaceChildren(...dives, ...this.#passes.map(({ first, last }) => mark("pass", first, last)));
  }

  #pause() {
    this.#playing = null;
    $("play").textContent = "Play";
  }

  /** At the recording's own pace. Frames are skipped when they cannot be fetched so fast. */
  async #play() {
    const token = (this.#playing = {}), last = this.#timeline.frames - 1;
    $("play").textContent = "Pause";
    let number = slider.valueAsNumber === last ? 0 : slider.valueAsNumber, due = performance.now();
    while (this.#playing === token) {
      const frame = await this.#fetch(number);
      if (this.#playing !== token) return;
      slider.value = number;
      this.#show(frame, true);
      if (frame.refusal || frame.can_locate || number === last) return this.#pause();
      const interval = Math.max(1000 * frame.interval, 1), behind = Math.ceil((performance.now() - due) / interval);
      const frames = behind > MOST_SKIPPED ? 1 : Math.max(behind - 1, 1);
      due = behind > MOST_SKIPPED ? performance.now() : due + frames * interval;
      number = Math.min(number + frames, last);
      await new Promise((resolve) => setTimeout(resolve, due - performance.now()));
    }
  }

  /** With `reveal`, the map goes to the frame if that is out of sight. */
  #seek(number, reveal = true) {
    this.#pause();
    slider.value = number;
    this.#fetchAndShow(slider.valueAsNumber, reveal);
  }

  #fetchAndShow = latestOnly(async (number, reveal) => this.#show(await this.#fetch(number), reveal));

  async #fetch(number) {
    const frame = await get(`frame/${number}/${this.view}${this.#place}`);
    if (frame.picture) frame.picture.image = await createImageBitmap(new Blob([Uint8Array.from(atob(frame.picture.jpeg), (byte) => byte.charCodeAt())]));
    return frame;
  }

  #show(frame, reveal) {
    this.#shown?.picture?.image.close();
    this.#shown = frame;
    this.#draw();
    $("locate").hidden = !frame.can_locate;
    $("missing").textContent = frame.missing;
    if (frame.refusal) return this.map.showSonar(null);
    const { number, dive, utc, time, pose, view } = frame;
    $("clock").value = `${moment(utc, time)}\nDive ${dive}, frame ${number + 1} of ${this.#timeline.frames}`;
    this.#passes.slice(0, MOST_PASSES).forEach(({ first, last }, at) => ($("passes").children[at].ariaPressed = first <= number && number <= last));
    this.map.showSonar({ pose, footprint: view?.footprint ?? [] }, reveal);
  }

  #draw() {
    const frame = this.#shown;
    if (frame) drawFan({ ...frame, note: frame.refusal ?? frame.picture?.note ?? (frame.can_locate ? "" : frame.missing) });
  }

  async #locate(event) {
    event.preventDefault();
    const { refusal } = await post({ recordings: event.target.elements.path.value });
    say(refusal ? `Not found: ${refusal}` : "Found", refusal);
    if (!refusal) this.#seek(slider.valueAsNumber, false);
  }
}
