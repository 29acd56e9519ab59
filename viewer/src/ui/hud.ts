/** What lies over the world: the roster, chat, name tags and prompts, and the tools. */

import { reasonOf } from "../errors";
import type { Viewer } from "../viewer";
import type { Person } from "../world/replica";
import { act } from "./actions";
import { Chat } from "./chat";
import type { Action } from "./controls";
import { Roster } from "./roster";
import { describe, type Situation, type Status } from "./status";
import { NameTags } from "./tags";

export class Hud {
  readonly chat: Chat;
  private readonly roster: Roster;
  private readonly tags = new NameTags();

  constructor(private readonly viewer: Viewer) {
    this.chat = new Chat((text) => viewer.matrix.say(text));
    this.roster = new Roster(viewer.voice, (userId, blocked) => this.block(userId, blocked));
  }

  act(action: Action): void {
    if (action === "chat") this.chat.open();
    else act(this.viewer, action);
  }

  /** Someone's line of chat. */
  hear(sender: string, text: string): void {
    const { blocked, room } = this.viewer;
    if (!blocked.has(sender)) this.chat.add(sender, room.displayName(sender), text);
  }

  describe(situation: Situation): Status {
    return describe(situation);
  }

  tick(_nowMs: number): void {
    const { room, me, people, blocked, follower } = this.viewer;
    this.roster.update(room, { me, people, blocked, standing: follower?.standing ?? null });
  }

  /** Before each frame is drawn. Returns the people as they are to be seen. */
  screen(): Person[] {
    const { world, people } = this.viewer;
    return world.live ? people : [];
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

  private block(userId: string, blocked: boolean): void {
    const { matrix, room, prompts } = this.viewer;
    matrix.setIgnored(userId, blocked).catch((error) => {
      const what = `${room.displayName(userId)} could not be ${blocked ? "" : "un"}blocked`;
      prompts.notify(`${what}: ${reasonOf(error)}`);
    });
  }
}
