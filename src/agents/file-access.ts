import { closeSync, constants, type Dirent, openSync, readdirSync, readSync, realpathSync, statSync } from "node:fs";
import { dirname, resolve, sep } from "node:path";
import { decodeText, NAME_THE_ENCODING, UTF8 } from "../base/encoding.js";
import { messageOf, systemCodeOf } from "../base/errors.js";
import { isInside, withHome } from "../base/paths.js";
import { lineAt, SyntaxFault } from "../config/files.js";
import type { Location } from "../config/imports/location.js";
import type { Config, Environment, Trust } from "../config/settings.js";
import { Encodings } from "../files/encodings.js";
import { policyOf } from "../policy/policy.js";
import type { Layer, Place, Policy } from "../policy/rules.js";
import { type AgentNotice, type Field, type Level, lineOf, type SourceFile } from "./source.js";

const MAX_FILE_BYTES = 1024 * 1024;
const MAX_ENTRIES = 50_000;
const MAX_DEPTH = 12;
const AGENT_FILE = /\.(md|markdown|toml|jsonc?|ya?ml)$/i;

type FileOrigin = Pick<SourceFile, "path" | "origin">;

export interface FoundFile {
  path: string;
  real: string;
}

const SYSTEM_FAULTS = new Map([
  ["ENOENT", "it does not exist, or is a link to nothing"],
  ["EACCES", "you have no permission to read it"],
  ["EISDIR", "it is a folder"],
  ["ENOTDIR", "it is not a folder"],
  ["ELOOP", "it is a link that leads back to itself"],
  ["ESPIPE", "it is not a regular file"],
]);

export const faultOf = (error: unknown): string => SYSTEM_FAULTS.get(systemCodeOf(error) ?? "") ?? messageOf(error);

/** One load's way to the disk. It keeps an untrusted project within itself, and collects the notices. */
export class FileAccess {
  readonly notices: AgentNotice[] = [];
  readonly policy: Policy;
  readonly encodings: Encodings;
  /** Real paths, so that what two links lead to is read once. */
  private readonly visited = new Set<string>();
  private readonly buffer = Buffer.allocUnsafe(MAX_FILE_BYTES + 1);

  constructor(
    readonly place: Place,
    readonly env: Environment,
    private readonly trust: Trust,
    { layers = [], encoding }: { layers?: readonly Layer[] } & Pick<Config, "encoding">,
  ) {
    this.encodings = new Encodings(place.root, { encoding });
    this.policy = policyOf(layers, place);
  }

  report(field: Field, message: string, level: Level = { fault: true }): void {
    this.notices.push({ path: field.file.path, line: lineOf(field), message, ...level });
  }

  /** Whether a file may do something that widens. `what` names it for the user. */
  mayWiden({ path, origin }: FileOrigin, what: string, value: unknown, line?: number): boolean {
    if (origin === "user" || this.trust.accepts(path, { [what]: value })) return true;
    const message = `Ignored until you run \`retinue trust\`: ${what}.`;
    this.notices.push({ path, line, message });
    return false;
  }

  /** Whether `holder` may bring in what lies at the real path `target`. */
  mayReach(holder: FileOrigin, target: string, what: string, line?: number): boolean {
    const { root } = this.place;
    const open =
      holder.origin === "user" || (isInside(root, target) && this.policy.decide("read", target).action === "allow");
    const why = isInside(root, target) ? "may hold secrets" : "is outside the project";
    return open || this.mayWiden(holder, `${what}, as ${target} ${why}`, target, line);
  }

  /** Whether this is the first time that a file or folder is come across. */
  firstVisit(real: string): boolean {
    const isNew = !this.visited.has(real);
    this.visited.add(real);
    return isNew;
  }

  /** Whether hooks that a file holds may run. Those of another tool's personal files are accepted once. */
  mayRunHooks(file: SourceFile, what: string, hooks: unknown, line: number): boolean {
    const { path, origin, location } = file;
    if (origin === "project" && !location?.plugin) return this.mayWiden(file, what, hooks, line);
    if (location?.tool === "retinue" || (!location?.plugin && this.trust.accepts(path, { [what]: hooks }, true)))
      return true;
    const why = location?.plugin ? "A plugin's agent cannot run hooks" : "Not run until `retinue trust --personal`";
    this.notices.push({ path, line, message: `${why}: ${what}. A call that one of them guards asks.` });
    return false;
  }

