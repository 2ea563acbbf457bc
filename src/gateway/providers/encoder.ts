/// <reference lib="es2024.string" />
import { nearestEffort } from "../../config/effort.js";
import { BYTES_PER_TOKEN, type Encoder, originOf } from "../adapter.js";
import { cacheKeyOf, digestOf } from "../caching.js";
import type { Quirks } from "../quirks.js";
import type { Prompt, SessionOptions, ToolSpec } from "../session.js";
import type { Format } from "./format.js";
import { EncodedHistory } from "./history.js";

const START = Buffer.from("{");
const encodedTools = new WeakMap<readonly ToolSpec[], Map<Format, Buffer>>();

/** The start of a request. */
function toolsPiece(format: Format, tools: readonly ToolSpec[]): Buffer {
  const byFormat = encodedTools.get(tools) ?? new Map<Format, Buffer>();
  const piece = byFormat.get(format) ?? Buffer.from(`{"tools":${JSON.stringify(tools.map(format.tool))},`);
  encodedTools.set(tools, byFormat.set(format, piece));
  return piece;
}

/** What is kept for as long as the prompt and the tools stay, and the conversation only grows. */
interface Encoded extends Pick<Prompt, "system" | "tools" | "messages"> {
  history: EncodedHistory;
  opening?: { lacksOpeningThought: boolean; bytes: Buffer };
}

export class BodyEncoder implements Encoder {
  readonly maxOutput: number | undefined;
  readonly marksCache: boolean;
  readonly #end: Buffer;
  #encoded: Encoded | undefined;
  #leftOutTools = false;

  constructor(
    private readonly format: Format,
    private readonly options: SessionOptions,
    private readonly quirks: Quirks,
  ) {
    const limit = quirks.no_output_limit ? undefined : (quirks.outputLimit ?? options.target.max_output_tokens);
    this.maxOutput = limit ?? format.defaultOutput?.(options, quirks);
    this.marksCache = format.markAt !== undefined;
    this.#end = Buffer.from(format.end);
  }

  encode(prompt: Prompt, count: number): ReturnType<Encoder["encode"]> {
    const { format } = this;
    const { tools, messages, withoutTools } = prompt;
    const encoded = this.#encodedFor(prompt);
    const { history } = encoded;
    history.catchUp(messages, count);
    // Small servers ignore `tool_choice`. For the others, a change of tools would cost the cache and the reasoning.
    const keepsTools =
      this.quirks.requires_tools ||
      format.isStrict ||
      this.marksCache ||
      history.hasBoundReasoning ||
      this.options.target.known;
    this.#leftOutTools = tools.length > 0 && Boolean(withoutTools) && !keepsTools;
    const listsTools = tools.length > 0 && !this.#leftOutTools;
    const head = [listsTools ? toolsPiece(format, tools) : START];
    if (listsTools && withoutTools) head.push(Buffer.from(`"tool_choice":${JSON.stringify(format.noCalls)},`));
    head.push(this.#opening(encoded));
    const headTokens = head.reduce((sum, piece) => sum + piece.length, 0) / BYTES_PER_TOKEN;
    return {
      pieces: [...head, ...history.pieces, this.#end],
      estimatedTokens: Math.ceil(headTokens + Math.max(0, history.estimatedTokens)),
    };
  }

  prefix(): string {
    // No later request starts as one without its tools did.
    return this.#leftOutTools ? "none" : (this.#encoded?.history.prefix() ?? "none");
  }

  #encodedFor({ system, tools, messages }: Prompt): Encoded {
    const kept = this.#encoded;
    if (kept?.messages === messages && kept.tools === tools && kept.system === system) return kept;
    const head = () => digestOf(`${system}\0${toolsPiece(this.format, tools)}`);
    const history = new EncodedHistory(this.format, originOf(this.options.target), this.quirks, head);
    this.#encoded = { system, tools, messages, history };
    return this.#encoded;
  }

  #opening(encoded: Encoded): Buffer {
    const { format, quirks, maxOutput } = this;
    const lacksOpeningThought = Boolean(format.isStrict) && encoded.history.lacksOpeningThought;
    if (encoded.opening?.lacksOpeningThought === lacksOpeningThought) return encoded.opening.bytes;
    const { target, effort, temperature, topP } = this.options;
    const settings = {
      target,
      maxOutput,
      effort: quirks.no_reasoning_effort ? undefined : effort && nearestEffort(effort, target.known?.efforts),
      temperature: quirks.no_temperature ? undefined : temperature,
      topP: quirks.no_top_p ? undefined : topP,
      cacheKey: quirks.no_cache_key ? undefined : cacheKeyOf(target, encoded),
      lacksOpeningThought,
    };
    const bytes = Buffer.from(format.opening(encoded.system.toWellFormed(), settings, quirks));
    encoded.opening = { lacksOpeningThought, bytes };
    return bytes;
  }
}
