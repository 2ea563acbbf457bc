import { type ParseError, parse, printParseErrorCode } from "jsonc-parser/lib/esm/main.js";
import { resultCheckOf } from "../../api/result-check.js";
import { messageOf } from "../../base/errors.js";
import { badInput, type InputFile, wholeText, withFile } from "./source.js";

/** Reads a JSON Schema, and checks that it is one. */
export const readSchema = (path: string, shown: string): Promise<Record<string, unknown>> =>
  withFile(path, shown, schemaIn);

async function schemaIn(source: InputFile): Promise<Record<string, unknown>> {
  const text = wholeText(source, undefined, "Save it as UTF-8.");
  const errors: ParseError[] = [];
  const schema = parse(text, errors, { allowTrailingComma: true });
  const [first] = errors;
  if (first) {
    const problem = printParseErrorCode(first.error).replace(/\B[A-Z]/g, " $&");
    const line = text.slice(0, first.offset).split("\n").length;
    throw badInput(source, line, `The schema is not JSON: ${problem.toLowerCase()}.`);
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
