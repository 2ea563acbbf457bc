// The tools that only a lead has. A subagent's broker never holds them, which is what keeps the depth at 1.

import * as z from "zod/mini";
import { findAgent, rosterIsComplete, searchAgents } from "../agents/find.js";
import { unlessAborted } from "../base/async.js";
import { DELEGATE } from "../protocol/actor.js";
import { defineTool, type Tool, ToolError } from "../tools/tool.js";
import { applyChanges } from "./apply-changes.js";
import type { CheckParts } from "./checks/agent.js";
import { checkAccess, noteApproval } from "./checks/commands.js";
import { DELEGATE_INPUT, delegationOf } from "./delegation.js";
import type { Lead } from "./lead.js";
import { mailOf, marked } from "./mail.js";
import { reportText } from "./report-text.js";
import { waitForAgents } from "./wait-for-agents.js";

const id = z.string();

const INPUTS = {
  message: z.object({ id, message: z.string() }),
  one: z.object({ id }),
  read: z.object({ id, offset: z.optional(z.number()) }),
  find: z.object({ query: z.string() }),
};

export function leadTools(lead: Lead, parts: CheckParts): Tool[] {
  const { roles, recorder } = parts;
  const { project } = roles;
  const { team, delivery } = lead;
  const plain = { isMessaging: true, sideEffects: false, access: () => [] };
  const waiting = { ...plain, waits: true, resumable: true };

  return [
    defineTool({
      ...waiting,
      name: DELEGATE,
      description: "Give a task to a subagent and get its report.",
      input: DELEGATE_INPUT,
      key: "task",
      isMessaging: false,
      access: (args) => [
        { key: "task", subject: findAgent(project.agents, args.agent_name).name },
        ...checkAccess(args.check),
      ],
      async run(args, context) {
        noteApproval(context, parts.approvedCommands);
        const reportsBy = args.background ? "mail" : "call";
        const subagent = team.delegate(delegationOf(args), { key: context.key, reportsBy, from: "lead" });
        if (subagent.queued.reportsBy === "mail") return `Started ${subagent.id}. Its report will follow as a message.`;
        delivery.reserve(subagent, context.signal);
        // If the call is interrupted the subagent works on, and the call finds it again by its key.
        return delivery.give(await unlessAborted(team.reportOf(subagent), context.signal), context);
      },
    }),
    waitForAgents(lead),
    defineTool({
      ...waiting,
      name: "message_agent",
      description: "Steer a subagent, or give a finished one a follow-up. Its report follows as a message.",
      input: INPUTS.message,
      sideEffects: true,
      async run(args, { signal, key }) {
        const subagent = team.get(args.id);
        const sent = `Sent to ${subagent.id}.`;
        if (recorder.state.sent.has(key)) return sent;
        // One that is just finishing takes it as a follow-up.
        if (subagent.isClosing) await subagent.working;
        signal.throwIfAborted();
        delivery.mail([subagent]);
        team.send(subagent, marked(mailOf(recorder, "lead", args.message), { call: key }));
        return sent;
      },
    }),
    defineTool({
      ...waiting,
      name: "stop_agent",
      description: "Stop a subagent and get its partial work.",
      input: INPUTS.one,
      async run(args, context) {
        const subagent = team.get(args.id);
        void team.stop([subagent], { outcome: "stopped", text: "", reason: "The lead stopped it." });
        await delivery.wait([subagent], () => !subagent.working, context.signal);
        return delivery.hasNews(subagent)
          ? delivery.take([subagent], context, "")
          : `${subagent.id} had already ended.`;
      },
    }),
    defineTool({
      ...plain,
      name: "read_report",
      description: "Read the whole of a report that was cut.",
      input: INPUTS.read,
      run(args) {
        const { id, record } = team.get(args.id);
        if (!record.report) throw new ToolError("not_ready", `${id} is still at work. Use wait_for_agents.`);
        const offset = Math.max(0, Math.floor(args.offset ?? 0));
        const text = reportText(record.report, project.config.tools.max_result_bytes, offset);
        return { text, rest: "Call read_report again with a later offset." };
      },
    }),
    applyChanges(lead, parts),
    defineTool({
      ...plain,
      name: "find_agents",
      description: "Search the installed agents by what they do.",
      input: INPUTS.find,
      available: () => !rosterIsComplete(roles.delegable()),
      run: ({ query }) => searchAgents(roles.delegable(), query),
    }),
  ] as Tool[];
}
