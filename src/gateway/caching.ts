// What each provider needs to be told, if anything, for it to cache the start of a request.
import type { ModelTarget } from "../config/settings.js";
import type { Prompt, ToolSpec } from "./session.js";

export const digestOf = (text: string): string =>
  process.getBuiltinModule("node:crypto").hash("sha256", text, "base64url").slice(0, 22);

/** On Chat Completions, routers pass marks on to Claude, and Alibaba's models take them too. */
export const wantsCacheMarks = ({ model, preset }: ModelTarget): boolean =>
  /claude/i.test(model) || (/qwen/i.test(model) && (preset === "openrouter" || preset === "dashscope"));

/** The same for a conversation's turns, resumes and forks, so that they reach the machine that has its cache. */
export function cacheKeyOf({ model, preset }: ModelTarget, { system, messages }: Prompt): string | undefined {
  const takesKey = /^(openai|azure|mistral)$/.test(preset ?? "") || /^(gpt-\d|o\d)/.test(model);
  return takesKey ? digestOf(`${system}\0${messages[0]?.text}`) : undefined;
}

const CACHE_LIFE_MS = 5 * 60_000;

/** A provider's cache serves a prefix only once a reply to it has begun. Until then, each request pays to write it. */
export class WarmPrefixes {
  readonly #byTools = new WeakMap<readonly ToolSpec[], Map<string, { usedAt: number; written: Promise<void> }>>();

  /** The first to use a cold prefix gets `done`, to call when its reply begins. The others get `written`, to wait for. */
  use(model: string, { system, tools }: Prompt): { done?: () => void; written?: Promise<void> } {
    const prefixes = this.#byTools.get(tools) ?? new Map();
    this.#byTools.set(tools, prefixes);
    const key = `${model}\0${system}`;
    const usedAt = performance.now();
    const earlier = prefixes.get(key);
    let done: (() => void) | undefined;
    const isWarm = earlier && usedAt - earlier.usedAt < CACHE_LIFE_MS;
    const written = isWarm ? earlier.written : new Promise<void>((resolve) => (done = resolve));
    prefixes.set(key, { usedAt, written });
    return isWarm ? { written } : { done };
  }
}
