// A copy of the checkout for a series of checks. Between them, only the files that differ are written again.
import { mkdirSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { RetinueError } from "../base/errors.js";
import { gitDirsOf } from "../files/git.js";
import { isPlainWay } from "./versions.js";
import { stagedSubmodules } from "./worktree-files.js";
import { fillFolder, fillWorktree } from "./worktree-fill.js";
import { type Checkout, copyIndex, recordOf, type Worktree } from "./worktree-state.js";
import { addWorktree, commitOf, type Maker, removeWorktree, reserve } from "./worktrees.js";

export class CheckCopy {
  #copy: Worktree | undefined;
  /** The commit that it was filled from. Unset while it is not whole. */
  #head: string | undefined;

  constructor(
    private readonly workspace: Checkout,
    private readonly maker: Maker,
  ) {}

  /** Makes it what the checkout is now, with nothing left of an earlier check, and gives its folder. */
  async refresh(): Promise<string> {
    const { workspace } = this;
    const { root, git } = workspace;
    const head = gitDirsOf(root) && (await commitOf(git, root, "HEAD"));
    const isClean = head && head === this.#head && (await this.#clean(head).catch(() => false));
    this.#head = undefined;
    if (!isClean) await this.remove();
    this.#copy ??= reserve(workspace, this.maker, true);
    const { path } = this.#copy;
    if (!head) {
      mkdirSync(path);
      await fillFolder(workspace, path);
      return path;
    }
    if (!isClean) await addWorktree(workspace, path, head, ["--detach"]);
    await fillWorktree(workspace, path, head);
    copyIndex(indexOf(path), recordOf(path, "index"));
    workspace.trees.forget(path);
    this.#head = head;
    return path;
  }

  async remove(): Promise<void> {
    if (this.#copy) await removeWorktree(this.workspace, this.#copy).catch(() => {});
    this.#copy = this.#head = undefined;
  }

  /** Removes all that `head` lacks. A check may have changed git's index, so the record's copy takes its place. */
  async #clean(head: string): Promise<boolean> {
    const { git } = this.workspace;
    const { path } = this.#copy as Worktree;
    if ((await commitOf(git, path, "HEAD")) !== head) return false;
    copyIndex(recordOf(path, "index"), indexOf(path));
    await git.text(path, ["clean", "-ffdxq"]);
    // Git does not clean the folder of a submodule.
    const submodules = await stagedSubmodules(git, path);
    for (const name of submodules.filter((name) => isPlainWay(path, join(path, name))))
      await rm(join(path, name), { recursive: true, force: true });
    return true;
  }
}

function indexOf(path: string): string {
  const own = gitDirsOf(path)?.own;
  if (!own) throw new RetinueError("git_failed", `${path} is no longer a git worktree.`);
  return join(own, "index");
}
