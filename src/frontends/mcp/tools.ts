// What a client is offered. The tools are few and their size is bounded, however many agents are installed.

import type { CallToolResult, Tool } from "@modelcontextprotocol/server";
import * as z from "zod/mini";
import { describeAgents, searchAgents } from "../../agents/find.js";
import { messageOf, RetinueError } from "../../base/errors.js";
import { check, described, jsonSchemaOf } from "../../base/schema.js";
import { clip } from "../../base/text.js";
import { DELEGATE } from "../../protocol/actor.js";
import type { Report } from "../../protocol/report.js";
import { standingOf } from "../../protocol/standing.js";
import { APPLY_DESCRIPTION, APPLY_INPUT } from "../../team/apply-changes.js";
import { DELEGATE_INPUT, delegationOf } from "../../team/delegation.js";
import { reportText, restOf } from "../../team/report-text.js";
import type { ClientCall, ClientRun } from "./client-run.js";

const MOST_TASKS = 100;
const LEAST_REPORT_BYTES = 1000;
const TASK = z.omit(DELEGATE_INPUT, { background: true });

export interface McpTool {
  listed: Tool;
  answer(args: unknown, call: ClientCall): Promise<CallToolResult>;
}

const textResult = (text: string): CallToolResult => ({ content: [{ type: "text", text }] });

/** Models write null for a parameter that they mean to leave out. */
const withoutNulls = (args: unknown): unknown => JSON.parse(JSON.stringify(args, (_, value) => value ?? undefined));

/** A failure is a result, so that the client's model can read it and act on it. */
function toolOf<Args>(
  listed: Omit<Tool, "inputSchema">,
  input: z.ZodMiniType<Args>,
  answer: (args: Args, call: ClientCall) => CallToolResult | Promise<CallToolResult>,
): McpTool {
  return {
    listed: { ...listed, inputSchema: { ...jsonSchemaOf(input), type: "object" } },
    async answer(args, call) {
      try {
        const checked = check(input, withoutNulls(args));
        if ("problem" in checked) throw new RetinueError("invalid_input", `Invalid arguments: ${checked.problem}.`);
        return await answer(checked.value, call);
      } catch (error) {
        return { ...textResult(`Error: ${messageOf(error)}`), isError: true };
      }
    },
  };
}

const hasFailed = ({ failed, outcome }: Report): boolean => failed || outcome !== "completed";

/** `text` holds all that `claim` does. */
const dataOf = ({ claim: _, ...report }: Report, bytes: number) => ({
  ...report,
  standing: standingOf(report),
  text: clip(report.text, bytes, restOf(report.id)),
});

export function toolsOf(clientRun: ClientRun): McpTool[] {
  const bytes = clientRun.project.config.tools.max_result_bytes;
  const readOnly = { readOnlyHint: true, openWorldHint: false };
  return [
    toolOf(
      {
        name: DELEGATE,
        description: `Give a task to a subagent and get its report: what it claims, and what Retinue observed. It sees only the task, so give the goal, the context and what counts as done. The limits are enforced. Agents:\n${describeAgents(clientRun.agents)}`,
      },
      TASK,
      async (args, call) => {
        const report = await clientRun.delegate(delegationOf(args), call);
        const structuredContent = dataOf(report, bytes);
        return { ...textResult(reportText(report, bytes)), structuredContent, isError: hasFailed(report) };
      },
    ),
    toolOf(
      {
        name: "delegate_to_agents",
        description: "Run several delegations in parallel and get all their reports. Give writers separate `owns`.",
      },
      z.strictObject({ tasks: z.array(TASK).check(z.minLength(1), z.maxLength(MOST_TASKS)) }),
      async ({ tasks }, call) => {
        const share = Math.max(LEAST_REPORT_BYTES, Math.floor(bytes / tasks.length));
        const ends = await Promise.all(
          tasks.map((args, at) =>
            clientRun.delegate(delegationOf(args), call).then(
              (report) => ({ failed: hasFailed(report), text: reportText(report, share), data: dataOf(report, share) }),
              (error) => {
                const text = `[Retinue] Task ${at + 1} did not start: ${messageOf(error)}`;
                return { failed: true, text, data: { failed: true, error: messageOf(error) } };
              },
            ),
          ),
        );
        const texts = ends.toSorted((a, b) => +b.failed - +a.failed).map(({ text }) => text);
        const structuredContent = { reports: ends.map(({ data }) => data) };
        return { ...textResult(texts.join("\n\n")), structuredContent, isError: ends.some(({ failed }) => failed) };
      },
    ),
    toolOf(
      { name: "apply_agent_changes", description: APPLY_DESCRIPTION },
      z.extend(APPLY_INPUT, { id: z.optional(z.string()) }),
      async ({ id, ids = [], action, check }) => {
        const agents = id ? [id, ...ids] : ids;
        if (agents.length === 0) return { ...textResult("Name the subagents in ids."), isError: true };
        if (action === "diff") return textResult(clip(await clientRun.diffOf(agents), bytes, "Ask for fewer at once."));
        const { text, error } = await clientRun.applyChanges(agents, { action, check });
        return { ...textResult(text), isError: error !== undefined };
      },
    ),
    toolOf(
      { name: "find_agents", description: "Search the installed agents by what they do.", annotations: readOnly },
      z.object({ query: z.string() }),
      ({ query }) => textResult(searchAgents(clientRun.agents, query)),
    ),
    toolOf(
      { name: "read_report", description: "Read the whole of a report that was cut.", annotations: readOnly },
      z.object({ id: z.string(), offset: described(z.optional(z.int().check(z.gte(0))), "As the cut report says") }),
      ({ id, offset = 0 }) => textResult(reportText(clientRun.report(id), bytes, offset)),
    ),
  ];
}
