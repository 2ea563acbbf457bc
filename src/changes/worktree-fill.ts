import { mkdirSync, readdirSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { look, TimeSlice } from "../files/disk.js";
import { DEPENDENCY_FOLDERS } from "../files/folder.js";
import type { Git } from "../files/git.js";
import { isSecretFile } from "../secrets/names.js";
import { ignoredIn } from "./ignored.js";
import { copy, isFileOrLink, isPlainWay } from "./versions.js";

/** Folders that tools write among the packages. A worktree makes its own. */
const CACHE = /^\.(cache|vite|vite-temp|vitest|tmp|git)$/;

/** Fills `to` with links to what `from` holds. It is a real folder, so that a rule such as `node_modules/` fits it. */
function linkEntries(from: string, to: string): void {
  mkdirSync(to, { recursive: true });
  for (const entry of readdirSync(from, { withFileTypes: true })) {
    const [source, link] = [join(from, entry.name), join(to, entry.name)];
    if (CACHE.test(entry.name) || isSecretFile(entry.name) || look(link)) continue;
    // A monorepo's link to a package of its own must lead to the worktree's copy.
    if (entry.isSymbolicLink()) symlinkSync(readlinkSync(source), link);
    else if (entry.isDirectory() && /^(@|\.bin$)/.test(entry.name)) linkEntries(source, link);
    else symlinkSync(source, link);
  }
}

async function copyUncommitted(root: string, path: string, names: string[]): Promise<void> {
  const slice = new TimeSlice();
  for (const name of names) {
    if (isPlainWay(path, join(path, name))) rmSync(join(path, name), { force: true, recursive: true });
  }
  for (const name of names) {
    const [from, to] = [join(root, name), join(path, name)];
    if (!isFileOrLink(look(from)) || isSecretFile(name) || !isPlainWay(root, from) || !isPlainWay(path, to)) continue;
    try {
      copy(from, to);
    } catch (error) {
      // Another agent's command may have just removed it.
      if (look(from)) throw error;
    }
    if (slice.isDue) await slice.pause();
  }
}

/** Takes tracked secrets out of a worktree, marked so that git does not see them as deleted. */
async function removeSecrets(git: Git, path: string): Promise<void> {
  const secrets = (await git.fields(path, ["ls-files", "-z"])).filter(isSecretFile);
  if (secrets.length === 0) return;
  await git.text(path, ["update-index", "--skip-worktree", "-z", "--stdin"], { input: `${secrets.join("\0")}\0` });
  for (const name of secrets) if (isPlainWay(path, join(path, name))) rmSync(join(path, name), { force: true });
}

/** The `node_modules` around a file. Without a rule that ignores it, git lists each of its files as untracked. */
const packagesAround = (name: string): string | undefined => /^(?:.*?\/)??node_modules(?=\/)/s.exec(name)?.[0];

/** Gives an empty worktree the checkout's files as they are now, without secrets. Returns the uncommitted ones. */
export async function fillWorktree(git: Git, root: string, path: string, head: string): Promise<string[]> {
  const [modified, untracked, ignored, staged] = await Promise.all([
    git.fields(root, ["diff-index", "-z", "--name-only", head, "--"]),
    git.fields(root, ["ls-files", "-z", "--others", "--exclude-standard"]),
    ignoredIn(git, root),
    git.fields(root, ["ls-files", "-z", "--stage"]),
  ]);
  await git.text(path, ["read-tree", "-u", "--reset", head]);
  const submodules = staged.filter((entry) => entry.startsWith("160000")).map((entry) => entry.replace(/^.*?\t/, ""));
  const uncommitted = [
    ...modified.filter((name) => !submodules.includes(name)),
    // A nested repository is listed as a folder.
    ...untracked.filter((name) => !name.endsWith("/") && !packagesAround(name)),
  ];
  await copyUncommitted(root, path, uncommitted);
  await removeSecrets(git, path);

  const isPackages = (name: string) => DEPENDENCY_FOLDERS.has(basename(name)) || basename(name) === "vendor";
  const linked = new Set([
    ...ignored.flatMap((name) => (name.endsWith("/") ? name.slice(0, -1) : [])).filter(isPackages),
    ...untracked.flatMap((name) => packagesAround(name) ?? []),
    ...submodules,
  ]);
  for (const name of linked) {
    const [from, to] = [join(root, name), join(path, name)];
    if (look(from)?.isDirectory() && isPlainWay(path, join(to, "any"))) linkEntries(from, to);
  }
  return uncommitted;
}
