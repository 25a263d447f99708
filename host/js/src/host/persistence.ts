/** Dispatched on `window` when the browser has answered the request for persistent storage. */
export const PERSISTENCE_EVENT = "locum:persistence";

let requested = false;

/** Asks once per page load. Nothing awaits the answer, since Firefox prompts the visitor. */
export function requestPersistence(): void {
  if (requested) return;
  requested = true;
  void navigator.storage.persist().then(() => dispatchEvent(new Event(PERSISTENCE_EVENT)));
}
