// Finds a table's header and its separator. The task says which columns there must be, so neither is a guess.
import { parse } from "csv-parse/sync";
import { nameKey } from "../../agents/find.js";
import { oneLine } from "../../base/text.js";
import { unknownColumn } from "../template.js";
import { badInput, type InputFile, MOST_COLUMNS, textLines } from "./source.js";

const SEPARATORS = [",", ";", "\t", "|"];
export const LINES_SEARCHED = 50;
/** A column's name may hold line breaks. */
const LINES_IN_A_HEADER = 10;

export interface Header {
  line: number;
  delimiter: string;
  /** Spaces around the separators line the columns up, and are no part of the cells. */
  trim: boolean;
  /** Empty for a column without a name. */
  names: string[];
  /** Whether there is text above it. */
  hasTitle: boolean;
}

const filled = (names: string[]): number => names.filter(Boolean).length;

function recordAt(lines: string[], index: number, delimiter: string): Pick<Header, "names" | "trim"> {
  const text = lines.slice(index, index + LINES_IN_A_HEADER).join("\n");
  const read = (trim: boolean): string[] => parse(text, { delimiter, trim, to: 1, relax_quotes: true })[0] ?? [];
  try {
    const trim = read(false).some((name) => name !== name.trim());
    return { trim, names: read(trim).map((name) => name.trim()) };
  } catch {
    return { trim: false, names: [] };
  }
}

function checked(source: InputFile, header: Header, lines: string[]): Header {
  const { line, names, delimiter } = header;
  const twice = names.find((name, index) => name && names.indexOf(name) < index);
  if (twice) throw badInput(source, line, `Two columns are named "${oneLine(twice)}". Rename one.`);
  // A title is narrower than its table. A line as full as the header is a row, or the real header.
  if (line > 1 && filled(names) > 1 && filled(recordAt(lines, line - 2, delimiter).names) === filled(names)) {
    const problem = `The task's columns are named in line ${line}, but this line looks like part of the table.`;
    throw badInput(source, line - 1, `${problem} Remove it, or correct the names in the task.`);
  }
  return header;
}

/** The first line that names every wanted column, under the separator that gives it the most. */
export async function headerOf(source: InputFile, wanted: readonly string[]): Promise<Header> {
  const lines: string[] = [];
  for await (const line of textLines(source)) if (lines.push(line) === LINES_SEARCHED) break;
  // With one column, no separator shows, and the first is taken.
  const separators = source.shown.toLowerCase().endsWith(".tsv") ? ["\t", ...SEPARATORS] : SEPARATORS;
  let best: { header: Header; missing: string[] } | undefined;
  let hasTitle = false;
  for (const [index, text] of lines.entries()) {
    if (/^[\s,;|"]*$/.test(text) || /^"?sep=.\W*$/i.test(text)) continue;
    for (const delimiter of separators) {
      const header = { line: index + 1, delimiter, hasTitle, ...recordAt(lines, index, delimiter) };
      if (filled(header.names) > MOST_COLUMNS)
        throw badInput(
          source,
          index + 1,
          `A table may have ${MOST_COLUMNS} columns. Remove those that are not needed.`,
        );
      const keys = new Set(header.names.map(nameKey));
      const missing = wanted.filter((name) => !keys.has(nameKey(name)));
      const gain = best ? best.missing.length - missing.length || filled(header.names) - filled(best.header.names) : 1;
      if (gain > 0) best = { header, missing };
    }
    if (best?.missing.length === 0) return checked(source, best.header, lines);
    hasTitle = true;
  }
  if (!best) throw badInput(source, undefined, "The file is empty. It needs a header, and a row for each task.");
  const { header, missing } = best;
  if (/^\s*(\[\s*)?(\{\s*("|$)|\[$)/.test(lines[0] ?? ""))
    throw badInput(source, 1, "This looks like JSON. End the file's name in .json or .jsonl.");
  throw badInput(source, header.line, unknownColumn(missing[0] as string, header.names.filter(Boolean)));
}
