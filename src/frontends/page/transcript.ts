import { oneLine } from "../../base/text.js";
import { type EventOf, type RunEvent, totalTokens } from "../../index.js";
import { callIdOf, hasFailed } from "../state.js";
import { checkText, outcomeText, statusText, verdictText, workText } from "../wording.js";
import type { Entry, Excerpt } from "./data.js";
import type { HeadAndTail, Truncator } from "./size-budget.js";

const TITLE_BYTES = 200;

/** One argument a line, so that code in a string reads as code. */
function argumentsText(json: string): string {
  try {
    const given: unknown = JSON.parse(json);
    if (typeof given !== "object" || given === null) return json;
    const line = ([name, value]: [string, unknown]): string =>
      typeof value === "string"
        ? `${name}:${value.includes("\n") ? "\n" : " "}${value}`
        : `${name}: ${JSON.stringify(value)}`;
    return Object.entries(given).map(line).join("\n");
  } catch {
    return json;
  }
}

const withAttachments = ({ text, attachments = [] }: Pick<EventOf<"tool_ended">, "text" | "attachments">): string =>
  [text, ...attachments.map(({ mediaType }) => `[An attachment is not shown: ${mediaType}]`)].join("\n");

function closing({ answer, by }: EventOf<"request_closed">): Pick<Entry, "title" | "text"> {
  const who = by === "person" ? "the person" : by;
  if (!answer) return { title: by === "rule" ? "Settled by a new rule" : "Withdrawn" };
  if (answer.decision === "reply") return { title: "The person answered", text: answer.text };
  if (answer.decision !== "no") return { title: `Approved (${answer.decision}) by ${who}` };
  return { title: by === "nobody" ? "Nobody was there to ask" : `Refused by ${who}`, text: answer.reason };
}

function noteOn(event: RunEvent): Omit<Entry, "kind" | "at"> | undefined {
  switch (event.type) {
    case "request_opened": {
      const { request } = event;
      return request.kind === "question"
        ? { title: "Asked the person", text: [request.question, ...(request.options ?? [])].join("\n") }
        : { title: "Asked for approval", subject: request.subject, text: request.reason, given: request.diff };
    }
    case "request_closed":
      return closing(event);
    case "summarised":
      return { title: "Summarised its conversation", tokens: totalTokens(event.usage) };
    case "compacted":
      return { title: "Shortened its conversation" };
    case "agent_restarted":
      return { title: "Restarted", text: event.reason };
    case "agent_ended":
      return { title: `Ended: ${outcomeText(event.report)}`, text: event.report.reason };
    case "turn_ended":
      return { title: `Turn ended: ${verdictText(event)}`, text: event.reason };
    case "check_ended": {
      const { check, returned } = event;
      const title = check?.passed ? "Accepted" : returned ? "Sent back" : "Not accepted";
      return check && { title, text: checkText(check), fault: check.passed ? undefined : "check failed" };
    }
    case "landing_checked":
      return {
        title: "Merged with the checkout",
        text: checkText(event.check),
        fault: event.check.passed ? undefined : "check failed",
      };
    case "work_settled":
      return { title: "Worktree", text: workText(event) };
    case "agent_closed":
      return { title: "Closed" };
    case "run_resumed":
      return { title: "The run was resumed" };
    case "settings_changed":
      if (event.effort) return { title: "Effort changed", subject: event.effort };
      if (event.check !== undefined) return { title: "Check changed", subject: event.check || "none" };
      return { title: event.sandbox ? "Mode changed" : "Model changed", subject: event.sandbox ?? event.model };
    case "notice":
      return { title: "Notice", text: event.message };
  }
}

function faultOf({ error, facts }: EventOf<"tool_ended">): string | undefined {
  const { command } = facts ?? {};
  return command && hasFailed(command) ? statusText(command, (part) => oneLine(part, 60)) : error?.replaceAll("_", " ");
}

/** One agent's events as steps to read, each call together with its result. */
export class Transcript {
  readonly #entries: HeadAndTail<Entry>;
  /** By id, the calls that have no result yet. */
  readonly #open = new Map<string, Entry>();

  constructor(
    private readonly truncator: Truncator,
    bytes: number,
    private readonly textBytes: number,
  ) {
    this.#entries = truncator.list(bytes);
  }

  apply(event: RunEvent): void {
    const { at } = event;
    // A call that was interrupted with the whole run may still get its result.
    const ends = event.type === "turn_ended" || (event.type === "agent_ended" && !event.report.interrupted);
    if (ends || event.type === "input" || event.type === "reply") this.#abandonCalls();
    switch (event.type) {
      case "input": {
        const from = event.message.mail?.from ?? "retinue";
        const title = from === "retinue" ? "From Retinue" : `From the ${from}`;
        this.#add({ kind: "input", at, title, text: withAttachments(event.message) });
        break;
      }
      case "reply": {
        const { message, model, ms, usage, finish } = event;
        const fault = finish === "stop" || finish === "tool_calls" ? undefined : finish;
        this.#add({
          kind: "reply",
          at,
          title: "Reply",
          subject: model,
          text: message.text,
          ms,
          tokens: totalTokens(usage),
          fault,
        });
        for (const call of message.calls)
          this.#open.set(call.id, { kind: "call", at, title: call.name, given: argumentsText(call.arguments) });
        break;
      }
      case "tool_started": {
        const id = callIdOf(event.call);
        this.#open.set(id, { ...this.#open.get(id), kind: "call", at, title: event.tool, subject: event.subject });
        break;
      }
      case "tool_ended": {
        const id = callIdOf(event.call);
        const { subject = event.facts?.refusal?.subject, given } = this.#open.get(id) ?? {};
        const text = withAttachments(event);
        this.#open.delete(id);
        this.#add({ kind: "call", at, title: event.tool, subject, given, text, ms: event.ms, fault: faultOf(event) });
        break;
      }
      default: {
        const note = noteOn(event);
        if (note) this.#add({ kind: "note", at, ...note });
      }
    }
  }

  finish(): Excerpt<Entry> {
    this.#abandonCalls();
    return this.#entries.excerpt;
  }

  #abandonCalls(): void {
    for (const call of this.#open.values()) this.#add({ ...call, fault: "no result" });
    this.#open.clear();
  }

  #add({ at, ms, title, subject, given, text, fault, ...entry }: Entry): void {
    const { truncator, textBytes } = this;
    this.#entries.add({
      ...entry,
      at: Math.round(at),
      ms: ms && Math.round(ms),
      title: truncator.literal(title, TITLE_BYTES),
      fault: fault && truncator.literal(fault, TITLE_BYTES),
      subject: subject && truncator.literal(subject, textBytes),
      given: given && truncator.literal(given, textBytes),
      text: text && truncator.text(text, textBytes),
    });
  }
}
