// What each agent last saw of a file, so that a whole-file write cannot wipe out text that it knows nothing of.
import { createHmac } from "node:crypto";
import type { Stats } from "node:fs";
import { shownPath } from "../../base/paths.js";
import type { SeenBytes } from "../../protocol/calls.js";
import type { RunEvent } from "../../protocol/events.js";
import type { Caller, ToolContext } from "../tool.js";

/** Files up to this size are told apart by content, since two writes can share a timestamp. */
export const SMALL_FILE_BYTES = 1024 * 1024;

/** `unknown_version`: it saw the file, but the journal does not say which version. */
export type Seen = "whole" | "part" | "stale" | "unknown_version" | "never";

const UNKNOWN_VERSION = "";

/** By path, the ranges shown of the version that was seen last. */
type SeenFiles = Map<string, SeenBytes[]>;

/** A cache of the journal's facts. It holds only the latest until an answer depends on the rest. */
const caches = new WeakMap<Caller, { files: SeenFiles; isComplete?: boolean }>();

export const versionOf = ({ workspace }: Caller, stats: Stats, bytes?: Buffer): string =>
  bytes && bytes.length <= SMALL_FILE_BYTES
    ? createHmac("sha1", workspace.versionKey).update(bytes).digest("hex")
    : `${stats.ino} ${stats.size} ${stats.mtimeMs}`;

function add(files: SeenFiles, seen: SeenBytes): void {
  const ranges = files.get(seen.path);
  if (ranges?.[0]?.version === seen.version) ranges.push(seen);
  else files.set(seen.path, [seen]);
}

function seenIn(event: RunEvent): SeenBytes[] {
  if (event.type !== "tool_ended" || !event.facts) return [];
  const { seen, read = [], changed = [] } = event.facts;
  if (seen) return seen;
  // Journals of 0.1.0 name only the files.
  const paths = event.tool === "write_file" ? changed : read.map(({ path }) => path);
  return paths.map((path) => ({ path, version: UNKNOWN_VERSION, start: 0, end: 0 }));
}

export function markSeen({ caller, observe }: ToolContext, path: string, range: Omit<SeenBytes, "path">): void {
  const seen = { path: shownPath(caller.scope.root, path), ...range };
  const cache = caches.get(caller) ?? { files: new Map() };
  caches.set(caller, cache);
  add(cache.files, seen);
  observe({ seen: [seen] });
}

/** Frees the cache, since a run may hold thousands of finished subagents. */
export const forgetSeen = (caller: Caller): void => void caches.delete(caller);

function coverage(ranges: SeenBytes[] | undefined, version: string, size: number): Seen {
  if (!ranges?.[0]) return "never";
  if (ranges[0].version !== version) return ranges[0].version === UNKNOWN_VERSION ? "unknown_version" : "stale";
  let through = 0;
  for (const { start, end } of ranges.toSorted((a, b) => a.start - b.start)) {
    if (start <= through) through = Math.max(through, end);
  }
  return through >= size ? "whole" : "part";
}

export function howMuchSeen(caller: Caller, path: string, version: string, size: number): Seen {
  const name = shownPath(caller.scope.root, path);
  const cache = caches.get(caller);
  const cached = coverage(cache?.files.get(name), version, size);
  if (cached === "whole" || cache?.isComplete) return cached;
  const files: SeenFiles = new Map();
  // The cache comes last: it also has the calls that have yet to end.
  for (const seen of [...caller.transcript().flatMap(seenIn), ...[...(cache?.files.values() ?? [])].flat()]) {
    add(files, seen);
  }
  caches.set(caller, { files, isComplete: true });
  return coverage(files.get(name), version, size);
}
