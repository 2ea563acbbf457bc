import { isUtf8 } from "node:buffer";
import { randomBytes } from "node:crypto";
import { mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { Refused, RetinueError } from "../base/errors.js";
import { isInside } from "../base/paths.js";
import { look } from "../files/disk.js";
import { type Git, type GitSetting, gitDirsOf } from "../files/git.js";
import { type Applied, type Applier, applyWork } from "./worktree-apply.js";
import { fillWorktree } from "./worktree-fill.js";
import {
  type Checkout,
  copyIndex,
  noteWritten,
  recordOf,
  type Start,
  snapshot,
  snapshotEnv,
  snapshotInto,
  startOf,
  type Worktree,
  workOf,
} from "./worktree-state.js";

export type { Worktree };

const INSTEAD = "Delegate without `worktree`, and give the subagent its files with `owns`.";

/** Git's list of worktrees is not safe to change twice at once. The lock is on a path that no one writes. */
const inTurn = <T>({ locks }: Checkout, work: () => Promise<T>): Promise<T> => locks.run(["\0worktrees"], work);

async function commitOf(git: Git, cwd: string, revision: string): Promise<string> {
  return git.text(cwd, ["rev-parse", "--quiet", "--verify", `${revision}^{commit}`], { accepts: (code) => code <= 1 });
}

/** A worktree on a new branch at the checkout's HEAD, with the person's uncommitted changes. */
export async function createWorktree(workspace: Checkout, name: string): Promise<Worktree> {
  const { root, stateDir, git } = workspace;
  const common = gitDirsOf(root)?.common;
  if (!common) throw new Refused(`A worktree needs a git repository, and ${root} is not one. ${INSTEAD}`);
  const head = await commitOf(git, root, "HEAD");
  if (!head) throw new Refused(`A worktree needs a commit to start from, and this repository has none. ${INSTEAD}`);

  mkdirSync(join(stateDir, "worktrees"), { recursive: true, mode: 0o700 });
  if (isInside(root, realpathSync(stateDir))) {
    // Retinue's own folder lies in this repository, and is no part of the person's work.
    writeFileSync(join(stateDir, ".gitignore"), "*\n");
  }
  const unique = `${name.replace(/[^a-zA-Z0-9]+/g, "-").slice(0, 60)}-${randomBytes(3).toString("hex")}`.replace(
    /^-+/,
    "",
  );
  const path = join(realpathSync(stateDir), "worktrees", unique);
  const worktree = { path, branch: `retinue/${unique}` };
  try {
    const add = ["worktree", "add", "--no-checkout", "--no-track", "-b", worktree.branch, path, head];
    await inTurn(workspace, () => git.text(root, add));
    const uncommitted = await fillWorktree(git, root, path, head);
    mkdirSync(recordOf(path, "objects/info"), { recursive: true });
    writeFileSync(recordOf(path, "objects/info/alternates"), `${join(common, "objects")}\n`);
    noteWritten(
      path,
      uncommitted.map((name) => join(path, name)),
    );
    copyIndex(join(gitDirsOf(path)?.own ?? path, "index"), recordOf(path, "index"));
    const start: Start = { head, tree: await snapshotInto(git, worktree, recordOf(path, "index")) };
    writeFileSync(recordOf(path, "start.json"), JSON.stringify(start));
    return worktree;
  } catch (error) {
    await discardWorktree(workspace, worktree).catch(() => {});
    throw error;
  }
}

/** Removes a worktree and its branch if they are shown to hold no work. */
export async function settleWorktree(
  workspace: Checkout,
  worktree: Worktree,
): Promise<{ kept: boolean; filesChanged: string[] }> {
  const { git } = workspace;
  const { path, branch } = worktree;
  let filesChanged: string[] = [];
  try {
    filesChanged = (await workOf(git, worktree)).map(({ name }) => name);
    if (filesChanged.length > 0) return { kept: true, filesChanged };
    const { head } = startOf(worktree);
    const tips = await Promise.all([commitOf(git, path, "HEAD"), commitOf(git, path, `refs/heads/${branch}`)]);
    if (tips.some((tip) => tip !== head)) return { kept: true, filesChanged };
    await discardWorktree(workspace, worktree);
    return { kept: false, filesChanged };
  } catch {
    return { kept: look(path) !== undefined, filesChanged };
  } finally {
    workspace.trees.forget(path);
  }
}

function assertExists({ path }: Worktree): void {
  if (look(path)) return;
  throw new RetinueError("git_failed", `The worktree ${path} is gone: its work was applied or discarded already.`);
}

/** The agent's work, commits included, in the form that `git apply` takes. */
export async function worktreePatch({ git }: Checkout, worktree: Worktree): Promise<string> {
  assertExists(worktree);
  const compare = [
    "diff-tree",
    "-r",
    "--binary",
    "--no-renames",
    startOf(worktree).tree,
    await snapshot(git, worktree),
  ];
  const env = snapshotEnv(worktree);
  const { stdout } = await git.run(worktree.path, compare, { env });
  if (isUtf8(stdout)) return stdout.toString();
  // Text in another encoding would not survive as a string, so every file goes as binary.
  const attributes = recordOf(worktree.path, "attributes");
  writeFileSync(attributes, "* -diff\n");
  const settings: GitSetting[] = [["core.attributesFile", attributes]];
  return (await git.run(worktree.path, compare, { env, settings })).stdout.toString();
}

/** Removes a worktree and its branch, whatever they hold. */
export async function discardWorktree(workspace: Checkout, { path, branch }: Worktree): Promise<void> {
  const { root, stateDir, git } = workspace;
  if (dirname(path) !== join(realpathSync(stateDir), "worktrees") || !branch.startsWith("retinue/")) {
    throw new RetinueError("git_failed", `${path} is not one of this workspace's worktrees, so it is left alone.`);
  }
  workspace.trees.forget(path);
  await rm(path, { recursive: true, force: true, maxRetries: 3 });
  await inTurn(workspace, async () => {
    // Not `prune`, which would also drop the person's worktrees on a disk that is not mounted now.
    await git.text(root, ["worktree", "remove", "--force", "--force", path], { accepts: () => true });
    await git.text(root, ["update-ref", "-d", `refs/heads/${branch}`]);
  });
  await rm(recordOf(path), { recursive: true, force: true });
}

/** Merges the agent's work into the checkout's files, all or nothing, and then removes the worktree. */
export async function applyWorktree(
  agent: Applier,
  worktree: Worktree,
  permit: (absolutePath: string) => Promise<void>,
): Promise<Applied> {
  assertExists(worktree);
  const { git } = agent.workspace;
  const work = await workOf(git, worktree);
  for (const { name } of work) await permit(join(agent.workspace.root, name));
  const result = await applyWork(agent, worktree, work);
  if (result.conflicts.length > 0) return result;
  try {
    // This fails where the agent left its branch, whose commits then hold work that its files did not.
    await git.text(worktree.path, ["merge-base", "--is-ancestor", `refs/heads/${worktree.branch}`, "HEAD"]);
    await discardWorktree(agent.workspace, worktree);
  } catch {
    // The work has arrived, and a worktree that stays does not change that.
  }
  return result;
}
