// Codely's `input_schema` and `[example]`.

import { isTable, SyntaxFault } from "../../config/files.js";
import type { InputField } from "../definition.js";
import { type Field, lineOf, partsOf, writtenKey } from "../source.js";
import { type FieldReader, quoted } from "./draft.js";

const TYPES: [RegExp, InputField["type"]][] = [
  [/^(array|list|\w+\[\])$/, "array"],
  [/^(string|str|text)$/, "string"],
  [/^(number|integer|int|float)$/, "number"],
  [/^bool(ean)?$/, "boolean"],
  [/^object$/, "object"],
];

function inputOf(field: Field): InputField {
  const [name, written] = [writtenKey(field), String(field.value).trim().toLowerCase()];
  const type = TYPES.find(([spelling]) => spelling.test(written.replace(/ *\?$/, "")))?.[1];
  const fault = (why: string) => new SyntaxFault(`in input_schema, ${why}`, lineOf(field));
  if (name === "agent_name") throw fault("agent_name is reserved; give that input another name");
  if (name === "task" && (type !== "string" || written.endsWith("?"))) throw fault('task must be "string"');
  if (type) return { type, optional: written.endsWith("?") };
  throw fault(`${name} is ${quoted(field.value)}; use string, number, boolean, array or object, with ? if optional`);
}

export const readInputSchema: FieldReader = (field, draft) => {
  if (!isTable(field.value)) throw new SyntaxFault("input_schema must be a table of names and types", lineOf(field));
  const { task, ...inputs } = Object.fromEntries(partsOf(field).map((part) => [writtenKey(part), inputOf(part)]));
  // The sample in Codely's own manual leaves it out.
  if (!task) draft.warn(field, 'must include task = "string". It is assumed.');
  draft.agent.inputs = inputs;
};

export const readExample: FieldReader = (field, draft) => {
  const { inputs, description } = isTable(field.value) ? field.value : { inputs: undefined, description: field.value };
  draft.agent.example = {
    inputs: isTable(inputs) ? inputs : undefined,
    description: typeof description === "string" ? description : undefined,
  };
};
