import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { existing } from "../mounts.js";

export interface GitDirs {
  own: string;
  common: string;
}

/** What, in a git folder, names programs to run or sends git to another folder's settings. */
const SETTINGS = ["config", "config.worktree", "hooks", "commondir", "gitdir"];

const foldersIn = (folder: string): string[] =>
  existing(folder)?.stats.isDirectory()
    ? readdirSync(folder, { withFileTypes: true })
        .filter((entry) => entry.isDirectory())
        .map((entry) => join(folder, entry.name))
    : [];

/** The git folders of submodules, whose names may hold slashes. */
const submodulesIn = (folder: string): string[] =>
  foldersIn(folder).flatMap((child) =>
    existing(join(child, "HEAD")) ? [child, ...submodulesIn(join(child, "modules"))] : submodulesIn(child),
  );

/** What stays read-only while a command may write git's data, whether or not it exists yet. */
export function keptInGit({ own, common }: GitDirs, opensConfig: boolean): string[] {
  // With the folder in place, a hook cannot be written at all.
  if (!existing(join(common, "hooks"))) mkdirSync(join(common, "hooks"), { recursive: true });
  const dirs = [...new Set([own, common])];
  const withSubmodules = dirs.flatMap((dir) => [dir, ...submodulesIn(join(dir, "modules"))]);
  return [
    ...withSubmodules
      .flatMap((dir) => SETTINGS.map((name) => join(dir, name)))
      .filter((path) => !opensConfig || path !== join(common, "config")),
    // The state of the repository's other checkouts.
    ...foldersIn(join(common, "worktrees")).filter((dir) => dir !== own),
    ...(own === common ? [] : ["HEAD", "index"].flatMap((name) => existing(join(common, name))?.path ?? [])),
  ];
}
