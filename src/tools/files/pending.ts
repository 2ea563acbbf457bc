import { shownPath } from "../../base/paths.js";
import { look } from "../../files/disk.js";
import { type Caller, ToolError } from "../tool.js";
import { openFile, refuseTooLarge } from "./open.js";
import type { Write } from "./save.js";
import { howMuchSeen, type Seen, versionOf } from "./versions.js";

export interface EditTarget {
  path: string;
  shown: string;
  /** Absent when there is no file yet. */
  bytes?: Buffer;
  /** What the agent knows of the file as it is now. */
  seen: Seen;
}

/** An agent's files as some changes would leave them. All paths are real, and nothing is written. */
export class PendingFiles {
  readonly written = new Map<string, Write & { seen: Seen }>();
  readonly removed = new Set<string>();

  constructor(private readonly caller: Caller) {}

  target(path: string): EditTarget & Pick<Write, "old" | "mode"> {
    const { caller } = this;
    const shown = shownPath(caller.scope.cwd, path);
    const written = this.written.get(path);
    if (written) return { ...written, shown };
    if (this.removed.has(path) || !look(path)) return { path, shown, seen: "whole" };
    const file = openFile(caller.scope, path);
    try {
      const { stats } = file;
      refuseTooLarge(stats.size, shown);
      const bytes = file.read(0, stats.size);
      const seen =
        bytes.length === 0 ? "whole" : howMuchSeen(caller, path, versionOf(caller, stats, bytes), bytes.length);
      return { path, shown, bytes, seen, old: { bytes, stats }, mode: stats.mode };
    } finally {
      file.close();
    }
  }

  write(target: ReturnType<PendingFiles["target"]>, bytes: Buffer): void {
    refuseTooLarge(bytes.length, target.shown);
    this.written.set(target.path, { ...target, bytes });
  }

  remove(path: string): void {
    const written = this.written.get(path);
    if (!written) openFile(this.caller.scope, path).close();
    if (!written || written.old) this.removed.add(path);
    this.written.delete(path);
  }

  move(from: string, path: string): void {
    if (this.written.has(path) || (!this.removed.has(path) && look(path)))
      throw new ToolError("exists", `${shownPath(this.caller.scope.cwd, path)} exists. Delete it first.`);
    const { bytes, mode } = this.target(from);
    this.remove(from);
    if (bytes) this.written.set(path, { path, bytes, mode, seen: "never" });
  }
}
