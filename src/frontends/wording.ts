// How runs and reports are worded for a person. All that came from a model or a tool is made inert here.

import { shownPath } from "../base/paths.js";
import { oneLine, plural } from "../base/text.js";
import type { BatchCounts } from "../protocol/batch.js";
import type { Refusal } from "../protocol/calls.js";
import { hasFailed, statusText } from "../protocol/calls.js";
import type { EventOf, Notice, RunEvent } from "../protocol/events.js";
import { totalTokens, type Usage } from "../protocol/messages.js";
import {
  ALSO_PASSED,
  type CheckFindings,
  checkText,
  type Evidence,
  type Report,
  STANDINGS,
  type Tally,
  type TurnResult,
} from "../protocol/report.js";
import { standingOf, tallyOf } from "../protocol/standing.js";
import type { Affected, CallSummary } from "./state.js";

export { checkText, statusText };

export const seconds = (ms: number): string =>
  ms < 60_000 ? `${(ms / 1000).toFixed(1)} s` : `${Math.floor(ms / 60_000)} min ${Math.floor(ms / 1000) % 60} s`;

const cachedShare = ({ cachedTokens, inputTokens }: Usage): string =>
  `${Math.floor((100 * cachedTokens) / inputTokens)}%`;

export function tokensText(usage: Usage): string {
  const count = String(totalTokens(usage)).replace(/\B(?=(\d{3})+$)/g, ",");
  const cached = usage.cachedTokens > 0 ? ` (${cachedShare(usage)} of input cached)` : "";
  return `${usage.estimated ? "about " : ""}${count} tokens${cached}${usage.cost === undefined ? "" : `, cost ${usage.cost.toFixed(4)}`}`;
}

/** Such as "1 failed" and "2 flagged", the most urgent first. */
export const tallyParts = (tally: Tally, withCompleted = false): string[] =>
  STANDINGS.flatMap((name) => (tally[name] && (withCompleted || name !== "completed") ? `${tally[name]} ${name}` : []));

export const teamText = (
  tally: Tally,
  subagents = Object.values(tally).reduce((sum, count) => sum + count, 0),
): string => [plural(subagents, "subagent"), ...tallyParts(tally)].join(", ");

/** A run's or a turn's outcome, with whatever keeps it from being a success. */
export function verdictText(
  result: { outcome: string } & Pick<TurnResult, "check" | "unlanded" | "collisions">,
): string {
  const { outcome, check, unlanded, collisions } = result;
  return [
    outcome.replace("_", " "),
    check?.passed === false && "but its check FAILED",
    unlanded && "with work NOT LANDED",
    collisions && "after a change was WIPED OUT",
  ]
    .filter(Boolean)
    .join(" ");
}

export function noticeText({ message, path, line }: Notice): string {
  const where = path && !message.includes(path) ? `${shownPath(process.cwd(), path)}${line ? `:${line}` : ""}: ` : "";
  return oneLine(where + message, 1000);
}

export const refusalText = ({ tool, subject, reason }: Refusal): string =>
  oneLine(`refused ${tool} ${oneLine(subject)}: ${reason}`, 400);

export function outcomeText(report: Report): string {
  const { outcome, status, failed } = report;
  const standing = standingOf(report);
  const remark = standing === "flagged" ? " but FLAGGED" : standing === "retried" ? ", failed and was retried" : "";
  // It is Retinue that calls the work of a subagent that was cut short partial.
  const said = outcome === "completed" ? `claims ${status}` : status;
  return `${failed ? "FAILED, " : ""}${outcome.replace("_", " ")}${status ? ` (${said})` : ""}${remark}`;
}

export function filesText(paths: string[], most = 20): string {
  const more = paths.length > most ? `, and ${paths.length - most} more` : "";
  return (
    paths
      .slice(0, most)
      .map((path) => oneLine(path, 200))
      .join(", ") + more
  );
}

function findingText({ file, line, command, note, unsupported, unchecked }: Evidence): string {
  const cited = file ? `${file}${line ? `:${line}` : ""}` : command;
  const what = cited ? oneLine(cited) : `"${oneLine(note ?? "")}"`;
  return oneLine(`${unsupported ? "unsupported" : "not checked"}: ${what} (${unsupported ?? unchecked})`, 300);
}

export function workText({ worktree, fate }: Pick<Report, "worktree" | "fate">): string {
  if (fate) return fate === "kept" ? `its work was kept on the branch ${worktree?.branch}` : `its work was ${fate}`;
  return `its work is in ${worktree?.path} (branch ${worktree?.branch})`;
}

const CHECK_OUTPUT_LINES = 5;

function checkLines({ check, checkNotes = [], checkOutput }: CheckFindings, withResult: boolean): string[] {
  const output = checkOutput?.split("\n").filter((line) => line.trim() && !line.startsWith("[Exit code")) ?? [];
  return [
    ...(check && withResult ? [checkText(check)] : []),
    ...output.slice(-CHECK_OUTPUT_LINES).map((line) => `| ${line}`),
    ...checkNotes,
  ].map((line) => oneLine(line, 400));
}

/** The lead's check, and the work that it left in worktrees. */
export const turnLines = (result: TurnResult): string[] => [
  ...checkLines(result, true).map((line, index) => (index === 0 ? `lead: ${line}` : `  ${line}`)),
  ...(result.unlanded ? [`Not landed, so not in the checkout: the work of ${filesText(result.unlanded)}.`] : []),
  ...(result.collisions ? [`One writer's change was wiped out by another in: ${filesText(result.collisions)}.`] : []),
];

