import type { Command } from "commander";
import { inert } from "../../../base/text.js";
import { RetinueError, type Run } from "../../../index.js";
import { outcomeLines, planLines } from "../../undo-text.js";
import { agrees } from "../agrees.js";
import { EXIT, optionsOf, projectOf, withSupervisor } from "../common.js";

async function diff(named: string | undefined, command: Command): Promise<void> {
  const { agent, json } = optionsOf(command);
  const { runs } = await projectOf(command);
  const run = runs.find(named);
  const text = await runs.diff(run, { agent });
  if (json) console.log(JSON.stringify({ run, files: await runs.changes(run, { agent }), diff: text }));
  else if (text) process.stdout.write(process.stdout.isTTY ? inert(text) : text);
  else console.error(`${agent ?? "The agents"} changed no files in run ${run}, or all of it has been undone.`);
}

async function reverse(action: "undo" | "redo", run: Run, command: Command): Promise<number> {
  const { agent, force, yes, json } = optionsOf<{ json?: boolean; force?: boolean }>(command);
  const options = { agent, force };
  const plan = await (action === "undo" ? run.planUndo(options) : run.planRedo(options));
  const isAsked = !yes && plan.files.length > 0;
  if (plan.files.length > 0 && (!json || isAsked)) {
    console.error([`To ${action} in run ${run.id}:`, ...planLines(plan)].join("\n"));
  }
  if (isAsked && !(process.stdin.isTTY && (await agrees("Go ahead?")))) {
    if (json) console.log(JSON.stringify({ run: run.id, done: false, restored: [], kept: [], files: plan.files }));
    if (!process.stdin.isTTY) {
      throw new RetinueError("invalid_usage", "Nothing was changed, as there is no terminal to ask at. Add --yes.");
    }
    console.error("Nothing was changed.");
    return EXIT.failed;
  }
  const result = await run[action](options);
  if (json) console.log(JSON.stringify({ run: run.id, done: true, ...result, files: plan.files }));
  else console.log(inert(outcomeLines(action, result).join("\n")));
  return EXIT.done;
}

export function register(runs: Command, runHelp: string): void {
  runs
    .command("diff")
    .description("print what a run's agents changed, or with --agent ID what that one did")
    .argument("[run]", runHelp)
    .option("--json", "print JSON, with a diff for each file and agent")
    .action((run: string | undefined, _, command: Command) => diff(run, command));
  const descriptions = {
    undo: "take back the latest turn's changes, or with --agent ID that agent's; asks unless given --yes",
    redo: "reverse the latest undo; asks unless given --yes",
  };
  for (const action of ["undo", "redo"] as const) {
    runs
      .command(action)
      .description(descriptions[action])
      .argument("[run]", runHelp)
      .option("--force", "also put back the files that would be kept")
      .option("--json", "print JSON")
      .action((named: string | undefined, _, command: Command) =>
        withSupervisor(command, async (supervisor) => {
          process.exitCode = await reverse(action, await supervisor.open({ resume: named ?? true }), command);
        }),
      );
  }
}
