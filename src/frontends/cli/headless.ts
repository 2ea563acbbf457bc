import { inert, oneLine } from "../../base/text.js";
import type { Handle, RunOptions, RunResult } from "../../index.js";
import {
  filesText,
  refusalText,
  reportLines,
  summarised,
  teamText,
  tokensText,
  turnLines,
  verdictText,
} from "../wording.js";
import { askingAtTerminal } from "./asking.js";
import { type CommonOptions, EXIT, interruption, OUTPUT_LOST } from "./common.js";
import { LineWriter, showProgress } from "./progress.js";

function summary(result: RunResult): string[] {
  const { run, reason, reports, standings, observed, filesChanged, undone, usage, unlanded } = result;
  const team = Object.keys(standings).length > 0 ? `${teamText(standings)}, ` : "";
  const { shown, rest } = summarised(result);
  return [
    ...(reports.length > 0 ? ["", ...shown.flatMap(reportLines)] : []),
    ...(rest ? [`${rest} For all: retinue runs show ${run}`] : []),
    ...observed.refused.slice(0, 5).map((refusal) => `lead: ${refusalText(refusal)}`),
    ...(filesChanged.length > 0 ? [`Files changed: ${filesText(filesChanged, 50)}`] : []),
    ...(undone ? [`Undone: ${filesText(undone, 50)}`] : []),
    ...turnLines(result),
    ...(unlanded ? [`To read or land it: retinue runs work ${run} --agent ${unlanded.join()} [--action land]`] : []),
    `Run ${run}: ${verdictText(result)}, ${team}${tokensText(usage)}.`,
    ...(reason ? [oneLine(reason, 1000)] : []),
  ];
}

const howToCarryOn = ({ run, outcome }: RunResult): string =>
  `To carry on${outcome === "over_budget" ? ", give a higher --max-tokens or --max-cost to" : ""}: retinue runs resume ${run}`;

/** A lead that was cut short never passed on what its subagents found, so that is printed in its place. */
function answerOf({ outcome, answer, result, reports }: RunResult): string {
  if (result !== undefined) return JSON.stringify(result);
  const found =
    outcome === "completed"
      ? []
      : reports.filter(({ text }) => text && text !== answer).map(({ id, text }) => `${id}: ${text}`);
  return [answer, ...found].filter(Boolean).join("\n\n");
}

function exitCodeOf({ outcome, check, unlanded, collisions, reports }: RunResult, signal: AbortSignal): number {
  if (outcome === "completed" && (check?.passed === false || unlanded || collisions)) return EXIT.subagentFailed;
  if (outcome === "completed") return reports.some((report) => report.failed) ? EXIT.subagentFailed : EXIT.done;
  return signal.aborted && signal.reason !== OUTPUT_LOST ? EXIT.interrupted : EXIT.failed;
}

/** Follows a run to its end: the answer or the events on standard output, the rest on standard error, and the exit code. */
export async function follow(
  start: (options: RunOptions) => Handle<RunResult>,
  { json, debug, agent, resumable = true }: CommonOptions & { json?: boolean; resumable?: boolean },
): Promise<void> {
  const signal = interruption();
  const [out, errors] = [new LineWriter(process.stdout), new LineWriter(process.stderr)];
  const hasPerson = !json && process.stdin.isTTY && process.stderr.isTTY;
  const handle = start({ agent, signal, introduce: !json, ...(hasPerson && askingAtTerminal(errors)) });
  handle.on(showProgress(errors, debug));
  if (json) handle.on((event) => out.add(JSON.stringify(event)));
  try {
    const result = await handle.result;
    for (const line of summary(result)) errors.add(line);
    if (resumable && result.outcome !== "completed") errors.add(howToCarryOn(result));
    // A hook outside the sandbox can write even in plan mode.
    const unchanged = result.filesChanged.length === 0 ? "Nothing was changed. " : "";
    if (result.plan) errors.add(`${unchanged}To carry out the plan: retinue run --resume ${result.run}`);
    const answer = json ? "" : answerOf(result);
    if (answer) out.add(`${process.stdout.isTTY ? "\n" : ""}${inert(answer)}`);
    process.exitCode = exitCodeOf(result, signal);
  } finally {
    errors.flush();
    out.flush();
  }
}
