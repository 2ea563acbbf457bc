// Work that was kept on its branch or discarded. It is stored until its run is pruned, so either can be undone.
import { cpSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { RetinueError } from "../base/errors.js";
import type { Git } from "../files/git.js";
import { copy } from "./versions.js";
import { listFiles } from "./worktree-files.js";
import {
  type Checkout,
  recordOf,
  setStart,
  startOf,
  type Work,
  type Worktree,
  withIndex,
  withNuls,
  workOf,
} from "./worktree-state.js";
import { commitOf, hasCommitsAside, removeWorktree } from "./worktrees.js";

export const storeOf = ({ stateDir }: Checkout): string => join(stateDir, "set-aside-work");

const folderOf = (workspace: Checkout, run: string, { path }: Worktree): string =>
  join(storeOf(workspace), run, basename(path));

/** Copies what a build seems to have made, in case it was more than that. Returns the folder, if there was any. */
export function storeBuilt(workspace: Checkout, run: string, worktree: Worktree, { built }: Pick<Work, "built">) {
  if (built.length === 0) return undefined;
  const folder = join(folderOf(workspace, run, worktree), "built");
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  for (const name of built) copy(join(worktree.path, name), join(folder, name));
  return folder;
}

function store(workspace: Checkout, run: string, worktree: Worktree, { cwd: _, env: __, ...work }: Work): void {
  const folder = folderOf(workspace, run, worktree);
  storeBuilt(workspace, run, worktree, work);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  cpSync(recordOf(worktree.path, "objects"), join(folder, "objects"), { recursive: true, force: false });
  writeFileSync(join(folder, "work.new"), JSON.stringify(work));
  renameSync(join(folder, "work.new"), join(folder, "work.json"));
}

export const isInPlace = ({ path }: Worktree): boolean => existsSync(recordOf(path, "start.json")) && existsSync(path);

/** A worktree's work, from the store if the worktree has been removed. */
export async function findWork(workspace: Checkout, run: string, worktree: Worktree): Promise<Work> {
  if (isInPlace(worktree)) return workOf(workspace.git, worktree);
  const folder = folderOf(workspace, run, worktree);
  if (!existsSync(join(folder, "work.json"))) {
    throw new RetinueError("git_failed", `The worktree ${worktree.path} is gone, and none of its work is stored.`);
  }
  const env = { GIT_OBJECT_DIRECTORY: join(folder, "objects") };
  return { ...JSON.parse(readFileSync(join(folder, "work.json"), "utf8")), cwd: workspace.root, env };
}

/** From now on it counts as unchanged while it holds just this work. */
export const markLanded = (worktree: Worktree, { to }: Work): void =>
  setStart(worktree, { ...startOf(worktree), saved: to });

/** Stores the work, and removes the worktree and its branch. Returns what made it leave them in place instead. */
export async function discardWork(workspace: Checkout, run: string, worktree: Worktree): Promise<string[]> {
  const { git } = workspace;
  if (!isInPlace(worktree)) return [];
  const work = await workOf(git, worktree);
  const stays = (await hasCommitsAside(git, worktree)) ? [`the commits on ${worktree.branch}`] : work.omitted;
  if (stays.length > 0) return stays;
  store(workspace, run, worktree, work);
  await removeWorktree(workspace, worktree);
  return [];
}

async function commit(git: Git, worktree: Worktree, names: string[], message: string): Promise<void> {
  const { path, branch } = worktree;
  const [head, tip] = await Promise.all([commitOf(git, path, "HEAD"), commitOf(git, path, `refs/heads/${branch}`)]);
  const parents = (await hasCommitsAside(git, worktree)) ? [tip, head] : [head];
  const tree = await withIndex(worktree, async (index) => {
    const env = { GIT_INDEX_FILE: index };
    await git.text(path, ["read-tree", head], { env });
    await git.text(path, ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], {
      env,
      input: withNuls(names),
    });
    return git.text(path, ["write-tree"], { env });
  });
  const isCommitted = parents.length === 1 && tree === (await git.text(path, ["rev-parse", `${head}^{tree}`]));
  const isKnown = (await git.run(path, ["var", "GIT_COMMITTER_IDENT"], { accepts: () => true })).code === 0;
  const settings: [string, string][] = [
    ["user.name", "Retinue"],
    ["user.email", "retinue@localhost"],
  ];
  const args = ["commit-tree", tree, ...parents.flatMap((parent) => ["-p", parent])];
  const made = isCommitted ? head : await git.text(path, args, { input: message, settings: isKnown ? [] : settings });
  await git.text(path, ["update-ref", `refs/heads/${branch}`, made]);
}

/**
 * Commits the files that the agent changed to its branch, and removes the worktree. Returns those that no commit can
 * hold, for whose sake the worktree stays.
 */
export async function keepWork(
  workspace: Checkout,
  run: string,
  worktree: Worktree,
  message: string,
): Promise<string[]> {
  const { git } = workspace;
  const [work, { submodules }] = await Promise.all([workOf(git, worktree), listFiles(git, worktree.path)]);
  const names = work.files.map(({ name }) => name);
  const inSubmodules = names.filter((name) => submodules.some((folder) => name.startsWith(`${folder}/`)));
  const stays = new Set([...work.ignored, ...inSubmodules, ...work.omitted]);
  const committed = names.filter((name) => !stays.has(name));
  await commit(git, worktree, committed, message);
  if (stays.size > 0) {
    const refresh = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
    await git.text(worktree.path, refresh, { input: withNuls(committed) });
    return [...stays];
  }
  store(workspace, run, worktree, work);
  await removeWorktree(workspace, worktree, true);
  return [];
}
