import { type Command, Option } from "commander";
import { readResultSchema } from "../../../index.js";
import { latestConversation, optionsOf, withSupervisor } from "../common.js";
import { follow } from "../headless.js";
import { isPiped, readPiped } from "../piped-input.js";

interface RunFlags {
  json?: boolean;
  continue?: boolean;
  resume?: string;
  plan?: boolean;
  schema?: string;
  check?: string;
}

async function run(words: string[], command: Command): Promise<void> {
  const flags = optionsOf<RunFlags>(command);
  const prompt = words.filter((word, at) => word !== "-" || (at > 0 && at < words.length - 1)).join(" ");
  const mustWait = words[0] === "-" || words.at(-1) === "-";
  const schema = flags.schema === undefined ? undefined : await readResultSchema(flags.schema);
  const input = mustWait || isPiped() ? await readPiped(mustWait) : undefined;
  if (words.length === 0 && !input && !flags.continue && !flags.resume)
    command.error('error: missing required argument "prompt", as in: retinue run "Fix the failing test"');
  await withSupervisor(command, async (supervisor) => {
    const resume = flags.continue ? await latestConversation(supervisor) : flags.resume;
    const more = { resume, input, schema, check: flags.check, plan: flags.plan ?? false };
    await follow((options) => supervisor.run(prompt, { ...options, ...more }), flags);
  });
}

export function register(program: Command): void {
  program
    .command("run")
    .description("do one task without the conversation view, and print the answer")
    .argument("[prompt...]", 'the task, to which piped input is added; "@name task" goes straight to a subagent')
    .option("--json", "print one event a line, the last with the answer and the reports")
    .addOption(new Option("--continue", "go on with this workspace's latest conversation").conflicts("resume"))
    .option("--resume <run>", "go on with this one")
    .option("--check <command>", "accept the answer only if this passes; a failure goes back to the lead")
    .option("--plan", "change nothing, and answer with a plan; --continue without --plan carries it out")
    .option("--schema <file>", "answer with JSON that fits this JSON Schema")
    .addHelpText(
      "after",
      "\nExit codes: 0 done, 1 failed or cut short, 2 wrong usage or config, 3 answered, but a subagent or a check\nfailed or work was not landed, 130 interrupted.",
    )
    .action((words: string[], _, command: Command) => run(words, command));
}
