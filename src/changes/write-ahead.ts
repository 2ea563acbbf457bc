// What a process has begun to change, so that the next can finish the record if it is killed.
import { randomUUID } from "node:crypto";
import { closeSync, futimesSync, readFileSync, rmSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { lock, lockNew } from "../base/lock.js";
import { shownPath } from "../base/paths.js";
import { createFile } from "../base/private-file.js";
import { idsIn } from "../files/blobs.js";
import { look, TimeSlice } from "../files/disk.js";
import { applyEdits, captureAt, dropBlocked, type Edits } from "./apply.js";
import { appendLine, appendToLog, linesIn, type NamedChanges, type Redo, type Step, type Undo } from "./change-log.js";
import { CommandSteps, canWrite, type OpenCommand } from "./credit.js";
import type { FileIndex, KnownFolder, SeenChanges } from "./file-index.js";
import { namesIn, type Storage } from "./storage.js";
import type { VersionStore } from "./version-store.js";
import { foldersAround, isDraft, isFolder, sameVersion, type Version } from "./versions.js";

/** A file tool's write, whose outcome is not known yet, or a set of edits, whose outcome is. */
export interface OpenWrite {
  run: string;
  entry: Step | Undo | Redo;
  isPlanned: boolean;
}

type Line =
  | { folders: KnownFolder[] }
  | { versions: ([name: string] | [name: string, id: string, mode: number])[] }
  | { commands: OpenCommand[] }
  | { leftOut: string[] }
  | { write: OpenWrite | null };

const VERSIONS_A_LINE = 2000;
const PACKED_BYTES_A_VERSION = 100;
const HEARTBEAT_MS = 100;
/** A change that is later than the last heartbeat by more than this was made after the kill. */
const HEARTBEAT_SLACK_MS = 500;

export class WriteAheadLog {
  readonly #path: string;
  readonly #fd: number;
  readonly #unlock: () => void;
  readonly #heartbeats: { commands?: NodeJS.Timeout; write?: NodeJS.Timeout } = {};
  #isHalfway = false;
  #isClosing = false;

  constructor(
    storage: Storage,
    private readonly root: string,
  ) {
    const name = randomUUID();
    this.#unlock = lockNew(storage.locks, name);
    this.#path = join(storage.pending, name);
    this.#fd = createFile(this.#path, "a");
  }

  /** Makes a copy of an index. */
  async index(index: FileIndex): Promise<void> {
    const folders: KnownFolder[] = [];
    const slice = new TimeSlice();
    let count = 0;
    for (const folder of index.folders()) {
      folders.push(folder);
      count += folder.versions.length + (folder.packed?.lines.length ?? 0) / PACKED_BYTES_A_VERSION;
      if (count < VERSIONS_A_LINE) continue;
      this.#append({ folders: folders.splice(0) });
      count = 0;
      if (slice.isDue) await slice.pause();
    }
    this.#append({ folders });
  }

  /** Keeps the copy of the index current. */
  async versions(changes: SeenChanges): Promise<void> {
    const versions: Extract<Line, { versions: unknown }>["versions"] = [];
    const slice = new TimeSlice();
    for (const [path, { after }] of changes) {
      const name = shownPath(this.root, path);
      if (versions.push(after ? [name, after.id, after.mode] : [name]) < VERSIONS_A_LINE) continue;
      this.#append({ versions: versions.splice(0) });
      if (slice.isDue) await slice.pause();
    }
    if (versions.length > 0) this.#append({ versions });
  }

  /** Names folders that the copy of the index leaves out. */
  leftOut(leftOut: string[]): void {
    if (leftOut.length > 0) this.#append({ leftOut });
  }

  commands(commands: OpenCommand[]): void {
    clearInterval(this.#heartbeats.commands);
    this.#append({ commands });
    if (commands.length > 0) this.#heartbeats.commands = this.#startHeartbeat();
  }

  write(write: OpenWrite | null): void {
    this.#isHalfway = false;
    clearInterval(this.#heartbeats.write);
    this.#append({ write });
    if (write) this.#heartbeats.write = this.#startHeartbeat();
    this.#isHalfway = write?.isPlanned === true;
    if (this.#isClosing) this.close();
  }

  /** It outlasts a set of edits that is being made, since the process may exit before they are. */
  close(): void {
    clearInterval(this.#heartbeats.commands);
    this.#isClosing = true;
    if (this.#isHalfway) return;
    clearInterval(this.#heartbeats.write);
    closeSync(this.#fd);
    rmSync(this.#path, { force: true });
    this.#unlock();
  }

  /** The file's time tells the next process how long this one lived. */
  #startHeartbeat(): NodeJS.Timeout {
    return setInterval(() => futimesSync(this.#fd, new Date(), new Date()), HEARTBEAT_MS).unref();
  }

  #append(line: Line): void {
    appendLine(this.#fd, line);
  }
}

export interface Recovery {
  root: string;
  storage: Storage;
  store: VersionStore;
  /** An index that has yet to look at its tree. */
  newIndex(root: string, skipped: string): FileIndex;
}

const AFTER_KILL = "it was changed after the run was killed";

/** Puts on record what killed processes left open. */
export async function recover(recovery: Recovery): Promise<void> {
  const { storage } = recovery;
  for (const name of namesIn(storage.pending)) {
    const unlock = lock(storage.locks, name);
    if (typeof unlock !== "function") continue;
    const path = join(storage.pending, name);
    try {
      if (!look(path)) continue;
      const lines = linesIn<Line>(readFileSync(path, "utf8"));
      const diedAt = statSync(path).mtimeMs + HEARTBEAT_SLACK_MS;
      const { write } = lines.findLast((line) => "write" in line) ?? {};
      if (write) await finishWrite(write, diedAt, recovery);
      await finishCommands(lines, new Set(write?.entry.files.map(([name]) => name)), diedAt, recovery);
      rmSync(path);
    } finally {
      unlock();
    }
  }
}

const isLaterThan = (time: number, path: string): boolean => (look(path)?.ctimeMs ?? 0) > time;

async function finishWrite({ run, entry, isPlanned }: OpenWrite, diedAt: number, recovery: Recovery): Promise<void> {
  const { root, storage, store } = recovery;
  for (const folder of new Set(entry.files.map(([name]) => dirname(resolve(root, name))))) {
    const drafts = look(folder)?.isDirectory() ? namesIn(folder).filter(isDraft) : [];
    for (const name of drafts)
      if (!isLaterThan(diedAt, join(folder, name))) rmSync(join(folder, name), { force: true });
  }
  const left: Edits = new Map();
  const written: NamedChanges = [];
  for (const [name, { before, after }] of entry.files) {
    const path = resolve(root, name);
    const now = await captureAt(store, root, path);
    // One that is to change its kind may have been removed already.
    const isHalfway = !now && isFolder(before) !== isFolder(after);
    const isLeft = sameVersion(now, before) || isHalfway || (isFolder(now) && isFolder(after));
    if (isLeft && !sameVersion(now, after)) left.set(path, { before: now, after });
    if (!sameVersion(now, before) && !isLaterThan(diedAt, path)) written.push([name, { before, after: now }]);
  }
  if (isPlanned) {
    dropBlocked(root, left);
    await applyEdits(store, left);
  }
  appendToLog(storage, run, isPlanned ? entry : { ...entry, files: written });
}

function addFolders(byPath: Map<string, Version>, folders: Iterable<KnownFolder>): void {
  for (const { prefix, versions, packed } of folders) {
    for (const [name, id, mode] of versions) byPath.set(prefix + name, { id, mode });
    if (packed) for (const [name, id] of idsIn(packed.lines)) byPath.set(prefix + name, { id, mode: packed.mode });
  }
}

async function finishCommands(lines: Line[], skipped: Set<string>, diedAt: number, recovery: Recovery): Promise<void> {
  const { root, storage } = recovery;
  const { commands = [] } = lines.findLast((line) => "commands" in line) ?? {};
  if (commands.length === 0) return;
  const then = new Map<string, Version>();
  const unseen = new Set<string>();
  for (const line of lines) {
    if ("folders" in line) addFolders(then, line.folders);
    if ("leftOut" in line) for (const folder of line.leftOut) unseen.add(folder);
    for (const [name, id, mode] of "versions" in line ? line.versions : []) {
      unseen.delete(resolve(root, name));
      if (id === undefined || mode === undefined) then.delete(resolve(root, name));
      else then.set(resolve(root, name), { id, mode });
    }
  }
  const now = new Map<string, Version>();
  for (const tree of new Set(commands.flatMap(({ roots }) => roots))) {
    const index = recovery.newIndex(tree, commands[0]?.retinueHome ?? "");
    await index.update();
    addFolders(now, index.folders());
    for (const folder of index.leftOut) unseen.add(folder);
  }
  const steps = new CommandSteps();
  for (const path of new Set([...then.keys(), ...now.keys()])) {
    const [before, after, name] = [then.get(path), now.get(path), shownPath(root, path)];
    if (sameVersion(before, after) || skipped.has(name)) continue;
    if ([path, ...foldersAround(root, path)].some((folder) => unseen.has(folder))) continue;
    const able = commands.filter((command) => canWrite(command, path));
    // A deletion has no time of its own. Bringing the file back loses nothing.
    const doubt = after && !isFolder(after) && isLaterThan(diedAt, path) ? AFTER_KILL : undefined;
    steps.add(name, { before, after }, able, () => doubt);
  }
  for (const [run, step] of steps) appendToLog(storage, run, step);
}
