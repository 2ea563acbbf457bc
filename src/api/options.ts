// A program without types can pass anything. An option that was ignored could leave it with more rights than it asked for.
import * as z from "zod/mini";
import { nameKey } from "../agents/find.js";
import { type ErrorCode, RetinueError } from "../base/errors.js";
import { check } from "../base/schema.js";
import { closest } from "../base/text.js";
import { SANDBOX_MODES } from "../config/limits.js";
import type { AgentSpec, HostTool, RunOptions, SupervisorOptions } from "./types.js";

const SHARED = ["cwd", "config", "addDirs", "yes", "interactive", "onApproval", "onQuestion"];
const OF_SUPERVISOR = [
  ...SHARED,
  "env",
  "home",
  "userConfig",
  "agents",
  "tools",
  "hooks",
  "maxActors",
  "sharedLimit",
  "actorEntry",
];
const OF_RUN = [
  ...SHARED,
  "agent",
  "signal",
  "check",
  "undo",
  "onEvent",
  "introduce",
  "schema",
  "resume",
  "replacesSettings",
  "plan",
  "input",
  "attachments",
];

function refuseUnknown(options: object, known: string[], code: ErrorCode): void {
  const [unknown] = Object.entries(options).find(([key, value]) => value !== undefined && !known.includes(key)) ?? [];
  if (unknown === undefined) return;
  const meant = closest(unknown, known);
  const remedy = meant ? `Did you mean ${meant}?` : "Settings, such as model and sandbox, go under config.";
  throw new RetinueError(code, `There is no option "${unknown}". ${remedy}`);
}

function refuseMisfits(what: string, items: { name: string }[], shapeOf: () => z.ZodMiniType): void {
  const shape = items.length > 0 && shapeOf();
  for (const item of items) {
    const checked = shape && check(shape, item);
    if (checked && "problem" in checked)
      throw new RetinueError("invalid_config", `The ${what} "${item?.name}" is not valid: ${checked.problem}.`);
  }
}

function agentShape(): z.ZodMiniType<AgentSpec> {
  const text = z.string().check(z.minLength(1));
  const amount = z.optional(z.number().check(z.positive()));
  const action = z.enum(["allow", "ask", "deny"]);
  const input = z.object({ type: z.enum(["string", "number", "boolean", "array", "object"]), optional: z.boolean() });
  return z.strictObject({
    name: text,
    description: text,
    prompt: text,
    mode: z.optional(z.enum(["subagent", "primary", "all"])),
    tools: z.optional(z.array(text)),
    sandbox: z.optional(z.enum(SANDBOX_MODES)),
    model: z.optional(text),
    effort: z.optional(text),
    temperature: z.optional(z.number()),
    maxTurns: amount,
    timeoutSeconds: amount,
    check: z.optional(text),
    inputs: z.optional(z.record(text, input)),
    permission: z.optional(z.record(text, z.union([action, z.record(z.string(), action)]))),
  });
}

const toolShape = (): z.ZodMiniType =>
  z.object({
    name: z.string().check(z.regex(/^[\w-]{1,64}$/, "must be up to 64 letters, digits, _ and -")),
    description: z.string(),
    input: z.custom<HostTool["input"]>(
      (input) => (input as HostTool["input"])?._zod?.def.type === "object",
      "must be a zod 4 object schema",
    ),
    readOnly: z.optional(z.boolean()),
    run: z.custom((run) => typeof run === "function", "must be a function"),
  });

export function checkSupervisorOptions(options: SupervisorOptions): void {
  const { maxActors = 1, agents = [], tools = [] } = options;
  refuseUnknown(options, OF_SUPERVISOR, "invalid_config");
  if (!Number.isInteger(maxActors) || maxActors < 1)
    throw new RetinueError("invalid_config", "maxActors must be a whole number from 1.");
  refuseMisfits("agent", agents, agentShape);
  refuseMisfits("tool", tools, toolShape);
  const names = agents.map(({ name }) => nameKey(name));
  const twice = agents.find(({ name }, index) => names.indexOf(nameKey(name)) < index);
  if (twice) throw new RetinueError("invalid_config", `Two agents are named "${twice.name}". Give each its own name.`);
}

export function checkRunOptions(options: RunOptions): void {
  refuseUnknown(options, OF_RUN, "invalid_usage");
  if (options.signal && typeof options.signal.addEventListener !== "function") {
    throw new RetinueError("invalid_usage", "signal must be an AbortSignal, such as controller.signal.");
  }
}
