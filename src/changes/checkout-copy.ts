// A copy of the checkout, to check or merge on. Between uses, only the files that differ are written again.
import { mkdirSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { isUnchanged, look, type Stamp, TimeSlice } from "../files/disk.js";
import { gitDirsOf } from "../files/git.js";
import { isSecretFile } from "../secrets/names.js";
import { isFileOrLink, isPlainWay } from "./versions.js";
import { fill, toCopy } from "./worktree-fill.js";
import {
  type Checkout,
  copyIndex,
  firstSnapshot,
  indexOf,
  recordOf,
  type Worktree,
  withIndex,
} from "./worktree-state.js";
import { addWorktree, commitOf, type Maker, removeWorktree, reserve } from "./worktrees.js";

export interface FreshCopy {
  path: string;
  /** Its tree, whose objects lie in its record. There is none where the workspace has no commit. */
  snapshot(): Promise<string | undefined>;
  /** The checkout's files that would make a copy differ from this one by now. */
  outdated(): Promise<string[]>;
}

export class CheckoutCopy {
  #copy: Worktree | undefined;
  /** The commit that it was filled from. Unset while it is not whole. */
  #commit: { head: string; submodules: string[] } | undefined;

  constructor(
    private readonly workspace: Checkout,
    private readonly maker: Maker,
  ) {}

  /** Makes it what the checkout is now, with nothing left of an earlier use. */
  refresh(): Promise<FreshCopy> {
    // A check may have left what cannot be written over, such as a read-only folder. The second try makes a new copy.
    return this.#commit ? this.#refill().catch(() => this.#refill()) : this.#refill();
  }

  async #refill(): Promise<FreshCopy> {
    const { workspace } = this;
    const { root, git } = workspace;
    const [head, cleanAt] = await Promise.all([
      gitDirsOf(root) && commitOf(git, root, "HEAD"),
      this.#clean().catch(() => undefined),
    ]);
    this.#commit = undefined;
    if (head !== cleanAt || !head) await this.remove();
    const isNew = !this.#copy;
    this.#copy ??= reserve(workspace, this.maker, true);
    const copy = this.#copy;
    const { path } = copy;
    if (!head) mkdirSync(path);
    else if (isNew) await addWorktree(workspace, path, head, ["--detach"]);

    // Any other file is as the commit has it, and git tells when it no longer is.
    let before: Stamps = new Map();
    const extras = toCopy(workspace, path, head).then(async (found) => {
      before = await stampsOf(root, found.files);
      return found;
    });
    const filled = await fill(workspace, path, head, extras);
    if (head) {
      copyIndex(indexOf(path), recordOf(path, "index"));
      this.#commit = { head, submodules: filled.submodules };
    }
    return {
      path,
      snapshot: async () => (head ? withIndex(copy, (index) => firstSnapshot(git, copy, index, filled)) : undefined),
      async outdated() {
        const { files } = await toCopy(workspace, path, head);
        const now = await stampsOf(root, new Set([...before.keys(), ...files]));
        const isSame = (name: string, stamp: Stamp | undefined): boolean =>
          stamp ? isUnchanged(before.get(name), stamp) : before.has(name) && !before.get(name);
        return [...now].flatMap(([name, stamp]) => (isSame(name, stamp) ? [] : name));
      },
    };
  }

  async remove(): Promise<void> {
    if (this.#copy) await removeWorktree(this.workspace, this.#copy).catch(() => {});
    this.#copy = this.#commit = undefined;
  }

  /** Removes all that its commit lacks, and gives that commit, unless a check has moved it to another. */
  async #clean(): Promise<string | undefined> {
    if (!this.#copy || !this.#commit) return undefined;
    const { git } = this.workspace;
    const { path } = this.#copy;
    const { head, submodules } = this.#commit;
    if ((await commitOf(git, path, "HEAD")) !== head) return undefined;
    // A check may have changed git's index.
    copyIndex(recordOf(path, "index"), indexOf(path));
    await git.text(path, ["clean", "-ffdxq"]);
    // Git does not clean the folder of a submodule.
    for (const name of submodules.filter((name) => isPlainWay(path, join(path, name))))
      await rm(join(path, name), { recursive: true, force: true });
    return head;
  }
}

/** A name has none where there is no file. */
type Stamps = Map<string, Stamp | undefined>;

async function stampsOf(root: string, names: Iterable<string>): Promise<Stamps> {
  const stamps: Stamps = new Map();
  const slice = new TimeSlice();
  for (const name of names) {
    const stats = look(join(root, name));
    if (!isSecretFile(name)) stamps.set(name, isFileOrLink(stats) ? stats : undefined);
    if (slice.isDue) await slice.pause();
  }
  return stamps;
}
