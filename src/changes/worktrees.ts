// Making worktrees, and removing those that hold no work.
import { isUtf8 } from "node:buffer";
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmdirSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { Refused, RetinueError } from "../base/errors.js";
import { foldersUp, realPath } from "../config/place.js";
import { look } from "../files/disk.js";
import { type Git, type GitSetting, gitDirsOf } from "../files/git.js";
import { worktreeFoldersOf } from "../policy/worktrees.js";
import { fill, toCopy } from "./worktree-fill.js";
import {
  type Checkout,
  firstSnapshot,
  isAllIgnored,
  namesIn,
  recordOf,
  setStart,
  snapshotInto,
  startOf,
  type TreePair,
  type Work,
  type Worktree,
  workOf,
} from "./worktree-state.js";

export type { Worktree };

const INSTEAD = "Delegate without `worktree`, and give the subagent its files with `owns`.";

/** Whether it is a worktree whose files are being deleted. */
export const isRemoved = (path: string): boolean => /[\da-f]{6}\.removed$/.test(path);

/** Some 10,000 files. Deleting more can take many seconds, for which no agent waits. */
const LARGE_INDEX_BYTES = 2 ** 20;

/** Who makes a worktree. */
export interface Maker {
  name: string;
  run: string;
  /** The user's home folder. */
  home: string;
  /** Prepares it. What this changes is part of its start, and no work. */
  setUp?(path: string): Promise<void>;
}

/** Written before all else, so that whatever a kill leaves can be told from a live run's. */
export interface Origin {
  run: string;
  at: number;
  /** It is a copy of the checkout, and holds nobody's work. */
  isCopy?: boolean;
}

/** Release 0.1.0 kept them in the last. */
export const foldersOf = ({ root, stateDir }: Checkout, home: string): string[] => [
  ...worktreeFoldersOf({ root, home }),
  join(realPath(stateDir), "worktrees"),
];

/** Git's list of worktrees is not safe to change twice at once. The lock is on a path that no one writes. */
const inTurn = <T>({ locks }: Checkout, work: () => Promise<T>): Promise<T> => locks.run(["\0worktrees"], work);

export async function commitOf(git: Git, cwd: string, revision: string): Promise<string> {
  return git.text(cwd, ["rev-parse", "--quiet", "--verify", `${revision}^{commit}`], { accepts: (code) => code <= 1 });
}

function hideFromGit(folder: string): void {
  const isInRepository = foldersUp(folder).some((above) => gitDirsOf(above));
  if (isInRepository && !look(join(folder, ".gitignore"))) writeFileSync(join(folder, ".gitignore"), "*\n");
}

/** A new worktree's path, with its record begun. Many tools pass over all that lies below a dot folder. */
export function reserve(workspace: Checkout, { name, run, home }: Maker, isCopy?: boolean): Worktree {
  const stem = name.replace(/[^a-zA-Z0-9]+/g, "-").slice(0, 60);
  const unique = `${stem}-${randomBytes(3).toString("hex")}`.replace(/^-+/, "");
  const folders = foldersOf(workspace, home).sort((a, b) => Number(a.includes("/.")) - Number(b.includes("/.")));
  let failure: unknown;
  for (const folder of folders) {
    const path = join(folder, unique);
    try {
      mkdirSync(recordOf(path), { recursive: true, mode: 0o700 });
      if (realpathSync(folder) !== folder) throw new Refused(`${folder} is a link. Remove it, or rename it.`);
      const origin: Origin = { run, at: Date.now(), isCopy };
      writeFileSync(recordOf(path, "origin.json"), JSON.stringify(origin));
      hideFromGit(folder);
      return { path, branch: `retinue/${unique}` };
    } catch (error) {
      failure = error;
      if (look(recordOf(path))) rmSync(recordOf(path), { recursive: true });
    }
  }
  throw failure;
}

