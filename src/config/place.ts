import { createHash } from "node:crypto";
import { existsSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { RetinueError } from "../base/errors.js";
import { isInside, withHome } from "../base/paths.js";
import type { Place } from "../policy/rules.js";
import type { Environment } from "./settings.js";

/** The real path of something that may not exist yet. */
export const realPath = (path: string): string =>
  existsSync(path) ? realpathSync.native(path) : join(realPath(dirname(path)), basename(path));

/** In a linked worktree or a submodule, `.git` is a file. */
function isRepository(folder: string): boolean {
  const git = join(folder, ".git");
  return existsSync(join(git, "HEAD")) || (existsSync(git) && statSync(git).isFile());
}

/** `folder` and those above it, nearest first, as far as `top`. */
export function foldersUp(folder: string, top?: string): string[] {
  return folder === top || folder === dirname(folder) ? [folder] : [folder, ...foldersUp(dirname(folder), top)];
}

/** `home` is Retinue's own folder. */
export function placeOf(options: { cwd: string; env: Environment; home?: string }): Place {
  const { env } = options;
  const cwd = realPath(resolve(options.cwd));
  if (!existsSync(`${cwd}/`)) {
    throw new RetinueError("invalid_usage", `${options.cwd} is not a folder. Start from one that exists.`);
  }
  const home = realPath(resolve(env.HOME || homedir()));
  // A value from a service file or an env file reaches us with its tilde.
  const own = withHome(options.home || env.RETINUE_HOME || "~/.retinue", home);
  // A repository that holds the home folder is one of dotfiles, and would give agents all of the person's files.
  const root = foldersUp(cwd).find((folder) => !isInside(folder, home) && isRepository(folder)) ?? cwd;
  return { root, cwd, home, retinueHome: realPath(resolve(own)) };
}

/** Where Retinue keeps what it knows about one workspace. It may not exist yet. */
export function stateDirOf({ root, retinueHome }: Place): string {
  const name = basename(root)
    .replace(/[^\w.-]+/g, "_")
    .slice(0, 40);
  return join(retinueHome, "workspaces", `${name}-${createHash("sha256").update(root).digest("hex").slice(0, 16)}`);
}

export const userConfigOf = (place: Place): string => join(place.retinueHome, "config.toml");
