import type { Command } from "commander";
import { inert } from "../../../base/text.js";
import { type Check, diagnose } from "../../../index.js";
import { EXIT, optionsOf, withSupervisor } from "../common.js";

function lineOf({ name, status, message, remedy }: Check): string {
  const head = status.padEnd(9) + name.padEnd(13);
  const text = inert(remedy ? `${message}\n→ ${remedy}` : message);
  return head + text.replaceAll("\n", `\n${" ".repeat(head.length)}`);
}

export function register(program: Command): void {
  program
    .command("doctor")
    .description("try the config, the sandbox, git, the model and the optional programs, and say how to fix each fault")
    .option("--json", "print the checks as JSON")
    .action(async (_, command: Command) => {
      const checks = await withSupervisor(command, (supervisor) => diagnose(supervisor, process.env));
      const ok = checks.every(({ status }) => status !== "fault");
      console.log(optionsOf(command).json ? JSON.stringify({ ok, checks }) : checks.map(lineOf).join("\n"));
      process.exitCode = ok ? EXIT.done : EXIT.failed;
    });
}
