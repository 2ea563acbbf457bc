import type { Run } from "../api/types.js";
import { DELEGATE } from "../protocol/actor.js";
import type { Outcome, Report } from "../protocol/report.js";

/** What a script gets of a report. */
const FIELDS = [
  "id",
  "agent",
  "outcome",
  "status",
  "failed",
  "reason",
  "text",
  "unsupported",
  "unchecked",
  "observed",
  "check",
  "checkNotes",
  "worktree",
] as const;

/** In the results of these tools, a line that is not quoted is Retinue's own. */
const REPORTING = new Set([DELEGATE, "wait_for_agents", "stop_agent"]);
const HEADING = /^\[Retinue\] Report of (.+?-\d+): (FAILED, )?(\w+)/gm;
const STARTED = /^Started (.+?-\d+)\. /;

const MOST_LISTED = 20;

type ReportSummary = Pick<Report, "id" | "outcome" | "failed">;

const listed = (names: string[]): string =>
  names.slice(0, MOST_LISTED).join(", ") +
  (names.length > MOST_LISTED ? ` and ${names.length - MOST_LISTED} more` : "");

/** The reports that a script was given in the lead's place. */
export class ScriptReports {
  readonly #given: ReportSummary[] = [];

  constructor(private readonly run: Run) {}

  /** Notes the reports in a result. That of a delegation comes back as an object. */
  read(tool: string, result: string): Partial<Report> | undefined {
    if (!REPORTING.has(tool)) return;
    const headings = [...result.matchAll(HEADING)].map(([, id = "", failed, outcome]) => ({
      id,
      outcome: outcome as Outcome,
      failed: Boolean(failed),
    }));
    this.#given.push(...headings);
    if (tool !== DELEGATE) return;
    const [heading] = headings;
    if (!heading) return { id: STARTED.exec(result)?.[1] };
    const report = this.#firstReportOf(heading.id);
    if (!report) return { ...heading, text: result };
    return Object.fromEntries(FIELDS.map((field) => [field, report[field]]));
  }

  /** What the lead must know whatever the script returns. If the script failed, that includes the work it has lost. */
  notes(scriptFailed: boolean): string[] {
    const failed = this.#given.filter(({ failed }) => failed).map(({ id, outcome }) => `${id} (${outcome})`);
    const others = scriptFailed ? this.#given.filter(({ failed }) => !failed).map(({ id }) => id) : [];
    return [
      ...(failed.length > 0 ? [`[Retinue] Subagents that FAILED: ${listed(failed)}.`] : []),
      ...(others.length > 0 ? [`[Retinue] Finished, so use read_report and do not repeat: ${listed(others)}.`] : []),
    ];
  }

  /** Not its latest: a script that runs again must get the same report, even after a follow-up. */
  #firstReportOf(id: string): Report | undefined {
    try {
      for (const event of this.run.transcript(id))
        if (event.type === "agent_ended" && !event.report.interrupted) return event.report;
    } catch {
      // The person has closed that subagent, and its record is no longer at hand.
    }
  }
}
