// Prompt caching and its bill, as Anthropic documents them.
import { type Body, positionsOf, unmarked } from "./request.js";

/** Prices, as multiples of that of an input token. */
const RATES = { read: 0.1, write: 1.25, writeForAnHour: 2, output: 5 };
const LEAST_TOKENS = 1024;
/** How many blocks are searched from each mark, its own included. */
const LOOK_BACK = 20;
const LIFE_MS = { minutes: 5 * 60_000, hour: 60 * 60_000 };
const IMAGE_TOKENS = 1500;

/** What the requests to the Messages API cost, in input tokens' worth. */
export interface Bill {
  charged: number;
  /** With no caching. */
  uncached: number;
  /** If each block were written once, when it was first sent, and read from then on. */
  perfect: number;
}

export interface InputCounts {
  /** All of them, cached or not. */
  input: number;
  cached: number;
  cacheWrite: number;
}

export class PromptCache {
  readonly bill: Bill = { charged: 0, uncached: 0, perfect: 0 };
  readonly #entries = new Map<string, { lifeMs: number; usedAt: number }>();
  readonly #everSent = new Set<string>();

  /** Counts a request as it arrives. Others can read what it writes only after `begin`, when its reply starts. */
  take(body: Body): InputCounts & { begin(outputTokens: number): void } {
    const { model, tool_choice, thinking, output_config } = body;
    // A change in these leaves only the tools and the system prompt cached.
    const settings = JSON.stringify([tool_choice, thinking, output_config]);
    let input = 0;
    const ends = positionsOf(body).map(({ block, path, digest }, at, { length }) => {
      input += block.type === "image" ? IMAGE_TOKENS : Math.ceil(Buffer.byteLength(unmarked(block)) / 4);
      const mark = block.cache_control ?? (at === length - 1 ? body.cache_control : undefined);
      const content = `${model} ${digest}`;
      return { tokens: input, mark, content, key: path.startsWith("messages") ? content + settings : content };
    });
    const now = performance.now();
    const hit = ends.findLast(({ key }, at) => {
      const { usedAt = 0, lifeMs = 0 } = this.#entries.get(key) ?? {};
      return now - usedAt < lifeMs && ends.slice(at, at + LOOK_BACK).some(({ mark }) => mark);
    });
    const cached = hit?.tokens ?? 0;
    const marked = ends.filter(({ mark, tokens }) => mark && tokens >= LEAST_TOKENS);
    const writtenUpTo = (end: { tokens: number } | undefined) => Math.max(0, (end?.tokens ?? 0) - cached);
    const cacheWrite = writtenUpTo(marked.at(-1));
    const forAnHour = writtenUpTo(marked.findLast(({ mark }) => mark?.ttl === "1h"));

    const begin = (outputTokens: number): void => {
      const output = outputTokens * RATES.output;
      const repeated = ends.findLast(({ content }) => this.#everSent.has(content))?.tokens ?? 0;
      const writes = (cacheWrite - forAnHour) * RATES.write + forAnHour * RATES.writeForAnHour;
      this.bill.charged += cached * RATES.read + writes + (input - cached - cacheWrite) + output;
      this.bill.uncached += input + output;
      this.bill.perfect += repeated * RATES.read + (input - repeated) * RATES.write + output;
      for (const { content } of ends) this.#everSent.add(content);
      for (const { key, mark } of hit ? [hit, ...marked] : marked) {
        const lifeMs = Math.max(
          mark?.ttl === "1h" ? LIFE_MS.hour : LIFE_MS.minutes,
          this.#entries.get(key)?.lifeMs ?? 0,
        );
        this.#entries.set(key, { lifeMs, usedAt: performance.now() });
      }
    };
    return { input, cached, cacheWrite, begin };
  }
}
