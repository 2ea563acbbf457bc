import type { Action, Verdict } from "../protocol/calls.js";
import { keyOf, type Layer, type Rule } from "./rules.js";
import { Wildcard } from "./wildcard.js";

export const DEFAULTS = "Retinue's defaults";

export const STRICTNESS: Record<Action, number> = { allow: 0, ask: 1, deny: 2 };

/** A rule in its layer. */
export interface RuleEntry {
  rule: Rule;
  layer: Layer;
  order: number;
  catchAll: boolean;
}

/** One layer's rules for one key, indexed for a kind of subject. */
export interface Matcher<Subject> {
  matching(subject: Subject): RuleEntry[];
  /** The restrictions that could match once what is unknown in the subject has a value. */
  mayMatch?(subject: Subject): RuleEntry[];
  /** Whether a part of some pattern fits a file's name. Without this, any name may matter. */
  singlesOut?(name: string): boolean;
  /** Whether the pattern of `wide` takes in all that the pattern of `narrow` does. Neither is a catch-all. */
  covers(wide: RuleEntry, narrow: RuleEntry, subject: Subject): boolean;
}

export type Compile<Subject> = (entries: RuleEntry[], layer: Layer) => Matcher<Subject>;

interface LayerRules<Subject> {
  layer: Layer;
  entries: RuleEntry[];
  matcher: Matcher<Subject>;
}

/** What the layers say about a subject. */
export interface RuleMatches {
  /** The strictest of the rules that won in their layers. */
  rule: RuleEntry | undefined;
  /** The matching allows that may lift a default. */
  lifts: RuleEntry[];
  approval: RuleEntry | undefined;
}

/** A default that applies to the subject at hand. */
export interface Default {
  action: "ask" | "deny";
  key: string;
  pattern: string;
  reason: string;
  needsPerson?: boolean;
  /** Whether an allow is at least as narrow as this. */
  liftedBy(allow: RuleEntry): boolean;
}

const hasWildcard = (text: string): boolean => /[*?]/.test(text);

/** Whether every tool that the key `narrow` governs is governed by `wide`. */
export const keyCovers = (wide: string, narrow: string): boolean =>
  wide === narrow ||
  wide === keyOf(narrow) ||
  // A key that has just one tool is another name for it.
  (keyOf(wide) === narrow && narrow !== "read" && narrow !== "edit") ||
  (hasWildcard(wide) && [narrow, keyOf(narrow)].some((key) => new Wildcard(wide).covers(new Wildcard(key))));

/** Whether a rule names its key outright. */
export const namesKey = ({ rule }: RuleEntry): boolean => !hasWildcard(rule.key);

export const isSpecific = ({ catchAll }: RuleEntry): boolean => !catchAll;

const layerRules = new WeakMap<Layer, Map<string, LayerRules<unknown>>>();

function layerRulesOf<Subject>(layer: Layer, key: string, compile: Compile<Subject>): LayerRules<Subject> {
  const known = layerRules.get(layer) ?? new Map();
  layerRules.set(layer, known);
  if (!known.has(key)) {
    const entries = layer.rules
      .filter((rule) => keyCovers(rule.key, key))
      .map((rule, order) => ({ rule, layer, order, catchAll: /^\*+$/.test(rule.pattern) }));
    known.set(key, { layer, entries, matcher: compile(entries, layer) });
  }
  return known.get(key);
}

export const isStricter = (entry: RuleEntry, other: RuleEntry | undefined): boolean =>
  !other || STRICTNESS[entry.rule.action] > STRICTNESS[other.rule.action];

/** Every layer's rules for one key. */
export class Rulebook<Subject> {
  readonly #layerRules: LayerRules<Subject>[];
  #denial?: RuleEntry | null;

  constructor(layers: readonly Layer[], key: string, compile: Compile<Subject>) {
    this.#layerRules = layers
      .map((layer) => layerRulesOf(layer, key, compile))
      .filter(({ entries }) => entries.length > 0);
  }

  /** `counts` leaves out the rules that have no say in this case. */
  match(subject: Subject, counts?: (entry: RuleEntry) => boolean): RuleMatches {
    const matched: RuleMatches = { rule: undefined, lifts: [], approval: undefined };
    for (const { layer, matcher } of this.#layerRules) {
      const matches = counts ? matcher.matching(subject).filter(counts) : matcher.matching(subject);
      const winner = this.#winner(matches, matcher, subject);
      if (!winner) continue;
      if (isStricter(winner, matched.rule)) matched.rule = winner;
      if (winner.rule.action !== "allow") continue;
      if (layer.approves) matched.approval = winner;
      if (layer.liftsDefaults)
        for (const match of matches) if (match.rule.action === "allow") matched.lifts.push(match);
    }
    return matched;
  }

