// Works out, before a line runs, which files its git commands would rewrite. A mount in git's way would leave a tree
// that is half one commit and half another.
import { readlinkSync } from "node:fs";
import { join } from "node:path";
import { look } from "../../files/disk.js";
import { type Git, gitDirsOf } from "../../files/git.js";
import { hasOption, operandsOf, type Words, wordList } from "../../policy/shell/words.js";
import { hasUnknown } from "../../policy/wildcard.js";
import { textAt } from "../home.js";
import { AS_STORED, type BlobChange, blobChanges } from "./old-versions.js";

export interface Forecast {
  /** By file, the blobs that it may come to hold. `MERGED` stands for content that no commit has yet. */
  versions: Map<string, Set<string>>;
  /** The files that the index holds among those, and their blobs. */
  staged: Map<string, string>;
  /** It makes a branch that tracks a remote one. */
  tracks: boolean;
}

export const MERGED = "merged";

const VALUED = wordList("-b -B -c -C -m -X -F --message --strategy --strategy-option --orphan --create --depth");

export const rewritesTree = ([name = "", ...args]: Words): boolean =>
  /^(switch|checkout|restore|merge|rebase|pull|cherry-pick|revert|stash|clean)$/.test(name) ||
  (name === "bisect" && !/^(log|view|visualize|terms)$/.test(args[0] ?? "")) ||
  (name === "am" && hasOption(args, "--abort")) ||
  (name === "reset" && hasOption(args, "--hard", "--merge", "--keep"));

interface Step extends BlobChange {
  /** It is merged into what is there, and not just put in its place. */
  merges?: boolean;
}

/** `fetched` says that FETCH_HEAD is what a `git pull` in the line will bring. */
export async function forecast(git: Git, root: string, calls: Words[], fetched: boolean): Promise<Forecast> {
  const steps: Step[] = [];
  let [head, branch, tracks] = ["HEAD", "", false];
  /** Whether a bisection that the line starts checks nothing out. */
  let bisectsInPlace: boolean | undefined;
  const lookUp = async (...args: string[]) => {
    const { code, stdout } = await git.run(root, ["rev-parse", ...args], AS_STORED);
    return code === 0 ? stdout.toString().trim() : "";
  };
  const commitOf = (word: string) =>
    hasUnknown(word) ? "" : lookUp("-q", "--verify", "--end-of-options", `${word === "-" ? "@{-1}" : word}^{commit}`);
  const inGitDir = (name: string) => join(gitDirsOf(root)?.own ?? root, name);
  const bisectStart = () => textAt(inGitDir("BISECT_START")).trim();
  const add = async (args: string[], merges = false) => {
    for (const change of await blobChanges(git, root, args)) steps.push({ ...change, merges });
  };

  for (const [name = "", ...args] of calls.filter(rewritesTree)) {
    const has = (...options: string[]) => hasOption(args, ...options);
    const end = args.includes("--") ? args.indexOf("--") : args.length;
    const words = args.slice(0, end).map((word) => word.replace(/^--(source|onto)=/, ""));
    const operands = operandsOf(words, VALUED);
    const [first = ""] = operands;
    if (has("--abort", "--continue", "--skip") || name === "reset" || name === "stash")
      await add(["diff", "--cached", "-R", "--"]);
    if (has("--abort", "--continue", "--skip")) {
      if (name === "rebase" || (name === "am" && look(inGitDir("rebase-apply"))))
        await add(has("--abort") ? ["diff", head, "ORIG_HEAD", "--"] : ["log", `${head}..ORIG_HEAD`, "--"]);
    } else if (name === "stash") {
      const entry = operands[first === "branch" ? 2 : 1] ?? "stash";
      const stash = /^(pop|apply|branch)$/.test(first) && (await commitOf(entry.replace(/^\d+$/, "stash@{$&}")));
      if (stash && first === "branch") await add(["diff", head, `${stash}^`, "--"]);
      if (stash) await add(["diff", `${stash}^`, stash, "--"], true);
    } else if (name === "bisect" && first === "reset" && !operands.some(hasUnknown)) {
      const target = await commitOf(operands[1] ?? bisectStart());
      if (target) await add(["diff", head, target, "--"]);
    } else if (name === "bisect") {
      if (/^(start|replay|reset)$/.test(first)) bisectsInPlace = has("--no-checkout");
      if (bisectsInPlace ?? look(inGitDir("BISECT_HEAD"))) continue;
      // It may stop at any commit between those that it has been given, and a new start goes back to where it began.
      const marked = await git.text(root, ["for-each-ref", "--format=%(objectname)", "refs/bisect"]);
      const named = [...marked.split("\n"), bisectStart(), ...(first === "run" ? [] : operands.slice(1))];
      const tips = [head, ...(await Promise.all(named.filter(Boolean).map(commitOf))).filter(Boolean)];
      const base = await git.text(root, ["merge-base", "--octopus", ...tips], AS_STORED);
      if (base) await add(["diff", head, base, "--"]);
      if (base) await add(["log", ...tips, `^${base}`, "--"]);
    } else if (name === "cherry-pick" || name === "revert") {
      const picks = operands.filter((word) => !hasUnknown(word));
      await add(["log", "--no-walk", ...(name === "revert" ? ["-R"] : []), "--end-of-options", ...picks, "--"], true);
    } else if (name === "merge" || name === "rebase" || name === "pull") {
      const named = name === "pull" ? (fetched && operands.length > 1 ? ["FETCH_HEAD"] : []) : operands;
      for (const word of named.length > 0 ? named : [`${branch}@{upstream}`]) {
        const other = await commitOf(word);
        if (other) await add(["diff", `${head}...${other}`, "--"], true);
        const rebases = name === "rebase" || (name === "pull" && (await pullRebases(git, root, args)));
        if (!other || !rebases) continue;
        // It goes to the other commit, and then replays each of its own.
        await add(["diff", head, other, "--"]);
        await add(["log", `${other}..${head}`, "--"]);
      }
    } else if (name === "switch" && has("--orphan")) {
      const empty = await git.text(root, ["hash-object", "-t", "tree", "--stdin"], { input: "" });
      await add(["diff", head, empty, "--"]);
      head = empty;
    } else if (first && name !== "clean") {
      let target = await commitOf(first);
      const movesHead = name === "switch" || name === "checkout";
      if (movesHead && !target && operands.length === 1 && /^\w[\w./-]*$/.test(first)) {
        // `git switch topic` makes the branch from a remote one of that name.
        target = (
          await git.text(root, ["for-each-ref", "--count=1", "--format=%(objectname)", `refs/remotes/*/${first}`])
        ).trim();
        tracks ||= target !== "";
      } else if (movesHead && target && has("-b", "-c", "-B", "-C", "--create") && !has("--no-track")) {
        tracks ||= (await lookUp("--symbolic-full-name", first)).startsWith("refs/remotes/");
      }
      if (!target) continue;
      const paths = [...operands.slice(1), ...args.slice(end + 1)].filter((path) => !hasUnknown(path));
      await add(["diff", head, target, "--", ...paths]);
      if (paths.length === 0) head = target;
      if (paths.length === 0 && movesHead) branch = first === "-" ? "@{-1}" : first;
    }
  }
  return { ...(await versionsOf(git, root, steps)), tracks };
}

