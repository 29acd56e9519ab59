/** The stick and the buttons of a touch screen. */

import {
  ArrowDownToLine,
  ArrowUpFromLine,
  Bird,
  Box,
  Grab,
  Hand,
  type LucideIcon,
  Pointer,
  Trash2,
} from "lucide-preact";
import { render } from "preact";
import type { World } from "../world/world";
import type { Action, Controls, Held } from "./controls";
import { byId } from "./dom";
import { type Lean, leanOf, UPRIGHT } from "./lean";

/** How far the knob goes from the middle. */
const RADIUS_PX = 40;

/** What the page knows beside the world. */
export interface Means {
  canUse: boolean;
  mayAdd: boolean;
  mayDelete: boolean;
}

export class Pad {
  private readonly buttons;

  constructor(
    private readonly controls: Controls,
    private readonly act: (action: Action) => void,
  ) {
    watchStick(byId("stick"), (lean) => controls.lean(lean));
    this.buttons = {
      jump: this.held("Jump", ArrowUpFromLine, "jump"),
      crouch: this.held("Crouch", ArrowDownToLine, "crouch"),
      throw: this.tapped("Throw", Box, "throw"),
      use: this.tapped("Use", Pointer, "use"),
      carry: this.tapped("Carry", Grab, "carry"),
      drop: this.tapped("Drop", Hand, "carry"),
      fly: this.tapped("Fly", Bird, "fly"),
      delete: this.tapped("Delete", Trash2, "delete"),
    };
  }

  update({ hand: { aimed, held }, player, replica }: World, means: Means): void {
    const { buttons } = this;
    const { lent } = this.controls;
    const seated = player.stance === "sit";
    const shown: Record<keyof typeof buttons, boolean> = {
      jump: true,
      crouch: !seated,
      throw: !lent && (held !== null || means.mayAdd),
      use: !lent && means.canUse,
      carry: !lent && !held && aimed?.form.dynamic === true,
      drop: held !== null,
      fly: replica.mayFly && !seated,
      delete: !lent && !held && means.mayDelete,
    };
    for (const [name, button] of Object.entries(buttons)) {
      button.toggleAttribute("hidden", !shown[name as keyof typeof buttons]);
    }
    buttons.fly.ariaPressed = String(player.walker.flying);
  }

  private tapped(label: string, icon: LucideIcon, action: Action): HTMLElement {
    const button = addButton(label, icon, action);
    button.classList.toggle("offered", action === "use" || action === "carry");
    button.addEventListener("click", () => this.act(action));
    // No click comes of a touch while another finger is down.
    button.addEventListener("touchend", (event) => {
      event.preventDefault();
      const [touch] = event.changedTouches;
      const under = touch && document.elementFromPoint(touch.clientX, touch.clientY);
      if (under && button.contains(under)) this.act(action);
    });
    return button;
  }

  private held(label: string, icon: LucideIcon, what: Held): HTMLElement {
    const button = addButton(label, icon, what);
    const set = (down: boolean) => this.controls.hold(what, down);
    button.addEventListener("pointerdown", (event) => {
      button.setPointerCapture(event.pointerId);
      set(true);
    });
    button.addEventListener("lostpointercapture", () => set(false));
    // From a screen reader, which sends no pointer.
    button.addEventListener("click", ({ detail }) => {
      if (detail === 0) for (const down of [true, false]) set(down);
    });
    return button;
  }
}

/** `place` names its area of the grid. */
function addButton(label: string, Icon: LucideIcon, place: string): HTMLElement {
  const button = Object.assign(document.createElement("button"), { type: "button" });
  button.style.setProperty("--place", place);
  // A long press would open a menu.
  button.addEventListener("contextmenu", (event) => event.preventDefault());
  render(
    <>
      <Icon />
      {label}
    </>,
    button,
  );
  return byId("pad-buttons").appendChild(button);
}

function watchStick(stick: HTMLElement, lean: (lean: Lean) => void): void {
  let thumb: number | null = null;
  const show = (right: number, down: number) => {
    const scale = RADIUS_PX / Math.max(1, Math.hypot(right, down));
    const now = thumb === null ? UPRIGHT : leanOf(right, down);
    stick.style.setProperty("--knob", `${right * scale}px ${down * scale}px`);
    stick.classList.toggle("sprinting", now.sprint);
    lean(now);
  };
  const follow = ({ pointerId, clientX, clientY }: PointerEvent) => {
    if (pointerId !== thumb) return;
    const { x, y, width, height } = stick.getBoundingClientRect();
    show((clientX - x - width / 2) / RADIUS_PX, (clientY - y - height / 2) / RADIUS_PX);
  };
  const letGo = ({ pointerId }: PointerEvent) => {
    if (pointerId !== thumb) return;
    thumb = null;
    show(0, 0);
  };
  stick.addEventListener("pointerdown", (event) => {
    thumb = event.pointerId;
    stick.setPointerCapture(thumb);
    follow(event);
  });
  stick.addEventListener("contextmenu", (event) => event.preventDefault());
  // On the window, since the stick may be hidden while the thumb is down.
  window.addEventListener("pointermove", follow);
  window.addEventListener("pointerup", letGo);
  window.addEventListener("pointercancel", letGo);
}
