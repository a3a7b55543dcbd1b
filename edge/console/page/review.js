// What the operator does to contacts: verdicts, labels, adding, moving, merging and deleting, and undoing those.

import { enlarge } from "./card.js";
import { $ } from "./dom.js";
import { order, say } from "./orders.js";

const MOST_UNDONE = 200;
const edit = (contact, fields) => ({ control: "edit_contact", contact, ...fields });
const restore = (contact) => ({ control: "restore_contact", contact });

/** Turns clicks on cards and on the map into orders, and remembers how to undo each. */
export class Review {
  verdicts = new Map(); // by id: those that are on their way, or that the contacts do not show yet
  #steps = []; // each with its words, and the controls that undo it
  #queue = Promise.resolve();
  #adding = null; // where a contact has been added, until it comes
  #labelBefore = null;

  constructor(contacts, labels, list, map, playback) {
    Object.assign(this, { contacts, labels, list, map, playback });
    $("contacts").onclick = (event) => this.#clickCard(event);
    $("contacts").addEventListener("focusin", ({ target }) => (this.#labelBefore = target.value));
    $("contacts").oninput = ({ target }) => labels.type(idOf(target), target.value);
    $("contacts").onchange = ({ target }) => this.#finishLabel(target);
    $("arrivals").onclick = () => this.goTo(list.takeArrival());
    $("reopen").onclick = () => this.judge("open");
    for (const name of ["add", "merge", "move", "delete", "undo"]) $(name).onclick = () => this[name]();
    map.onClick = (place, contact) => {
      this.#choose(contact?.id ?? null);
      list.scrollToChosen();
      playback.showPlace(contact ?? place);
    };
  }

  start({ run, read_only: readOnly }) {
    const stored = JSON.parse(sessionStorage.undo ?? "{}");
    Object.assign(this, { run, readOnly });
    this.#steps = stored.run === run ? stored.steps : [];
    this.verdicts.clear();
    for (const button of document.querySelectorAll(".edits")) button.disabled = readOnly;
  }

  update(ids) {
    for (const contact of ids.map((id) => this.contacts.get(id)).filter(Boolean)) {
      if (this.verdicts.get(contact.id) === contact.verdict) this.verdicts.delete(contact.id);
      if (this.#adding && !contact.sightings && contact.id > this.#adding.after) this.#added(contact);
    }
    const chosen = this.readOnly ? null : this.chosen;
    $("reopen").disabled = !chosen || chosen.verdict === "open";
    $("merge").disabled = !chosen;
    $("move").disabled = $("delete").disabled = !chosen || chosen.sightings > 0;
    $("undo").disabled = this.readOnly || !this.#steps.length;
    $("undo").title = this.#steps.at(-1)?.words ?? "";
    for (const name of ["add", "merge", "move"]) $(name).ariaPressed = this.map.tool?.name === name;
  }

  get chosen() {
    return this.contacts.get(this.list.chosen);
  }

  /** Once all that has been ordered has had its answer. */
  get settled() {
    return this.#queue;
  }

  goTo(id) {
    const contact = this.contacts.get(id);
    if (!contact) return;
    this.#choose(id);
    this.list.scrollToChosen();
    this.map.goTo(contact);
    this.playback.showPlace(contact);
  }

  /** Giving a verdict again changes nothing, unless it settles a conflict. */
  judge(verdict, contact = this.chosen) {
    if (!contact) return;
    const { id } = contact, before = this.verdicts.get(id) ?? contact.verdict;
    const words = `Contact ${id} ${verdict === "open" ? "reopened" : verdict}`;
    if (before === verdict && !contact.conflict) return say(`Contact ${id} is already ${verdict}`);
    this.verdicts.set(id, verdict);
    this.#enqueue(async () => {
      const obeyed = await this.#do(edit(id, { verdict }), words, [edit(id, { verdict: before })]);
      if (!obeyed || contact.verdict === verdict) this.verdicts.delete(id);
    });
  }

  add() {
    this.#withTool("add", "Click where the new contact lies", ({ segment, x, y }) => {
      this.#enqueue(async () => {
        this.#adding = { segment, x, y, after: [...this.contacts.keys()].reduce((a, b) => Math.max(a, b), 0) };
        if (!(await order({ control: "add_contact", segment, x, y }, "Contact added"))) this.#adding = null;
      });
    });
  }

  move() {
    const { id, x, y, segment, sightings } = this.chosen ?? {};
    if (sightings !== 0) return;
    const to = (x, y) => ({ control: "move_contact", contact: id, x, y });
    this.#withTool("move", `Click where contact ${id} lies`, (place) => {
      if (place.segment !== segment) say(`Not done: contact ${id} lies in segment ${segment}`, true);
      else this.#enqueue(() => this.#do(to(place.x, place.y), `Contact ${id} moved`, [to(x, y)]));
    });
  }

  delete() {
    const { id, sightings } = this.chosen ?? {};
    if (sightings === 0) this.#enqueue(() => this.#do({ control: "delete_contact", contact: id }, `Contact ${id} deleted`, [restore(id)]));
  }

  merge() {
    const contact = this.chosen?.id;
    if (!contact) return;
    this.#withTool("merge", `Choose the contact to keep in place of ${contact}, on the map or in the list`, (_, kept) => {
      if (!kept) return say("Not done: there is no contact there", true);
      this.goTo(kept.id);
      const label = this.labels.typed(kept.id) ?? kept.label ?? "", verdict = this.verdicts.get(kept.id) ?? kept.verdict;
      this.#enqueue(async () => {
        await this.labels.send();
        const undoing = [restore(contact), edit(kept.id, { label, verdict })];
        await this.#do({ control: "merge_contacts", contact, into: kept.id }, `Contact ${contact} merged into ${kept.id}`, undoing);
      });
    });
  }

  /** Enter on a card: the end of a merge, or else a closer look. */
  open() {
    if (this.map.tool?.name === "merge") this.map.useTool(null, this.chosen);
    else if (this.chosen) enlarge(this.chosen);
  }

  undo() {
    this.#enqueue(async () => {
      const step = this.#steps.at(-1);
      if (!step) return say("There is nothing to undo");
      while (step.controls.length) {
        const [control] = step.controls, isTyped = control.label !== undefined && this.labels.typed(control.contact) !== undefined;
        if (isTyped) this.labels.type(control.contact, control.label);
        this.verdicts.delete(control.contact);
        // One whose contact has since gone can never be undone, and must not bar those before it.
        if (!(await order(control, `Undone: ${step.words}`)) && this.contacts.has(control.contact)) return;
        step.controls.shift();
        this.goTo(control.contact);
      }
      this.#remember(this.#steps.filter((each) => each !== step));
    });
  }

  #clickCard({ target }) {
    const contact = this.contacts.get(idOf(target));
    if (!contact) return;
    if (this.map.tool?.name === "merge") return this.map.useTool(null, contact);
    if (target.dataset.verdict) this.judge(target.dataset.verdict, contact);
    if (target.dataset.verdict || target.matches("input")) return this.#choose(contact.id);
    if (target.closest(".chip")) enlarge(contact);
    this.goTo(contact.id);
  }

  #choose(id) {
    this.list.choose(id);
    this.map.choose(id);
  }

  #finishLabel(input) {
    const id = idOf(input);
    this.#remember([...this.#steps, { words: `Contact ${id} labelled`, controls: [edit(id, { label: this.#labelBefore })] }]);
    this.#labelBefore = input.value;
    this.labels.send();
  }

  #added({ id, segment, x, y }) {
    if (segment !== this.#adding.segment || Math.hypot(x - this.#adding.x, y - this.#adding.y) > 0.1) return; // another operator's
    this.#adding = null;
    this.#remember([...this.#steps, { words: `Contact ${id} added`, controls: [{ control: "delete_contact", contact: id }] }]);
    this.#choose(id);
    this.list.scrollToChosen();
  }

  #withTool(name, hint, use) {
    if (!this.readOnly) this.map.takeTool(this.map.tool?.name === name ? null : { name, hint, use });
  }

  /** Orders go one at a time, so that they are done, and undone, in the order that they were given. */
  #enqueue(work) {
    this.#queue = this.#queue.then(work);
  }

  async #do(control, words, controls) {
    const obeyed = await order(control, words);
    if (obeyed) this.#remember([...this.#steps, { words, controls }]);
    return obeyed;
  }

  #remember(steps) {
    this.#steps = steps.slice(-MOST_UNDONE);
    sessionStorage.undo = JSON.stringify({ run: this.run, steps: this.#steps });
  }
}

function idOf(part) {
  return Number(part.closest("li")?.dataset.id);
}
