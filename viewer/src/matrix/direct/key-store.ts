/** Where a device's keys are kept. This file loads no crypto code. */

const PREFIX = "worldroom-keys-1 ";
const DELETION_WAIT_MS = 2000;

export const KEYS_LOST =
  "this browser has lost the keys of your login, and others would refuse new ones. A new login gets new keys";

interface Device {
  userId: string;
  deviceId: string;
}

/** The crypto library adds suffixes that start with `::`, for its IndexedDB databases. */
export function storeName({ userId, deviceId }: Device): string {
  return `${PREFIX}${userId} ${deviceId}`;
}

export async function hasKeys(device: Device): Promise<boolean> {
  return (await databases()).some((name) => belongsTo(device, name));
}

/**
 * Removes the keys of every device but `kept`. A database goes once the tab that has it open has
 * heard that its login is over, which this waits for only briefly.
 */
export async function forgetKeys(kept?: Device): Promise<void> {
  const doomed = (await databases()).filter((name) => !kept || !belongsTo(kept, name));
  const remove = (name: string) =>
    new Promise((resolve) => {
      const request = indexedDB.deleteDatabase(name);
      request.onsuccess = request.onerror = resolve;
      setTimeout(resolve, DELETION_WAIT_MS);
    });
  await Promise.all(doomed.map(remove));
}

function belongsTo(device: Device, database: string): boolean {
  return database.startsWith(`${storeName(device)}::`);
}

async function databases(): Promise<string[]> {
  try {
    const names = (await indexedDB.databases()).map(({ name }) => name ?? "");
    return names.filter((name) => name.startsWith(PREFIX));
  } catch {
    return []; // the browser allows this site no storage
  }
}
