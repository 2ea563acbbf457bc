// Reports as the lead reads them. Retinue's own lines come first, and every line that a subagent wrote is quoted, so
// it cannot pose as them however the text is cut.

import { clip, oneLine, plural, startOfText } from "../base/text.js";
import { statusText } from "../protocol/calls.js";
import { quote } from "../protocol/quote.js";
import { type Claim, checkText, type Evidence, type Report } from "../protocol/report.js";

const MOST_LISTED = 8;
const MOST_LISTED_WHEN_ASKED = 30;
const HEADING_SHARE = 0.75;

const literal = (text: string): string => JSON.stringify(oneLine(text, 300));

function listed<Item>(items: Item[], show: (item: Item) => string, most: number): string {
  if (items.length === 0) return "none";
  const left = items.length - most;
  return `${left > 0 ? `(${left} earlier) ` : ""}${items.slice(-most).map(show).join(", ")}`;
}

export const citation = ({ file, line, command, exitCode }: Evidence): string =>
  [
    file && (line ? `${file}:${line}` : file),
    command && `\`${command}\`${exitCode === undefined ? "" : ` exit ${exitCode}`}`,
  ]
    .filter(Boolean)
    .join(" ");

/** A submitted report as plain text. */
export function claimText({ conclusion, evidence = [], impact, suggestion, unknowns }: Claim): string {
  const cited = evidence.map((piece) => {
    const where = citation(piece);
    return `- ${[!piece.note?.includes(where) && where, piece.note].filter(Boolean).join(": ")}`;
  });
  const parts = {
    Evidence: cited.length > 0 && `\n${cited.join("\n")}`,
    Impact: impact && ` ${impact}`,
    Suggestion: suggestion && ` ${suggestion}`,
    Unknowns: unknowns && ` ${unknowns}`,
  };
  return [conclusion, ...Object.entries(parts).flatMap(([name, text]) => (text ? `${name}:${text}` : []))].join("\n");
}

const finding = (piece: Evidence): string =>
  `${literal(citation(piece) || (piece.note ?? ""))} (${oneLine(piece.unsupported ?? piece.unchecked ?? "", 300)})`;

function heading(report: Report, most: number): string {
  const { id, outcome, status, observed, worktree } = report;
  const { calls, filesChanged, commands, refused, changedMeanwhile } = observed;
  const line = <Item>(label: string, items: Item[], show: (item: Item) => string): string | false =>
    items.length > 0 && `${label}: ${listed(items, show, most)}`;
  const ran = listed(
    commands,
    (ran) => `${literal(ran.command)} ${statusText(ran, literal)}${ran.unsandboxed ? " unsandboxed" : ""}`,
    most,
  );
  return [
    `[Retinue] Report of ${id}: ${report.failed ? "FAILED, " : ""}${outcome}${status ? `, status ${status}` : ""}.`,
    report.reason && `Reason: ${oneLine(report.reason, 600)}`,
    report.check?.passed && `Checked: ${checkText(report.check)}.`,
    ...(report.checkNotes ?? []),
    report.checkOutput && `The check's output: ${JSON.stringify(clip(report.checkOutput, most * 100, ""))}`,
    report.lastActivity && `Last activity: ${literal(report.lastActivity)}`,
    line("Unsupported evidence", report.unsupported, finding),
    line("Not checked", report.unchecked ?? [], finding),
    `Observed: ${plural(calls, "tool call")}; files changed: ${listed(filesChanged, literal, most * 3)}; commands: ${ran}.`,
    line("Refused", refused, ({ tool, subject, reason }) => literal(`${tool} ${oneLine(subject)}: ${reason}`)),
    line("Changed meanwhile, by it or another", changedMeanwhile, literal),
    line("Its command wiped out another's change in", observed.collisions ?? [], literal),
    line("The person", report.person, literal),
    report.unread && `It ended with ${plural(report.unread, "message")} unread. A follow-up delivers them.`,
    worktree &&
      (report.fate
        ? `Its work was ${report.fate}.`
        : `Its work is in ${worktree.path}, on branch ${worktree.branch}. Land, keep or discard it with apply_agent_changes.`),
  ]
    .filter(Boolean)
    .join("\n");
}

/** Lists fewer of the things observed until it leaves room for some of the text. */
function headingWithin(report: Report, bytes: number, most: number): string {
  const text = heading(report, most);
  const fits = Buffer.byteLength(text) <= bytes * HEADING_SHARE;
  return fits || most === 1 ? text : headingWithin(report, bytes, Math.ceil(most / 2));
}

export const restOf = (id: string): string => `Call read_report with id ${JSON.stringify(id)} for the whole text.`;

/** At most about `bytes`. With an `offset`, it is a page for `read_report`, which lists more of what was observed. */
export function reportText(report: Report, bytes: number, offset?: number): string {
  const from = offset ?? 0;
  const mostListed = offset === undefined ? MOST_LISTED : MOST_LISTED_WHEN_ASKED;
  const head = from > 0 ? `[Retinue] Report of ${report.id}, continued.` : headingWithin(report, bytes, mostListed);
  if (report.text === "") return `${head}\nIt wrote nothing.`;
  const room = Math.max(200, bytes - Buffer.byteLength(head) - 200);
  let length = Math.min(room, report.text.length - from);
  const page = (): string => quote(startOfText(report.text.slice(from), length));
  while (Buffer.byteLength(page()) > room) length = Math.floor(length * 0.9);
  const next = from + startOfText(report.text.slice(from), length).length;
  const cut = `\n[Cut. Call read_report with id ${JSON.stringify(report.id)} and offset ${next} for the rest.]`;
  return `${head}\nIt claims:\n${page()}${next < report.text.length ? cut : ""}`;
}
