import type { Command } from "commander";
import { serveMcp } from "../../../index.js";
import { interruption, optionsOf, withSupervisor } from "../common.js";
import { LineWriter, showProgress } from "../progress.js";
import { registerServerCommands } from "./mcp-servers.js";

export function register(program: Command): void {
  const mcp = program
    .command("mcp")
    .description("offer this project's agents to an MCP client, on standard input and output; or manage servers")
    .action(async (_, command: Command) => {
      const { agent, yes, debug } = optionsOf(command);
      // A client that has gone takes the log with it, and the agents must still be stopped in order.
      const log = new LineWriter(process.stderr.on("error", () => {}));
      if (process.stdin.isTTY) log.add("Waiting for an MCP client on standard input. Ctrl-D ends it.");
      const streams = { input: process.stdin, output: process.stdout };
      await withSupervisor(command, (supervisor) =>
        serveMcp(supervisor, { ...streams, agent, yes, signal: interruption(), onEvent: showProgress(log, debug) }),
      ).finally(() => log.flush());
    });
  registerServerCommands(mcp);
}
