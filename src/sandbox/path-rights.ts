import { basename, join, relative } from "node:path";
import { Refused } from "../base/errors.js";
import { isInside } from "../base/paths.js";
import type { Config } from "../config/settings.js";
import { DEPENDENCY_FOLDERS, type Folder } from "../files/folder.js";
import { addedFoldersOf } from "../policy/home.js";
import { policyOf } from "../policy/policy.js";
import { keyCovers } from "../policy/rulebook.js";
import type { Layer, Rule } from "../policy/rules.js";
import type { Scope } from "../policy/scope.js";
import { neighboursOf } from "../secrets/secrets.js";
import type { DeniedPaths } from "../workspace/denied.js";
import type { Workspace } from "../workspace/workspace.js";
import type { CommandGrants } from "./grants.js";
import { existing } from "./mounts.js";
import { ruledOutside } from "./ruled-outside.js";

export interface PathRights extends DeniedPaths {
  /** What commands may write, before rules take parts away. Owned paths are named whether or not they exist yet. */
  wanted: string[];
  /** What may not be read outside the workspace. */
  outside: string[];
  /** What may be read outside the workspace, even in a hidden folder. */
  shown: string[];
  /** Folders that tools must write even to run tests, whether or not they exist yet. */
  throwaway: string[];
}

const isInAny = (folders: readonly string[], path: string) => folders.some((folder) => isInside(folder, path));

/** Turns the asks about all files into allows. An ask about particular files stays, as nobody was asked about those. */
const withoutBlanketAsks = (layers: readonly Layer[]): Layer[] =>
  layers.map((layer) => {
    if (!layer.rules.some(isBlanketAsk)) return layer;
    return { ...layer, rules: layer.rules.map((rule) => (isBlanketAsk(rule) ? { ...rule, action: "allow" } : rule)) };
  });

const isBlanketAsk = ({ key, pattern, action }: Rule): boolean =>
  action === "ask" && /^\*+$/.test(pattern) && (keyCovers(key, "edit") || keyCovers(key, "read"));

/** Finds the parts of the workspace that an agent's commands may write, and the paths that rules keep from them. */
export async function pathRightsOf(
  usual: Scope,
  workspace: Workspace,
  config: Config,
  { approved, onlyReads, paths = [] }: CommandGrants,
  inHome: { tools: string[]; packages: string[] },
): Promise<PathRights> {
  const scope = approved ? { ...usual, policy: policyOf(withoutBlanketAsks(usual.policy.layers), usual) } : usual;
  const runLayers = approved ? withoutBlanketAsks(config.layers) : config.layers;
  const { root, checkout, owns, reads, home, retinueHome } = scope;
  /** A scope under the run's rules alone, without the agent's own limits. */
  const unlimited = (root: string, sandbox: Scope["sandbox"]): Scope => {
    const place = { root, cwd: root, home, retinueHome };
    return { ...place, policy: policyOf(runLayers, place), sandbox, offline: false };
  };
  if (root === "/") {
    throw new Refused("The workspace is the whole file system. Ask the person to start Retinue in a project's folder.");
  }
  const writes = scope.sandbox !== "read-only" && !onlyReads;
  const mayRead = (path: string | undefined) =>
    path !== undefined && scope.policy.decide("read", path).action !== "deny";
  const named = paths.filter((path) => mayRead(path) && mayRead(existing(path)?.path));
  const added = addedFoldersOf(scope.policy.layers);
  const others = reads ? [] : [...neighboursOf(scope).filter((path) => path !== checkout), ...inHome.packages];
  const rights = {
    ...(await workspace.deniedPaths(writes ? scope : { ...scope, sandbox: "read-only" })),
    outside: ruledOutside(scope, "deny"),
    shown: [...inHome.tools, ...others, ...ruledOutside(scope, "allow"), ...named],
    wanted: writes ? (owns ?? [root]) : [],
    throwaway: scope.sandbox === "read-only" ? viteFolders(workspace.trees.of(root)) : [],
  };
  if (writes) rights.unwritable = [...rights.unwritable, ...(workspace.loadedTracker?.readOnlyPaths(scope) ?? [])];
  if (checkout && !reads) {
    // A worktree's dependencies lie in the checkout, which therefore stays in sight, with its secrets masked too.
    const twins = rights.unreadable.map((path) => join(checkout, relative(root, path)));
    rights.unreadable = [
      ...rights.unreadable,
      ...twins,
      ...(await workspace.deniedPaths(unlimited(checkout, "read-only"))).unreadable,
    ];
  }
  const namedFolders = named.flatMap((path) => (existing(path)?.stats.isDirectory() && existing(path)?.path) || []);
  // Of the home folder itself, only the known credentials are masked: it is too large to search.
  for (const folder of new Set([...others, ...namedFolders].filter((path) => !isInside(path, home)))) {
    const isWritable = added.includes(folder) && writes && !owns;
    const denied = await workspace.deniedPaths(
      isWritable ? { ...scope, root: folder } : unlimited(folder, "read-only"),
    );
    const isOutside = (path: string) => !isInside(root, path);
    rights.unreadable = [...rights.unreadable, ...denied.unreadable.filter(isOutside)];
    if (!isWritable) continue;
    rights.wanted = [...rights.wanted, folder];
    for (const kind of ["unwritable", "sealed", "open"] as const)
      rights[kind] = [...rights[kind], ...denied[kind].filter(isOutside)];
  }
  if (owns && writes) {
    const [ignored, ruled] = await Promise.all([
      workspace.ignoredFolders(scope),
      workspace.deniedPaths(unlimited(root, "workspace-write")),
    ]);
    const closed = [...ruled.unwritable, ...ruled.sealed];
    const buildFolders = ignored.filter((folder) => !isInAny(closed, folder));
    rights.wanted = [...rights.wanted, ...buildFolders];
    rights.unwritable = [...rights.unwritable, ...closed.filter((path) => isInAny(buildFolders, path))];
  }
  if (reads) {
    // What is mounted for writing can be read.
    const readable = (path: string) => (isInAny(reads, path) ? [path] : reads.filter((read) => isInside(path, read)));
    rights.wanted = rights.wanted.flatMap(readable);
  }
  return rights;
}

const CONFIG = /^vite(st)?\.(.+\.)?(config|workspace|projects)\.(.+\.)?[cm]?[jt]s$/;

/** Each costs a mount for every command. Those nearest the root come first. */
const MOST_FOLDERS = 200;

/** Vite, and so Vitest, cannot load a config file without writing a copy of it into the nearest `node_modules`. */
function viteFolders(top: Folder): string[] {
  const found = new Set<string>();
  const queue = [{ folder: top, packages: undefined as string | undefined }];
  for (const { folder, packages: outer } of queue) {
    const { files, links, folders } = folder.list();
    const hasOwn = links.includes("node_modules") || folders.some(({ name }) => name === "node_modules");
    const packages = hasOwn ? `${folder.prefix}node_modules` : outer;
    if (packages && files.some((name) => name.startsWith("vite") && CONFIG.test(name))) found.add(packages);
    for (const child of folders) {
      if (child.name !== ".git" && !DEPENDENCY_FOLDERS.has(child.name)) queue.push({ folder: child, packages });
    }
  }
  return [...found].slice(0, MOST_FOLDERS).flatMap((packages) => {
    const real = existing(packages)?.path;
    // A link may lead anywhere.
    return real && basename(real) === "node_modules" ? join(real, ".vite-temp") : [];
  });
}
