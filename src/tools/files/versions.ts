// What each agent last saw of a file, so that a whole-file write cannot wipe out text that it knows nothing of.
import { createHmac } from "node:crypto";
import { lstatSync, readFileSync, type Stats } from "node:fs";
import { resolve } from "node:path";
import { shownPath } from "../../base/paths.js";
import type { SeenBytes } from "../../protocol/calls.js";
import type { RunEvent } from "../../protocol/events.js";
import type { Caller, ToolContext } from "../tool.js";

/** Files up to this size are told apart by content, since two writes can share a timestamp. */
export const SMALL_FILE_BYTES = 1024 * 1024;

/** `unknown_version`: it saw the file, but the journal does not say which version. */
export type Seen = "whole" | "part" | "stale" | "unknown_version" | "never";

const UNKNOWN_VERSION = "";
const MOST_FILES_ACROSS = 32;

/** By path, the ranges shown of the version that was seen last. */
type SeenFiles = Map<string, SeenBytes[]>;

/** A cache of the journal's facts. It holds only the latest until an answer depends on the rest. */
const caches = new WeakMap<Caller, { files: SeenFiles; isComplete?: boolean }>();

const MOST_HELD_BYTES = 16 * 2 ** 20;

/** By version, the small files that writers saw last. One is the base of a merge if a command then overwrites it. */
const held = new WeakMap<Caller["workspace"], { files: Map<string, Buffer>; bytes: number }>();

function hold({ workspace }: Caller, version: string, bytes: Buffer): void {
  const all = held.get(workspace) ?? { files: new Map(), bytes: 0 };
  held.set(workspace, all);
  if (all.files.has(version)) return;
  all.files.set(version, bytes);
  all.bytes += bytes.length;
  for (const [oldest, { length }] of all.files) {
    if (all.bytes <= MOST_HELD_BYTES) break;
    all.files.delete(oldest);
    all.bytes -= length;
  }
}

export const seenContent = ({ workspace }: Caller, version: string): Buffer | undefined =>
  held.get(workspace)?.files.get(version);

export function versionOf(caller: Caller, stats: Stats, bytes?: Buffer): string {
  if (!bytes || bytes.length > SMALL_FILE_BYTES) return `${stats.ino} ${stats.size} ${stats.mtimeMs}`;
  const version = createHmac("sha1", caller.workspace.versionKey).update(bytes).digest("hex");
  if (caller.scope.sandbox !== "read-only" && bytes.length > 0) hold(caller, version, bytes);
  return version;
}

function add(files: SeenFiles, seen: SeenBytes): void {
  const ranges = files.get(seen.path);
  const isSame = ranges?.[0]?.version === seen.version;
  if (isSame) ranges.push(seen);
  // The latest comes last.
  files.delete(seen.path);
  files.set(seen.path, isSame ? ranges : [seen]);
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

function versionAt(caller: Caller, name: string): { version: string; size: number } | undefined {
  const path = resolve(caller.scope.root, name);
  try {
    const stats = lstatSync(path);
    if (!stats.isFile()) return undefined;
    const bytes = stats.size <= SMALL_FILE_BYTES ? readFileSync(path) : undefined;
    return { version: versionOf(caller, stats, bytes), size: stats.size };
  } catch {
    return undefined;
  }
}

/**
 * For a hook that is about to run, such as a formatter. What it changes counts as read where the agent knew the whole
 * file just before. Only the latest files are looked at, since each must be read.
 */
export function seenAcross(caller: Caller): (changed: string[]) => SeenBytes[] {
  const files = caches.get(caller)?.files ?? new Map<string, SeenBytes[]>();
  const known = [...files].slice(-MOST_FILES_ACROSS).flatMap(([path, ranges]) => {
    const now = versionAt(caller, path);
    return now && coverage(ranges, now.version, now.size) === "whole" ? path : [];
  });
  return (changed) =>
    changed.flatMap((path) => {
      const now = known.includes(path) && versionAt(caller, path);
      if (!now) return [];
      const seen = { path, version: now.version, start: 0, end: now.size };
      add(files, seen);
      return seen;
    });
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
