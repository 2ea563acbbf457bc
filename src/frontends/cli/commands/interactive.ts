import { type Command, Option } from "commander";
import { RetinueError } from "../../../base/errors.js";
import { closest, oneLine } from "../../../base/text.js";
import { latestConversation, optionsOf, withSupervisor } from "../common.js";

export function register(program: Command): void {
  program
    .option("--resume [run]", "go on with a recorded conversation; by default the latest")
    .addOption(new Option("--continue", "go on with the latest conversation").conflicts("resume"))
    .option("--plan", "start in plan mode: nothing is changed until you approve a plan")
    .helpCommand(true)
    .argument("[prompt...]", "the first prompt of the conversation")
    .usage("[options] [prompt | command]")
    .hook("preSubcommand", (_, command) => {
      const given = ["resume", "continue", "plan"].find((name) => program.opts()[name]);
      if (given && command.name() !== "run")
        program.error(
          `error: --${given} does not go with '${command.name()}'; use 'retinue run' or 'retinue runs resume'`,
        );
    })
    .action(async (words: string[]) => {
      const [word = ""] = words;
      const names = program.commands.map((command) => command.name());
      // A prompt in quotes is one word with spaces in it. Anything else may be a command that is misspelt.
      const meant = /^[a-z-]+$/.test(word) && closest(word, names);
      if (meant)
        program.error(`error: unknown command '${oneLine(word)}'\n(Did you mean ${meant}? Put a prompt in quotes.)`);
      if (!process.stdin.isTTY || !process.stdout.isTTY || process.env.TERM === "dumb")
        throw new RetinueError(
          "invalid_usage",
          'A conversation needs a terminal. Without one, use: retinue run "TASK"',
        );
      const { runConversation } = await import("../../terminal/conversation.js");
      await withSupervisor(program, async (supervisor) => {
        const options = optionsOf<{ resume?: string | true; continue?: boolean; plan?: boolean }>(program);
        const resume = options.continue ? await latestConversation(supervisor) : options.resume;
        await runConversation(supervisor, { ...options, resume, prompt: words.join(" ") || undefined });
      });
    });
}
