/**
 * Taking and posting photos. A post is in the user's name and a card's data is anyone's, so each
 * needs a use of that card on this very page, just before. A card can become a camera just as
 * the key goes down, so there is always time to call the photo off.
 */

import type { Lenses } from "../drawing/lenses";
import { reasonOf } from "../errors";
import type { MatrixConnection } from "../matrix/connection";
import type { Thing } from "./replica";
import type { World } from "./world";

/** From the use to the photo. */
const CONSENT_MS = 15_000;
/** The least, whatever the card says. A little less than the built-in camera counts. */
const WARNING_MS = 2500;
const JPEG_QUALITY = 0.9;

export interface PhotoSetting {
  clock(): number;
  /** In seconds, or null if no host has told it. */
  worldTime(): number | null;
  visit(): string | null;
  notify(words: string): void;
  /** Shows the user what was posted. */
  posted(photo: HTMLCanvasElement): void;
}

interface Consent {
  card: string;
  visit: string | null;
  sinceMs: number;
  /** What the card said before the use, which is no answer to it. */
  staleAt: number | null;
  /** By the world's clock, once the card has named this visit. */
  dueS: number | null;
  ordered: boolean;
}

export class Photos {
  private consent: Consent | null = null;

  constructor(
    private readonly world: World,
    private readonly lenses: Pick<Lenses, "photograph" | "cancel">,
    private readonly matrix: Pick<MatrixConnection, "postPhoto">,
    private readonly setting: PhotoSetting,
  ) {}

  /** Whether a photo may be posted with no further word from the user. */
  get pending(): boolean {
    return this.consent !== null;
  }

  cancel(): void {
    this.consent = null;
    this.lenses.cancel();
  }

  /** For the user's own click or key on a card with a `camera` key. */
  use({ card, form }: Thing): void {
    const { setting } = this;
    this.cancel();
    const consent: Consent = {
      card: card.id,
      visit: setting.visit(),
      sinceMs: setting.clock(),
      staleAt: form.camera?.at ?? null,
      dueS: null,
      ordered: false,
    };
    this.consent = consent;
    this.world.commands.send({ type: "use", card: card.id, text: "photo" }, ({ error }) => {
      if (error === null) return;
      if (this.consent === consent) this.consent = null;
      setting.notify(error);
    });
  }

  tick(): void {
    const { consent, setting, world } = this;
    if (!consent) return;
    const nowMs = setting.clock();
    const thing = world.replica.thing(consent.card);
    if (setting.visit() !== consent.visit || (world.live && !thing)) {
      this.giveUp(consent, "the camera has gone");
    } else if (nowMs > consent.sinceMs + CONSENT_MS) {
      this.giveUp(consent, "this page was not drawing then. Keep it in front and try again");
    } else if (thing && !consent.ordered) {
      const { visit, at } = thing.form.camera ?? {};
      if (visit === consent.visit && at !== consent.staleAt) consent.dueS ??= at ?? null;
      if ((setting.worldTime() ?? -Infinity) < (consent.dueS ?? Infinity)) return;
      if (nowMs < consent.sinceMs + WARNING_MS) return;
      consent.ordered = true;
      this.lenses.photograph(thing, (photo) => this.post(photo, consent));
    }
  }

  private giveUp({ dueS }: Consent, why: string): void {
    this.cancel();
    if (dueS !== null) this.setting.notify(`no photo was taken: ${why}`);
  }

  private async post(photo: HTMLCanvasElement, { visit }: Consent): Promise<void> {
    const { setting } = this;
    this.consent = null;
    setting.notify("posting your photo…");
    try {
      const jpeg = await new Promise<Blob | null>((done) =>
        photo.toBlob(done, "image/jpeg", JPEG_QUALITY),
      );
      if (!jpeg) throw new Error("the browser could not encode it");
      if (setting.visit() !== visit) throw new Error("you have left that world");
      await this.matrix.postPhoto(jpeg, photo.width, photo.height);
      setting.notify("your photo is posted in the room");
      setting.posted(photo);
    } catch (error) {
      setting.notify(`your photo was not posted: ${reasonOf(error)}`);
    }
  }
}
