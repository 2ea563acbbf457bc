// What `/review` is to look at: the change that its arguments name, in parts for one reviewer each.
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { RetinueError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { type Git, gitDirsOf } from "../files/git.js";
import type { Place } from "../policy/rules.js";
import type { Review } from "../protocol/events.js";

const MOST_FILES = 1000;
const PART = { files: 25, lines: 1000 };
/** What an untracked file counts as. */
const NEW_FILE_LINES = 100;
const DEFAULT_BRANCHES = ["origin/HEAD", "main", "master", "origin/main", "origin/master"];

type Change = Pick<Review, "subject" | "from" | "to">;
type ChangedFile = { path: string; lines: number };

const misuse = (message: string): RetinueError => new RetinueError("invalid_usage", message);

class Repository {
  constructor(
    private readonly git: Git,
    private readonly root: string,
  ) {}

  /** Empty if git has no answer. */
  #ask(...args: string[]): Promise<string> {
    return this.git.text(this.root, args, { accepts: (code) => code <= 1, input: "" });
  }

  commit(name: string): Promise<string> {
    return this.#ask("rev-parse", "--verify", "--quiet", "--end-of-options", `${name}^{commit}`);
  }

  /** Before the first commit, there was an empty tree. */
  async #commitOrEmpty(name: string): Promise<string> {
    return (await this.commit(name)) || this.#ask("hash-object", "-t", "tree", "--stdin");
  }

  #branch(name: string): Promise<string> {
    return this.#ask("rev-parse", "--verify", "--quiet", "--abbrev-ref", name);
  }

  async #defaultBranch(): Promise<string | undefined> {
    for (const name of DEFAULT_BRANCHES) if (await this.commit(name)) return this.#branch(name);
  }

  async #addedBy(branch: string, base: string): Promise<Change> {
    const from = await this.#ask("merge-base", base, branch);
    if (!from) throw misuse(`${branch} and ${base} have no commit in common.`);
    const name = branch === "HEAD" ? "this branch" : branch;
    return { subject: `what ${name} adds to ${base}`, from, to: await this.commit(branch) };
  }

  async uncommitted(): Promise<Change> {
    return { subject: "the uncommitted work", from: await this.#commitOrEmpty("HEAD") };
  }

  async currentBranch(): Promise<Change | undefined> {
    const base = await this.#defaultBranch();
    return base && (await this.commit("HEAD")) ? this.#addedBy("HEAD", base) : undefined;
  }

  /** Nothing if the word is no branch, commit or range. */
  async named(word: string): Promise<Change | undefined> {
    const [, left, right] = /^(.+?)\.{2,3}(.*)$/.exec(word) ?? [];
    if (left && (await this.commit(left)) && (await this.commit(right || "HEAD")))
      return this.#addedBy(right || "HEAD", left);
    const to = await this.commit(word);
    if (!to) return undefined;
    const ref = word !== "HEAD" && (await this.#ask("rev-parse", "--verify", "--quiet", "--symbolic-full-name", word));
    if (!ref || !/^refs\/(heads|remotes)\//.test(ref))
      return { subject: `the commit ${word}`, from: await this.#commitOrEmpty(`${to}^`), to };
    const base = await this.#defaultBranch();
    if (base && base.replace(/^origin\//, "") !== word.replace(/^origin\//, "")) return this.#addedBy(word, base);
    return this.#addedBy("HEAD", word);
  }

  async files({ from, to }: Change, within: string[]): Promise<ChangedFile[]> {
    const list = (...args: string[]) =>
      this.git.fields(this.root, [...args, "--", ...within], { env: { GIT_LITERAL_PATHSPECS: "1" } });
    const counted = await list("diff", "--numstat", "-z", "--no-renames", from, ...(to ? [to] : []));
    const untracked = to ? [] : await list("ls-files", "-z", "--others", "--exclude-standard");
    return [
      ...counted.map((row) => {
        const [added, removed, ...path] = row.split("\t");
        return { path: path.join("\t"), lines: Number(added) + Number(removed) || 0 };
      }),
      ...untracked.map((path) => ({ path, lines: NEW_FILE_LINES })),
    ].sort((a, b) => (a.path < b.path ? -1 : 1));
  }
}

/** Neighbours stay together. */
function partsOf(files: ChangedFile[]): string[][] {
  const parts: string[][] = [];
  let room = 0;
  for (const { path, lines } of files) {
    const last = parts.at(-1);
    if (last && last.length < PART.files && lines <= room) last.push(path);
    else [parts[parts.length], room] = [[path], PART.lines];
    room -= lines;
  }
  return parts;
}

/** `args` are a branch, commit or range, then paths, then what to look out for. Each may be left out. */
export async function planReview(git: Git, { root, cwd }: Place, args: string): Promise<Review> {
  if (!gitDirsOf(root)) throw misuse("/review needs a git repository. Without one, say in a prompt what to review.");
  const repository = new Repository(git, root);
  const words = args.split(/\s+/).filter(Boolean);
  const named = words[0] ? await repository.named(words[0]) : undefined;
  if (named) words.shift();
  const within: string[] = [];
  // In "/review test coverage", test is no path.
  const isPath = (word: string): boolean => (words.length === 1 || /[./]/.test(word)) && existsSync(resolve(cwd, word));
  while (words[0] && isPath(words[0])) within.push(resolve(cwd, words.shift() as string));
  if (!named && within.length === 0 && words.length === 1 && /^[!-~]+$/.test(args.trim()))
    throw misuse(`There is no branch, commit or file named ${oneLine(args)}. \`git branch -a\` lists the branches.`);

  let change = named ?? (await repository.uncommitted());
  let files = await repository.files(change, within);
  const branch = files.length === 0 && !named && (await repository.currentBranch());
  if (branch) [change, files] = [branch, await repository.files(branch, within)];
  const subject = named?.subject ?? `the uncommitted work${branch ? `, or in ${branch.subject}` : ""}`;
  if (files.length === 0) throw misuse(`There is nothing to review in ${subject}. For the last commit: /review HEAD`);
  if (files.length > MOST_FILES)
    throw misuse(
      `${files.length} files are changed, and a review takes ${MOST_FILES}. Name a folder, as in: /review src/`,
    );
  return { id: randomUUID(), ...change, parts: partsOf(files), focus: words.join(" ") };
}
