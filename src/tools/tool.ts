import type * as z from "zod/mini";
import type { Awaitable } from "../base/async.js";
import type { Config, Environment } from "../config/settings.js";
import type { Jobs } from "../exec/jobs.js";
import type { Owner, Scope } from "../policy/scope.js";
import type { Access, Facts, Verdict } from "../protocol/calls.js";
import type { RunEvent, ToolResult } from "../protocol/events.js";
import type { Workspace } from "../workspace/workspace.js";
import type { AgentHooks } from "./hook-points.js";

/** The agent behind a call. The object lasts as long as the agent, so a tool may key a `WeakMap` on it. */
export interface Caller {
  readonly id: string;
  /** Its role. */
  readonly name: string;
  readonly owner: Owner;
  readonly scope: Scope;
  readonly workspace: Workspace;
  readonly config: Config;
  readonly env: Environment;
  /** Its commands. Without it, none can go to the background. */
  readonly jobs?: Jobs;
  /** Absent when it has none. */
  readonly hooks?: Promise<AgentHooks>;
  /** Working time left; `Infinity` for the lead. */
  remainingMs(): number;
  /** Its own events, read from the journal. */
  transcript(): RunEvent[];
  /**
   * Tells the model something before its next request, unless the same was last said on this topic. Compaction keeps
   * the latest note on each topic.
   */
  note(topic: string, text: string): void;
}

export interface ToolContext {
  readonly caller: Caller;
  /** Unique within the agent, and the same after a resume. */
  readonly key: string;
  /** When it aborts, `run` ends what it started and then settles, with what it has so far. */
  readonly signal: AbortSignal;
  /** One for each entry of `access`, all allowed or approved. */
  readonly verdicts: readonly (Pick<Access, "key" | "subject"> & Verdict)[];
  /** A command must not run in a sandbox that has served another. */
  readonly needsNewSandbox?: boolean;
  /** Records what the call did, even if it then fails. */
  observe(facts: Facts): void;
  /** Shows output to whoever watches, while the call runs. Pieces may end anywhere; the broker redacts and bounds them. */
  stream(text: string): void;
  /** Judges something found on the way, such as a redirect, and asks if need be. Throws when it is refused. */
  permit(access: Access): Promise<void>;
  /** Asks the person. Resolves with nothing when there is nobody to ask, or they decline. */
  ask(question: string, options?: string[]): Promise<string | undefined>;
  /** Makes a further call with the caller's rights. Its key is this one's, a slash and `part`, which must last a resume. */
  call(part: string, tool: string, args: unknown): Promise<ToolResult>;
}

export type ToolOutput = string | ToolResult;

/** The broker checks the arguments, judges `access`, asks, journals, runs, redacts and cuts: a tool does none of that. */
export interface Tool<Args = unknown> {
  name: string;
  /** Sent with every request, so every word costs. */
  description: string;
  input: z.ZodMiniType<Args> | z.core.$ZodType<Args>;
  /** The JSON Schema that the model sees, when it is not that of `input`. */
  parameters?: object;
  /** Arguments that it takes for the sake of other tools' habits, and that the model is not shown. */
  unlisted?: string[];
  /** For a tool that an agent's rights or settings change: it is shown nothing that it would be refused. */
  shownTo?(caller: Pick<Caller, "config" | "scope">): { description?: string; unlisted?: string[] };
  /** Its arguments go to another program, which alone knows what it takes besides `parameters`. */
  passesOn?: boolean;
  /** It is not shown to the model, and an agent has it along with the tool of this name. */
  comesWith?: string;
  /** The permission key that governs it. It is not offered where that key is denied outright. Default: its name. */
  key?: string;
  /** It is offered wherever this tool is. */
  offeredWith?: string;
  /** It only passes messages between agents, so a catch-all rule, which would leave them unable to report, skips it. */
  isMessaging?: boolean;
  /** A call with side effects is on disk before it starts, and is never repeated on resume. */
  sideEffects: boolean;
  /** It has a deadline of its own or waits for others, so the stall timer leaves it alone. */
  waits?: boolean;
  /** It picks up where it left off, so an interrupted call is made again on resume rather than given a result. */
  resumable?: boolean;
  /** How to get the rest of a result that was cut. */
  whenCut?: string;
  /** Whether to offer it at all. */
  available?(caller: Pick<Caller, "config" | "env" | "scope">): boolean;
  /** What the call touches; the first entry names the call in progress lines. */
  access(args: Args, caller: Caller): Awaitable<Access[]>;
  /** A unified diff for the person who is asked. */
  preview?(args: Args, caller: Caller): Awaitable<string>;
  run(args: Args, context: ToolContext): Awaitable<ToolOutput>;
}

export const defineTool = <Args>(tool: Tool<Args>): Tool<Args> => tool;

/** A failure that the model can act on. With the code `refused`, it is also recorded as a refusal. */
export class ToolError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}
