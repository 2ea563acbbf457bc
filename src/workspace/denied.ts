import { realpathSync } from "node:fs";
import { Refused } from "../base/errors.js";
import { isInside } from "../base/paths.js";
import { look, TimeSlice } from "../files/disk.js";
import { type Folder, type Listing, LOCKED, type Trees } from "../files/folder.js";
import { overlap } from "../files/locks.js";
import { ByRules, type Scope } from "../policy/scope.js";

export interface DeniedPaths {
  unreadable: string[];
  unwritable: string[];
  /** Folders in which no new file may be made, though they hold something that may be written. */
  sealed: string[];
  /** The entries of sealed folders that may be written. */
  open: string[];
}

type FileKey = "read" | "edit";

/** The entries of one listing that one key does not allow. */
interface Refusals {
  /** Whether that goes for a file that is yet to be made there, too. */
  isClosed: boolean;
  files: string[];
  links: string[];
}

interface Visit {
  folder: Folder;
  listing: Listing;
  children: Visit[];
}

const MOST_FOLDERS = 250_000;

/** A name that no rule is written for. */
const ANY_NAME = "\u{f8ff}";

const NOTHING: Listing = { files: [], links: [], folders: [] };

const reachable = (limits: readonly string[] | undefined, path: string): boolean =>
  limits?.some((limit) => overlap(limit, path)) ?? true;

/** A mount lands on a link's target. One that is a folder elsewhere is not the workspace's to cover. */
function targetOf(link: string, root: string): string[] {
  try {
    const target = realpathSync(link);
    return isInside(root, target) || look(target)?.isFile() ? [target] : [];
  } catch {
    return [];
  }
}

/** Finds what the sandbox must mask. */
export class DeniedPathFinder {
  readonly #trees: Trees;
  readonly #refusals = new ByRules(() => ({
    read: new WeakMap<Listing, Refusals>(),
    edit: new WeakMap<Listing, Refusals>(),
  }));

  constructor(trees: Trees) {
    this.#trees = trees;
  }

  async of(scope: Scope): Promise<DeniedPaths> {
    const visits = await this.#walk(scope);
    const read = await this.#fold(visits, scope, "read", scope.reads);
    const edit = await this.#fold(scope.sandbox === "read-only" ? [] : visits, scope, "edit", scope.owns);
    const closed = new Set([...edit.paths, ...edit.sealed.map(({ folder }) => folder.path)]);
    const entries = edit.sealed.flatMap(({ folder, listing, children }) => [
      ...listing.files.map((name) => folder.prefix + name),
      ...children.map((child) => child.folder.path),
    ]);
    return {
      unreadable: read.paths,
      unwritable: edit.paths,
      sealed: edit.sealed.map(({ folder }) => folder.path).sort(),
      open: entries.filter((path) => !closed.has(path)).sort(),
    };
  }

  /** Lists every folder that the scope can reach, parents first. */
  async #walk(scope: Scope): Promise<Visit[]> {
    const visits: Visit[] = [{ folder: this.#trees.of(scope.root), listing: NOTHING, children: [] }];
    const limits = scope.reads && [...scope.reads, ...(scope.owns ?? [])];
    const slice = new TimeSlice();
    for (const visit of visits) {
      if (visits.length > MOST_FOLDERS) {
        throw new Refused(
          `${scope.root} holds more than ${MOST_FOLDERS} folders, too many to keep its secrets from a command. ` +
            "Ask the person to start Retinue in the project's own folder.",
        );
      }
      if (slice.isDue) await slice.pause();
      const { folder } = visit;
      // These are judged whole, and would be slow to walk.
      if (folder.name === ".git" || folder.path === scope.retinueHome) continue;
      visit.listing = folder.list();
      for (const child of visit.listing.folders) {
        if (!reachable(limits, child.path)) continue;
        const next = { folder: child, listing: NOTHING, children: [] };
        visit.children.push(next);
        visits.push(next);
      }
    }
    return visits;
  }

  /** The paths within `limits` that `key` does not allow, with a folder in place of all that it holds. */
  async #fold(visits: Visit[], scope: Scope, key: FileKey, limits: string[] | undefined) {
    const slice = new TimeSlice();
    const sealed: Visit[] = [];
    const cache = this.#refusals.of(scope)[key];
    const refuses = (path: string) => scope.policy.decide(key, path).action !== "allow";
    const applies = (path: string) => limits?.some((limit) => isInside(limit, path)) ?? true;
    const whole = new Set<Visit>();
    const found = new Map<Visit, string[]>();
    for (const visit of visits.toReversed()) {
      const { folder, listing, children } = visit;
      if (!reachable(limits, folder.path)) continue;
      let refusals = cache.get(listing);
      if (!refusals) {
        const refused = (names: readonly string[]) => names.map((name) => folder.prefix + name).filter(refuses);
        const isClosed = listing === LOCKED || refuses(folder.prefix + ANY_NAME);
        refusals = { isClosed, files: refused(listing.files), links: refused(listing.links) };
        // Empty and unlisted folders share one listing.
        if (listing.files.length + listing.links.length + listing.folders.length > 0) cache.set(listing, refusals);
        if (slice.isDue) await slice.pause();
      }
      const { isClosed, files, links } = refusals;
      if (isClosed && applies(folder.path)) {
        if (files.length === listing.files.length && children.every((child) => whole.has(child))) {
          whole.add(visit);
          for (const child of children) found.delete(child);
          found.set(visit, [folder.path]);
          continue;
        }
        sealed.push(visit);
      }
      if (files.length + links.length === 0) continue;
      found.set(visit, [
        ...files.filter(applies),
        ...links.filter(applies).flatMap((link) => targetOf(link, scope.root)),
      ]);
    }
    return { paths: [...new Set([...found.values()].flat())].sort(), sealed };
  }
}
