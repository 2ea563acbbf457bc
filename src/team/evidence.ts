// Holds what a subagent cites against what the broker saw it do.
import { readFileSync, statSync } from "node:fs";
import { isInside, shownPath } from "../base/paths.js";
import { realPathOf } from "../files/locate.js";
import type { Scope } from "../policy/scope.js";
import type { FileRead } from "../protocol/calls.js";
import type { RunEvent } from "../protocol/events.js";
import type { Evidence, Observed } from "../protocol/report.js";

const MOST_CITATIONS = 100;
const MOST_COUNTED_BYTES = 16 << 20;
const CITATION = /(?<![\w/:.@-])((?:\.{0,2}\/)?(?:[\w@.-]{1,100}\/){0,20}[\w@.-]{1,100}\.[A-Za-z]\w{0,7}):(\d{1,9})\b/g;
/** `example.com:8080` is an address, not a line. */
const ADDRESS = /^[^/]*\.(?:com|org|net|io|dev|local|internal)$/;

/** The `path:line` citations in prose. */
export function citationsIn(text: string): Evidence[] {
  const cited = new Map<string, Evidence>();
  for (const [whole, file = "", line] of text.matchAll(CITATION)) {
    if (cited.size >= MOST_CITATIONS) break;
    if (!ADDRESS.test(file)) cited.set(whole, { file, line: Number(line) });
  }
  return [...cited.values()];
}

/** What one report is checked against. */
interface Basis {
  observed: Observed;
  read: FileRead[];
  scope: Scope;
  /** Kept, since a report may cite one large file many times. */
  lineCounts: Map<string, number>;
}

function lineCountOf(path: string, { lineCounts }: Basis): number {
  const count = lineCounts.get(path) ?? readFileSync(path, "latin1").replace(/\n$/, "").split("\n").length;
  lineCounts.set(path, count);
  return count;
}

function checkFile(file: string, line: number | undefined, basis: Basis): string | undefined {
  const { observed, scope } = basis;
  const path = realPathOf(scope, file);
  const name = shownPath(scope.root, path);
  const matches = (seen: string): boolean => seen === name || seen === file || seen.endsWith(`/${file}`);
  const ranges = basis.read.filter((read) => matches(read.path));
  const covered =
    line === undefined
      ? ranges.length > 0
      : ranges.some(({ lines }) => lines.some(([first, last]) => first <= line && line <= last));
  if (covered) return;
  // What it may not read, it must not learn about through its own report.
  const mayRead = isInside(scope.root, path) && scope.policy.decide("read", path).action === "allow";
  const written = observed.filesChanged.some(matches);
  const stats = mayRead ? statSync(path, { throwIfNoEntry: false }) : undefined;
  if (mayRead && !stats && !written && ranges.length === 0) return "this file does not exist";
  if (line !== undefined && stats?.isFile() && stats.size <= MOST_COUNTED_BYTES) {
    const lines = lineCountOf(path, basis);
    if (line < 1 || line > lines) return `this line does not exist: the file has ${lines}`;
  }
  if (written || stats?.isDirectory() || observed.commands.some(({ command }) => command.includes(name))) return;
  return ranges.length > 0 ? "this line was never read" : "this file was never read";
}

const words = (command: string): string => ` ${command.replace(/[\s;&|()]+/g, " ").trim()} `;

function checkCommand(command: string, exitCode: number | undefined, observed: Observed): string | undefined {
  const last = observed.commands.findLast((ran) => words(ran.command).includes(words(command)));
  if (!last) return "this command never ran";
  if (last.exitCode === (exitCode ?? 0)) return;
  return last.exitCode === null ? "this command was killed" : `this command ended with exit code ${last.exitCode}`;
}

/** Marks each piece of evidence that the record does not bear out. */
export function checked(evidence: Evidence[], transcript: RunEvent[], observed: Observed, scope: Scope): Evidence[] {
  const read = transcript.flatMap((event) => (event.type === "tool_ended" && event.facts?.read) || []);
  const basis: Basis = { observed, read, scope, lineCounts: new Map() };
  return evidence.map((piece) => {
    const { file, line, command, exitCode } = piece;
    let unsupported: string | undefined;
    try {
      unsupported = (file && checkFile(file, line, basis)) || (command && checkCommand(command, exitCode, observed));
    } catch {
      unsupported = "this path cannot be opened";
    }
    return unsupported ? { ...piece, unsupported } : piece;
  });
}
