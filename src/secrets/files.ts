import { readFileSync, statSync } from "node:fs";
import { basename, relative } from "node:path";
import { isInside } from "../base/paths.js";
import { isUnchanged, look, type Stamp, stampOf } from "../files/disk.js";
import { DEPENDENCY_FOLDERS, type Folder, type Listing } from "../files/folder.js";
import { isConfigFile, isSecretFile, isSensitiveFile } from "./names.js";
import { passwordsOfConfig, type Secret, secretsOfFile } from "./values.js";

/** Names of files that may hold settings. Asking the policy about every source file would slow the first result. */
const SETTINGS_FILE =
  /^\.|^[^.]*$|\.(env|json|ya?ml|toml|ini|conf|cfg|cnf|properties|tfvars|tfstate|txt|pem|key|ppk)(~|\.\w+)?$|secret|credential|passw|token|config|settings/i;

/** Until a command needs them all. A file tool learns of the file that it reads. */
const FIRST_FOLDERS = 20_000;
export const MOST_SECRET_BYTES = 256 * 1024;

/** In a tree that is not watched, how many times as long as the last search took must pass before the next. */
const REST = { whenWaitedFor: 20, usual: 500 };
const LONGEST_REST_MS = 5000;

const mayHoldSettings = (name: string): boolean => SETTINGS_FILE.test(name);

const isSkipped = (name: string): boolean => name === ".git" || DEPENDENCY_FOLDERS.has(name);

/** The files of one tree that may hold secrets. */
export class SecretFiles {
  /** It only grows, so a reader can go on where it left off. Some may be gone. */
  readonly paths: string[] = [];
  /** Changes when one of `paths` may have. */
  edition = 0;
  /** Whether `edition` follows every change at once. */
  isWatched = false;
  /** When the last search began, by `performance.now()`. */
  searchedAt = 0;
  readonly #known = new Set<string>();
  readonly #searched = new WeakSet<Listing>();
  #topListing: Listing | undefined;
  #searchMs = 0;
  #activity = -1;
  #mostFolders = FIRST_FOLDERS;
  #isPartial = false;

  constructor(
    private readonly top: Folder,
    private readonly takeChanges: () => string[] | undefined,
    private readonly retinueHome: string,
  ) {}

  /** `activity` changes when a command may have made a file. */
  update(activity: number, rest: keyof typeof REST = "usual"): void {
    const start = performance.now();
    const changes = this.takeChanges();
    const missedChanges = !changes && this.top.revision !== undefined;
    this.isWatched = changes !== undefined;
    if (changes) {
      for (const path of changes) this.#follow(path);
      this.searchedAt = start;
      return;
    }
    const topListing = this.top.list();
    const isFresh = start < this.searchedAt + Math.min(LONGEST_REST_MS, this.#searchMs * REST[rest]);
    if (isFresh && !missedChanges && activity === this.#activity && topListing === this.#topListing) return;
    this.#search(this.top);
    this.edition++;
    this.#topListing = topListing;
    this.#activity = activity;
    this.searchedAt = start;
    this.#searchMs = performance.now() - start;
  }

  /** From now on, however large the tree is. */
  searchWhole(): void {
    this.#mostFolders = Number.POSITIVE_INFINITY;
    if (this.#isPartial) this.#search(this.top);
    this.#isPartial = false;
  }

  #follow(path: string): void {
    if (this.#known.has(path)) this.edition++;
    const names = relative(this.top.path, path).split("/");
    if (names.some(isSkipped) || isInside(this.retinueHome, path) !== isInside(this.retinueHome, this.top.path)) return;
    const stats = look(path);
    if (!stats?.isDirectory()) return void (stats && mayHoldSettings(basename(path)) && this.#add(path));
    const folder = names.reduce<Folder | undefined>((parent, name) => parent?.child(name), this.top);
    if (folder) this.#search(folder);
    this.edition++;
  }

  #add(path: string): void {
    if (!this.#known.has(path)) this.paths.push(path);
    this.#known.add(path);
  }

  #search(start: Folder): void {
    const folders = [start];
    for (const folder of folders) {
      const listing = folder.list();
      // A Python environment, which may well be called `.env`.
      if (listing.files.includes("pyvenv.cfg")) continue;
      if (!this.#searched.has(listing)) {
        for (const name of listing.files.concat(listing.links).filter(mayHoldSettings)) this.#add(folder.prefix + name);
        this.#searched.add(listing);
      }
      for (const child of listing.folders) {
        if (isSkipped(child.name) || child.path === this.retinueHome) continue;
        if (folders.length < this.#mostFolders) folders.push(child);
        else this.#isPartial = true;
      }
    }
  }
}

/** Reads each file once for as long as it stays the same. */
export class SecretReader {
  readonly #contents = new Map<string, { stamp: Stamp | undefined; secrets: Secret[] }>();

  /** Of a file that agents may read, `isOpen`, only what is surely a secret counts. */
  secretsOf(path: string, isOpen: boolean): readonly Secret[] | undefined {
    try {
      const stats = statSync(path, { throwIfNoEntry: false });
      if (!stats?.isFile() || stats.size > MOST_SECRET_BYTES) return undefined;
      const isPlainConfig = isOpen && isConfigFile(path) && !isSensitiveFile(path) && !isSecretFile(path);
      const key = isPlainConfig ? `open:${path}` : path;
      const known = this.#contents.get(key);
      if (known && isUnchanged(known.stamp, stats)) return known.secrets;
      const secrets = (isPlainConfig ? passwordsOfConfig : secretsOfFile)(basename(path), readFileSync(path, "utf8"));
      this.#contents.set(key, { stamp: stampOf(stats), secrets });
      return secrets;
    } catch {
      return undefined;
    }
  }
}
