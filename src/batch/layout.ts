// The output's columns, as a table, a workbook or as JSON Lines.
import { stringify } from "csv-stringify/sync";
import { nameKey } from "../agents/find.js";
import type { Cell } from "./input/source.js";
import type { BatchPlan } from "./plan.js";
import type { Results } from "./results.js";
import type { RowResult } from "./row.js";

type OutputColumn = [name: string, valueOf: (row: RowResult) => unknown];

type Rows = AsyncIterable<[Cell[], RowResult]>;
type Extras = Pick<Results, "hasPatches" | "hasFindings">;

const MOST_CELL_LENGTH = 32_767;
const CUT = "… [Cut at Excel's limit. An output in .jsonl holds any length.]";
const FORMULA = /^[\t\r]|^\s*[=+\-@＝＋－＠]/;
const NUMBER = /^[+-]?\d[\d.,]*(e[+-]?\d+)?%?$/i;

const textOf = (value: unknown): string =>
  value == null ? "" : typeof value === "string" ? value : JSON.stringify(value);

/** A spreadsheet runs a cell that starts like a formula, quoted or not, unless an apostrophe comes first. */
function asText(value: unknown): string {
  const text = textOf(value);
  return FORMULA.test(text) && !NUMBER.test(text) ? `'${text}` : text;
}

function fieldsOf({ identity, input, target }: BatchPlan, { hasPatches, hasFindings }: Extras): OutputColumn[] {
  const isTable = target.format !== "jsonl";
  const listed = (items: string[] = []) => (isTable ? items.join("\n") : items);
  const { properties = {} } = (isTable ? (identity.schema ?? {}) : {}) as { properties?: object };
  const fields: OutputColumn[] = [
    ["outcome", (row) => row.outcome],
    ["result", (row) => row.result],
    ["error", (row) => row.error],
    ["refused", (row) => listed(row.refused)],
    ["files_changed", (row) => listed(row.filesChanged)],
    ...(hasFindings ? [["unsupported", (row) => listed(row.unsupported)] satisfies OutputColumn] : []),
    ...(hasPatches ? [["patch", (row) => row.patch] satisfies OutputColumn] : []),
    ...Object.keys(properties).map(
      (key): OutputColumn => [
        `result.${key}`,
        ({ result }) => Object.getOwnPropertyDescriptor(result ?? {}, key)?.value,
      ],
    ),
  ];
  // The input keeps its names, so one batch's output can be the next one's input.
  const taken = new Set(input.columns.map(nameKey));
  const free = (name: string): string => (taken.has(nameKey(name)) ? free(`batch_${name}`) : name);
  return fields.map(([name, read]) => [free(name), read]);
}

async function* jsonLines(fields: OutputColumn[], rows: Rows): AsyncGenerator<string> {
  const pair = (name: string, json: string): string => `${JSON.stringify(name)}:${json}`;
  for await (const [cells, row] of rows) {
    const given = cells.map(([name, text, json]) => pair(name, json ?? JSON.stringify(text)));
    const added = fields.map(([name, read]) => pair(name, JSON.stringify(read(row) ?? null)));
    yield `{${[...given, ...added].join(",")}}\n`;
  }
}

async function* records(columns: string[], fields: OutputColumn[], rows: Rows): AsyncGenerator<unknown[]> {
  yield [...columns, ...fields.map(([name]) => name)];
  for await (const [cells, row] of rows) {
    const given = new Map(cells.map(([name, text]) => [name, text]));
    yield [...columns.map((name) => given.get(name)), ...fields.map(([, read]) => read(row))];
  }
}

/** Text is typed as text, so it never runs as a formula, unless it is a number that Excel shows just as it is written. */
function sheetCell(value: unknown): string | number | boolean {
  if (typeof value === "number" || typeof value === "boolean") return value;
  const text = textOf(value);
  if (text.length < 12 && /^-?\d+(\.\d+)?$/.test(text) && String(Number(text)) === text) return Number(text);
  const fitted = text.length > MOST_CELL_LENGTH ? text.slice(0, MOST_CELL_LENGTH - CUT.length) + CUT : text;
  // The format reads _x0041_ as a character's code, and the library does not escape it.
  return fitted.replace(/_(?=x[\da-fA-F]{4}_)/g, "_x005F_");
}

async function workbookOf(table: AsyncIterable<unknown[]>): Promise<Buffer> {
  const { writeXlsx } = await import("./excel.js");
  const rows = [];
  for await (const values of table) rows.push(values.map(sheetCell));
  return Buffer.from(await writeXlsx({ sheets: [{ name: "Results", rows, freezePane: { rows: 1 } }] }));
}

export async function* contentOf(plan: BatchPlan, extras: Extras, rows: Rows): AsyncGenerator<string | Buffer> {
  const { input, target } = plan;
  const fields = fieldsOf(plan, extras);
  if (target.format === "jsonl") return yield* jsonLines(fields, rows);
  const table = records(input.columns, fields, rows);
  if (target.format === "xlsx") return yield await workbookOf(table);
  // Without the mark, Excel reads UTF-8 in the machine's own code page.
  if (input.source.isMarked) yield "\ufeff";
  // Quoted, so that a spreadsheet that expects another separator finds no cell within a cell.
  const options = { delimiter: target.format === "tsv" ? "\t" : ",", quoted_match: /[;\t\r]/ };
  for await (const values of table) yield stringify([values.map(asText)], options);
}
