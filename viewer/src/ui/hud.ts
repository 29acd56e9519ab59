/** What lies over the world: the roster, chat, name tags and prompts, and the tools. */

import {
  CircleHelp,
  ExternalLink,
  Settings as Gear,
  LogOut,
  MessageSquare,
  Plus,
  Users,
} from "lucide-preact";
import type { Viewer } from "../viewer";
import { Bubble } from "../world/bubble";
import type { Person } from "../world/replica";
import { Veil } from "../world/veil";
import { act } from "./actions";
import { Chat } from "./chat";
import type { Action } from "./controls";
import { byId, element } from "./dom";
import { Help } from "./help";
import { avoidKeyboard } from "./kit/keyboard";
import { addTool } from "./kit/toolbar";
import { Moderation } from "./moderation";
import { News } from "./news";
import { Pad } from "./pad";
import { preferences } from "./preferences";
import { Roster } from "./roster";
import { schemeNow } from "./scheme";
import { Settings } from "./settings";
import { describe, type Situation, type Status } from "./status";
import { NameTags } from "./tags";

/** Long enough for a screen reader to have taken it up. */
const ANNOUNCED_MS = 5000;

export class Hud {
  readonly chat: Chat;
  private readonly roster: Roster;
  private readonly tags = new NameTags();
  private readonly bubble = new Bubble();
  private readonly veil = new Veil();
  private readonly news = new News();
  private readonly help: Help;
  private readonly pad: Pad;
  private readonly tools: Record<"people" | "chat" | "add", HTMLElement>;
  private readonly narrow = matchMedia("(width < 600px)");
  /** In the compact layout, the one panel that is unfolded. */
  private unfolded: "people" | "chat" | null = null;

  constructor(private readonly viewer: Viewer) {
    const { matrix, controls, canvas } = viewer;
    if (matrix.kind === "widget") controls.neverLock();
    this.chat = new Chat(
      (text) => matrix.say(text),
      () => this.unfold(null),
    );
    this.roster = new Roster(viewer.voice, new Moderation(viewer));
    this.help = new Help(controls);
    this.pad = new Pad(controls, (action) => this.act(action));
    this.tools = this.addTools();
    canvas.addEventListener("pointerdown", () => this.unfold(null));
    avoidKeyboard();
    this.unfold(null);
  }

  act(action: Action): void {
    if (action === "chat") this.unfold("chat");
    else if (action === "help") this.help.open();
    else act(this.viewer, action);
  }

  /** Someone's line of chat. */
  hear(sender: string, text: string): void {
    const { blocked, room } = this.viewer;
    if (!blocked.has(sender)) this.chat.add(sender, room.displayName(sender), text);
  }

  describe(situation: Situation): Status {
    const { matrix, picture, room, me } = this.viewer;
    return describe(situation, {
      kind: matrix.kind,
      exit: matrix.exit,
      isModerator: me !== null && room.isTrusted(me.userId),
      // The next tick wants it again.
      retryScene: () => picture.scenery.want(null),
    });
  }

  tick(nowMs: number): void {
    const { room, me, people, blocked, follower, world, prompts } = this.viewer;
    const byTouch = schemeNow() === "touch";
    const mayAdd = me !== null && room.may(me.userId, "spawn");
    document.body.classList.toggle("compact", byTouch || this.narrow.matches);
    this.roster.update(room, { me, people, blocked, standing: follower?.standing ?? null });
    this.help.tick(nowMs);
    this.tools.add.toggleAttribute("hidden", !mayAdd || !world.live);
    if (byTouch) {
      const mayDelete = mayAdd && world.hand.aimed?.card.owner === me?.userId;
      this.pad.update(world, { canUse: prompts.canUse, mayAdd, mayDelete });
    }
    announce(this.news.ofPeople(this.company(), nowMs));
    announce(this.news.ofPrompt(prompts.words, nowMs));
  }

  /** Before each frame is drawn. Returns the people as they are to be seen. */
  screen(): Person[] {
    const { world, people, blocked } = this.viewer;
    this.veil.apply(world.replica.things.values(), blocked);
    if (!world.live) return [];
    return this.bubble.apply(people, world.player.walker.feet, preferences.bubbleM);
  }

  /** After each frame is drawn, with what `screen` gave. */
  frame(people: Person[]): void {
    const { world, room, picture, voice, prompts, visit, using, portals, photos } = this.viewer;
    const { crowd, stage } = picture;
    this.tags.update(people, crowd.figures, voice.speaking, room, stage.camera, world.solids);
    prompts.update(world, room, {
      visit,
      usage: using.usage,
      portal: portals.offer,
      photoPending: photos.pending,
    });
  }

  /** Null between hosts too, when people drop out and return without having gone anywhere. */
  private company(): Map<string, string> | null {
    const { people, room, me, host } = this.viewer;
    if (!host) return null;
    const others = people.filter(({ userId }) => userId !== me?.userId);
    return new Map(others.map(({ userId }) => [userId, room.displayName(userId)]));
  }

  private addTools() {
    const { matrix, world, controls, voicePanel } = this.viewer;
    const { exit, kind } = matrix;
    const settings = new Settings(world.player, controls, () => voicePanel.listDevices());
    const toggle = (panel: "people" | "chat") => () =>
      this.unfold(this.unfolded === panel ? null : panel);
    const always = true;
    const people = addTool({ label: "People", icon: Users, press: toggle("people") });
    const chat = addTool({ label: "Chat", icon: MessageSquare, always, press: toggle("chat") });
    const add = addTool({ label: "Add", icon: Plus, key: "B", press: () => this.act("add") });
    addTool({ label: "Settings", icon: Gear, always, press: () => settings.open() });
    addTool({ label: "Help", icon: CircleHelp, key: "H", always, press: () => this.help.open() });
    const icon = kind === "widget" ? ExternalLink : LogOut;
    if (exit) addTool({ label: exit.label, icon, always, press: () => exit.go() });
    for (const button of [people, chat]) button.classList.add("unfolds");
    return { people, chat, add };
  }

  private unfold(panel: Hud["unfolded"]): void {
    this.unfolded = panel;
    document.body.dataset.unfolded = panel ?? "";
    this.tools.people.ariaExpanded = String(panel === "people");
    this.tools.chat.ariaExpanded = String(panel === "chat");
    if (panel === "chat") this.chat.open();
    else this.chat.close();
  }
}

function announce(words: string): void {
  if (!words) return;
  const line = byId("news").appendChild(element("p", "", words));
  setTimeout(() => line.remove(), ANNOUNCED_MS);
}