/** An empty worktree. */
export async function addWorktree(workspace: Checkout, path: string, head: string, how: string[]): Promise<void> {
  const { root, stateDir, git } = workspace;
  // Retinue's own folder may lie in this repository, and is no part of the person's work.
  if (realPath(stateDir).startsWith(`${root}/`)) {
    mkdirSync(stateDir, { recursive: true, mode: 0o700 });
    writeFileSync(join(stateDir, ".gitignore"), "*\n");
  }
  await inTurn(workspace, () => git.text(root, ["worktree", "add", "--no-checkout", ...how, path, head]));
}

/**
 * A worktree on a new branch at the checkout's HEAD, with the person's uncommitted changes. `absent` names the
 * git-ignored files and folders that were too large to copy.
 */
export async function createWorktree(
  workspace: Checkout,
  maker: Maker,
): Promise<{ worktree: Worktree; absent: string[] }> {
  const { root, git } = workspace;
  if (!gitDirsOf(root)) throw new Refused(`A worktree needs a git repository, and ${root} is not one. ${INSTEAD}`);
  const head = await commitOf(git, root, "HEAD");
  if (!head) throw new Refused(`A worktree needs a commit to start from, and this repository has none. ${INSTEAD}`);
  const worktree = reserve(workspace, maker);
  try {
    const { path, branch } = worktree;
    await addWorktree(workspace, path, head, ["--no-track", "-b", branch]);
    const extras = toCopy(workspace, path, head);
    const index = recordOf(path, "index");
    const tree = await firstSnapshot(git, worktree, index, await fill(workspace, path, head, extras));
    await maker.setUp?.(path);
    const prepared = maker.setUp && (await snapshotInto(git, worktree, index));
    // Its time tells the set-up's build output from the agent's.
    writeFileSync(recordOf(path, "ready"), "");
    setStart(worktree, prepared ? { head, tree: prepared.tree, beforeSetup: tree } : { head, tree });
    return { worktree, absent: (await extras).absent };
  } catch (error) {
    await removeWorktree(workspace, worktree).catch(() => {});
    throw error;
  }
}

/** Whether its branch has commits that its files need not show, since its agent left the branch. */
export async function hasCommitsAside(git: Git, { path, branch }: Worktree): Promise<boolean> {
  const query = ["merge-base", "--is-ancestor", `refs/heads/${branch}`, "HEAD"];
  return (await git.run(path, query, { accepts: () => true })).code === 1;
}

async function holdsWork(git: Git, worktree: Worktree, { files, omitted, to }: Work): Promise<boolean> {
  const { path, branch } = worktree;
  const { head, saved } = startOf(worktree);
  if (omitted.length > 0) return true;
  if (to === saved) return hasCommitsAside(git, worktree);
  if (files.length > 0) return true;
  const tips = await Promise.all([commitOf(git, path, "HEAD"), commitOf(git, path, `refs/heads/${branch}`)]);
  return tips.some((tip) => tip !== head);
}

export interface Settled {
  kept: boolean;
  filesChanged: string[];
  /** All that it holds is git-ignored. */
  onlyIgnored?: true;
}

/** Removes a worktree and its branch if they are shown to hold no work. */
export async function settleWorktree(workspace: Checkout, worktree: Worktree): Promise<Settled> {
  const { git } = workspace;
  let filesChanged: string[] = [];
  try {
    const work = await workOf(git, worktree);
    filesChanged = namesIn(work);
    if (await holdsWork(git, worktree, work)) {
      const onlyIgnored = filesChanged.length > 0 && isAllIgnored(work);
      return { kept: true, filesChanged, ...(onlyIgnored && { onlyIgnored }) };
    }
    await removeWorktree(workspace, worktree);
    return { kept: false, filesChanged };
  } catch {
    return { kept: look(worktree.path) !== undefined, filesChanged };
  } finally {
    workspace.trees.forget(worktree.path);
  }
}

