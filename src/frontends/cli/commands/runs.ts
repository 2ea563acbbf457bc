import { once } from "node:events";
import type { Command } from "commander";
import { closest, oneLine, plural } from "../../../base/text.js";
import { RetinueError, type RunEvent, type RunSummary, type Supervisor } from "../../../index.js";
import { batchText, teamText, verdictText } from "../../wording.js";
import { auditLine, transcriptBlock } from "../audit-text.js";
import { numberFrom, optionsOf, projectOf, withSupervisor } from "../common.js";
import { follow } from "../headless.js";
import { register as registerChanges } from "./runs-changes.js";
import { register as registerLand } from "./runs-land.js";
import { register as registerReport } from "./runs-report.js";
import { register as registerWork } from "./runs-work.js";

const DAY_MS = 86_400_000;
const RUN = "a run's id, or a part of it; by default the latest in this workspace";

function summaryLine(summary: RunSummary): string {
  const { run, state, subagents, failed, flagged, tokens, prompt, batch } = summary;
  const verdict = state === "live" ? state : verdictText({ ...summary, outcome: state });
  const team = batch ? batchText(batch) : teamText({ failed, flagged }, subagents);
  return `${run}  ${verdict.padEnd(11)}  ${team.padEnd(24)}  ${`${tokens} tokens`.padStart(15)}  ${oneLine(prompt, state === "damaged" ? 400 : 60)}`;
}

async function list({ limit, json }: { limit: number; json?: boolean }, command: Command): Promise<void> {
  const runs = (await projectOf(command)).runs.list(limit);
  if (json) console.log(JSON.stringify({ runs }));
  else console.log(runs.map(summaryLine).join("\n") || "No run has been recorded in this workspace.");
}

async function show(run: string | undefined, command: Command): Promise<void> {
  const { agent, json } = optionsOf(command);
  const { runs } = await projectOf(command);
  const agents = new Set(["lead"]);
  for (const event of runs.events(run)) {
    if (event.type === "agent_queued") agents.add(event.agent);
    if (agent && !("agent" in event && event.agent === agent)) continue;
    const text = json ? JSON.stringify(event) : agent ? transcriptBlock(event) : auditLine(event);
    if (text && !process.stdout.write(`${text}\n`)) await once(process.stdout, "drain");
  }
  if (agent && !agents.has(agent)) {
    const known = closest(agent, agents) ?? [...agents].slice(0, 20).join(", ");
    throw new RetinueError("unknown_agent", `This run has no agent with the id "${oneLine(agent)}". Try: ${known}`);
  }
}

function isBatch(events: Iterable<RunEvent>): boolean {
  for (const { type } of events) {
    if (type === "batch_started" || type === "turn_started" || type === "agent_queued") return type === "batch_started";
  }
  return false;
}

async function resume(supervisor: Supervisor, run: string | undefined, command: Command): Promise<void> {
  const flags = optionsOf(command);
  const { runs } = await supervisor.project();
  if (isBatch(runs.events(run))) await (await import("../batch-view.js")).showResumedBatch(supervisor, run, flags);
  else await follow((options) => supervisor.resume(run, options), flags);
}

async function prune(
  { olderThan, keep, json }: { olderThan: number; keep: number; json?: boolean },
  command: Command,
): Promise<void> {
  const project = await projectOf(command);
  const deleted = project.runs.prune({ before: Date.now() - olderThan * DAY_MS, keep });
  const worktrees = await project.clearLeftovers();
  const left = worktrees.map(({ path, branch }) => `Left, since it holds work: ${path} (branch ${branch})`);
  const text = [`Deleted ${plural(deleted.length, "run")}.`, ...left].join("\n");
  console.log(json ? JSON.stringify({ deleted, ...(left.length > 0 && { worktrees }) }) : text);
}

export function register(program: Command): void {
  const runs = program.command("runs").description("list, read, resume, undo and prune this workspace's runs");
  runs
    .command("list")
    .description("list the latest runs")
    .option("--limit <count>", "how many", numberFrom(1), 20)
    .option("--json", "print JSON")
    .action(list);
  runs
    .command("show")
    .description("print a run's audit trail, or with --agent ID that agent's transcript")
    .argument("[run]", RUN)
    .option("--json", "print the recorded events, one a line")
    .action((run: string | undefined, _, command: Command) => show(run, command));
  runs
    .command("resume")
    .description("carry on the lead and every unfinished subagent, or a batch")
    .argument("[run]", RUN)
    .option("--json", "print one event a line")
    .action((run: string | undefined, _, command: Command) =>
      withSupervisor(command, (supervisor) => resume(supervisor, run, command)),
    );
  registerChanges(runs, RUN);
  registerReport(runs);
  registerWork(runs);
  registerLand(runs, RUN);
  runs
    .command("prune")
    .description("delete old runs; a live one is never deleted")
    .option("--older-than <days>", "only those last written this long ago", numberFrom(0, { whole: false }), 30)
    .option("--keep <count>", "keep this many of the latest, however old", numberFrom(0), 0)
    .option("--json", "print JSON")
    .action(prune);
}
