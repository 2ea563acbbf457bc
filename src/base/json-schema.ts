import { Ajv } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import { messageOf, RetinueError } from "./errors.js";
import type { Checked } from "./schema.js";

// Unknown keywords stay errors, so that a misspelt `requird` does not let every result through.
const OPTIONS = {
  allErrors: true,
  validateFormats: false,
  strictTypes: false,
  strictTuples: false,
  logger: false,
} as const;

/** Notes that OpenAPI and editors add to schemas. They say nothing of what fits. */
const ANNOTATION =
  /^(x-[\w:-]+|example|externalDocs|xml|propertyOrder(ing)?|enumNames|enumDescriptions|markdown\w+|errorMessage)$/;

function annotationsIn(schema: object): string[] {
  const found = new Set<string>();
  JSON.stringify(schema, (key, value) => {
    if (ANNOTATION.test(key)) found.add(key);
    return value;
  });
  return [...found];
}

export function compileJsonSchema({
  $schema,
  ...schema
}: Record<string, unknown>): (value: unknown) => Checked<unknown> {
  const ajv = String($schema).includes("draft-0") ? new Ajv(OPTIONS) : new Ajv2020(OPTIONS);
  try {
    for (const keyword of annotationsIn(schema)) ajv.addKeyword(keyword);
    const validate = ajv.compile(schema);
    return (value) =>
      validate(value) ? { value } : { problem: ajv.errorsText(validate.errors?.slice(0, 5), { dataVar: "result" }) };
  } catch (error) {
    throw new RetinueError("invalid_input", `The result schema is not a valid JSON Schema: ${messageOf(error)}`);
  }
}
