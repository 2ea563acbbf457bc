import { dirname, resolve } from "node:path";
import { isInside, withHome } from "../base/paths.js";
import type { Verdict } from "../protocol/calls.js";
import { guardedAmong, guardedBy } from "./guard.js";
import { compilePaths, type Located, literalPattern } from "./path-rules.js";
import {
  cautionOf,
  conclude,
  type Default,
  isSpecific,
  isStricter,
  type Judge,
  Rulebook,
  type RuleEntry,
  type RuleMatches,
} from "./rulebook.js";
import { keyOf, type Layer, type Place } from "./rules.js";
import { READS_WORKTREES, worktreeFoldersOf } from "./worktrees.js";

const OUTSIDE = {
  read: "This path is outside the workspace.",
  edit: "This path is outside the workspace, the only place that the sandbox lets agents write. Write in the workspace.",
};

const OTHERS_WORKTREE = "This belongs to a subagent's worktree. Its work reaches the checkout when the lead lands it.";

const UNNORMALISED = /^[^/]|\/\/|\/\.{0,2}$|\/\.\.?\/|^$/;

const reachesOutside = ({ rule }: RuleEntry): boolean => /^(?:\/|~|\$HOME|\.\.)/.test(rule.pattern);

export class PathJudge implements Judge {
  readonly rules: Rulebook<Located>;
  readonly #key: "read" | "edit";
  /** For an agent in a worktree: its place, were it in the main checkout. */
  readonly #checkout: Place | undefined;
  readonly #readsWorktrees: boolean;
  #worktreeFolders: string[] | undefined;
  /** The names on the way to the folders that have verdicts of their own, or that rules start from. */
  #placeNames: Set<string> | undefined;

  constructor(
    layers: readonly Layer[],
    key: string,
    private readonly place: Place,
  ) {
    this.rules = new Rulebook(layers, key, compilePaths);
    this.#key = keyOf(key) === "edit" ? "edit" : "read";
    this.#readsWorktrees = this.#key === "read" && layers.includes(READS_WORKTREES);
    const root = layers.find(({ checkout }) => checkout)?.checkout;
    this.#checkout = root === undefined ? undefined : { ...place, root };
  }

  decide(subject: string, caution?: string): Verdict {
    const { root, cwd, home } = this.place;
    const path = UNNORMALISED.test(subject) ? resolve(cwd, withHome(subject, home)) : subject;
    const verdict = this.judge(path, undefined, caution);
    if (verdict.action !== "ask") return verdict;
    const folder = dirname(path);
    // A folder is offered only where it would not take in the workspace or the home folder.
    const pattern = isInside(folder, root) || isInside(folder, home) ? path : folder;
    if (!isInside(pattern, home) || pattern === root) verdict.patterns = [literalPattern(pattern)];
    return verdict;
  }

  singledOut(names: readonly string[]): string[] {
    const { root, home, retinueHome } = this.place;
    this.#placeNames ??= new Set(
      [
        root,
        home,
        retinueHome,
        this.#checkout?.root ?? root,
        ...worktreeFoldersOf(this.#checkout ?? this.place),
      ].flatMap((path) => path.split("/")),
    );
    const onTheWay = [...this.#placeNames].filter((name) => names.includes(name));
    return [...onTheWay, ...guardedAmong(names), ...this.rules.singledOut(names)];
  }

  /** The verdict on a normalised path. `counts` leaves out the rules that have no say. */
  judge(path: string, counts?: (entry: RuleEntry) => boolean, caution?: string): Verdict {
    const { place } = this;
    const key = this.#key;
    const located = { path, place };
    const defaults = guardedBy(key, located);
    const inWorkspace = isInside(place.root, path);
    if (isInside(place.retinueHome, path) && !(inWorkspace && isInside(place.retinueHome, place.root))) {
      defaults.push(this.#ownFolder());
    }
    const worktrees = inWorkspace ? undefined : this.#worktreeFolderAround(path);
    if (worktrees) {
      const [name, ...rest] = path.slice(worktrees.length + 1).split("/");
      if (this.#readsWorktrees && name && !name.endsWith(".record"))
        return this.judge(resolve(place.root, ...rest), counts, caution);
      defaults.push({ action: "deny", key, pattern: worktrees, reason: OTHERS_WORKTREE, liftedBy: () => false });
    }
    const inCheckout = this.#checkout !== undefined && isInside(this.#checkout.root, path);
    if (!inWorkspace && !inCheckout) {
      const pattern = "outside the workspace";
      const needsPerson = key === "edit";
      defaults.push({ action: "ask", key, pattern, reason: OUTSIDE[key], needsPerson, liftedBy: reachesOutside });
    }
    if (caution !== undefined) defaults.push(...cautionOf(key, caution, isSpecific));
    const matched = this.rules.match(located, counts);
    if (inWorkspace || inCheckout) this.#addCheckoutRules(matched, path, counts);
    return conclude(matched, defaults, path);
  }

  #worktreeFolderAround(path: string): string | undefined {
    this.#worktreeFolders ??= worktreeFoldersOf(this.#checkout ?? this.place);
    return this.#worktreeFolders.find((folder) => isInside(folder, path));
  }

  /** A rule that names a path in the main checkout also binds the same path in a worktree. */
  #addCheckoutRules(matched: RuleMatches, path: string, counts?: (entry: RuleEntry) => boolean): void {
    const place = this.#checkout;
    if (!place) return;
    const { root } = this.place;
    const twin = isInside(root, path) ? place.root + path.slice(root.length) : path;
    const { rule } = this.rules.match(
      { path: twin, place },
      (entry) => !entry.layer.limit && counts?.(entry) !== false,
    );
    if (rule && isStricter(rule, matched.rule)) matched.rule = rule;
  }

  #ownFolder(): Default {
    const { root, home, retinueHome } = this.place;
    const startOf = ({ rule }: RuleEntry) => resolve(root, withHome(rule.pattern.replace(/^\$HOME/, "~"), home));
    return {
      action: "deny",
      key: this.#key,
      pattern: retinueHome,
      reason: "This is Retinue's own folder, with its settings and the records of other runs. Work in the workspace.",
      liftedBy: (allow) => isInside(retinueHome, startOf(allow)),
    };
  }
}
