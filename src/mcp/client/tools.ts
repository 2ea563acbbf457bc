// A server's tools as tools of the broker.
import type { Tool as ServerTool } from "@modelcontextprotocol/client";
import * as z from "zod/mini";
import { fits, mayUse } from "../../agents/definition.js";
import type { RoleContext } from "../../api/extension.js";
import { clip, oneLine } from "../../base/text.js";
import type { Scope } from "../../policy/scope.js";
import { isOffered } from "../../roles/rights.js";
import { defineTool, type Tool, ToolError } from "../../tools/tool.js";
import type { ServerRequest } from "./connection.js";
import { LoginNeeded } from "./faults.js";
import type { ServerGrant } from "./grants.js";
import { isReadOnly, type RoleTool, refusalOf } from "./limits.js";
import { prefixOf, toolNamesOf } from "./names.js";
import { READ_RESOURCE, readResource } from "./resources.js";
import { resultOf } from "./results.js";
import { MOST_SCHEMA_BYTES, parametersOf } from "./schemas.js";
import type { SharedServer } from "./shared-server.js";

const MOST_DESCRIPTION_BYTES = 2000;
const CAUTION = "This MCP tool is not marked read-only, and its server runs outside the sandbox.";
const UNKNOWN_EFFECT = "The call may have taken effect. Check before you repeat it.";

/** The server checks the arguments against its own schema. */
const ANY_ARGUMENTS = z.record(z.string(), z.unknown());

function refuseUnlessWithin(scope: Scope, candidate: RoleTool, subject: string): void {
  const refusal = refusalOf(scope, candidate, subject);
  if (refusal) throw new ToolError("refused", `${refusal} Carry on without it, and say that it is needed.`);
}

function toolOf(candidate: RoleTool, name: string, fullName: string, server: SharedServer): Tool {
  const { grant, tool } = candidate;
  const sideEffects = !isReadOnly(tool);
  return defineTool({
    name,
    key: fullName,
    description: clip(tool.description ?? tool.title ?? "", MOST_DESCRIPTION_BYTES, ""),
    input: ANY_ARGUMENTS,
    passesOn: true,
    parameters: parametersOf(tool.inputSchema),
    sideEffects,
    waits: true,
    access(args, { scope }) {
      const subject = JSON.stringify(args);
      refuseUnlessWithin(scope, candidate, subject);
      // Rules hold under either name, and an allow under one is enough to lift the caution.
      const isLifted = name !== fullName && scope.policy.decide(fullName, subject, CAUTION).action === "allow";
      const caution = sideEffects && !isLifted ? CAUTION : undefined;
      return [{ key: name, subject, caution }, ...(name === fullName ? [] : [{ key: fullName, subject }])];
    },
    async run(args, { caller, signal, ask }) {
      // The mode may have narrowed while a person was asked.
      refuseUnlessWithin(caller.scope, candidate, JSON.stringify(args));
      const seconds = grant.settings.tool_timeout_seconds ?? caller.config.tools.command_timeout_seconds;
      const asker = { run: caller.owner.run, server: grant.server, ask };
      // A result that misses the server's own output schema is still of use to a model.
      const toolDefinition = { ...tool, outputSchema: undefined };
      const send: ServerRequest["send"] = (client, options) =>
        tool === READ_RESOURCE
          ? readResource(client, args, options)
          : client.callTool({ name: tool.name, arguments: args }, { ...options, toolDefinition });
      try {
        const result = resultOf(await server.request({ send, seconds, signal, asker }));
        return { ...result, text: server.redact(result.text) };
      } catch (error) {
        const effect = sideEffects && !(error instanceof LoginNeeded) ? UNKNOWN_EFFECT : undefined;
        if (!signal.aborted) throw new ToolError("mcp_failed", server.describe(error, effect));
        // With a result on record, a resumed run does not take the call for one that never began.
        if (sideEffects) return { error: "mcp_cancelled", text: `Error: The call was cancelled. ${effect}` };
        throw error;
      }
    },
  }) as Tool;
}

/** Those of a server's tools that the role gets. */
export function toolsOf(role: RoleContext, grant: ServerGrant, server: SharedServer, listed: ServerTool[]): Tool[] {
  const { definition, scope, env } = role;
  const { enabled_tools, disabled_tools } = grant.settings;
  const byName = new Map(listed.map((tool) => [tool.name, tool]));
  const names = [...toolNamesOf(grant.prefix, [...byName.keys()])];
  const fullNameOf = (own: string): string => prefixOf(grant.server) + own;
  const missed = names.find(
    ([own, name]) => !mayUse({ tools: definition.tools }, name) && mayUse(definition, fullNameOf(own)),
  );
  if (missed) {
    const message = `Providers do not take the name ${oneLine(fullNameOf(missed[0]))}. In a tool list it is ${missed[1]}.`;
    role.notice({ path: definition.path, message });
  }
  return names.flatMap(([own, name]) => {
    const tool = byName.get(own) as ServerTool;
    const fullName = fullNameOf(own);
    const candidate = { definition, grant, tool, names: [name, fullName] };
    const isWithheld =
      !mayUse({ tools: enabled_tools, withoutTools: disabled_tools }, own) ||
      definition.withoutTools?.some((pattern) => fits(pattern, fullName)) ||
      tool.execution?.taskSupport === "required" ||
      refusalOf(scope, candidate);
    if (isWithheld) return [];
    const offered = toolOf(candidate, name, fullName, server);
    if (!offered.parameters) {
      role.notice({ message: `${name} is left out: its schema is over ${MOST_SCHEMA_BYTES / 1000} KB, or too deep.` });
      return [];
    }
    return isOffered(offered, { definition, scope, env, config: role.run.project.config }) ? offered : [];
  });
}
