import { type Command, Option } from "commander";
import { inert } from "../../../base/text.js";
import type { Run, WorkAction } from "../../../index.js";
import { workText } from "../../wording.js";
import { askingAtTerminal } from "../asking.js";
import { EXIT, interruption, optionsOf, withSupervisor } from "../common.js";
import { LineWriter, showProgress } from "../progress.js";

interface WorkFlags {
  action?: WorkAction;
  check?: string;
}

async function act(run: Run, ids: string[], { action, check }: WorkFlags): Promise<string> {
  if (action) {
    const { text, error } = await run.applyChanges(ids, { action, check });
    if (error) process.exitCode = EXIT.failed;
    return text;
  }
  if (ids.length > 0) return (await Promise.all(ids.map((id) => run.worktreeDiff(id)))).join("").trimEnd();
  const lines = run.agents().flatMap(({ id, report }) => (report?.worktree ? `${id}: ${workText(report)}` : []));
  return lines.join("\n") || "No subagent of this run has work in a worktree.";
}

export function register(runs: Command): void {
  runs
    .command("work")
    .description("list the work in a run's worktrees; with --agent ID,ID print its diff, or act on it")
    .argument("[run]", "a run's id, or a part of it; by default the latest in this workspace")
    .addOption(new Option("--action <action>", "what to do with it").choices(["land", "keep", "discard", "restore"]))
    .option("--check <command>", "land only what passes this on the combined tree")
    .action((id: string | undefined, _, command: Command) => {
      const flags = optionsOf<WorkFlags>(command);
      const ids = flags.agent?.split(",").map((name) => name.trim()) ?? [];
      if (flags.action && ids.length === 0) command.error("error: --action needs --agent ID");
      return withSupervisor(command, async (supervisor) => {
        const errors = new LineWriter(process.stderr);
        const asking = process.stdin.isTTY && process.stderr.isTTY && askingAtTerminal(errors);
        const run = await supervisor.open({ resume: id ?? true, signal: interruption(), ...asking });
        run.on(showProgress(errors));
        const text = await act(run, ids, flags).finally(() => errors.flush());
        console.log(process.stdout.isTTY ? inert(text) : text);
      });
    });
}
