// Where hooks come into an agent's work. `src/hooks` gives them their meaning, and loads only if there are any.
import type { Access, Facts } from "../protocol/calls.js";
import type { ToolResult } from "../protocol/events.js";

export interface HookedCall {
  key: string;
  tool: string;
  args: unknown;
  accesses: Access[];
  signal: AbortSignal;
}

/** What the hooks want of a call that they let through. */
export interface HookVerdict extends Pick<Access, "mustAsk" | "needsPerson"> {
  /** Arguments in place of the call's own, which are checked and judged as those were. */
  args?: object;
  /** For the model, with the result. */
  notes: string[];
}

/** One agent's hooks. None of this can lift a rule. */
export interface AgentHooks {
  /** Shell lines with which the session's hooks set variables for commands. */
  readonly exports: string;
  /** Before it sets to work. */
  starting(signal: AbortSignal): Promise<void>;
  /** Throws if the person's words are blocked. Resolves with text to add to them. */
  prompted(prompt: string, signal: AbortSignal): Promise<string>;
  /** Throws if the call is blocked. */
  beforeCall(call: HookedCall): Promise<HookVerdict>;
  /** Before a person is asked about the call. Throws if it is blocked. */
  beforeAsking(call: HookedCall): Promise<void>;
  /** Resolves with the text that the model gets. */
  afterCall(call: HookedCall, result: ToolResult, facts: Facts | undefined): Promise<string>;
  /** Resolves with its next instruction, if it must go on. */
  finishing(answer: string, signal: AbortSignal): Promise<string | undefined>;
  /** Resolves with whether its conversation may be shortened. */
  beforeCompaction(trigger: "manual" | "auto", signal: AbortSignal): Promise<boolean>;
  afterCompaction(trigger: "manual" | "auto", signal: AbortSignal): Promise<void>;
}
