// Retinue's own record of a worktree: where it began, and what has changed in it since.
import { randomUUID } from "node:crypto";
import { appendFileSync, cpSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { RetinueError } from "../base/errors.js";
import { readBlobs } from "../files/blobs.js";
import { look } from "../files/disk.js";
import type { Trees } from "../files/folder.js";
import { type Git, type GitSetting, gitDirsOf } from "../files/git.js";
import type { PathLocks } from "../files/locks.js";
import { isSecretFile } from "../secrets/names.js";
import { ignoredIn } from "./ignored.js";
import { type Content, contentAt, isLink, isPlainWay } from "./versions.js";
import { filesBelow, fingerprintOf, listFiles, type Output, outputsSince, withoutGenerated } from "./worktree-files.js";

/** The part of a workspace that the record of changes and worktrees use. */
export interface Checkout {
  root: string;
  stateDir: string;
  git: Git;
  trees: Trees;
  locks: PathLocks;
}

export interface Worktree {
  path: string;
  branch: string;
}

/** Where a worktree began, or was last moved to. */
export interface Start {
  head: string;
  /** The tree of `head` with the person's uncommitted changes. */
  tree: string;
  /** `tree` without what the set-up command did. */
  beforeSetup?: string;
  /** The files that were given conflict markers. */
  marked?: string[];
  /** The files in conflict that cannot hold markers, until their author has looked at them. */
  undecided?: string[];
  /** A tree whose work is safe elsewhere. */
  saved?: string;
}

/** A larger git-ignored file is left where it is, and keeps its worktree there. */
const MOST_IGNORED_FILE_BYTES = 64 * 2 ** 20;

/**
 * The record lies beside the worktree, and so out of its agent's reach. Snapshots have an index and an object folder
 * there, so they add nothing to the person's repository.
 */
export const recordOf = (worktreePath: string, name = ""): string => join(`${worktreePath}.record`, name);

export const startOf = ({ path }: Worktree): Start => JSON.parse(readFileSync(recordOf(path, "start.json"), "utf8"));

export function setStart({ path }: Worktree, start: Start): void {
  writeFileSync(recordOf(path, "start.new"), JSON.stringify(start));
  renameSync(recordOf(path, "start.new"), recordOf(path, "start.json"));
}

export const withNuls = (names: readonly string[]): string => names.map((name) => `${name}\0`).join("");

/** Marks files as work even in a build folder, since a file tool wrote them on purpose. */
export function noteWritten(worktreePath: string, paths: readonly string[]): void {
  const names = paths.map((path) => relative(worktreePath, path)).filter((name) => !name.startsWith("../"));
  if (look(recordOf(worktreePath))) appendFileSync(recordOf(worktreePath, "written"), withNuls(names));
}

const writtenIn = (path: string): string[] =>
  readFileSync(recordOf(path, "written"), "utf8").split("\0").filter(Boolean);

/** The variables with which git sees the snapshots' objects. */
export function snapshotEnv({ path }: Worktree): Record<string, string> {
  if (!gitDirsOf(path)) throw new RetinueError("git_failed", `${path} is no longer a git worktree.`);
  return { GIT_OBJECT_DIRECTORY: recordOf(path, "objects") };
}

/** The person's settings may tell git to overlook changes, and a worktree that seems unchanged is removed. */
export const FULL_STAT: GitSetting[] = [
  ["core.ignoreStat", "false"],
  ["core.trustctime", "true"],
  ["core.checkStat", "default"],
];

export interface Snapshot {
  tree: string;
  /** What is in the worktree and cannot be in a tree. While there is any, the worktree is never removed. */
  omitted: string[];
}

/** What git lists in a worktree: by its own index, and by a snapshot's. */
interface Listing {
  staged: string[];
  present: string[];
  ignored: string[];
}

async function listingOf(git: Git, worktree: Worktree, index: string, known?: string[]): Promise<Listing> {
  const { path } = worktree;
  const env = { ...snapshotEnv(worktree), GIT_INDEX_FILE: index };
  const [staged, present, ignored] = await Promise.all([
    known ?? git.fields(path, ["ls-files", "-z", "--cached"]),
    git.fields(path, ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], { env }),
    ignoredIn(git, path, env),
  ]);
  return { staged, present, ignored };
}

/**
 * Brings `index` up to date with the worktree's files, and `also`. Ignored files and those of submodules and nested
 * repositories count like any other. Only package and build folders are left out.
 */
