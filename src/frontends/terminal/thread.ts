import { oneLine } from "../../base/text.js";
import { type EventOf, LEAD, type RunEvent } from "../../index.js";
import type { Affected } from "../state.js";
import { activityText, seconds } from "../wording.js";
import { callRows, delegationRows, marked, personRows, reportRows, turnRows, warningRows } from "./event-rows.js";
import { hang } from "./lines.js";
import { MarkdownStream } from "./markdown-stream.js";
import { cyan, dim } from "./style.js";

/** Their work shows as the subagents' own rows. */
const UNLISTED_TOOLS = new Set(["delegate_to_agent", "wait_for_agents", "submit_report"]);

/** Rows of one kind stand together; a blank row parts them from the others. */
type Kind = "calls" | "notes" | "alone";

/** One agent's events, turned into rows for the scrollback. */
export class Thread {
  /** What the person has sent, and the agent has yet to read. */
  readonly unread = new Map<number, string>();
  #rows: string[] = [];
  #lastKind: Kind = "alone";
  #reply: { stream: MarkdownStream; text: string; hasBegun: boolean } | undefined;
  #turn: EventOf<"turn_started"> | undefined;

  constructor(
    readonly agent: string,
    private readonly columns: () => number,
  ) {}

  add(rows: string[], kind: Kind = "alone"): void {
    if (rows.length === 0) return;
    if (kind === "alone" || kind !== this.#lastKind) this.#rows.push("");
    this.#lastKind = kind;
    for (const row of rows) this.#rows.push(row);
  }

  /** More of the reply that is arriving. */
  addText(text: string): void {
    this.#reply ??= { stream: new MarkdownStream(), text: "", hasBegun: false };
    this.#reply.text += text;
    this.#reply.stream.add(text);
  }

  /** The rows that are ready for the scrollback, each once, and the end of a reply that is still arriving. */
  take(): { ready: string[]; arriving: string[] } {
    this.#settle();
    const open = this.#reply?.stream.peek(this.columns() - 2) ?? [];
    const arriving = this.#reply?.hasBegun ? hang("  ", open) : open.length > 0 ? ["", ...hang("● ", open)] : [];
    return { ready: this.#rows.splice(0), arriving };
  }

  apply(event: RunEvent, { call }: Affected): void {
    const columns = this.columns();
    switch (event.type) {
      case "text":
        this.addText(event.delta);
        break;
      case "reply": {
        const { text } = event.message;
        if (!text.startsWith(this.#reply?.text ?? "")) this.#reply = undefined;
        this.addText(text.slice(this.#reply?.text.length));
        this.#settle(true);
        break;
      }
      case "model_requested":
        this.#reply = undefined;
        break;
      case "model_waiting":
        if (this.#reply?.hasBegun) this.add(warningRows("That reply broke off, and is asked for again.", columns));
        this.#reply = undefined;
        if (event.waitMs >= 1000) this.#note(`Waiting ${seconds(event.waitMs)}: ${oneLine(event.reason, 300)}`);
        break;
      case "check_ended":
        if (event.returned) this.add(warningRows(`This answer ${activityText(event, {})}.`, columns));
        break;
      case "turn_started":
        this.#turn = event;
        if (event.prompt) this.add(personRows(event.prompt, columns));
        break;
      case "mail_posted":
        if (event.message.mail?.from === "person") this.unread.set(event.message.mail.id, event.message.text);
        break;
      case "input":
        this.#read(event.message);
        break;
      case "agent_queued":
        if (this.agent === LEAD) this.add(delegationRows(event, columns), "calls");
        break;
      case "tool_ended": {
        const isListed = !UNLISTED_TOOLS.has(event.tool) || (event.error !== undefined && !event.facts?.reports);
        // The person's own command may come before the lead has ever started.
        const shown = call ?? { tool: event.tool, subject: event.facts?.command?.command ?? "", output: "" };
        if (isListed && event.error !== "stopped") this.add(callRows(event, shown, columns), "calls");
        break;
      }
      case "report_submitted":
        this.#addWholeReply(event.claim.conclusion);
        break;
      case "agent_restarted":
        this.#note(`Restarted: ${oneLine(event.reason, 300)}`);
        break;
      case "compacted":
        this.#note("The conversation was shortened.");
        break;
      case "agent_ended":
        // The end of a turn lists the subagents that ended in it.
        if (this.#turn) break;
        this.#settle(true);
        this.add(reportRows(event.report, columns));
        break;
      case "turn_ended":
        this.#settle(true);
        if (this.#turn?.to) this.#addWholeReply(event.answer);
        this.#turn = undefined;
        this.add(turnRows(event, columns));
    }
  }

  #read({ text, mail }: EventOf<"input">["message"]): void {
    if (!mail || mail.id === this.#turn?.message?.mail?.id) return;
    this.unread.delete(mail.id);
    if (mail.from === "person") this.add(personRows(text, this.columns()));
    else if (mail.from === "lead") this.add(marked(cyan("›"), `lead: ${text}`, this.columns()));
  }

  #note(text: string): void {
    this.add(marked(" ", text, this.columns(), dim), "notes");
  }

  #addWholeReply(text: string): void {
    this.addText(text);
    this.#settle(true);
  }

  #settle(isOver = false): void {
    const reply = this.#reply;
    if (!reply) return;
    if (isOver) this.#reply = undefined;
    const rows = reply.stream.take(this.columns() - 2, isOver);
    if (reply.hasBegun) for (const row of hang("  ", rows)) this.#rows.push(row);
    else this.add(hang("● ", rows));
    reply.hasBegun ||= rows.length > 0;
  }
}
