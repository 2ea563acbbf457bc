// Runs one hook: its command, its request or its function.

import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { HookedAgent } from "../api/extension.js";
import type { HookInput } from "../api/hooks.js";
import { onAbort, timerFor, unlessAborted } from "../base/async.js";
import { messageOf } from "../base/errors.js";
import { readText } from "../config/files.js";
import { look } from "../files/disk.js";
import { grantsFor, hasFullAccess } from "../sandbox/grants.js";
import { scratchOf } from "../sandbox/scratch.js";
import type { CommandResult } from "../sandbox/shell.js";
import { findSandbox } from "../sandbox/trial.js";
import type { Acceptances } from "./acceptance.js";
import type { Hook, HookAction } from "./hook.js";
import type { HookExit } from "./reply.js";
import type { HookShell, HookShells } from "./shells.js";
import { surroundingsOf } from "./surroundings.js";
import { writeTranscript } from "./transcripts.js";

const MOST_KEPT_BYTES = 2 << 20;
const MOST_EXPORT_BYTES = 32 << 10;
const FLOOD_BYTES = 16 << 20;
const FLOODED = `printed more than ${FLOOD_BYTES >> 20} MB, and was ended`;
/** What programs say when they meet the sandbox: on writing elsewhere, and on reaching the network or the desktop. */
const KEPT_IN =
  /Read-only file system|EROFS|Operation not permitted|Network is unreachable|resolve host|name resolution|EAI_AGAIN|ENOTFOUND|Failed to connect|ECONNREFUSED|D-?Bus|open display|\/dev\/tty|\/\.[\w-]+\/.*(No such file|nonexistent)/i;
