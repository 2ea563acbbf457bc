import { type Dirent, readdirSync } from "node:fs";
import { join } from "node:path";
import picomatch from "picomatch";
import { FOREIGN_FOLDER } from "./folders.js";

const MOST_FOLDERS = 20_000;

/** The folders at and below `top`, shallower ones first, and their files. Hidden folders and links are not entered. */
export function walk(top: string, depth = Number.POSITIVE_INFINITY): { folders: string[]; files: string[] } {
  const queue = [{ folder: top, left: depth }];
  const files: string[] = [];
  for (const { folder, left } of queue) {
    let entries: Dirent[] = [];
    try {
      entries = readdirSync(folder, { withFileTypes: true });
    } catch {
      // What cannot be listed holds nothing that could be read.
    }
    for (const entry of entries) {
      const path = join(folder, entry.name);
      if (!entry.isDirectory()) files.push(path);
      else if (
        left > 0 &&
        queue.length < MOST_FOLDERS &&
        !entry.name.startsWith(".") &&
        !FOREIGN_FOLDER.test(entry.name)
      )
        queue.push({ folder: path, left: left - 1 });
    }
  }
  return { folders: queue.map(({ folder }) => folder), files };
}

/** `pattern` is absolute. */
export function filesMatching(pattern: string): string[] {
  const { base, glob } = picomatch.scan(pattern);
  const matches = picomatch(glob, { dot: true });
  const { files } = walk(base, glob.includes("**") ? undefined : glob.split("/").length - 1);
  return files.filter((path) => matches(path.slice(base.length + 1))).sort();
}
