// Finds the package folders that may be hard-linked to a store, and keeps commands from writing through those links.
import { join } from "node:path";
import { shownPath } from "../base/paths.js";
import { look } from "../files/disk.js";
import type { Folder } from "../files/folder.js";
import { overlap } from "../files/locks.js";
import { addedFoldersOf } from "../policy/home.js";
import { noticeTo } from "./notice.js";
import type { ShellAgent } from "./state.js";

/** What pnpm, Yarn, Deno and Bun keep in `node_modules`. npm never links. */
const MARKERS = [".modules.yaml", ".pnpm", ".yarn-state.yml", ".deno", ".bun"];

const candidates = new WeakMap<Folder, { revision: number | undefined; folders: Folder[] }>();

/** The outermost `node_modules` and Python environments. It looks only where something came or went. */
function candidatesIn(folder: Folder, skipped: string): Folder[] {
  if (folder.name === "node_modules") return [folder];
  if (folder.name === ".git" || folder.path === skipped) return [];
  const { revision } = folder;
  const known = candidates.get(folder);
  if (revision !== undefined && known?.revision === revision) return known.folders;
  const { files, folders: children } = folder.list();
  const isEnvironment = folder.parent && (files.includes("pyvenv.cfg") || folder.child("conda-meta"));
  const folders = isEnvironment ? [folder] : children.flatMap((child) => candidatesIn(child, skipped));
  candidates.set(folder, { revision, folders });
  return folders;
}

function markersIn(folder: Folder | undefined): string[] {
  if (!folder) return [];
  const { files } = folder.list();
  return MARKERS.filter((name) => files.includes(name) || folder.child(name)).map((name) => folder.prefix + name);
}

/** The paths that an install into this folder changes. None, if what installed it makes no links. */
function markersOf(folder: Folder, top: Folder): string[] {
  if (folder.name !== "node_modules") {
    const versions = folder.child("lib")?.list().folders ?? [];
    return [folder.child("conda-meta"), ...versions.map((it) => it.child("site-packages"))].flatMap(
      (it) => it?.path ?? [],
    );
  }
  // In a monorepo, only the top's `node_modules` has them.
  let own = markersIn(folder);
  for (let above = folder.parent?.parent; above && own.length === 0; above = above.parent) {
    own = markersIn(above.child("node_modules"));
  }
  const bunLock = [folder.parent, top].find((it) => it?.list().files.some((name) => /^bun\.lockb?$/.test(name)));
  return bunLock ? [...own, folder.path] : own;
}

const checked = new WeakMap<Folder, { stamp: string; fault: Promise<string | undefined> }>();

/** Copies a folder's linked files, once for each `stamp` and for all agents. Returns why it could not. */
async function unshareOnce(
  agent: ShellAgent,
  folder: Folder,
  stamp: string,
  signal: AbortSignal | undefined,
): Promise<string | undefined> {
  const { scope, workspace } = agent;
  const earlier = checked.get(folder);
  const copy = async () => {
    await earlier?.fault;
    const is = `${shownPath(scope.root, folder.path)} is hard-linked to a package store, which commands must not change`;
    const fault = await (await import("./store-links.js")).unshare(folder, stamp, {
      notes: join(workspace.stateDir, "sandbox", "unshared"),
      isLasting: !scope.checkout,
      signal,
      onCopy: (what) => noticeTo(agent, `${is}, so it gets its own copy of ${what}.`),
    });
    if (fault && signal?.aborted) checked.delete(folder);
    else if (fault) noticeTo(agent, `${is}, and cannot be copied: ${fault}. It is read-only for them in this run.`);
    return fault;
  };
  const check = earlier?.stamp === stamp ? earlier : { stamp, fault: copy() };
  checked.set(folder, check);
  const fault = await check.fault;
  // The command that began the work may have been stopped.
  const isLeftOff = fault && check === earlier && checked.get(folder) !== check && !signal?.aborted;
  return isLeftOff ? unshareOnce(agent, folder, checked.get(folder)?.stamp ?? stamp, signal) : fault;
}

/** Gives the folders that `writable` reaches copies of their own. Returns those that must stay read-only instead. */
export async function unsharePackages(
  agent: ShellAgent,
  writable: readonly string[],
  signal: AbortSignal | undefined,
): Promise<string[]> {
  // On macOS these tools clone files.
  if (process.platform !== "linux" || writable.length === 0) return [];
  const { scope, workspace } = agent;
  const shared: string[] = [];
  const times = new Map<string, number | undefined>();
  const timeOf = (path: string) => (times.has(path) ? times : times.set(path, look(path)?.ctimeMs)).get(path);
  for (const root of [scope.root, ...addedFoldersOf(scope.policy.layers)]) {
    const top = workspace.trees.of(root);
    for (const folder of candidatesIn(top, scope.retinueHome)) {
      const markers = markersOf(folder, top);
      if (markers.length === 0 || !writable.some((path) => overlap(path, folder.path))) continue;
      const stamp = markers.map(timeOf).join();
      if (await unshareOnce(agent, folder, stamp, signal)) shared.push(folder.path);
    }
  }
  return shared;
}
