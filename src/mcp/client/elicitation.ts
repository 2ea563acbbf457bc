// A server's form, put to the person one field at a time.
import type { ElicitRequestFormParams, ElicitResult, PrimitiveSchemaDefinition } from "@modelcontextprotocol/client";
import { oneLine } from "../../base/text.js";

const MOST_FIELDS = 30;
const MOST_TRIES = 3;

export interface Asker {
  run: string;
  server: string;
  /** Resolves with nothing when there is nobody to ask, or they decline. */
  ask(question: string, options?: string[]): Promise<string | undefined>;
}

type Value = NonNullable<ElicitResult["content"]>[string];

function choicesOf(field: object): string[] | undefined {
  const { enum: plain, oneOf, anyOf = oneOf, items } = field as Record<string, never[] | undefined>;
  return items ? choicesOf(items) : (plain ?? anyOf?.map((choice: { const: string }) => choice.const));
}

/** Nothing if the answer does not fit the field. */
function valueFor(field: PrimitiveSchemaDefinition, answer: string): Value | undefined {
  const fits = (text: string): boolean => choicesOf(field)?.includes(text) ?? true;
  switch (field.type) {
    case "boolean":
      return /^(y|yes|true)$/i.test(answer) ? true : /^(n|no|false)$/i.test(answer) ? false : undefined;
    case "number":
    case "integer":
      return (field.type === "number" ? Number.isFinite : Number.isInteger)(Number(answer))
        ? Number(answer)
        : undefined;
    case "array": {
      const chosen = answer.split(/\s*,\s*/);
      return chosen.every(fits) ? chosen : undefined;
    }
    default:
      return fits(answer) ? answer : undefined;
  }
}

export async function fillIn(
  { message, requestedSchema }: ElicitRequestFormParams,
  asker: Asker,
): Promise<ElicitResult> {
  const heading = `The MCP server "${oneLine(asker.server)}" asks: ${oneLine(message, 1000)}`;
  const fields = Object.entries(requestedSchema.properties);
  if (fields.length > MOST_FIELDS) return { action: "cancel" };
  if (fields.length === 0) {
    const answer = await asker.ask(heading, ["yes", "no"]);
    return answer && valueFor({ type: "boolean" }, answer.trim())
      ? { action: "accept", content: {} }
      : { action: "decline" };
  }
  const content: Record<string, Value> = {};
  for (const [name, field] of fields) {
    const hasDefault = field.default !== undefined;
    const mayBeEmpty = hasDefault || !requestedSchema.required?.includes(name);
    const hints = [field.description, field.type, hasDefault && `default: ${field.default}`].filter(Boolean);
    const question = `${heading}\n${oneLine(`${field.title ?? name} (${hints.join("; ")})`, 500)}`;
    for (let tries = 0; content[name] === undefined; tries++) {
      if (tries === MOST_TRIES) return { action: "cancel" };
      const answer = (await asker.ask(question, field.type === "boolean" ? ["yes", "no"] : choicesOf(field)))?.trim();
      if (answer === undefined) return { action: "decline" };
      // The SDK fills the defaults in.
      if (answer === "" && mayBeEmpty) break;
      const value = answer === "" ? undefined : valueFor(field, answer);
      if (value !== undefined) content[name] = value;
    }
  }
  return { action: "accept", content };
}
