import { readFileSync, readlinkSync, rmSync } from "node:fs";
import { join } from "node:path";
import { isInside } from "../../base/paths.js";
import { look } from "../../files/disk.js";
import { namesIn } from "../mounts.js";
import type { GitDirs } from "./mounts.js";

/** Whether some git is at work in `root`. It may be the person's, and the lock its own. */
function isGitAtWork(root: string): boolean {
  return namesIn("/proc").some((pid) => {
    try {
      return readFileSync(`/proc/${pid}/comm`, "utf8") === "git\n" && isInside(root, readlinkSync(`/proc/${pid}/cwd`));
    } catch {
      return false;
    }
  });
}

/** Removes the locks that a killed git made after `since`. They would stop the person's next commit. */
export function removeLeftoverLocks(root: string, { own, common }: GitDirs, since: number): void {
  const refs = join(common, "refs");
  const paths = [...new Set([own, common])].flatMap((folder) => namesIn(folder).map((name) => join(folder, name)));
  const locks = [...paths, ...namesIn(refs, true).map((name) => join(refs, name))].filter(
    // In a linked worktree, these two are the main checkout's.
    (path) => path.endsWith(".lock") && (own === common || !/^(index|HEAD)\.lock$/.test(path.slice(common.length + 1))),
  );
  const leftover = locks.filter((path) => (look(path)?.ctimeMs ?? 0) >= since);
  if (leftover.length > 0 && !isGitAtWork(root))
    for (const path of leftover) rmSync(path, { force: true, recursive: true });
}
