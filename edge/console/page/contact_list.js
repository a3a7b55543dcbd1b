// The list of contacts. It is filtered and sorted only when the operator asks, so no card moves under their aim.

import { fillCard, markGone, newCard } from "./card.js";
import { $ } from "./dom.js";

const list = $("contacts"), byText = new Intl.Collator(undefined, { numeric: true });
const ORDERS = {
  id: (a, b) => a.id - b.id,
  score: (a, b) => (b.sightings && b.confidence) - (a.sightings && a.confidence),
  length: (a, b) => b.length - a.length,
  label: (a, b) => !a.label - !b.label || byText.compare(a.label, b.label),
};

/** Keeps a card for each contact, and knows which is chosen. */
export class ContactList {
  chosen = null; // an id
  #cards = new Map(); // with those that the filter leaves out
  #arrivals = []; // ids that have come since the operator last went to them

  constructor(contacts, labels) {
    Object.assign(this, { contacts, labels });
    $("show").onchange = $("sort").onchange = $("search").oninput = () => this.arrange();
  }

  start({ live, read_only: readOnly }) {
    Object.assign(this, { live, readOnly, chosen: null });
    this.#cards.clear();
    this.arrange();
  }

  update(ids) {
    const hadAny = this.#cards.size > 0;
    for (const id of ids.sort((a, b) => a - b)) {
      const contact = this.contacts.get(id), isNew = contact && !this.#cards.has(id);
      if (isNew) this.#cards.set(id, newCard(id));
      if (contact) fillCard(this.#cards.get(id), contact, this.labels.typed(id), this.readOnly);
      else if (this.#cards.has(id)) markGone(this.#cards.get(id));
      if (isNew && hadAny && this.#passes(contact)) this.#insert(id);
    }
    if (ids.length) hadAny ? this.#showCounts() : this.arrange();
  }

  /** Filters and sorts afresh. */
  arrange() {
    const shown = [...this.contacts.values()].filter((each) => this.#passes(each)).sort(ORDERS.id).sort(ORDERS[$("sort").value]);
    const cards = new DocumentFragment(), scrolled = list.scrollTop;
    for (const { id } of shown) cards.append(this.#cards.get(id));
    list.replaceChildren(cards);
    list.scrollTop = scrolled;
    this.#arrivals = [];
    this.#showCounts();
  }

  choose(id) {
    this.card?.classList.remove("chosen");
    this.chosen = id;
    if (this.card && !this.card.isConnected) this.#insert(id);
    this.card?.classList.add("chosen");
    this.#arrivals = this.#arrivals.filter((each) => each !== id);
    this.#showCounts();
  }

  scrollToChosen() {
    this.card?.scrollIntoView({ block: "nearest" });
  }

  get card() {
    return this.#cards.get(this.chosen);
  }

  /** The id of the next card down, or up, if there is one. */
  neighbour(down) {
    const next = down ? "nextElementSibling" : "previousElementSibling";
    let card = this.card?.isConnected ? this.card[next] : list.firstElementChild;
    while (card?.classList.contains("gone")) card = card[next];
    return card ? Number(card.dataset.id) : null;
  }

  /** The first contact that the operator has yet to go to. They then count as seen. */
  takeArrival() {
    return this.#arrivals.splice(0).find((id) => this.contacts.has(id)) ?? null;
  }

  #passes({ id, verdict, label, sightings }) {
    const show = $("show").value, text = $("search").value.trim().toLowerCase();
    const isFound = !text || text === String(id) || label?.toLowerCase().includes(text);
    return isFound && (show === "all" || show === verdict || (show === "added" && !sightings));
  }

  /** A new contact has the highest number, so it goes last in any order. */
  #insert(id) {
    let before = list.lastElementChild;
    while ($("sort").value === "id" && before && Number(before.dataset.id) > id) before = before.previousElementSibling;
    list.insertBefore(this.#cards.get(id), before ? before.nextElementSibling : list.firstElementChild);
    if (this.live) this.#arrivals.push(id);
  }

  #showCounts() {
    let open = 0;
    for (const { verdict } of this.contacts.values()) open += verdict === "open";
    $("count").textContent = `${this.contacts.size} contact${this.contacts.size === 1 ? "" : "s"}, ${open} open`;
    $("arrivals").textContent = this.#arrivals.length ? `${this.#arrivals.length} new` : "";
  }
}
