/** The way into the editor, whose code is fetched when it is first needed. */

import { Hammer } from "lucide-preact";
import { reasonOf } from "../errors";
import { addTool } from "../ui/kit/toolbar";
import type { Viewer } from "../viewer";
import type { Notice } from "../wire/messages";
import { Drafts } from "./drafts";
import type { Editor } from "./editor";
import { Faults } from "./faults";
import { Rights } from "./rights";

/** In pixels of the window. */
export interface Point {
  x: number;
  y: number;
}

export class Building {
  readonly rights: Rights;
  readonly drafts = new Drafts();
  readonly faults = new Faults();
  readonly button: HTMLButtonElement;
  private editor: Editor | null = null;
  private roomId: string | null = null;
  /** Null unless a mouse is over the world. */
  private pointer: Point | null = null;

  constructor(readonly viewer: Viewer) {
    this.rights = new Rights(viewer);
    this.button = addTool({ label: "Build", icon: Hammer, key: "N", press: () => this.toggle() });
    this.button.hidden = true;
    window.addEventListener("keydown", (event) => this.onKey(event));
    window.addEventListener("pointermove", ({ target, pointerType, clientX: x, clientY: y }) => {
      this.pointer = target === viewer.canvas && pointerType === "mouse" ? { x, y } : null;
    });
    window.addEventListener("dragover", (event) => {
      if (event.dataTransfer?.types.includes("Files")) event.preventDefault();
    });
    window.addEventListener("drop", (event) => {
      const point = event.target === viewer.canvas ? { x: event.clientX, y: event.clientY } : null;
      this.receive(event, event.dataTransfer, point);
    });
    window.addEventListener("paste", (event) => {
      const point = document.pointerLockElement ? null : this.pointer;
      if (!isTyping(event)) this.receive(event, event.clipboardData, point);
    });
    window.addEventListener("beforeunload", (event) => {
      if (this.drafts.names.length > 0 || this.editor?.deliveries.areUnderWay)
        event.preventDefault();
    });
  }

  /** Null until the editor has been needed in this world. */
  get report(): object | null {
    return this.editor?.report ?? null;
  }

  tick(nowMs: number): void {
    const roomId = this.viewer.me?.roomId ?? null;
    if (roomId !== this.roomId) {
      this.roomId = roomId;
      this.editor?.end();
      this.editor = null;
      this.faults.all = [];
    }
    this.rights.tick();
    const isOpen = this.editor?.isOpen ?? false;
    this.button.hidden = !isOpen && (!this.rights.build || this.viewer.world.still);
    this.button.ariaPressed = String(isOpen);
    this.editor?.tick(nowMs);
  }

  /** Before the frame is drawn. */
  frame(nowMs: number): void {
    this.editor?.frame(nowMs);
  }

  notice(notice: Notice): void {
    if (notice.kind === "fault") this.faults.add(notice);
  }

  private onKey(event: KeyboardEvent): void {
    const isChord = event.ctrlKey || event.metaKey || event.altKey;
    if (event.code !== "KeyN" || event.repeat || isChord || isTyping(event)) return;
    event.preventDefault();
    this.toggle();
  }

  private toggle(): void {
    if (this.editor?.isOpen) this.editor.close();
    else if (this.admits(this.rights.build)) this.withEditor((editor) => editor.open());
  }

  private receive(event: Event, data: DataTransfer | null, point: Point | null): void {
    const files = [...(data?.files ?? [])];
    const isChooser = event.target instanceof HTMLInputElement && event.target.type === "file";
    if (files.length === 0 || event.defaultPrevented || isChooser) return;
    // Or else the browser would leave the world to show the file.
    event.preventDefault();
    if (document.querySelector("dialog[open]") || !this.admits(this.rights.add)) return;
    this.withEditor((editor) => editor.deliveries.place(files, point));
  }

  private admits(allowed: boolean): boolean {
    const { world, prompts, host } = this.viewer;
    if (!world.live || !host) prompts.notify("you can build once the world has a host");
    else if (!allowed) prompts.notify("this world does not let you build. Ask a room admin");
    return world.live && host !== null && allowed;
  }

  private async withEditor(use: (editor: Editor) => void): Promise<void> {
    const { roomId } = this;
    const loaded = await import("./editor").catch((error) => {
      const reason = reasonOf(error);
      this.viewer.prompts.notify(`the editor could not be loaded. Reload the page. ${reason}`);
    });
    if (!loaded || roomId !== this.roomId) return;
    this.editor ??= new loaded.Editor(this);
    use(this.editor);
  }
}

/** Whether the keys are a field's or a dialog's. */
export function isTyping({ target }: Event): boolean {
  const fields = "input:not([type=checkbox]), select, textarea, [data-own-keys]";
  const inField = target instanceof Element && target.closest(fields) !== null;
  return inField || document.querySelector("dialog[open]") !== null;
}
