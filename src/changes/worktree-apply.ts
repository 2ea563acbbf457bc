import { readdirSync, unlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { isInside } from "../base/paths.js";
import { readBlobs } from "../files/blobs.js";
import { look } from "../files/disk.js";
import type { Scope, ScopedAgent } from "../policy/scope.js";
import { type Content, contentAt, isFileOrLink, isPlainWay, prune, put } from "./versions.js";
import { merge } from "./worktree-merge.js";
import { type Checkout, snapshotEnv, type WorkItem, type Worktree } from "./worktree-state.js";

/** The agent that applies a worktree, with its way to write to the checkout. */
export interface Applier extends ScopedAgent {
  workspace: Checkout & {
    changes: { write<T>(agent: ScopedAgent, paths: readonly string[], write: () => T | Promise<T>): Promise<T> };
  };
}

export interface Applied {
  applied: string[];
  conflicts: string[];
}

interface Write {
  path: string;
  from: Content | undefined;
  to: Content | undefined;
}

const SUBMODULE = 0o160000;

/** Whether a file can be put at `path` once the files in `leaving` are gone, and without passing through a link. */
function hasRoom(root: string, path: string, leaving: ReadonlySet<string>): boolean {
  for (let folder = dirname(path); folder !== root; folder = dirname(folder)) {
    if (look(folder)?.isDirectory() === false && !leaving.has(folder)) return false;
  }
  const empties = (at: string): boolean =>
    look(at)?.isDirectory() ? readdirSync(at).every((name) => empties(join(at, name))) : leaving.has(at);
  const stats = isPlainWay(root, path) ? look(path) : undefined;
  return !stats || isFileOrLink(stats) || empties(path);
}

function writeAll({ root, cwd }: Scope, writes: Write[]): void {
  const set = (path: string, content: Content | undefined) => {
    if (content) return put(path, content);
    unlinkSync(path);
    prune(isInside(cwd, path) ? cwd : root, path);
  };
  const done: Write[] = [];
  try {
    // Deletions go first, since a new file may take the place of a folder, or the other way round.
    for (const write of writes.toSorted((a, b) => Number(!!a.to) - Number(!!b.to))) {
      set(write.path, write.to);
      done.push(write);
    }
  } catch (error) {
    for (const { path, from } of done.reverse()) set(path, from);
    throw error;
  }
}

/** Merges all of `work` into the checkout, or none of it. */
export async function applyWork(agent: Applier, worktree: Worktree, work: WorkItem[]): Promise<Applied> {
  const { root, git, changes } = agent.workspace;
  const baseIds = work.flatMap(({ baseId, baseMode }) => (baseMode === 0 || baseMode === SUBMODULE ? [] : baseId));
  const bases = await readBlobs(git, worktree.path, baseIds, { env: snapshotEnv(worktree) });
  const paths = work.map(({ name }) => join(root, name));
  const leaving = new Set(work.flatMap(({ name, mode }) => (mode === 0 ? join(root, name) : [])));
  const current = (path: string) => (isPlainWay(root, path) ? contentAt(path) : undefined);

  return changes.write(agent, paths, async () => {
    const writes: (Write & { name: string })[] = [];
    const conflicts: string[] = [];
    for (const { name, baseId, baseMode, mode } of work) {
      const path = join(root, name);
      const bytes = bases.get(baseId);
      const from = current(path);
      const theirs = mode === 0 ? undefined : contentAt(join(worktree.path, name));
      const fits = mode !== SUBMODULE && (bytes || baseMode === 0) && (mode === 0 || hasRoom(root, path, leaving));
      const to = fits ? await merge(git, worktree, bytes && { bytes, mode: baseMode }, from, theirs) : "conflict";
      if (to === "conflict") conflicts.push(name);
      else writes.push({ name, path, from, to });
    }
    // Merging takes time, in which the person may have saved a file.
    for (const { name, path, from } of writes) if (!isSame(from, current(path))) conflicts.push(name);
    if (conflicts.length > 0) return { applied: [], conflicts };
    writeAll(
      agent.scope,
      writes.filter(({ from, to }) => !isSame(from, to)),
    );
    return { applied: work.map(({ name }) => name), conflicts };
  });
}

const isSame = (a: Content | undefined, b: Content | undefined): boolean =>
  a && b ? a.mode === b.mode && a.bytes.equals(b.bytes) : a === b;
