import type { Draft } from "../../adapter.js";
import { asText } from "../../json.js";
import type { Listeners } from "../../session.js";
import type { ReplyReader } from "../../stream.js";

interface Block {
  type?: string;
  text?: string;
  thinking?: string;
  signature?: string;
  id?: string;
  name?: string;
  input?: unknown;
  /** Of `input`, as far as it has been streamed. */
  partial_json?: string;
}

type Counts = Partial<Record<`${"input" | "output" | "cache_read_input" | "cache_creation_input"}_tokens`, number>>;

/** A stream event, or a whole message. */
interface Event {
  type?: string;
  index?: number;
  message?: Event;
  content?: Block[];
  content_block?: Block;
  delta?: Block & { stop_reason?: string | null };
  stop_reason?: string | null;
  usage?: Counts;
}

/** One block of a reply: the length of a text, a call, or thinking as it came. */
export type Slot = number | "call" | object;

const STREAMED = ["text", "thinking", "signature", "partial_json"] as const;

export class MessagesReader implements ReplyReader<Event> {
  closed = false;
  readonly #blocks = new Map<number | undefined, Block>();
  readonly #counts: Counts = {};
  #finish: string | undefined;

  constructor(private readonly listeners: Listeners) {}

  get finished(): boolean {
    return this.#finish !== undefined;
  }

  take(event: Event): number {
    const { type, index, content_block, delta } = event;
    const { usage = {}, stop_reason, content = [] } = event.message ?? event;
    // Counts are totals so far, and some servers repeat earlier ones as 0 or null.
    for (const [name, count] of Object.entries(usage ?? {})) if (count) this.#counts[name as keyof Counts] = count;
    this.#finish = asText(delta?.stop_reason ?? stop_reason) || this.#finish;
    this.closed = type === "message_stop";
    if (type === "content_block_delta" && delta) return this.#extend(index, delta);
    if (content_block) return this.#open(index, content_block);
    return type === "message" ? content.reduce((sum, block, at) => sum + this.#open(at, block), 0) : 0;
  }

  #open(index: number | undefined, block: Block): number {
    this.#blocks.set(index, block);
    this.#tell(block);
    return JSON.stringify(block).length;
  }

  #extend(index: number | undefined, delta: Block): number {
    const block = this.#blocks.get(index) ?? { type: delta.type?.replace("_delta", "") };
    this.#blocks.set(index, block);
    let added = 0;
    for (const field of STREAMED) {
      const more = asText(delta[field]);
      if (more) block[field] = (block[field] ?? "") + more;
      added += more.length;
    }
    this.#tell(delta);
    return added;
  }

  #tell({ text, thinking }: Block): void {
    if (thinking) this.listeners.onReasoning?.(asText(thinking));
    if (text) this.listeners.onText?.(asText(text));
  }

  draft(): Draft {
    const {
      input_tokens = 0,
      cache_read_input_tokens: cached = 0,
      cache_creation_input_tokens: cacheWrite = 0,
    } = this.#counts;
    const tokens = {
      input: input_tokens + cached + cacheWrite,
      output: this.#counts.output_tokens,
      cached,
      cacheWrite,
    };
    const draft: Draft = { text: "", calls: [], finish: this.#finish, tokens };
    const slots: Slot[] = [];
    for (const block of this.#blocks.values()) {
      if (block.type === "text") {
        draft.text += asText(block.text);
        slots.push(asText(block.text).length);
      } else if (block.type === "tool_use" && this.#finish !== "refusal") {
        const json = block.partial_json ?? asText(block.input);
        draft.calls.push({ id: asText(block.id), name: asText(block.name), arguments: json });
        slots.push("call");
      } else if (block.type === "redacted_thinking" || (block.type === "thinking" && block.signature)) {
        // Thinking that was cut off has no signature, and would be refused.
        slots.push(block);
        draft.isBound = true;
      }
    }
    if (draft.isBound) draft.carry = { slots };
    return draft;
  }
}
