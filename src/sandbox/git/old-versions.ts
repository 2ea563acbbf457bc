import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Git, GitOptions } from "../../files/git.js";

/** An agent can write replacements and grafts, which would make its own commit look like an old one. */
export const AS_STORED: GitOptions = {
  env: { GIT_NO_REPLACE_OBJECTS: "1", GIT_GRAFT_FILE: "/dev/null", GIT_LITERAL_PATHSPECS: "1" },
  accepts: () => true,
};

/** One file's change. An absent file's id is empty. */
export interface BlobChange {
  name: string;
  from: string;
  to: string;
}

/** Runs `diff` or `log`, and gives each file's changes. */
export async function blobChanges(git: Git, root: string, [name = "", ...args]: string[], input?: string) {
  const format = [
    "--raw",
    "-z",
    "--no-abbrev",
    "--no-renames",
    ...(name === "log" ? ["--format=", "-m", "--root"] : []),
  ];
  const text = await git.text(root, [name, ...format, ...args], { ...AS_STORED, input });
  const id = (blob = "") => (/^0+$/.test(blob) ? "" : blob);
  return Array.from(
    text.matchAll(/:\d+ \d+ (\w+) (\w+) \w+\0([^\0]+)\0/g),
    ([, from, to, name = ""]): BlobChange => ({ name, from: id(from), to: id(to) }),
  );
}

/** Knows which versions of a file git held before a run's agents could write to it. It lasts through a resume. */
export class OldVersions {
  readonly #file: string;

  constructor(
    private readonly git: Git,
    private readonly root: string,
    home: string,
    run: string,
  ) {
    this.#file = join(home, "git-at-start", run);
  }

  /** To be called before each command that may write git's data. */
  async noteStart(): Promise<void> {
    if (existsSync(this.#file)) return;
    const tips = await this.#tipsNow();
    mkdirSync(dirname(this.#file), { recursive: true });
    if (!existsSync(this.#file)) writeFileSync(this.#file, tips);
  }

  /** The test of whether a blob was once that file's content. */
  async among(names: string[]): Promise<(name: string, blob: string) => boolean> {
    const tips = existsSync(this.#file) ? readFileSync(this.#file, "utf8") : await this.#tipsNow();
    const log = ["log", "--ignore-missing", "--stdin", "--full-history", "--", ...names];
    const changes = tips ? await blobChanges(this.git, this.root, log, tips) : [];
    const known = new Set(changes.map(({ name, to }) => `${to} ${name}`));
    return (name, blob) => blob === "" || known.has(`${blob} ${name}`);
  }

  async #tipsNow(): Promise<string> {
    const tips = await this.git.text(this.root, ["rev-parse", "--all", "HEAD"], AS_STORED);
    return (tips.match(/^[\da-f]{40,}$/gm) ?? []).map((tip) => `${tip}\n`).join("");
  }
}