  /** The strictest rule that could come to decide, once what is unknown in the subject has a value. */
  strictestPossible(subject: Subject): RuleEntry | undefined {
    let strictest: RuleEntry | undefined;
    for (const { matcher } of this.#layerRules) {
      const matches = matcher.matching(subject);
      for (const entry of matcher.mayMatch?.(subject) ?? []) {
        if (matches.includes(entry) || !isStricter(entry, strictest)) continue;
        if (this.#winner([entry, ...matches], matcher, subject) === entry) strictest = entry;
      }
    }
    return strictest;
  }

  singledOut(names: readonly string[]): string[] {
    return this.#layerRules.flatMap(({ matcher }) => names.filter((name) => matcher.singlesOut?.(name) ?? true));
  }

  /** Some rule that denies, if there is one. */
  get denial(): RuleEntry | undefined {
    if (this.#denial === undefined) {
      this.#denial =
        this.#layerRules.flatMap(({ entries }) => entries).find(({ rule }) => rule.action === "deny") ?? null;
    }
    return this.#denial ?? undefined;
  }

  /** Whether some layer denies every subject. */
  get deniesAll(): boolean {
    return this.#layerRules.some(({ layer, entries }) => {
      const escapes = (denial: RuleEntry, entry: RuleEntry) =>
        layer.lastMatchWins
          ? entry.order > denial.order
          : keyCovers(denial.rule.key, entry.rule.key) &&
            !(entry.catchAll && keyCovers(entry.rule.key, denial.rule.key));
      return entries
        .filter(({ rule, catchAll }) => catchAll && rule.action === "deny")
        .some((denial) => !entries.some((entry) => entry.rule.action !== "deny" && escapes(denial, entry)));
    });
  }

  #winner(matches: RuleEntry[], matcher: Matcher<Subject>, subject: Subject): RuleEntry | undefined {
    const [first] = matches;
    if (!first || matches.length === 1) return first;
    if (first.layer.lastMatchWins) return matches.reduce((last, entry) => (entry.order > last.order ? entry : last));
    const covers = (wide: RuleEntry, narrow: RuleEntry) =>
      keyCovers(wide.rule.key, narrow.rule.key) &&
      (wide.catchAll || (!narrow.catchAll && matcher.covers(wide, narrow, subject)));
    let winner: RuleEntry | undefined;
    for (const entry of matches) {
      if (!isStricter(entry, winner)) continue;
      if (!matches.some((other) => other !== entry && covers(entry, other) && !covers(other, entry))) winner = entry;
    }
    return winner;
  }
}

function reasonOf({ rule: { key, pattern, action, reason }, layer }: RuleEntry): string {
  if (reason) return reason;
  const rule = `The ${key} rule "${pattern}" in ${layer.source}`;
  if (action === "ask") return `${rule} asks for approval.`;
  return `${rule} denies this. Do not try to get round it: go on without it, or say that it is needed.`;
}

export function verdictOf(entry: RuleEntry, part: string): Verdict {
  const { key, pattern, action } = entry.rule;
  const rule = { key, pattern, source: entry.layer.source };
  return action === "allow" ? { action, rule, part } : { action, rule, part, reason: reasonOf(entry) };
}

/** Weighs what the layers say against the defaults that apply. */
export function conclude({ rule, lifts, approval }: RuleMatches, defaults: readonly Default[], part: string): Verdict {
  if (rule?.rule.action === "deny") return verdictOf(rule, part);
  const weight = ({ action, needsPerson }: Default) => STRICTNESS[action] * 2 + (needsPerson ? 1 : 0);
  let standing: Default | undefined;
  for (const candidate of defaults) {
    if ((!standing || weight(candidate) > weight(standing)) && !lifts.some(candidate.liftedBy)) standing = candidate;
  }
  if (approval && standing?.action !== "deny") return verdictOf(approval, part);
  const namedAsk = rule?.rule.action === "ask" && !rule.catchAll;
  if (!standing || (namedAsk && standing.action === "ask" && !standing.needsPerson)) {
    return rule ? verdictOf(rule, part) : { action: "allow" };
  }
  const { action, key, pattern, reason, needsPerson } = standing;
  return { action, rule: { key, pattern, source: DEFAULTS }, part, reason, ...(needsPerson && { needsPerson }) };
}

/** Judges the subjects of one key. */
export interface Judge {
  readonly rules: { readonly deniesAll: boolean };
  decide(subject: string, caution?: string): Verdict;
  /** A name may come more than once. */
  singledOut?(names: readonly string[]): string[];
}

/** A tool's own reason to ask, as a default. */
export const cautionOf = (key: string, reason: string | undefined, liftedBy: Default["liftedBy"]): Default[] =>
  reason === undefined ? [] : [{ action: "ask", key, pattern: "*", reason, liftedBy }];