const USES_DESKTOP =
  /(^|[\s;&|(/])(notify-send|osascript|terminal-notifier|afplay|paplay|aplay|pw-play|canberra-gtk-play|zenity|kdialog|tmux|powershell\.exe|wsl-notify-send)(\s|$)|^say /;

export interface Invocation {
  hook: Hook;
  input: HookInput;
  agent: HookedAgent;
  shells: HookShells;
  acceptances: Acceptances;
  signal: AbortSignal;
  onChanged(changes: Pick<CommandResult, "changed" | "changedMeanwhile">): void;
}

const lateness = ({ timeoutMs }: Hook): string =>
  `did not finish within ${timeoutMs / 1000} s (its timeout), and was ended`;

/** For work in this process. */
async function inTime(
  { hook, signal }: Invocation,
  work: (signal: AbortSignal) => Promise<HookExit>,
): Promise<HookExit> {
  const own = new AbortController();
  const timer = timerFor(hook.timeoutMs, () => own.abort());
  const stopListening = onAbort(signal, () => own.abort());
  try {
    return await unlessAborted(work(own.signal), own.signal);
  } catch (error) {
    if (own.signal.aborted) return { fault: lateness(hook) };
    throw error;
  } finally {
    clearTimeout(timer);
    stopListening();
  }
}

async function post(invocation: Invocation, action: Extract<HookAction, { kind: "http" }>): Promise<HookExit> {
  const { hook, input, agent, acceptances, signal } = invocation;
  const why = "sends what it sees to an address";
  if (!acceptances.isAccepted(hook) && !(await acceptances.ask(hook, action.url, why, agent, signal)))
    return { fault: `${why}, which has not been accepted` };
  const filled = (value: string) =>
    value.replace(/\$\{?(\w+)\}?/g, (_, name) => (action.variables.includes(name) && agent.env[name]) || "");
  const headers = Object.entries({ "content-type": "application/json", ...action.headers }).map(([name, value]) => [
    name,
    filled(value),
  ]);
  const { Fetcher, atMost } = await import("../gateway/fetcher.js");
  const fetcher = new Fetcher(agent.env);
  return inTime(invocation, async (signal) => {
    const request = { method: "POST", headers, body: JSON.stringify(input), signal };
    const response = await fetcher.fetch(action.url, request, atMost(MOST_KEPT_BYTES));
    return response.ok ? { stdout: await response.text() } : { fault: `answered HTTP ${response.status}` };
  }).finally(() => fetcher.close());
}

async function runCommand(
  invocation: Invocation,
  { command, outside }: Extract<HookAction, { kind: "command" }>,
  { shell, runner }: HookShell,
): Promise<HookExit> {
  const { hook, input, agent, acceptances, signal } = invocation;
  const { scope } = runner;
  const { env, cwd, mounts } = surroundingsOf(hook.block, command, scope, input.tool_input?.file_path);
  const trial = hasFullAccess(scope) ? undefined : await findSandbox(runner.env);
  const transcript_path = writeTranscript(agent, scratchOf(runner).folder, !input.tool_name);
  const stdin = {
    ...input,
    transcript_path,
    ...(hook.block.tool === "copilot" && { transcriptPath: transcript_path }),
    ...(hook.event === "SubagentStop" && { agent_transcript_path: transcript_path }),
  };

  const envFile = hook.event === "SessionStart" ? join(scratchOf(runner).folder, `env-${randomUUID()}`) : undefined;
  if (envFile) writeFileSync(envFile, "");

  async function attempt(backend?: NonNullable<typeof trial>["backend"]): Promise<HookExit & { wasKeptIn?: boolean }> {
    const flood = new AbortController();
    const stopListening = onAbort(signal, () => flood.abort());
    let bytes = 0;
    const bounds = {
      input: `${JSON.stringify(stdin)}\n`,
      errorsApart: true,
      env: { ...env, ...(envFile && { CLAUDE_ENV_FILE: envFile }) },
      cwd,
      timeoutMs: hook.timeoutMs,
      outputBytes: MOST_KEPT_BYTES,
      signal: flood.signal,
      onOutput(text: string) {
        bytes += text.length;
        if (bytes > FLOOD_BYTES) flood.abort();
      },
    };
    const transcript = { path: transcript_path, access: "read" as const };
    // A file in the agent's own /tmp is named by its real path.
    const { temp } = agent.scope;
    const inTemp = temp?.holds(String(input.tool_input?.file_path))
      ? [{ path: temp.folder, access: "write" as const }]
      : [];
    const grants = {
      ...grantsFor(scope, { network: false, gitWrite: false }),
      mounts: [...mounts, transcript, ...inTemp, ...(envFile ? [{ path: envFile, access: "write" as const }] : [])],
    };
    const running = backend
      ? shell.run({ backend, script: command, grants, bounds })
      : shell.runUnconfined(command, bounds);
    const result = await running.finally(stopListening);
    invocation.onChanged(result);
    const { exitCode, output: stdout, errors: stderr = "", cutShort, neverStarted } = result;
    if (cutShort) return { fault: cutShort === "timed_out" ? lateness(hook) : FLOODED };
    if (neverStarted) return { fault: `could not start: ${stderr || stdout}` };
    const size = envFile ? (look(envFile)?.size ?? 0) : 0;
    if (size > MOST_EXPORT_BYTES) return { fault: `wrote more than ${MOST_EXPORT_BYTES / 1024} KB to CLAUDE_ENV_FILE` };
    const exports = envFile && size > 0 ? readText(envFile) : undefined;
    return { exitCode, stdout, stderr, exports, wasKeptIn: exitCode !== 2 && KEPT_IN.test(stderr) };
  }

  const mayLeave = (why: string) => acceptances.ask(hook, command, why, agent, signal);
  if (
    !trial ||
    acceptances.isAccepted(hook) ||
    (await unlessAborted(Promise.resolve(acceptances.answerOn(hook)), signal))
  )
    return attempt();
  if (!trial.backend) {
    const why = `has no sandbox to run in, because ${trial.cause}`;
    return (await mayLeave(why)) ? attempt() : { fault: why };
  }
  const why = outside ? "asks to run outside the sandbox" : USES_DESKTOP.test(command) && "needs your desktop";
  if (why && (await mayLeave(why))) return attempt();
  const exit = await attempt(trial.backend);
  return exit.wasKeptIn && (await mayLeave("needs something that the sandbox keeps from it")) ? attempt() : exit;
}

/** Rejects only when the signal aborts. */
export async function invoke(invocation: Invocation): Promise<HookExit> {
  const { hook, input, signal } = invocation;
  const { action } = hook;
  try {
    if (action.kind === "command")
      return await invocation.shells.use(invocation.agent, (shell) => runCommand(invocation, action, shell));
    if (action.kind === "http") return await post(invocation, action);
    if (action.kind === "held") return { fault: action.why };
    return await inTime(invocation, async (signal) => ({
      stdout: JSON.stringify((await action.run(structuredClone(input), { signal })) ?? {}),
    }));
  } catch (error) {
    return { fault: `failed: ${messageOf(error)}` };
  } finally {
    signal.throwIfAborted();
  }
}
