/** Keeps in a replica the saved cards that a host would have in view. */

import type { Vector3 } from "three";
import type { View } from "../wire/messages";
import { Replica } from "../world/replica";
import type { Group } from "./layout";

const [ENTER_M, LEAVE_M] = [60, 70];
const SURVEY_EVERY_M = 4;
/** More wait for the next `follow`, so that a crowded world does not stall the page. */
const CARDS_AT_ONCE = 1000;

const NO_NEWS: View = {
  ...{ type: "view", tick: 0, complete: false, fly: null },
  ...{ departed: [], arrived: [], delete: [], create: [], update: [], answers: [] },
};

export class Outlook {
  /** It is complete once all that is near the first place has entered. */
  readonly replica = new Replica(0, 0);
  private readonly inView = new Set<Group>();
  private entering: Group[] = [];
  private surveyedAt: Vector3 | null = null;

  constructor(
    private readonly groups: Group[],
    me: { visit: string; userId: string },
  ) {
    this.replica.applyView({ ...NO_NEWS, arrived: [me] }, 0);
  }

  follow(feet: Vector3): void {
    const hasMoved = !this.surveyedAt || this.surveyedAt.distanceTo(feet) > SURVEY_EVERY_M;
    const gone = hasMoved ? this.survey(feet) : [];
    const create: View["create"] = [];
    while (this.entering.length && create.length < CARDS_AT_ONCE) {
      const group = this.entering.pop() as Group;
      this.inView.add(group);
      for (const member of group.members) create.push({ ...member, person: null, stance: null });
    }
    const complete = this.entering.length === 0;
    this.replica.applyView({ ...NO_NEWS, delete: gone, create, complete }, 0);
  }

  /** Gives the entities that leave. */
  private survey(feet: Vector3): number[] {
    const gapM = (group: Group) => group.centre.distanceTo(feet) - group.radiusM;
    const leaving = [...this.inView].filter((group) => gapM(group) > LEAVE_M);
    for (const group of leaving) this.inView.delete(group);
    this.entering = this.groups.filter((group) => gapM(group) < ENTER_M && !this.inView.has(group));
    this.surveyedAt = feet.clone();
    return leaving.flatMap(({ members }) => members.map(({ entity }) => entity));
  }
}
