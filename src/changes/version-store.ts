import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { systemCodeOf } from "../base/errors.js";
import { readBlobs } from "../files/blobs.js";
import { SLICE_BYTES } from "../files/disk.js";
import { type Git, gitDirsOf } from "../files/git.js";

const MOST_BYTES = 4 * 2 ** 30;

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return systemCodeOf(error) !== "ESRCH";
  }
}

/** Copies of the versions that git does not hold, in a private folder outside the repository. */
export class VersionStore {
  readonly #ids = new Set<string>();
  #folder: string | undefined;
  #bytes = 0;

  constructor(
    private readonly git: Git,
    private readonly root: string,
    private readonly parent: string,
  ) {}

  async keep(id: string, bytes: Buffer): Promise<void> {
    if (this.#ids.has(id) || this.#bytes + bytes.length > MOST_BYTES) return;
    try {
      this.#folder ??= this.#create();
      const write = bytes.length > SLICE_BYTES ? writeFile : writeFileSync;
      await write(join(this.#folder, id), bytes, { mode: 0o600 });
      this.#ids.add(id);
      this.#bytes += bytes.length;
    } catch {
      // A full disk does not stop the work: undo reports the file as kept.
    }
  }

  /** The content of those of `ids` that were saved, here or in git. */
  async read(ids: string[]): Promise<Map<string, Buffer>> {
    const others = gitDirsOf(this.root) ? ids.filter((id) => !this.#ids.has(id) && /^[\da-f]+$/.test(id)) : [];
    const contents = await readBlobs(this.git, this.root, others);
    for (const id of ids) if (this.#folder && this.#ids.has(id)) contents.set(id, readFileSync(join(this.#folder, id)));
    return contents;
  }

  close(): void {
    if (this.#folder) rmSync(this.#folder, { recursive: true, force: true });
  }

  #create(): string {
    mkdirSync(this.parent, { recursive: true, mode: 0o700 });
    // A process that was killed could not remove its own.
    for (const name of readdirSync(this.parent)) {
      if (!isAlive(Number.parseInt(name, 10))) rmSync(join(this.parent, name), { recursive: true, force: true });
    }
    return mkdtempSync(join(this.parent, `${process.pid}-`));
  }
}
