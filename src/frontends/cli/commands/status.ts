import type { Command } from "commander";
import { EXIT, optionsOf, withSupervisor } from "../common.js";
import { statusText } from "../status-text.js";

export function register(program: Command): void {
  program
    .command("status")
    .description("show what is loaded of your set-up and from where, and what is not and why")
    .option("--json", "print it as JSON")
    .action((_, command: Command) =>
      withSupervisor(command, async (supervisor) => {
        const project = await supervisor.project({ listFaults: true });
        const status = await project.status();
        console.log(optionsOf(command).json ? JSON.stringify(status) : statusText(project, status));
        if (status.entries.some(({ stopsRuns }) => stopsRuns)) process.exitCode = EXIT.usage;
      }),
    );
}
