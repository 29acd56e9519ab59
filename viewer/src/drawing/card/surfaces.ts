/** Draws the cards that show a picture or text. */

import { Color, type Texture } from "three";
import type { Media } from "../../matrix/connection";
import type { Form } from "../../world/form";
import type { Hand } from "../../world/hand";
import type { Thing } from "../../world/replica";
import type { Solids } from "../../world/solids";
import type { Stage } from "../stage";
import { type Paint, paintOf } from "./colors";
import { Faces } from "./faces";
import { Labels } from "./labels";
import { layOutPanel } from "./lettering";
import { Pictures } from "./pictures";
import { Sheets } from "./sheets";
import { type Sighted, sight } from "./sight";

const PAPER = { color: new Color("#f7f5ef"), alpha: 1 };
const FAILED = { color: new Color("#b3202a"), alpha: 1 };
const WAITING = new Color("#dfe6ee");
/** Of a panel's width to its height, and the reverse. Past it, the letters are stretched. */
const MAX_ASPECT = 100;
/** Cards that look the same share one. Labels come on top. */
const MAX_DRAW_CALLS = 960;
/** Of the flat cards that look largest, so many are drawn alone. */
const MAX_ALONE = 8;

interface Panel {
  text: string;
  aspect: number;
  content: string;
}

export class Surfaces {
  private readonly panels = new WeakMap<Form, Panel>();
  private readonly faces: Faces;
  private readonly sheets = new Sheets();
  private readonly pictures: Pictures;
  private readonly labels: Labels;
  private mine: Thing[] = [];
  /** In this frame. */
  private quads = 0;

  constructor(
    media: Media,
    private readonly stage: Stage,
    solids: Solids,
  ) {
    this.faces = new Faces(stage.scene);
    this.pictures = new Pictures(media);
    this.labels = new Labels(stage.scene, solids);
  }

  get report() {
    const { sheets, labels, pictures } = this;
    const texts = {
      loaded: sheets.count + labels.sheets.count,
      painted: sheets.paints + labels.sheets.paints,
      labels: labels.count,
    };
    return { pictures: pictures.report, texts };
  }

  /** Whether the next frame would differ though no card moves: a picture plays, or text is due. */
  get isBusy(): boolean {
    return this.pictures.isPlaying || this.sheets.isPainting;
  }

  /** Picks the cards for `update` and `label`. */
  choose(things: Thing[]): void {
    this.mine = things.filter(hasSurface);
    this.labels.choose(things);
  }

  label(hand: Hand): void {
    this.labels.update(hand, this.stage.camera);
  }

  /** Returns the shapes that it has drawn, with their textures. */
  update(hand: Hand, timeS: number): Set<Thing> {
    const { camera } = this.stage;
    this.faces.begin();
    this.quads = 0;
    this.sheets.nextFrame();
    this.pictures.nextFrame();
    const drawn = new Set<Thing>();
    const sighted = sight(this.mine, (thing) => hand.drawnPosition(thing), camera.position);
    for (const card of sighted) {
      if (this.faces.drawCalls >= MAX_DRAW_CALLS) break;
      const { form } = card.thing;
      if (form.type === "text") this.drawPanel(card, form.text, paintOf(form) ?? PAPER);
      else if (form.flat) this.drawPicture(card, timeS);
      else if (this.drawShape(card, timeS)) drawn.add(card.thing);
    }
    this.faces.end();
    return drawn;
  }

  dropUnused(): void {
    this.pictures.dropUnused();
  }

  private quad(card: Sighted, width: number, height: number, look: Texture | Color): void {
    this.faces.quad(poseOf(card), width, height, look, this.quads++ < MAX_ALONE);
  }

  private drawPanel(card: Sighted, text: string, paint: Paint): void {
    const { x, y } = card.thing.form.scale;
    const { aspect, content } = this.panelOf(card.thing.form, text, paint);
    const layOut = () => layOutPanel(text, aspect, paint);
    const sheet = this.sheets.want(card.thing, "panel", content, layOut, () => card.apparent);
    if (sheet || paint.alpha > 0) this.quad(card, x, y, sheet?.texture ?? paint.color);
  }

  /** Kept, since a new string would have to be hashed again in every frame. */
  private panelOf(form: Form, text: string, paint: Paint): Panel {
    const known = this.panels.get(form);
    if (known?.text === text) return known;
    const { x, y } = form.scale;
    const aspect = Math.min(Math.max(Number((x / y).toPrecision(3)), 1 / MAX_ASPECT), MAX_ASPECT);
    const panel = {
      text,
      aspect,
      content: `${aspect} ${paint.color.getHex()} ${paint.alpha} ${text}`,
    };
    this.panels.set(form, panel);
    return panel;
  }

  private drawPicture(card: Sighted, timeS: number): void {
    const { form } = card.thing;
    const { x, y } = form.scale;
    const shown = form.texture && this.pictures.want(form.texture, card, timeS);
    if (shown?.phase === "ready") {
      const width = Math.min(x, y * shown.aspect);
      this.quad(card, width, width / shown.aspect, shown.texture);
    } else if (shown?.phase === "failed") {
      this.drawPanel(card, `This picture cannot be shown: ${shown.problem}`, FAILED);
    } else this.quad(card, x, y, paintOf(form)?.color ?? WAITING);
  }

  private drawShape(card: Sighted, timeS: number): boolean {
    const { form } = card.thing;
    const shown = form.texture && this.pictures.want(form.texture, card, timeS);
    if (shown?.phase !== "ready" || !form.shape) return false;
    const { color } = paintOf(form) ?? PAPER;
    this.faces.shape(poseOf(card), form.shape, form.scale, shown.texture, color);
    return true;
  }
}

export function hasSurface({ form }: Thing): boolean {
  return !form.hidden && (form.flat || Boolean(form.texture && form.shape && !form.model));
}

function poseOf({ position, thing }: Sighted) {
  return { position, rotation: thing.track.rotation };
}
