import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const folders = new Set<string>();

export function removeScratch(folder: string): void {
  folders.delete(folder);
  rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
}

/** A folder that is removed when the process ends, also after Ctrl-C: some hold gigabytes. */
export function scratchFolder(parent = tmpdir()): string {
  const folder = realpathSync(mkdtempSync(join(parent, "retinue-bench-")));
  folders.add(folder);
  return folder;
}

process.on("exit", () => folders.forEach(removeScratch));
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));
