/** Joins the layers up. `tick` and `frame` are all that happens by itself. */

import type { Object3D } from "three";
import { Voice } from "./audio/voice";
import { Picture } from "./drawing/picture";
import type { Stage } from "./drawing/stage";
import { Building } from "./editor/building";
import { Blocking } from "./guests/blocking";
import { Hospitality } from "./guests/hospitality";
import { MatrixExchange } from "./link/exchange";
import { Follower } from "./link/follower";
import type { LinkOwner } from "./link/link";
import type {
  Identity,
  Loss,
  MatrixConnection,
  MatrixListener,
  Signal,
  StateEvent,
} from "./matrix/connection";
import { Room } from "./matrix/room";
import { Soundscape } from "./sound/soundscape";
import { StillWorld } from "./still/still";
import { Portals } from "./travel/portals";
import { Controls } from "./ui/controls";
import { Hud } from "./ui/hud";
import { showPrint } from "./ui/print";
import { Prompts } from "./ui/prompts";
import { Sheet } from "./ui/sheet";
import { CONNECTING, type Status, showStatus } from "./ui/status";
import { Using } from "./ui/using";
import { VoicePanel } from "./ui/voice-panel";
import type { Notice, Peer } from "./wire/messages";
import { keepTicking } from "./work/ticks";
import { Photos } from "./world/photos";
import type { Person } from "./world/replica";
import { World } from "./world/world";

const TICK_MS = 50;
/** A tick so soon after a frame uses the world as that left it. */
const FRESH_MS = 20;

const clock = () => performance.now();

export class Viewer implements MatrixListener {
  readonly world: World;
  readonly picture: Picture;
  readonly voice: Voice;
  readonly soundscape: Soundscape;
  room = new Room();
  /** The latest visit, which is over if `loss` is set. */
  me: Identity | null = null;
  follower: Follower | null = null;
  /** The user IDs of those who are blocked. Replaced, never changed. */
  blocked: ReadonlySet<string> = new Set();
  readonly blocking: Blocking;
  /** As shown. */
  status = CONNECTING;
  private loss: Loss | null = null;
  /** In a row. A move to an upgraded room costs one. */
  private losses = 0;
  private scriptMentionedIn: string | undefined;
  private framedMs = -Infinity;
  private homeserverProblem: string | null = null;
  readonly controls: Controls;
  readonly hud: Hud;
  readonly voicePanel: VoicePanel;
  readonly prompts = new Prompts();
  readonly using: Using;
  private readonly sheet: Sheet;
  readonly portals: Portals;
  readonly photos: Photos;
  readonly building: Building;
  readonly hospitality: Hospitality;
  readonly still: StillWorld;

  constructor(
    readonly matrix: MatrixConnection,
    readonly canvas: HTMLCanvasElement,
    stage: Stage,
    defaultAvatar: Object3D,
  ) {
    this.world = new World({
      clock,
      link: () => this.follower?.link ?? null,
      loadedScene: () => this.picture.scenery.url,
      takeIntent: () => this.portals.step(this.controls.takeIntent()),
      notify: (refusal) => this.prompts.notify(refusal),
      notice: (notice) => this.notice(notice),
    });
    const notify = (words: string) => this.prompts.notify(words);
    this.sheet = new Sheet(() => this.controls.lockPointer(), notify);
    this.portals = new Portals(this.world, matrix, { clock, notify });
    this.voice = new Voice(this.world, {
      clock,
      follower: () => this.follower,
      visit: () => this.visit,
      blocked: () => this.blocked,
      isMember: (userId) => this.room.isJoined(userId),
      isTrusted: (userId) => this.room.isTrusted(userId),
    });
    this.picture = new Picture(stage, this.world, matrix, defaultAvatar);
    this.soundscape = new Soundscape(this.world, this.voice, this.picture.media, {
      clock,
      emitters: () => this.picture.scenery.emitters,
      blocked: () => this.blocked,
      isPresent: () => this.follower !== null,
    });
    this.picture.cards.worldTime = () => this.soundscape.worldClock.read(clock());
    this.photos = new Photos(this.world, this.picture.lenses, matrix, {
      clock,
      worldTime: () => this.soundscape.worldClock.read(clock()),
      visit: () => this.visit,
      notify,
      posted: showPrint,
    });
    this.using = new Using(this.world, this.sheet, this.photos, notify);
    this.voicePanel = new VoicePanel(this.voice, this.world, clock);
    this.controls = new Controls(canvas, {
      catchUp: () => this.world.advance(clock()),
      act: (action) => this.hud.act(action),
      talk: (held) => this.voicePanel.pushToTalk(held),
      look: (right, up) => this.world.player.look(right, up),
    });
    this.hud = new Hud(this);
    this.blocking = new Blocking(
      matrix,
      (userId) => this.room.isJoined(userId),
      (blocked) => {
        this.blocked = blocked;
        this.hud.chat.hide(blocked);
      },
    );
    this.building = new Building(this);
    this.hospitality = new Hospitality(this);
    this.still = new StillWorld(this);
  }

