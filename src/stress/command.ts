import type { Command } from "commander";
import { RetinueError } from "../base/errors.js";
import { oneLine, plural } from "../base/text.js";
import { type CommonOptions, EXIT, interruption, optionsOf, projectOf, settingsOf } from "../frontends/cli/common.js";
import type { Project, RunEvent } from "../index.js";
import { FAULTS, type Fault, type Plan } from "./plan.js";
import { ROLE, runStress, type Setup, UNNAMED } from "./run.js";
import { type OwnAgents, ownAgentsOf } from "./scratch.js";
import { summarise, summaryLines } from "./summary.js";

interface StressOptions extends CommonOptions {
  subagents?: number;
  steps: number;
  latency?: number;
  faults?: number;
  kinds?: string[];
  seed: number;
  ownAgents?: string[] | true;
  live?: boolean;
  json?: boolean;
}

/** A request holds about this much of prompt and tools, and grows by about this much with each file. */
const TOKENS = { fixed: 2000, file: 1200 };

const wrongUsage = (message: string): RetinueError => new RetinueError("invalid_usage", message);

function planOf(options: StressOptions): Plan {
  const { live, steps, seed, kinds = Object.keys(FAULTS), maxThreads = 6, latency = 0 } = options;
  const { subagents = live ? 6 : 200, faults = live ? 0 : 0.1 } = options;
  const unknown = kinds.find((kind) => !Object.hasOwn(FAULTS, kind));
  if (unknown !== undefined)
    throw wrongUsage(`There is no fault named "${oneLine(unknown)}". Choose from: ${Object.keys(FAULTS).join(", ")}.`);
  if (live && (faults > 0 || latency > 0))
    throw wrongUsage("Faults and latency come from the scripted model. Leave them out, or leave out --live.");
  if (!live && options.model)
    throw wrongUsage("A stress run uses a scripted model. To pay for a real one, add --live.");
  if (options.agents === false) throw wrongUsage("A stress run is all delegation. Leave out --no-agents.");
  return { subagents, threads: maxThreads, steps, latencyMs: latency, faults, kinds: kinds as Fault[], seed };
}

/** Says what a real provider will be asked for, and refuses to go on without a budget. */
function liveSetup(project: Project, { subagents, steps }: Plan, options: StressOptions, own?: OwnAgents) {
  const labelOf = (name: string): string => {
    const { model } = project.rights(name);
    if (model) return model;
    throw new RetinueError("no_model", `${name} has no model to use. Pass --model NAME, or see: retinue doctor`);
  };
  // As aliases, since a bare name would otherwise mean a model of the scripted lead's provider.
  const models = Object.fromEntries(
    (own?.definitions ?? [{ name: ROLE, model: undefined }]).map(({ name, model = UNNAMED }) => [model, labelOf(name)]),
  );
  const names = new Set(Object.values(models));
  const requests = subagents * (steps + 1);
  const tokens = requests * (TOKENS.fixed + (TOKENS.file * steps) / 2);
  const bill = `--live sends about ${plural(requests, "request")} and ${tokens} tokens to ${oneLine([...names].join(", "), 300)}, at your cost.`;
  if (!options.maxTokens)
    throw wrongUsage(`${bill} To agree, set the most that it may spend: --max-tokens ${2 * tokens}`);
  console.error(`${bill} No request starts after ${options.maxTokens} tokens.`);
  // Presets that the person has not set up are there in the scratch project too.
  const inUse = Object.entries(project.config.providers).filter(
    ([, { dormant, unconfigured }]) => !dormant && !unconfigured,
  );
  return { models, providers: Object.fromEntries(inUse) };
}

function progressOf({ subagents }: Plan, debug?: boolean): Setup["onEvent"] {
  let [ended, shownAt] = [0, performance.now()];
  return (event: RunEvent) => {
    if (debug) console.error(JSON.stringify(event));
    if (event.type !== "agent_ended") return;
    ended++;
    if (performance.now() - shownAt < 5000) return;
    shownAt = performance.now();
    console.error(`${ended} of ${subagents} have reported.`);
  };
}

export async function stress(command: Command): Promise<void> {
  const options = optionsOf<StressOptions>(command);
  const plan = planOf(options);
  const names = options.ownAgents ?? (options.agent ? [options.agent] : undefined);
  const project = names || options.live ? await projectOf(command) : undefined;
  const own = project && names && ownAgentsOf(project, names);
  const live = project && options.live ? liveSetup(project, plan, options, own) : undefined;
  const signal = interruption();
  const sizes = `${plural(plan.subagents, "subagent")} of ${plural(plan.steps, "step")} on ${plural(plan.threads, "thread")}`;
  console.error(
    `${sizes}${live ? "" : `, ${+(100 * plan.faults).toFixed(2)}% faults, seed ${plan.seed}, scripted model`}.`,
  );

  const onEvent = progressOf(plan, options.debug);
  const summary = summarise(await runStress(plan, { flags: settingsOf(options), own, live, signal, onEvent }));
  console.log(options.json ? JSON.stringify(summary) : summaryLines(summary).join("\n"));
  process.exitCode = summary.ok ? EXIT.done : signal.aborted ? EXIT.interrupted : EXIT.failed;
}
