import { oneLine } from "../../base/text.js";
import type { RunEvent } from "../../index.js";
import { noticeText, outcomeText, refusalText, seconds } from "./outcome-text.js";

const FLUSH_MS = 25;

function lineFor(event: RunEvent): string | false | undefined {
  switch (event.type) {
    case "notice":
      return `warning: ${noticeText(event)}`;
    case "agent_queued":
      return `${oneLine(event.agent)} (${oneLine(event.model)}): ${oneLine(event.delegation.task)}`;
    case "tool_started":
      return event.tool !== "delegate_to_agent" && `  ${oneLine(`${event.agent} ${event.tool} ${event.subject}`, 140)}`;
    case "tool_ended":
      if (event.facts?.refusal) return `  ${oneLine(event.agent)} ${refusalText(event.facts.refusal)}`;
      return event.error && `  ${oneLine(`${event.agent} ${event.tool}: ${event.text}`, 200)}`;
    case "model_waiting":
      return `  ${oneLine(event.agent)} waits ${seconds(event.waitMs)}: ${oneLine(event.reason, 200)}`;
    case "agent_restarted":
      return `  ${oneLine(event.agent)} is restarted: ${oneLine(event.reason, 200)}`;
    case "compacted":
      return `  ${oneLine(event.agent)} shortened its conversation`;
    case "agent_ended":
      return `${oneLine(event.agent)} ended: ${outcomeText(event.report)}`;
  }
}

/** Writes lines in batches, since a write for each would cost more than the work that it tells of. */
export class Lines {
  #unwritten = "";
  #timer: NodeJS.Timeout | undefined;
  #isHeld = false;

  constructor(private readonly stream: NodeJS.WriteStream) {}

  add(line: string): void {
    this.#unwritten += `${line}\n`;
    this.#timer ??= setTimeout(() => this.flush(), FLUSH_MS);
  }

  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#isHeld || !this.#unwritten) return;
    this.stream.write(this.#unwritten);
    this.#unwritten = "";
  }

  /** Keeps lines back while a question is on the screen. */
  async holding<T>(work: () => Promise<T>): Promise<T> {
    this.flush();
    this.#isHeld = true;
    try {
      return await work();
    } finally {
      this.#isHeld = false;
      this.flush();
    }
  }
}

export const showProgress =
  (lines: Lines, debug = false) =>
  (event: RunEvent): void => {
    if (debug && event.type !== "text") lines.add(`debug: ${oneLine(JSON.stringify(event), 2000)}`);
    const line = lineFor(event);
    if (line) lines.add(line);
  };