/** A headline, then whatever a person should know beside the claim. */
export function reportLines(report: Report): string[] {
  const { id, observed, reason, worktree } = report;
  const lastCommand = observed.commands.at(-1);
  const details = [
    reason && oneLine(reason, 400),
    ...checkLines(report, report.check?.passed === true),
    report.lastActivity && `last activity: ${oneLine(report.lastActivity)}`,
    observed.filesChanged.length > 0 && `changed: ${filesText(observed.filesChanged)}`,
    observed.changedMeanwhile.length > 0 &&
      `changed meanwhile, by it or another: ${filesText(observed.changedMeanwhile)}`,
    lastCommand &&
      `${plural(observed.commands.length, "command")}; the last: ${oneLine(lastCommand.command)} (${statusText(lastCommand, oneLine)})`,
    ...observed.refused.slice(0, 5).map(refusalText),
    ...[...report.unsupported, ...(report.unchecked ?? [])].slice(0, 5).map(findingText),
    report.unread && `${plural(report.unread, "message")} left unread`,
    worktree && workText(report),
  ];
  const headline = `${oneLine(id)}: ${outcomeText(report)}, ${plural(observed.calls, "call")}, ${seconds(report.workedMs)}, ${tokensText(report.usage)}`;
  return [headline, ...details.flatMap((detail) => (detail ? `  ${detail}` : []))];
}

const FEW_REPORTS = 5;
const MOST_REPORTS = 10;

/** The reports for a summary, the most urgent first. Of many, only some that need attention, and a line for the rest. */
export function summarised({ reports, unlanded = [] }: Pick<TurnResult, "reports" | "unlanded">): {
  shown: Report[];
  rest?: string;
} {
  const hasCaveat = ({ id, unchecked, checkNotes = [] }: Report): boolean =>
    unlanded.includes(id) || unchecked !== undefined || checkNotes.some((note) => !note.startsWith(ALSO_PASSED));
  const rankOf = (report: Report): number => STANDINGS.indexOf(standingOf(report)) - (hasCaveat(report) ? 0.5 : 0);
  const sorted = reports.toSorted((a, b) => rankOf(a) - rankOf(b));
  if (sorted.length <= FEW_REPORTS) return { shown: sorted };
  const shown = sorted.filter((report) => rankOf(report) < STANDINGS.indexOf("completed")).slice(0, MOST_REPORTS);
  const left = tallyParts(tallyOf(sorted.slice(shown.length).map(standingOf)), true);
  return { shown, rest: left.length > 0 ? `Not listed: ${left.join(", ")}.` : undefined };
}

export const callText = ({ tool, subject }: Pick<CallSummary, "tool" | "subject">): string =>
  oneLine(`${tool} ${subject}`, 140);

/** What an agent has just done, to follow its id in a line of progress. Most events are not worth one. */
export function activityText(event: RunEvent, { call }: Affected): string | undefined {
  switch (event.type) {
    case "agent_queued":
      return "is queued";
    case "agent_started":
      return `started on ${oneLine(event.model)}`;
    case "tool_started":
      return callText(call ?? event);
    case "tool_ended":
      if (event.facts?.refusal) return refusalText(event.facts.refusal);
      if (event.facts?.command && hasFailed(event.facts.command))
        return `${oneLine(event.facts.command.command)}: ${statusText(event.facts.command, oneLine)}`;
      return event.error && oneLine(`${event.tool}: ${event.text}`, 200);
    case "request_opened":
      return "waits for a person";
    case "model_waiting":
      return `waits ${seconds(event.waitMs)}: ${oneLine(event.reason, 200)}`;
    case "check_started":
      return `says "${oneLine(event.says)}", and is checked: ${oneLine(event.commands.join(", "), 200)}`;
    case "check_ended":
      return (
        event.check &&
        `${event.check.passed ? "is accepted" : event.returned ? "is sent back" : "has failed"}: ${oneLine(checkText(event.check), 200)}`
      );
    case "landing_checked":
      return `merged with the checkout, ${oneLine(checkText(event.check), 200)}`;
    case "work_settled":
      return `its work was ${event.fate ?? "restored"}`;
    case "agent_restarted":
      return `is restarted: ${oneLine(event.reason, 200)}`;
    case "compacted":
      return "shortened its conversation";
    case "agent_ended":
      return `ended: ${outcomeText(event.report)}`;
  }
}

export function jobText(event: EventOf<"job_started" | "job_listening" | "job_ended">): string {
  const job = `${event.job} of ${event.agent}`;
  if (event.type === "job_started") return `${job} runs in the background: ${oneLine(event.command, 200)}`;
  if (event.type === "job_ended") return `${job} has ended. ${event.ending}.`;
  return `${job}: ${event.ports.map(({ port, url }) => `port ${port} is at ${url}`).join(", ")}`;
}

export function batchText({ rows, succeeded, failed, left, unsupported }: BatchCounts): string {
  const doubted = unsupported > 0 ? ` (${unsupported} unsupported)` : "";
  return `${plural(rows, "row")}: ${succeeded} succeeded${doubted}, ${failed} failed${left > 0 ? `, ${left} left` : ""}`;
}