async function pullRebases(git: Git, root: string, args: Words): Promise<boolean> {
  if (hasOption(args, "--no-rebase", "--ff-only")) return false;
  if (hasOption(args, "-r", "--rebase")) return true;
  const settings = await git.text(root, ["config", "--get-regexp", "^(pull|branch\\..*)\\.rebase$"], AS_STORED);
  return settings.split("\n").some((line) => line && !line.endsWith(" false"));
}

async function versionsOf(git: Git, root: string, steps: Step[]) {
  const [versions, staged] = [new Map<string, Set<string>>(), new Map<string, string>()];
  if (steps.length === 0) return { versions, staged };
  const index = await git.text(root, ["ls-files", "-z", "--stage"]);
  const names = new Set(steps.map(({ name }) => name));
  for (const [, blob = "", name = ""] of index.matchAll(/\d+ (\w+) 0\t([^\0]+)\0/g))
    if (names.has(name)) staged.set(name, blob);
  for (const { name, from, to, merges } of steps) {
    const known = versions.get(name) ?? new Set<string>();
    const mayHold = (blob: string) => known.has(blob) || blob === (staged.get(name) ?? "");
    // A range of commits is listed newest first.
    const isContinued = merges && steps.some((other) => other.name === name && other.to === from);
    if (merges && !mayHold(from) && !mayHold(to) && !isContinued) known.add(MERGED);
    versions.set(name, known.add(to));
  }
  return { versions, staged };
}

/** The blob that each of these files would be stored as. An absent file's is empty, and anything odd has none. */
export async function blobsOnDisk(git: Git, root: string, names: string[]): Promise<Map<string, string>> {
  const blobs = new Map<string, string>(names.flatMap((name) => (look(join(root, name)) ? [] : [[name, ""] as const])));
  const files = names.filter((name) => look(join(root, name))?.isFile());
  const ids = files.length > 0 ? (await git.text(root, ["hash-object", "--", ...files], AS_STORED)).split("\n") : [];
  for (const name of names.filter((name) => look(join(root, name))?.isSymbolicLink())) {
    const input = readlinkSync(join(root, name));
    blobs.set(name, await git.text(root, ["hash-object", "--stdin"], { input }));
  }
  return new Map<string, string>([...blobs, ...files.map((name, at) => [name, ids[at] || "unknown"] as const)]);
}
