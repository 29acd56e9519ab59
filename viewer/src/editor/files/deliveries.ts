/** Files on their way into the world, one at a time, and how far each has got. */

import { reasonOf } from "../../errors";
import type { Json } from "../../wire/json";
import { wellFormed } from "../../world/pointer";
import type { Point } from "../building";
import type { Editor } from "../editor";
import { spotAt } from "../picking";
import { type Examined, examine } from "./examine";
import { Row } from "./fitting";
import { bundlesOf } from "./sniff";

const MAX_WAITING = 30;
const MAX_NAME = 80;
const DONE_SHOWN_MS = 4000;

export interface Delivery {
  name: string;
  words: string;
  phase: "busy" | "done" | "failed";
}

export class Deliveries {
  all: Delivery[] = [];
  private turn: Promise<unknown> = Promise.resolve();

  constructor(private readonly editor: Editor) {}

  get areUnderWay(): boolean {
    return this.all.some(({ phase }) => phase === "busy");
  }

  /** Side by side at what is under `point` now, or ahead if that is null. */
  async place(chosen: File[], point: Point | null): Promise<void> {
    const { editor } = this;
    const row = new Row(spotAt(editor.viewer, point));
    const files = await bundlesOf(chosen);
    this.all = this.all.filter(({ phase }) => phase === "busy");
    const room = Math.max(0, MAX_WAITING - this.all.length);
    for (const [file, ...sides] of files.slice(0, room)) {
      this.deliver(file, sides, null, async ({ fitted }, naming) => {
        const name = nameOf(file).replace(/(?<=.)\.\w{1,5}$/, "");
        const spec = { name, ...fitted.keys, ...naming, ...row.place(fitted) };
        const id = await editor.history.add(spec);
        if (!editor.isBusy) editor.select(id);
      });
    }
    if (files.length > room) {
      const words = `up to ${MAX_WAITING} files can wait at once. Add the rest afterwards`;
      this.all.push({ name: `${files.length - room} more`, words, phase: "failed" });
    }
    editor.draw();
  }

  /** Gives a card that is already there a sound, or a picture or video. */
  give(id: string, file: File, wanted: "sound" | "picture"): void {
    this.deliver(file, [], wanted, (_, naming) => this.editor.edit(id, naming));
    this.editor.draw();
  }

  dismiss(delivery: Delivery): void {
    this.all = this.all.filter((each) => each !== delivery);
    this.editor.draw();
  }

  private deliver(
    file: File,
    sides: File[],
    wanted: "sound" | "picture" | null,
    use: (examined: Examined, naming: Json) => Promise<void>,
  ): void {
    const { editor } = this;
    const { matrix, picture } = editor.viewer;
    const delivery: Delivery = { name: nameOf(file), words: "waiting…", phase: "busy" };
    const tell = (words: string, phase: Delivery["phase"] = "busy") => {
      Object.assign(delivery, { words, phase });
      editor.draw();
    };
    const work = async () => {
      if (editor.ended) return;
      tell("checking…");
      const examined = await examine(file, sides, picture.stage);
      const { kind, blob } = examined;
      if (wanted && wanted !== (kind === "video" ? "picture" : kind)) {
        throw new Error(`it is a ${kind}. Choose a ${wanted}`);
      }
      tell(`uploading ${sizeOf(blob.size)}…`);
      const url = await matrix.upload(blob, delivery.name);
      tell("placing…");
      await use(examined, examined.naming(url));
      tell(kind === "video" ? "added. Videos play without sound" : "added", "done");
      setTimeout(() => this.dismiss(delivery), DONE_SHOWN_MS);
    };
    this.all.push(delivery);
    this.turn = this.turn.then(work).catch((error) => tell(reasonOf(error), "failed"));
  }
}

function nameOf(file: File): string {
  return wellFormed(file.name.normalize().slice(0, MAX_NAME)) || "file";
}

function sizeOf(bytes: number): string {
  return bytes < 2 ** 20 ? `${Math.ceil(bytes / 1024)} KiB` : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}
