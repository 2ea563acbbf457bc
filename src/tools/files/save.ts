import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { basename, dirname } from "node:path";
import { messageOf, systemCodeOf } from "../../base/errors.js";
import { copyAttributes } from "../../files/attributes.js";
import { ToolError } from "../tool.js";
import { Pinned } from "./pinned.js";

export interface Write {
  /** A real path. */
  path: string;
  bytes: Buffer;
  /** The file that it replaces. */
  old?: { bytes: Buffer; stats: fs.Stats };
  /** For a new file. */
  mode?: number;
}

function copyOwnerAndMode(fd: number, old: fs.Stats, path: string): void {
  const { uid, gid } = fs.fstatSync(fd);
  try {
    if (uid !== old.uid || gid !== old.gid) fs.fchownSync(fd, old.uid, old.gid);
  } catch {
    throw new ToolError(
      "file_error",
      `${path} has another owner or group, which replacing it would lose. Use a command.`,
    );
  }
  // After the owner, since changing that clears the set-id bits.
  fs.fchmodSync(fd, old.mode & 0o7777);
}

/** Changes files so that each meets a reader, or a crash, old or new, and so that a failure leaves all as they were. */
export class Saver {
  /** The path that it is at work on, or failed at. */
  path = "";
  readonly #folders = new Map<string, Pinned>();
  readonly #undo: (() => void)[] = [];

  /** What can fail for lack of room or rights is done for every file before any is replaced. */
  save(writes: readonly Write[], removals: readonly string[] = []): Map<string, fs.Stats> {
    try {
      const removed = removals.map((path) => this.#setAside(path));
      const drafts = writes.map((write) => this.#draft(write));
      for (const { replace } of drafts) replace();
      for (const path of removed) fs.rmSync(path);
      return new Map(drafts.map(({ path, stats }) => [path, stats]));
    } catch (error) {
      this.#takeBack(error);
      throw error;
    } finally {
      for (const folder of this.#folders.values()) folder.close();
    }
  }

  #takeBack(cause: unknown): void {
    const failures = this.#undo.toReversed().flatMap((undo) => {
      try {
        undo();
        return [];
      } catch (error) {
        return messageOf(error);
      }
    });
    if (failures[0])
      throw new ToolError("half_written", `${messageOf(cause)}. Not all could be put back (${failures[0]}).`);
  }

  /** Makes each missing folder through its open parent, so that no link can lead the write elsewhere. */
  #folder(path: string): Pinned {
    let folder = this.#folders.get(path);
    try {
      folder ??= new Pinned(path);
    } catch (error) {
      if (systemCodeOf(error) !== "ENOENT") throw error;
      const made = `${this.#folder(dirname(path)).handle}/${basename(path)}`;
      fs.mkdirSync(made, { recursive: true });
      this.#undo.push(() => fs.readdirSync(made).length === 0 && fs.rmdirSync(made));
      folder = new Pinned(path);
    }
    this.#folders.set(path, folder);
    return folder;
  }

  #namesFor(path: string): { target: string; spare: string } {
    this.path = path;
    const { handle } = this.#folder(dirname(path));
    return { target: `${handle}/${basename(path)}`, spare: `${handle}/.retinue-${randomUUID()}.tmp` };
  }

  #setAside(path: string): string {
    const { target, spare } = this.#namesFor(path);
    fs.renameSync(target, spare);
    this.#undo.push(() => fs.renameSync(spare, target));
    return spare;
  }

  #draft({ path, bytes, old, mode = 0o666 }: Write): { path: string; stats: fs.Stats; replace(): void } {
    const { target, spare } = this.#namesFor(path);
    // A rename would replace a write-protected file too.
    if (old) fs.accessSync(target, fs.constants.W_OK);
    const replace = () => {
      this.path = path;
      fs.renameSync(spare, target);
      this.#undo.push(() => (old ? new Saver().save([{ path, bytes: old.bytes, old }]) : fs.rmSync(target)));
    };
    const fd = fs.openSync(spare, "wx", old ? 0o600 : mode);
    this.#undo.push(() => fs.rmSync(spare, { force: true }));
    try {
      fs.writeFileSync(fd, bytes);
      if (old) {
        copyAttributes(target, spare);
        copyOwnerAndMode(fd, old.stats, path);
        fs.fsyncSync(fd);
      }
      return { path, stats: fs.fstatSync(fd), replace };
    } finally {
      fs.closeSync(fd);
    }
  }
}
