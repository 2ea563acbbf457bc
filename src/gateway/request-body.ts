import type { Message } from "../protocol/messages.js";
import type { Api } from "./api.js";
import { BYTES_PER_TOKEN, EncodedHistory } from "./history.js";
import type { Quirks } from "./quirks.js";
import type { Prompt, SessionOptions, ToolSpec } from "./session.js";

export interface RequestBody {
  pieces: Buffer[];
  estimatedTokens: number;
}

const END = Buffer.from("]}");
const encodedTools = new WeakMap<readonly ToolSpec[], Map<Api, Buffer>>();

/** The start of a request. */
function toolsPiece(api: Api, tools: readonly ToolSpec[]): Buffer {
  const byApi = encodedTools.get(tools) ?? new Map<Api, Buffer>();
  const piece = byApi.get(api) ?? Buffer.from(`{"tools":${JSON.stringify(tools.map(api.tool))},`);
  encodedTools.set(tools, byApi.set(api, piece));
  return piece;
}

/** Makes the requests of one conversation under one set of quirks. */
export class BodyEncoder {
  readonly origin: string;
  readonly maxOutput: number | undefined;
  readonly #fields: object;
  #history: { messages: readonly Message[]; encoded: EncodedHistory } | undefined;
  /** From the first setting to the system prompt. */
  #settings: { system: string; bytes: Buffer } | undefined;

  constructor(
    private readonly api: Api,
    options: SessionOptions,
    readonly quirks: Quirks,
  ) {
    const { target, effort, temperature, topP } = options;
    this.origin = `${target.provider.api} ${target.providerName}/${target.model}`;
    this.maxOutput = quirks.no_output_limit ? undefined : (quirks.outputLimit ?? target.max_output_tokens);
    const settings = {
      model: target.model,
      maxOutput: this.maxOutput,
      effort: quirks.no_reasoning_effort ? undefined : effort,
      temperature: quirks.no_temperature ? undefined : temperature,
      topP: quirks.no_top_p ? undefined : topP,
    };
    this.#fields = api.fields(settings, quirks);
  }

  /** Takes the first `count` messages. */
  encode({ system, tools, messages, withoutTools }: Prompt, count: number): RequestBody {
    const { api } = this;
    if (this.#settings?.system !== system) {
      const fields = { ...this.#fields, [api.historyField]: [api.system(system.toWellFormed())] };
      this.#settings = { system, bytes: Buffer.from(JSON.stringify(fields).slice("{".length, -END.length)) };
    }
    if (this.#history?.messages !== messages)
      this.#history = { messages, encoded: new EncodedHistory(api, this.origin, this.quirks) };
    const history = this.#history.encoded;
    const listsTools = tools.length > 0 && (!withoutTools || this.quirks.requires_tools);
    const head = [listsTools ? toolsPiece(this.api, tools) : Buffer.from("{")];
    if (listsTools && withoutTools) head.push(Buffer.from('"tool_choice":"none",'));
    head.push(this.#settings.bytes);
    history.catchUp(messages, count);
    const headTokens = head.reduce((sum, piece) => sum + piece.length, 0) / BYTES_PER_TOKEN;
    return {
      pieces: [...head, history.bytes, END],
      estimatedTokens: Math.ceil(headTokens + Math.max(0, history.estimatedTokens)),
    };
  }
}
