/** What is searched for: words in any order and any letter case, or a phrase in quotes. */
export class Query {
  readonly #terms: RegExp[];
  /** It has one group, so of a text that is split by it, every second piece is a match. */
  readonly any: RegExp;

  private constructor(terms: string[]) {
    const patterns = terms
      .sort((a, b) => b.length - a.length)
      .map((term) => term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
    this.#terms = patterns.map((pattern) => new RegExp(pattern, "iu"));
    this.any = new RegExp(`(${patterns.join("|")})`, "iu");
  }

  static from(text: string): Query | undefined {
    const terms = [...text.matchAll(/"([^"]+)"|\S+/g)].map(([word, phrase]) => phrase ?? word);
    return terms.length > 0 ? new Query(terms) : undefined;
  }

  /** How many of its terms the texts hold between them. */
  score(texts: (string | undefined)[]): number {
    return this.#terms.filter((term) => texts.some((text) => text && term.test(text))).length;
  }

  matches(texts: (string | undefined)[]): boolean {
    return this.score(texts) === this.#terms.length;
  }
}
