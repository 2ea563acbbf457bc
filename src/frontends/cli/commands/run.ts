import type { Command } from "commander";
import { optionsOf, withSupervisor } from "../common.js";
import { follow } from "../headless.js";

/** More than any prompt may hold, so that the run refuses it. */
const MOST_READ_BYTES = 4 << 20;

async function readInput(): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of process.stdin) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > MOST_READ_BYTES) break;
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

export function register(program: Command): void {
  program
    .command("run")
    .description("do one task without the conversation view, and print the answer")
    .argument("<prompt...>", 'the task; "-" reads it from standard input, and "@name task" goes straight to a subagent')
    .option("--json", "print one event a line, the last with the answer and the reports")
    .addHelpText(
      "after",
      "\nExit codes: 0 done, 1 failed or cut short, 2 wrong usage or config, 3 answered but a subagent failed,\n130 interrupted.",
    )
    .action(async (words: string[], _, command: Command) => {
      const given = words.join(" ");
      const prompt = given === "-" ? await readInput() : given;
      await withSupervisor(command, (supervisor) =>
        follow((options) => supervisor.run(prompt, options), optionsOf(command)),
      );
    });
}