/** In the form that `git apply` takes. */
export async function patchOf(
  git: Git,
  { cwd, env, from, to }: TreePair,
  flags: string[],
  without: string[] = [],
): Promise<string> {
  const compare = [
    "diff-tree",
    "-r",
    "--no-renames",
    ...flags,
    from,
    to,
    "--",
    ...without.map((name) => `:(exclude,literal)${name}`),
  ];
  // A patch that is to be applied keeps its escapes, since a name may not be UTF-8.
  const names: GitSetting = ["core.quotepath", String(flags.includes("--binary"))];
  const { stdout } = await git.run(cwd, compare, { env, settings: [names] });
  if (isUtf8(stdout) || !flags.includes("--binary")) return stdout.toString();
  // Text in another encoding would not survive as a string, so every file goes as binary.
  const attributes = join(env.GIT_OBJECT_DIRECTORY ?? cwd, "..", "attributes");
  writeFileSync(attributes, "* -diff\n");
  const settings: GitSetting[] = [["core.attributesFile", attributes]];
  return (await git.run(cwd, compare, { env, settings })).stdout.toString();
}

/** The agent's work, commits included, byte for byte. */
export async function worktreePatch({ git }: Checkout, worktree: Worktree): Promise<string> {
  const work = await workOf(git, worktree);
  if (work.omitted.length > 0) throw new RetinueError("git_failed", `no patch can hold ${work.omitted[0]}`);
  return patchOf(git, work, ["--binary"]);
}

/** Removes a worktree, whatever it holds, and its branch unless that is to stay. */
export async function removeWorktree(workspace: Checkout, { path, branch }: Worktree, keepBranch = false) {
  const { root, git } = workspace;
  if (!branch.startsWith("retinue/") || !existsSync(recordOf(path))) {
    throw new RetinueError("git_failed", `${path} is not one of this workspace's worktrees, so it is left alone.`);
  }
  workspace.trees.forget(path);
  // From here on it counts as half made, so that the next run finishes what a kill interrupts.
  if (keepBranch) writeFileSync(recordOf(path, "keep-branch"), "");
  rmSync(recordOf(path, "start.json"), { force: true });
  const isLarge = (look(recordOf(path, "index"))?.size ?? 0) > LARGE_INDEX_BYTES;
  if (look(path)) renameSync(path, `${path}.removed`);
  if (gitDirsOf(root)) {
    await inTurn(workspace, async () => {
      // Not `prune`, which would also drop the person's worktrees on a disk that is not mounted now.
      await git.text(root, ["worktree", "remove", "--force", "--force", path], { accepts: () => true });
      if (!look(recordOf(path, "keep-branch"))) await git.text(root, ["update-ref", "-d", `refs/heads/${branch}`]);
    });
  }
  await rm(recordOf(path), { recursive: true, force: true });
  const deleting = deleteRemoved(`${path}.removed`);
  if (!isLarge) await deleting;
}

/** Node would take several times as long, on the thread that serves all agents. */
export async function deleteRemoved(path: string): Promise<void> {
  // Some tools leave read-only folders.
  const line = 'rm -rf "$1" || { find "$1" -type d ! -perm -700 -exec chmod u+rwx {} \\; ; rm -rf "$1"; }';
  const env = { PATH: "/usr/bin:/bin:/run/current-system/sw/bin" };
  try {
    await once(spawn("/bin/sh", ["-c", line, "sh", path], { cwd: "/", env, stdio: "ignore" }), "exit");
  } catch {
    // What stays is for the next run's sweep.
  }
  removeIfEmpty(dirname(path));
}

export function removeIfEmpty(folder: string): void {
  try {
    if (!look(folder)?.isDirectory() || readdirSync(folder).some((name) => name !== ".gitignore")) return;
    rmSync(join(folder, ".gitignore"), { force: true });
    try {
      rmdirSync(folder);
    } catch {
      // Another run has just reserved a worktree in it, and may have counted on that file.
      hideFromGit(folder);
    }
  } catch {
    // Another run has removed it, or it is not ours to change.
  }
}
