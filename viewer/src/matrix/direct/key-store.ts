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

/** The device keeps that for good, whatever a homeserver says later. */
export function noteEncrypted(device: Device, roomId: string): void {
  try {
    localStorage.setItem(noteName(device, roomId), "");
  } catch {
    // With no room to store it, only this tab knows.
  }
}

export function wasEncrypted(device: Device, roomId: string): boolean {
  return localStorage.getItem(noteName(device, roomId)) !== null;
}

/**
 * Removes the keys of every device but `kept`. A database goes once the tab that has it open has
 * heard that its login is over, which this waits for only briefly.
 */
export async function forgetKeys(kept?: Device): Promise<void> {
  const isDoomed = (name: string) => name.startsWith(PREFIX) && !(kept && belongsTo(kept, name));
  for (const note of Object.keys(localStorage).filter(isDoomed)) localStorage.removeItem(note);
  const doomed = (await databases()).filter(isDoomed);
  const remove = (name: string) =>
    new Promise((resolve) => {
      const request = indexedDB.deleteDatabase(name);
      request.onsuccess = request.onerror = resolve;
      setTimeout(resolve, DELETION_WAIT_MS);
    });
  await Promise.all(doomed.map(remove));
}

function noteName(device: Device, roomId: string): string {
  return `${storeName(device)}::encrypted ${roomId}`;
}

function belongsTo(device: Device, name: string): boolean {
  return name.startsWith(`${storeName(device)}::`);
}

async function databases(): Promise<string[]> {
  try {
    const names = (await indexedDB.databases()).map(({ name }) => name ?? "");
    return names.filter((name) => name.startsWith(PREFIX));
  } catch {
    return []; // the browser allows this site no storage
  }
}
