import { type Command, Option } from "commander";
import type { BatchFlags } from "../batch-view.js";
import { optionsOf, withSupervisor } from "../common.js";

export function register(program: Command): void {
  program
    .command("batch")
    .description("run one subagent (--agent) for each row of a file; the same command again resumes")
    .argument("<file>", "CSV, TSV, .xlsx, JSON Lines or a JSON list")
    .requiredOption("--task <template>", 'the task, such as "Review {path}"; {name} is the cell in that column')
    .requiredOption("--out <file>", "the results: .csv, .tsv, .xlsx or .jsonl")
    .option("--schema <file>", "a JSON Schema that each result must fit")
    .option("--check <command>", "a command that must pass for each row; a failure goes back to its subagent")
    .option("--encoding <name>", "the file's encoding if it is not UTF-8, such as gbk or windows-1252")
    .option("--dry-run", "check the files, show the first tasks and the count, and run nothing")
    .option("--retry-failed", "also run the rows that failed before")
    .option("--restart", "drop the results of the earlier batch at --out")
    .addOption(
      new Option("--queue [url]", "give the rows to workers, through the Redis at redis://… or at RETINUE_QUEUE")
        .preset("")
        .argParser((url) => url || (process.env.RETINUE_QUEUE ?? "")),
    )
    .option("--json", "print the summary as JSON")
    .addHelpText(
      "after",
      "\nExit codes: 0 every row succeeded, 1 rows are left, 2 wrong usage or input, 3 finished but rows failed,\n130 interrupted.",
    )
    .action(async (file: string, _, command: Command) => {
      const flags = optionsOf<BatchFlags>(command);
      const { agent } = flags;
      if (agent === undefined) return command.error("error: required option '--agent <name>' not specified");
      const { showBatch } = await import("../batch-view.js");
      await withSupervisor(command, (supervisor) => showBatch(supervisor, { ...flags, file, agent }));
    });
}
