import type { AgentDefinition } from "../agents/definition.js";
import { findAgent } from "../agents/find.js";
import { briefFor } from "../agents/task.js";
import { resultCheckOf } from "../api/result-check.js";
import type { Project, ResultSchema } from "../api/types.js";
import { isEncoding } from "../base/encoding.js";
import { messageOf, RetinueError } from "../base/errors.js";
import { Encodings } from "../files/encodings.js";
import { realPathOf } from "../files/locate.js";
import type { Place } from "../policy/rules.js";
import type { BatchSpec } from "./api.js";
import { type BatchInput, readInput } from "./input/input.js";
import { readSchema } from "./input/schema.js";
import { badInput, type Cell, withFile } from "./input/source.js";
import { type OutputFile, targetOf } from "./output.js";
import type { RowJob } from "./row.js";
import { cellNamed, Template } from "./template.js";

const MOST_SHEET_ROWS = 1_048_576;

/** What makes a batch the same batch. */
export interface Identity {
  root: string;
  agent: string;
  task: string;
  schema?: object;
  check?: string;
  digest: string;
}

export interface BatchPlan {
  spec: Omit<BatchSpec, "file">;
  place: Place;
  identity: Identity;
  input: BatchInput;
  target: OutputFile;
  schema?: ResultSchema;
  delegationFor(cells: Cell[]): RowJob["delegation"];
}

/** An agent's declared inputs come from the columns of the same names. */
function inputsOf({ inputs = {} }: AgentDefinition, cells: Cell[]): Record<string, unknown> {
  const given = Object.entries(inputs).flatMap(([name, { type }]) => {
    const text = cellNamed(cells, name)?.[1];
    if (!text) return [];
    try {
      // Spreadsheets write TRUE.
      return [[name, type === "string" ? text : JSON.parse(type === "boolean" ? text.toLowerCase() : text)]];
    } catch {
      return [[name, text]];
    }
  });
  return Object.fromEntries(given);
}

async function checkInputs(definition: AgentDefinition, input: BatchInput): Promise<void> {
  for await (const { line, cells } of input.rows()) {
    try {
      briefFor(definition, "", inputsOf(definition, cells));
    } catch (error) {
      throw badInput(input.source, line, `${messageOf(error)} They come from the columns of those names.`);
    }
  }
}

/** Checks all that does not depend on the rows, and returns what makes the plan from them. */
export async function plannerOf(
  { place, agents }: Project,
  spec: BatchPlan["spec"],
  out = realPathOf(place, spec.out),
): Promise<(input: BatchInput) => Promise<BatchPlan>> {
  const definition = findAgent(agents, spec.agent);
  const template = new Template(spec.task);
  const target = targetOf(out, spec.out);
  const schema =
    typeof spec.schema === "string" ? await readSchema(realPathOf(place, spec.schema), spec.schema) : spec.schema;
  const json = schema && (await resultCheckOf(schema)).json;
  const agent = definition.name;
  const check = spec.check?.trim() ? spec.check : undefined;
  return async (input) => {
    if (target.format === "xlsx" && input.count >= MOST_SHEET_ROWS)
      throw new RetinueError(
        "invalid_usage",
        `A sheet holds ${MOST_SHEET_ROWS} rows. Choose an output in .csv or .jsonl.`,
      );
    if (definition.inputs) await checkInputs(definition, input);
    return {
      spec,
      place,
      input,
      target,
      schema,
      identity: { root: place.root, agent, task: spec.task, schema: json, check, digest: input.digest },
      delegationFor: (cells) => ({
        agent,
        task: template.fill(cells),
        check,
        inputs: definition.inputs && inputsOf(definition, cells),
      }),
    };
  };
}

/** `paths` are real ones that have been judged already, in the place of the spec's. */
export async function withPlan<T>(
  project: Project,
  spec: BatchSpec,
  use: (plan: BatchPlan) => Promise<T>,
  paths?: { file: string; out: string },
): Promise<T> {
  const { place } = project;
  const lacking = (["file", "agent", "task", "out"] as const).find(
    (key) => typeof spec[key] !== "string" || !spec[key],
  );
  if (lacking) throw new RetinueError("invalid_usage", `A batch needs "${lacking}", as text that is not empty.`);
  if (spec.encoding !== undefined && !isEncoding(spec.encoding))
    throw new RetinueError(
      "invalid_usage",
      `"${spec.encoding}" is no known encoding. Try gbk, shift_jis or windows-1252.`,
    );
  const planFor = await plannerOf(project, spec, paths?.out);
  return withFile(paths?.file ?? realPathOf(place, spec.file), spec.file, async (source) => {
    const encoding = spec.encoding ?? new Encodings(place.root, project.config).of(source.real);
    return use(await planFor(await readInput(source, new Template(spec.task), encoding)));
  });
}
