/** The one dialog: a list to choose from, or a box to type in. It has the keyboard while open. */

import { reasonOf } from "../errors";
import { byId, element, setText } from "./dom";
import { showPrefab } from "./prefab-icons";
import { schemeNow } from "./scheme";
import { sentence } from "./status";

const MOVES: Record<string, number> = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 };

const forKeys = (help: string) => (schemeNow() === "touch" ? "" : help);

export interface Question {
  title: string;
  text?: string;
  example?: string;
  multiline?: boolean;
  /** If it rejects, the box stays open with the reason and all that was typed. */
  submit(text: string): Promise<void>;
}

export class Sheet {
  private readonly dialog = byId<HTMLDialogElement>("sheet");
  private readonly list = byId("sheet-list");
  private readonly form = byId<HTMLFormElement>("sheet-form");
  private readonly input = byId<HTMLTextAreaElement>("sheet-text");
  private question: Question | null = null;
  /** Goes up whenever the content changes or goes, so that a late answer changes nothing. */
  private turn = 0;
  private busy = false;
  private wasLocked = false;

  constructor(
    private readonly lockPointer: () => void,
    private readonly notify: (problem: string) => void,
  ) {
    this.dialog.addEventListener("cancel", () => this.close());
    byId("sheet-close").addEventListener("click", () => this.close());
    this.list.addEventListener("keydown", (event) => this.moveFocus(event));
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.submit();
    });
    this.input.addEventListener("keydown", (event) => {
      // Enter also closes an input method's list of candidates.
      if (event.key !== "Enter" || event.isComposing) return;
      if ((event.shiftKey || schemeNow() === "touch") && this.question?.multiline) return;
      event.preventDefault();
      if (!event.repeat) this.submit();
    });
  }

  /** It closes once `picked` has resolved, unless that asked a question. */
  choose(title: string, coming: Promise<string[]>, picked: (name: string) => Promise<void>): void {
    this.show(title, null, "Asking the host…");
    const { turn } = this;
    const fill = (names: string[]) => {
      if (turn !== this.turn) return;
      for (const name of names) {
        const button = element("button", "");
        showPrefab(name, button);
        button.addEventListener("click", () => this.attempt(() => picked(name)));
        this.list.append(button);
      }
      setText(byId("sheet-help"), forKeys("Arrows or a first letter choose · Enter adds"));
      this.list.querySelector("button")?.focus();
    };
    coming.then(fill, (error) => {
      if (turn === this.turn) setText(byId("sheet-help"), "");
      this.complain(error, turn);
    });
  }

  ask(question: Question): void {
    const { title, text = "", example = "", multiline } = question;
    const help = `Enter sends${multiline ? " · Shift+Enter for a new line" : ""}`;
    this.show(title, question, forKeys(help));
    Object.assign(this.input, { value: text, placeholder: example, rows: multiline ? 4 : 1 });
    this.input.spellcheck = multiline === true;
    this.input.focus();
    // The key that opened the box may still be down, and would repeat into it.
    const swallow = (event: KeyboardEvent) => {
      if (event.repeat) event.preventDefault();
      else this.input.removeEventListener("keydown", swallow);
    };
    this.input.addEventListener("keydown", swallow);
  }

  close(): void {
    this.turn++;
    if (!this.dialog.open) return;
    // A closed dialog keeps the focus until the next frame, and would swallow a key.
    this.dialog.querySelector<HTMLElement>(":focus")?.blur();
    this.dialog.close();
    if (this.wasLocked) this.lockPointer();
  }

  private show(title: string, question: Question | null, help: string): void {
    this.turn++;
    this.question = question;
    this.busy = false;
    this.form.hidden = question === null;
    this.list.replaceChildren();
    setText(byId("sheet-title"), title);
    setText(byId("sheet-help"), help);
    setText(byId("sheet-problem"), "");
    if (this.dialog.open) return;
    // A locked pointer could reach no button, and the browser would keep Escape for itself.
    this.wasLocked = document.pointerLockElement !== null;
    if (this.wasLocked) document.exitPointerLock();
    this.dialog.showModal();
  }

  private submit(): void {
    const { question, input } = this;
    if (question) this.attempt(() => question.submit(input.value));
  }

  private async attempt(work: () => Promise<void>): Promise<void> {
    if (this.busy) return;
    const { turn } = this;
    this.busy = true;
    setText(byId("sheet-problem"), "");
    try {
      await work();
      if (turn === this.turn) this.close();
    } catch (error) {
      this.complain(error, turn);
    }
    if (turn === this.turn) this.busy = false;
  }

  private complain(error: unknown, turn: number): void {
    if (turn === this.turn) setText(byId("sheet-problem"), sentence(reasonOf(error)));
    else this.notify(reasonOf(error));
  }

  private moveFocus(event: KeyboardEvent): void {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const buttons = [...this.list.querySelectorAll("button")];
    const at = buttons.indexOf(event.target as HTMLButtonElement);
    const onward = [...buttons.slice(at + 1), ...buttons];
    const move = MOVES[event.key];
    const next = move
      ? buttons.at((at + move) % buttons.length)
      : onward.find(
          ({ textContent }) => textContent?.[0]?.toLowerCase() === event.key.toLowerCase(),
        );
    if (!next) return;
    event.preventDefault();
    next.focus();
  }
}
