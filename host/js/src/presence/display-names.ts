/** Converts the runtime's identifiers to the names that a visitor knows. */

import type { Manifest } from "../components/manifest.ts";
import type { Translate } from "../elements/strings/locale.ts";
import { humanizeIdentifier, oneLine, unambiguous } from "../elements/values.ts";
import { watchComponents } from "../index.ts";

/** File names by file id. */
export type FileNames = ReadonlyMap<string, string>;

/** `source` is a source's name or a grant's subject, such as `component:notes`. */
export function getSourceName(source: string, fileNames: FileNames, t: Translate): string {
  const [, kind, id = ""] = /^(\w+?)[:_](.*)$/s.exec(source) ?? [];
  switch (kind) {
    case "component":
      return quoteName(getComponentLabel(id), t);
    case "file":
      return fileNames.get(id) ? quoteName(fileNames.get(id) ?? "", t) : t("source_file");
    case "tool":
      return quoteName(getToolName(id), t);
    case "url":
      return unambiguous(id);
    case "mcp":
      return t("source_server", { name: unambiguous(id) });
    case "import":
      return t("source_import");
    case "agent":
      return t("source_browser_agent");
    default:
      return quoteName(source, t);
  }
}

/** For example "Board: Remove" for `board_remove`, and "Send mail" for `send_mail`. */
export function getToolName(tool: string, component: string | null = null): string {
  const manifests = listManifests().filter(
    ({ id, type, acts, reads }) =>
      (component === null || id === component) &&
      Object.keys({ ...acts, ...reads }).some((member) => `${type}_${member}` === tool),
  );
  const [manifest] = manifests;
  if (manifest && manifests.length === 1)
    return `${manifest.label}: ${humanizeIdentifier(tool.slice(manifest.type.length + 1))}`;
  const name = humanizeIdentifier(tool);
  return component === null || tool.startsWith(`${component}_`)
    ? name
    : `${getComponentLabel(component)}: ${name}`;
}

function getComponentLabel(id: string): string {
  return listManifests().find((manifest) => manifest.id === id)?.label ?? humanizeIdentifier(id);
}

/** The registry also holds manifests that the runtime refused as invalid. */
function listManifests(): Manifest[] {
  const manifests: Manifest[] = [];
  const stopWatching = watchComponents(({ manifest }) => manifests.push(manifest));
  stopWatching();
  return manifests.filter((manifest) => typeof manifest?.label === "string");
}

function quoteName(name: string, t: Translate): string {
  return t("quoted", { name: unambiguous(oneLine(name)) });
}
