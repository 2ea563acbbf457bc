// Which checks an agent has, and whether they may be set.
import { type AgentDefinition, mayUse } from "../../agents/definition.js";
import { RetinueError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { describe } from "../../broker/judge.js";
import type { Scope } from "../../policy/scope.js";
import type { Access } from "../../protocol/calls.js";
import type { ToolContext } from "../../tools/tool.js";

export const SHELL = "run_shell_command";

/** What a call that sets a check touches. */
export const checkAccess = (check: string | undefined): Access[] =>
  check?.trim() ? ["bash", SHELL].map((key) => ({ key, subject: check })) : [];

/** An approval given when a check is set holds for each time that it runs. */
export function noteApproval({ verdicts }: ToolContext, approved: Set<string>): void {
  for (const { key, subject, action } of verdicts) {
    if ((key === "bash" || key === SHELL) && action === "ask") approved.add(subject);
  }
}

/** Why this agent could not run the command itself. */
export function whyBarred(command: string, definition: AgentDefinition, { policy }: Scope): string | undefined {
  if (!mayUse(definition, SHELL)) return `${definition.name} does not have ${SHELL}.`;
  const denial = ["bash", SHELL].map((key) => policy.decide(key, command)).find(({ action }) => action === "deny");
  return denial && `${definition.name} may not run it. ${describe({ ...denial, subject: command })}`;
}

/** Throws unless each of these agents could run the command. */
export function judgeCheck(command: string, ...agents: [AgentDefinition, Scope][]): void {
  if (typeof command !== "string" || command.trim() === "" || command.includes("\0"))
    throw new RetinueError("invalid_usage", "A check must be a shell command, such as: npm test");
  for (const [definition, scope] of agents) {
    const why = whyBarred(command, definition, scope);
    if (why)
      throw new RetinueError("invalid_usage", `The check ${JSON.stringify(oneLine(command))} cannot be set: ${why}`);
  }
}

export const distinct = (commands: (string | false | undefined)[]): string[] => [
  ...new Set(commands.flatMap((command) => (typeof command === "string" && command.trim() ? command : []))),
];

export const checksNote = (commands: string[]): string =>
  commands.length > 0 ? `\n\n[Retinue] Your report is accepted only if this passes: ${commands.join(" and ")}` : "";
