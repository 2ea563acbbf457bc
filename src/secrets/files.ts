import { readFileSync, statSync } from "node:fs";
import { basename } from "node:path";
import { isUnchanged, type Stamp, stampOf } from "../files/disk.js";
import { DEPENDENCY_FOLDERS, type Folder, type Listing } from "../files/folder.js";
import type { Scope } from "../policy/scope.js";
import { HARMLESS_NAMES, SECRET_NAMES } from "../policy/secrets.js";
import { type Secret, secretsOfFile } from "./values.js";

const anyOf = (names: readonly string[]): string => names.join("|").replaceAll(".", "\\.").replaceAll("*", ".*");
const SECRET_FILE = new RegExp(`^(?!(?:${anyOf(HARMLESS_NAMES)})$)(?:${anyOf(SECRET_NAMES)})$`, "i");

/** Whether the defaults keep a file of this name from agents. */
export const isSecretFile = (path: string): boolean => SECRET_FILE.test(basename(path));

/** Names of files that may hold settings. Asking the policy about every source file would slow the first result. */
const SETTINGS_FILE =
  /^\.|^[^.]*$|\.(env|json|ya?ml|toml|ini|conf|cfg|properties|tfvars|txt)$|secret|credential|passw|token|config|settings/i;

const MOST_FOLDERS = 20_000;
export const MOST_SECRET_BYTES = 256 * 1024;

/** How many times as long as the last search took must pass before the next. */
const REST = 20;

/** The files of one tree that may hold secrets. */
export class SecretFiles {
  readonly #top: Folder;
  readonly #skipped: string;
  readonly #byListing = new WeakMap<Listing, string[]>();
  readonly #contents = new Map<string, { stamp: Stamp | undefined; secrets: Secret[] }>();
  #candidates: string[] = [];
  #topListing: Listing | undefined;
  #freshUntil = 0;
  #activity = -1;
  /** When the last search began, by `performance.now()`. */
  searchedAt = 0;

  constructor(top: Folder, retinueHome: string) {
    this.#top = top;
    this.#skipped = retinueHome;
  }

  /** The same array for as long as the same files are found. `activity` changes when a command may have made one. */
  candidates(activity: number): readonly string[] {
    const start = performance.now();
    const topListing = this.#top.list();
    if (start < this.#freshUntil && activity === this.#activity && topListing === this.#topListing) {
      return this.#candidates;
    }
    const found = this.#search();
    const old = this.#candidates;
    if (found.length !== old.length || found.some((path, index) => path !== old[index])) this.#candidates = found;
    this.#topListing = topListing;
    this.#activity = activity;
    this.searchedAt = start;
    this.#freshUntil = start + Math.min(5000, (performance.now() - start) * REST);
    return this.#candidates;
  }

  /** The same array for as long as the file stays the same. */
  secretsOf(path: string): readonly Secret[] | undefined {
    try {
      const stats = statSync(path);
      const known = this.#contents.get(path);
      if (known && isUnchanged(known.stamp, stats)) return known.secrets;
      if (!stats.isFile() || stats.size > MOST_SECRET_BYTES) return undefined;
      const secrets = secretsOfFile(basename(path), readFileSync(path, "utf8"));
      this.#contents.set(path, { stamp: stampOf(stats), secrets });
      return secrets;
    } catch {
      return undefined;
    }
  }

  #search(): string[] {
    const found: string[] = [];
    const folders = [this.#top];
    for (const folder of folders) {
      const listing = folder.list();
      // A Python environment, which may well be called `.env`.
      if (listing.files.includes("pyvenv.cfg")) continue;
      let paths = this.#byListing.get(listing);
      if (!paths) {
        const names = [...listing.files, ...listing.links];
        paths = names
          .filter((name) => SETTINGS_FILE.test(name) || SECRET_FILE.test(name))
          .map((name) => folder.prefix + name);
        this.#byListing.set(listing, paths);
      }
      for (const path of paths) found.push(path);
      for (const child of listing.folders) {
        const isSkipped = child.name === ".git" || DEPENDENCY_FOLDERS.has(child.name) || child.path === this.#skipped;
        if (!isSkipped && folders.length < MOST_FOLDERS) folders.push(child);
      }
    }
    return found;
  }
}

/** Whether a file is kept from an agent as a secret, and not just by a rule for all files, such as its `reads`. */
export function isKeptFrom({ policy }: Scope, path: string): boolean {
  const { action, rule } = policy.decide("read", path);
  return action !== "allow" && (isSecretFile(path) || /[^*/]/.test(rule?.pattern ?? ""));
}
