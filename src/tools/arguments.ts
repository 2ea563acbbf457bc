import * as z from "zod/mini";
import { messageOf } from "../base/errors.js";
import { checkAsync } from "../base/schema.js";
import { type Caller, type Tool, type ToolContext, ToolError } from "./tool.js";

const MAX_PATH_LENGTH = 4096;

/** Room in a result for the note on how to get the rest, and for redactions. */
const NOTE_BYTES = 300;

// These are refinements, which stay out of the JSON Schema that is sent with every request.

/** A path or pattern that the system can take. */
export const systemText = z.string().check(
  z.refine((text) => !text.includes("\0"), "must not hold a NUL character"),
  z.refine((text) => text.length <= MAX_PATH_LENGTH, `must be at most ${MAX_PATH_LENGTH} characters long`),
);

export const filledText = z.string().check(z.refine((text) => text.trim() !== "", "must not be empty"));

export const optionalCount = z.optional(z.int().check(z.refine((count) => count >= 0, "must not be negative")));

/** The real path or URL that the broker judged. */
export const judgedSubject = ({ verdicts }: ToolContext): string => verdicts[0]?.subject as string;

/** How much a tool that pages may show, so that the broker has nothing to cut. */
export const pageBytes = ({ config }: Caller): number => Math.max(100, config.tools.max_result_bytes - NOTE_BYTES);

const invalid = (tool: Tool, problem: string): ToolError =>
  new ToolError("invalid_arguments", `Invalid arguments for ${tool.name}: ${problem}. Correct them and call it again.`);

/** Whether checking has left out a key, at any depth. */
function drops(given: unknown, checked: unknown): boolean {
  if (given === checked || !given || !checked || typeof given !== "object" || typeof checked !== "object") return false;
  return Object.entries(given).some(
    ([key, value]) => !Object.hasOwn(checked, key) || drops(value, (checked as Record<string, unknown>)[key]),
  );
}

/** Takes JSON text as a model writes it, in other tools' words too. Every argument is honoured, or named in the error. */
export async function argumentsFor(tool: Tool, json: string): Promise<unknown> {
  let given: unknown;
  try {
    given = JSON.parse(json || "{}");
  } catch (error) {
    throw invalid(tool, `they are not valid JSON (${messageOf(error)})`);
  }
  const asWritten = await checkAsync(tool.input, given);
  if ("value" in asWritten && !tool.passesOn && !drops(given, asWritten.value)) return asWritten.value;
  const meant = (await import("./lenient/translate.js")).translated(tool, given);
  const checked = "value" in meant ? await checkAsync(tool.input, meant.value) : meant;
  if ("value" in checked) return checked.value;
  throw invalid(tool, checked.problem);
}
