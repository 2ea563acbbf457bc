import { posix } from "node:path";
import { isInside, shownPath } from "../base/paths.js";
import type { Compile, Matcher, RuleEntry } from "./rulebook.js";
import type { Place } from "./rules.js";
import { TextRules } from "./text-rules.js";
import { Wildcard } from "./wildcard.js";
import { WildcardIndex } from "./wildcard-index.js";

/** An absolute, normalised path, and the place that gives patterns their meaning. */
export interface Located {
  path: string;
  place: Place;
}

/** Where a pattern starts: `/`, `~`, `.`, `..` and so on from the root, or anywhere. */
type Anchor = string;
const ANYWHERE: Anchor = "**";

/** One name of a path, or any number of folders. */
type Segment = Wildcard | "**";

interface PathPattern {
  anchor: Anchor;
  segments: Segment[];
}

/** The most patterns that the braces of one rule can stand for. Beyond that, they are plain characters. */
const MAX_ALTERNATIVES = 1024;
const BRACES = /(?<!\\)\{([^{}]*,[^{}]*)\}/;
const HOME = /^(?:~|\$HOME)(?=\/|$)/;

/** The pattern that matches exactly this path and what is below it. */
export const literalPattern = (path: string): string => path.replace(/[*?[\]{}\\]/g, "\\$&");

function alternativesOf(pattern: string): string[] {
  const patterns = new Set([pattern]);
  for (const each of patterns) {
    const [whole, choices] = BRACES.exec(each) ?? [];
    if (!whole || !choices) continue;
    patterns.delete(each);
    for (const choice of choices.split(",")) patterns.add(each.replace(BRACES, () => choice));
    if (patterns.size > MAX_ALTERNATIVES) return [pattern];
  }
  return [...patterns];
}

function parsePattern(pattern: string, restricts: boolean): PathPattern {
  const names = posix.normalize(pattern).split("/");
  let anchor: Anchor = ".";
  if (pattern[0] === "/") anchor = "/";
  else if (HOME.test(names[0] ?? "")) {
    anchor = "~";
    names.shift();
  } else if (names[0] === "..") anchor = names.splice(0, names.lastIndexOf("..") + 1).join("/");
  else if (restricts && pattern !== "." && /^(?:\*\*\/|[^/]+\/?$)/.test(pattern)) anchor = ANYWHERE;
  const segments = (anchor === ANYWHERE ? ["**", ...names] : names)
    .filter((name) => name !== "" && name !== ".")
    // In `**.pem` the stars cross folders too.
    .flatMap((name) => (/^\*\*[^*]/.test(name) ? ["**", name] : [name]))
    .filter((name, at, all) => name !== "**" || all[at - 1] !== "**")
    .map((name): Segment => (name === "**" ? name : new Wildcard(name, "name")));
  if (segments.at(-1) === "**") segments.pop();
  return { anchor, segments };
}

function baseOf(anchor: Anchor, { path, place }: Located): string {
  if (anchor === ".") return place.root;
  // The folders above the workspace are left out, or denying `build` would deny a workspace in /build.
  if (anchor === ANYWHERE) return isInside(place.root, path) ? place.root : "/";
  if (anchor === "~") return place.home;
  return anchor === "/" ? anchor : posix.resolve(place.root, anchor);
}

function segmentsCover(wide: Segment[], narrow: Segment[]): boolean {
  // The places in `narrow` at which the segments so far can end.
  let places = [0];
  for (const segment of wide) {
    const [first] = places;
    if (first === undefined) return false;
    if (segment === "**") places = Array.from({ length: narrow.length + 1 - first }, (_, at) => first + at);
    else
      places = places.flatMap((at) => (narrow[at] instanceof Wildcard && segment.covers(narrow[at]) ? [at + 1] : []));
  }
  return places.length > 0;
}

/** A tree of segments. A path is walked once, however many rules there are. */
class Branch {
  readonly entries: RuleEntry[] = [];
  #literal: Map<string, Branch> | undefined;
  #wild: Map<string, Branch> | undefined;
  #index: WildcardIndex<{ wildcard: Wildcard; branch: Branch }> | undefined;
  #deep: Branch | undefined;

  constructor(private readonly repeats = false) {}

