/** The editor of one world: what is selected, and what its buttons and keys do. */

import "./editor.css";
import "./panel/tabs.css";
import { Group, Vector3 } from "three";
import { reasonOf } from "../errors";
import type { Viewer } from "../viewer";
import type { Json } from "../wire/json";
import { Catalogue } from "../world/catalogue";
import { keysOf, moved } from "../world/frames";
import type { Thing } from "../world/replica";
import type { Building } from "./building";
import { Deliveries } from "./files/deliveries";
import { Handling, type Mode } from "./handling";
import { History } from "./history";
import { listen } from "./input";
import { Layout } from "./layout";
import { Marks } from "./marks";
import { Outlet } from "./outlet";
import { Outline } from "./outline";
import { confirm } from "./panel/dialogs";
import { Dock } from "./panel/dock";
import { Rests } from "./rests";
import type { Rights } from "./rights";
import { Scripts } from "./scripts";
import { behaviorsOf, familyOf, labelOf, pick, treeOf } from "./specs";

/** How often the panel catches up with the world. */
const REFRESH_MS = 200;
const COPY_GAP_M = 0.2;

export type Tab = "add" | "scene" | "card" | "code";

export class Editor {
  readonly viewer: Viewer;
  readonly rights: Rights;
  readonly history: History;
  readonly layout: Layout;
  readonly outline = new Outline();
  readonly scripts: Scripts;
  readonly catalogue: Catalogue;
  readonly deliveries = new Deliveries(this);
  readonly handling: Handling;
  readonly marks: Marks;
  tab: Tab = "add";
  /** A card's ID, which outlasts a change of host. */
  selected: string | null = null;
  /** How the last action went. */
  news = { words: "", bad: false };
  /** Its world has been left. */
  ended = false;
  private readonly dock = new Dock(this);
  private readonly overlay = new Group();
  private readonly rests = new Rests();
  private listening: AbortController | null = null;
  private refreshedMs = 0;

  constructor(readonly building: Building) {
    const { viewer, rights, drafts, faults } = building;
    const { world } = viewer;
    const outlet = new Outlet({
      card: (id) => world.replica.thing(id)?.card ?? null,
      cards: () => Array.from(world.replica.things.values(), ({ card }) => card),
      ask: (command) => world.commands.ask(command),
      commandsPerSecond: () => viewer.room.commandsPerSecond,
    });
    this.viewer = viewer;
    this.rights = rights;
    this.history = new History(outlet);
    this.layout = new Layout(() => world.replica, outlet);
    this.scripts = new Scripts(outlet, drafts, faults);
    this.catalogue = new Catalogue(world.commands, world.player, world.solids);
    this.handling = new Handling(this);
    this.marks = new Marks(world.solids);
    this.overlay.add(this.marks.root, this.handling.root);
  }

  get isOpen(): boolean {
    return this.listening !== null;
  }

  get thing(): Thing | null {
    return this.selected === null ? null : this.viewer.world.replica.thing(this.selected);
  }

  get editable(): Thing | null {
    const { thing } = this;
    return thing && this.rights.obstacle(thing.card) === null ? thing : null;
  }

  /** With a field or the gizmo, so that the selection should stay as it is. */
  get isBusy(): boolean {
    return this.handling.dragging || this.dock.isTyping;
  }

  get report(): object {
    const { isOpen, selected, handling, history } = this;
    const gizmo = isOpen ? handling.centre : null;
    return { open: isOpen, selected, tool: handling.mode, gizmo, ...history.depth };
  }

  open(): void {
    if (this.isOpen) return;
    const { controls, picture, world } = this.viewer;
    this.listening = new AbortController();
    listen(this, this.listening.signal);
    world.hand.drop();
    controls.lent = world.hand.resting = true;
    document.exitPointerLock?.();
    picture.stage.scene.add(this.overlay);
    if (this.selected && this.tab === "add") this.tab = "card";
    this.refresh();
    this.dock.focus();
  }

  close(): void {
    this.handling.finish();
    this.dock.leaveField();
    this.listening?.abort();
    this.listening = null;
    this.viewer.controls.lent = this.viewer.world.hand.resting = false;
    this.overlay.removeFromParent();
    this.draw();
  }

  end(): void {
    const { prompts } = this.viewer;
    if (this.deliveries.areUnderWay) {
      prompts.notify("you left that world before all your files were added");
    } else if (this.building.drafts.names.length > 0) {
      prompts.notify("your unsaved scripts stay in this tab, under Build and Code", "plain");
    }
    this.history.outlet.close();
    this.close();
    this.ended = true;
    this.dock.free();
    this.handling.free();
    this.marks.free();
  }

  tick(nowMs: number): void {
    const { replica } = this.viewer.world;
    this.rests.watch(this.history, replica, (thing) => this.layout.statedFrameOf(thing));
    if (!this.isOpen) return;
    this.handling.tick(nowMs);
    if (this.tab === "code" && this.viewer.host) this.scripts.poll(nowMs);
    if (nowMs - this.refreshedMs < REFRESH_MS) return;
    this.refreshedMs = nowMs;
    this.refresh();
  }

