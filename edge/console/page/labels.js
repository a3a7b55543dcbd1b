// Labels on their way to the survey. The browser keeps each until the survey shows it, so that neither a reload
// nor a cut link loses one.

import { post, say } from "./orders.js";

const PAUSE_MS = 400, RETRY_MS = 2000;

/** Holds what has been typed, and sends it until it has been saved. */
export class Labels {
  #drafts = new Map(); // by contact id
  #changed = new Set();

  constructor(contacts) {
    this.contacts = contacts;
    addEventListener("pagehide", () => this.send());
  }

  /** A draft has its contact's first time too, since another run may give that id to another object. */
  start({ identity }) {
    this.prefix = `label/1/${identity}/`;
    const stored = Object.entries(localStorage).filter(([key]) => key.startsWith(this.prefix));
    this.#drafts = new Map(stored.map(([key, draft]) => [Number(key.slice(this.prefix.length)), { ...JSON.parse(draft), due: 0 }]));
  }

  typed(id) {
    const draft = this.#drafts.get(id);
    return draft && draft.time === this.contacts.get(id)?.first_time ? draft.label : undefined;
  }

  /** By id, all that the contacts do not show yet. */
  get unsaved() {
    return [...this.#drafts.keys()].map((id) => [id, this.typed(id)]).filter(([, label]) => label !== undefined);
  }

  type(id, label) {
    const draft = { label, time: this.contacts.get(id).first_time };
    localStorage[this.prefix + id] = JSON.stringify(draft);
    this.#drafts.set(id, Object.assign(this.#drafts.get(id) ?? {}, draft, { due: performance.now() + PAUSE_MS }));
    this.#changed.add(id);
  }

  /** Sends what is due, and returns the ids whose cards are out of date. */
  update() {
    for (const [id, draft] of this.#drafts) {
      const contact = this.contacts.get(id), isDue = performance.now() > draft.due;
      if (!contact) this.#passOn(id, draft);
      else if (contact.first_time !== draft.time) this.#drop(id, `contact ${id} is now another one`);
      else if (draft.saved !== draft.label && isDue) this.#send(id, draft);
      // A merge, or another operator, may have changed it again before the page saw it.
      else if (draft.saved === draft.label && ((contact.label ?? "") === draft.label || (isDue && contact !== draft.before))) this.#drop(id);
    }
    return [...this.#changed].filter((id) => this.#changed.delete(id));
  }

  /** Sends them all now. */
  send() {
    return Promise.all(this.unsaved.map(([id]) => this.#send(id, this.#drafts.get(id))));
  }

  /** One at a time for a contact, so that an earlier label cannot overtake a later. */
  async #send(id, draft) {
    while (draft.sending) await draft.sending;
    const { label } = draft;
    if (this.#drafts.get(id) !== draft || draft.saved === label) return;
    Object.assign(draft, { due: Infinity, saved: null, before: this.contacts.get(id) });
    const { refusal } = await (draft.sending = post({ control: { control: "edit_contact", contact: id, label } }));
    if (refusal && refusal !== draft.refusal) say(`The label of contact ${id} is not saved yet, and is kept here: ${refusal}`, true);
    Object.assign(draft, { sending: null, refusal, saved: refusal ? null : label, due: Math.min(draft.due, performance.now() + RETRY_MS) });
  }

  /** To the contact that has absorbed its own, if one has. */
  #passOn(id, { label }) {
    const heir = [...this.contacts.values()].find((each) => each.absorbed.includes(id));
    if (!heir) return;
    this.#drop(id);
    if (label && !heir.label?.includes(label)) this.type(heir.id, [heir.label, label].filter(Boolean).join("; ").slice(0, 100));
  }

  #drop(id, why) {
    if (why) say(`The label "${this.#drafts.get(id).label}" was not saved: ${why}`, true);
    localStorage.removeItem(this.prefix + id);
    this.#drafts.delete(id);
    this.#changed.add(id);
  }
}
