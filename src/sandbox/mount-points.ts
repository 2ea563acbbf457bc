import { closeSync, constants, mkdirSync, openSync, rmdirSync, unlinkSync } from "node:fs";
import { basename, dirname } from "node:path";
import { look } from "../files/disk.js";
import { existing, parentsOf } from "./mounts.js";

/** How many running commands rely on each folder or file that was made for them. */
const users = new Map<string, number>();

/** `notes.md`, `.gitignore`, `Makefile` and `LICENSE` are taken for files. */
export const namesFolder = (path: string): boolean => !/\.|file$|^[A-Z_]+$/.test(basename(path));

/**
 * A mount needs a folder that exists, and an owned one, for example, may not yet. Makes the missing ones, and returns
 * the function that removes them again if they are still empty.
 */
export function holdFolders(paths: readonly string[]): () => void {
  const held: string[] = [];
  for (const path of paths) {
    for (const folder of [path, ...parentsOf(path)].reverse()) {
      if (!users.has(folder) && (look(folder) || !make(folder))) continue;
      users.set(folder, (users.get(folder) ?? 0) + 1);
      held.push(folder);
    }
  }
  return () => {
    for (const folder of held.reverse()) {
      const left = (users.get(folder) as number) - 1;
      if (left > 0) users.set(folder, left);
      else if (users.delete(folder)) attempt(() => rmdirSync(folder));
    }
  };
}

/** The same for empty files, in folders that exist. */
export function holdFiles(paths: readonly string[]): () => void {
  const isPlain = (path: string) => existing(dirname(path))?.path === dirname(path);
  const held = paths.filter(
    (path) =>
      users.has(path) ||
      (isPlain(path) &&
        attempt(() =>
          closeSync(
            openSync(path, constants.O_CREAT | constants.O_WRONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK),
          ),
        )),
  );
  for (const path of held) users.set(path, (users.get(path) ?? 0) + 1);
  return () => {
    for (const path of held) {
      const left = (users.get(path) as number) - 1;
      if (left > 0) users.set(path, left);
      else if (users.delete(path) && isPlain(path) && look(path)?.size === 0) attempt(() => unlinkSync(path));
    }
  };
}

/** Never through a link, which a command may have put on the way since the path was resolved. */
function make(folder: string): boolean {
  const [parent = "/"] = parentsOf(folder);
  return existing(parent)?.path === parent && attempt(() => mkdirSync(folder));
}

function attempt(change: () => void): boolean {
  try {
    change();
    return true;
  } catch {
    return false;
  }
}
