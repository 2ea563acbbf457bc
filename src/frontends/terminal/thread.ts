import { oneLine } from "../../base/text.js";
import { type EventOf, LEAD, type RunEvent, standingOf, type Usage } from "../../index.js";
import { type Affected, isCheckCall, tallyOf } from "../state.js";
import { activityText, seconds, teamText, tokensText } from "../wording.js";
import { callRows, delegationRows, marked, personRows, reportRows, turnRows, warningRows } from "./event-rows.js";
import { hang } from "./lines.js";
import { MarkdownStream } from "./markdown-stream.js";
import { cyan, dim } from "./style.js";

/** Their work shows as the subagents' own rows. */
const UNLISTED_TOOLS = new Set(["delegate_to_agent", "wait_for_agents", "submit_report"]);

/** Rows of one kind stand together; a blank row parts them from the others. */
type Kind = "calls" | "notes" | "alone";

/** Whether an event shows that the reply before it was not the answer. */
function goesOn(event: RunEvent): boolean {
  if (event.type === "check_ended") return event.returned;
  if (event.type === "tool_ended") return !isCheckCall(event.call) && event.tool !== "hook";
  return ["model_requested", "input", "reply", "agent_queued", "turn_started", "run_resumed"].includes(event.type);
}

/**
 * One agent's events, turned into rows for the scrollback. The answer comes last, so in a turn that will end with a
 * summary, a reply stays in the live area until it is known not to be the answer.
 */
export class Thread {
  /** What the person has sent, and the agent has yet to read. */
  readonly unread = new Map<number, string>();
  #rows: string[] = [];
  #lastKind: Kind = "alone";
  #reply: { stream: MarkdownStream; text: string; hasBegun: boolean; isWhole?: boolean } | undefined;
  #turn: EventOf<"turn_started"> | undefined;
  readonly #atWork = new Set<string>();
  /** Whether a subagent has ended or a file has changed in this turn. */
  #hasNews = false;
  #hasCheck = false;

  constructor(
    readonly agent: string,
    private readonly columns: () => number,
    private readonly usageOfRun?: () => Usage,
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
  take(isLast = false): { ready: string[]; arriving: string[] } {
    if (isLast || !this.#holdsReply) this.#settle(isLast);
    const open = this.#reply?.stream.peek(this.columns() - 2) ?? [];
    const arriving = this.#reply?.hasBegun ? hang("  ", open) : open.length > 0 ? ["", ...hang("● ", open)] : [];
    return { ready: this.#rows.splice(0), arriving };
  }

  apply(event: RunEvent, { call }: Affected): void {
    const columns = this.columns();
    if (this.#reply?.isWhole && goesOn(event)) this.#settle(true);
    this.#follow(event);
    switch (event.type) {
      case "text":
        this.addText(event.delta);
        break;
      case "reply": {
        const { text } = event.message;
        if (!text.startsWith(this.#reply?.text ?? "")) this.#reply = undefined;
        this.addText(text.slice(this.#reply?.text.length));
        if (this.#reply && this.#holdsReply && event.message.calls.length === 0) this.#reply.isWhole = true;
        else this.#settle(true);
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
        if (call && isListed && event.error !== "stopped") this.add(callRows(event, call, columns), "calls");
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
        if (!this.#holdsReply) this.#settle(true);
        this.add([...turnRows(event, columns), ...this.#totals(event)]);
        if (this.#turn?.to || this.#turn?.review) this.addText(event.answer);
        this.#settle(true);
        this.#turn = undefined;
    }
  }

  get #holdsReply(): boolean {
    const hasSummary = this.#hasNews || this.#hasCheck;
    return this.#turn !== undefined && hasSummary && this.#atWork.size === 0 && !this.#reply?.hasBegun;
  }

  /** Notes what the turn's summary will tell of. */
  #follow(event: RunEvent): void {
    switch (event.type) {
      case "turn_started":
        this.#hasNews = false;
        break;
      case "settings_changed":
        if (event.check !== undefined) this.#hasCheck = event.check !== "";
        break;
      case "tool_ended":
        this.#hasNews ||= Boolean(event.facts?.changed?.length || event.facts?.changedMeanwhile?.length);
        break;
      case "agent_queued":
        this.#atWork.add(event.agent);
        break;
      case "agent_ended":
        this.#atWork.delete(event.agent);
        this.#hasNews = true;
    }
  }

  /** Release 0.1.0 recorded no standings. */
  #totals({ reports, standings = tallyOf(reports.map(standingOf)) }: EventOf<"turn_ended">): string[] {
    if (Object.keys(standings).length === 0 || !this.usageOfRun) return [];
    const text = `${teamText(standings)} in this turn · ${tokensText(this.usageOfRun())} in this run`;
    return marked(" ", text, this.columns(), dim);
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
