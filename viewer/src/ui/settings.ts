/** The dialog of settings. Its part on voice is worked by `VoicePanel`. */

import type { Player } from "../world/player";
import type { Controls } from "./controls";
import { byId } from "./dom";
import { type Preferences, prefer, preferences } from "./preferences";

export class Settings {
  private readonly dialog = byId<HTMLDialogElement>("settings");
  private readonly bubble = byId<HTMLSelectElement>("bubble");
  private readonly view = byId<HTMLSelectElement>("view");
  private readonly speed = byId<HTMLInputElement>("look-speed");
  private readonly drag = byId<HTMLInputElement>("drag-to-look");

  constructor(
    private readonly player: Player,
    private readonly controls: Controls,
    private readonly listDevices: () => void,
  ) {
    const { bubble, view, speed, drag } = this;
    const bind = (control: HTMLElement, read: () => Partial<Preferences>) =>
      control.addEventListener("change", () => {
        prefer(read());
        player.thirdPerson = !preferences.firstPerson;
        if (control === drag) controls.reword();
      });
    bind(bubble, () => ({ bubbleM: Number(bubble.value) }));
    bind(view, () => ({ firstPerson: view.value === "first" }));
    bind(speed, () => ({ lookSpeed: speed.valueAsNumber }));
    bind(drag, () => ({ dragToLook: drag.checked }));
    byId("settings-close").addEventListener("click", () => this.dialog.close());
    player.thirdPerson = !preferences.firstPerson;
  }

  open(): void {
    const { mayLock } = this.controls;
    this.bubble.value = String(preferences.bubbleM);
    this.view.value = this.player.thirdPerson ? "third" : "first";
    this.speed.value = String(preferences.lookSpeed);
    Object.assign(this.drag, { checked: preferences.dragToLook || !mayLock, disabled: !mayLock });
    this.listDevices();
    this.dialog.showModal();
  }
}
