/** Stands in a text for something not yet known: any characters at all. */
export const ANYTHING = "\0";
/** Likewise, for unknown characters within one word. */
export const ANY_WORD = "\x01";

export const hasUnknown = (text: string): boolean => text.includes(ANYTHING) || text.includes(ANY_WORD);

const TEXT_TOKENS = /\*+|\?|[^*?]+/g;
const NAME_TOKENS = /\*+|\?|\[[^\]]+\]|\\.?|\[|[^*?[\\]+/gs;

const quoted = (text: string): string => text.replace(/[^\w ]/g, "\\$&");

function classSource(token: string): string {
  const members = token.slice(1, -1).replace(/^[!^]|(.)-(.)|./gs, (whole, from, to, at) => {
    if (from !== undefined) return from <= to ? `${quoted(from)}-${quoted(to)}` : "";
    return at === 0 && /[!^]/.test(whole) ? "^" : quoted(whole);
  });
  // Brackets also match themselves, since `app/[id]` is a common name for a folder.
  return `(?:${quoted(token)}|[${members}])`;
}

/** Finds, among names that each stand between slashes, one that starts, or else ends, as some wildcard does. */
export function anyNameLike(wildcards: readonly Wildcard[]): RegExp {
  const sources = wildcards.map(({ prefix, suffix, isLiteral }) =>
    prefix ? `/${quoted(prefix)}${isLiteral ? "/" : ""}` : `${quoted(suffix)}/`,
  );
  return new RegExp([...new Set(sources)].join("|"));
}

/**
 * A pattern in which `*` is any run of characters and `?` is one. In a `text`, a final ` *` is optional. A file's
 * `name` may also hold `[a-z]` and backslash escapes.
 */
export class Wildcard {
  /** What every match starts with, and ends with. */
  readonly prefix: string;
  readonly suffix: string;
  readonly isLiteral: boolean;
  /** Literal text is wrapped in an array, to tell it from a wildcard. */
  readonly #tokens: (string | [string])[];
  readonly #openEnded: boolean;
  #expression?: RegExp;

  constructor(
    readonly pattern: string,
    syntax: "text" | "name" = "text",
  ) {
    const isName = syntax === "name";
    this.#openEnded = !isName && pattern.endsWith(" *");
    const body = this.#openEnded ? pattern.slice(0, -2) : pattern;
    this.#tokens = (body.match(isName ? NAME_TOKENS : TEXT_TOKENS) ?? []).map((token) => {
      if (token[0] === "*" || token === "?") return token.charAt(0);
      if (isName && token[0] === "[" && token.length > 1) return token;
      return [isName && token[0] === "\\" ? token.slice(-1) : token];
    });
    const isWild = (token: unknown) => typeof token === "string";
    const first = this.#tokens.findIndex(isWild);
    this.prefix = (first < 0 ? this.#tokens : this.#tokens.slice(0, first)).join("");
    this.suffix =
      this.#openEnded || first < 0 ? "" : this.#tokens.slice(this.#tokens.findLastIndex(isWild) + 1).join("");
    this.isLiteral = first < 0;
  }

  fits(text: string): boolean {
    if (!this.isLiteral) return (this.#expression ?? this.#compile()).test(text);
    const { length } = this.prefix;
    return text.startsWith(this.prefix) && (text.length === length || (this.#openEnded && text[length] === " "));
  }

  /** Whether it fits all that `other` fits. */
  covers(other: Wildcard): boolean {
    if (this.pattern === other.pattern) return true;
    const sample = other.#tokens.map((token) => (typeof token === "string" ? ANYTHING : token[0])).join("");
    return this.fits(sample) && (!other.#openEnded || this.fits(`${sample} ${ANYTHING}`));
  }

  /** Whether some value of the unknowns in `text` would fit. */
  mayFit(text: string): boolean {
    const { pattern } = this;
    const reached = new Uint8Array(pattern.length + 1);
    const spread = (passes: (symbol: string | undefined) => boolean) => {
      for (let at = 0; at < pattern.length; at++) if (reached[at] && passes(pattern[at])) reached[at + 1] = 1;
    };
    const isStar = (symbol: string | undefined) => symbol === "*";
    reached[0] = 1;
    spread(isStar);
    for (const character of text) {
      if (character === ANYTHING) spread(() => true);
      else if (character === ANY_WORD) spread((symbol) => symbol !== " ");
      else {
        for (let at = pattern.length; at >= 0; at--) {
          const steps = reached[at - 1] && (pattern[at - 1] === character || pattern[at - 1] === "?");
          reached[at] = steps || (reached[at] && isStar(pattern[at])) ? 1 : 0;
        }
        spread(isStar);
        if (!reached.includes(1)) return false;
      }
    }
    return Boolean(reached[pattern.length] || (this.#openEnded && reached[pattern.length - 2]));
  }

  #compile(): RegExp {
    const sources = this.#tokens.map((token) => {
      if (typeof token !== "string") return quoted(token[0]);
      if (token === "*") return "\n*\n";
      return token === "?" ? `[^${ANYTHING}${ANY_WORD}]` : classSource(token);
    });
    const pieces = sources.join("").split("\n*\n");
    // Each inner piece commits to its first place, so that no pattern can make matching backtrack.
    const source = pieces.map((piece, at) => {
      if (at === 0) return piece;
      return at === pieces.length - 1 ? `.*${piece}` : `(?=(.*?${piece}))\\${at}(?:)`;
    });
    this.#expression = new RegExp(`^${source.join("")}${this.#openEnded ? "(?: |$)" : "$"}`, "s");
    return this.#expression;
  }
}
