/** Takes the pictures, videos and words off the cards of those who are blocked. */

import type { Form } from "./form";
import type { Thing } from "./replica";

export class Veil {
  /** By the form that stands in for it. */
  private readonly originals = new WeakMap<Form, Form>();
  private inUse = false;

  /** Call it before each frame, since an edit gives a card a new form. */
  apply(things: Iterable<Thing>, blocked: ReadonlySet<string>): void {
    if (blocked.size === 0 && !this.inUse) return;
    this.inUse = blocked.size > 0;
    for (const thing of things) {
      const { form, card } = thing;
      const original = this.originals.get(form);
      if (card.owner === null || !blocked.has(card.owner)) thing.form = original ?? form;
      else if (!original) {
        thing.form = veiled(form);
        this.originals.set(thing.form, form);
      }
    }
  }
}

/** What is solid stays to be seen, blank, or it would be an invisible wall. */
function veiled(form: Form): Form {
  const hidden = form.hidden || (form.flat && !form.solid);
  return { ...form, hidden, texture: null, text: "", prompt: null, link: null, editable: false };
}
