import { pipeline } from "node:stream";
import { CsvError, parse } from "csv-parse";
import { oneLine, plural } from "../../base/text.js";
import type { Header } from "./header.js";
import { badInput, type Cell, type InputFile, MOST_ROW_BYTES, type Row, TOO_LARGE, textLines } from "./source.js";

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

const textsOf = ({ cells }: Row): string[] => cells.flatMap(([, text]) => text.trim() || []);

const hasOnlyUnits = (row: Row): boolean => row.cells.length > 1 && textsOf(row).every((text) => UNIT.test(text));

function isTotals(row: Row): boolean {
  const [label = "", ...sums] = textsOf(row);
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

/** The rows below a header. Blank ones are left out. */
export async function* tableRows(source: InputFile, header: Header): AsyncGenerator<Row> {
  const { names, delimiter, trim } = header;
  const named = names.findLastIndex(Boolean) + 1;
  let next = header.line;

  function rowOf({ record, raw }: { record: string[]; raw: string }): Row | null {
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
    if (named > 1 && record.every((text, index) => text.trim() === names[index]))
      throw badInput(source, line, "The header appears again here. Remove this line.");
    return { line, cells: cellsOf(record, names) };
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
    on_record: rowOf as never,
  });
  let count = 0;
  let last: Row | undefined;
  try {
    for await (const row of pipeline(fromLine(source, header.line), parser, () => {})) {
      // A table of currencies has them in every row.
      if (++count === 2 && last && hasOnlyUnits(last) && !hasOnlyUnits(row))
        throw badInput(source, last.line, UNITS_ROW);
      last = row;
      yield row;
    }
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const tooLarge = `${TOO_LARGE} A quote that is never closed has the same effect.`;
    throw badInput(source, next, error.code === "CSV_MAX_RECORD_SIZE" ? tooLarge : BAD_QUOTE);
  }
  if (last && isTotals(last))
    throw badInput(source, last.line, "This looks like a row of totals. Remove it, or move it up if it is a task.");
}
