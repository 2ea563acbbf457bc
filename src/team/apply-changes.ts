import * as z from "zod/mini";
import { described, jsonSchemaOf } from "../base/schema.js";
import { defineTool, type Tool, ToolError } from "../tools/tool.js";
import type { CheckParts } from "./checks/agent.js";
import { checkAccess, judgeCheck, noteApproval } from "./checks/commands.js";
import type { Lander } from "./landing/actions.js";

export const APPLY_DESCRIPTION =
  "Land worktree subagents' work, in order. A conflict or failed check goes back to its author first.";

export const APPLY_INPUT = z.object({
  ids: z.optional(z.array(z.string())),
  check: described(z.optional(z.string()), "Must pass on each combined tree"),
  action: described(z.optional(z.enum(["land", "diff", "keep", "discard"])), "Default: land. keep: on its branch"),
});

const input = z.extend(APPLY_INPUT, {
  id: z.optional(z.string()),
  action: z.optional(z.enum(["land", "diff", "keep", "discard", "restore"])),
});

let parameters: object | undefined;

export function applyChanges(lead: Lander, parts: CheckParts): Tool {
  parameters ??= { ...jsonSchemaOf(APPLY_INPUT), required: ["ids"] };
  return defineTool({
    name: "apply_agent_changes",
    description: APPLY_DESCRIPTION,
    input,
    parameters,
    sideEffects: true,
    waits: true,
    resumable: true,
    access: ({ check, action = "land" }) => (action === "land" ? checkAccess(check) : []),
    available: ({ scope }) => scope.policy.offers("edit"),
    async run({ id, ids = [], check, action = "land" }, context) {
      const subagents = [...new Set((id ? [id, ...ids] : ids).map((name) => lead.team.get(name)))];
      if (subagents.length === 0) throw new ToolError("invalid_arguments", "Name the subagents in ids.");
      // After a resume, one that a landing had sent back is at work again, and is waited for.
      const busy = subagents.find(({ working, record }) => working && (action !== "land" || record.reports === 0));
      if (busy && action !== "diff")
        throw new ToolError("not_ready", `${busy.id} is still at work. Wait for it, or stop it.`);
      if (action === "land" && check?.trim()) judgeCheck(check, [lead.definition, lead.scope]);
      noteApproval(context, parts.approvedCommands);
      const { WorkActions } = await import("./landing/actions.js");
      return new WorkActions(lead, parts, context).run(action, subagents, check);
    },
  }) as Tool;
}
