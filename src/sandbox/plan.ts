import { readdirSync } from "node:fs";
import { join } from "node:path";
import { Refused } from "../base/errors.js";
import { isInside } from "../base/paths.js";
import { look } from "../files/disk.js";
import { addedFoldersOf } from "../policy/home.js";
import type { Scope } from "../policy/scope.js";
import { PROTECTED_PATHS } from "../policy/secrets.js";
import { READS_WORKTREES, worktreeFoldersOf } from "../policy/worktrees.js";
import { isSecretFile } from "../secrets/names.js";
import { type GitDirs, keptInGit } from "./git/mounts.js";
import { hidesHome } from "./home.js";
import type { Masking } from "./masking.js";
import type { StandIn } from "./masks.js";
import { existingOnce, MountTable } from "./mounts.js";

/** Each is a mount. bubblewrap takes 9,000 arguments, and its time grows with the square of the mounts. */
const MOST_PATHS = 2000;

export interface MountPlanInput {
  scope: Scope;
  masking: Masking;
  /** Further paths to keep in sight. */
  shown: string[];
  ownedByOthers: string[];
  git: {
    dirs: GitDirs | undefined;
    writes: boolean;
    opensConfig: boolean;
    remotes?: { folders: string[]; arePushedTo: boolean };
    /** Files that are left open for git to rewrite, whatever else would close or hide them. */
    rewritten: string[];
  };
  /** The build cache. */
  cache: string;
}

export interface MountPlan {
  table: MountTable;
  /** The parts of the workspace that were opened for writing. */
  writable: string[];
  /** Protected paths in writable folders. No mount can hold those that are missing or are links. */
  watched: string[];
  /** The files that a stand-in replaces, and the hidden folders, which have none. */
  masked: Map<string, StandIn | undefined>;
  /** What git must neither stage nor show as changed. */
  unstaged: string[];
}

/** A path or, if git is to rewrite something in it, all the rest of it. */
function around(path: string, rewritten: string[]): string[] {
  if (!rewritten.some((file) => isInside(path, file))) return [path];
  if (rewritten.includes(path) || !look(path)?.isDirectory()) return [];
  return readdirSync(path).flatMap((name) => around(join(path, name), rewritten));
}

