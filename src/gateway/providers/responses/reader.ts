import type { Response, ResponseOutputItem, ResponseStreamEvent } from "openai/resources/responses/responses";
import type { Draft } from "../../adapter.js";
import { errorInStream } from "../../faults.js";
import { asText } from "../../json.js";
import type { Listeners } from "../../session.js";
import type { ReplyReader } from "../../stream.js";

type Event = ResponseStreamEvent | (Response & { type?: undefined });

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
    const { output, usage, incomplete_details } = this.#response ?? {};
    const reason = incomplete_details?.reason;
    const draft: Draft = {
      text: "",
      calls: [],
      finish: reason === "max_output_tokens" ? "length" : (reason ?? (this.finished ? "stop" : undefined)),
      tokens: {
        input: usage?.input_tokens,
        output: usage?.output_tokens,
        cached: usage?.input_tokens_details?.cached_tokens,
      },
    };
    // A reasoning item is valid only just before the item that it led to, so it travels with that item.
    const reasoning: object[] = [];
    const beforeText: object[] = [];
    const texts: string[] = [];
    for (const item of output && output.length >= this.#items.length ? output : this.#items) {
      // Nothing is stored, so an item that is only an id could not be looked up again.
      if (item.type === "reasoning" && (item.encrypted_content || item.content?.length)) {
        const { status: _, ...sendable } = item;
        reasoning.push(sendable);
      } else if (item.type === "function_call") {
        const carry = reasoning.length > 0 ? { reasoning: reasoning.splice(0) } : undefined;
        draft.calls.push({
          id: asText(item.call_id),
          name: asText(item.name),
          arguments: asText(item.arguments),
          carry,
        });
      } else if (item.type === "message") {
        const text = item.content.map((part) => (part.type === "refusal" ? part.refusal : part.text)).join("");
        if (!text) continue;
        texts.push(text);
        beforeText.push(...reasoning.splice(0));
        if (beforeText.length > 0 || item.phase) draft.carry = { reasoning: beforeText, phase: item.phase };
      }
    }
    draft.text = texts.join("\n\n") || this.#text;
    if (!this.#text && draft.text) this.listeners.onText?.(draft.text);
    return draft;
  }
}
