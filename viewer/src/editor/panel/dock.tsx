/** The editor's place in the page: its panel, and the progress of files. */

import { render } from "preact";
import { element } from "../../ui/dom";
import type { Editor } from "../editor";
import { Panel } from "./panel";
import { Progress } from "./progress";

export class Dock {
  private readonly panel = element("section", "side");
  private readonly progress = element("div", "");
  private shift = "";

  constructor(private readonly editor: Editor) {
    Object.assign(this.panel, { id: "editor", ariaLabel: "Editor", hidden: true, tabIndex: -1 });
    Object.assign(this.progress, { id: "deliveries", ariaLive: "polite" });
    document.body.append(this.panel, this.progress);
  }

  get isTyping(): boolean {
    return this.panel.querySelector(":is(input, textarea, .source):focus") !== null;
  }

  draw(): void {
    const { editor, panel } = this;
    const hadFocus = panel.contains(document.activeElement);
    panel.hidden = !editor.isOpen;
    render(editor.isOpen ? <Panel editor={editor} /> : null, panel);
    render(<Progress deliveries={editor.deliveries} />, this.progress);
    // The control that had it has gone, and Tab would start again from the top of the page.
    if (hadFocus && editor.isOpen && !panel.contains(document.activeElement)) this.focus();
    this.centreView();
  }

  focus(): void {
    this.panel.focus({ preventScroll: true });
  }

  /** A field that loses the focus sends what was typed in it. */
  leaveField(): void {
    if (this.isTyping) this.focus();
  }

  free(): void {
    for (const part of [this.panel, this.progress]) {
      render(null, part);
      part.remove();
    }
  }

  /** What one looks at is then in the middle of what the panel leaves free. */
  private centreView(): void {
    const { canvas, picture } = this.editor.viewer;
    const { clientWidth: width, clientHeight: height } = canvas;
    const { offsetLeft, offsetTop, hidden } = this.panel;
    const [x, y] = offsetLeft > 0 ? [(width - offsetLeft) / 2, 0] : [0, (height - offsetTop) / 2];
    const shift = hidden ? "" : [width, height, x, y].join();
    if (shift === this.shift) return;
    this.shift = shift;
    if (hidden) picture.stage.camera.clearViewOffset();
    else picture.stage.camera.setViewOffset(width, height, x, y, width, height);
    picture.stage.stale = true;
  }
}
