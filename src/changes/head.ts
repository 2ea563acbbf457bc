import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { look, smallFile } from "../files/disk.js";
import { type Git, gitDirsOf } from "../files/git.js";

const LONGEST_SWITCH_MS = 5000;

export interface HeadMove {
  isNewBranch: boolean;
  /** The files that differ between the two commits, and are now as the new one has them. */
  files(): Promise<Set<string>>;
}

/** The commit that `HEAD` names, where one small file tells. That spares the first command a start of git. */
function looseCommitOf(gitDir: string, head: string): string | undefined {
  const ref = /^ref: (refs\/heads\/.+)/.exec(head)?.[1];
  return /^[\da-f]{40,64}$/m.exec(ref ? `${smallFile(join(gitDir, ref), 100)}` : head)?.[0];
}

/** Notices that the checkout has moved to another commit, at the cost of a few `lstat`s while it has not. */
export class Head {
  readonly #gitDir: string | undefined;
  #stamp = "";
  #branch = "";
  #commit: string | Promise<string> = "";

  constructor(
    private readonly git: Git,
    private readonly root: string,
  ) {
    this.#gitDir = gitDirsOf(root)?.own;
    this.moved();
  }

  /** Git writes the files first and `HEAD` last, so halfway through a switch they would seem to be anybody's. */
  async atRest(): Promise<void> {
    const age = (name: string) => Date.now() - (look(join(this.#gitDir ?? "", name))?.ctimeMs ?? 0);
    while (this.#gitDir && Math.abs(age("index.lock")) < LONGEST_SWITCH_MS) await setTimeout(20);
  }

  /** Since the last call. */
  moved(): HeadMove | undefined {
    const { git, root } = this;
    const gitDir = this.#gitDir;
    if (!gitDir) return undefined;
    const stats = ["HEAD", "logs/HEAD"].map((name) => look(join(gitDir, name)));
    const stamp = stats.map((file) => `${file?.ino} ${file?.size} ${file?.ctimeMs}`).join();
    if (stamp === this.#stamp || !stats[0]?.isFile()) return undefined;
    const [from, branch] = [this.#commit, this.#branch];
    this.#stamp = stamp;
    this.#branch = readFileSync(join(gitDir, "HEAD"), "utf8");
    const to =
      looseCommitOf(gitDir, this.#branch) ??
      git.text(root, ["rev-parse", "--verify", "--quiet", "HEAD"]).catch(() => "");
    this.#commit = to;
    const files = async () => {
      const [moved, dirty] = await Promise.all([
        git.fields(root, ["diff-tree", "-r", "-t", "-z", "--name-only", await from, await to]),
        git.fields(root, ["diff", "-z", "--name-only", "--no-renames", await to]),
      ]);
      const isDirty = new Set(dirty);
      return new Set(moved.flatMap((name) => (isDirty.has(name) ? [] : join(root, name))));
    };
    return { isNewBranch: branch !== this.#branch, files: () => files().catch(() => new Set()) };
  }
}
