import { execFile } from "node:child_process";
import { nameOf } from "./disk.js";

/** Some file systems keep times to two seconds. */
export const COARSEST_TICK_MS = 2000;

/**
 * The files and links below `root` that have changed since a time or, if `mode` is given, have another. `find` takes a
 * third of the time that Node's `lstat` does, on another core. It skips `.git` and `node_modules`, and gives nothing
 * if it fails, as one that is not GNU's does.
 */
export function findChanged(root: string, since: number, mode?: number): Promise<string[] | undefined> {
  const tests = ["-newerct", `@${Math.floor(since / 1000)}`];
  if (mode !== undefined) tests.push("-o", "!", "-perm", (mode & 0o7777).toString(8));
  const skipped = ["(", "-name", ".git", "-o", "-name", "node_modules", ")", "-prune"];
  const args = [root, "-mindepth", "1", ...skipped, "-o", "!", "-type", "d", "(", ...tests, ")", "-print0"];
  return new Promise((resolve) => {
    execFile("/usr/bin/find", args, { encoding: "latin1", maxBuffer: Infinity, env: {} }, (error, stdout) => {
      const decoded = (path: string) =>
        path
          .split("/")
          .map((name) => nameOf(Buffer.from(name, "latin1")))
          .join("/");
      resolve(error ? undefined : stdout.split("\0").slice(0, -1).map(decoded));
    });
  });
}
