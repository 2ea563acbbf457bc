// The files of a checkout or a worktree that git's own listing leaves out.

import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { look } from "../files/disk.js";
import type { Git } from "../files/git.js";
import { isGeneratedIfIgnored } from "./generated.js";
import { ignoredIn } from "./ignored.js";
import { isFileOrLink } from "./versions.js";

/** The outermost git-ignored files and folders, other than what a tool can make again. */
export async function ignoredEntries(git: Git, root: string, env?: Record<string, string>): Promise<string[]> {
  const isInGenerated = (folder: string): boolean =>
    folder !== "." && (isGeneratedIfIgnored(join(root, folder)) || isInGenerated(dirname(folder)));
  const entries = await ignoredIn(git, root, env);
  return entries.filter((name) => !isInGenerated(name.endsWith("/") ? name.slice(0, -1) : dirname(name)));
}

/** The files and links at or below `entry`, outside package and build folders. */
export function* filesBelow(root: string, entry: string, onRepository?: (name: string) => void): Generator<string> {
  const name = entry.replace(/\/$/, "");
  const stats = look(join(root, name));
  // A name that is not UTF-8 cannot be looked up again.
  if (isFileOrLink(stats) || (!stats && name.includes("\ufffd"))) yield name;
  if (!stats?.isDirectory() || (name !== "" && isGeneratedIfIgnored(join(root, name)))) return;
  for (const child of readdirSync(join(root, name))) {
    if (child === ".git") onRepository?.(join(name, child));
    else yield* filesBelow(root, join(name, child), onRepository);
  }
}

export async function stagedSubmodules(git: Git, root: string, env?: Record<string, string>): Promise<string[]> {
  const staged = await git.fields(root, ["ls-files", "-z", "--stage"], { env });
  return staged.filter((entry) => entry.startsWith("160000")).map((entry) => entry.replace(/^.*?\t/s, ""));
}