  frame(nowMs: number): void {
    if (!this.isOpen) return;
    this.handling.frame(nowMs);
    this.marks.update(this.family);
  }

  draw(): void {
    if (!this.ended) this.dock.draw();
  }

  show(tab: Tab): void {
    this.dock.leaveField();
    this.tab = tab;
    this.scripts.hurry();
    this.draw();
  }

  select(id: string | null): void {
    if (id !== this.selected) this.handling.finish();
    this.selected = id;
    this.refresh();
  }

  setMode(mode: Mode): void {
    this.handling.finish();
    this.handling.mode = mode;
    this.draw();
  }

  tell(words: string): void {
    this.news = { words, bad: false };
    this.draw();
  }

  complain(words: string): void {
    this.news = { words, bad: true };
    if (!this.isOpen) this.viewer.prompts.notify(words);
    this.draw();
  }

  /** Shows why it failed, or the words that it gives. */
  async attempt(work: Promise<unknown>): Promise<void> {
    try {
      const words = await work;
      this.tell(typeof words === "string" ? words : "");
    } catch (error) {
      this.complain(reasonOf(error));
    }
  }

  /** An edit gives the card's stopped behaviours another try. */
  edit(id: string, changes: Json): Promise<void> {
    this.handling.finish();
    const editing = this.history.edit(id, changes);
    return this.building.faults.clearedBy(editing, ({ card }) => card === id);
  }

  async add(spec: Json): Promise<string> {
    this.select(await this.history.add(spec));
    this.show("card");
    this.dock.focus();
    return `added “${labelOf(spec)}”`;
  }

  attach(id: string, name: string, attached: boolean): Promise<void> {
    const others = behaviorsOf(this.history.outlet.specOf(id) ?? {}).filter(
      (each) => each !== name,
    );
    return this.edit(id, { behaviorModules: attached ? [...others, name] : others });
  }

  step(way: "undo" | "redo"): void {
    this.handling.finish();
    this.attempt(
      this.history[way]().then(({ words, id }) => {
        if (id || !this.thing) this.select(id);
        return words;
      }),
    );
  }

  /** The copy stands beside it. A card of the scene has no looks of its own to copy. */
  duplicate(): void {
    const { thing, layout } = this;
    if (!thing || !this.mayDuplicate) return;
    this.handling.finish();
    const widthM = this.marks.boundsOf(this.family).getSize(new Vector3()).x;
    const way = new Vector3(widthM + COPY_GAP_M, 0, 0).applyQuaternion(
      layout.frameOf(thing).rotation,
    );
    const beside = keysOf(moved(layout.parentOf(thing), layout.localOf(thing), way));
    this.tell("making a copy");
    this.attempt(
      this.history.duplicate(thing.card.id, pick(beside, ["translation"])).then((id) => {
        this.select(id);
        return `copied “${labelOf(thing.card.spec)}”`;
      }),
    );
  }

  get mayDuplicate(): boolean {
    const branch = this.outline.branch(this.selected);
    if (!branch || !this.rights.add || branch.card.node !== null) return false;
    return !branch.parent || this.rights.adopt(branch.parent.card);
  }

  delete(): void {
    const card = this.editable?.card;
    if (!card) return;
    this.handling.finish();
    const label = labelOf(card.spec);
    const go = () => {
      this.select(null);
      this.attempt(this.history.delete(card.id).then(() => `deleted “${label}”`));
    };
    if (card.node === null) go();
    else
      confirm(
        `Delete “${label}”?`,
        "It is part of the scene, so this cannot be undone.",
        "Delete",
        go,
      );
  }

  /** As if it were clicked with the editor closed. */
  use(): void {
    const { thing } = this;
    if (!thing?.form.hasBehaviors) return;
    this.attempt(this.history.outlet.send({ type: "use", card: thing.card.id }));
  }

  async saveAsPrefab(id: string, name: string): Promise<void> {
    const thing = this.viewer.world.replica.thing(id);
    const [top, ...parts] = familyOf(id, this.history.outlet.site.cards());
    if (!thing || !top) throw new Error("that card is gone");
    const spec = { ...top.spec, ...this.layout.detached(thing) };
    const value = treeOf([{ id: top.id, spec }, ...parts]);
    await this.history.outlet.send({ type: "define", kind: "prefab", name, value });
    this.tell(`saved the prefab ${name}. It is under Add`);
  }

  private get family(): Thing[] {
    const { replica } = this.viewer.world;
    return this.outline.family(this.selected).flatMap(({ card }) => replica.thing(card.id) ?? []);
  }

  private refresh(): void {
    const { outline, viewer } = this;
    const { replica, player } = viewer.world;
    // Between hosts there may be no view at all. What is typed meanwhile goes to the next one.
    if (this.isOpen && replica.complete) {
      const known = outline.branch(this.selected);
      if (this.selected && !this.thing) {
        this.selected = null;
        if (known) this.news = { words: `“${known.label}” is deleted or out of view`, bad: false };
      }
      outline.refresh([...this.history.outlet.site.cards()]);
      const isGroup = ({ card }: Thing) => Boolean(outline.branch(card.id)?.parts.length);
      this.marks.choose(replica.things.values(), isGroup, player.eyes);
    }
    this.draw();
  }
}
