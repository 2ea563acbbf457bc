import type { HookBlock } from "../config/hook-blocks.js";
import type { McpServerSettings } from "../config/settings.js";
import type { Layer } from "../policy/rules.js";
import { Wildcard } from "../policy/wildcard.js";
import type { SandboxMode } from "../protocol/calls.js";

export interface InputField {
  type: "string" | "number" | "boolean" | "array" | "object";
  optional: boolean;
}

/** An agent, whatever dialect its file was written in. */
export interface AgentDefinition {
  name: string;
  /** Other names that find it, such as the file name of an agent whose `name` is only a label. */
  aliases?: string[];
  description: string;
  prompt: string;
  /** Its file. Absent for a built-in agent or one defined in code. */
  path?: string;
  origin: "project" | "user" | "built-in" | "code";
  dialect?: string;
  /** A `primary` agent can only lead; a `subagent` can only be delegated to. */
  mode: "subagent" | "primary" | "all";
  /** Left out of completion. */
  hidden?: boolean;
  /** The tools that it may use, under Retinue's names, where `*` matches any run of characters. Absent: all. */
  tools?: string[];
  /** Taken away from `tools`; same form. */
  withoutTools?: string[];
  /** Why it cannot be started. */
  unusable?: string;
  layers: Layer[];
  /** It can only narrow the run's mode. */
  sandbox?: SandboxMode;
  /** `sandbox` only follows from its tool list, so like that list it does not pass down to the agents that it leads. */
  sandboxFromTools?: boolean;
  worktree?: boolean;
  /** A command that must pass before its report is accepted. */
  check?: string;
  background?: boolean;
  model?: string;
  effort?: string;
  temperature?: number;
  topP?: number;
  maxTurns?: number;
  timeoutSeconds?: number;
  /** The inputs that a delegation gives beside `task`. */
  inputs?: Record<string, InputField>;
  /** Set when `${name}` in `prompt` and `query` stands for an input. `query` becomes the first message. */
  template?: { query: string };
  example?: { inputs?: Record<string, unknown>; description?: string };
  nicknames?: string[];
  /** In force while it works. */
  hooks?: HookBlock;
  mcp?: {
    /** The only configured servers that it gets. Absent: all. */
    only?: string[];
    without?: string[];
    /** Servers that its file declares, for it alone. */
    own?: Record<string, McpServerSettings>;
  };
  skills?: {
    /** Switches, each for a skill named by `name` or by the absolute `path` of its folder or `SKILL.md`. */
    config?: { name?: string; path?: string; enabled: boolean }[];
    /** Skills whose whole text goes into its prompt. */
    preload?: string[];
  };
}

/** Whether `name` fits `pattern`, in which `*` is any run of characters. */
export const fits = (pattern: string, name: string): boolean =>
  pattern.includes("*") ? new Wildcard(pattern).fits(name) : pattern === name;

/** Whether an agent's tool lists let it have a tool. The sandbox and the rules may still take it away. */
export function mayUse(definition: Pick<AgentDefinition, "tools" | "withoutTools">, toolName: string): boolean {
  const named = (pattern: string) => fits(pattern, toolName);
  return (definition.tools?.some(named) ?? true) && !definition.withoutTools?.some(named);
}
