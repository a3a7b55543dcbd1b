// Turns a mouse, fingers, a trackpad and keys on a canvas into drags, zooms and clicks. Points are CSS pixels.

const SLOP = { mouse: 4, pen: 6, touch: 10 }; // by which a click may slip
const WHEEL_PIXELS = [1, 40, 400]; // in each deltaMode
const WHEEL_RATE = 0.002, PINCH_RATE = 0.01; // a trackpad's pinch comes as a small wheel with Ctrl
const MOST_STEP = 0.35, KEY_STEP = 60, FINE_KEY_STEP = 4;
export const ZOOM_STEP = 1.4;
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

/** `on` has hover(point), drag(from, to, start), carry(from, to, factor), click(point) and cancel(). */
export function listenToGestures(canvas, on) {
  const pointers = new Map(), pointOf = (event) => [event.offsetX, event.offsetY];
  const middle = () => [canvas.clientWidth / 2, canvas.clientHeight / 2];
  let start = null, moved = false;

  canvas.onpointerdown = (event) => {
    if (event.button !== 0 || event.ctrlKey) return;
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, pointOf(event));
    [start, moved] = pointers.size > 1 ? [null, true] : [pointOf(event), false];
    on.hover(pointOf(event));
  };
  canvas.onpointermove = (event) => {
    const from = pointers.get(event.pointerId), to = pointOf(event);
    if (from && (moved ||= distance(start, to) > (SLOP[event.pointerType] ?? SLOP.touch))) {
      const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
      if (other) on.carry(between(from, other), between(to, other), Math.max(distance(to, other), 1) / Math.max(distance(from, other), 1));
      else if (start) on.drag(from, to, start);
      else on.carry(from, to, 1);
      pointers.set(event.pointerId, to);
    }
    on.hover(to);
  };
  canvas.onpointerup = (event) => {
    if (pointers.delete(event.pointerId) && !moved) on.click(pointOf(event));
  };
  canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
  canvas.oncontextmenu = (event) => {
    event.preventDefault();
    pointers.clear();
    on.cancel();
  };

  const wheel = (event) => {
    event.preventDefault();
    const step = -event.deltaY * WHEEL_PIXELS[event.deltaMode] * (event.ctrlKey ? PINCH_RATE : WHEEL_RATE);
    on.carry(pointOf(event), pointOf(event), Math.exp(Math.min(Math.max(step, -MOST_STEP), MOST_STEP)));
  };
  canvas.addEventListener("wheel", wheel, { passive: false });

  canvas.onkeydown = (event) => {
    const { key, shiftKey } = event, zoom = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP }[key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (key in ARROWS) on.carry(middle(), middle().map((part, axis) => part + ARROWS[key][axis] * (shiftKey ? FINE_KEY_STEP : KEY_STEP)), 1);
    else if (zoom) on.carry(middle(), middle(), zoom);
    else if (key === "Enter") on.click(middle());
    else return;
    event.preventDefault();
    on.hover(middle());
  };
}

function distance(a, b) {
  return Math.hypot(a[0] - b[0], a[1] - b[1]);
}

function between(a, b) {
  return [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];
}
