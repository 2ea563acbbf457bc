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

/** Takes JSON text as a model writes it. */
export async function argumentsFor(tool: Tool, json: string): Promise<unknown> {
  let given: unknown;
  try {
    given = JSON.parse(json || "{}");
  } catch (error) {
    throw invalid(tool, `they are not valid JSON (${messageOf(error)})`);
  }
  const checked = await checkAsync(tool.input, given);
  if ("value" in checked) return checked.value;
  // Models write null for a parameter that they mean to leave out.
  const again = given && typeof given === "object" ? await checkAsync(tool.input, withoutNulls(given)) : checked;
  if ("value" in again) return again.value;
  throw invalid(tool, again.problem);
}

const withoutNulls = (given: object): object =>
  Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
