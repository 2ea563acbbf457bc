import { mkdirSync, readdirSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { basename, join, relative, resolve } from "node:path";
import { isInside } from "../base/paths.js";
import { isUnchanged, look, type Stamp, TimeSlice } from "../files/disk.js";
import { DEPENDENCY_FOLDERS } from "../files/folder.js";
import { type Git, gitDirsOf } from "../files/git.js";
import { overlap } from "../files/locks.js";
import { PROTECTED_PATHS } from "../policy/secrets.js";
import { isSecretFile } from "../secrets/names.js";
import { ignoredIn } from "./ignored.js";
import { copy, foldersAround, isFileOrLink, isPlainWay } from "./versions.js";
import { filesBelow, MOST_IGNORED, stagedSubmodules, withoutGenerated } from "./worktree-files.js";
import { type Checkout, withNuls } from "./worktree-state.js";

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

async function copyFiles(root: string, path: string, names: string[]): Promise<void> {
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
  await git.text(path, ["update-index", "--skip-worktree", "-z", "--stdin"], { input: withNuls(secrets) });
  for (const name of secrets) if (isPlainWay(path, join(path, name))) rmSync(join(path, name), { force: true });
}

/** The `node_modules` around a file. Without a rule that ignores it, git lists each of its files as untracked. */
const packagesAround = (name: string): string | undefined => /^(?:.*?\/)??node_modules(?=\/)/s.exec(name)?.[0];

const isPackages = (name: string): boolean => DEPENDENCY_FOLDERS.has(basename(name)) || basename(name) === "vendor";

/** What a worktree needs beyond git's commit. Names are relative to the checkout. */
interface Extras {
  files: string[];
  packages: string[];
  ignored: string[];
}

/** Of the repository at `prefix`, and of its submodules. Without `head`, all of its files are extras. */
async function extrasOf(git: Git, root: string, prefix: string, head?: string): Promise<Extras> {
  const folder = join(root, prefix);
  const [changed, untracked, allIgnored, submodules] = await Promise.all([
    git.fields(folder, head ? ["diff-index", "-z", "--name-only", head, "--"] : ["ls-files", "-z"]),
    git.fields(folder, ["ls-files", "-z", "--others", "--exclude-standard"]),
    ignoredIn(git, folder),
    stagedSubmodules(git, folder),
  ]);
  const checkedOut = submodules.filter((name) => gitDirsOf(join(folder, name)));
  const inner = await Promise.all(checkedOut.map((name) => extrasOf(git, root, join(prefix, name))));
  const all = (key: keyof Extras, own: string[]): string[] => [
    ...own.map((name) => join(prefix, name)),
    ...inner.flatMap((extras) => extras[key]),
  ];
  return {
    files: all("files", [
      ...changed.filter((name) => !submodules.includes(name)),
      // A nested repository is listed as a folder.
      ...untracked.filter((name) => !name.endsWith("/") && !packagesAround(name)),
    ]),
    packages: all("packages", [
      ...allIgnored.flatMap((name) => (name.endsWith("/") ? name.slice(0, -1) : [])).filter(isPackages),
      ...untracked.flatMap((name) => packagesAround(name) ?? []),
    ]),
    ignored: all(
      "ignored",
      withoutGenerated(folder, allIgnored).filter((name) => !isPackages(name)),
    ),
  };
}

/** Parts ignored files and folders into the files to copy, and the entries that are too large. The smallest come first. */
function withinLimit(root: string, entries: string[]): { files: string[]; absent: string[] } {
  const sized = entries.map((entry) => {
    const found = { entry, files: [] as string[], bytes: 0 };
    for (const name of filesBelow(root, entry)) {
      found.bytes += look(join(root, name))?.size ?? 0;
      if (found.files.push(name) > MOST_IGNORED.files || found.bytes > MOST_IGNORED.bytes) break;
    }
    return found;
  });
  const [files, absent]: [string[], string[]] = [[], []];
  let bytes = 0;
  for (const found of sized.sort((a, b) => a.bytes - b.bytes)) {
    if (bytes + found.bytes > MOST_IGNORED.bytes || files.length + found.files.length > MOST_IGNORED.files) {
      absent.push(found.entry);
    } else {
      bytes += found.bytes;
      files.push(...found.files);
    }
  }
  return { files, absent };
}

/** The ignored entries that a worktree gets a copy of, and those that are too large. */
function ignoredToCopy({ root, stateDir }: Checkout, { ignored }: Extras, worktrees: string[] = []) {
  const isRetinues = (entry: string): boolean =>
    [stateDir, ...worktrees].some((own) => overlap(own, resolve(root, entry))) ||
    PROTECTED_PATHS.some((name) => isInside(join(root, name), resolve(root, entry)));
  return withinLimit(
    root,
    ignored.filter((entry) => !isRetinues(entry)),
  );
}

async function stampsOf(workspace: Checkout): Promise<Map<string, Stamp>> {
  const { git, root } = workspace;
  const extras = await extrasOf(git, root, "");
  const stamps = new Map<string, Stamp>();
  const slice = new TimeSlice();
  for (const name of [...extras.files, ...ignoredToCopy(workspace, extras).files]) {
    const stats = isSecretFile(name) ? undefined : look(join(root, name));
    if (isFileOrLink(stats)) stamps.set(name, stats);
    if (slice.isDue) await slice.pause();
  }
  return stamps;
}

/** Of the checkout's files that a copy holds, the function that it gives names those that have changed since. */
export async function noteCheckout(workspace: Checkout): Promise<() => Promise<string[]>> {
  const before = await stampsOf(workspace);
  return async () => {
    const now = await stampsOf(workspace);
    const changed = [...now].flatMap(([name, stamp]) => (isUnchanged(before.get(name), stamp) ? [] : name));
    return [...changed, ...[...before.keys()].filter((name) => !now.has(name))];
  };
}

function linkPackages(root: string, path: string, names: string[]): void {
  for (const name of new Set(names)) {
    const [from, to] = [join(root, name), join(path, name)];
    if (look(from)?.isDirectory() && isPlainWay(path, join(to, "any"))) linkEntries(from, to);
  }
}

/**
 * Gives an empty worktree the checkout's files as they are now, without secrets. `copied` are those that `head` does
 * not hold, and `absent` the ignored files and folders that were too large.
 */
export async function fillWorktree(
  workspace: Checkout,
  path: string,
  head: string,
): Promise<{ copied: string[]; absent: string[] }> {
  const { git, root } = workspace;
  const [extras] = await Promise.all([
    extrasOf(git, root, "", head),
    git.text(path, ["read-tree", "-u", "--reset", head]),
  ]);
  const ignored = ignoredToCopy(workspace, extras, [path]);
  const copied = [...extras.files, ...ignored.files];
  await copyFiles(root, path, copied);
  await removeSecrets(git, path);
  linkPackages(root, path, extras.packages);
  return { copied, absent: ignored.absent };
}

/** The same for a workspace without a commit, whose files are all copied. */
export async function fillFolder({ root, stateDir }: Checkout, path: string): Promise<void> {
  const names = [...filesBelow(root, "")].filter((name) => !isInside(stateDir, join(root, name)));
  await copyFiles(root, path, names);
  const folders = new Set([root, ...names.flatMap((name) => foldersAround(root, join(root, name)))]);
  const packages = [...folders].flatMap((folder) =>
    [...DEPENDENCY_FOLDERS].map((name) => relative(root, join(folder, name))),
  );
  linkPackages(root, path, packages);
}
