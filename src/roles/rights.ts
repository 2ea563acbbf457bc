// What applies to an agent: its scope, tools, model and limits. Live runs and `retinue agents info` both ask here.

import { join, relative } from "node:path";
import { type AgentDefinition, mayUse } from "../agents/definition.js";
import { isInside } from "../base/paths.js";
import { SANDBOX_MODES } from "../config/limits.js";
import { resolveModel } from "../config/models.js";
import type { Config, Environment, ModelTarget } from "../config/settings.js";
import { limitLayers } from "../policy/limits.js";
import { policyOf } from "../policy/policy.js";
import type { Layer, Place } from "../policy/rules.js";
import type { Scope } from "../policy/scope.js";
import { READS_WORKTREES } from "../policy/worktrees.js";
import type { SandboxMode } from "../protocol/calls.js";
import type { Delegation } from "../protocol/report.js";
import type { Tool } from "../tools/tool.js";

export type Limits = Pick<Delegation, "readOnly" | "offline" | "reads" | "owns">;

export interface RightsSources {
  place: Place;
  config: Config;
  /** The run's mode. */
  sandbox: SandboxMode;
  /** The lead, then the agent if it is another. */
  definitions: AgentDefinition[];
  /** Its paths are real and absolute, in the person's checkout. */
  limits?: Limits;
  worktree?: string;
  isLead?: boolean;
  commandLayers?: Layer[];
  approvals?: Layer;
}

/** The narrowest mode, and who set it. */
export function sandboxOf({ sandbox, definitions, limits }: RightsSources): { mode: SandboxMode; source: string } {
  return [
    { mode: sandbox, source: "the run's sandbox mode" },
    ...definitions.map(({ sandbox: mode = sandbox, path, name }) => ({ mode, source: path ?? `the agent ${name}` })),
    { mode: limits?.readOnly ? "read-only" : sandbox, source: "the delegation" } as const,
  ].reduce((a, b) => (SANDBOX_MODES.indexOf(b.mode) < SANDBOX_MODES.indexOf(a.mode) ? b : a));
}

/** A project's agent cannot override the user's rules. */
const isOverridden = ({ mergedInto, source }: Layer, agent: AgentDefinition | undefined, { root }: Place): boolean =>
  mergedInto !== undefined && mergedInto === agent?.dialect && (agent.origin === "user" || isInside(root, source));

const readOnlyLayers = new Map<string, Layer[]>();

export function scopeOf(sources: RightsSources): Scope {
  const { config, definitions, limits = {}, worktree, approvals } = sources;
  const moved = (path: string): string => (worktree ? join(worktree, relative(sources.place.root, path)) : path);
  const place = { ...sources.place, root: moved(sources.place.root), cwd: moved(sources.place.cwd) };
  const narrowed = {
    offline: limits.offline ?? false,
    reads: limits.reads?.map(moved),
    owns: limits.owns?.map(moved),
    checkout: worktree && sources.place.root,
  };
  const { mode, source } = sandboxOf(sources);
  // Every instance of a role gets the same layers, which are then compiled once.
  if (mode === "read-only" && !readOnlyLayers.has(source))
    readOnlyLayers.set(source, limitLayers({ source, readOnly: true }));
  const layers = [
    ...config.layers.filter((layer) => !isOverridden(layer, definitions.at(-1), sources.place)),
    ...definitions.flatMap((definition) => definition.layers),
    ...(mode === "read-only" ? (readOnlyLayers.get(source) ?? []) : []),
    ...limitLayers({ source: "the delegation", ...narrowed }),
    ...(sources.commandLayers ?? []),
    ...(approvals ? [approvals] : []),
    ...(sources.isLead && !worktree ? [READS_WORKTREES] : []),
  ];
  return { ...place, ...narrowed, sandbox: mode, policy: policyOf(layers, place) };
}

export interface Offering {
  definition: AgentDefinition;
  config: Config;
  env: Environment;
  scope: Scope;
}

export function isOffered(tool: Tool, offering: Offering): boolean {
  const { policy } = offering.scope;
  const name = tool.offeredWith ?? tool.name;
  return (
    mayUse(offering.definition, name) &&
    policy.offers(tool.key ?? tool.name) &&
    policy.offers(name) &&
    (tool.available?.(offering) ?? true)
  );
}

/** `inherit` gives the lead's model. It is not asked of an agent that has its own and could run without a lead. */
export function modelOf(
  config: Config,
  name: string | undefined,
  inherit: () => ModelTarget,
): ReturnType<typeof resolveModel> {
  let inherited: ModelTarget | undefined;
  try {
    inherited = inherit();
  } catch (error) {
    if (!name) throw error;
  }
  return resolveModel(config, name, inherited);
}

/** An agent's file may set any limit in place of a default, but only lower one that is written, whatever its value. */
function limitOf(own: number | undefined, config: Config, key: "max_turns" | "job_max_runtime_seconds"): number {
  return Math.min(own ?? config.agents[key], config.writtenAgents[key] ?? Number.POSITIVE_INFINITY);
}

export function timeAndTurnsOf(
  config: Config,
  definition: AgentDefinition,
): { maxTurns: number; timeoutSeconds: number } {
  return {
    maxTurns: limitOf(definition.maxTurns, config, "max_turns"),
    timeoutSeconds: limitOf(definition.timeoutSeconds, config, "job_max_runtime_seconds"),
  };
}
