import { type Node, type ParseError, parseTree } from "jsonc-parser/lib/esm/main.js";
import { messageOf } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import {
  badInput,
  type Cell,
  headOf,
  type InputFile,
  MOST_ROW_BYTES,
  type Row,
  TOO_LARGE,
  textLines,
  wholeText,
} from "./source.js";

/** Values other than strings are kept as written, since parsing would round a long id. */
function cellsOf(text: string): Cell[] {
  // The tree parser forgives faults, so the strict one goes first.
  JSON.parse(text);
  const tree = parseTree(text);
  if (tree?.type !== "object") throw new Error("it is not an object");
  const cells = new Map<string, Cell>();
  for (const { children } of tree.children ?? []) {
    const [{ value: key }, { type, value, offset, length }] = children as [Node, Node];
    if (cells.has(key)) throw new Error(`it has "${key}" twice`);
    const json = text.slice(offset, offset + length);
    cells.set(key, type === "string" ? [key, value] : [key, type === "null" ? "" : json, json]);
  }
  return [...cells.values()];
}

function rowOf(source: InputFile, line: number, text: string, what: string): Row {
  if (text.length > MOST_ROW_BYTES) throw badInput(source, line, TOO_LARGE);
  try {
    return { line, cells: cellsOf(text) };
  } catch (error) {
    const cause = error instanceof RangeError ? "it is nested too deeply" : oneLine(messageOf(error), 200);
    throw badInput(source, line, `Each ${what} must be one whole JSON object, and this is not (${cause}).`);
  }
}

function* listRows(source: InputFile): Generator<Row> {
  const text = wholeText(source);
  const errors: ParseError[] = [];
  let items: Node[];
  try {
    items = parseTree(text, errors)?.children ?? [];
  } catch {
    throw badInput(source, undefined, "This JSON is nested too deeply.");
  }
  let line = 1;
  let counted = 0;
  const lineAt = (offset: number): number => {
    line += text.slice(counted, offset).split("\n").length - 1;
    counted = offset;
    return line;
  };
  if (errors[0])
    throw badInput(
      source,
      lineAt(errors[0].offset),
      "The JSON breaks here. Write one list of objects, or one object a line.",
    );
  for (const { offset, length } of items)
    yield rowOf(source, lineAt(offset), text.slice(offset, offset + length), "item");
}

/** One object a line, or one list of objects. */
export async function* jsonRows(source: InputFile): AsyncGenerator<Row> {
  if (/^\s*\[/.test(source.text ?? new TextDecoder().decode(headOf(source)))) return yield* listRows(source);
  let line = 0;
  for await (const text of textLines(source)) {
    line++;
    if (text.trim() !== "") yield rowOf(source, line, text, "line");
  }
}
