import { randomUUID } from "node:crypto";
import { appendFileSync, cpSync, readFileSync, rmSync } from "node:fs";
import { join, relative } from "node:path";
import { RetinueError } from "../base/errors.js";
import { look } from "../files/disk.js";
import type { Trees } from "../files/folder.js";
import { type Git, gitDirsOf } from "../files/git.js";
import type { PathLocks } from "../files/locks.js";
import { isPlainWay } from "./versions.js";

/** The part of a workspace that the record of changes and worktrees use. */
export interface Checkout {
  root: string;
  stateDir: string;
  git: Git;
  trees: Trees;
  locks: PathLocks;
}

export interface Worktree {
  path: string;
  branch: string;
}

/** Where a worktree began. */
export interface Start {
  head: string;
  /** The tree of `head` with the person's uncommitted changes. */
  tree: string;
}

/**
 * Retinue's own record of a worktree, beside it and so out of its agent's reach. Snapshots have an index and an
 * object folder there, so they add nothing to the person's repository.
 */
export const recordOf = (worktreePath: string, name = ""): string => join(`${worktreePath}.record`, name);

export const startOf = ({ path }: Worktree): Start => JSON.parse(readFileSync(recordOf(path, "start.json"), "utf8"));

/** Marks files as work even where git ignores them, since the person or a file tool wrote them on purpose. */
export function noteWritten(worktreePath: string, paths: readonly string[]): void {
  const names = paths.map((path) => relative(worktreePath, path)).filter((name) => !name.startsWith("../"));
  if (look(recordOf(worktreePath))) appendFileSync(recordOf(worktreePath, "written"), `${names.join("\0")}\0`);
}

/** The variables with which git sees the snapshots' objects. */
export function snapshotEnv({ path }: Worktree): Record<string, string> {
  if (!gitDirsOf(path)) throw new RetinueError("git_failed", `${path} is no longer a git worktree.`);
  return { GIT_OBJECT_DIRECTORY: recordOf(path, "objects") };
}

/** Brings `index` up to date with the worktree's files, and returns their tree. */
export async function snapshotInto(git: Git, worktree: Worktree, index: string): Promise<string> {
  const { path } = worktree;
  const env = { ...snapshotEnv(worktree), GIT_INDEX_FILE: index };
  const [present, recorded] = await Promise.all([
    git.fields(path, ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]),
    git.fields(path, ["ls-files", "-z", "--cached"], { env }),
  ]);
  const written = readFileSync(recordOf(path, "written"), "utf8").split("\0").filter(Boolean);
  const names = [...new Set([...recorded, ...present, ...written].map((name) => name.replace(/\/$/, "")))];
  const update = (flags: string[], names: string[]) =>
    git.text(path, ["update-index", ...flags, "-z", "--stdin"], {
      env,
      input: names.map((name) => `${name}\0`).join(""),
    });
  // Unlike `git add`, this runs no git inside a nested repository. It fails on a path behind a link, though.
  const displaced = new Set(names.filter((name) => !isPlainWay(path, join(path, name))));
  if (displaced.size > 0) await update(["--force-remove"], [...displaced]);
  await update(
    ["--add", "--remove", "--replace"],
    names.filter((name) => !displaced.has(name)),
  );
  return git.text(path, ["write-tree"], { env });
}

/** Git trusts an entry only if it is older than the index, so a copy must keep the index's time. */
export const copyIndex = (from: string, to: string): void => cpSync(from, to, { preserveTimestamps: true });

/** The tree of the worktree's files as they are now, committed or not. */
export async function snapshot(git: Git, worktree: Worktree): Promise<string> {
  const index = recordOf(worktree.path, `index-${randomUUID()}`);
  try {
    copyIndex(recordOf(worktree.path, "index"), index);
    return await snapshotInto(git, worktree, index);
  } finally {
    rmSync(index, { force: true });
  }
}

/** One file that the agent changed. A mode is git's, and 0 where there was or is no file. */
export interface WorkItem {
  name: string;
  baseMode: number;
  baseId: string;
  mode: number;
}

export async function workOf(git: Git, worktree: Worktree): Promise<WorkItem[]> {
  const compare = ["diff-tree", "-r", "-z", "--no-renames", startOf(worktree).tree, await snapshot(git, worktree)];
  const fields = await git.fields(worktree.path, compare, { env: snapshotEnv(worktree) });
  return fields.flatMap((field, index) => {
    if (index % 2 === 1) return [];
    const [baseMode = "", mode = "", baseId = ""] = field.slice(1).split(" ");
    const name = fields[index + 1] ?? "";
    return [{ name, baseId, baseMode: Number.parseInt(baseMode, 8), mode: Number.parseInt(mode, 8) }];
  });
}
