// Turns a row's patch into each file's content before and after, which is what a merge needs.
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { RetinueError } from "../base/errors.js";
import { type FileChange, ignoredAmong, treeChanges, withContents, withNuls } from "../changes/worktree-state.js";
import { type Git, gitDirsOf } from "../files/git.js";
import type { Obstacle } from "../team/landing/queue.js";

const NAMES_AT_ONCE = 200;

/** Works in an index and an object folder of its own, below `scratch`, so the repository is not written. */
export class PatchReader {
  readonly #index: string;
  readonly #env: Record<string, string>;

  constructor(
    private readonly git: Git,
    private readonly root: string,
    scratch: string,
  ) {
    const common = gitDirsOf(root)?.common;
    if (!common) throw new RetinueError("git_failed", `Patches land in a git repository, and ${root} is none.`);
    mkdirSync(join(scratch, "objects"));
    this.#index = join(scratch, "index");
    this.#env = {
      GIT_INDEX_FILE: this.#index,
      GIT_OBJECT_DIRECTORY: join(scratch, "objects"),
      GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(join(common, "objects")),
    };
  }

  /** A row started from the commit, or from files that had been changed since. */
  async changesIn(patch: string): Promise<FileChange[] | Obstacle> {
    const counts = await this.git.fields(this.root, ["apply", "--numstat", "-z"], { input: patch });
    const names = counts.map((line) => line.replace(/^\S+\t\S+\t/, ""));
    await this.#indexOnly(names);
    const fromCommit = await this.#applied(patch);
    if (fromCommit) return fromCommit;
    await this.#text(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], withNuls(names));
    const hasLanded = await this.#applies(patch, "--reverse", "--check");
    if (hasLanded) return [];
    return (await this.#applied(patch)) ?? { kind: "conflict", files: names.map((name) => ({ name, text: "" })) };
  }

  /** The rest of the commit stays out, so that a patch costs the same in a tree of any size. */
  async #indexOnly(names: string[]): Promise<void> {
    rmSync(this.#index, { force: true });
    for (let from = 0; from < names.length; from += NAMES_AT_ONCE) {
      const paths = names.slice(from, from + NAMES_AT_ONCE).map((name) => `:(literal)${name}`);
      const entries = await this.git.fields(this.root, ["ls-tree", "-r", "-z", "HEAD", "--", ...paths]);
      if (entries.length > 0) await this.#text(["update-index", "-z", "--index-info"], withNuls(entries));
    }
  }

  async #applied(patch: string): Promise<FileChange[] | undefined> {
    const { git, root } = this;
    const from = await this.#text(["write-tree"]);
    if (!(await this.#applies(patch))) return undefined;
    const trees = { cwd: root, env: this.#env, from, to: await this.#text(["write-tree"]) };
    const changes = await withContents(git, trees, await treeChanges(git, trees));
    const names = changes.map(({ name }) => name);
    const ignored = new Set(await ignoredAmong(git, root, names));
    return changes.map((change) => ({ ...change, isByproduct: ignored.has(change.name) }));
  }

  async #applies(patch: string, ...flags: string[]): Promise<boolean> {
    const options = { env: this.#env, input: patch, accepts: (code: number) => code <= 1 };
    return (await this.git.run(this.root, ["apply", "--cached", "--whitespace=nowarn", ...flags], options)).code === 0;
  }

  #text(args: string[], input?: string): Promise<string> {
    return this.git.text(this.root, args, { env: this.#env, input });
  }
}
