// Some servers drop part of a prompt that is too long, and answer as if they had read it all.
import type { Message } from "../protocol/messages.js";

/** Smaller counts are no window's, and come from servers that leave out what they had cached. */
const LEAST_WINDOW = 1024;
/** No tokenizer packs more of a text into a token, once runs of one character are set aside. */
const MOST_CHARACTERS_PER_TOKEN = 8;
/** A count that falls this far short of the estimate is looked into. */
const SUSPECT = 0.9;
/** The first request may itself have been cut. */
const LEAST_TOKENS_PER_ESTIMATE = 0.75;

const leastTokens = (texts: string[]): number =>
  texts.reduce((sum, text) => sum + text.replace(/(.)\1{2,1000}/gs, "$1").length, 0) / MOST_CHARACTERS_PER_TOKEN;

const fillsUsualWindow = (tokens: number): boolean => 2 ** Math.ceil(Math.log2(tokens)) - tokens < 16;

export interface Sent {
  messages: readonly Message[];
  /** How many of the messages were sent. */
  count: number;
  estimatedTokens: number;
}

export interface Judgement {
  /** `cut` is certain. `short` may also be a frugal tokenizer. */
  verdict: "whole" | "short" | "cut";
  /** The tokens that were sent: the estimate, corrected by what the server counted in a request that it read whole. */
  expected: number;
}

/** Compares the prompt tokens that a server reports for one conversation with what it was sent. */
export class PromptCounts {
  /** The most that the server is known to have read. */
  largest = 0;
  #first: (Sent & { tokens: number }) | undefined;
  #latest = 0;
  #tokensPerEstimate = 1;
  #isReliable = true;

  judge(sent: Sent, tokens: number): Judgement {
    const expected = sent.estimatedTokens * this.#tokensPerEstimate;
    return { verdict: this.#verdict(sent, tokens, expected), expected: Math.max(expected, tokens) };
  }

  #verdict(sent: Sent, tokens: number, expected: number): Judgement["verdict"] {
    const first = this.#first?.messages === sent.messages ? this.#first : undefined;
    // A server that cuts keeps the system prompt, so one that counts far less is counting something else.
    if (tokens < LEAST_WINDOW || (first && tokens < first.tokens / 2)) this.#isReliable = false;
    if (!this.#isReliable) return "whole";
    const isStuck = tokens === this.#latest;
    this.#latest = tokens;
    this.largest = Math.max(this.largest, tokens);
    if (tokens >= SUSPECT * expected) {
      this.#note(sent, tokens, first === undefined);
      return "whole";
    }
    const added = sent.messages.slice(first?.count ?? 0, sent.count).map(({ text }) => text);
    const isImpossible = tokens < (first?.tokens ?? 0) + leastTokens(added);
    // A count that never changes, or has nothing to be compared with, proves a cut only at a window's usual size.
    if (isImpossible && ((first && !isStuck) || fillsUsualWindow(tokens))) return "cut";
    if (!fillsUsualWindow(tokens)) this.#note(sent, tokens, first === undefined);
    return "short";
  }

  #note(sent: Sent, tokens: number, isFirst: boolean): void {
    if (!isFirst) return;
    this.#first = { ...sent, tokens };
    this.#tokensPerEstimate = Math.max(LEAST_TOKENS_PER_ESTIMATE, tokens / sent.estimatedTokens);
  }
}
