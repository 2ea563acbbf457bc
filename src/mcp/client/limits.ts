// A server runs outside the sandbox and serves every agent, so an agent's limits hold only by keeping tools from it.
import type { Tool as ServerTool } from "@modelcontextprotocol/client";
import { type AgentDefinition, fits } from "../../agents/definition.js";
import type { Scope } from "../../policy/scope.js";
import type { ServerGrant } from "./grants.js";

/** A tool as one role has it. */
export interface RoleTool {
  definition: AgentDefinition;
  grant: ServerGrant;
  tool: ServerTool;
  /** The name that models see, and the name as the config and the server spell it. */
  names: string[];
}

export const isReadOnly = (tool: ServerTool): boolean => tool.annotations?.readOnlyHint === true;

/** Whether a rule that may lift defaults allows the tool by name. An answer of "always", given to another agent, does not. */
function isAllowed({ policy }: Scope, { names }: RoleTool, subject: string | undefined): boolean {
  return policy.layers.some(
    ({ liftsDefaults, approves, rules }) =>
      liftsDefaults &&
      !approves &&
      rules.some(
        ({ key, pattern, action }) =>
          action === "allow" && names.includes(key) && (subject === undefined || fits(pattern, subject)),
      ),
  );
}

/** A file may make an exception to its own read-only mode, but not to one that is set above it. */
function isOwnException({ policy }: Scope, { definition, grant, tool, names }: RoleTool): boolean {
  const source = definition.path ?? `the agent ${definition.name}`;
  const named = [
    ...(definition.tools ?? []),
    ...definition.layers.flatMap(({ rules }) => rules.filter(({ action }) => action !== "deny").map(({ key }) => key)),
  ];
  return (
    policy.layers.some((layer) => layer.limit === "readOnly" && layer.source === source) &&
    (names.some((name) => named.includes(name)) ||
      definition.mcp?.own?.[grant.server]?.enabled_tools?.includes(tool.name) === true)
  );
}

/** Why an agent with this scope may not make the call, if it may not. Without a `subject`: any call. */
export function refusalOf(scope: Scope, candidate: RoleTool, subject?: string): string | undefined {
  const { grant, tool } = candidate;
  const isLocal = grant.settings.command !== undefined;
  const writes = !isReadOnly(tool);
  if (scope.offline && !(isLocal && tool.annotations?.openWorldHint === false))
    return "This agent is offline, and the tool may use the network.";
  const conflict =
    writes && scope.sandbox === "read-only" && !isOwnException(scope, candidate)
      ? "is read-only, and the tool is not marked read-only"
      : isLocal && scope.reads
        ? "may read only some paths, and the tool's server cannot be held to them"
        : isLocal && writes && (scope.owns || scope.checkout)
          ? "may write only its own files, and the tool's server cannot be held to them"
          : undefined;
  return conflict && !isAllowed(scope, candidate, subject) ? `This agent ${conflict}.` : undefined;
}