/** Decides what a command sees and may write: first all that is opened, then all that is closed again. */
export function planMounts({ scope, masking, shown, ownedByOthers, git: use, cache }: MountPlanInput): MountPlan {
  const { root, home, checkout, reads } = scope;
  const { rights } = masking;
  const { dirs: git, writes: gitWrite } = use;
  const keptOf = (paths: string[]) => paths.flatMap((path) => around(path, use.rewritten));
  const count = new Set([
    ...rights.outside,
    ...rights.unreadable,
    ...rights.unwritable,
    ...rights.sealed,
    ...rights.open,
  ]).size;
  if (count > MOST_PATHS) {
    throw new Refused(
      `Rules single out ${count} paths here, and the sandbox can hold ${MOST_PATHS}. ` +
        "Ask the person to write the read and edit rules for whole folders.",
    );
  }
  const table = new MountTable();
  const existing = existingOnce();
  const open = (access: "read" | "write", path: string | undefined) => {
    const real = path && existing(path)?.path;
    if (real) table.set({ access, path: real });
  };
  const close = (path: string) => {
    const real = existing(path)?.path;
    if (!real) return;
    for (const mount of table.within(real)) if (mount.access === "write") table.set({ ...mount, access: "read" });
    if (table.accessTo(real) === "write") table.set({ access: "read", path: real });
  };
  const masked = new Map<string, StandIn | undefined>();
  const hide = (path: string): boolean => {
    const found = existing(path);
    if (!found) return false;
    for (const mount of table.within(found.path)) table.delete(mount);
    if (table.accessTo(found.path) === "hidden") return false;
    table.set({ access: "hidden", path: found.path, folder: found.stats.isDirectory() });
    return true;
  };
  const mask = (path: string) => {
    const found = existing(path);
    if (found?.stats.isDirectory()) return void (hide(path) && masked.set(path, undefined));
    if (!found || table.accessTo(found.path) === "hidden") return;
    const standIn = masking.standIn(path);
    if (!standIn) return;
    table.set({ access: "replaced", path: found.path, by: standIn.by });
    masked.set(path, standIn);
  };

  if (hidesHome(scope)) hide(home);
  // It may lie in the machine's temporary folder, which the command does not otherwise see.
  else if (home !== "/tmp") open("read", home);
  for (const path of [...rights.shown, ...shown, ...(use.remotes?.folders ?? [])].sort()) {
    const real = existing(path)?.path;
    if (!real) continue;
    if (real !== path && table.accessTo(path) === "hidden") table.set({ access: "link", path, to: real });
    if (table.at(real)?.access !== "read") table.set({ access: "read", path: real });
  }
  rights.outside.forEach(hide);
  for (const path of [checkout, git?.common, git?.own, root]) open("read", path);
  hide(scope.retinueHome);
  // Worktrees hold no secret files, but they do hold copies of whatever else is masked in the checkout.
  const seesWorktrees = scope.policy.layers.includes(READS_WORKTREES) && rights.unreadable.every(isSecretFile);
  for (const folder of worktreeFoldersOf({ root: checkout ?? root, home })) {
    if (seesWorktrees) open("read", folder);
    else hide(folder);
  }
  open("read", root);
  if (reads) {
    for (const path of [checkout, git?.common, git?.own, root]) if (path) hide(path);
    for (const path of reads) open("read", path);
  }
  // A link in an owned path's place would open what it leads to. Single files are left to `stageFiles`.
  const writable = rights.wanted.filter((path) => {
    const found = existing(path);
    return found?.path === path && (found.stats.isDirectory() || !scope.owns);
  });
  for (const path of [...writable].sort()) open("write", path);
  for (const path of rights.open) {
    if (table.accessTo(path) === "write" && existing(path)?.path === path) open("write", path);
  }
  for (const path of rights.sealed) if (table.accessTo(path) === "write") open("read", path);

  const tops = [root, ...addedFoldersOf(scope.policy.layers)];
  const protectedPaths = tops.flatMap((top) => PROTECTED_PATHS.map((path) => `${top}/${path}`));
  const watched = keptOf(protectedPaths);
  const isGitData = (path: string) => gitWrite && git && [git.common, git.own].some((dir) => isInside(dir, path));
  for (const path of [...watched, ...keptOf(rights.unwritable), ...ownedByOthers]) if (!isGitData(path)) close(path);
  if (gitWrite && git) {
    for (const dir of new Set([git.common, git.own])) open("write", dir);
    const kept = keptInGit(git, use.opensConfig);
    for (const dir of use.remotes?.arePushedTo ? use.remotes.folders : []) {
      open("write", dir);
      kept.push(...keptInGit({ own: dir, common: dir }, false));
    }
    kept.forEach(close);
    watched.push(...kept);
  }

  const credentials = masking.inHome.filter(
    (path) => existing(path) && scope.policy.decide("read", path).action !== "allow",
  );
  // Retinue's own folder is hidden already, around the cache that lies in it.
  const unreadable = keptOf(rights.unreadable).filter((path) => path !== scope.retinueHome);
  for (const path of [...credentials, ...unreadable]) mask(path);
  for (const [path, source] of masking.borrowed) {
    const standIn = masking.standIn(source);
    table.set({ access: "replaced", path, by: standIn?.by ?? source });
    if (standIn) masked.set(path, standIn);
  }
  open("write", cache);
  for (const path of rights.throwaway) {
    const isPlain = table.accessTo(path) === "read" && look(path)?.isDirectory();
    if (isPlain) table.set({ access: "throwaway", path });
  }
  return {
    table,
    writable,
    watched: watched.filter((path) => table.above(path)?.access === "write"),
    masked,
    unstaged: [...new Set([...unreadable, ...masking.borrowed.keys()])].filter((path) => isInside(root, path)),
  };
}
