// A provider refuses the whole request for one schema with a choice at its top, or an array without `items`.
import { isDeepStrictEqual } from "node:util";
import { isTable, type Table } from "../../config/files.js";

export const MOST_SCHEMA_BYTES = 100_000;
const MOST_BRANCHES = 1000;

/** One way to fill in the arguments. */
interface Form {
  properties: Table;
  required: string[];
}

const tablesIn = (list: unknown): Table[] => [list].flat().filter(isTable);
const valuesOf = (schema: unknown): unknown[] | undefined =>
  isTable(schema) ? ("const" in schema ? [schema.const] : (schema.enum as unknown[] | undefined)) : undefined;
const distinct = <T>(items: T[]): T[] =>
  items.filter((item, at) => items.findIndex((other) => isDeepStrictEqual(other, item)) === at);

function both(one: Form, other: Form): Form {
  const properties = { ...one.properties };
  for (const [name, schema] of Object.entries(other.properties))
    properties[name] = isTable(schema) && isTable(properties[name]) ? { ...properties[name], ...schema } : schema;
  return { properties, required: [...new Set([...one.required, ...other.required])] };
}

/** Throws for a schema that refers to itself, or has too many branches. */
function formsOf(schema: Table, root: Table): Form[] {
  const steps = typeof schema.$ref === "string" ? schema.$ref.split("/").slice(1) : undefined;
  const referred = steps?.reduce<unknown>((at, key) => (isTable(at) ? at[key] : undefined), root);
  const parts = [
    ...tablesIn([referred, schema.allOf].flat()).map((part) => formsOf(part, root)),
    ...[schema.oneOf, schema.anyOf].map((choice) => tablesIn(choice).flatMap((part) => formsOf(part, root))),
  ];
  const own = {
    properties: isTable(schema.properties) ? schema.properties : {},
    required: Array.isArray(schema.required) ? schema.required : [],
  };
  return parts.reduce(
    (forms, part) => {
      if (forms.length * part.length > MOST_BRANCHES) throw new RangeError("Too many branches.");
      return part.length > 0 ? forms.flatMap((form) => part.map((other) => both(form, other))) : forms;
    },
    [own],
  );
}

/** A property that fits whatever any of `variants` does. */
function either(variants: unknown[]): unknown {
  const [first, ...others] = distinct(variants);
  if (others.length === 0) return first;
  if (!variants.every(valuesOf)) return { anyOf: [first, ...others] };
  const values = distinct(variants.flatMap(valuesOf));
  return { ...(values.every((value) => typeof value === "string") && { type: "string" }), enum: values };
}

const described = ({ properties, required }: Form): string =>
  [...new Set([...Object.keys(properties), ...required])]
    .map((name) => {
      const values = valuesOf(properties[name])?.map((value) => JSON.stringify(value));
      return `${name}${required.includes(name) ? "" : "?"}${values ? `: ${values.join("|")}` : ""}`;
    })
    .join(", ");

/** One object that takes what any branch does, and says in words which fields go together. Nothing if it is too large. */
export function parametersOf(schema: Table): object | undefined {
  const { $schema, $ref, oneOf, anyOf, allOf, not, enum: _, required: __, ...rest } = schema;
  try {
    if (JSON.stringify(schema).length > MOST_SCHEMA_BYTES) return undefined;
    const forms = formsOf(schema, schema);
    const names = new Set(forms.flatMap(({ properties }) => Object.keys(properties)));
    const variantsOf = (name: string) =>
      forms.filter(({ properties }) => Object.hasOwn(properties, name)).map(({ properties }) => properties[name]);
    const required = forms[0]?.required.filter((name) => forms.every((form) => form.required.includes(name))) ?? [];
    const choice = `Give one of: ${forms.map((form) => `{${described(form)}}`).join(" or ")}`;
    const json = JSON.stringify({
      ...rest,
      ...(forms.some((form) => form.required.length > 0) &&
        forms.length > 1 && { description: [rest.description, choice].filter(Boolean).join(" ") }),
      properties: Object.fromEntries([...names].map((name) => [name, either(variantsOf(name))])),
      ...(required.length > 0 && { required }),
    });
    if (json.length > MOST_SCHEMA_BYTES) return undefined;
    return JSON.parse(json, (_, value) => (value?.type === "array" ? { items: {}, ...value } : value));
  } catch {
    // It is nested deeper than the stack.
    return undefined;
  }
}
