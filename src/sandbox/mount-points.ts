import { mkdirSync, rmdirSync } from "node:fs";
import { basename } from "node:path";
import { look } from "../files/disk.js";
import { existing, parentsOf } from "./mounts.js";

/** How many running commands rely on each folder that was made for them. */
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
