// Arguments as models write them by habit, put into the words and types of a tool's schema.
import { isDeepStrictEqual } from "node:util";
import { jsonSchemaOf } from "../../base/schema.js";
import { closest, oneLine } from "../../base/text.js";
import { isTable, type Table } from "../../config/files.js";
import type { Tool } from "../tool.js";
import { argumentMeantBy, isLabel, spelling } from "./names.js";
import { reshaped } from "./reshape.js";

const MOST_PROBLEMS = 5;

/** What is read here of a JSON Schema. */
interface Schema {
  type?: string | string[];
  enum?: unknown[];
  anyOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  additionalProperties?: unknown;
}

const schemas = new WeakMap<Tool, Schema>();

/** That of what the tool takes, which may be more than a model is shown. An MCP tool's is its server's. */
function schemaOf(tool: Tool): Schema {
  let schema = schemas.get(tool);
  if (!schema) {
    schema = tool.passesOn ? (tool.parameters ?? {}) : jsonSchemaOf(tool.input);
    schemas.set(tool, schema);
  }
  return schema;
}

function typeOf(value: unknown): string {
  if (value === null) return "null";
  return Array.isArray(value) ? "array" : typeof value;
}

const kindsOf = (schema: Schema): Schema[] =>
  schema.anyOf?.flatMap(kindsOf) ?? [schema.type].flat().map((type) => ({ ...schema, type }));

const fits = ({ type }: Schema, value: unknown): boolean =>
  type === undefined || (type === "integer" ? "number" : type) === typeOf(value);

function parsed(text: string): unknown {
  try {
    return JSON.parse(/^\s*(true|false)\s*$/i.test(text) ? text.toLowerCase() : text);
  } catch {
    return text;
  }
}

/** What a value may stand for, the likeliest first. */
function readingsOf(value: unknown): unknown[] {
  if (typeof value === "string") return [value, parsed(value), [value]];
  return typeof value === "number" ? [value, String(value), [value]] : [value, [value]];
}

class Translation {
  readonly problems: string[] = [];

  constructor(private readonly tool: Tool) {}

  value(given: unknown, schema: Schema, path: string): unknown {
    const kinds = kindsOf(schema);
    const value = readingsOf(given).find((reading) => kinds.some((kind) => fits(kind, reading))) ?? given;
    const kind = kinds.find((each) => fits(each, value));
    if (kind?.properties && isTable(value)) return this.#table(value, kind, path);
    if (kind?.items && Array.isArray(value))
      return value.map((item, index) => this.value(item, kind.items as Schema, `${path}${index}.`));
    if (typeof value !== "string" || !kind?.enum || kind.enum.includes(value)) return value;
    return kind.enum.find((option) => spelling(String(option)) === spelling(value)) ?? value;
  }

  #table(given: Table, { properties = {}, additionalProperties }: Schema, path: string): Table {
    const { name: tool, passesOn } = this.tool;
    const taken = Object.keys(properties);
    const isOpen = passesOn || Boolean(additionalProperties);
    const values = new Map<string, { value: unknown; written: string }>();
    for (const [written, raw] of Object.entries(given)) {
      const own = taken.includes(written) || isOpen ? written : argumentMeantBy(tool, written, taken);
      const schema = own !== undefined && taken.includes(own) ? properties[own] : undefined;
      // Models write these for an argument that they mean to leave out.
      const isBlank = raw === null || (raw === "" && !passesOn);
      if (isBlank && (schema ? !kindsOf(schema).some((kind) => fits(kind, raw)) : !isOpen)) continue;
      const meant = (path === "" && reshaped(tool, written, given)) || (own !== undefined && { [own]: raw });
      if (!meant && !isLabel(tool, written)) this.#unknown(path + written, raw, taken);
      for (const [name, stood] of Object.entries(meant || {})) {
        const value = taken.includes(name) ? this.value(stood, properties[name] as Schema, `${path}${name}.`) : stood;
        const earlier = values.get(name);
        if (earlier && !isDeepStrictEqual(earlier.value, value))
          this.problems.push(`${path}${earlier.written} and ${path}${written} are one argument, with two values`);
        values.set(name, { value, written });
      }
    }
    return Object.fromEntries([...values].map(([name, { value }]) => [name, value]));
  }

  #unknown(name: string, value: unknown, taken: string[]): void {
    const near = closest(name, taken);
    const remedy = near ? `did you mean ${near}?` : `it takes ${taken.join(", ") || "no arguments"}`;
    this.problems.push(`${oneLine(name, 60)}: ${oneLine(JSON.stringify(value), 40)} is not supported (${remedy})`);
  }
}

/** Each argument is kept, put another way, or named in `problem`. */
export function translated(tool: Tool, given: unknown): { value: unknown } | { problem: string } {
  const translation = new Translation(tool);
  const value = translation.value(given, schemaOf(tool), "");
  const { problems } = translation;
  return problems.length > 0 ? { problem: problems.slice(0, MOST_PROBLEMS).join("; ") } : { value };
}