  /** They last until the next read. */
  bytesAt(real: string): Buffer {
    // One read into one buffer spares a stat and an allocation for each file. A pipe must not block it.
    const descriptor = openSync(real, constants.O_RDONLY | constants.O_NONBLOCK);
    let size: number;
    try {
      size = readSync(descriptor, this.buffer, 0, this.buffer.length, 0);
    } finally {
      closeSync(descriptor);
    }
    if (size > MAX_FILE_BYTES) throw new SyntaxFault("it is larger than 1 MB");
    return this.buffer.subarray(0, size);
  }

  read({ path, real }: FoundFile, origin: SourceFile["origin"], location?: Location): SourceFile {
    // TOML and JSON are UTF-8 whatever the project's sources are.
    const encoding = /\.(toml|jsonc?)$/i.test(path) ? undefined : this.encodings.of(real);
    const text = decodeText(this.bytesAt(real), encoding, { fatal: false });
    if (text.includes("\0")) throw new SyntaxFault("it is not UTF-8 text; save it as UTF-8");
    const damage = text.indexOf("\ufffd");
    if (damage >= 0) {
      const message = `Some characters are not valid ${(encoding ?? UTF8).toUpperCase()}, and were replaced. ${NAME_THE_ENCODING}`;
      this.notices.push({ path, line: lineAt(text, damage), message, fault: true });
    }
    return { path, origin, location, text: text.includes("\r") ? text.replace(/\r\n?/g, "\n") : text };
  }

  /** A path as `holder` writes it, made absolute. */
  pathFrom(holder: FileOrigin, written: string): string {
    const path = written.trim().replaceAll("\\", "/");
    return resolve(dirname(holder.path), withHome(path, this.place.home));
  }

  /** Reads a file that `holder` points at, if it may. */
  readFor(holder: FileOrigin, path: string, what: string, line: number): SourceFile | undefined {
    const real = realpathSync.native(path);
    return this.mayReach(holder, real, what, line) ? this.read({ path, real }, holder.origin) : undefined;
  }

  /** Where `path` really is, unless it is a link that may not be followed. */
  follow(path: string, origin: SourceFile["origin"]): FoundFile | undefined {
    const real = realpathSync.native(path);
    return real === path || this.mayReach({ path, origin }, real, "this link") ? { path, real } : undefined;
  }

  /** The files of a location: shallower ones first, then by name, whatever order the file system has. */
  filesIn({ path, origin }: Location, wanted = AGENT_FILE): FoundFile[] {
    const files: FoundFile[] = [];
    const folders: (FoundFile & { depth: number })[] = [];
    const add = (found: FoundFile | undefined, isFolder: boolean, depth: number) => {
      if (found && isFolder && this.firstVisit(found.real)) folders.push({ ...found, depth });
      else if (found && !isFolder) files.push(found);
    };
    const visit = (entry: Dirent, { path, real, depth }: (typeof folders)[number]) => {
      const below = path + sep + entry.name;
      const found = { path: below, real: real === path ? below : real + sep + entry.name };
      const isLink = entry.isSymbolicLink();
      const isFolder = (isLink ? statSync(found.path) : entry).isDirectory();
      if (!isFolder && !wanted.test(entry.name)) return;
      add(isLink ? this.follow(found.path, origin) : found, isFolder, depth + 1);
    };

    this.attempt(path, () => add(this.follow(path, origin), !wanted.test(path), 0));
    let entriesLeft = MAX_ENTRIES;
    for (const folder of folders) {
      this.attempt(folder.path, () => {
        const entries = readdirSync(folder.real, { withFileTypes: true });
        entriesLeft -= entries.length;
        if (entriesLeft < 0) throw new SyntaxFault(`such a folder may hold ${MAX_ENTRIES} files in all`);
        if (folder.depth > MAX_DEPTH) throw new SyntaxFault(`it is more than ${MAX_DEPTH} folders deep`);
        for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
          if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
          this.attempt(folder.path + sep + entry.name, () => visit(entry, folder));
        }
      });
      if (entriesLeft < 0) break;
    }
    return files;
  }

  /** A file that fails costs one warning. */
  refuse(path: string, error: unknown): void {
    const line = error instanceof SyntaxFault ? (error.line ?? 1) : undefined;
    this.notices.push({ path, line, message: `Not loaded: ${faultOf(error)}.`, fault: true, unloaded: true });
  }

  private attempt(path: string, work: () => void): void {
    try {
      work();
    } catch (error) {
      this.refuse(path, error);
    }
  }
}
