/** Shows a world that nobody hosts as its checkpoints have it. The reading is fetched when needed. */

import { reasonOf } from "../errors";
import type { Identity } from "../matrix/connection";
import { type Status, sentence } from "../ui/status";
import type { Viewer } from "../viewer";
import type { Exhibit } from "./exhibit";

const FIRST_RETRY_MS = 3000;
const LAST_RETRY_MS = 60_000;
const ABYSS_BELOW_SCENE_M = 50;

export class StillWorld {
  /** The newest that is ready. The last one stays on screen until this one's view is whole. */
  private exhibit: Exhibit | null = null;
  /** Why nothing can be shown. */
  private problem: string | null = null;
  /** The visit and the room's scene that all this is for. */
  private subject: { me: Identity; sceneUrl: string | null } | null = null;
  private reading: { pointers: string; stop: AbortController; againMs: number } | null = null;
  private retryMs = FIRST_RETRY_MS;

  constructor(readonly viewer: Viewer) {}

  get report(): object | null {
    const { exhibit, problem, viewer } = this;
    if (!viewer.world.still && problem === null) return null;
    return {
      shown: viewer.world.still,
      cards: exhibit?.cardCount ?? 0,
      saved_at: exhibit?.savedMs ?? null,
      problem: problem ?? (exhibit && this.failureOf(exhibit)),
    };
  }

  tick(nowMs: number): void {
    const { me, room, follower, world } = this.viewer;
    const phase = follower?.standing.phase;
    const { subject } = this;
    if (subject && subject.me === me && subject.sceneUrl !== room.sceneUrl && phase !== "inside") {
      world.scene = null; // no host will put us in the new one
    }
    const isOver = subject?.me !== me || subject?.sceneUrl !== room.sceneUrl;
    if (subject && (isOver || !phase || phase === "inside")) this.end();
    else if (me && phase === "no-host" && !this.isGuest) this.read(me, nowMs);
    if (this.exhibit && this.problem === null) this.show(this.exhibit);
  }

  /** The status to show in place of this one. */
  amend(status: Status): Status {
    const { exhibit, problem, viewer } = this;
    const { still } = viewer.world;
    if (status.code !== "no-host") {
      const isOnTheWay = status.code === "searching" || status.code === "calling";
      return still && isOnTheWay ? { ...status, aside: true } : status;
    }
    if (viewer.picture.scenery.url === null) return status;
    const title = "Nobody is hosting this world";
    if (this.isGuest) {
      return { ...status, title, detail: "You will enter when its host is back.", command: "" };
    }
    const words = (state: string, advice = "To bring it to life, run:") => ({
      ...status,
      title,
      detail: `${state} ${advice}`,
    });
    if (problem !== null) {
      const advice = "A host that has its own copy can still bring it to life:";
      return { ...words(`It cannot be shown as it was saved. ${problem}`, advice), tone: "bad" };
    }
    if (!still || !exhibit) return words("Opening it as it was last saved…");
    const failure = this.failureOf(exhibit);
    const state =
      exhibit.savedMs === null
        ? "Nothing has been saved here yet."
        : `You see it as it was saved on ${dateOf(exhibit.savedMs)}.`;
    return { ...words(failure ? `${state} Cards may be missing. ${failure}` : state), aside: true };
  }

  /** Checkpoints hold a world's history, so a guest is given none, and has no account to host on. */
  private get isGuest(): boolean {
    return this.viewer.matrix.kind === "guest";
  }

  private end(): void {
    this.reading?.stop.abort();
    this.subject = this.reading = this.exhibit = this.problem = null;
    this.retryMs = FIRST_RETRY_MS;
    this.viewer.world.showSaved(null);
  }

  /** Starts over when a pointer changes, and a while after a download failed. */
  private async read(me: Identity, nowMs: number): Promise<void> {
    const { room, world, matrix, picture } = this.viewer;
    const { url: sceneUrl, progress, failure } = picture.scenery;
    const { scene: meaning } = world.solids;
    if (sceneUrl === null || !meaning || progress || failure !== null) return;
    const { checkpoints } = room;
    const pointers = checkpoints.map(({ content }) => content.sha256).join() + checkpoints.length;
    if (pointers === this.reading?.pointers && nowMs < this.reading.againMs) return;
    this.reading?.stop.abort();
    const reading = { pointers, stop: new AbortController(), againMs: Infinity };
    const { signal } = reading.stop;
    [this.subject, this.reading] = [{ me, sceneUrl: room.sceneUrl }, reading];
    const sources = { me, checkpoints, sceneUrl, meaning, cache: picture.media, matrix };
    try {
      const exhibit = await (await import("./exhibit")).prepareExhibit(sources, signal);
      if (signal.aborted) return;
      // With no checkpoint read, the bare scene would pass for the world.
      this.problem = exhibit.savedMs === null ? this.failureOf(exhibit) : null;
      this.exhibit = exhibit;
      if (this.problem !== null) world.showSaved(null);
      if (!exhibit.worthRetrying) return;
    } catch (error) {
      if (signal.aborted) return;
      if (!world.still) this.problem = sentence(reasonOf(error));
    }
    reading.againMs = nowMs + this.retryMs;
    this.retryMs = Math.min(2 * this.retryMs, LAST_RETRY_MS);
  }

  private show({ outlook, start, flying }: Exhibit): void {
    const { world, picture, room, me } = this.viewer;
    const { player } = world;
    const { url, bounds } = picture.scenery;
    if (world.scene === null || player.walker.feet.y < bounds.min.y - ABYSS_BELOW_SCENE_M) {
      player.place(start, world.scene === null);
      world.scene ??= url;
    }
    outlook.replica.mayFly = flying || room.may(me?.userId ?? "", "fly");
    outlook.follow(player.walker.feet);
    const isReady = outlook.replica.complete && world.replica !== outlook.replica;
    if (isReady) world.showSaved(outlook.replica);
  }

  private failureOf({ failure }: Exhibit): string | null {
    if (!failure) return null;
    const whose = this.viewer.room.displayName(failure.sender);
    return sentence(`the checkpoint of ${whose} cannot be read: ${failure.reason}`);
  }
}

function dateOf(ms: number): string {
  return new Date(ms).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}
