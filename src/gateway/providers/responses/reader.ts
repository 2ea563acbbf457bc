import type { Response, ResponseOutputItem, ResponseStreamEvent } from "openai/resources/responses/responses";
import type { Draft } from "../../adapter.js";
import { errorInStream } from "../../faults.js";
import { asText } from "../../json.js";
import type { Listeners } from "../../session.js";
import type { ReplyReader } from "../../stream.js";

type Event = ResponseStreamEvent | (Response & { type?: undefined });

/** What it takes to send an item back as it came. Reasoning is valid only just before the item that it led to. */
export type CallCarry = { reasoning?: object[]; fields?: Record<string, unknown> };
export type TextCarry = CallCarry & { callsBefore: number; length: number };

export const TEXT_GAP = "\n\n";

/** Servers send `null` for fields that they refuse to be sent. */
const withoutNulls = (item: object): Record<string, unknown> =>
  Object.fromEntries(Object.entries(item).filter(([, value]) => value != null));

function replyIn(items: ResponseOutputItem[]): Pick<Draft, "text" | "calls" | "carry"> {
  const calls: Draft["calls"] = [];
  const texts: string[] = [];
  const carried: TextCarry[] = [];
  const pending: object[] = [];
  let lacksReasoning = false;
  // An id makes the server look for the reasoning that went with it.
  const carryOf = ({ id, ...fields }: Record<string, unknown>): CallCarry => ({
    ...(pending.length > 0 && { reasoning: pending.splice(0) }),
    fields: withoutNulls({ id: lacksReasoning ? undefined : id, ...fields }),
  });
  for (const item of items) {
    if (item.type === "reasoning") {
      // Nothing is stored, so an item that is only an id could not be looked up again.
      lacksReasoning = !item.encrypted_content && !item.content?.length;
      if (!lacksReasoning) pending.push(withoutNulls(item));
    } else if (item.type === "function_call") {
      const { type: _, call_id, name, arguments: json, ...fields } = item;
      calls.push({ id: asText(call_id), name: asText(name), arguments: asText(json), carry: carryOf(fields) });
    } else if (item.type === "message") {
      const { id, status, phase, content } = item;
      const text = content.map((part) => (part.type === "refusal" ? part.refusal : part.text)).join("");
      if (!text) continue;
      texts.push(text);
      carried.push({ ...carryOf({ id, status, phase }), callsBefore: calls.length, length: text.length });
    }
  }
  return { text: texts.join(TEXT_GAP), calls, carry: carried.length > 0 ? { texts: carried } : undefined };
}

export class ResponsesReader implements ReplyReader<Event> {
  readonly #items: ResponseOutputItem[] = [];
  #response: Response | undefined;
  #text = "";
  /** The characters of unfinished items that were counted as deltas. */
  #counted = 0;

  constructor(private readonly listeners: Listeners) {}

  get finished(): boolean {
    return this.#response !== undefined;
  }

  get closed(): boolean {
    return this.finished;
  }

  take(event: Event): number {
    switch (event.type) {
      case "response.output_text.delta":
      case "response.refusal.delta":
        this.#text += asText(event.delta);
        this.listeners.onText?.(asText(event.delta));
        break;
      case "response.reasoning_text.delta":
      case "response.reasoning_summary_text.delta":
        this.listeners.onReasoning?.(asText(event.delta));
        break;
      case "response.reasoning_summary_part.done":
        this.listeners.onReasoning?.(TEXT_GAP);
        break;
      case "response.output_item.added":
        return 1;
      case "response.output_item.done":
        this.#items.push(event.item);
        return this.#uncounted(event.item);
      case "response.completed":
      case "response.incomplete":
      case "response.failed":
        return this.#end(event.response);
      case undefined:
        return event.output ? this.#end(event) : 0;
      case "error":
        throw errorInStream(event);
    }
    const added = "delta" in event ? asText(event.delta).length : 0;
    this.#counted += added;
    return added;
  }

  #uncounted(value: unknown): number {
    const size = JSON.stringify(value).length;
    const counted = Math.min(size, this.#counted);
    this.#counted -= counted;
    return size - counted;
  }

  #end(response: Response): number {
    if (response.error || response.status === "failed") throw errorInStream(response.error ?? "The response failed.");
    this.#response = response;
    return this.#items.length > 0 ? 0 : this.#uncounted(response.output ?? []);
  }

  draft(): Draft {
    const { output, usage, incomplete_details, status } = this.#response ?? {};
    const reason = incomplete_details?.reason;
    const draft: Draft = {
      ...replyIn(output && output.length >= this.#items.length ? output : this.#items),
      finish:
        reason ??
        (status === "incomplete" ? "length" : status === "cancelled" ? status : this.finished ? "stop" : undefined),
      tokens: {
        input: usage?.input_tokens,
        output: usage?.output_tokens,
        cached: usage?.input_tokens_details?.cached_tokens,
        cacheWrite: usage?.input_tokens_details?.cache_write_tokens,
      },
      cost: (usage as { cost?: number } | undefined)?.cost,
    };
    draft.text ||= this.#text;
    if (!this.#text && draft.text) this.listeners.onText?.(draft.text);
    return draft;
  }
}
