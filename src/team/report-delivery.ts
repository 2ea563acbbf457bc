import type { Condition } from "../base/async.js";
import type { Recorder } from "../journal/recorder.js";
import type { ToolResult } from "../protocol/events.js";
import { failuresFirst, type Report } from "../protocol/report.js";
import type { ToolContext } from "../tools/tool.js";
import type { Agent } from "./agent.js";
import { mailOf, marked } from "./mail.js";
import { reportText, restOf } from "./report-text.js";
import type { Subagent } from "./subagent.js";

/** The least that is worth showing of each report. Those that do not fit in a result follow as mail. */
const LEAST_REPORT_BYTES = 2000;
const SEPARATOR = "\n\n";

/** Gets each report to the lead exactly once: as the result of a call, or else as mail. */
export class ReportDelivery {
  /** For each call that is waiting, the subagents whose reports it will take. */
  readonly #awaited = new Set<ReadonlySet<Subagent>>();
  /**
   * A report counts as heard only once a result with it is on record. Until then it is kept from the turn's other
   * calls, unless the call that took it is interrupted.
   */
  readonly #taken = new WeakMap<Subagent, { nth: number; signal: AbortSignal }>();

  constructor(
    private readonly lead: Agent,
    private readonly recorder: Recorder,
    private readonly changed: Condition,
  ) {}

  /** Whether the subagent has a report that neither the lead nor one of its calls has. */
  hasNews(subagent: Subagent): boolean {
    const { unheard, reports } = subagent.record;
    const taken = this.#taken.get(subagent);
    return unheard && (taken?.nth !== reports || taken.signal.aborted);
  }

  /** Keeps a subagent's first report for the call that delegated to it. */
  reserve(subagent: Subagent, signal: AbortSignal): void {
    this.#taken.set(subagent, { nth: 1, signal });
  }

  /** Waits until `done`. Meanwhile, these subagents' reports are not mailed. */
  async wait(subagents: Subagent[], done: () => boolean, signal: AbortSignal): Promise<void> {
    const awaited = new Set(subagents);
    this.#awaited.add(awaited);
    await this.changed.until(done, signal);
    this.#awaited.delete(awaited);
    signal.throwIfAborted();
  }

  /** A result with the news of these subagents, after `note`. */
  take(subagents: Subagent[], context: ToolContext, note: string): ToolResult {
    const reports = this.#newsOf(subagents);
    const { result, shown } = this.#fit(reports, context, note);
    for (const subagent of subagents) {
      if (shown.includes(subagent.id))
        this.#taken.set(subagent, { nth: subagent.record.reports, signal: context.signal });
    }
    this.mail(subagents);
    return result;
  }

  /** The result of the call that the report was reserved for. */
  give(report: Report, context: ToolContext): ToolResult {
    return this.#fit([report], context, "").result;
  }

  /** Posts the news of these subagents. */
  mail(subagents: Subagent[]): void {
    for (const report of this.#newsOf(subagents)) {
      const message = mailOf(this.recorder, "retinue", reportText(report, this.#mostBytes));
      this.lead.post({ ...marked(message, { report: report.id }), rest: restOf(report.id) });
    }
  }

  reported(subagent: Subagent): void {
    // After a resume, a report may come before the call that is to return it has been made again.
    const isForItsCall = subagent.queued.reportsBy === "call" && subagent.record.reports === 1;
    const isAwaited = [...this.#awaited].some((awaited) => awaited.has(subagent));
    if (!isForItsCall && !isAwaited) this.mail([subagent]);
  }

  get #mostBytes(): number {
    return this.lead.config.tools.max_result_bytes;
  }

  #newsOf(subagents: Subagent[]): Report[] {
    const withNews = [...new Set(subagents)].filter((subagent) => this.hasNews(subagent));
    return failuresFirst(withNews.flatMap(({ record }) => record.report ?? []));
  }

  /** As many of the reports as fit in one result, since the broker would cut a longer one in the middle. */
  #fit(reports: Report[], context: ToolContext, note: string): { result: ToolResult; shown: string[] } {
    let room = this.#mostBytes - Buffer.byteLength(note);
    const candidates = reports.slice(0, Math.max(1, Math.floor(room / LEAST_REPORT_BYTES)));
    const share = room / candidates.length;
    const texts = note ? [note] : [];
    const shown: string[] = [];
    for (const report of candidates) {
      const text = reportText(report, share);
      room -= SEPARATOR.length + Buffer.byteLength(text);
      if (room < 0 && shown.length > 0) break;
      texts.push(text);
      shown.push(report.id);
    }
    context.observe({ reports: shown });
    const [first, second] = shown;
    const rest = second ? `Call read_report for each of: ${shown.join(", ")}.` : first && restOf(first);
    return { result: { text: texts.join(SEPARATOR), rest }, shown };
  }
}
