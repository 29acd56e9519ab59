/** An account's ignore list, which all of its Matrix clients share. */

import { objectOrEmpty } from "../../wire/json";
import { IGNORE_LIST } from "./batch";
import type { Homeserver } from "./homeserver";

/** Past this, nobody is added. A longer list from another client is heeded whole. */
const MAX_IGNORED = 10_000;

export async function readIgnoreList(homeserver: Homeserver): Promise<string[]> {
  return Object.keys(objectOrEmpty((await homeserver.readAccountData(IGNORE_LIST)).ignored_users));
}

/** Returns the new list. Whatever else the event holds is written back as it was. */
export async function changeIgnoreList(homeserver: Homeserver, userId: string, ignored: boolean) {
  if (ignored && userId === homeserver.userId) throw new Error("you cannot block yourself");
  const content = await homeserver.readAccountData(IGNORE_LIST);
  const users = new Map(Object.entries(objectOrEmpty(content.ignored_users)));
  if (ignored !== users.has(userId)) {
    if (!ignored) users.delete(userId);
    else if (users.size < MAX_IGNORED) users.set(userId, {});
    else throw new Error(`you can block ${MAX_IGNORED} people. Unblock someone first`);
    const ignored_users = Object.fromEntries(users);
    await homeserver.writeAccountData(IGNORE_LIST, { ...content, ignored_users });
  }
  return [...users.keys()];
}
