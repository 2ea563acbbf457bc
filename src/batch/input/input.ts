import { createHash } from "node:crypto";
import type { Notice } from "../../protocol/events.js";
import { cellNamed, type Template, unknownColumn } from "../template.js";
import { headerOf } from "./header.js";
import { jsonRows } from "./json-lines.js";
import { badInput, decoded, type InputFile, MOST_COLUMNS, MOST_ROW_BYTES, type Row } from "./source.js";
import { csvRecords, type OpenedInput, tableRows } from "./table.js";

const MOST_ROWS = 10_000_000;

/** A file whose every row has been checked. */
export interface BatchInput {
  source: Pick<InputFile, "shown" | "isMarked"> & { real?: string };
  count: number;
  columns: string[];
  /** Of the cells, so saving the same table another way does not change it. */
  digest: string;
  notices: Notice[];
  /** Reads the file again. Throws at the end if it is no longer the one that was checked. */
  rows(): AsyncGenerator<Row>;
}

function checkRow(source: InputFile, { line, cells }: Row, template: Template): void {
  const used = template.names.map((name) => {
    const cell = cellNamed(cells, name);
    if (cell) return cell[1];
    const columns = cells.map(([column]) => column);
    throw badInput(source, line, unknownColumn(name, columns));
  });
  if (used.every((text) => text.trim() === "")) {
    const names = template.names.map((name) => `{${name}}`).join(", ");
    throw badInput(source, line, `This row has nothing for ${names}. Fill it in, or remove the row.`);
  }
  if (Buffer.byteLength(template.fill(cells)) > MOST_ROW_BYTES)
    throw badInput(source, line, "This row's task is larger than 1 MB. Put long text in a file, and name the file.");
}

async function open(file: InputFile, wanted: readonly string[], encoding?: string): Promise<OpenedInput> {
  if (/\.xls[xm]$/i.test(file.shown)) return (await import("./workbook.js")).openWorkbook(file, wanted);
  if (/\.(xlsb?|ods|numbers)$/i.test(file.shown))
    throw badInput(file, undefined, "This kind of workbook cannot be read. Save it as .xlsx.");
  const source = decoded(file, encoding);
  if (/\.(jsonl?|ndjson)$/i.test(file.shown)) return { source, notices: [], rows: () => jsonRows(source) };
  const header = await headerOf(source, wanted);
  return { source, header, notices: [], rows: () => tableRows(source, header, csvRecords(source, header)) };
}

export async function readInput(file: InputFile, template: Template, encoding?: string): Promise<BatchInput> {
  const { source, header, notices, rows: read } = await open(file, template.names, encoding);
  let digest: string | undefined;

  async function* rows(): AsyncGenerator<Row> {
    const hash = createHash("sha256");
    for await (const row of read()) {
      hash.update(JSON.stringify(row.cells));
      yield row;
    }
    const found = hash.digest("hex");
    digest ??= found;
    if (found !== digest) throw badInput(source, undefined, "The file changed while it was being read. Try again.");
  }

  const columns = new Set<string>();
  let count = 0;
  for await (const row of rows()) {
    checkRow(source, row, template);
    for (const [column] of row.cells) columns.add(column);
    if (++count > MOST_ROWS || columns.size > MOST_COLUMNS)
      throw badInput(source, row.line, `A batch may have ${MOST_ROWS} rows and ${MOST_COLUMNS} columns. Split it.`);
  }
  if (count === 0) throw badInput(source, undefined, "The file has no rows. Add one for each task.");
  const message = `${source.shown}: line ${header?.line} is taken as the header, and the text above it is left out.`;
  return {
    source,
    count,
    columns: [...columns],
    digest: digest as string,
    notices: header?.hasTitle ? [...notices, { message }] : notices,
    rows,
  };
}