  start(): void {
    const everyFrame = () => {
      requestAnimationFrame(everyFrame);
      this.frame(clock());
    };
    requestAnimationFrame(everyFrame);
    keepTicking(() => this.tick(clock()), TICK_MS);
    window.addEventListener("pagehide", () => this.stopFollowing());
    this.matrix.start(this);
  }

  /** On a timer, because a hidden tab gets no frames and a slow one too few. */
  private tick(nowMs: number): void {
    this.picture.scenery.want(this.world.scene ?? this.room.sceneUrl);
    this.keepFollowing();
    this.follower?.poll();
    const standing = this.follower?.standing ?? null;
    if (standing?.phase === "inside") this.mentionScript();
    if (standing?.phase !== "switching") this.world.dropOldView();
    this.still.tick(nowMs);
    if (nowMs - this.framedMs > FRESH_MS) this.world.advance(nowMs);
    this.world.sendPoses();
    this.building.tick(nowMs);
    this.hospitality.tick();
    this.using.tick(nowMs);
    this.portals.tick();
    this.photos.tick();
    this.voice.tick();
    this.soundscape.tick();
    this.voicePanel.update(this.present, standing?.phase === "inside");
    this.hud.tick(nowMs);
    this.status = this.still.amend(this.describe());
    showStatus(this.status);
    if (this.picture.wantsTending(nowMs)) this.frame(nowMs);
  }

  private mentionScript(): void {
    const roomId = this.room.hasScript ? this.me?.roomId : undefined;
    if (roomId && roomId !== this.scriptMentionedIn) {
      this.prompts.notify("this world's Third Room script cannot run here, so it is left out");
    }
    this.scriptMentionedIn = roomId;
  }

  private frame(nowMs: number): void {
    const { world, room, picture } = this;
    world.advance(nowMs);
    this.framedMs = nowMs;
    const people = this.hud.screen();
    const loudnessOf = (visit: string) => this.voicePanel.loudnessOf(visit, nowMs);
    this.building.frame(nowMs);
    picture.draw(nowMs, room, { myVisit: this.visit, people, loudnessOf });
    this.hud.frame(people);
    const problem = picture.crowd.figures.get(this.visit ?? "")?.takeProblem();
    if (problem) this.prompts.notify(`your avatar cannot be worn: ${problem}`);
  }

  get visit(): string | null {
    return this.me?.visit ?? null;
  }

  /** All who are inside and not blocked. */
  get people(): Person[] {
    const { blocked, visit } = this;
    const all = [...this.world.replica.people.values()];
    return all.filter((person) => person.visit === visit || !blocked.has(person.userId));
  }

  /** Whether there is a visit, and it still belongs in the room. */
  private get present(): boolean {
    return this.me !== null && !this.loss && this.room.isJoined(this.me.userId);
  }

