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

/** What one key does not allow at and below a folder. */
interface Finding {
  /** That is all of it, so the folder stands for what it holds. */
  isWhole: boolean;
  paths: string[];
  /** Where these lead can change with no change to their folder. */
  links: string[];
  sealed: { path: string; entries: string[] }[];
}

type Findings = Record<FileKey, Finding>;

const MOST_FOLDERS = 250_000;

/** A name that no rule is written for. */
const ANY_NAME = "\u{f8ff}";

const NOTHING: Listing = { files: [], links: [], folders: [] };
const NO_FINDING: Finding = { isWhole: false, paths: [], links: [], sealed: [] };

/** Agents that own different paths have different findings. */
const MOST_LIMITS = 64;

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

/** Finds what the sandbox must mask. In a watched tree, it looks only at the folders in which something came or went. */
export class DeniedPathFinder {
  readonly #trees: Trees;
  readonly #caches = new ByRules(() => ({
    read: { byListing: new WeakMap<Listing, Refusals>(), allowing: new WeakMap<Folder, boolean>() },
    edit: { byListing: new WeakMap<Listing, Refusals>(), allowing: new WeakMap<Folder, boolean>() },
    byLimits: new Map<string, WeakMap<Folder, Findings & { revision: number }>>(),
  }));

  constructor(trees: Trees) {
    this.#trees = trees;
  }

  async of(scope: Scope): Promise<DeniedPaths> {
    const { read, edit } = await this.#walk(scope);
    const pathsOf = ({ paths, links }: Finding) =>
      [...new Set([...paths, ...links.flatMap((link) => targetOf(link, scope.root))])].sort();
    const [unwritable, sealed] = [pathsOf(edit), edit.sealed.map(({ path }) => path).sort()];
    const closed = new Set([...unwritable, ...sealed]);
    const open = edit.sealed.flatMap(({ entries }) => entries).filter((path) => !closed.has(path));
    return { unreadable: pathsOf(read), unwritable, sealed, open: open.sort() };
  }

  #walk(scope: Scope): Promise<Findings> {
    const { reads, owns } = scope;
    const writes = scope.sandbox !== "read-only";
    const { byLimits } = this.#caches.of(scope);
    const name = JSON.stringify([reads, owns, writes]);
    if (!byLimits.has(name) && byLimits.size === MOST_LIMITS) byLimits.clear();
    const known = byLimits.get(name) ?? new WeakMap();
    byLimits.set(name, known);
    const limits = reads && [...reads, ...(owns ?? [])];
    const [judgeReads, judgeEdits] = [this.#judge(scope, "read", reads), this.#judge(scope, "edit", owns)];
    const slice = new TimeSlice();
    let count = 0;

    const visit = async (folder: Folder): Promise<Findings> => {
      if (++count > MOST_FOLDERS) {
        throw new Refused(
          `${scope.root} holds more than ${MOST_FOLDERS} folders, too many to keep its secrets from a command. ` +
            "Ask the person to start Retinue in the project's own folder.",
        );
      }
      if (slice.isDue) await slice.pause();
      // These are judged whole, and would be slow to walk.
      const isSkipped = folder.name === ".git" || folder.path === scope.retinueHome;
      const revision = isSkipped ? undefined : folder.revision;
      const listing = isSkipped ? NOTHING : folder.list();
      const children = listing.folders.filter(({ path }) => reachable(limits, path));
      const below: Findings[] = [];
      for (const child of children) {
        const earlier = known.get(child);
        below.push(earlier && earlier.revision === child.revision ? earlier : await visit(child));
      }
      const read = judgeReads(folder, listing, children, below);
      const edit = writes ? judgeEdits(folder, listing, children, below) : NO_FINDING;
      if (revision !== undefined) known.set(folder, { read, edit, revision });
      return { read, edit };
    };
    return visit(this.#trees.of(scope.root));
  }

  /** Works out a folder's finding from its own entries and its children's findings. */
  #judge(scope: Scope, key: FileKey, limits: string[] | undefined) {
    const { byListing: cache, allowing } = this.#caches.of(scope)[key];
    const refuses = (path: string) => scope.policy.decide(key, path).action !== "allow";
    const singlesOut = (name: string) => scope.policy.singledOut(key, [name]).length > 0;
    /** Whether the names that no rule singles out are sure to be allowed there. Most folders are as their parent. */
    const allowsOthers = (folder: Folder): boolean => {
      const { parent, name, prefix } = folder;
      const allows =
        allowing.get(folder) ??
        (parent && !singlesOut(name) ? allowsOthers(parent) : !singlesOut(ANY_NAME) && !refuses(prefix + ANY_NAME));
      allowing.set(folder, allows);
      return allows;
    };
    const applies = (path: string) => limits?.some((limit) => isInside(limit, path)) ?? true;
    return (folder: Folder, listing: Listing, children: Folder[], findings: Findings[]): Finding => {
      if (!reachable(limits, folder.path)) return NO_FINDING;
      const inside = (names: readonly string[]) => names.map((name) => folder.prefix + name);
      let refusals = cache.get(listing);
      if (!refusals) {
        const singled = new Set(scope.policy.singledOut(key, [...listing.files, ANY_NAME]));
        let refusesOthers = allowsOthers(folder) ? false : undefined;
        const refusesFile = (name: string) => {
          if (singled.has(name)) return refuses(folder.prefix + name);
          refusesOthers ??= refuses(folder.prefix + name);
          return refusesOthers;
        };
        const isPlain = singled.size === 0 && refusesOthers === false;
        refusals = {
          isClosed: listing === LOCKED || refusesFile(ANY_NAME),
          files: isPlain ? [] : inside(listing.files.filter(refusesFile)),
          links: inside(listing.links).filter(refuses),
        };
        // Empty and unlisted folders share one listing.
        if (listing.files.length + listing.links.length + listing.folders.length > 0) cache.set(listing, refusals);
      }
      const { files, links } = refusals;
      const isClosed = refusals.isClosed && applies(folder.path);
      if (isClosed && files.length === listing.files.length && findings.every((each) => each[key].isWhole)) {
        return { ...NO_FINDING, isWhole: true, paths: [folder.path] };
      }
      const below = findings.filter((each) => each[key] !== NO_FINDING).map((each) => each[key]);
      if (!isClosed && files.length + links.length + below.length === 0) return NO_FINDING;
      const entries = isClosed ? [...inside(listing.files), ...children.map(({ path }) => path)] : [];
      return {
        isWhole: false,
        paths: [...files.filter(applies), ...below.flatMap(({ paths }) => paths)],
        links: [...links.filter(applies), ...below.flatMap(({ links }) => links)],
        sealed: [...(isClosed ? [{ path: folder.path, entries }] : []), ...below.flatMap(({ sealed }) => sealed)],
      };
    };
  }
}
