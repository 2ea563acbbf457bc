import { cautionOf, conclude, type Judge, type Matcher, namesKey, Rulebook, type RuleEntry } from "./rulebook.js";
import { keyOf, type Layer } from "./rules.js";
import { Wildcard } from "./wildcard.js";
import { WildcardIndex } from "./wildcard-index.js";

/** One way for a rule to match. `maybe` is set when asking whether it could. */
export interface RuleForm<Subject> {
  pattern: string;
  when?(subject: Subject, text: string, maybe: boolean): boolean;
}

interface IndexedRule<Subject> extends Pick<RuleForm<Subject>, "when"> {
  wildcard: Wildcard;
  entry: RuleEntry;
}

/** Rules matched against the texts that a subject can be written as. A rule's first form says how narrow it is. */
export class TextRules<Subject> implements Matcher<Subject> {
  readonly #index = new WildcardIndex<IndexedRule<Subject>>();
  readonly #catchAlls: RuleEntry[];
  readonly #breadth = new Map<RuleEntry, Wildcard>();

  constructor(
    entries: RuleEntry[],
    formsOf: (entry: RuleEntry) => RuleForm<Subject>[],
    private readonly textsOf: (subject: Subject, maybe: boolean) => readonly string[],
  ) {
    this.#catchAlls = entries.filter(({ catchAll }) => catchAll);
    for (const entry of entries.filter(({ catchAll }) => !catchAll)) {
      for (const { pattern, when } of formsOf(entry)) {
        const wildcard = new Wildcard(pattern);
        if (!this.#breadth.has(entry)) this.#breadth.set(entry, wildcard);
        this.#index.add({ wildcard, entry, when });
      }
    }
  }

  matching(subject: Subject): RuleEntry[] {
    const found = this.#catchAlls.slice();
    for (const text of this.textsOf(subject, false)) {
      for (const { entry, when } of this.#index.fitting(text)) {
        if (!found.includes(entry) && (!when || when(subject, text, false))) found.push(entry);
      }
    }
    return found;
  }

  mayMatch(subject: Subject): RuleEntry[] {
    return this.textsOf(subject, true).flatMap((text) =>
      this.#index
        .mayFit(text)
        .filter(({ entry, when }) => entry.rule.action !== "allow" && (!when || when(subject, text, true)))
        .map(({ entry }) => entry),
    );
  }

  covers(wide: RuleEntry, narrow: RuleEntry): boolean {
    const inner = this.#breadth.get(narrow);
    return inner !== undefined && this.#breadth.get(wide)?.covers(inner) === true;
  }
}

const compile = (entries: RuleEntry[]) =>
  new TextRules<string>(
    entries,
    ({ rule }) => [{ pattern: rule.pattern }],
    (subject) => [subject],
  );

/** For keys whose subject is plain text, such as an agent's name or a tool's arguments. */
export function nameJudge(layers: readonly Layer[], key: string): Judge {
  const rules = new Rulebook(layers, key, compile);
  const isNamed = keyOf(key) === "task" || keyOf(key) === "skill";
  return {
    rules,
    decide(subject, caution) {
      const verdict = conclude(rules.match(subject), cautionOf(key, caution, namesKey), subject);
      if (verdict.action !== "ask") return verdict;
      if (!isNamed) verdict.patterns = ["*"];
      else if (!/[*?]/.test(subject)) verdict.patterns = [subject];
      return verdict;
    },
  };
}
