/** Who is inside, and who hosts. */

import type { Standing } from "../link/follower";
import type { Room } from "../matrix/room";
import { tintOf } from "../tint";
import type { Person } from "../world/replica";
import { byId, element, setText } from "./dom";

/** The rest are counted. */
const MAX_ROWS = 12;

export class Roster {
  private shown = "";

  update(room: Room, people: Person[], myVisit: string | null, standing: Standing | null): void {
    const inside = standing !== null && "saving" in standing;
    byId("roster").hidden = !inside;
    if (!inside) return;
    const rows = people
      .map(({ visit, userId }) => ({
        userId,
        name: room.displayName(userId),
        me: visit === myVisit,
      }))
      .sort((a, b) => Number(b.me) - Number(a.me) || a.name.localeCompare(b.name));
    setText(byId("world-name"), room.name);
    setText(byId("headcount"), `${rows.length} here`);
    setText(byId("host"), `Hosted by ${room.displayName(standing.host.userId)}`);
    byId("caretaker").hidden = standing.saving;

    const summary = JSON.stringify(rows);
    if (summary === this.shown) return;
    this.shown = summary;
    const items = rows.slice(0, MAX_ROWS).map(({ userId, name, me }) => {
      const item = element("li", "person");
      item.title = userId;
      item.style.setProperty("--tint", tintOf(userId));
      item.append(element("bdi", "name", name), me ? element("span", "quiet", "you") : "");
      return item;
    });
    if (rows.length > MAX_ROWS)
      items.push(element("li", "quiet", `and ${rows.length - MAX_ROWS} more`));
    byId("people").replaceChildren(...items);
  }
}
