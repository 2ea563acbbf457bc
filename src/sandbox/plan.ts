import { join } from "node:path";
import { Refused } from "../base/errors.js";
import { isInside } from "../base/paths.js";
import { look } from "../files/disk.js";
import type { Scope } from "../policy/scope.js";
import { HOME_CREDENTIALS, PROTECTED_PATHS } from "../policy/secrets.js";
import { READS_WORKTREES, worktreeFoldersOf } from "../policy/worktrees.js";
import { isSecretFile } from "../secrets/names.js";
import { type GitDirs, keptInGit } from "./git-mounts.js";
import { existing, MountTable } from "./mounts.js";
import type { PathRights } from "./path-rights.js";

/** Each is a mount. bubblewrap takes 9,000 arguments, and its time grows with the square of the mounts. */
const MOST_PATHS = 2000;

export interface MountPlanInput {
  scope: Scope;
  rights: PathRights;
  ownedByOthers: string[];
  git: GitDirs | undefined;
  gitWrite: boolean;
  /** The build cache. */
  cache: string;
  /** The file that a masked one reads as. Without one, reading it fails. */
  standIn(path: string): string | undefined;
}

export interface MountPlan {
  table: MountTable;
  /** The parts of the workspace that were opened for writing. */
  writable: string[];
  /** Protected paths in writable folders. No mount can hold those that are missing or are links. */
  watched: string[];
  /** What is masked in the workspace. */
  masked: string[];
}

/** Decides what a command sees and may write: first all that is opened, then all that is closed again. */
export function planMounts({ scope, rights, ownedByOthers, git, gitWrite, cache, standIn }: MountPlanInput): MountPlan {
  const { root, home, checkout, reads } = scope;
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
  const hide = (path: string): string[] => {
    const found = existing(path);
    if (!found) return [];
    const folder = found.stats.isDirectory();
    for (const mount of table.within(found.path)) table.delete(mount);
    if (table.accessTo(found.path) === "hidden") return [];
    const by = !folder && standIn(path);
    table.set(by ? { access: "replaced", path: found.path, by } : { access: "hidden", path: found.path, folder });
    return [found.path];
  };

  // These may lie in the machine's temporary folder, which the command does not otherwise see.
  if (home !== "/tmp") open("read", home);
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
  // A link in an owned path's place would open what it leads to. A mount cannot cover a single file well.
  const writable = rights.wanted.filter((path) => {
    const found = existing(path);
    return found?.path === path && (found.stats.isDirectory() || !scope.owns);
  });
  for (const path of writable) open("write", path);
  for (const path of rights.open) {
    if (table.accessTo(path) === "write" && existing(path)?.path === path) open("write", path);
  }
  for (const path of rights.sealed) if (table.accessTo(path) === "write") open("read", path);

  const watched = PROTECTED_PATHS.map((path) => join(root, path));
  const isGitData = (path: string) => gitWrite && git && [git.common, git.own].some((dir) => isInside(dir, path));
  for (const path of [...watched, ...rights.unwritable, ...ownedByOthers]) if (!isGitData(path)) close(path);
  if (gitWrite && git) {
    for (const dir of new Set([git.common, git.own])) open("write", dir);
    const kept = keptInGit(git);
    kept.forEach(close);
    watched.push(...kept);
  }

  const credentials = HOME_CREDENTIALS.map((path) => join(home, path)).filter(
    (path) => existing(path) && scope.policy.decide("read", path).action !== "allow",
  );
  // Retinue's own folder is hidden already, around the cache and the worktree that lie in it.
  const masked = [...credentials, ...rights.unreadable].filter((path) => path !== scope.retinueHome).flatMap(hide);
  open("write", cache);
  for (const path of rights.throwaway) {
    const isPlain = table.accessTo(path) === "read" && look(path)?.isDirectory();
    if (isPlain) table.set({ access: "throwaway", path });
  }
  return {
    table,
    writable,
    watched: watched.filter((path) => table.above(path)?.access === "write"),
    masked: masked.filter((path) => isInside(root, path)),
  };
}
