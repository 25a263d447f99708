/** Keeps the runtime's records in IndexedDB, and holds a Web Lock for each open session. */

import { type IDBPDatabase, openDB } from "idb";
import { messageOf } from "../errors.ts";
import { WithBytes } from "../rpc.ts";
import { requestPersistence } from "./persistence.ts";
import { serveGuests } from "./tabs.ts";

export { joinHolder } from "./tabs.ts";

const LAYOUT = 1;
const RECORDS = "records";

interface StoredRecord {
  key: string;
  name: string;
  content: ArrayBuffer;
}

const EXPLANATIONS: Record<string, string> = {
  QuotaExceededError: "The browser's storage quota is full. Delete a session, or free disk space.",
  VersionError: "The browser's storage was written by a newer version of this page. Reload it.",
};

export function lockName(app: string, key: string): string {
  return `locum:${app}:${key}`;
}

export class Store {
  readonly #app: string;
  readonly #connect: () => MessagePort;
  readonly #stopped: AbortSignal;
  readonly #locks = new Map<string, () => Promise<unknown>>();
  #database: Promise<IDBPDatabase> | undefined;

  constructor(app: string, connect: () => MessagePort, stopped: AbortSignal) {
    this.#app = app;
    this.#connect = connect;
    this.#stopped = stopped;
    stopped.addEventListener("abort", () => {
      for (const unlock of this.#locks.values()) void unlock();
      this.#database?.then((database) => database.close()).catch(() => {});
    });
  }

  lock(key: string): Promise<boolean> {
    return this.#use(
      () =>
        new Promise((resolve, reject) => {
          if (!navigator.locks) throw new Error("Web Locks need HTTPS or localhost.");
          const name = lockName(this.#app, key);
          const held = navigator.locks.request(name, { ifAvailable: true }, async (lock) => {
            resolve(lock !== null);
            if (!lock || this.#stopped.aborted) return;
            const stopServing = serveGuests(name, this.#connect);
            await new Promise<void>((release) =>
              this.#locks.set(key, () => {
                release();
                return held;
              }),
            );
            stopServing();
          });
          held.catch(reject);
        }),
    );
  }

  async unlock(key: string): Promise<null> {
    await this.#database?.catch(() => {}); // In turn, after a request for the lock.
    const unlock = this.#locks.get(key);
    this.#locks.delete(key);
    await unlock?.();
    return null;
  }

  read(key: string): Promise<WithBytes> {
    return this.#use(async (db) => joined(await db.getAll(RECORDS, allOf(key)), "name"));
  }

  find(name: string): Promise<WithBytes> {
    return this.#use(async (db) => joined(await db.getAllFromIndex(RECORDS, "name", name), "key"));
  }

  write(key: string, sizes: [string, number | null][], bytes: ArrayBuffer): Promise<null> {
    return this.#use(async (database) => {
      const { store, done } = database.transaction(RECORDS, "readwrite", { durability: "strict" });
      let offset = 0;
      for (const [name, size] of sizes) {
        const content = bytes.slice(offset, offset + (size ?? 0));
        offset += content.byteLength;
        const request =
          size === null ? store.delete([key, name]) : store.put({ key, name, content });
        request.catch(() => {}); // The transaction fails with the cause.
      }
      store.transaction.commit();
      await done;
      // An empty session has only its head. A visitor who stores nothing gets no prompt.
      if (sizes.some(([name]) => name !== "head")) requestPersistence();
      return null;
    });
  }

  delete(key: string): Promise<null> {
    return this.#use((database) => database.delete(RECORDS, allOf(key)).then(() => null));
  }

  /** A database that was closed under us stays closed: a new one would get half a session. */
  async #use<T>(operation: (database: IDBPDatabase) => Promise<T>): Promise<T> {
    try {
      this.#database ??= openDB(`locum:${this.#app}`, LAYOUT, {
        upgrade: (database) =>
          database
            .createObjectStore(RECORDS, { keyPath: ["key", "name"] })
            .createIndex("name", "name"),
        blocking: (_, __, event) => (event.target as IDBDatabase).close(),
      });
      return await operation(await this.#database);
    } catch (error) {
      throw new Error(
        EXPLANATIONS[(error as Error)?.name] ??
          `The browser's storage is unavailable: ${messageOf(error)}`,
      );
    }
  }
}

function allOf(key: string): IDBKeyRange {
  return IDBKeyRange.bound([key], [key, []]);
}

function joined(records: StoredRecord[], label: "key" | "name"): WithBytes {
  const bytes = new Uint8Array(records.reduce((sum, each) => sum + each.content.byteLength, 0));
  let offset = 0;
  const sizes = records.map((record) => {
    bytes.set(new Uint8Array(record.content), offset);
    offset += record.content.byteLength;
    return [record[label], record.content.byteLength];
  });
  return new WithBytes(sizes, bytes.buffer);
}
