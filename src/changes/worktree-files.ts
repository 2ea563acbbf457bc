// The files of a checkout or a worktree that git's own listing leaves out.
import { readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { look } from "../files/disk.js";
import { DEPENDENCY_FOLDERS } from "../files/folder.js";
import type { Git } from "../files/git.js";
import { ignoredIn } from "./ignored.js";
import { isFileOrLink } from "./versions.js";

const isRebuildable = (path: string): boolean =>
  DEPENDENCY_FOLDERS.has(basename(path)) || /^(vendor|target|dist|build|__pycache__)$/.test(basename(path));

/** The outermost git-ignored files and folders, other than what a tool can make again. */
export async function ignoredEntries(git: Git, root: string, env?: Record<string, string>): Promise<string[]> {
  const isInRebuildable = (folder: string): boolean =>
    folder !== "." && (isRebuildable(join(root, folder)) || isInRebuildable(dirname(folder)));
  const entries = await ignoredIn(git, root, env);
  return entries.filter((name) => !isInRebuildable(name.endsWith("/") ? name.slice(0, -1) : dirname(name)));
}

/** The files and links at or below `entry`, outside package and build folders. */
export function* filesBelow(root: string, entry: string, onRepository?: (name: string) => void): Generator<string> {
  const name = entry.replace(/\/$/, "");
  const stats = look(join(root, name));
  // A name that is not UTF-8 cannot be looked up again.
  if (isFileOrLink(stats) || (!stats && name.includes("\ufffd"))) yield name;
  if (!stats?.isDirectory() || (name !== "" && isRebuildable(join(root, name)))) return;
  for (const child of readdirSync(join(root, name))) {
    if (child === ".git") onRepository?.(join(name, child));
    else yield* filesBelow(root, join(name, child), onRepository);
  }
}

export async function stagedSubmodules(git: Git, root: string, env?: Record<string, string>): Promise<string[]> {
  const staged = await git.fields(root, ["ls-files", "-z", "--stage"], { env });
  return staged.filter((entry) => entry.startsWith("160000")).map((entry) => entry.replace(/^.*?\t/s, ""));
}
