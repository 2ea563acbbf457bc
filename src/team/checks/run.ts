// Commands that Retinue runs itself: checks, and a worktree's set-up. Each goes through a broker, as a model's would.
import { mkdirSync } from "node:fs";
import { onAbort } from "../../base/async.js";
import { Refused } from "../../base/errors.js";
import { clip, oneLine } from "../../base/text.js";
import { Broker } from "../../broker/broker.js";
import type { Requests } from "../../broker/requests.js";
import type { Worktree } from "../../changes/worktree-state.js";
import { withCopy } from "../../changes/worktrees.js";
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
    run: (args, context) =>
      (runShellCommand as Tool).run(args, {
        ...context,
        observe(facts) {
          ended = facts.command ?? ended;
          if (!scope) context.observe(facts);
        },
      }),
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

/** Runs checks in a copy of the checkout that `prepare` has changed. Gives the first that fails. */
export function failureInCopy(
  agent: Checked,
  parts: CheckParts,
  commands: string[],
  signal: AbortSignal,
  prepare: (copy: Worktree, tree: string | undefined) => Promise<void> | void,
): Promise<CheckRun | undefined> {
  const maker = { name: "check", run: agent.owner.run, home: agent.scope.home };
  return withCopy(agent.workspace, maker, async (copy, tree) => {
    await prepare(copy, tree);
    await setUp(agent, parts, copy.path, signal);
    for (const command of commands) {
      const run = await runCheck(agent, parts, command, signal, copy.path);
      if (!run.passed) return run;
    }
  });
}
