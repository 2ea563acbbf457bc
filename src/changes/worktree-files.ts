// The files of a checkout or a worktree that git's own listing leaves out.

import { readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { look } from "../files/disk.js";
import type { Git } from "../files/git.js";
import { isGeneratedIfIgnored } from "./generated.js";
import { ignoredIn } from "./ignored.js";
import { isFileOrLink } from "./versions.js";

/** What `ignoredIn` gave, without what a tool can make again. */
export function withoutGenerated(root: string, ignored: string[], isLeftOut = isGeneratedIfIgnored): string[] {
  const isInGenerated = (folder: string): boolean =>
    folder !== "." && (isLeftOut(join(root, folder)) || isInGenerated(dirname(folder)));
  return ignored.filter((name) => !isInGenerated(name.endsWith("/") ? name.slice(0, -1) : dirname(name)));
}

/** The files and links at or below `entry`, outside package and build folders. */
export function* filesBelow(
  root: string,
  entry: string,
  onRepository?: (name: string) => void,
  isLeftOut = isGeneratedIfIgnored,
): Generator<string> {
  const name = entry.replace(/\/$/, "");
  const stats = look(join(root, name));
  // A name that is not UTF-8 cannot be looked up again.
  if (isFileOrLink(stats) || (!stats && name.includes("\ufffd"))) yield name;
  if (!stats?.isDirectory() || (name !== "" && isLeftOut(join(root, name)))) return;
  for (const child of readdirSync(join(root, name))) {
    if (child === ".git") onRepository?.(join(name, child));
    else yield* filesBelow(root, join(name, child), onRepository, isLeftOut);
  }
}

/** How much git-ignored data Retinue copies into a worktree, or out of its build folders. */
export const MOST_IGNORED = { bytes: 64 * 2 ** 20, files: 5000 };

/** Build folders whose names people also use for sources and reports. */
const OUTPUT_FOLDER = /^(?:.*?\/)??(?:dist|build)(?=\/)/s;

const BUILD_FILE =
  /^(?:package\.json|deno\.jsonc?|(?:GNU)?makefile|CMakeLists\.txt|meson\.build|pyproject\.toml|setup\.py|build\.(?:gradle|xml).*|pubspec\.yaml|go\.mod)$/i;

/** An ignored `dist` or `build`, with the files that have been written in it. */
export interface Output {
  folder: string;
  /** Empty if they are too many or too large to copy. */
  files: string[];
  /** A build tool's file lies beside it. */
  isOfBuild: boolean;
}

export async function outputsSince(git: Git, root: string, sinceMs: number): Promise<Output[]> {
  const isLeftOut = (folder: string) => isGeneratedIfIgnored(folder) && !OUTPUT_FOLDER.test(`${basename(folder)}/`);
  const found = new Map<string, { files: string[]; bytes: number }>();
  for (const entry of withoutGenerated(root, await ignoredIn(git, root), isLeftOut)) {
    for (const name of filesBelow(root, entry, undefined, isLeftOut)) {
      const folder = OUTPUT_FOLDER.exec(name)?.[0];
      const stats = folder ? look(join(root, name)) : undefined;
      if (!folder || !stats || stats.ctimeMs <= sinceMs) continue;
      const output = found.get(folder) ?? { files: [], bytes: 0 };
      output.files.push(name);
      output.bytes += stats.size;
      found.set(folder, output);
    }
  }
  return [...found].map(([folder, { files, bytes }]) => ({
    folder,
    files: files.length > MOST_IGNORED.files || bytes > MOST_IGNORED.bytes ? [] : files,
    isOfBuild: readdirSync(join(root, dirname(folder))).some((name) => BUILD_FILE.test(name)),
  }));
}

export async function stagedSubmodules(git: Git, root: string, env?: Record<string, string>): Promise<string[]> {
  const staged = await git.fields(root, ["ls-files", "-z", "--stage"], { env });
  return staged.filter((entry) => entry.startsWith("160000")).map((entry) => entry.replace(/^.*?\t/s, ""));
}
