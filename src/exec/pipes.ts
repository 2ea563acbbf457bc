import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { closeSync, constants, existsSync, openSync, readSync, rmSync, writeFileSync, writeSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { SYSTEM_PATH } from "./environment.js";

const CHUNK_BYTES = 65_536;
/** The most that a pipe can be made to hold. */
const CAPACITY_CHUNKS = 16;
/** Making them costs a process, however many they are. */
const MADE_AT_ONCE = 24;

/** All pipes are read into it, so whoever is given a chunk copies what it keeps. */
const buffer = Buffer.allocUnsafe(CHUNK_BYTES);

/** A child's end of a pipe: to inherit, or to open by name. */
export interface PipeEnd {
  fd: number;
  path: string;
  /** It is an ordinary file in a pipe's place. */
  isFile?: boolean;
}

export interface OutputPipe extends PipeEnd {
  /** Reads nothing for a while, which holds the writer back. */
  pause(ms: number): void;
  /** Delivers what is still in the pipe, and closes it. It never waits for a writer. */
  finish(): void;
}

export interface InputPipe extends PipeEnd {
  /** Keeps the input open, until it is destroyed. */
  writer(): Socket;
  /** Writes all of the input, and ends it. */
  send(text: string): void;
  /** One that a process may still read is not used again. */
  finish(mayBeRead?: boolean): void;
}

type Deliver = (chunk: Buffer) => void;

/** Real pipes. Those of `spawn` are sockets, with which `echo x > /dev/stderr` fails. */
export class Pipes {
  readonly #idle: string[] = [];
  #making: Promise<void> | undefined;

  constructor(private readonly folder: string) {}

  async output(deliver: Deliver): Promise<OutputPipe> {
    const { path, reader, finish } = await this.listen(deliver);
    const fd = openSync(path, constants.O_WRONLY);
    return {
      fd,
      path,
      pause(ms) {
        reader.pause();
        setTimeout(() => reader.resume(), ms).unref();
      },
      finish() {
        closeSync(fd);
        finish();
      },
    };
  }

  /** A pipe that has no writer yet. On Linux, `reader` closes once one has come and gone. */
  async listen(deliver: Deliver): Promise<{ path: string; reader: Socket; finish(): void }> {
    const path = await this.#take();
    const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const callback = (bytes: number) => {
      deliver(buffer.subarray(0, bytes));
      return true;
    };
    const options = { fd, writable: false, onread: { buffer, callback } };
    const reader = new Socket(options).on("error", () => {}).resume();
    const finish = () => {
      // A pipe that a stray process still holds is not used again.
      if (reader.destroyed ? reader.readableEnded : drain(fd, callback)) this.#idle.push(path);
      reader.destroy();
    };
    return { path, reader, finish };
  }

  async input(): Promise<InputPipe> {
    const path = await this.#take();
    const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    let socket: Socket | undefined;
    const openToWrite = () => openSync(path, constants.O_WRONLY | constants.O_NONBLOCK);
    const writer = () => (socket ??= new Socket({ fd: openToWrite(), readable: false }).on("error", () => {}));
    const send = (text: string) => {
      // Most fit in the pipe, and a stream would cost more than the write.
      const [bytes, end] = [Buffer.from(text), openToWrite()];
      const written = writeSync(end, bytes);
      if (written < bytes.length) writer().write(bytes.subarray(written), () => socket?.destroy());
      closeSync(end);
    };
    const finish = (mayBeRead = false) => {
      socket?.destroy();
      if (!mayBeRead && drain(fd, () => {})) this.#idle.push(path);
      closeSync(fd);
    };
    return { fd, path, writer, send, finish };
  }

  /** An input that is whole already. With a named pipe that has no writer left, opening /dev/stdin would wait for ever. */
  holding(text: string): PipeEnd & { finish(): void } {
    const path = join(this.folder, `input-${randomUUID()}`);
    writeFileSync(path, text, { mode: 0o400 });
    const fd = openSync(path, constants.O_RDONLY);
    const finish = () => {
      closeSync(fd);
      rmSync(path, { force: true });
    };
    return { fd, path, isFile: true, finish };
  }

  /** Resolves once there may be one to take. */
  stock(): Promise<void> {
    if (this.#idle.length > 0) return Promise.resolve();
    this.#making ??= this.#make().finally(() => {
      this.#making = undefined;
    });
    return this.#making;
  }

  async #take(): Promise<string> {
    for (;;) {
      const path = this.#idle.pop();
      if (!path) await this.stock();
      else if (existsSync(path)) return path;
    }
  }

  async #make(): Promise<void> {
    const paths = Array.from({ length: MADE_AT_ONCE }, () => join(this.folder, `pipe-${randomUUID()}`));
    await promisify(execFile)("mkfifo", ["-m", "600", ...paths], { env: { PATH: SYSTEM_PATH } });
    this.#idle.push(...paths);
  }
}

/** Returns whether it reached the end, which means that no writer is left. */
function drain(fd: number, deliver: (bytes: number) => void): boolean {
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
