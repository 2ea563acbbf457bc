import { oneLine } from "../../base/text.js";
import type { RunEvent } from "../../index.js";
import { type Affected, isDelta, ViewState } from "../state.js";
import { activityText, jobText, noticeText } from "../wording.js";

const FLUSH_MS = 25;

function lineFor(event: RunEvent, affected: Affected): string | undefined {
  if (event.type === "job_listening" || event.type === "job_ended") return jobText(event);
  if (event.type === "notice") return `${event.isInfo ? "" : "warning: "}${noticeText(event)}`;
  // A delegation's line says enough of its call and its start, and a request is shown where it is asked.
  if (event.type === "agent_started" || event.type === "request_opened") return undefined;
  if (event.type === "tool_started" && event.tool === "delegate_to_agent") return undefined;
  const activity = activityText(event, affected);
  if (!activity || !("agent" in event)) return undefined;
  const id = oneLine(event.agent);
  if (event.type === "agent_queued") return `${id} (${oneLine(event.model)}): ${oneLine(event.delegation.task)}`;
  return `${event.type === "agent_ended" ? "" : "  "}${id} ${activity}`;
}

/** Writes lines in batches, since a write for each would cost more than the work that it tells of. */
export class LineWriter {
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

export function showProgress(lines: LineWriter, debug = false): (event: RunEvent) => void {
  const state = new ViewState();
  return (event) => {
    if (debug && !isDelta(event)) lines.add(`debug: ${oneLine(JSON.stringify(event), 2000)}`);
    const line = lineFor(event, state.apply(event));
    if (line) lines.add(line);
  };
}
