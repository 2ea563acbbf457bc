import { readFileSync } from "node:fs";
import { type ParseError, parse, printParseErrorCode } from "jsonc-parser/lib/esm/main.js";
import { resultCheckOf } from "../../api/result-check.js";
import { messageOf } from "../../base/errors.js";
import { badInput, type InputFile, withFile } from "./source.js";

/** Reads a JSON Schema, and checks that it is one. */
export const readSchema = (path: string, shown: string): Promise<Record<string, unknown>> =>
  withFile(path, shown, schemaIn);

async function schemaIn(source: InputFile): Promise<Record<string, unknown>> {
  const text = new TextDecoder().decode(readFileSync(source.path));
  const errors: ParseError[] = [];
  const schema = parse(text, errors, { allowTrailingComma: true });
  const [first] = errors;
  if (first) {
    const problem = printParseErrorCode(first.error).replace(/\B[A-Z]/g, " $&");
    const line = text.slice(0, first.offset).split("\n").length;
    throw badInput(source, line, `The schema is not JSON in UTF-8: ${problem.toLowerCase()}.`);
  }
  if (typeof schema !== "object" || schema === null || Array.isArray(schema))
    throw badInput(source, undefined, 'A JSON Schema is an object, such as {"type": "object", "properties": {…}}.');
  try {
    await resultCheckOf(schema);
  } catch (error) {
    throw badInput(source, undefined, messageOf(error));
  }
  return schema;
}
