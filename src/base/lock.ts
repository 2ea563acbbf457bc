// Locks that die with their process. Each holder writes a file of its own and then looks for others, so a stale
// lock never has to be taken over.
import { closeSync, existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { systemCodeOf } from "./errors.js";
import { createFile } from "./private-file.js";

/** Tells a process from a later one with the same id. Nothing if it is dead. */
function birthOf(pid: number): string | undefined {
  try {
    if (process.platform !== "linux") return process.kill(pid, 0) && "0";
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return fields[0] === "Z" ? undefined : fields[19];
  } catch (error) {
    return systemCodeOf(error) === "EPERM" ? "0" : undefined;
  }
}

let locksTaken = 0;
let ownBirth: string | undefined;

function holdersOf(folder: string, name: string): { file: string; pid: number }[] {
  return (existsSync(folder) ? readdirSync(folder) : []).flatMap((file) => {
    const [held, pid, birth] = file.split("@");
    if (held !== name) return [];
    if (birthOf(Number(pid)) === birth) return [{ file, pid: Number(pid) }];
    rmSync(join(folder, file), { force: true });
    return [];
  });
}

export const isLocked = (folder: string, name: string): boolean => holdersOf(folder, name).length > 0;

function addLockFile(folder: string, name: string): { file: string; unlock(): void } {
  ownBirth ??= birthOf(process.pid);
  const file = [name, process.pid, ownBirth, locksTaken++].join("@");
  const path = join(folder, file);
  closeSync(createFile(path, "w"));
  return { file, unlock: () => rmSync(path, { force: true }) };
}

/** Locks a name that was just made up, so that nobody else can hold it. Returns the function that unlocks. */
export const lockNew = (folder: string, name: string): (() => void) => addLockFile(folder, name).unlock;

/** Returns the function that unlocks, or the id of the process that holds the lock. */
export function lock(folder: string, name: string): (() => void) | number {
  const mine = addLockFile(folder, name);
  const other = holdersOf(folder, name).find(({ file }) => file !== mine.file);
  if (!other) return mine.unlock;
  mine.unlock();
  return other.pid;
}
