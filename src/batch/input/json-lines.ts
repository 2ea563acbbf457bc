import { type Node, parseTree } from "jsonc-parser/lib/esm/main.js";
import { messageOf } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { badInput, type Cell, type InputFile, type Row, textLines } from "./source.js";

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

export async function* jsonRows(source: InputFile): AsyncGenerator<Row> {
  let line = 0;
  for await (const text of textLines(source)) {
    line++;
    if (text.trim() === "") continue;
    let cells: Cell[];
    try {
      cells = cellsOf(text);
    } catch (error) {
      const cause = error instanceof RangeError ? "it is nested too deeply" : oneLine(messageOf(error), 200);
      const remedy = text.trimStart().startsWith("[") ? " To split a JSON list: jq -c '.[]' FILE" : "";
      throw badInput(source, line, `Each line must be one whole JSON object, and this is not (${cause}).${remedy}`);
    }
    yield { line, cells };
  }
}
