// One stress run, through the public library, in a scratch folder.
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { onAbort } from "../base/async.js";
import { RetinueError } from "../base/errors.js";
import { createSupervisor, type RunEvent, type RunResult, type Settings, type Supervisor } from "../index.js";
import { faultyActor, scriptedServer } from "../testing/index.js";
import { audit, type Latencies } from "./audit.js";
import type { Evidence } from "./invariants.js";
import { Census, isHangingCommand, isRunning } from "./leftovers.js";
import { StressModel } from "./model.js";
import { type Plan, waveOf } from "./plan.js";
import { furnish, type OwnAgents, roleOf } from "./scratch.js";

export interface Setup {
  /** The common flags. */
  flags?: Settings;
  own?: OwnAgents;
  /** The person's providers, and their model for each name that the subagents' files give. */
  live?: Required<Pick<Settings, "models" | "providers">>;
  signal?: AbortSignal;
  onEvent?(event: RunEvent): void;
}

export interface Measured {
  evidence: Evidence;
  latencies: Latencies;
  wallMs: number;
  cpuMs: number;
  peakBytes: number;
  longestStallMs: number;
  cost?: number;
}

/** The agent that does the tasks unless the person's own do. */
export const ROLE = "worker";
/** The alias for the model of an agent that names none. */
export const UNNAMED = "retinue-stress-default";
const SCRIPTED = "retinue-stress/scripted";
const TIMEOUT_SECONDS = 300;
/** With no event for this long past the longest wait that is planned, the run has hung. */
const HUNG_MS = 60_000;

function settingsOf(plan: Plan, url: string, { flags, own, live }: Setup): Settings {
  const latency = plan.latencyMs / 1000;
  const named = own?.definitions.flatMap(({ model }) => model ?? []) ?? [];
  // A stream that is merely slow on a busy machine is sent again, and would have to be slow six times running to fail.
  const scripted = { base_url: url, idle_timeout_seconds: 2 + latency, max_retries: 2 };
  return {
    ...flags,
    model: SCRIPTED,
    sandbox: live ? "read-only" : flags?.sandbox,
    // Whatever model an agent's file names is the scripted one, unless the person asked for real ones.
    models: live?.models ?? Object.fromEntries(named.map((name) => [name, SCRIPTED])),
    providers: {
      ...live?.providers,
      "retinue-stress": { ...scripted, context_window: Math.max(128_000, 500 * waveOf(plan)) },
    },
    agents: {
      max_threads: plan.threads,
      job_max_runtime_seconds: flags?.agents?.job_max_runtime_seconds ?? TIMEOUT_SECONDS + 2 * plan.steps * latency,
      max_turns: plan.steps + 10,
      lead_max_turns: plan.subagents + 10,
      grace_seconds: 0.1,
      heap_mb: 16,
      default_subagent_model: live && UNNAMED,
    },
    permission: { webfetch: "deny", websearch: "deny" },
  };
}

async function watch(supervisor: Supervisor, quietMs: number, { signal, onEvent }: Setup) {
  const controller = new AbortController();
  const watched = { outlived: [] as string[], hasHung: false };
  const stopListening = onAbort(signal, () => controller.abort());
  const watchdog = setTimeout(() => {
    watched.hasHung = true;
    controller.abort();
  }, quietMs);
  const hear = (event: RunEvent): void => {
    watchdog.refresh();
    const command = event.type === "tool_ended" && event.facts?.command?.command;
    if (command && isRunning(command)) watched.outlived.push(command);
    onEvent?.(event);
  };
  const result = await supervisor
    .run("Delegate every stress task.", {
      signal: controller.signal,
      onEvent: hear,
      // Where no sandbox works, a command needs approval. Only the run's own `sleep` gets it.
      onApproval: ({ subject }) => ({ decision: isHangingCommand(subject) ? "once" : "no" }),
    })
    .result.finally(() => {
      clearTimeout(watchdog);
      stopListening();
    });
  return { ...watched, result };
}

function leadOf({ outcome, reason }: RunResult, hasHung: boolean): Evidence["lead"] {
  if (hasHung) return { outcome, reason: "nothing happened for too long, so it was stopped", cutShort: false };
  return { outcome, reason, cutShort: outcome === "stopped" || outcome === "over_budget" };
}

export async function runStress(plan: Plan, setup: Setup = {}): Promise<Measured> {
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "retinue-stress-")));
  const remove = (): void => rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
  // A second Ctrl-C ends the process at once.
  process.once("exit", remove);
  const [cwd, home] = [join(scratch, "workspace"), join(scratch, "home")];
  const model = new StressModel(plan);
  const server = await scriptedServer({ "*": model.reply }, { record: false });
  const config = settingsOf(plan, server.url, setup);
  const env = setup.live ? process.env : { PATH: process.env.PATH, HOME: join(scratch, "user") };
  const actorEntry = setup.live ? undefined : faultyActor();
  const supervisor = createSupervisor({ cwd, home, env, config, actorEntry, maxActors: 2 * plan.threads });
  const census = new Census();
  const stalls = monitorEventLoopDelay();
  try {
    furnish(cwd, setup.own);
    const project = await supervisor.project();
    const roles = (setup.own?.definitions ?? [{ name: ROLE }]).map(({ name }) => roleOf(project, name));
    model.roles = roles;
    // A model whose provider has no key falls back to the lead's.
    if (setup.live && roles.some(({ name }) => project.rights(name).model?.startsWith("retinue-stress/")))
      throw new RetinueError("no_key", "--live needs a key. Set OPENAI_API_KEY, or pass --model PROVIDER/MODEL.");
    const longestWaitMs = setup.live ? 1000 * project.config.agents.job_max_runtime_seconds : plan.latencyMs;

    stalls.enable();
    const [startedAt, cpuBefore] = [performance.now(), process.cpuUsage()];
    const { result, outlived, hasHung } = await watch(supervisor, HUNG_MS + longestWaitMs, setup);
    const wallMs = performance.now() - startedAt;
    const { user, system } = process.cpuUsage(cpuBefore);
    await supervisor.close();
    const peakBytes = process.resourceUsage().maxRSS * 1024;

    const leftovers = await census.end();
    const { journal, latencies } = audit(project.runs.events(result.run));
    return {
      evidence: {
        plan,
        roles,
        isLive: setup.live !== undefined,
        lead: leadOf(result, hasHung),
        server: model.seen,
        journal,
        returned: result.reports.map(({ id }) => id),
        peakThreads: census.peakThreads,
        outlived,
        leftovers,
      },
      latencies,
      wallMs,
      cpuMs: (user + system) / 1000,
      peakBytes,
      longestStallMs: stalls.max / 1e6,
      cost: result.usage.cost,
    };
  } finally {
    stalls.disable();
    await Promise.all([supervisor.close(), server.close()]);
    process.off("exit", remove);
    remove();
  }
}
