import type { ModelTarget, Price } from "../config/settings.js";
import type { Usage } from "../protocol/messages.js";
import { BYTES_PER_TOKEN, type Draft } from "./adapter.js";

/** What providers that count cache writes charge for them, as a multiple of the input price. */
const CACHE_WRITE = 1.25;

const countOf = (value: unknown): number => (Number.isFinite(value) ? Math.max(0, value as number) : 0);

/** What a server calls its items is no part of what the model wrote. */
const withoutIds = (key: string, value: unknown): unknown => (key === "fields" ? undefined : value);

function costAt(price: Price, { inputTokens, outputTokens, cachedTokens, cacheWriteTokens = 0 }: Usage): number {
  const rates = price.tiers?.findLast(({ above }) => inputTokens > above) ?? price;
  const { input, output, cached_input = input, cache_write = input * CACHE_WRITE } = rates;
  const uncached = inputTokens - cachedTokens - cacheWriteTokens;
  return (
    (uncached * input + cachedTokens * cached_input + cacheWriteTokens * cache_write + outputTokens * output) / 1e6
  );
}

export function usageOf(
  { text, calls, carry, tokens, cost }: Draft,
  estimatedInput: number,
  target: ModelTarget,
): Usage {
  const input = countOf(tokens?.input);
  const output = countOf(tokens?.output);
  const inputTokens = input || estimatedInput;
  const outputTokens =
    output || Math.ceil(Buffer.byteLength(text + JSON.stringify([calls, carry], withoutIds)) / BYTES_PER_TOKEN);
  const cachedTokens = Math.min(inputTokens, countOf(tokens?.cached));
  const usage: Usage = { inputTokens, outputTokens, cachedTokens, estimated: !input || !output };
  const written = Math.min(inputTokens - cachedTokens, countOf(tokens?.cacheWrite));
  if (written > 0) usage.cacheWriteTokens = written;
  // A written price may be in another currency, so the server's own figure replaces only the catalog's.
  const { price, known } = target;
  if (Number.isFinite(cost) && price === known?.price) usage.cost = countOf(cost);
  else if (price) usage.cost = costAt(price, usage);
  return usage;
}
