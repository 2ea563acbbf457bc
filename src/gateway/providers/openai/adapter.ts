// What Chat Completions and Responses have in common.
import type { Message } from "../../../protocol/messages.js";
import {
  type Adapter,
  BYTES_PER_TOKEN,
  type Encoder,
  type Endpoint,
  type ListedModel,
  originOf,
} from "../../adapter.js";
import { parseJson } from "../../json.js";
import type { Quirks } from "../../quirks.js";
import type { Prompt, SessionOptions, ToolSpec } from "../../session.js";
import { readReply } from "../../stream.js";
import { routeOf } from "./client.js";
import type { Format } from "./format.js";
import { EncodedHistory } from "./history.js";

interface ModelEntry {
  id?: string;
  context_length?: number;
  context_window?: number;
  max_context_length?: number;
  max_model_len?: number;
  meta?: { n_ctx?: number };
}

const MAX_LISTING_CHARACTERS = 8_000_000;

export async function openAiAdapter(format: Format, endpoint: Endpoint): Promise<Adapter> {
  const route = await routeOf(endpoint, "post", format.path);
  return {
    encoder: (options, quirks) => new BodyEncoder(format, options, quirks),
    send: (exchange) => exchange.send(route, endpoint.agent),
    read: (exchange, listeners) => readReply(exchange, format.reader(listeners)),
    async listModels(exchange) {
      await exchange.send(await routeOf(endpoint, "get", "/models"), endpoint.agent);
      const body = parseJson(await exchange.text(MAX_LISTING_CHARACTERS)) as { data?: unknown } | undefined;
      return ([body?.data, body].find(Array.isArray) ?? []).map(listedModelOf);
    },
  };
}

function listedModelOf(entry: ModelEntry | null): ListedModel {
  const { id, max_model_len, context_length, context_window, max_context_length, meta } = entry ?? {};
  const window = max_model_len ?? context_length ?? context_window ?? max_context_length ?? meta?.n_ctx;
  return { id, contextWindow: typeof window === "number" && window > 0 ? window : undefined };
}

const START = Buffer.from("{");
const END = Buffer.from("]}");
const encodedTools = new WeakMap<readonly ToolSpec[], Map<Format, Buffer>>();

/** The start of a request. */
function toolsPiece(format: Format, tools: readonly ToolSpec[]): Buffer {
  const byFormat = encodedTools.get(tools) ?? new Map<Format, Buffer>();
  const piece = byFormat.get(format) ?? Buffer.from(`{"tools":${JSON.stringify(tools.map(format.tool))},`);
  encodedTools.set(tools, byFormat.set(format, piece));
  return piece;
}

class BodyEncoder implements Encoder {
  readonly #origin: string;
  readonly maxOutput: number | undefined;
  readonly #fields: object;
  #history: { messages: readonly Message[]; encoded: EncodedHistory } | undefined;
  /** From the first setting to the system prompt. */
  #settings: { system: string; bytes: Buffer } | undefined;

  constructor(
    private readonly format: Format,
    options: SessionOptions,
    private readonly quirks: Quirks,
  ) {
    const { target, effort, temperature, topP } = options;
    this.#origin = originOf(target);
    this.maxOutput = quirks.no_output_limit ? undefined : (quirks.outputLimit ?? target.max_output_tokens);
    const settings = {
      model: target.model,
      maxOutput: this.maxOutput,
      effort: quirks.no_reasoning_effort ? undefined : effort,
      temperature: quirks.no_temperature ? undefined : temperature,
      topP: quirks.no_top_p ? undefined : topP,
    };
    this.#fields = format.fields(settings, quirks);
  }

  encode({ system, tools, messages, withoutTools }: Prompt, count: number): ReturnType<Encoder["encode"]> {
    const { format } = this;
    if (this.#settings?.system !== system) {
      const fields = { ...this.#fields, [format.historyField]: [{ role: "system", content: system.toWellFormed() }] };
      this.#settings = { system, bytes: Buffer.from(JSON.stringify(fields).slice("{".length, -END.length)) };
    }
    if (this.#history?.messages !== messages)
      this.#history = { messages, encoded: new EncodedHistory(format, this.#origin, this.quirks) };
    const history = this.#history.encoded;
    const listsTools = tools.length > 0 && (!withoutTools || this.quirks.requires_tools);
    const head = [listsTools ? toolsPiece(this.format, tools) : START];
    if (listsTools && withoutTools) head.push(Buffer.from('"tool_choice":"none",'));
    head.push(this.#settings.bytes);
    history.catchUp(messages, count);
    const headTokens = head.reduce((sum, piece) => sum + piece.length, 0) / BYTES_PER_TOKEN;
    return {
      pieces: [...head, ...history.pieces, END],
      estimatedTokens: Math.ceil(headTokens + Math.max(0, history.estimatedTokens)),
    };
  }
}