  get host(): Peer | null {
    const standing = this.follower?.standing;
    return standing?.phase === "inside" ? standing.host : null;
  }

  private describe(): Status {
    const { me, room } = this;
    const { scenery, stage } = this.picture;
    const standing = this.follower?.standing ?? null;
    return this.hud.describe({
      loss: this.loss,
      roomId: me?.roomId ?? null,
      joined: me !== null && room.isJoined(me.userId),
      denied: me !== null && room.isDenied(me.userId),
      moving: room.isReplaced && this.losses <= 1,
      homeserverProblem: this.homeserverProblem,
      contextLost: stage.contextLost,
      sceneProgress: scenery.progress,
      sceneFailure: scenery.failure,
      standing,
      hostName: standing && "host" in standing ? room.displayName(standing.host.userId) : "",
    });
  }

  ready(me: Identity, state: StateEvent[]): void {
    this.stopFollowing();
    if (me.roomId !== this.me?.roomId) {
      this.world.changeRoom();
      this.using.pointer.forget();
      this.sheet.close();
    }
    this.me = me;
    this.losses = 0;
    this.room = new Room(state);
    this.loss = this.homeserverProblem = null;
    this.showName();
  }

  private showName(): void {
    document.title = `${this.room.name} · worldroom`;
  }

  travelled(): void {
    this.stopFollowing();
    this.me = this.world.scene = null;
    this.room = new Room();
    this.hud.chat.clear();
  }

  relayOnly(demanded: boolean): void {
    this.voice.relayForced = demanded;
  }

  lost(loss: Loss): void {
    this.stopFollowing();
    this.loss = loss;
    this.losses++;
  }

  state(events: StateEvent[]): void {
    this.room.update(events);
    this.showName();
  }

  chat(sender: string, text: string, guest?: unknown): void {
    const line = this.room.attribute(sender, text, guest);
    this.hud.hear(line.sender, line.text);
  }

  ignored(userIds: string[]): void {
    this.blocking.hear(userIds);
  }

  signal(signal: Signal): void {
    this.follower?.hear(signal);
  }

  homeserver(problem: string | null): void {
    this.homeserverProblem = problem;
  }

  /**
   * The search waits for the room's scene, since building it can stall the page for longer than
   * a link survives. A scene that failed does not hold it up: the host may have kept a better one.
   */
  private keepFollowing(): void {
    const { me, room } = this;
    const { progress, failure } = this.picture.scenery;
    if (!me || !this.present) this.stopFollowing();
    else if (!progress || failure !== null) {
      this.follower ??= new Follower(
        new MatrixExchange(this.matrix, me, () => this.voice.relayOnly),
        me,
        room,
        this.linkOwner(),
        clock,
      );
    }
  }

  private linkOwner(): LinkOwner {
    const { world, voice } = this;
    return {
      hello: () => world.hello(),
      message: (message) => {
        world.message(message);
        voice.message(message);
        this.soundscape.message(message);
      },
      frame: (frame) => world.frame(frame),
      ended: () => {
        world.ended();
        voice.ended();
      },
    };
  }

  private stopFollowing(): void {
    this.follower?.leave();
    this.follower = null;
    this.voicePanel.leave();
  }

  private notice(notice: Notice): void {
    const { kind, card, name, text, line } = notice;
    const owner = notice.owner ?? this.world.replica.thing(card)?.card.owner ?? null;
    if (owner !== null && this.blocked.has(owner)) return;
    this.building.notice(notice);
    if (kind === "travel") this.portals.hear(notice);
    if (kind === "said") this.hud.chat.addFromCard("card", owner, name, text);
    if (kind === "fault") {
      const what = `was stopped${line ? ` at line ${line}` : ""}: ${text}`;
      this.prompts.notify(`the behaviour ${name} ${what}`);
      // A notice is gone before anyone has found that line.
      this.hud.chat.addFromCard("fault", owner, name, what);
    }
  }
}