export async function snapshotInto(
  git: Git,
  worktree: Worktree,
  index: string,
  also: string[] = [],
  listing?: Listing,
): Promise<Snapshot> {
  const { path } = worktree;
  const env = { ...snapshotEnv(worktree), GIT_INDEX_FILE: index };
  const { staged, present, ignored: allIgnored } = listing ?? (await listingOf(git, worktree, index));
  const ignored = withoutGenerated(path, allIgnored);
  const omitted: string[] = [];
  const filesOf = (entry: string): string[] => [...filesBelow(path, entry, (name) => omitted.push(name))];
  const fits = (name: string): boolean =>
    (look(join(path, name))?.size ?? 0) <= MOST_IGNORED_FILE_BYTES || !omitted.push(name);
  const names = new Set([
    // Git lists a nested repository as a folder.
    ...present.flatMap((name) => (name.endsWith("/") ? filesOf(name) : name)),
    ...ignored.flatMap(filesOf).filter(fits),
  ]);
  for (const name of [...staged, ...writtenIn(path), ...also])
    if (!names.has(name) && !look(join(path, name))?.isDirectory()) names.add(name);
  for (const name of names) if (name.includes("\ufffd") && !look(join(path, name))) omitted.push(name);
  const update = (flags: string[], names: string[]) =>
    git.text(path, ["update-index", ...flags, "-z", "--stdin"], { env, input: withNuls(names), settings: FULL_STAT });
  // Unlike `git add`, this runs no git inside a nested repository. It fails on a path behind a link, though.
  const folders = [...new Set([...names].map((name) => dirname(name)))];
  const behindLinks = new Set(folders.filter((folder) => !isPlainWay(path, join(path, folder, "any"))));
  const displaced = new Set([...names].filter((name) => behindLinks.has(dirname(name))));
  if (displaced.size > 0) await update(["--force-remove"], [...displaced]);
  await update(
    ["--add", "--remove", "--replace"],
    // A file that has become a folder must leave the index before that folder's files enter it.
    [...names].filter((name) => !displaced.has(name)).sort(),
  );
  // A tracked name that is not UTF-8 is in every worktree, and matters only if its file has changed.
  const garbled = omitted.some((name) => name.includes("\ufffd"));
  const differing = ["ls-files", "-z", "--modified", "--others", "--exclude-standard"];
  const unrecorded = new Set(garbled ? [...(await git.fields(path, differing, { env })), ...ignored] : []);
  return {
    tree: await git.text(path, ["write-tree"], { env }),
    omitted: omitted.filter((name) => !present.includes(name) || !name.includes("\ufffd") || unrecorded.has(name)),
  };
}

/** Git trusts an entry only if it is older than the index, so a copy must keep the index's time. */
export const copyIndex = (from: string, to: string): void => cpSync(from, to, { preserveTimestamps: true });

/** Git's own index of a worktree. */
export function indexOf(path: string): string {
  const own = gitDirsOf(path)?.own;
  if (!own) throw new RetinueError("git_failed", `${path} is no longer a git worktree.`);
  return join(own, "index");
}

/** What a worktree was filled with: the commit's files and submodules, and what was copied beside them. */
export interface Filled {
  tracked: string[];
  submodules: string[];
  copied: string[];
}

/** The tree of a worktree that has just been filled, whose index is made at `index`. */
export async function firstSnapshot(git: Git, worktree: Worktree, index: string, filled: Filled): Promise<string> {
  const { path } = worktree;
  mkdirSync(recordOf(path, "objects/info"), { recursive: true });
  writeFileSync(recordOf(path, "objects/info/alternates"), `${join(gitDirsOf(path)?.common ?? path, "objects")}\n`);
  writeFileSync(recordOf(path, "written"), "");
  copyIndex(indexOf(path), index);
  if (filled.submodules.length > 0) {
    // To a snapshot, a submodule is a folder like any other.
    const options = { env: { ...snapshotEnv(worktree), GIT_INDEX_FILE: index }, input: withNuls(filled.submodules) };
    await git.text(path, ["update-index", "--force-remove", "-z", "--stdin"], options);
  }
  const listing = await listingOf(git, worktree, index, filled.tracked);
  return (await snapshotInto(git, worktree, index, filled.copied, listing)).tree;
}

/** Lends `use` the path for an index that lasts no longer. */
export async function withIndex<T>({ path }: Worktree, use: (index: string) => Promise<T>): Promise<T> {
  const index = recordOf(path, `index-${randomUUID()}`);
  try {
    return await use(index);
  } finally {
    rmSync(index, { force: true });
  }
}

