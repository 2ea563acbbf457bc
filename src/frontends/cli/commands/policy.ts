import type { Command } from "commander";
import { visible } from "../../../base/text.js";
import type { Verdict } from "../../../index.js";
import { noticeText } from "../../wording.js";
import { optionsOf, projectOf } from "../common.js";

function explanation({ action, needsPerson, rule, part, reason, patterns, needs }: Verdict): string {
  const rights = [needs?.network && "the network", needs?.gitWrite && "write access to git's data"];
  const rows = {
    Verdict: needsPerson ? `${action} (needs a person: --yes does not answer it)` : action,
    Rule: rule ? `${rule.key} "${rule.pattern}"` : "none applies",
    From: rule?.source,
    Part: part,
    Reason: reason,
    Always: patterns?.map((pattern) => `"${pattern}"`).join(", "),
    Needs: rights.filter(Boolean).join(" and "),
  };
  return Object.entries(rows)
    .flatMap(([label, text]) => (text ? `${label}:`.padEnd(9) + visible(text).replaceAll("\n", "\n         ") : []))
    .join("\n");
}

export function register(program: Command): void {
  program
    .command("policy")
    .description("look into the permission rules")
    .command("explain")
    .description("show the verdict on a call and the rule that decides it, without running it")
    .argument("<tool>", "a tool's name, or a permission key such as read, edit, bash, webfetch or task")
    .argument("<subject>", "a shell line in quotes, a path, a URL or an agent's name")
    .option("--json", "print the verdict as JSON")
    .action(async (tool: string, subject: string, _, command: Command) => {
      const { agent, json } = optionsOf(command);
      const project = await projectOf(command);
      for (const notice of project.notices) if (!notice.minor) console.error(`warning: ${noticeText(notice)}`);
      const verdict = project.explain(tool, subject, agent);
      console.log(json ? JSON.stringify(verdict) : explanation(verdict));
    });
}
