import { join } from "node:path";
import { isUnchanged, look, type Stamp, stampOf, type TimeSlice } from "../files/disk.js";
import { DEPENDENCY_FOLDERS, type Folder, type Listing } from "../files/folder.js";
import { type Git, gitDirsOf } from "../files/git.js";
import { overlap } from "../files/locks.js";
import { IgnoreCache } from "./ignored.js";

/** A folder as git's ignore rules divide it. */
export interface SplitListing {
  listing: Listing;
  /** The names of the entries that are ignored. */
  ignored: ReadonlySet<string>;
  /** There was no git to ask. */
  isGuessed: boolean;
}

/** What is taken for build output where there is no git to ask. */
const isGenerated = (name: string): boolean =>
  DEPENDENCY_FOLDERS.has(name) || /^(__pycache__|\.\w*_?cache)$/.test(name);

const namesOf = ({ files, links, folders }: Listing): string[] => [
  ...files,
  ...links,
  ...folders.map(({ name }) => name),
];

/** A folder in a file's place is new, since a rule may be for folders only. */
function namesAdded({ files, links, folders }: Listing, before: Listing | undefined): string[] {
  const old = new Set([...(before?.files ?? []), ...(before?.links ?? []), ...(before?.folders ?? [])]);
  return [...files, ...links, ...folders].flatMap((entry) =>
    old.has(entry) ? [] : typeof entry === "string" ? entry : entry.name,
  );
}

const sameNames = (a: ReadonlySet<string>, b: ReadonlySet<string>): boolean =>
  a.size === b.size && [...a].every((name) => b.has(name));

const isRepository = (folder: Folder, listing: Listing): boolean =>
  (listing.files.includes(".git") || listing.folders.some(({ name }) => name === ".git")) &&
  gitDirsOf(folder.path) !== undefined;

interface Known extends SplitListing {
  /** The repository that it belongs to, which may be nested in the workspace's. */
  repository: string | undefined;
  rules: { path: string; stamp: Stamp | undefined }[];
  /** When it was last sorted, on the clock of `Unignored`. */
  sortedAt: number;
  rulesChangedAt: number;
}

/** Walks the folders that git does not ignore. Git is asked only when names or ignore rules have changed. */
export class Unignored {
  readonly #known = new WeakMap<Folder, Known>();
  #clock = 0;

  constructor(
    private readonly git: Git,
    private readonly top: Folder,
    private readonly skipped: string,
  ) {}

  /** Every such folder that is in or on the way to one of `within`, parents first. */
  async walk(within: readonly string[], slice: TimeSlice): Promise<Map<Folder, SplitListing>> {
    const answers = new IgnoreCache(this.git);
    const found = new Map<Folder, SplitListing>();
    const queue = [{ folder: this.top, repository: undefined as string | undefined, rulesChangedAt: 0 }];
    for (const { folder, repository: outer, rulesChangedAt: above } of queue) {
      if (slice.isDue) await slice.pause();
      const listing = folder.list();
      let known = this.#known.get(folder);
      const rulesHold = known?.rules.every(({ path, stamp }) => {
        const stats = look(path);
        return stats && isUnchanged(stamp, stats);
      });
      if (!known || known.listing !== listing || !rulesHold || known.sortedAt < above) {
        const repository = isRepository(folder, listing) ? folder.path : outer;
        const rules = this.#rulesOf(folder, listing, repository);
        const changed = !rulesHold || rules.length !== known?.rules.length;
        const stillHolds =
          known && !changed && !known.isGuessed && known.sortedAt >= above && known.repository === repository;
        const { ignored, isGuessed } = await this.#sort(
          folder,
          listing,
          repository,
          answers,
          stillHolds ? known : undefined,
        );
        const sortedAt = ++this.#clock;
        const rulesChangedAt = changed ? sortedAt : (known?.rulesChangedAt ?? 0);
        const now = { listing, ignored, isGuessed, repository, rules, sortedAt, rulesChangedAt };
        // The same object stands while the outcome does, so that what is derived from it can be kept.
        known = known?.listing === listing && sameNames(known.ignored, ignored) ? Object.assign(known, now) : now;
        this.#known.set(folder, known);
      }
      found.set(folder, known);
      const rulesChangedAt = Math.max(above, known.rulesChangedAt);
      for (const child of listing.folders) {
        if (known.ignored.has(child.name) || !within.some((path) => overlap(path, child.path))) continue;
        queue.push({ folder: child, repository: known.repository, rulesChangedAt });
      }
    }
    return found;
  }

  /** `earlier` is how the folder was divided under the same rules. */
  async #sort(
    folder: Folder,
    listing: Listing,
    repository: string | undefined,
    answers: IgnoreCache,
    earlier?: SplitListing,
  ) {
    const divide = (isIgnored: (name: string) => boolean, isGuessed = false) => {
      const isLeftOut = (name: string) => name === ".git" || folder.prefix + name === this.skipped || isIgnored(name);
      return { ignored: new Set(namesOf(listing).filter(isLeftOut)), isGuessed };
    };
    if (repository === undefined) return divide(isGenerated, true);
    const added = new Set(namesAdded(listing, earlier?.listing));
    if (!added.has(".git") && (await answers.clears(repository, folder, [...added]))) {
      return divide((name) => !added.has(name) && earlier?.ignored.has(name) === true);
    }
    const answer = await answers.about(repository, folder);
    return answer ? divide((name) => answer.has(folder.prefix + name)) : divide(isGenerated, true);
  }

  #rulesOf(folder: Folder, listing: Listing, repository: string | undefined): Known["rules"] {
    const dirs = repository === folder.path ? gitDirsOf(repository) : undefined;
    const paths = [
      ...(listing.files.includes(".gitignore") ? [`${folder.prefix}.gitignore`] : []),
      // A tracked file is never ignored, so the index is among the rules.
      ...(dirs ? [join(dirs.common, "info", "exclude"), join(dirs.own, "index")] : []),
    ];
    return paths.flatMap((path) => {
      const stats = look(path);
      return stats ? [{ path, stamp: stampOf(stats) }] : [];
    });
  }
}
