// One contact's card, and its picture enlarged. A card is changed in place, and keeps its size.

import { roundLength } from "./canvas.js";
import { $, tell } from "./dom.js";
import { contactFacts } from "./wording.js";

export function newCard(id) {
  const card = $("card").content.firstElementChild.cloneNode(true);
  card.dataset.id = card.querySelector("b").textContent = id;
  return card;
}

/** `typed` is a label that has not been saved yet, if there is one. */
export function fillCard(card, contact, typed, readOnly) {
  const input = card.querySelector("input"), remark = card.querySelector(".remark"), label = typed ?? contact.label ?? "";
  card.classList.remove("gone");
  card.querySelector(".facts").textContent = contactFacts(contact);
  if (input.value !== label) input.value = label;
  input.disabled = readOnly;
  remark.textContent = typed !== undefined ? "Not saved yet" : contact.conflict ? "Edits differ" : "";
  remark.title = contact.conflict ?? "";
  showChip(card.querySelector(".chip"), contact);
  for (const button of card.querySelectorAll("[data-verdict]")) {
    button.ariaPressed = card.classList.toggle(button.dataset.verdict, button.dataset.verdict === contact.verdict);
    button.disabled = readOnly;
  }
}

/** It stays where it is, as taking it away would move the cards below. */
export function markGone(card) {
  card.classList.add("gone");
  card.querySelector(".facts").textContent = "Merged or deleted";
  for (const control of card.querySelectorAll("input, [data-verdict]")) control.disabled = true;
}

export function enlarge(contact) {
  const dialog = $("enlarged"), title = `Contact ${contact.id}${contact.label ? `: ${contact.label}` : ""}`;
  showChip(dialog.querySelector(".chip"), contact);
  dialog.querySelector("p").textContent = [title, contactFacts(contact), contact.conflict].filter(Boolean).join("\n");
  dialog.showModal();
}

function showChip(figure, { id, chip, chip_span: span }) {
  const image = figure.querySelector("img"), scale = figure.querySelector(".scale"), path = `contacts/${id}.png?${chip}`;
  if (chip && image.getAttribute("src") !== path) image.src = path;
  const bar = span && roundLength(span / 2);
  tell(scale, bar && `${bar} m`);
  if (bar) scale.style.width = `${(100 * bar) / span}%`;
}
