// Whether a subagent saw the lines that it cites.
import { readFileSync, statSync } from "node:fs";
import { isInside, shownPath } from "../../base/paths.js";
import { realPathOf } from "../../files/locate.js";
import type { Scope } from "../../policy/scope.js";
import type { FileRead } from "../../protocol/calls.js";
import type { Observed } from "../../protocol/report.js";
import type { Result } from "./commands.js";

const MOST_COUNTED_BYTES = 16 << 20;
/** A shorter line, such as a closing brace, turns up anywhere. */
const LEAST_TELLING_LINE = 16;

const DIFF_LINE = /^(?:---|\+\+\+) (?:[abciwo]\/)?([^\t\n]+)|^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/gm;
/** As searches, compilers and stack traces give a place. */
const PLACE = /(?<![\w@./-])([\w@./-]{1,300}\.\w{1,8})(?::(\d+)|-(\d+)-|\((\d+),|", line (\d+))/g;

/** The lines that an output shows or names. */
function linesShownIn(output: string): FileRead[] {
  const shown: FileRead[] = [];
  let path = "";
  for (const [, named, oldAt, oldCount = 1, newAt, newCount = 1] of output.matchAll(DIFF_LINE)) {
    const range = (at = "", count: string | number): [number, number] => [+at, +at + +count - 1];
    if (!named) shown.push({ path, lines: [range(oldAt, oldCount), range(newAt, newCount)] });
    else if (named !== "/dev/null") path = named;
  }
  for (const [, named = "", ...numbers] of output.matchAll(PLACE)) {
    const line = Number(numbers.find(Boolean));
    shown.push({ path: named.replace(/^\.\//, ""), lines: [[line, line]] });
  }
  return shown;
}

export class FilesSeen {
  readonly #read: FileRead[];
  /** The results that do not say themselves what they show. */
  readonly #outputs: string[];
  #shown: FileRead[] | undefined;
  /** Kept, since a report may cite one large file many times. */
  readonly #lines = new Map<string, string[]>();

  constructor(
    results: Result[],
    private readonly observed: Observed,
    private readonly scope: Scope,
  ) {
    this.#read = results.flatMap(({ facts }) => facts?.read ?? []);
    this.#outputs = results.filter(({ facts, tool }) => facts?.command || tool === "shell_job").map(({ text }) => text);
  }

  /** Why the citation does not hold, if it does not. */
  problemWith(file: string, line: number | undefined): string | undefined {
    const { observed, scope } = this;
    const path = realPathOf(scope, file);
    const name = shownPath(scope.root, path);
    const matches = (seen: string): boolean => seen === name || seen === file || seen.endsWith(`/${file}`);
    this.#shown ??= this.#outputs.flatMap(linesShownIn);
    // A command gives paths from whichever folder it ran in.
    const shown = this.#shown.filter((seen) => matches(seen.path) || name.endsWith(`/${seen.path}`));
    const ranges = [...this.#read.filter((seen) => matches(seen.path)), ...shown];
    const holds = ({ lines }: FileRead) => lines.some(([first, last]) => first <= (line ?? 0) && (line ?? 0) <= last);
    if (line === undefined ? ranges.length > 0 : ranges.some(holds)) return;
    // What it may not read, it must not learn about through its own report.
    const mayRead = isInside(scope.root, path) && scope.policy.decide("read", path).action === "allow";
    const written = observed.filesChanged.some(matches);
    const stats = mayRead ? statSync(path, { throwIfNoEntry: false }) : undefined;
    if (line === undefined && this.#wasPrinted(name)) return;
    if (mayRead && !stats && !written && ranges.length === 0) return "this file does not exist";
    if (line !== undefined && stats?.isFile() && stats.size <= MOST_COUNTED_BYTES) {
      const lines = this.#linesOf(path);
      const text = lines[line - 1]?.trim();
      if (text === undefined) return `this line does not exist: the file has ${lines.length}`;
      if (text.length >= LEAST_TELLING_LINE && this.#wasPrinted(text)) return;
    }
    if (written || stats?.isDirectory() || observed.commands.some(({ command }) => command.includes(name))) return;
    return ranges.length > 0 ? "this line was never read" : "this file was never read";
  }

  #wasPrinted(text: string): boolean {
    return this.#outputs.some((output) => output.includes(text));
  }

  #linesOf(path: string): string[] {
    const lines = this.#lines.get(path) ?? readFileSync(path, "utf8").replace(/\n$/, "").split("\n");
    this.#lines.set(path, lines);
    return lines;
  }
}
