import { mkdirSync, readdirSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { basename, join, relative, resolve } from "node:path";
import { isInside } from "../base/paths.js";
import { look, TimeSlice } from "../files/disk.js";
import { DEPENDENCY_FOLDERS } from "../files/folder.js";
import { type Git, gitDirsOf } from "../files/git.js";
import { overlap } from "../files/locks.js";
import { PROTECTED_PATHS } from "../policy/secrets.js";
import { isSecretFile } from "../secrets/names.js";
import { ignoredIn } from "./ignored.js";
import { copy, foldersAround, isFileOrLink, isPlainWay } from "./versions.js";
import { filesBelow, listFiles, MOST_IGNORED, withoutGenerated } from "./worktree-files.js";
import { type Checkout, type Filled, FULL_STAT, withNuls } from "./worktree-state.js";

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
async function removeSecrets(git: Git, path: string, tracked: string[]): Promise<void> {
  const secrets = tracked.filter(isSecretFile);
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
  const [differing, { tracked, submodules, unwatched, untracked }, allIgnored] = await Promise.all([
    head ? git.fields(folder, ["diff-index", "-z", "--name-only", head, "--"]) : undefined,
    listFiles(git, folder, { others: true }),
    ignoredIn(git, folder),
  ]);
  // A sparse checkout lacks most of the files that git does not look at.
  const changed = differing
    ? [...new Set([...differing, ...unwatched.filter((name) => look(join(folder, name)))])]
    : tracked;
  const checkedOut = submodules.filter((name) => gitDirsOf(join(folder, name)));
  const inner = await Promise.all(checkedOut.map((name) => extrasOf(git, root, join(prefix, name))));
  const all = (key: keyof Extras, own: string[]): string[] => [
    ...own.map((name) => join(prefix, name)),
    ...inner.flatMap((extras) => extras[key]),
  ];
  return {
    files: all("files", [
      ...changed.filter((name) => !submodules.includes(name)),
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

/** The checkout's files that a worktree or copy at `path` gets, beyond those of `head`. */
interface ToCopy {
  files: string[];
  packages: string[];
  /** The ignored files and folders that are too large. */
  absent: string[];
}

/** Without a commit, that is all of them. */
export async function toCopy({ git, root, stateDir }: Checkout, path: string, head?: string): Promise<ToCopy> {
  if (!head) {
    const files = [...filesBelow(root, "")].filter((name) => !isInside(stateDir, join(root, name)));
    const folders = new Set([root, ...files.flatMap((name) => foldersAround(root, join(root, name)))]);
    const packages = [...folders].flatMap((folder) =>
      [...DEPENDENCY_FOLDERS].map((name) => relative(root, join(folder, name))),
    );
    return { files, packages, absent: [] };
  }
  const isRetinues = (entry: string): boolean =>
    [stateDir, path].some((own) => overlap(own, resolve(root, entry))) ||
    PROTECTED_PATHS.some((name) => isInside(join(root, name), resolve(root, entry)));
  const { files, packages, ignored } = await extrasOf(git, root, "", head);
  const fitting = withinLimit(
    root,
    ignored.filter((entry) => !isRetinues(entry)),
  );
  return { files: [...files, ...fitting.files], packages, absent: fitting.absent };
}

function linkPackages(root: string, path: string, names: string[]): void {
  for (const name of new Set(names)) {
    const [from, to] = [join(root, name), join(path, name)];
    if (look(from)?.isDirectory() && isPlainWay(path, join(to, "any"))) linkEntries(from, to);
  }
}

/** Gives a worktree the checkout's files as they are now, without secrets. Without `head` it is a plain folder. */
export async function fill(
  { git, root }: Checkout,
  path: string,
  head: string | undefined,
  extras: Promise<ToCopy>,
): Promise<Filled> {
  const checkOut = async (commit: string) => {
    await git.text(path, ["read-tree", "-u", "--reset", commit], { settings: FULL_STAT });
    return listFiles(git, path);
  };
  const [{ files, packages }, { tracked, submodules }] = await Promise.all([
    extras,
    head ? checkOut(head) : { tracked: [], submodules: [] },
  ]);
  await copyFiles(root, path, files);
  await removeSecrets(git, path, tracked);
  linkPackages(root, path, packages);
  return { tracked, submodules, copied: files };
}
