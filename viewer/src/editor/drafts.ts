/** Scripts that are typed and not saved. They last as long as the tab, through reloads and worlds. */

import { isObject, objectOrEmpty } from "../wire/json";

const KEY = "worldroom.drafts";
const VERSION = 1;

export interface Draft {
  text: string;
  /** The saved source that it started from. Null for a new script. */
  base: string | null;
}

export class Drafts {
  private readonly drafts = read();

  get names(): string[] {
    return [...this.drafts.keys()];
  }

  get(name: string): Draft | null {
    return this.drafts.get(name) ?? null;
  }

  set(name: string, draft: Draft | null): void {
    if (draft && draft.text !== draft.base) this.drafts.set(name, draft);
    else this.drafts.delete(name);
    try {
      const drafts = Object.fromEntries(this.drafts);
      sessionStorage.setItem(KEY, JSON.stringify({ version: VERSION, drafts }));
    } catch {
      // Without storage they last as long as the page, which asks before it is left.
    }
  }
}

function read(): Map<string, Draft> {
  const drafts = new Map<string, Draft>();
  try {
    const stored = JSON.parse(sessionStorage.getItem(KEY) ?? "{}");
    if (stored.version !== VERSION) return drafts;
    for (const [name, draft] of Object.entries(objectOrEmpty(stored.drafts))) {
      if (!isObject(draft) || typeof draft.text !== "string") continue;
      drafts.set(name, {
        text: draft.text,
        base: typeof draft.base === "string" ? draft.base : null,
      });
    }
  } catch {
    // Storage is denied, or holds something else.
  }
  return drafts;
}
