// The output's columns, as a table or as JSON Lines.
import { stringify } from "csv-stringify/sync";
import { nameKey } from "../agents/find.js";
import type { Cell } from "./input/source.js";
import type { BatchPlan } from "./plan.js";
import type { RowResult } from "./row.js";

type OutputColumn = [name: string, valueOf: (row: RowResult) => unknown];

export interface Layout {
  header: string;
  line(cells: Cell[], row: RowResult): string;
}

const FORMULA = /^[\t\r]|^\s*[=+\-@＝＋－＠]/;
const NUMBER = /^[+-]?\d[\d.,]*(e[+-]?\d+)?%?$/i;

/** A spreadsheet runs a cell that starts like a formula, quoted or not, unless an apostrophe comes first. */
function asText(value: unknown): string {
  const text = value == null ? "" : typeof value === "string" ? value : JSON.stringify(value);
  return FORMULA.test(text) && !NUMBER.test(text) ? `'${text}` : text;
}

function fieldsOf({ identity, input, target }: BatchPlan, hasPatches: boolean): OutputColumn[] {
  const isTable = target.delimiter !== undefined;
  const listed = (items: string[] = []) => (isTable ? items.join("\n") : items);
  const { properties = {} } = (isTable ? (identity.schema ?? {}) : {}) as { properties?: object };
  const fields: OutputColumn[] = [
    ["outcome", (row) => row.outcome],
    ["result", (row) => row.result],
    ["error", (row) => row.error],
    ["refused", (row) => listed(row.refused)],
    ["files_changed", (row) => listed(row.filesChanged)],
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

export function layoutOf(plan: BatchPlan, hasPatches: boolean): Layout {
  const { columns } = plan.input;
  const { delimiter } = plan.target;
  const fields = fieldsOf(plan, hasPatches);
  if (delimiter === undefined) {
    const pair = (name: string, json: string): string => `${JSON.stringify(name)}:${json}`;
    return {
      header: "",
      line(cells, row) {
        const given = cells.map(([name, text, json]) => pair(name, json ?? JSON.stringify(text)));
        const added = fields.map(([name, read]) => pair(name, JSON.stringify(read(row) ?? null)));
        return `{${[...given, ...added].join(",")}}\n`;
      },
    };
  }
  // Quoted, so that a spreadsheet that expects another separator finds no cell within a cell.
  const record = (values: unknown[]): string => stringify([values.map(asText)], { delimiter, quoted_match: /[;\t\r]/ });
  return {
    header: record([...columns, ...fields.map(([name]) => name)]),
    line(cells, row) {
      const given = new Map(cells.map(([name, text]) => [name, text]));
      return record([...columns.map((name) => given.get(name)), ...fields.map(([, read]) => read(row))]);
    },
  };
}
