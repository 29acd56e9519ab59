/** Who is inside, who speaks and who hosts; what one can do about each; and who is blocked. */

import { MAX_VOLUME, type Voice } from "../audio/voice";
import type { Standing } from "../link/follower";
import type { Identity } from "../matrix/connection";
import type { Room } from "../matrix/room";
import { tintOf } from "../tint";
import type { Person } from "../world/replica";
import { byId, element, KeyedList, setText } from "./dom";
import type { Moderation } from "./moderation";
import { accountOf, nameNodes } from "./names";

/** The rest are counted until they are asked for, or speak. */
const MAX_ROWS = 12;

export interface Company {
  me: Identity | null;
  /** Without those who are blocked. */
  people: Person[];
  blocked: ReadonlySet<string>;
  standing: Standing | null;
}

export class Roster {
  private readonly rows = new KeyedList<Row>(byId("people"));
  private readonly blockedRows = new KeyedList<BlockedRow>(byId("blocked-people"));
  private readonly more = byId("more");
  private showsAll = false;

  constructor(
    private readonly voice: Voice,
    private readonly moderation: Moderation,
  ) {
    this.more.addEventListener("click", () => {
      this.showsAll = !this.showsAll;
    });
  }

  update(room: Room, { me, people, blocked, standing }: Company): void {
    const inside = standing !== null && "saving" in standing;
    byId("roster").hidden = !inside;
    if (!inside) return;
    setText(byId("world-name"), room.name);
    setText(byId("headcount"), `${people.length} here`);
    setText(byId("host"), `Hosted by ${room.displayName(standing.host.userId)}`);
    byId("caretaker").hidden = standing.saving;
    this.showPeople(room, people, me);
    this.showBlocked(room, [...blocked]);
  }

  private showPeople(room: Room, people: Person[], me: Identity | null): void {
    const { voice } = this;
    const entries = people
      .map(({ visit, userId }) => ({ key: visit, userId, name: room.displayName(userId) }))
      .sort((a, b) => +(b.key === me?.visit) - +(a.key === me?.visit) || byName(a, b));
    const rowOf = ({ key, userId }: (typeof entries)[number]) =>
      new Row(
        userId,
        key === me?.visit ? null : voice,
        userId === me?.userId ? null : this.moderation,
      );
    this.rows.show(entries, rowOf, (row, { key, name }, place) => {
      const speaks = voice.speaking.has(key);
      row.show(name, speaks, speaks && voice.isOnStage(key), this.showsAll || place < MAX_ROWS);
    });
    this.more.hidden = entries.length <= MAX_ROWS;
    setText(this.more, this.showsAll ? "Show fewer" : `Show all ${entries.length}`);
  }

  private showBlocked(room: Room, userIds: string[]): void {
    byId("blocked").hidden = userIds.length === 0;
    setText(byId("blocked-count"), `${userIds.length} blocked`);
    this.blockedRows.show(
      userIds.map((key) => ({ key, name: room.displayName(key) })).sort(byName),
      ({ key }) => new BlockedRow(key, this.moderation),
      (row, { name }) => row.show(name),
    );
  }
}

const COLLATOR = new Intl.Collator();
const byName = (a: { name: string }, b: { name: string }) => COLLATOR.compare(a.name, b.name);

/** One visit. Anyone else's opens to their volume, and to what can be done about their account. */
class Row {
  readonly item = element("li", "");
  private name = "";
  private isShown = true;
  private readonly line: HTMLElement;
  private readonly note = element("span", "quiet");
  private readonly speaks = element("span", "unseen");
  private readonly details = Object.assign(document.createElement("details"), { name: "person" });
  private readonly volume = document.createElement("input");
  private readonly muter = element("button", "", "Mute");
  private readonly blocker = element("button", "", "Block");
  private readonly kicker = element("button", "danger", "Kick");
  private readonly banner = element("button", "danger", "Ban");

  /** `voice` is null for one's own visit, and `moderation` for one's own account. */
  constructor(
    private readonly userId: string,
    private readonly voice: Voice | null,
    private readonly moderation: Moderation | null,
  ) {
    const { item, details, volume, muter, blocker, kicker, banner } = this;
    this.line = element(voice ? "summary" : "div", "person");
    item.title = accountOf(userId);
    item.style.setProperty("--tint", tintOf(userId));
    item.append(voice ? details : this.line);
    if (!voice) return;
    Object.assign(volume, { type: "range", min: 0, max: 100 * MAX_VOLUME, step: 5 });
    volume.addEventListener("input", () => voice.setVolume(userId, volume.valueAsNumber / 100));
    muter.addEventListener("click", () => voice.muted.delete(userId) || voice.muted.add(userId));
    blocker.addEventListener("click", () => moderation?.block(userId, true));
    kicker.addEventListener("click", () => moderation?.expel(userId, "kick"));
    banner.addEventListener("click", () => moderation?.expel(userId, "ban"));
    const measures = element("div", "measures");
    measures.append(volume, muter, ...(moderation ? [blocker, kicker, banner] : []));
    details.append(this.line, measures);
  }

  show(name: string, speaks: boolean, onStage: boolean, listed: boolean): void {
    const { item, voice, userId } = this;
    // Most of a crowd's rows are hidden, and stay so.
    if (!this.isShown && !listed && !speaks && name === this.name) return;
    if (name !== this.name) {
      this.name = name;
      this.line.replaceChildren(...nameNodes(userId, name, "name"), this.note, this.speaks);
    }
    const percent = Math.round(100 * (voice?.volumeOf(userId) ?? 1));
    const muted = voice?.muted.has(userId) === true;
    const loudness = muted ? "muted" : percent !== 100 && `${percent}%`;
    setText(
      this.note,
      [!voice && "you", onStage && "on stage", loudness].filter(Boolean).join(", "),
    );
    setText(this.speaks, speaks ? "speaking" : "");
    this.line.classList.toggle("speaking", speaks);
    this.isShown = listed || speaks || this.details.open || (!item.hidden && this.inUse);
    item.hidden = !this.isShown;
    if (this.details.open || !this.volume.ariaLabel) this.showMeasures(percent, muted);
  }

  private showMeasures(percent: number, muted: boolean): void {
    const { volume, muter, blocker, kicker, banner, moderation, userId, name } = this;
    if (volume.valueAsNumber !== percent) volume.value = String(percent);
    volume.disabled = muted;
    volume.ariaLabel = `Volume of ${name}, in percent`;
    setText(muter, muted ? "Unmute" : "Mute");
    kicker.hidden = !moderation?.mayExpel(userId, "kick");
    banner.hidden = !moderation?.mayExpel(userId, "ban");
    for (const button of [muter, blocker, kicker, banner]) {
      button.ariaLabel = `${button.textContent} ${name}`;
    }
  }

  private get inUse(): boolean {
    return this.item.matches(":hover, :focus-within");
  }
}

class BlockedRow {
  readonly item = element("li", "choices");
  private readonly name = element("bdi", "");
  private readonly button = element("button", "", "Unblock");

  constructor(userId: string, moderation: Moderation) {
    this.button.addEventListener("click", () => moderation.block(userId, false));
    this.item.title = accountOf(userId);
    this.item.append(this.name, this.button);
  }

  show(name: string): void {
    if (name === this.name.textContent) return;
    setText(this.name, name);
    this.button.ariaLabel = `Unblock ${name}`;
  }
}
