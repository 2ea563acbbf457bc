import * as z from "zod/mini";
import english from "zod/v4/locales/en.js";

const { localeError } = english();

export type Checked<Value> = { value: Value } | { problem: string };

// Given with each call, so that zod's global locale stays the host's to set.
const WORDING = { error: localeError };

function outcomeOf<Value>(parsed: z.core.util.SafeParseResult<Value>): Checked<Value> {
  if (parsed.success) return { value: parsed.data };
  const problems = parsed.error.issues.map(({ path, message }) =>
    path.length > 0 ? `${path.join(".")}: ${message}` : message,
  );
  return { problem: problems.slice(0, 5).join("; ") };
}

/** Checks a value, and words what is wrong for whoever wrote it. */
export const check = <Value>(schema: z.core.$ZodType<Value>, value: unknown): Checked<Value> =>
  outcomeOf(z.safeParse(schema, value, WORDING));

/** For a schema that may hold asynchronous refinements. */
export const checkAsync = <Value>(schema: z.core.$ZodType<Value>, value: unknown): Promise<Checked<Value>> =>
  z.safeParseAsync(schema, value, WORDING).then(outcomeOf);

/** The JSON Schema of what a schema accepts, without the parts that tell a model nothing, or the `unlisted` properties. */
export function jsonSchemaOf(schema: z.core.$ZodType, unlisted: readonly string[] = []): Record<string, unknown> {
  const { $schema: _, ...json } = z.toJSONSchema(schema, {
    io: "input",
    unrepresentable: "any",
    override: ({ jsonSchema }) => {
      for (const name of unlisted) delete jsonSchema.properties?.[name];
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
    },
  });
  return json;
}

/** Adds the description that a model sees. */
export const described = <Schema extends z.ZodMiniType>(schema: Schema, description: string): Schema =>
  schema.check(z.describe(description));
