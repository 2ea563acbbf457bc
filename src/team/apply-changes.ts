import * as z from "zod/mini";
import { oneLine } from "../base/text.js";
import { defineTool, type Tool, ToolError } from "../tools/tool.js";
import type { Lead } from "./lead.js";

const input = z.object({ id: z.string() });

/** A subagent chose these names, so none may start a line of its own. */
const listOf = (paths: string[]): string => paths.map((path) => oneLine(path, 300)).join(", ");

export const applyChanges = (lead: Lead): Tool =>
  defineTool({
    name: "apply_agent_changes",
    description: "Bring a worktree subagent's changes into the workspace.",
    input,
    sideEffects: true,
    waits: true,
    access: () => [],
    available: ({ scope }) => scope.policy.offers("edit"),
    async run(args, context) {
      const { id, worktree, working } = lead.team.get(args.id);
      if (working) throw new ToolError("not_ready", `${id} is still at work. Wait for it, or stop it.`);
      if (!worktree) throw new ToolError("nothing_to_apply", `${id} has no changes in a worktree.`);
      const { applyWorktree } = await import("../changes/worktrees.js");
      const { applied, conflicts } = await applyWorktree(lead, worktree, (subject) =>
        context.permit({ key: "edit", subject }),
      );
      context.observe({ changed: applied });
      if (conflicts.length === 0) return `Applied: ${listOf(applied) || "nothing, since the workspace has it all"}.`;
      throw new ToolError(
        "conflict",
        `Nothing was applied. These conflict with the workspace: ${listOf(conflicts)}. The work is kept on the branch ${worktree.branch}, in ${worktree.path}.`,
      );
    },
  });
