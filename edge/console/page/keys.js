// The keyboard's shortcuts, and the table that lists them.

import { $, element } from "./dom.js";

export function listenToKeys(list, map, playback, review) {
  const step = (down) => review.goTo(list.neighbour(down));
  const judge = (verdict) => {
    if (!review.chosen) return;
    review.judge(verdict);
    step(true);
  };
  const shortcuts = [
    ["↓ or J", "The next contact", ["arrowdown", "j"], () => step(true)],
    ["↑ or K", "The one before", ["arrowup", "k"], () => step(false)],
    ["C", "Confirm it, and go on", ["c"], () => judge("confirmed")],
    ["R", "Reject it, and go on", ["r"], () => judge("rejected")],
    ["O", "Reopen it", ["o"], () => review.judge("open")],
    ["L", "Label it, and end with Enter", ["l"], () => editLabel(list)],
    ["Enter", "Enlarge its picture", ["enter"], () => review.open()],
    ["M", "Merge it into the one on which you next press Enter", ["m"], () => review.merge()],
    ["A", "Add a contact", ["a"], () => onMap(() => review.add())],
    ["G", "Move an added one", ["g"], () => onMap(() => review.move())],
    ["Delete", "Delete an added one", ["delete", "backspace"], () => review.delete()],
    ["U or Ctrl-Z", "Undo", ["u"], () => review.undo()],
    ["/", "Find a label or a number", ["/"], () => $("search").focus()],
    ["P", "Play or pause", ["p"], () => playback.toggle()],
    [",", "A frame back", [","], () => playback.step(-1)],
    [".", "A frame on", ["."], () => playback.step(1)],
    ["F", "Fit the map", ["f"], () => $("fit").click()],
    ["V", "Show or hide the coverage", ["v"], () => $("coverage").click()],
    ["?", "These keys", ["?"], () => $("keys").showModal()],
  ];
  $("keys").querySelector("table").append(...shortcuts.map(([keys, words]) => element("tr", {}, element("th", {}, keys), element("td", {}, words))));
  $("help").onclick = () => $("keys").showModal();

  addEventListener("keydown", (event) => {
    const { target, ctrlKey, metaKey, altKey } = event, key = event.key.toLowerCase();
    if (event.defaultPrevented || event.isComposing || document.querySelector("dialog[open]")) return;
    if (key === "escape") map.takeTool(null);
    const isTyping = target.matches("input:not([type=range])");
    if (key === "escape" || (key === "enter" && target.matches("#list input"))) return $("contacts").focus();
    // A field, a button, a menu and a slider keep the keys that work them.
    if (isTyping || altKey || (key === "enter" && target.matches("button, select")) || (key.startsWith("arrow") && target.matches("input, select"))) return;
    const wanted = ctrlKey || metaKey ? key === "z" && !event.shiftKey && "u" : key;
    const shortcut = shortcuts.find(([, , keys]) => keys.includes(wanted));
    if (!shortcut) return;
    event.preventDefault();
    if (event.repeat && !/^(arrow|[jk,.]$)/.test(key)) return; // a key that is held must not judge contacts unseen
    if (key.startsWith("arrow") || "jk".includes(key)) $("contacts").focus();
    shortcut[3]();
  });
}

function editLabel(list) {
  list.scrollToChosen();
  list.card?.querySelector("input").focus();
}

function onMap(takeTool) {
  takeTool();
  $("map").focus();
}
