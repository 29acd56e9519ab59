/** The lists of microphones and speakers, and the choices that this browser remembers. */

import type { Microphone } from "../audio/microphone";
import type { Voice } from "../audio/voice";
import { reasonOf } from "../errors";
import { byId } from "./dom";

const KEYS = { audioinput: "worldroom.microphone", audiooutput: "worldroom.speakers" };
type Kind = keyof typeof KEYS;

const SPEAKERS_GONE =
  "Your speakers were unplugged, so sound goes to the default ones. Plug them in to go back.";

export class Devices {
  private readonly inputs = byId<HTMLSelectElement>("microphones");
  private readonly outputs = byId<HTMLSelectElement>("speakers");
  private wantedOutput = recall("audiooutput");
  private output = "";

  constructor(
    private readonly microphone: Microphone,
    private readonly voice: Voice,
    private readonly trouble: (words: string | null) => void,
  ) {
    microphone.deviceId = recall("audioinput");
    this.inputs.addEventListener("change", () => {
      remember("audioinput", this.inputs.value);
      microphone.choose(this.inputs.value);
    });
    this.outputs.addEventListener("change", () => {
      this.wantedOutput = this.outputs.value;
      remember("audiooutput", this.wantedOutput);
      trouble(null);
      this.refresh();
    });
    navigator.mediaDevices?.addEventListener("devicechange", () => this.refresh());
    if (this.wantedOutput) this.refresh();
  }

  /** Asks for no permission. Until the microphone has been allowed, the browser names nothing. */
  async refresh(): Promise<void> {
    const all = (await navigator.mediaDevices?.enumerateDevices().catch(() => [])) ?? [];
    const named = all.filter(({ deviceId }) => deviceId && deviceId !== "default");
    const ofKind = (kind: Kind) => named.filter((device) => device.kind === kind);
    await this.route(ofKind("audiooutput"));
    byId("devices-unnamed").hidden = named.length > 0;
    fill(this.inputs, ofKind("audioinput"), this.microphone.deviceId);
    fill(this.outputs, ofKind("audiooutput"), this.output);
  }

  /** To the speakers that were chosen whenever they are there, and else to the default ones. */
  private async route(present: MediaDeviceInfo[]): Promise<void> {
    const next = present.find(({ deviceId }) => deviceId === this.wantedOutput)?.deviceId ?? "";
    const last = this.output;
    if (next === last) return;
    this.output = next;
    if (this.wantedOutput && !next) this.trouble(SPEAKERS_GONE);
    await this.voice.setOutput(next).catch((error) => {
      this.output = this.wantedOutput = next && last;
      this.trouble(reasonOf(error));
    });
  }
}

function fill(list: HTMLSelectElement, devices: MediaDeviceInfo[], chosen: string): void {
  const options = devices.map(
    ({ label, deviceId }, at) =>
      new Option(label || `Device ${at + 1}`, deviceId, false, deviceId === chosen),
  );
  list.replaceChildren(new Option("The system's default", ""), ...options);
}

function recall(kind: Kind): string {
  try {
    return localStorage.getItem(KEYS[kind]) ?? "";
  } catch {
    return "";
  }
}

function remember(kind: Kind, deviceId: string): void {
  try {
    localStorage.setItem(KEYS[kind], deviceId);
  } catch {
    // With storage forbidden, the choice lasts as long as the page.
  }
}
