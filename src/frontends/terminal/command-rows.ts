// The last lines of the commands that are running.
import { inert } from "../../base/text.js";
import { LEAD } from "../../index.js";
import type { CallSummary, ViewState } from "../state.js";
import { chopped, fit, type Size } from "./lines.js";
import { dim } from "./style.js";

const MOST_LINES = 5;

interface RunningCommand {
  agent: string;
  call: CallSummary;
}

/** In the lead's thread, everybody's; in a subagent's, its own. */
export function runningCommands(state: ViewState, thread: string, tools = ["run_shell_command"]): RunningCommand[] {
  return [...(thread === LEAD ? new Set([LEAD, ...state.busy]) : [thread])].flatMap((agent) =>
    [...(state.agents.get(agent)?.running.values() ?? [])].flatMap((call) =>
      tools.includes(call.tool) ? { agent, call } : [],
    ),
  );
}

/** Never more than `rows` rows. */
export function commandRows(state: ViewState, thread: string, { columns, rows }: Size): string[] {
  const printing = runningCommands(state, thread, ["run_shell_command", "shell_job"])
    .filter(({ call }) => call.output.trim() !== "")
    .slice(0, Math.max(0, rows));
  const each = Math.min(MOST_LINES, Math.floor(rows / printing.length));
  return printing.flatMap(({ agent, call }) => {
    const name = agent === thread ? "" : `${fit(agent, columns >> 2)} `;
    const lines = inert(call.output)
      .split("\n")
      .filter((line) => line.trim() !== "")
      .slice(-each);
    return lines.map((line) => dim(chopped(`  ${name}│ ${line.slice(0, columns)}`, columns)[0] ?? ""));
  });
}
