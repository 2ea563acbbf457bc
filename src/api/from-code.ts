// What a host program defines in code, in the forms that the rest of Retinue knows.
import type { AgentDefinition } from "../agents/definition.js";
import { RetinueError } from "../base/errors.js";
import { rulesOf } from "../policy/rules.js";
import { type Tool, ToolError } from "../tools/tool.js";
import type { AgentSpec, HostTool } from "./types.js";

/** The tools that are made for each run or role, and the permission keys. */
const RESERVED =
  /^(mcp__.*|submit_report|load_skill|run_batch|delegate_to_agent|wait_for_agents|(message|stop)_agent|read_report|apply_agent_changes|find_agents|read|edit|bash|task|skill|network|credentials|outside_sandbox|web(fetch|search))$/;

export function definitionOf({ permission, ...spec }: AgentSpec): AgentDefinition {
  const layers = permission
    ? [{ source: `the agent ${spec.name}`, rules: rulesOf(permission), liftsDefaults: true }]
    : [];
  return { mode: "all", ...spec, origin: "code", layers };
}

export function toolOf(tool: HostTool, taken: readonly Tool[]): Tool {
  const { name, description, input, readOnly = false } = tool;
  if (RESERVED.test(name) || taken.some((other) => other.name === name)) {
    throw new RetinueError("invalid_config", `There is a tool named "${name}" already. Give this one another name.`);
  }
  return {
    name,
    description,
    input,
    sideEffects: !readOnly,
    available: ({ scope }) => readOnly || scope.sandbox !== "read-only",
    access(args, { scope }) {
      // The mode can narrow while an agent is at work, after its tools were offered.
      if (!readOnly && scope.sandbox === "read-only")
        throw new ToolError("refused", `${name} is not allowed for a read-only agent.`);
      return [{ key: name, subject: JSON.stringify(args) ?? "" }];
    },
    async run(args, { caller, signal }) {
      const result = await tool.run(args, {
        run: caller.owner.run,
        agent: caller.id,
        signal,
      });
      return typeof result === "string" ? result : (JSON.stringify(result) ?? "Done.");
    },
  };
}

/** Gives `run` the type of `input`. */
export const defineTool = <Args>(tool: HostTool<Args>): HostTool<Args> => tool;
