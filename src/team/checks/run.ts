// Commands that Retinue runs itself: checks, and a worktree's set-up. Each goes through a broker, as a model's would.
import { mkdirSync } from "node:fs";
import { onAbort } from "../../base/async.js";
import { Refused } from "../../base/errors.js";
import { clip, oneLine } from "../../base/text.js";
import { Broker } from "../../broker/broker.js";
import type { Requests } from "../../broker/requests.js";
import type { Scope } from "../../policy/scope.js";
import { movedInto } from "../../policy/worktrees.js";
import type { CheckResult } from "../../protocol/report.js";
import { runShellCommand } from "../../tools/run-shell-command.js";
import type { Caller, Tool } from "../../tools/tool.js";
import type { Checked, CheckParts } from "./agent.js";
import { whyBarred } from "./commands.js";

export interface CheckRun extends CheckResult {
  output: string;
  /** It was refused, or the sandbox failed. No change to the work can mend that. */
  couldNotRun: boolean;
}

const KEPT_OUTPUT_BYTES = 1500;

/** As the journal keeps it. */
export const findingsOf = ({ command, passed, exitCode, output }: CheckRun, notes: string[]) => ({
  check: { command, passed, exitCode },
  checkNotes: notes.length > 0 ? notes : undefined,
  checkOutput: passed ? undefined : clip(output, KEPT_OUTPUT_BYTES, "Run the check for the rest."),
});

/** The agent with another folder and rights, for a command or two. */
function elsewhere(agent: Caller, scope: Scope): Caller {
  const { id, name, owner, workspace, config, env, hooks } = agent;
  mkdirSync(scope.cwd, { recursive: true });
  const rest = { remainingMs: () => Number.POSITIVE_INFINITY, transcript: () => [], note() {} };
  return { id, name, owner, workspace, config, env, hooks, scope, ...rest };
}

/** With a `scope`, it runs away from the agent's own tree, and what it does there is not counted as the agent's. */
async function runCommand(
  agent: Caller,
  { recorder, requests, approvedCommands }: CheckParts,
  command: string,
  signal: AbortSignal,
  scope?: Scope,
): Promise<CheckRun> {
  const caller = scope ? elsewhere(agent, scope) : agent;
  let ended: { exitCode: number | null } | undefined;
  const tool: Tool = {
    ...(runShellCommand as Tool),
    async run(args, context) {
      const result = await (runShellCommand as Tool).run(args, {
        ...context,
        needsNewSandbox: true,
        observe(facts) {
          ended = facts.command ?? ended;
          if (!scope) context.observe(facts);
        },
      });
      // Without its facts, nothing else would show that it failed.
      return scope && ended?.exitCode && typeof result === "object" ? { error: "failed", ...result } : result;
    },
  };
  const ask: Requests["ask"] = async (request, ...rest) => {
    const mayRepeat = request.kind === "approval" && !request.needsPerson;
    if (mayRepeat && approvedCommands.has(command)) return { answer: { decision: "once" }, by: "rule" };
    const outcome = await requests.ask(request, ...rest);
    if (mayRepeat && outcome.answer && outcome.answer.decision !== "no") approvedCommands.add(command);
    return outcome;
  };
  const broker = new Broker({ caller, toolNamed: () => tool, recorded: new Map() }, recorder, { ask });
  const stopListening = onAbort(signal, () => void broker.revoke());
  const json = JSON.stringify({ command: movedInto(caller.scope, command) });
  const { text, error } = await broker.call(`check:${recorder.state.lastSeq}`, tool.name, json).finally(stopListening);
  signal.throwIfAborted();
  const exitCode = ended?.exitCode ?? null;
  const output = text.replace("timeout_seconds sets", "command_timeout_seconds under [tools] sets");
  return { command, passed: exitCode === 0 && !error, exitCode, output, couldNotRun: !ended };
}

/** In the agent's own tree, or in `folder`, under the agent's rules and tools. */
export async function runCheck(
  agent: Checked,
  parts: CheckParts,
  command: string,
  signal: AbortSignal,
  folder?: string,
): Promise<CheckRun> {
  const output = whyBarred(command, agent.definition, agent.scope);
  if (output) return { command, passed: false, exitCode: null, output, couldNotRun: true };
  return runCommand(agent, parts, command, signal, folder === undefined ? undefined : agent.scopeIn(folder));
}

/** Runs the config's set-up command in a new worktree, with the lead's rights. Whoever wrote it there has approved it. */
export async function setUp(agent: Caller, parts: CheckParts, folder: string, signal: AbortSignal): Promise<void> {
  const command = agent.config.worktree_setup;
  if (!command) return;
  const { roles, approvedCommands } = parts;
  approvedCommands.add(command);
  const scope = { ...roles.scopeOf(roles.lead, {}, folder), cwd: folder };
  const { passed, output } = await runCommand(agent, parts, command, signal, scope);
  if (!passed) {
    const ending = oneLine(clip(output, 400, ""), 450);
    throw new Refused(`The config's worktree_setup (${oneLine(command)}) failed: ${ending}`);
  }
}

/** Who makes a copy of the checkout for this agent's checks. */
export const copyMaker = ({ owner, scope }: Checked) => ({ name: "check", run: owner.run, home: scope.home });

/** Sets up a copy of the checkout, and runs checks there. Gives the first that fails, or else the first. */
export async function checkCopy(
  agent: Checked,
  parts: CheckParts,
  commands: string[],
  signal: AbortSignal,
  folder: string,
): Promise<CheckRun> {
  await setUp(agent, parts, folder, signal);
  const runs: CheckRun[] = [];
  for (const command of commands) {
    const run = await runCheck(agent, parts, command, signal, folder);
    if (!run.passed) return run;
    runs.push(run);
  }
  return runs[0] as CheckRun;
}
