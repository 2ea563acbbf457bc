import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { closeSync, constants, existsSync, openSync, readSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { SYSTEM_PATH } from "./environment.js";

const CHUNK_BYTES = 65_536;
/** The most that a pipe can be made to hold. */
const CAPACITY_CHUNKS = 16;

export interface Pipe {
  /** The end to give to a child. */
  input: number;
  /** Delivers what is still in the pipe, and closes it. It never waits for a writer. */
  finish(): void;
}

/** Real pipes. Those of `spawn` are sockets, with which `echo x > /dev/stderr` fails. */
export class Pipes {
  readonly #idle: string[] = [];

  constructor(private readonly folder: string) {}

  async open(deliver: (chunk: Buffer) => void): Promise<Pipe> {
    const idle = this.#idle.pop();
    const path = idle && existsSync(idle) ? idle : await this.#create();
    const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const input = openSync(path, constants.O_WRONLY);
    const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
    const callback = (bytes: number) => {
      deliver(buffer.subarray(0, bytes));
      return true;
    };
    const options = { fd, writable: false, onread: { buffer, callback } };
    const reader = new Socket(options).on("error", () => {}).resume();
    return {
      input,
      finish: () => {
        closeSync(input);
        // A pipe that a stray process still holds is not used again.
        if (!reader.destroyed && drain(fd, buffer, callback)) this.#idle.push(path);
        reader.destroy();
      },
    };
  }

  async #create(): Promise<string> {
    const path = join(this.folder, `pipe-${randomUUID()}`);
    await promisify(execFile)("mkfifo", ["-m", "600", path], { env: { PATH: SYSTEM_PATH } });
    return path;
  }
}

/** Returns whether it reached the end, which means that no writer is left. */
function drain(fd: number, buffer: Buffer, deliver: (bytes: number) => void): boolean {
  try {
    for (let chunk = 0; chunk <= CAPACITY_CHUNKS; chunk++) {
      const bytes = readSync(fd, buffer);
      if (bytes === 0) return true;
      deliver(bytes);
    }
  } catch {
    // Empty, and still open.
  }
  return false;
}
