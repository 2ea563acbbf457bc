import { randomUUID } from "node:crypto";
import {
  chmodSync,
  constants,
  createReadStream,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from "node:fs";
import { copyFile, rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type Attributes, hasDefaultAcl, ownAttributesOf, restoreAttributes } from "../files/attributes.js";
import { readBlobs } from "../files/blobs.js";
import { look, onDisk, SLICE_BYTES } from "../files/disk.js";
import { type Git, gitDirsOf } from "../files/git.js";
import { MOST_STORED_BYTES, type Storage } from "./storage.js";
import {
  blobHash,
  bytesAt,
  type Content,
  draftFor,
  finishDraft,
  folderVersion,
  idOf,
  isFileOrLink,
  isFolder,
  isLink,
  isUnsaved,
  PLAIN_FOLDER,
  put,
  replace,
  unsavedVersion,
  type Version,
} from "./versions.js";

/** A larger file is not saved. */
export const MOST_FILE_BYTES = 256 * 2 ** 20;

const BLOBS_AT_ONCE = 2000;

type FileStats = Pick<Stats, "mode" | "size" | "mtimeMs">;

async function idOfFile(path: string | Buffer): Promise<string> {
  const hash = blobHash(statSync(path).size);
  for await (const chunk of createReadStream(path, { highWaterMark: SLICE_BYTES })) hash.update(chunk);
  return hash.digest("hex");
}

/** The version of a file or a link, which is read and not saved. */
export async function readVersion(path: string, { mode, size }: Pick<Stats, "mode" | "size">): Promise<Version> {
  return { id: size > SLICE_BYTES ? await idOfFile(onDisk(path)) : idOf(bytesAt(path, mode)), mode };
}

/** Content by its id, in a private folder outside the repository. What git holds is taken from there when needed. */
export class VersionStore {
  #isMade = false;
  #uncounted = 0;
  #counted = 0;

  constructor(
    private readonly git: Git,
    private readonly root: string,
    private readonly storage: Storage,
  ) {}

  has(id: string): boolean {
    return existsSync(this.#pathOf(id));
  }

  /** Returns the id. Throws if the disk is full. */
  keep(bytes: Buffer): string {
    const id = idOf(bytes);
    if (this.has(id)) return id;
    const draft = this.#draft();
    try {
      writeFileSync(draft, bytes, { mode: 0o600 });
      this.#admit(draft, id, bytes.length);
    } catch (error) {
      rmSync(draft, { force: true });
      throw error;
    }
    return id;
  }

  keepContent(content: Content | undefined): Version | undefined {
    return content && { id: this.keep(content.bytes), mode: content.mode };
  }

  /** Saves a file or a link, unless it is too large. Throws if it cannot be read, or the disk is full. */
  async save(path: string, stats: FileStats): Promise<Version> {
    const version = await this.#saveContent(path, stats);
    if (!isLink(stats.mode) && !isUnsaved(version)) this.#saveAttributes(path, version);
    return version;
  }

  #saveAttributes(path: string, version: Version): void {
    const file = this.#attributesFile(path, version);
    try {
      const json = JSON.stringify(ownAttributesOf(path));
      // That it has none is worth knowing where a new file would get an ACL.
      if (json === "{}" && !hasDefaultAcl(dirname(path))) {
        if (look(file)) rmSync(file);
        return;
      }
      replace(file, (draft) => writeFileSync(draft, json, { mode: 0o600 }));
      this.#uncounted += json.length;
    } catch {
      // The content is saved all the same.
    }
  }

  #savedAttributes(path: string, version: Version): Attributes | undefined {
    const file = this.#attributesFile(path, version);
    try {
      return look(file) && JSON.parse(readFileSync(file, "utf8"));
    } catch {
      // A power cut can leave it empty.
      return undefined;
    }
  }

  async #saveContent(path: string, stats: FileStats): Promise<Version> {
    const { mode, size } = stats;
    if (size <= SLICE_BYTES) return { id: this.keep(bytesAt(path, mode)), mode };
    if (size > MOST_FILE_BYTES || this.#counted + this.#uncounted + size > MOST_STORED_BYTES) {
      return unsavedVersion(stats);
    }
    const draft = this.#draft();
    try {
      // The copy is what is hashed, since the file may be changing.
      await copyFile(onDisk(path), draft, constants.COPYFILE_FICLONE);
      chmodSync(draft, 0o600);
      const id = await idOfFile(draft);
      if (!this.has(id)) this.#admit(draft, id, size);
      return { id, mode };
    } finally {
      rmSync(draft, { force: true });
    }
  }

  saveFolder(path: string, mode: number): Version {
    try {
      const attributes = Object.entries(ownAttributesOf(path)).sort();
      return attributes.length > 0
        ? { id: this.keep(Buffer.from(JSON.stringify(attributes))), mode }
        : folderVersion(mode);
    } catch {
      return { ...folderVersion(mode), keepsAttributes: true };
    }
  }

  /** Gives a folder its attributes. Returns the mode to set. */
  restoreFolder(path: string, { id, mode, keepsAttributes }: Version): number {
    try {
      const attributes = id === PLAIN_FOLDER ? [] : JSON.parse(readFileSync(this.#pathOf(id), "utf8"));
      return keepsAttributes ? mode : restoreAttributes(path, Object.fromEntries(attributes), mode);
    } catch {
      // What it held comes back all the same.
      return mode;
    }
  }

  /** Saves whatever is at a path now. */
  async capture(path: string): Promise<Version | undefined> {
    const stats = look(path);
    if (stats?.isDirectory()) return this.saveFolder(path, stats.mode);
    return isFileOrLink(stats) ? this.save(path, stats) : undefined;
  }

  /** Copies those of `ids` that only git holds. Git may drop a version that no commit has. */
  async fetch(ids: Iterable<string>): Promise<void> {
    const missing = [...new Set(ids)].filter((id) => /^[\da-f]{40}$/.test(id) && !this.has(id));
    for (let at = 0; at < missing.length && gitDirsOf(this.root); at += BLOBS_AT_ONCE) {
      const blobs = await readBlobs(this.git, this.root, missing.slice(at, at + BLOBS_AT_ONCE));
      for (const bytes of blobs.values()) this.keep(bytes);
    }
  }

  /** Nothing, if it is a folder, has not been saved or fetched, or is larger than `mostBytes`. */
  contentOf({ id, mode }: Version, mostBytes = Number.POSITIVE_INFINITY): Content | undefined {
    const stats = isFolder({ mode }) ? undefined : look(this.#pathOf(id));
    return stats && stats.size <= mostBytes ? { bytes: readFileSync(this.#pathOf(id)), mode } : undefined;
  }

  async restore(path: string, version: Version): Promise<void> {
    const saved = this.#pathOf(version.id);
    if (isLink(version.mode)) put(path, { bytes: readFileSync(saved), mode: version.mode });
    else {
      const draft = draftFor(path);
      try {
        await copyFile(saved, draft, constants.COPYFILE_FICLONE);
        finishDraft(path, draft, version.mode, this.#savedAttributes(path, version));
        await rename(draft, onDisk(path));
      } catch (error) {
        rmSync(draft, { force: true });
        throw error;
      }
    }
  }

  /** Holds the store to its size. */
  tidy(): void {
    if (this.#uncounted > 0) this.#counted = this.storage.count(this.#uncounted);
    this.#uncounted = 0;
  }

  #pathOf(id: string): string {
    return join(this.storage.objects, id);
  }

  /** The extended attributes that a path had with this content. `Storage` keeps them as long as the content. */
  #attributesFile(path: string, { id }: Version): string {
    return this.#pathOf(`${id}.${idOf(Buffer.from(path))}`);
  }

  #draft(): string {
    if (!this.#isMade) mkdirSync(this.storage.objects, { recursive: true, mode: 0o700 });
    this.#isMade = true;
    return this.#pathOf(randomUUID());
  }

  #admit(draft: string, id: string, size: number): void {
    renameSync(draft, this.#pathOf(id));
    this.#uncounted += size;
  }
}
