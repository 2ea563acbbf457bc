import type * as z from "zod/mini";
import type { Awaitable } from "../base/async.js";
import { RetinueError } from "../base/errors.js";
import { type Checked, check, jsonSchemaOf } from "../base/schema.js";
import type { ResultSchema } from "./types.js";

/** Checks an answer that was asked for by schema. */
export interface ResultCheck {
  json: object;
  /** What the agent is told with its task. */
  note: string;
  read(text: string): Checked<unknown>;
}

const checks = new WeakMap<object, ResultCheck>();

/** The JSON in an answer: all of it, or a fenced block. */
function parse(text: string): Checked<unknown> {
  for (const candidate of [text, /```(?:json)?\s*\n([\s\S]*?)```/i.exec(text)?.[1]]) {
    try {
      if (candidate) return { value: JSON.parse(candidate) };
    } catch {}
  }
  return { problem: "it is not JSON" };
}

async function compile(schema: ResultSchema): Promise<ResultCheck> {
  const zod = "_zod" in schema ? (schema as z.core.$ZodType) : undefined;
  const json = zod ? jsonSchemaOf(zod) : (schema as Record<string, unknown>);
  const validate = zod
    ? (value: unknown) => check(zod, value)
    : (await import("../base/json-schema.js")).compileJsonSchema(json);
  return {
    json,
    note: `\n\n[Retinue] Your final answer must be JSON and nothing else, and fit this schema: ${JSON.stringify(json)}`,
    read(text) {
      const parsed = parse(text);
      return "value" in parsed ? validate(parsed.value) : parsed;
    },
  };
}

/** At once, for a schema that has been seen before. Rejects with `invalid_input` for a schema that is not one. */
export function resultCheckOf(schema: ResultSchema): Awaitable<ResultCheck> {
  if (typeof schema !== "object" || ("_def" in schema && !("_zod" in schema))) {
    return Promise.reject(
      new RetinueError("invalid_input", "The result schema must be a zod 4 schema or a JSON Schema object."),
    );
  }
  return (
    checks.get(schema) ??
    compile(schema).then((compiled) => {
      checks.set(schema, compiled);
      return compiled;
    })
  );
}
