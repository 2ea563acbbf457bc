import { isUtf8 } from "node:buffer";
import { lstatSync, readFileSync, type Stats } from "node:fs";
import { setImmediate } from "node:timers/promises";

const ESCAPED_BYTE = /([\udc80-\udcff])/u;

/** A name as a string. If it is not UTF-8, each of its high bytes stands as a lone surrogate, as in Python. */
export const nameOf = (bytes: Buffer): string =>
  isUtf8(bytes) ? bytes.toString() : String.fromCharCode(...[...bytes].map((n) => (n < 0x80 ? n : 0xdc00 + n)));

/** A path for `node:fs`, with the bytes that `nameOf` escaped. */
export function onDisk(path: string): string | Buffer {
  if (!ESCAPED_BYTE.test(path)) return path;
  const parts = path.split(ESCAPED_BYTE);
  return Buffer.concat(parts.map((part, at) => (at % 2 ? Buffer.of(part.charCodeAt(0) - 0xdc00) : Buffer.from(part))));
}

/** What is at a path, without following a link. Nothing, if it is missing or out of reach. */
export function look(path: string): Stats | undefined {
  try {
    return lstatSync(onDisk(path), { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** Nothing, if it is no file, is larger, or cannot be read. */
export function smallFile(path: string, mostBytes: number): Buffer | undefined {
  const stats = look(path);
  try {
    return stats?.isFile() && stats.size <= mostBytes ? readFileSync(path) : undefined;
  } catch {
    return undefined;
  }
}

/** Enough of a file's status to tell later that it has not changed. */
export type Stamp = Pick<Stats, "ctimeMs" | "mtimeMs" | "size" | "ino">;

/** Gives none for a change so recent that the next could fall in the same tick of the file system's clock. */
export function stampOf({ ctimeMs, mtimeMs, size, ino }: Stats): Stamp | undefined {
  const tickMs = ctimeMs % 10 === 0 ? 2000 : 20;
  return Math.abs(Date.now() - ctimeMs) > tickMs ? { ctimeMs, mtimeMs, size, ino } : undefined;
}

export const isUnchanged = (stamp: Stamp | undefined, now: Stamp): boolean =>
  stamp?.ctimeMs === now.ctimeMs && stamp.mtimeMs === now.mtimeMs && stamp.size === now.size && stamp.ino === now.ino;

const SLICE_MS = 2;

/** As much as can be read, hashed or written within a slice. */
export const SLICE_BYTES = 2 ** 19;

/** Synchronous file calls are several times as fast as the others. A long run of them pauses for the event loop. */
export class TimeSlice {
  #until: number;

  constructor(private readonly ms = SLICE_MS) {
    this.#until = performance.now() + ms;
  }

  get isDue(): boolean {
    return performance.now() > this.#until;
  }

  async pause(): Promise<void> {
    await setImmediate();
    this.#until = performance.now() + this.ms;
  }
}
