import * as z from "zod/mini";
import { described } from "../base/schema.js";
import { policyOf } from "../policy/policy.js";
import type { Scope } from "../policy/scope.js";
import type { Access } from "../protocol/calls.js";
import type { Backend } from "../sandbox/backend.js";
import { grantsFor, hasFullAccess, limitOf, mayUseNetwork } from "../sandbox/grants.js";
import type { CommandResult, Shell } from "../sandbox/shell.js";
import { type Caller, defineTool, ToolError } from "./tool.js";

const NAME = "run_shell_command";

/** Linux takes 128 KiB in one argument. */
const LONGEST_COMMAND_BYTES = 120_000;

/** Room in a result for the exit code and the notes, so that the broker has no need to cut it again. */
const NOTES_BYTES = 1500;

const input = z.object({
  command: z.string().check(
    z.refine((command) => command.trim() !== "", "is empty"),
    z.refine((command) => !command.includes("\0"), "holds a NUL character"),
    z.refine(
      (command) => Buffer.byteLength(command) <= LONGEST_COMMAND_BYTES,
      `is over ${LONGEST_COMMAND_BYTES} bytes: put it in a file with write_file, and run that`,
    ),
  ),
  timeout_seconds: z.optional(z.number().check(z.positive())),
  network: z.optional(described(z.boolean(), "Ask for network access")),
  outside_sandbox: z.optional(described(z.boolean(), "Ask a person to run it unconfined, e.g. for credentials")),
});

type Args = z.infer<typeof input>;

const shells = new WeakMap<Caller, Shell>();

async function shellOf(caller: Caller): Promise<Shell> {
  const shell = shells.get(caller);
  if (shell) return shell;
  const { Shell } = await import("../sandbox/shell.js");
  if (!shells.has(caller)) shells.set(caller, new Shell(caller));
  return shellOf(caller);
}

/** The sandbox that a command runs in or, if it needs a person to run without one, why. */
async function placeOf(args: Args, { scope, env }: Caller): Promise<{ backend?: Backend; needsPerson?: string }> {
  if (hasFullAccess(scope)) return {};
  const limit = limitOf(scope);
  const refuse = (what: string) =>
    new ToolError("refused", `This agent ${limit}, so ${what} Do what you can without it, and report the rest.`);
  if (args.network && !mayUseNetwork(scope)) throw refuse("its commands get no network.");
  if (args.outside_sandbox) {
    if (limit) throw refuse("its commands cannot leave the sandbox.");
    return { needsPerson: "It would run outside the sandbox, with all of your rights." };
  }
  const trial = await (await import("../sandbox/trial.js")).findSandbox(env);
  if (trial.backend) return trial;
  const fault = `${trial.cause}. ${trial.remedy}`;
  if (limit) throw refuse(`it cannot run a command without a sandbox, and ${fault}`);
  return { needsPerson: `It would run unsandboxed, because ${fault}` };
}

export const runShellCommand = defineTool<Args>({
  name: NAME,
  description:
    "Run a bash command in a sandbox with no network and no input. Each call is a new shell, and background processes " +
    "end with it: start a server and use it in one command.",
  input,
  key: "bash",
  sideEffects: true,
  waits: true,
  whenCut: "Send the output to a file and search that.",

  async access(args, caller) {
    const { needsPerson } = await placeOf(args, caller);
    const subject = args.command;
    const access: Access[] = [{ key: "bash", subject }];
    if (args.network) access.push({ key: "network", subject });
    if (args.outside_sandbox && needsPerson) access.push({ key: "outside_sandbox", subject, needsPerson });
    else if (needsPerson) access[0] = { key: "bash", subject, needsPerson };
    return access;
  },

  async run(args, { caller, signal, verdicts, observe, stream }) {
    const { command } = args;
    const { command_timeout_seconds, max_result_bytes } = caller.config.tools;
    const timeoutMs = Math.min((args.timeout_seconds ?? command_timeout_seconds) * 1000, caller.remainingMs());
    const outputBytes = Math.max(max_result_bytes - NOTES_BYTES, max_result_bytes / 2);
    const bounds = { timeoutMs, outputBytes, signal, onOutput: stream };
    const grants = grantsFor(caller.scope, {
      network: verdicts.some(({ key, needs }) => key === "network" || needs?.network),
      gitWrite: verdicts.some(({ needs }) => needs?.gitWrite),
      approved: wasAskedAbout(command, caller.scope),
    });
    const [{ backend }, shell] = await Promise.all([placeOf(args, caller), shellOf(caller)]);
    const result = await (backend
      ? shell.run({ backend, script: command, grants, bounds })
      : shell.runUnconfined(command, bounds));
    const { exitCode, parts, changed, changedMeanwhile, notes } = result;
    if (result.neverStarted) {
      const remedy =
        "A file may have changed just then, so try once more; else ask the person to run `retinue doctor`.";
      throw new ToolError("sandbox_failed", `Nothing ran, as the sandbox failed: ${result.output.trim()}. ${remedy}`);
    }
    observe({
      command: { command, exitCode, ...(parts && { parts }), ...(!backend && { unsandboxed: true }) },
      changed,
      changedMeanwhile,
    });
    const refusal = notes.find(({ isRefusal }) => isRefusal);
    if (refusal) observe({ refusal: { tool: NAME, subject: command, reason: refusal.note } });
    const ending = `[${endingOf(result, timeoutMs)}${backend ? "" : "; unsandboxed"}]`;
    const text = [result.output.trimEnd(), ending, ...notes.map(({ note }) => `[${note}]`)].filter(Boolean).join("\n");
    return { text, ...(result.cutShort && { error: result.cutShort }) };
  },
});

/** Whether the rules ask about a command. If it runs, it was approved, now or by an earlier "always". */
function wasAskedAbout(command: string, scope: Scope): boolean {
  const { layers } = scope.policy;
  // Only a rule that asks makes the answer matter, and most runs have none.
  if (!layers.some(({ rules }) => rules.some(({ action }) => action === "ask"))) return false;
  return (
    policyOf(
      layers.filter(({ approves }) => !approves),
      scope,
    ).decide("bash", command).action === "ask"
  );
}

function endingOf({ cutShort, exitCode }: CommandResult, timeoutMs: number): string {
  if (cutShort === "stopped") return "Stopped before it finished";
  if (cutShort)
    return `Timed out after ${Math.round(timeoutMs / 100) / 10} s and killed; timeout_seconds sets the limit`;
  return exitCode === null ? "Killed by a signal" : `Exit code ${exitCode}`;
}
