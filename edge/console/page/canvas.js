// What the fan and the map share in drawing.

export const AMBER = "#e0a030", GREEN = "#5fbf77", BLUE = "#58a8d8", INK = "#c9c2b4", PINK = "#ff66d9";

/** The cleared canvas's pen, in CSS pixels, and its size. */
export function blank(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.fillRect(0, 0, width, height);
  pen.font = "13px system-ui, sans-serif";
  return { pen, width, height };
}

/** Turns the greys drawn so far to amber, which spares night vision. */
export function tint(pen, width, height) {
  pen.save();
  pen.globalCompositeOperation = "overlay";
  pen.fillStyle = "#c8964b";
  pen.fillRect(0, 0, width, height);
  pen.restore();
}

export function line(pen, points, colour, closed = false) {
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  if (closed) pen.closePath();
  pen.strokeStyle = colour;
  pen.stroke();
}

/** Edged in black, so that it shows on bright ground too. */
export function ring(pen, centre, radius, colour, thickness) {
  pen.save();
  pen.beginPath();
  pen.arc(...centre, radius, 0, 2 * Math.PI);
  for ([pen.strokeStyle, pen.lineWidth] of [["#000", thickness + 2.5], [colour, thickness]]) pen.stroke();
  pen.restore();
}

export function label(pen, text, u, v, colour) {
  pen.save();
  pen.lineWidth = 3;
  pen.strokeStyle = "#000";
  pen.strokeText(text, u, v);
  pen.fillStyle = colour;
  pen.fillText(text, u, v);
  pen.restore();
}

/** The largest of 1, 2 and 5 times a power of ten that is at most `most`. */
export function roundLength(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return Number((power * [5, 2, 1].find((factor) => factor * power <= most * 1.000001)).toPrecision(1));
}

export async function fetchImage(path) {
  const response = await fetch(path);
  return response.ok ? createImageBitmap(await response.blob()) : null;
}
