// How each kind of event looks in the scrollback. Only Retinue's own marks stand in the first column.

import { inert, plural, startOfText } from "../../base/text.js";
import type { EventOf, Report, TurnResult } from "../../index.js";
import { standingOf } from "../../index.js";
import { editsOf, type TextEdit } from "../edits.js";
import { type CallSummary, callFailed } from "../state.js";
import { filesText, reportLines, summarised, turnLines } from "../wording.js";
import { lookOf } from "./board.js";
import { diffRows } from "./diff.js";
import { chopped, fit, hang, wrap } from "./lines.js";
import { bold, cyan, dim, green, plain, red, type Style, yellow } from "./style.js";

const PROMPT_LINES = 40;
const OUTPUT_ROWS = 5;
/** Of a command that the person typed. */
const OWN_OUTPUT_ROWS = 200;
const EDIT_ROWS = 7;
const EDITS_SHOWN = 3;

/** Any text, made inert, under a mark. */
export const marked = (mark: string, text: string, columns: number, style: Style = plain): string[] =>
  hang(`${mark} `, wrap(inert(text), columns - 2).map(style));

export function personRows(text: string, columns: number): string[] {
  const lines = shortened(text.split("\n"), PROMPT_LINES, "start", plain);
  return marked(cyan("›"), lines.join("\n"), columns, bold);
}

export const warningRows = (text: string, columns: number): string[] => marked(yellow("!"), text, columns, yellow);
export const errorRows = (text: string, columns: number): string[] => marked(red("✗"), text, columns, red);

function shortened(lines: string[], most: number, keep: "start" | "end", draw: (line: string) => string): string[] {
  if (lines.length <= most) return lines.map(draw);
  const more = dim(`… ${plural(lines.length - most + 1, "more line")}`);
  return keep === "start" ? [...lines.slice(0, most - 1).map(draw), more] : [more, ...lines.slice(1 - most).map(draw)];
}

/** Without the lines that both sides start and end with, which a model gives only to find the place. */
function editRows({ before = "", after }: TextEdit, columns: number): string[] {
  const [old, fresh] = [before, after].map((text) => (text ? inert(text).replace(/\n$/, "").split("\n") : [])) as [
    string[],
    string[],
  ];
  const most = Math.min(old.length, fresh.length);
  let [start, end] = [0, 0];
  while (start < most && old[start] === fresh[start]) start++;
  while (start + end < most && old.at(-1 - end) === fresh.at(-1 - end)) end++;
  const side = (sign: string, lines: string[]): string[] =>
    shortened(lines.slice(start, lines.length - end), EDIT_ROWS, "start", (line) => {
      const [row = "", rest] = diffRows(sign + startOfText(line, columns), columns - 1);
      return rest ? row + dim("…") : row;
    });
  return [...side("-", old), ...side("+", fresh)];
}

function resultRows(
  { tool, text, error, facts, call: key }: EventOf<"tool_ended">,
  call: CallSummary,
  columns: number,
): string[] {
  if (facts?.command) {
    const lines = inert(text)
      .split("\n")
      .filter((line) => line.trim() !== "" && line !== "[Exit code 0]");
    return shortened(lines, key.startsWith("aside:") ? OWN_OUTPUT_ROWS : OUTPUT_ROWS, "end", (line) =>
      dim(chopped(startOfText(line, columns), columns)[0] ?? ""),
    );
  }
  if (error) return shortened(wrap(inert(startOfText(text, 2000)), columns), OUTPUT_ROWS, "start", red);
  if (tool === "todo_write") return wrap(inert(text), columns).map((row) => (row.startsWith("[x]") ? dim(row) : row));
  const edits = editsOf(call);
  const more = edits.length > EDITS_SHOWN ? [dim(`… ${plural(edits.length - EDITS_SHOWN, "more edit")}`)] : [];
  return [...edits.slice(0, EDITS_SHOWN).flatMap((edit) => editRows(edit, columns)), ...more];
}

export function callRows(event: EventOf<"tool_ended">, call: CallSummary, columns: number): string[] {
  const { tool, facts } = event;
  const name = fit(tool, columns - 2);
  const headline = `${bold(name)} ${fit(facts?.refusal?.subject ?? call.subject, columns - name.length - 3)}`;
  const result = hang(dim("  └ "), resultRows(event, call, columns - 4));
  return [`${callFailed(event) ? red("✗") : green("•")} ${headline}`, ...result];
}

export function delegationRows({ agent, delegation }: EventOf<"agent_queued">, columns: number): string[] {
  const name = fit(agent, columns - 2);
  return [`${cyan("→")} ${bold(name)} ${fit(delegation.task, columns - name.length - 3)}`];
}

export function reportRows(report: Report, columns: number, isUnlanded = false): string[] {
  const [headline = "", ...details] = reportLines(report);
  const standing = standingOf(report);
  const { mark, style } = lookOf(standing === "completed" && isUnlanded ? "unfinished" : standing);
  return [
    ...marked(style(mark), headline, columns, style === green ? plain : style),
    ...details.flatMap((detail) => wrap(inert(detail), columns).map(dim)),
  ];
}

export function turnRows(result: TurnResult, columns: number): string[] {
  const { outcome, reason, reports, filesChanged, check, unlanded } = result;
  const findings = [...turnLines(result), ...(unlanded ? ["/work reads, lands, keeps or discards it."] : [])].join(
    "\n",
  );
  const isClean = check?.passed && !unlanded && !result.collisions;
  const { shown, rest } = summarised(result);
  const hasFailed = outcome !== "completed" && outcome !== "stopped";
  const ending = `The turn was cut short (${outcome.replace("_", " ")}). ${reason ?? ""}`;
  return [
    ...shown.flatMap((report) => reportRows(report, columns, unlanded?.includes(report.id))),
    ...(rest ? marked(" ", `${rest} /agent list has all.`, columns, dim) : []),
    ...(hasFailed && !reports.some((report) => report.reason === reason)
      ? errorRows(`${ending}\n/continue tries again.`, columns)
      : []),
    ...(findings ? (isClean ? marked(green("✓"), findings, columns) : errorRows(findings, columns)) : []),
    ...(filesChanged.length > 0 ? marked(yellow("±"), `Files changed: ${filesText(filesChanged, 50)}`, columns) : []),
  ];
}
