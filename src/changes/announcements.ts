// Retinue's own writes, as one file that all of its processes append to and that no command can write. It tells
// them from the work of a command that is running meanwhile.
import { closeSync, openSync, readdirSync, readSync } from "node:fs";
import { join } from "node:path";
import { look } from "../files/disk.js";
import { appendTo, linesIn } from "./change-log.js";
import { Storage } from "./storage.js";
import { contentAt, idOf } from "./versions.js";

/** The id is that of the new version, and empty for a deletion. */
type Write = [path: string, id: string];

export const announce = (storage: Storage, writes: Write[]): void => appendTo(storage.writes, writes);

export const announceContent = (stateDir: string, path: string, content: Buffer): void =>
  announce(new Storage(stateDir), [[path, idOf(content)]]);

/** Follows what is announced from now on. */
export class Announcements {
  #read: number;

  constructor(private readonly storage: Storage) {
    this.#read = look(storage.writes)?.size ?? 0;
  }

  /** Since the last call: each path with its version's id. */
  take(): Map<string, string> {
    const size = look(this.storage.writes)?.size ?? 0;
    const bytes = Buffer.alloc(Math.max(0, size - this.#read));
    if (bytes.length > 0) {
      const fd = openSync(this.storage.writes, "r");
      readSync(fd, bytes, 0, bytes.length, this.#read);
      closeSync(fd);
    }
    this.#read = size;
    return new Map(linesIn<Write[]>(bytes.toString()).flat());
  }
}

/** Whether a file, or all that a folder holds, is as it was announced. */
export function isAsAnnounced(path: string, announced: Map<string, string>): boolean {
  if (announced.size === 0) return false;
  if (look(path)?.isDirectory()) {
    const names = readdirSync(path);
    return names.length > 0 && names.every((name) => isAsAnnounced(join(path, name), announced));
  }
  const content = announced.has(path) ? contentAt(path) : undefined;
  return content !== undefined && announced.get(path) === idOf(content.bytes);
}
