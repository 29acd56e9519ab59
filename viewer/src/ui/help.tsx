/** The hint of a first visit, and the list of all controls. */

import { type LucideIcon, MessageSquare, Mic, Plus, Users } from "lucide-preact";
import { render } from "preact";
import type { Controls } from "./controls";
import { byId } from "./dom";
import { openDialog } from "./kit/dialog";
import { prefer, preferences } from "./preferences";
import { type Scheme, schemeNow } from "./scheme";

/** The hint stays this long after the user has both walked and looked around. */
const LINGER_MS = 6000;

/** What to press, and what that does. */
type Line = [string | LucideIcon, string];

const LOOK: Record<Scheme, Line> = {
  mouse: ["Click", "Look, until Esc"],
  drag: ["Drag", "Look around"],
  keys: ["I J K L", "Look around"],
  touch: ["Drag", "Look around"],
};

function mainLines(scheme: Scheme): Line[] {
  if (scheme === "touch") {
    return [["Stick", "Walk"], LOOK.touch, ["Use", "When it lights up"]];
  }
  return [
    ["W A S D", "Walk"],
    LOOK[scheme],
    ["R", "Use, sit"],
    ["M", "Unmute"],
    ["H", "All controls"],
  ];
}

const BY_TOUCH: Record<string, Line[]> = {
  Moving: [
    ["Stick", "Walk or steer. Push past its rim to run"],
    LOOK.touch,
    ["Jump", "Jump, or fly up"],
    ["Crouch", "Hold to crouch, or fly down"],
    ["Fly", "Where the world lets you"],
  ],
  Things: [
    ["Use", "Use what you aim at, sit or get up"],
    ["Carry", "Pick up what you aim at"],
    ["Throw", "What you carry, or a new cube"],
    ["Delete", "What you aim at, if it is yours"],
    [Plus, "Add a door, a note, a car…"],
  ],
  People: [
    [Mic, "Unmute or mute"],
    [MessageSquare, "Chat"],
    [Users, "See who is here, and mute or block"],
  ],
};

function byKeys(locks: boolean): Record<string, Line[]> {
  return {
    Moving: [
      ["W A S D", "Walk or steer, as do the arrows"],
      locks ? ["Click", "Look with the mouse, until Esc"] : LOOK.drag,
      ["I J K L", "Look with the keyboard"],
      ["Shift", "Run"],
      ["Space", "Jump"],
      ["C", "Crouch"],
      ["G", "Fly, where the world lets you"],
      ["V", "First or third person"],
    ],
    Things: [
      ["R", "Use what you aim at, sit or get up"],
      locks ? ["Hold click", "Carry"] : ["Click", "Use, carry or drop"],
      ["Q", "Carry or drop"],
      ["F", "Throw it, or a new cube"],
      ["E", "Set a new cube down"],
      ["B", "Add a door, a note, a car…"],
      ["X", "Delete"],
      ["N", "Open the editor, if you may build"],
    ],
    People: [
      ["Enter", "Chat"],
      ["M", "Unmute or mute"],
      ["Hold T", "Talk while muted"],
      ["Tab", "To people and tools, until Esc"],
    ],
  };
}

function Lines({ lines }: { lines: Line[] }) {
  return (
    <dl class="controls">
      {lines.map(([Input, effect]) => (
        <div key={effect}>
          <dt>
            <kbd>{typeof Input === "string" ? Input : <Input />}</kbd>
          </dt>
          <dd>{effect}</dd>
        </div>
      ))}
    </dl>
  );
}

export class Help {
  private readonly hint = byId("hint");
  private hinted: Scheme | null = null;
  private untilMs = Infinity;

  constructor(private readonly controls: Controls) {
    this.hint.hidden = preferences.hintSeen;
  }

  tick(nowMs: number): void {
    if (this.hint.hidden) return;
    const { walking, looking } = this.controls.tried;
    if (walking && looking) this.untilMs = Math.min(this.untilMs, nowMs + LINGER_MS);
    if (nowMs > this.untilMs) this.dismiss();
    if (this.hinted === schemeNow()) return;
    this.hinted = schemeNow();
    render(
      <>
        <Lines lines={mainLines(this.hinted)} />
        <button type="button" onClick={() => this.dismiss()}>
          Got it
        </button>
      </>,
      this.hint,
    );
  }

  open(): void {
    const locks = this.controls.mayLock && !preferences.dragToLook;
    const groups = schemeNow() === "touch" ? BY_TOUCH : byKeys(locks);
    this.dismiss();
    openDialog("Controls", () => (
      <div class="help">
        {Object.entries(groups).map(([title, lines]) => (
          <section key={title}>
            <h3 class="heading">{title}</h3>
            <Lines lines={lines} />
          </section>
        ))}
      </div>
    ));
  }

  private dismiss(): void {
    this.hint.hidden = true;
    prefer({ hintSeen: true });
  }
}
