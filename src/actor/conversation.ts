import { type RunEvent, type ToolResult, toolMessage } from "../protocol/events.js";
import type { Message, Reply } from "../protocol/messages.js";
import { bytesOf } from "./compaction.js";

const NOT_FINISHED: ToolResult = { text: "This call was interrupted and has no result." };

const LEFT_TO_LEAD: ToolResult = { text: "The result of this call goes to the lead." };

const OUTCOME_UNKNOWN: ToolResult = {
  error: "outcome_unknown",
  text: "This call was interrupted after it began, so its outcome is unknown. Check its effect before you repeat it.",
};

/** What an event says of a call that must not be made again: its key and its result. */
function resultIn(event: RunEvent): [string, ToolResult] | undefined {
  if (event.type === "tool_ended") return [event.call, event];
  if (event.type === "tool_started" && !event.repeatable) return [event.call, OUTCOME_UNKNOWN];
}

/** By key, the results of the calls since an agent's last reply, its scripts' calls included. */
export function recordedResults(events: RunEvent[]): Map<string, ToolResult> {
  const sinceReply = events.slice(events.findLastIndex(({ type }) => type === "reply") + 1);
  return new Map(sinceReply.map(resultIn).filter((entry) => entry !== undefined));
}

/**
 * An agent's messages, kept here and nowhere else. They are a fold over its recorded events, live and on resume alike.
 * Every call has a result, other than those of `unfinished`.
 */
export class Conversation {
  /** The array only grows, and compaction replaces it, so the gateway can keep what it has encoded of it. */
  messages: Message[] = [];
  /** What the messages count for in the context window, and what they take in memory. */
  bytes = 0;
  heldBytes = 0;
  /** The last reply, until it has been dealt with. */
  unfinished: Reply | undefined;
  /** The pieces, before `unfinished`, of an answer that ran into the output limit. */
  begun = "";
  #replies = 0;
  /** For each call of `unfinished`, by its key. */
  readonly #results = new Map<string, ToolResult>();

  /** `inherited` are the lead's events up to the start of a fork. */
  constructor(events: Iterable<RunEvent>, inherited: Iterable<RunEvent> = []) {
    for (const event of inherited) this.apply(event);
    // The same for every fork of one reply, however far its other calls have come.
    for (const key of this.#results.keys()) this.#results.set(key, LEFT_TO_LEAD);
    this.#endAssignment();
    for (const event of events) this.apply(event);
  }

  /** Providers may use one id again in a later reply, so a call's key also counts the replies. */
  keyOf(callId: string): string {
    return `${this.#replies}:${callId}`;
  }

  apply(event: RunEvent): void {
    switch (event.type) {
      case "input":
        this.finishReply();
        this.#add(event.message);
        break;
      case "reply":
        this.finishReply();
        this.#replies++;
        this.#add(event.message);
        this.unfinished = { message: event.message, finish: event.finish, usage: event.usage };
        for (const { id } of event.message.calls) this.#results.set(this.keyOf(id), NOT_FINISHED);
        break;
      case "tool_started":
      case "tool_ended": {
        const entry = resultIn(event);
        if (entry && this.#results.has(entry[0])) this.#results.set(...entry);
        break;
      }
      case "rewound":
        this.#endAssignment();
        this.#replace(event.messages);
        break;
      case "compacted":
        this.#replace(event.messages);
        break;
      case "agent_ended":
        if (!event.report.interrupted) this.#endAssignment();
        break;
      case "turn_started":
      case "turn_ended":
        this.#endAssignment();
    }
  }

  /** Adds the results of the last reply's calls, in the order of the calls. */
  finishReply(): void {
    if (!this.unfinished) return;
    const { message, finish } = this.unfinished;
    for (const { id } of message.calls) this.#add(toolMessage(id, this.#results.get(this.keyOf(id)) as ToolResult));
    const goesOn = message.calls.length === 0 && (finish === "length" || message.text.trim() === "");
    this.begun = goesOn ? this.begun + message.text : "";
    this.unfinished = undefined;
    this.#results.clear();
  }

  #endAssignment(): void {
    this.finishReply();
    this.begun = "";
  }

  #add(message: Message): void {
    const bytes = bytesOf(message);
    const attachments = message.role === "assistant" ? undefined : message.attachments;
    this.messages.push(message);
    this.bytes += bytes;
    this.heldBytes += attachments?.reduce((sum, { base64 }) => sum + base64.length, bytes) ?? bytes;
  }

  #replace(messages: Message[]): void {
    // A person may compact after an interruption. The last reply's calls are then still to be made or answered.
    if (messages.at(-1)?.role !== "assistant") this.finishReply();
    this.messages = [];
    this.bytes = this.heldBytes = 0;
    for (const [index, message] of messages.entries()) {
      this.#add(message);
      const next = messages[index + 1];
      const isLeftOpen = next ? next.role !== "tool" : !this.unfinished;
      // Release 0.1.0 could store calls without their results, which every provider refuses.
      if (message.role === "assistant" && isLeftOpen)
        for (const { id } of message.calls) this.#add(toolMessage(id, NOT_FINISHED));
    }
  }
}
