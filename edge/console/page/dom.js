// Shorthands for the page's elements.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Shows the text, or hides the element if there is none. Screen readers hear only of changes. */
export function tell(target, text) {
  target.hidden = !text;
  if (target.textContent !== (text ?? "")) target.textContent = text;
}

/** Wraps slow work so that calls never overlap, and only the latest of those that came meanwhile is run. */
export function latestOnly(work) {
  let running = false, next = null;
  return async (...values) => {
    next = values;
    if (running) return;
    running = true;
    try {
      while (next) {
        [values, next] = [next, null];
        await work(...values);
      }
    } finally {
      running = false;
    }
  };
}
