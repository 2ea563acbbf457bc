import { createHash } from "node:crypto";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Place } from "../policy/rules.js";
import type { Notice } from "../protocol/events.js";
import { isTable, readText, replaceFile } from "./files.js";
import { placeOf, stateDirOf } from "./place.js";
import type { Trust } from "./settings.js";

/** What a file would widen. */
export interface Widening {
  path: string;
  fields: Record<string, unknown>;
  /** The file is the user's own, of another tool. It is accepted once, for every project. */
  personal?: true;
}

/** Trust that remembers what it was asked about. */
export interface ProjectTrust extends Trust {
  readonly pending: Widening[];
  readonly accepted: Widening[];
}

const VERSION = 1;

const storeOf = (place: Place, personal = false): string =>
  join(personal ? place.retinueHome : stateDirOf(place), "trust.json");

/** The order of the fields means nothing. Within one it may, as in rules where the last match wins. */
function hashOf({ path, fields }: Widening): string {
  const sorted = Object.entries(fields).sort(([a], [b]) => (a < b ? -1 : 1));
  return createHash("sha256")
    .update(JSON.stringify([path, sorted]))
    .digest("hex");
}

/** The accepted hashes of each file. A store that cannot be read accepts nothing. */
function readStore(path: string, notices: Notice[] = []): Record<string, unknown> {
  if (!existsSync(path)) return {};
  try {
    const { version, files } = JSON.parse(readText(path));
    if (version === VERSION && isTable(files)) return files;
  } catch {
    // Reported below, like a version that is not known.
  }
  notices.push({
    path,
    message: "This record of trust is damaged or from a newer Retinue. Run `retinue trust` again.",
  });
  return {};
}

/** With `stored` false, the user's record is not read and nothing is accepted. */
export function trustOf(place: Place, stored: boolean, notices: Notice[]): ProjectTrust {
  const stores = new Map<boolean, Record<string, unknown>>();
  const asked = new Set<string>();
  const pending: Widening[] = [];
  const accepted: Widening[] = [];
  return {
    pending,
    accepted,
    accepts(path, fields, personal = false) {
      if (Object.keys(fields).length === 0) return true;
      const files = stores.get(personal) ?? (stored ? readStore(storeOf(place, personal), notices) : {});
      stores.set(personal, files);
      const hash = hashOf({ path, fields });
      const isAccepted = [files[path]].flat().includes(hash);
      if (!asked.has(hash)) (isAccepted ? accepted : pending).push({ path, fields, ...(personal && { personal }) });
      asked.add(hash);
      return isAccepted;
    },
  };
}

/**
 * Records the files as they are now. What was accepted of a project's earlier versions is forgotten. The user's files
 * also hold servers for other projects, so there nothing is.
 */
export function acceptPending(place: Place, { pending, accepted }: Pick<ProjectTrust, "pending" | "accepted">): void {
  for (const personal of new Set(pending.map(({ personal = false }) => personal))) {
    const path = storeOf(place, personal);
    const before = readStore(path);
    // One file can be asked about more than once: Codex's config.toml holds both settings and roles.
    const current: Record<string, unknown[]> = {};
    for (const widening of [...accepted, ...pending].filter((each) => (each.personal ?? false) === personal)) {
      const earlier = current[widening.path] ?? (personal ? [before[widening.path] ?? []].flat() : []);
      current[widening.path] = [...new Set([...earlier, hashOf(widening)])];
    }
    const store = { version: VERSION, root: personal ? undefined : place.root, files: { ...before, ...current } };
    replaceFile(path, `${JSON.stringify(store, null, 2)}\n`);
  }
}

/** Returns whether anything had been accepted. It loads no project, so it also works on one whose files are broken. */
export function revokeTrust(workspace: Parameters<typeof placeOf>[0] & { personal?: boolean }): boolean {
  const store = storeOf(placeOf(workspace), workspace.personal);
  const existed = existsSync(store);
  rmSync(store, { force: true });
  return existed;
}
