import type { CompletionUsage } from "openai/resources/completions";
import type { Draft } from "../../adapter.js";
import { errorInStream } from "../../faults.js";
import { asText } from "../../json.js";
import type { Listeners } from "../../session.js";
import type { ReplyReader } from "../../stream.js";
import { CallAssembler, type CallPiece } from "./calls.js";

/** One of OpenRouter's blocks of reasoning, or a fragment of one. */
interface Detail {
  type?: string;
  index?: number;
  text?: string;
  summary?: string;
  signature?: string;
  format?: string;
}

interface Delta {
  content?: string | { type: string; text?: string; thinking?: string | { text?: string }[] }[] | null;
  refusal?: string | null;
  tool_calls?: CallPiece[] | null;
  reasoning_content?: string | null;
  reasoning?: string | null;
  reasoning_details?: Detail[] | null;
  extra_content?: unknown;
}

type ChatUsage = Partial<CompletionUsage> & {
  prompt_cache_hit_tokens?: number;
  cached_tokens?: number;
  cache_read_input_tokens?: number;
  cache_creation_input_tokens?: number;
  prompt_tokens_details?: { cache_creation_input_tokens?: number } | null;
  cost?: number;
  /** With the person's own key, OpenRouter's `cost` is only its fee. */
  is_byok?: boolean;
  cost_details?: { upstream_inference_cost?: number | null };
};

interface Chunk {
  choices?: { delta?: Delta; message?: Delta; finish_reason?: string | null; usage?: ChatUsage; error?: unknown }[];
  usage?: ChatUsage | null;
  system_fingerprint?: string;
}

const textOf = ({ content, refusal }: Delta): string =>
  asText((Array.isArray(content) ? content.map((part) => part.text ?? "").join("") : content) || refusal);

/** Mistral's reasoning is a part of the content. */
function thinkingOf({ content }: Delta): string {
  if (!Array.isArray(content)) return "";
  const texts = content.flatMap(({ thinking }) =>
    Array.isArray(thinking) ? thinking.map(({ text }) => text) : thinking,
  );
  return texts.join("");
}

/** Claude's blocks are bound to what came before them. Gemini's are not, and must always go back. */
const isBound = ({ format, signature }: Detail): boolean => format?.startsWith("anthropic") ?? Boolean(signature);

function tokensOf(usage: ChatUsage = {}): Draft["tokens"] {
  const { prompt_tokens: input = 0, prompt_tokens_details: details } = usage;
  return {
    input,
    // Gemini counts reasoning in the total alone.
    output: Math.max(usage.completion_tokens ?? 0, input && (usage.total_tokens ?? 0) - input),
    cached:
      details?.cached_tokens || usage.prompt_cache_hit_tokens || usage.cached_tokens || usage.cache_read_input_tokens,
    cacheWrite:
      details?.cache_write_tokens || details?.cache_creation_input_tokens || usage.cache_creation_input_tokens,
  };
}

function costOf({ cost, is_byok, cost_details }: ChatUsage = {}): number | undefined {
  return typeof cost === "number" ? cost + ((is_byok && cost_details?.upstream_inference_cost) || 0) : undefined;
}

/** Some servers send the same words in several of these fields. */
function reasoningOf({ reasoning_content, reasoning, reasoning_details }: Delta): string {
  const text = reasoning_content || reasoning || reasoning_details?.map((part) => part.text ?? part.summary).join("");
  return typeof text === "string" ? text : "";
}

export class ChatReader implements ReplyReader<Chunk> {
  readonly closed = false;
  readonly #calls = new CallAssembler();
  #text = "";
  #carry: Pick<Delta, "reasoning_content" | "reasoning" | "reasoning_details" | "extra_content"> & {
    thinking?: string;
  } = {};
  #isOllama = false;
  #finish: string | undefined;
  #usage: ChatUsage | undefined;

  constructor(private readonly listeners: Listeners) {}

  get finished(): boolean {
    return this.#finish !== undefined;
  }

  take(chunk: Chunk): number {
    const choice = chunk.choices?.[0];
    this.#usage = chunk.usage ?? choice?.usage ?? this.#usage;
    if (!choice) return 0;
    const finish = asText(choice.finish_reason) || undefined;
    if (choice.error) throw errorInStream(choice.error);
    this.#isOllama ||= chunk.system_fingerprint === "fp_ollama";
    this.#finish = finish ?? this.#finish;

    const delta = choice.delta ?? choice.message ?? {};
    const thinking = thinkingOf(delta);
    if (thinking) this.#carry.thinking = (this.#carry.thinking ?? "") + thinking;
    const reasoning = reasoningOf(delta) || thinking;
    if (reasoning) this.listeners.onReasoning?.(reasoning);
    const text = textOf(delta);
    this.#text += text;
    if (text) this.listeners.onText?.(text);
    let added = text.length + thinking.length + this.#takeReasoning(delta);
    for (const piece of delta.tool_calls ?? []) added += this.#calls.add(piece);
    return added;
  }

  #takeReasoning(delta: Delta): number {
    const carry = this.#carry;
    let added = 0;
    for (const field of ["reasoning_content", "reasoning"] as const) {
      const text = delta[field];
      if (typeof text !== "string") continue;
      carry[field] = (carry[field] ?? "") + text;
      added += text.length;
    }
    if (delta.extra_content) carry.extra_content = delta.extra_content;
    for (const fragment of delta.reasoning_details ?? []) {
      carry.reasoning_details ??= [];
      const block = carry.reasoning_details.at(-1);
      const field = fragment.type === "reasoning.summary" ? "summary" : "text";
      const continues = block && block.type === fragment.type && block.index === fragment.index && !block.signature;
      // A signature covers a whole block, so its fragments must go back joined.
      if (continues && fragment.type !== "reasoning.encrypted") {
        Object.assign(block, fragment, { [field]: (block[field] ?? "") + (fragment[field] ?? "") });
        added += fragment[field]?.length ?? 0;
      } else {
        carry.reasoning_details.push(fragment);
        added += JSON.stringify(fragment).length;
      }
    }
    return added;
  }

  draft(): Draft {
    const carry = this.#carry;
    if (carry.reasoning_details) delete carry.reasoning;
    return {
      text: this.#text,
      calls: this.#calls.calls,
      carry: Object.keys(carry).length > 0 ? carry : undefined,
      finish: this.#finish,
      tokens: tokensOf(this.#usage),
      cost: costOf(this.#usage),
      isBound: carry.reasoning_details?.some(isBound),
      isOllama: this.#isOllama,
    };
  }
}
