import { execFile } from "node:child_process";
import { availableParallelism } from "node:os";
import { onDisk } from "./disk.js";

/** Some file systems keep times to two seconds. */
export const COARSEST_TICK_MS = 2000;

/** Few enough for a command line, and enough to be worth a process. */
const FOLDERS_A_PROCESS = { most: 5000, least: 500 };

function find(args: string[]): Promise<string[]> {
  return new Promise((resolve, reject) => {
    execFile("/usr/bin/find", args, { maxBuffer: Infinity, env: {} }, (error, stdout) =>
      error ? reject(error) : resolve(stdout.split("\0")),
    );
  });
}

/**
 * Those of `folders` that may have changed since a time, or that directly hold something that has, or a file with a
 * mode other than `mode`. `find` is quicker than Node's `lstat`, and uses every core. If it fails, as one that is not
 * GNU's does, that is all of them.
 */
export async function findChanged(folders: string[], since: number, mode?: number): Promise<Set<string>> {
  const tests = ["-newerct", `@${Math.floor(since / 1000)}`];
  if (mode !== undefined) tests.push("-o", "-type", "f", "!", "-perm", (mode & 0o7777).toString(8));
  // An argument has to be UTF-8.
  const [passed, others]: [string[], string[]] = [[], []];
  for (const folder of folders) (onDisk(folder) === folder ? passed : others).push(folder);
  const { most, least } = FOLDERS_A_PROCESS;
  const size = Math.min(most, Math.max(least, Math.ceil(passed.length / availableParallelism())));
  const searches: Promise<string[]>[] = [];
  while (passed.length > 0) {
    const part = passed.splice(0, size);
    searches.push(find([...part, "-maxdepth", "1", "(", ...tests, ")", "-printf", "%H\\0"]).catch(() => part));
  }
  return new Set([...others, ...(await Promise.all(searches)).flat()]);
}
