import type { Command } from "commander";
import { interruption, optionsOf, withSupervisor } from "../common.js";
import { LineWriter, showProgress } from "../progress.js";

export function register(program: Command): void {
  program
    .command("acp")
    .description("let an editor drive Retinue, over the Agent Client Protocol on standard input and output")
    .action(async (_, command: Command) => {
      const { agent, debug } = optionsOf(command);
      const { serveAcp } = await import("../../acp/serve.js");
      const log = new LineWriter(process.stderr);
      if (process.stdin.isTTY) log.add("Waiting for an editor on standard input. Ctrl-D ends it.");
      await withSupervisor(command, (supervisor) =>
        serveAcp(supervisor, { agent, signal: interruption(), onEvent: debug ? showProgress(log, debug) : undefined }),
      ).finally(() => log.flush());
    });
}
