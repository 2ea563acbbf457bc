import type { Command } from "commander";
import { RetinueError } from "../../../base/errors.js";
import { closest, oneLine } from "../../../base/text.js";
import { optionsOf, withSupervisor } from "../common.js";

export function register(program: Command): void {
  program
    .option("--resume [run]", "go on with a recorded conversation; by default the latest")
    .helpCommand(true)
    .argument("[words...]")
    .usage("[options] [command]")
    .hook("preSubcommand", (_, command) => {
      if (program.opts().resume)
        program.error(`error: --resume does not go with '${command.name()}'; use 'retinue runs resume'`);
    })
    .action(async () => {
      const [word] = program.args;
      if (word !== undefined) {
        const meant = closest(
          word,
          program.commands.map((command) => command.name()),
        );
        const remedy = meant ? `Did you mean ${meant}?` : 'To give a task, write: retinue run "TASK"';
        program.error(`error: unknown command '${oneLine(word)}'\n(${remedy})`);
      }
      if (!process.stdin.isTTY || !process.stdout.isTTY || process.env.TERM === "dumb")
        throw new RetinueError(
          "invalid_usage",
          'A conversation needs a terminal. Without one, use: retinue run "TASK"',
        );
      const { runConversation } = await import("../../terminal/conversation.js");
      await withSupervisor(program, (supervisor) =>
        runConversation(supervisor, optionsOf<{ resume?: string | true }>(program)),
      );
    });
}
