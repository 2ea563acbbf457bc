import { existsSync, readdirSync } from "node:fs";
import { systemCodeOf } from "../../base/errors.js";

const NOTHING: ReadonlySet<string> = new Set();

/** Finds files by listing each folder once, which costs less than asking for a hundred paths that are not there. */
export class Listing {
  /** `undefined` for a folder that is there and cannot be listed. */
  readonly #names = new Map<string, ReadonlySet<string> | undefined>();
  readonly #exists = new Map<string, boolean>();

  exists(path: string): boolean {
    if (!this.#exists.has(path)) this.#exists.set(path, existsSync(path));
    return this.#exists.get(path) === true;
  }

  names(folder: string): ReadonlySet<string> | undefined {
    if (!this.#names.has(folder)) this.#names.set(folder, namesIn(folder));
    return this.#names.get(folder);
  }

  has(folder: string, name: string): boolean {
    return this.names(folder)?.has(name) ?? this.exists(`${folder}/${name}`);
  }

  hasAny(folder: string, names: Iterable<string>): boolean {
    for (const name of names) if (this.has(folder, name)) return true;
    return false;
  }

  /** What exists at `path` below `folder`. A last part such as `*.json` may give several. */
  find(folder: string, path: string): string[] {
    const slash = path.indexOf("/");
    const first = slash < 0 ? path : path.slice(0, slash);
    const below = (name: string): string => `${folder === "/" ? "" : folder}/${name}`;
    if (first.startsWith("*"))
      return [...(this.names(folder) ?? [])]
        .filter((name) => name.endsWith(first.slice(1)))
        .sort()
        .map(below);
    if (!this.has(folder, first)) return [];
    return slash < 0 ? [below(first)] : this.find(below(first), path.slice(slash + 1));
  }
}

function namesIn(folder: string): ReadonlySet<string> | undefined {
  try {
    return new Set(readdirSync(folder));
  } catch (error) {
    return systemCodeOf(error) === "EACCES" ? undefined : NOTHING;
  }
}
