import { pipeline } from "node:stream";
import { CsvError, parse } from "csv-parse";
import { oneLine, plural } from "../../base/text.js";
import type { Notice } from "../../protocol/events.js";
import type { Header } from "./header.js";
import { badInput, type Cell, type InputFile, MOST_ROW_BYTES, type Row, TOO_LARGE, textLines } from "./source.js";

export interface TableRecord {
  /** Where it starts in the file, or its row in a sheet. */
  line: number;
  record: string[];
}

export interface OpenedInput {
  source: InputFile;
  /** Absent for JSON. */
  header?: Header;
  notices: Notice[];
  rows(): AsyncGenerator<Row>;
}

const BAD_QUOTE = 'A quoted cell does not end where it should. Close the quote, and write a quote inside it as "".';
const UNITS_ROW = "This looks like a row of units. Remove it, or move it down if it is a task.";
const SEPARATOR_NAMES: Record<string, string> = { ",": "a comma", ";": "a semicolon", "\t": "a tab", "|": "a bar" };

/** A quote within a plain cell is text. One that opened a cell and closed wrongly may have swallowed other rows. */
const isMisquoted = (cell: string, raw: string): boolean =>
  cell.startsWith('"') && !raw.includes(`"${cell.replaceAll('"', '""')}"`);

/** Nothing, a line of dashes across the columns, or the fence around a table that was pasted from Markdown. */
const isBlank = (record: string[]): boolean =>
  record.every((text) => (record.length > 1 ? /^\s*(:?-+:?\s*)?$/ : /^\s*$|^```$/).test(text));

const MEASURE =
  "[A-Z]{0,2}\\p{Sc}|%|‰|°[CF]?|USD|EUR|GBP|CNY|RMB|JPY|CHF|[km]g|[kcm]m|ms|sec|min|[kKMGT]i?B|kWh?|pcs|lbs?|万?元";
const UNIT = new RegExp(`^(-|${MEASURE}|[(\\[（][^\\d\\s"'()\\[\\]]{1,10}[)\\]）])$`, "u");
const TOTAL = /^((grand |sub-?)?total|totals|sum|summe|gesamt|合计|总计|合計):?$/i;

const AMOUNT = /^\s*[+-]?\d[\d., ]*$/;

const textsOf = (record: string[]): string[] => record.flatMap((text) => text.trim() || []);

const hasOnlyUnits = (record: string[]): boolean => textsOf(record).every((text) => UNIT.test(text));

/** Known units, unless the next row has them too; or short words above numbers, with nothing above the other cells. */
function isUnits(record: string[], next: string[]): boolean {
  if (hasOnlyUnits(record)) return !hasOnlyUnits(next);
  const fits = (text: string, index: number): boolean =>
    text.trim() === "" || (/^\D{1,12}$/.test(text) && AMOUNT.test(next[index] ?? ""));
  return record[0]?.trim() === "" && record.every(fits);
}

function isTotals(record: string[]): boolean {
  const [label = "", ...sums] = textsOf(record);
  return TOTAL.test(label) && sums.length > 0 && sums.every((text) => /\d/.test(text) && !/\p{L}{4}/u.test(text));
}

async function* fromLine(source: InputFile, first: number): AsyncGenerator<string> {
  let line = 0;
  for await (const text of textLines(source)) if (++line >= first) yield `${text}\n`;
}

/** A column that has no name but holds something, such as a row number, is named by its place. */
function cellsOf(record: string[], names: string[]): Cell[] {
  return record.flatMap((text, index): Cell[] =>
    names[index] || text.trim() ? [[names[index] || `column ${index + 1}`, text]] : [],
  );
}

/** The records below a header, each with a cell for every column. */
export async function* csvRecords(source: InputFile, header: Header): AsyncGenerator<TableRecord> {
  const { names, delimiter, trim } = header;
  const named = names.findLastIndex(Boolean) + 1;
  let next = header.line;

  function recordOf({ record, raw }: { record: string[]; raw: string }): TableRecord | null {
    const line = next;
    next += raw.split("\n").length - 1;
    if (line === header.line || isBlank(record)) return null;
    if (record.some((text) => isMisquoted(text, raw))) throw badInput(source, line, BAD_QUOTE);
    if (record.length !== names.length || record.slice(named).some((text) => text.trim())) {
      const expected = record.length === names.length ? named : names.length;
      const remedy = `Give it one for each column, and put quotes around a cell that holds ${SEPARATOR_NAMES[delimiter]}.`;
      const problem = `This row has ${plural(record.length, "cell")}, but the header has ${expected}.`;
      throw badInput(source, line, `${problem} ${remedy} It reads: ${oneLine(raw)}`);
    }
    return { line, record };
  }

  const parser = parse({
    delimiter,
    trim,
    raw: true,
    record_delimiter: "\n",
    relax_quotes: true,
    relax_column_count: true,
    max_record_size: MOST_ROW_BYTES,
    // The package's types do not describe `raw`.
    on_record: recordOf as never,
  });
  try {
    yield* pipeline(fromLine(source, header.line), parser, () => {});
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const tooLarge = `${TOO_LARGE} A quote that is never closed has the same effect.`;
    throw badInput(source, next, error.code === "CSV_MAX_RECORD_SIZE" ? tooLarge : BAD_QUOTE);
  }
}

/** Blank rows are left out, and those that are no tasks are refused. */
export async function* tableRows(
  source: InputFile,
  { names }: Header,
  records: AsyncIterable<TableRecord> | Iterable<TableRecord>,
): AsyncGenerator<Row> {
  const isWide = names.findLastIndex(Boolean) > 0;
  let count = 0;
  let first: TableRecord | undefined;
  /** Notes may follow it. */
  let lastFull: TableRecord | undefined;
  for await (const each of records) {
    const { line, record } = each;
    if (isBlank(record)) continue;
    if (isWide && record.every((text, index) => text.trim() === names[index]))
      throw badInput(source, line, "The header appears again here. Remove this line.");
    first ??= each;
    if (++count === 2 && isWide && isUnits(first.record, record)) throw badInput(source, first.line, UNITS_ROW);
    if (textsOf(record).length > 1) lastFull = each;
    yield { line, cells: cellsOf(record, names) };
  }
  if (lastFull && isTotals(lastFull.record))
    throw badInput(source, lastFull.line, "This looks like a row of totals. Remove it, or move it up if it is a task.");
}
