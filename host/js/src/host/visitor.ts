/** The secret key by which `locum serve` identifies this browser when it has no `--auth` hook. */

import { openDB } from "idb";
import { folder } from "../urls.ts";

const keysByServer = new Map<string, Promise<string>>();

/** Each server gets a different key, so that one cannot impersonate the visitor at another. */
export async function getVisitorHeaders(server: string | URL): Promise<Record<string, string>> {
  const serverUrl = folder(server).href.replace(/^ws/, "http");
  const key = keysByServer.get(serverUrl) ?? loadKey(serverUrl);
  keysByServer.set(serverUrl, key);
  return { "X-Locum-Visitor": await key };
}

/** Adds the key to `headers`, unless the app supplies its own. */
export async function addVisitorKey(
  endpoint: URL,
  headers: Record<string, string>,
): Promise<Record<string, string>> {
  if (Object.keys(headers).some((name) => /^x-locum-visitor$/i.test(name))) return headers;
  return { ...headers, ...(await getVisitorHeaders(new URL(".", endpoint))) };
}

async function loadKey(serverUrl: string): Promise<string> {
  const bytes = crypto.getRandomValues(new Uint8Array(32));
  const newKey = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  try {
    const database = await openDB("locum-visitor", 1, {
      upgrade: (created) => created.createObjectStore("keys"),
    });
    // One transaction, so that two tabs which open together agree on the key.
    const { store, done } = database.transaction("keys", "readwrite", { durability: "strict" });
    const readOrCreateKey = async (): Promise<string> => {
      const storedKey = await store.get(serverUrl);
      if (!storedKey) await store.add(newKey, serverUrl);
      return storedKey ?? newKey;
    };
    database.close(); // It takes effect after the transaction.
    return (await Promise.all([readOrCreateKey(), done]))[0];
  } catch (error) {
    console.warn(`The visitor key for ${serverUrl} cannot be stored, so a reload loses it.`, error);
    return newKey;
  }
}