/** A tree with some entries changed, which are given as `update-index -z --index-info` takes them. */
export function treeWith(git: Git, worktree: Worktree, tree: string, input: string): Promise<string> {
  return withIndex(worktree, async (index) => {
    const env = { ...snapshotEnv(worktree), GIT_INDEX_FILE: index };
    await git.text(worktree.path, ["read-tree", tree], { env });
    await git.text(worktree.path, ["update-index", "-z", "--index-info"], { env, input });
    return git.text(worktree.path, ["write-tree"], { env });
  });
}

/** The worktree's files as they are now, committed or not, with those of `outputs`. */
const snapshot = (git: Git, worktree: Worktree, listing: Listing, outputs: Output[]): Promise<Snapshot> =>
  withIndex(worktree, async (index) => {
    copyIndex(recordOf(worktree.path, "index"), index);
    const also = outputs.flatMap(({ files }) => files);
    const { tree, omitted } = await snapshotInto(git, worktree, index, also, listing);
    return { tree, omitted: [...omitted, ...outputs.flatMap(({ folder, files }) => (files.length > 0 ? [] : folder))] };
  });

/** One file that differs between two trees. A mode is git's, and 0 where there is no file. */
export interface TreeChange {
  name: string;
  before: { mode: number; id: string };
  after: { mode: number; id: string };
}

/** Two trees, and how git finds their objects. */
export interface TreePair {
  cwd: string;
  env: Record<string, string>;
  from: string;
  to: string;
}

const SUBMODULE = 0o160000;

export async function treeChanges(git: Git, { cwd, env, from, to }: TreePair): Promise<TreeChange[]> {
  if (from === to) return [];
  const fields = await git.fields(cwd, ["diff-tree", "-r", "-z", "--no-renames", from, to], { env });
  const side = (octal = "", id = "") => {
    const mode = Number.parseInt(octal, 8);
    return { mode: mode === SUBMODULE ? 0 : mode, id };
  };
  return fields.flatMap((field, index) => {
    if (index % 2 === 1) return [];
    const [modeBefore, modeAfter, idBefore, idAfter] = field.slice(1).split(" ");
    const [before, after] = [side(modeBefore, idBefore), side(modeAfter, idAfter)];
    return before.mode === 0 && after.mode === 0 ? [] : [{ name: fields[index + 1] ?? "", before, after }];
  });
}

/** What someone did to one file. A side is absent where there is no file. */
export interface FileChange {
  name: string;
  base: Content | undefined;
  result: Content | undefined;
  /** Git ignores it, and only a command wrote it. Where it does not fit, the rest lands without it. */
  isByproduct?: boolean;
}

export async function withContents(git: Git, { cwd, env }: TreePair, changes: TreeChange[]): Promise<FileChange[]> {
  const ids = changes.flatMap(({ before, after }) => [before, after].flatMap(({ mode, id }) => (mode ? id : [])));
  const blobs = await readBlobs(git, cwd, ids, { env });
  const contentOf = (name: string, { mode, id }: TreeChange["before"]): Content | undefined => {
    const bytes = blobs.get(id);
    if (mode && !bytes) throw new RetinueError("git_failed", `Git no longer has a version of ${name} (${id}).`);
    return mode && bytes ? { bytes, mode } : undefined;
  };
  return changes.map(({ name, before, after }) => ({
    name,
    base: contentOf(name, before),
    result: contentOf(name, after),
  }));
}

/** What has been done in a worktree. */
export interface Work extends TreePair, Pick<Snapshot, "omitted"> {
  files: TreeChange[];
  /** Those of `files` and `omitted` that git ignores, and of these, the ones that no file tool wrote. */
  ignored: string[];
  byproducts: string[];
  /** What a build seems to have made of the work. It is no part of `files`. */
  built: string[];
}

/**
 * Release 0.1.0 filled a submodule with links into the checkout, and its snapshots did not look inside. This makes the
 * links part of the start, and the checkout's version of each file that has replaced one, unless that has changed since.
 */
