import { hash, randomUUID } from "node:crypto";
import { copyFileSync, readFileSync, renameSync, utimesSync, writeFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { isInside } from "../../base/paths.js";
import type { Environment } from "../../config/settings.js";
import { look } from "../../files/disk.js";
import { type Git, gitDirsOf, settingsAfter } from "../../files/git.js";
import type { Place } from "../../policy/rules.js";
import type { Mount } from "../backend.js";
import { existing, parentsOf } from "../mounts.js";
import { entriesOf, type IndexFlags, KEEP_FLAGS, setSkipped } from "./index-flags.js";
import type { GitDirs } from "./mounts.js";

/** What a command needs so that git takes no mask for a change. */
export interface GitMasking {
  mounts: Mount[];
  env?: Environment;
  /** To be called once the command is gone. */
  undo?(): Promise<unknown>;
}

interface Repository {
  root: string;
  /** Its git folder. */
  own: string;
  masked: string[];
}

/** Divides masked paths among the workspace's repository, its submodules and the repositories nested in it. */
function byRepository(top: string, dirs: GitDirs, masked: readonly string[]): Repository[] {
  const repositories = new Map<string, Repository>();
  for (const path of masked) {
    const root = [...parentsOf(path)].find((at) => at === top || look(join(at, ".git"))) ?? top;
    const own = root === top ? dirs.own : gitDirsOf(root)?.own;
    // A command can write a `.git` file that leads anywhere.
    if (!own || !(root === top || own === join(root, ".git") || isInside(join(dirs.own, "modules"), own))) continue;
    const repository = repositories.get(root) ?? { root, own, masked: [] };
    repositories.set(root, repository);
    repository.masked.push(path);
  }
  return [...repositories.values()];
}

/** Tracked files that are masked get the index's skip-worktree flag, and the others are ignored. */
export class MaskedGit {
  readonly #copies = new Map<string, { key: string; mounts: Promise<Mount[]> }>();

  /** `folder` is out of commands' reach. */
  constructor(
    private readonly git: Git,
    private readonly place: Place,
    private readonly folder: string,
    private readonly flags: IndexFlags,
  ) {}

  /** A command that only reads the index is shown a flagged copy, and the real one is left alone. */
  async forReading(dirs: GitDirs, masked: readonly string[], env: Environment): Promise<GitMasking> {
    const copies = byRepository(this.place.root, dirs, masked).map((repository) => {
      const index = existing(join(repository.own, "index"));
      if (!index) return [];
      const { ino, size, mtimeMs, mtime } = index.stats;
      const key = [ino, size, mtimeMs, ...repository.masked].join("\0");
      let copy = this.#copies.get(index.path);
      // Where git cannot read the index, it cannot show a change either.
      if (copy?.key !== key) copy = { key, mounts: this.#copyIndex(repository, index.path, mtime).catch(() => []) };
      this.#copies.set(index.path, copy);
      return copy.mounts;
    });
    const mounts = (await Promise.all(copies)).flat();
    return { mounts, env: mounts.length > 0 ? settingsAfter(env, [KEEP_FLAGS]) : undefined };
  }

  async forWriting(dirs: GitDirs, masked: readonly string[], env: Environment): Promise<GitMasking> {
    const path = await this.#writeIgnoreFile(masked, env);
    const holds = byRepository(this.place.root, dirs, masked).map(({ root, masked }) => this.flags.hold(root, masked));
    const releases = (await Promise.all(holds)).filter((release) => release !== undefined);
    return {
      mounts: [{ access: "read", path }],
      env: settingsAfter(env, [["core.excludesFile", path], ...(releases.length > 0 ? [KEEP_FLAGS] : [])]),
      undo: () => Promise.all(releases.map((release) => release())),
    };
  }

  async #copyIndex({ root, masked }: Repository, path: string, written: Date): Promise<Mount[]> {
    const entries = await entriesOf(this.git, root, masked);
    const names = entries.flatMap(({ state, name }) => (state === "unmerged" ? [] : name));
    if (names.length === 0) return [];
    const draft = join(this.folder, randomUUID());
    const by = join(this.folder, `index-${hash("sha1", path)}`);
    copyFileSync(path, draft);
    // Git distrusts entries as new as the index itself, so the copy must not look newer.
    utimesSync(draft, written, written);
    await setSkipped(this.git, root, names, true, { GIT_INDEX_FILE: draft });
    renameSync(draft, by);
    return [{ access: "replaced", path, by }];
  }

  /** Git takes one such file, so it also holds all that the user's own does. */
  async #writeIgnoreFile(masked: readonly string[], env: Environment): Promise<string> {
    const { root, home } = this.place;
    const configured = await this.git.text(root, ["config", "--path", "core.excludesFile"], { accepts: () => true });
    const usual = existing(
      resolve(root, configured || join(env.XDG_CONFIG_HOME || join(home, ".config"), "git/ignore")),
    );
    const pattern = (path: string) => `/${relative(root, path).replace(/[\\*?[ ]/g, "\\$&")}`.replaceAll("\n", "?");
    const file = join(this.folder, "git-ignore");
    writeFileSync(
      file,
      [usual?.stats.isFile() ? readFileSync(usual.path, "utf8") : "", ...masked.map(pattern), ""].join("\n"),
    );
    return file;
  }
}
