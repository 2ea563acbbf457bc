// An Excel workbook's sheets, as records that are judged like those of any other table.
import { stringify } from "csv-stringify/sync";
import type { CellValue, ReadOptions, Sheet, Workbook } from "hucre";
import { messageOf } from "../../base/errors.js";
import { oneLine, plural } from "../../base/text.js";
import { formatValue, readXlsx } from "../excel.js";
import { type Header, headerOf, LINES_SEARCHED } from "./header.js";
import { badInput, type InputFile, wholeFile } from "./source.js";
import { type OpenedInput, type TableRecord, tableRows } from "./table.js";

/** Excel stores 0.1 + 0.2 with 17 digits, and shows 15. */
const numberText = (value: number): string => String(Number.isSafeInteger(value) ? value : +value.toPrecision(15));

/** A format counts where it is a part of the value: a code's zeros, a percentage, a time without a day. */
function textOf(value: CellValue | undefined, format = ""): string {
  if (typeof value === "boolean") return value ? "TRUE" : "FALSE";
  if (typeof value !== "number" && !(value instanceof Date)) return value ?? "";
  const codes = format.replace(/"[^"]*"|\\.|\[(?![hms]+\])[^\]]*\]/gi, "");
  if (typeof value === "number") {
    if (codes.includes("%")) return `${numberText(value * 100)}%`;
    return /^00[0 ()-]*$/.test(codes) && Number.isInteger(value) ? formatValue(value, format) : numberText(value);
  }
  if (/\[[hms]+\]/i.test(codes)) return formatValue(value, format);
  const [day = "", time = ""] = new Date(Math.round(value.getTime() / 1000) * 1000).toISOString().split(/[T.]/);
  // A time alone is stored as a part of day zero, which is in 1899 or 1904.
  if (day < "1900" || (day === "1904-01-01" && !/[dy]/i.test(codes))) return time;
  return time === "00:00:00" ? day : `${day} ${time}`;
}

function recordsOf(source: InputFile, { rows, cells }: Sheet): string[][] {
  return rows.map((values, row) =>
    values.map((value, column) => {
      const cell = typeof value === "string" ? undefined : cells?.get(`${row},${column}`);
      if (value === null && cell?.formula !== undefined && cell.formulaResult == null)
        throw badInput(source, row + 1, "A formula here has no stored value. Open the file in Excel, and save it.");
      return textOf(value, cell?.style?.numFmt);
    }),
  );
}

/** A cell that is merged down holds for each row that it spans. */
function fillMerged(records: string[][], { merges = [] }: Sheet, firstRow: number): void {
  const filled = records.map((record) => record.some(Boolean));
  for (const { startRow, endRow, startCol } of merges) {
    const text = startRow >= firstRow && records[startRow]?.[startCol];
    if (!text) continue;
    for (const [index, record] of records.slice(startRow, endRow + 1).entries())
      if (filled[startRow + index]) record[startCol] = text;
  }
}

/** The top rows as CSV, with one line for each. */
function topOf({ rows }: Sheet): string {
  const top = rows.slice(0, LINES_SEARCHED).map((row) => row.map((value) => textOf(value).replace(/\s/g, " ")));
  return stringify(top, { quoted: true });
}

function openSheet(source: InputFile, sheet: Sheet, found: Header): OpenedInput {
  const records = recordsOf(source, sheet);
  const header = { ...found, names: records[found.line - 1]?.map((name) => name.trim()) ?? [] };
  fillMerged(records, sheet, header.line);
  function* below(): Generator<TableRecord> {
    for (const [row, record] of records.entries()) if (row >= header.line) yield { line: row + 1, record };
  }
  const hidden = [...(sheet.rowDefs ?? [])].filter(
    ([row, { hidden }]) => hidden && row >= header.line && records[row]?.some(Boolean),
  );
  const message = `${source.shown} has ${plural(hidden.length, "hidden row")}. Hidden rows run too: delete those that should not.`;
  return {
    source,
    header,
    notices: hidden.length > 0 ? [{ message }] : [],
    rows: () => tableRows(source, header, below()),
  };
}

function read(file: InputFile, bytes: Buffer, sheets: ReadOptions["sheets"]): Promise<Workbook> {
  return readXlsx(bytes, { sheets, readStyles: true }).catch((error) => {
    const cause = oneLine(messageOf(error).split(". ")[0] ?? "", 200);
    const remedy = "Save its table from Excel as a new .xlsx, without a password, or as CSV UTF-8.";
    throw badInput(file, undefined, `This is not a workbook that can be read (${cause}). ${remedy}`);
  });
}

/** The first sheet that has the task's columns. Hidden sheets come last. */
export async function openWorkbook(file: InputFile, wanted: readonly string[]): Promise<OpenedInput> {
  const bytes = wholeFile(file);
  const [shown, hidden]: [string[], string[]] = [[], []];
  await read(file, bytes, (sheet) => {
    (sheet.hidden || sheet.veryHidden ? hidden : shown).push(sheet.name);
    return false;
  });
  const names = [...shown, ...hidden];
  let fault: unknown;
  // One at a time, so that a chart or a huge sheet beside the table does no harm.
  for (const name of names) {
    const source = { ...file, isMarked: true, shown: `${file.shown}, sheet "${oneLine(name)}"` };
    let sheet: Sheet | undefined;
    let header: Header;
    try {
      [sheet] = (await read(source, bytes, [name])).sheets;
      if (!sheet?.rows.length) continue;
      header = await headerOf({ ...source, text: topOf(sheet) }, wanted);
    } catch (error) {
      fault ??= error;
      continue;
    }
    const opened = openSheet(source, sheet, header);
    const others = names.flatMap((other) => (other === name ? [] : `"${other}"`)).join(", ");
    if (others) opened.notices.unshift({ message: `${source.shown} is read. Left out: ${oneLine(others, 300)}.` });
    return opened;
  }
  throw fault ?? badInput(file, undefined, "The workbook is empty. It needs a header, and a row for each task.");
}
