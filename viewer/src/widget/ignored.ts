/** A widget cannot reach Matrix's ignore list, so it keeps its own in this browser. */

const MAX_IGNORED = 1000;

export class Ignored {
  userIds: string[] = [];
  private readonly key: string;

  constructor(me: string) {
    this.key = `worldroom.ignored ${me}`;
    try {
      this.userIds = localStorage.getItem(this.key)?.split("\n").filter(Boolean) ?? [];
    } catch {
      // A browser may give a frame no storage. Blocks then last until it is reloaded.
    }
  }

  change(userId: string, ignored: boolean): void {
    const others = this.userIds.filter((each) => each !== userId);
    if (ignored && others.length >= MAX_IGNORED) {
      throw new Error(`a widget keeps ${MAX_IGNORED} blocks. Unblock someone first`);
    }
    this.userIds = ignored ? [...others, userId] : others;
    try {
      localStorage.setItem(this.key, this.userIds.join("\n"));
    } catch {
      // As above.
    }
  }
}
