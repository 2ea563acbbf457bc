import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { basename, dirname } from "node:path";
import { systemCodeOf } from "../../base/errors.js";
import { ToolError } from "../tool.js";
import { Pinned } from "./pinned.js";

/** Makes each missing folder through its open parent, so that no link can lead the write elsewhere. */
function openFolder(path: string): Pinned {
  try {
    return new Pinned(path);
  } catch (error) {
    if (systemCodeOf(error) !== "ENOENT") throw error;
  }
  const parent = openFolder(dirname(path));
  try {
    fs.mkdirSync(`${parent.handle}/${basename(path)}`, { recursive: true });
  } finally {
    parent.close();
  }
  return new Pinned(path);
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

/** Puts `bytes` at a real path in one step: a reader, or a crash, meets the old file or the new one. */
export function save(path: string, bytes: Buffer, old?: fs.Stats, newMode = 0o666): fs.Stats {
  const folder = openFolder(dirname(path));
  const [target, draft] = [`${folder.handle}/${basename(path)}`, `${folder.handle}/.retinue-${randomUUID()}.tmp`];
  let fd: number | undefined;
  try {
    // A rename would replace a write-protected file too.
    if (old) fs.accessSync(target, fs.constants.W_OK);
    fd = fs.openSync(draft, "wx", old ? 0o600 : newMode);
    fs.writeFileSync(fd, bytes);
    if (old) {
      copyOwnerAndMode(fd, old, path);
      fs.fsyncSync(fd);
    }
    fs.renameSync(draft, target);
    return fs.fstatSync(fd);
  } catch (error) {
    if (fd !== undefined) fs.rmSync(draft, { force: true });
    throw error;
  } finally {
    if (fd !== undefined) fs.closeSync(fd);
    folder.close();
  }
}