  grow(segment: Segment): Branch {
    if (segment === "**") {
      this.#deep ??= new Branch(true);
      return this.#deep;
    }
    const name = segment.isLiteral ? segment.prefix : segment.pattern;
    const children = (segment.isLiteral ? this.#literal : this.#wild) ?? new Map<string, Branch>();
    const known = children.get(name);
    if (known) return known;
    const branch = new Branch();
    children.set(name, branch);
    if (segment.isLiteral) this.#literal = children;
    else {
      this.#wild = children;
      this.#index ??= new WildcardIndex();
      this.#index.add({ wildcard: segment, branch });
    }
    return branch;
  }

  /** Adds the rules that match `path` from `start` on, or a folder above it. */
  collect(path: string, start: number, found: RuleEntry[]): void {
    let branches: Branch[] = [];
    this.#enter(branches, found);
    for (let from = start; from < path.length && branches.length > 0; ) {
      const slash = path.indexOf("/", from);
      const end = slash < 0 ? path.length : slash;
      const name = path.slice(from, end);
      const next: Branch[] = [];
      for (const branch of branches) {
        if (branch.repeats) branch.#enter(next, found);
        const child = branch.#literal?.get(name);
        if (child) child.#enter(next, found);
        if (branch.#index) for (const item of branch.#index.fitting(name)) item.branch.#enter(next, found);
      }
      branches = next;
      from = end + 1;
    }
  }

  #enter(branches: Branch[], found: RuleEntry[]): void {
    for (const entry of this.entries) if (!found.includes(entry)) found.push(entry);
    if ((this.#literal || this.#index) && !branches.includes(this)) branches.push(this);
    if (this.#deep) this.#deep.#enter(branches, found);
  }
}

export class PathRules implements Matcher<Located> {
  readonly #catchAlls: RuleEntry[];
  readonly #trees: { anchor: Anchor; tree: Branch }[] = [];
  readonly #patterns = new Map<RuleEntry, PathPattern[]>();
  #names: WildcardIndex<{ wildcard: Wildcard }> | undefined;

  constructor(entries: RuleEntry[]) {
    this.#catchAlls = entries.filter(({ catchAll }) => catchAll);
    for (const entry of entries.filter(({ catchAll }) => !catchAll)) {
      for (const { anchor, segments } of this.#patternsOf(entry)) {
        let tree = this.#trees.find((each) => each.anchor === anchor)?.tree;
        if (!tree) {
          tree = new Branch();
          this.#trees.push({ anchor, tree });
        }
        segments.reduce((branch, segment) => branch.grow(segment), tree).entries.push(entry);
      }
    }
  }

  matching(located: Located): RuleEntry[] {
    const found = this.#catchAlls.slice();
    for (const { anchor, tree } of this.#trees) {
      const base = baseOf(anchor, located);
      if (isInside(base, located.path)) tree.collect(located.path, base === "/" ? 1 : base.length + 1, found);
    }
    return found;
  }

  /** The distinct segments of all its patterns. */
  names(): Wildcard[] {
    const segments = [...this.#patterns.values()].flat().flatMap(({ segments }) => segments);
    return [...new Map(segments.flatMap((segment) => (segment === "**" ? [] : [[segment.pattern, segment]]))).values()];
  }

  singlesOut(name: string): boolean {
    if (!this.#names) {
      this.#names = new WildcardIndex();
      for (const wildcard of this.names()) this.#names.add({ wildcard });
    }
    return this.#names.fitting(name).length > 0;
  }

  covers(wide: RuleEntry, narrow: RuleEntry, located: Located): boolean {
    const fromTop = ({ anchor, segments }: PathPattern): Segment[] => [
      ...parsePattern(literalPattern(baseOf(anchor, located)), false).segments,
      ...segments,
    ];
    const covers = (outer: PathPattern, inner: PathPattern) =>
      baseOf(outer.anchor, located) === baseOf(inner.anchor, located)
        ? segmentsCover(outer.segments, inner.segments)
        : segmentsCover(fromTop(outer), fromTop(inner));
    return this.#patternsOf(narrow).every((inner) => this.#patternsOf(wide).some((outer) => covers(outer, inner)));
  }

  #patternsOf(entry: RuleEntry): PathPattern[] {
    const { pattern, action } = entry.rule;
    const patterns =
      this.#patterns.get(entry) ?? alternativesOf(pattern).map((each) => parsePattern(each, action !== "allow"));
    this.#patterns.set(entry, patterns);
    return patterns;
  }
}

/** OpenCode matches a pattern against the whole path, relative to the workspace unless the pattern is not. */
const wholePathRules = (entries: RuleEntry[]) =>
  new TextRules<Located>(
    entries,
    ({ rule }) => {
      const pattern = rule.pattern.replaceAll("\\", "/").replace(HOME, "~").replace(/^\.\//, "");
      const isRelative = !/^[/~]/.test(pattern);
      return [{ pattern, when: ({ path, place }, text) => !isRelative || text === shownPath(place.root, path) }];
    },
    ({ path, place }) => [
      shownPath(place.root, path),
      path,
      ...(isInside(place.home, path) ? [`~${path.slice(place.home.length)}`] : []),
    ],
  );

export const compilePaths: Compile<Located> = (entries, { lists, lastMatchWins }) => {
  if (lists) return { matching: ({ path }) => (lists(path) ? entries : []), covers: () => false };
  return lastMatchWins ? wholePathRules(entries) : new PathRules(entries);
};
