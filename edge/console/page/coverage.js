// The colours in which the map shows how often the ground was seen.

import { $, element } from "./dom.js";

// A tile's level is 1 where the ground was in view but hidden, and n + 1 where n frames saw it.
const BANDS = [
  { from: 0, colour: [0, 0, 0, 0], words: "Never in view" },
  { from: 1, colour: [235, 50, 50, 190], words: "In view, but in shadow or unlit" },
  { from: 2, colour: [240, 230, 110, 150], words: "Seen in 1 to 9 frames" },
  { from: 11, colour: [60, 190, 190, 130], words: "10 to 99 frames" },
  { from: 101, colour: [50, 100, 230, 130], words: "100 or more" },
];
const COLOURS = Array.from({ length: 256 }, (_, level) => BANDS.findLast(({ from }) => from <= level).colour);

const swatch = (colour) => element("i", { style: `background: rgb(${colour.slice(0, 3)})` });
$("legend").append(...BANDS.map(({ colour, words }) => element("li", {}, swatch(colour), words)));

export function coloured(tile) {
  const canvas = new OffscreenCanvas(tile.width, tile.height), pen = canvas.getContext("2d", { willReadFrequently: true });
  pen.drawImage(tile, 0, 0);
  const pixels = pen.getImageData(0, 0, tile.width, tile.height);
  for (let at = 0; at < pixels.data.length; at += 4) pixels.data.set(COLOURS[pixels.data[at]], at);
  pen.putImageData(pixels, 0, 0);
  tile.close();
  return canvas.transferToImageBitmap();
}