async function upgradeSubmodules(git: Git, worktree: Worktree): Promise<void> {
  const { path } = worktree;
  const env = { ...snapshotEnv(worktree), GIT_INDEX_FILE: recordOf(path, "index") };
  const madeAt = look(recordOf(path, "objects/info/alternates"))?.mtimeMs ?? 0;
  for (const submodule of (await listFiles(git, path, { env })).submodules) {
    const files = [...filesBelow(path, submodule)].map((name) => ({ name, now: contentAt(join(path, name)) }));
    const link = files.find(({ name, now }) => now && isLink(now.mode) && `${now.bytes}`.endsWith(`/${name}`));
    const checkout = link && `${link.now?.bytes}`.slice(0, -link.name.length);
    const oldAt = (file: string) => ((look(file)?.ctimeMs ?? madeAt) < madeAt ? contentAt(file) : undefined);
    let input = `0 ${"0".repeat(startOf(worktree).tree.length)}\t${submodule}\0`;
    for (const { name, now } of files) {
      const base = now && isLink(now.mode) ? now : checkout && oldAt(checkout + name);
      if (!base) continue;
      const id = await git.text(path, ["hash-object", "-w", "--stdin"], { env, input: base.bytes });
      input += `${base.mode.toString(8)} ${id}\t${name}\0`;
    }
    const start = startOf(worktree);
    setStart(worktree, { ...start, tree: await treeWith(git, worktree, start.tree, input) });
    await git.text(path, ["update-index", "-z", "--index-info"], { env, input });
  }
}

const lastWork = new WeakMap<Worktree, { key: string; work: Work }>();

/** It is asked for at a check, at the report, and before and after a landing. Git is asked only after a change. */
export async function workOf(git: Git, worktree: Worktree): Promise<Work> {
  const { path } = worktree;
  if (!look(recordOf(path, "origin.json"))) await upgradeSubmodules(git, worktree);
  const { common = path } = gitDirsOf(path) ?? {};
  const inputs = [path, indexOf(path), recordOf(path, "written"), join(common, "config"), join(common, "info/exclude")];
  const fingerprint = await fingerprintOf(inputs).catch(() => undefined);
  const key = `${startOf(worktree).tree} ${fingerprint}`;
  const last = lastWork.get(worktree);
  if (last?.key === key) return last.work;
  const work = await readWork(git, worktree);
  if (fingerprint) lastWork.set(worktree, { key, work });
  return work;
}

/** What commands wrote in a build's output folder is work only if there is no other. */
async function readWork(git: Git, worktree: Worktree): Promise<Work> {
  const { path } = worktree;
  const listing = await listingOf(git, worktree, recordOf(path, "index"));
  const outputs = outputsSince(path, listing.ignored, look(recordOf(path, "ready"))?.ctimeMs ?? 0);
  const work = await workWith(git, worktree, listing, []);
  if (outputs.length > 0 && isAllIgnored(work)) return workWith(git, worktree, listing, outputs);
  const names = new Set(work.files.map(({ name }) => name));
  return { ...work, built: outputs.flatMap(({ files }) => files).filter((name) => !names.has(name)) };
}

async function workWith(git: Git, worktree: Worktree, listing: Listing, outputs: Output[]): Promise<Work> {
  const { path } = worktree;
  const { tree, omitted } = await snapshot(git, worktree, listing, outputs);
  const pair = { cwd: path, env: snapshotEnv(worktree), from: startOf(worktree).tree, to: tree };
  // A tracked secret is in the trees and not on disk, and the checkout's may have moved on. An empty one is a mount point.
  const files = (await treeChanges(git, pair)).filter(
    ({ name }) => !isSecretFile(name) || look(join(path, name))?.size,
  );
  const ignored = await ignoredAmong(git, path, namesIn({ files, omitted }));
  const written = new Set(writtenIn(path));
  return { ...pair, omitted, files, ignored, byproducts: ignored.filter((name) => !written.has(name)), built: [] };
}

export const namesIn = ({ files, omitted }: Pick<Work, "files" | "omitted">): string[] => [
  ...new Set([...files.map(({ name }) => name), ...omitted]),
];

export const isAllIgnored = (work: Work): boolean => work.ignored.length === namesIn(work).length;

export async function ignoredAmong(git: Git, path: string, names: string[]): Promise<string[]> {
  const plain = names.filter((name) => isPlainWay(path, join(path, name))).map((name) => `./${name}`);
  if (plain.length === 0) return [];
  const options = { input: withNuls(plain), accepts: (code: number) => code <= 1 };
  const matched = await git.fields(path, ["check-ignore", "--no-index", "-z", "--stdin"], options);
  const tracked = new Set(matched.length > 0 ? await git.fields(path, ["ls-files", "-z", "--cached"]) : []);
  return matched.map((name) => name.slice(2)).filter((name) => !tracked.has(name));
}

/** The work with its contents. Results come from `folder` if it is given, since git converts line ends. */
export async function changesOf(git: Git, work: Work, folder?: string): Promise<FileChange[]> {
  const byproducts = new Set(work.byproducts);
  return (await withContents(git, work, work.files)).map(({ name, base, result }) => ({
    name,
    base,
    result: result && folder ? (contentAt(join(folder, name)) ?? result) : result,
    isByproduct: byproducts.has(name),
  }));
}
