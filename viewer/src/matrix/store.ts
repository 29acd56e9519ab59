/** Files kept in the browser between visits. IndexedDB, unlike Cache Storage, works on plain HTTP. */

const DATABASE = "worldroom-assets-1";
const MAX_BYTES = 512 * 2 ** 20;
const MAX_ENTRIES = 4096;
/** Opening can hang, as it does while another tab deletes the database. */
const OPEN_TIMEOUT_MS = 3000;
const FREEING_TRIES = 30;
const FREEING_PAUSE_MS = 1000;

export interface Stored {
  bytes: ArrayBuffer;
  /** As it was when the file was put. */
  sha256: string;
}

/** Any call may reject. A `get` sees every `put` that was called before it, finished or not. */
export interface Store {
  get(by: "url" | "sha256", key: string): Promise<Stored | null>;
  /** Has copied the bytes by the time it returns. */
  put(url: string, file: Stored): Promise<void>;
}

/** One for each URL. The files are by hash, so that equal ones are kept once. */
interface Entry {
  url: string;
  sha256: string;
  size: number;
  usedMs: number;
}

export class BrowserStore implements Store {
  private database: Promise<IDBDatabase> | null = null;

  async get(by: "url" | "sha256", key: string): Promise<Stored | null> {
    const { entries, files } = await this.begin();
    const found = (by === "url" ? entries : entries.index("sha256")).get(key);
    const entry = await resultOf<Entry | undefined>(found);
    if (!entry) return null;
    const file = await resultOf<Blob | undefined>(files.get(entry.sha256));
    entries.put({ ...entry, usedMs: Date.now() });
    return file ? { bytes: await file.arrayBuffer(), sha256: entry.sha256 } : null;
  }

  async put(url: string, { bytes, sha256 }: Stored): Promise<void> {
    if (bytes.byteLength > MAX_BYTES) return;
    const file = new Blob([bytes]);
    const entry = { url, sha256, size: file.size, usedMs: Date.now() };
    try {
      await this.write(entry, file);
    } catch (error) {
      if (!isFull(error)) throw error;
      const { quota = MAX_BYTES } = (await navigator.storage?.estimate()) ?? {};
      if (file.size > quota) return;
      // Space comes free only once a deletion is committed.
      const { entries, files, done } = await this.begin();
      const all = await resultOf<Entry[]>(entries.getAll());
      const total = all.reduce((sum, { size }) => sum + size, 0);
      evict(all, Math.min(total / 2, total - file.size), entries, files);
      await done();
      await this.writeOnceFreed(entry, file);
    }
  }

  /** Chromium goes on counting a deleted file for some seconds. */
  private async writeOnceFreed(entry: Entry, file: Blob): Promise<void> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.write(entry, file);
      } catch (error) {
        if (!isFull(error) || tries === FREEING_TRIES) throw error;
        await new Promise((resolve) => setTimeout(resolve, FREEING_PAUSE_MS));
      }
    }
  }

  private async write(entry: Entry, file: Blob): Promise<void> {
    const { entries, files, done } = await this.begin();
    const others = (await resultOf<Entry[]>(entries.getAll())).filter(
      ({ url, sha256 }) => url !== entry.url || sha256 !== entry.sha256,
    );
    evict(others, MAX_BYTES - entry.size, entries, files);
    entries.put(entry);
    files.put(file, entry.sha256);
    await done();
  }

  /** One transaction, so that no crash and no other tab sees half of a change. */
  private async begin() {
    this.database ??= open(() => {
      this.database = null;
    });
    const transaction = (await this.database).transaction(["entries", "files"], "readwrite");
    const done = () =>
      new Promise<void>((resolve, reject) => {
        transaction.oncomplete = () => resolve();
        transaction.onabort = () => reject(transaction.error);
      });
    const [entries, files] = [transaction.objectStore("entries"), transaction.objectStore("files")];
    return { entries, files, done };
  }
}

function isFull(error: unknown): boolean {
  return (error as Error | null)?.name === "QuotaExceededError";
}

/** Keeps the most recently used that fit, and leaves room for one more entry. */
function evict(all: Entry[], room: number, entries: IDBObjectStore, files: IDBObjectStore): void {
  const kept = new Set<string>();
  let left = room;
  all.sort((one, other) => other.usedMs - one.usedMs);
  for (const [rank, { url, sha256, size }] of all.entries()) {
    if (!kept.has(sha256)) left -= size;
    if (rank < MAX_ENTRIES - 1 && (left >= 0 || kept.has(sha256))) kept.add(sha256);
    else {
      entries.delete(url);
      if (!kept.has(sha256)) files.delete(sha256);
    }
  }
}

/** `reopen` is called once another attempt could do better than this one's result. */
function open(reopen: () => void): Promise<IDBDatabase> {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open(DATABASE);
    let late = false;
    const timer = setTimeout(() => {
      late = true;
      reject(new Error("the browser's storage does not answer"));
    }, OPEN_TIMEOUT_MS);
    request.onupgradeneeded = () => {
      const entries = request.result.createObjectStore("entries", { keyPath: "url" });
      entries.createIndex("sha256", "sha256");
      request.result.createObjectStore("files");
    };
    request.onerror = (event) => {
      event.preventDefault();
      reject(request.error);
    };
    request.onsuccess = () => {
      const database = request.result;
      const close = () => {
        database.close();
        reopen();
      };
      clearTimeout(timer);
      // Both come when the user clears the site's data.
      database.onversionchange = database.onclose = close;
      if (late) close();
      else resolve(database);
    };
  });
}

function resultOf<T>(request: IDBRequest): Promise<T> {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}
