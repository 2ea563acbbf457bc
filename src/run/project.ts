import { existsSync } from "node:fs";
import { join } from "node:path";
import { type AgentNotice, loadAgents, warningsAtStart } from "../agents/catalog.js";
import { type AgentDefinition, mayUse } from "../agents/definition.js";
import { findAgent } from "../agents/find.js";
import type { Extension } from "../api/extension.js";
import type { AgentRights, Project, Run } from "../api/types.js";
import { messageOf, RetinueError } from "../base/errors.js";
import { closest } from "../base/text.js";
import { judge, strictest, withToolName } from "../broker/judge.js";
import { replaceFile } from "../config/files.js";
import { Locations } from "../config/imports/locations.js";
import type { Kind } from "../config/imports/table.js";
import { type LoadedConfig, loadConfig } from "../config/load.js";
import { resolveModel } from "../config/models.js";
import { stateDirOf } from "../config/place.js";
import type { Config, Environment, Settings } from "../config/settings.js";
import type { ProjectTrust } from "../config/trust.js";
import { pathAccess } from "../files/locate.js";
import { Instructions } from "../instructions/instructions.js";
import { RunStore } from "../journal/store.js";
import { keyOf, PERMISSION_KEYS, type Place } from "../policy/rules.js";
import { DELEGATE } from "../protocol/actor.js";
import type { Verdict } from "../protocol/calls.js";
import type { Notice } from "../protocol/events.js";
import type { RecordedRuns } from "../protocol/runs.js";
import type { SetupStatus } from "../protocol/status.js";
import { isOffered, modelOf, type RightsSources, sandboxOf, scopeOf, timeAndTurnsOf } from "../roles/rights.js";
import type { RoleProject } from "../roles/roles.js";
import type { Tool } from "../tools/tool.js";
import { Workspace } from "../workspace/workspace.js";
import { clearLeftovers } from "./leftovers.js";
import { readAllChanges, readChanges } from "./recorded-changes.js";

export interface ProjectSource {
  place: Place;
  env: Environment;
  userFiles: boolean;
  settings?: Settings;
  listFaults?: boolean;
  defined?: AgentDefinition[];
  tools?: readonly Tool[];
  extensions?: readonly Extension[];
}

const IMPORTED_KINDS: Kind[] = [
  "settings",
  "ignores",
  "instructions",
  "rules",
  "agents",
  "skills",
  "commands",
  "unsupported",
];
const MOST_WARNINGS = 5;

const fewOf = (notices: readonly Notice[]): readonly Notice[] =>
  notices.length <= MOST_WARNINGS + 1
    ? notices
    : [
        ...notices.slice(0, MOST_WARNINGS),
        { message: `\`retinue status\` has ${notices.length - MOST_WARNINGS} more warnings about instructions.` },
      ];

export async function loadProject(source: ProjectSource): Promise<LoadedProject> {
  const project = new LoadedProject(source, await loadConfig(source));
  await project.loadFiles();
  return project;
}

export class LoadedProject implements Project, RoleProject {
  readonly place: Place;
  readonly config: Config;
  readonly trust: ProjectTrust;
  readonly stateDir: string;
  readonly runs: RunStore & RecordedRuns;
  locations: Locations;
  instructions!: Instructions;
  agents: readonly AgentDefinition[] = [];
  notices: readonly AgentNotice[] = [];
  /** The few notices that are worth a line at every start. */
  warnings: readonly Notice[] = [];

  constructor(
    readonly source: ProjectSource,
    private readonly loaded: LoadedConfig,
  ) {
    this.config = loaded.config;
    this.trust = loaded.trust;
    this.locations = loaded.locations;
    this.place = source.place;
    this.stateDir = stateDirOf(source.place);
    const runs = new RunStore(this.stateDir);
    const query = (run?: string, agent?: string) => {
      return { runs, run, agent, scope: scopeOf(this.#rightsSources([])), env: source.env };
    };
    this.runs = Object.assign(runs, {
      diff: (run?: string, { agent }: { agent?: string } = {}) =>
        readChanges(query(run, agent), (history, filter) => history.diff(filter, agent)),
      changes: async (run?: string, { agent, all }: { agent?: string; all?: boolean } = {}) =>
        all
          ? readAllChanges(query(run, agent))
          : readChanges(query(run, agent), (history, filter) => history.diffs(filter, agent)),
    });
  }

  /** Reads the agent and instruction files. */
  async loadFiles(): Promise<void> {
    const { config, trust, locations, loaded } = this;
    const { agents, notices } = await loadAgents({
      ...this.source,
      builtin: config.agents.builtin,
      trust,
      layers: config.layers,
      encoding: config.encoding,
      locations,
    });
    this.instructions = await Instructions.load(locations, config, trust);
    this.agents = agents;
    this.notices = [...loaded.notices, ...notices];
    this.warnings = [...loaded.notices, ...fewOf(this.instructions.notices), ...warningsAtStart(notices)];
  }

  reload(): Promise<void> {
    this.locations = new Locations(this.locations.options);
    return this.loadFiles();
  }

  /** `deep` also looks through the tree for nested instructions. */
  async status(run?: Run, deep = true): Promise<SetupStatus> {
    const { entriesOf, withAdded } = await import("./status.js");
    const added = await Promise.all((this.source.extensions ?? []).map((extension) => extension.status?.(this, run)));
    const instructions = await this.instructions.status(deep);
    return {
      entries: withAdded(
        [...this.loaded.status, ...instructions, ...entriesOf(this)],
        added.flatMap((entries) => entries ?? []),
      ),
      notices: [...this.notices.filter(({ minor }) => !minor), ...this.instructions.notices],
    };
  }

  /** One line on what was taken over from other tools, at the first start only. */
  async introduction(): Promise<string | undefined> {
    const marker = join(this.stateDir, "introduced");
    if (!IMPORTED_KINDS.some((kind) => this.locations.has(kind)) || existsSync(marker)) return undefined;
    const { summaryOf } = await import("./status.js");
    const summary = summaryOf(await this.status(undefined, false));
    replaceFile(marker, "");
    return summary;
  }

  async clearLeftovers(): ReturnType<Project["clearLeftovers"]> {
    const workspace = new Workspace(this.place.root, this.stateDir, this.source.env);
    return clearLeftovers(this, workspace).finally(() => workspace.close());
  }

  async announceWrite(path: string, content: Buffer): Promise<void> {
    const { announceContent } = await import("../changes/announcements.js");
    announceContent(this.stateDir, path, content);
  }

  get chosenModel(): string | undefined {
    return this.source.settings?.model;
  }

  get delegationIsOn(): boolean {
    return this.config.agents.enabled && this.config.agents.max_depth > 0;
  }

  /** The agent of this name, if it can be started in this part. */
  startable(name: string, part: "lead" | "subagent"): AgentDefinition {
    const agent = findAgent(this.agents, name);
    if (agent.unusable) throw new RetinueError("invalid_config", `${agent.name} cannot be started: ${agent.unusable}`);
    if (part === "subagent" && agent.mode === "primary") {
      const remedy = `Choose another, or let it lead: --agent ${agent.name}`;
      throw new RetinueError(
        "invalid_usage",
        `${agent.name} is a primary agent, so it cannot be delegated to. ${remedy}`,
      );
    }
    if (part === "lead" && agent.mode === "subagent") {
      const remedy = `Start the prompt with @${agent.name}, or set "mode: all" in its file.`;
      throw new RetinueError("invalid_usage", `${agent.name} is a subagent, so it cannot lead. ${remedy}`);
    }
    return agent;
  }

  rights(name: string): AgentRights {
    const { config, source } = this;
    const definition = findAgent(this.agents, name);
    const sources = this.#rightsSources([definition]);
    const offering = { definition, config, env: source.env, scope: scopeOf(sources) };
    const known = source.tools ?? [];
    const offered = known.filter((tool) => isOffered(tool, offering)).map((tool) => tool.name);
    const withheld = known.filter((tool) => mayUse(definition, tool.name) && !offered.includes(tool.name));
    const ofServers = definition.tools?.filter((tool) => tool.startsWith("mcp__") && mayUse(definition, tool)) ?? [];
    const leads =
      definition.mode === "primary" &&
      this.delegationIsOn &&
      mayUse(definition, DELEGATE) &&
      offering.scope.policy.offers(DELEGATE);
    const sandbox = sandboxOf(sources);
    const { model, why } = this.#modelFor(definition);
    const limits = timeAndTurnsOf(config, definition);
    const whose = (own: number | undefined, limit: number): string => (own === limit ? "its file" : "the config");
    return {
      definition,
      tools: [...offered, ...ofServers, ...(leads ? [DELEGATE] : [])],
      sandbox: sandbox.mode,
      model,
      ...limits,
      reasons: [
        definition.tools ? "Tools: those that its file lists." : "Tools: inherited, since its file lists none.",
        ...withheld.map(
          (tool) =>
            `Without ${tool.name}: ${tool.available?.(offering) === false ? "it is not set up" : "a rule or the sandbox mode denies it"}.`,
        ),
        `Sandbox: set by ${sandbox.source}.`,
        `Model: ${why}`,
        `Turn limit: from ${whose(definition.maxTurns, limits.maxTurns)}. Time limit: from ${whose(definition.timeoutSeconds, limits.timeoutSeconds)}.`,
      ],
    };
  }

  explain(tool: string, subject: string, agent?: string): Verdict {
    const definitions = agent === undefined ? [] : [findAgent(this.agents, agent)];
    const [definition] = definitions;
    const scope = scopeOf(this.#rightsSources(definitions));
    const key = keyOf(tool);
    const names = [...PERMISSION_KEYS, ...(this.source.tools ?? []).map(({ name }) => name)];
    // No rule applies to a misspelt name, so its verdict would be a misleading allow.
    const meant = names.includes(key) || tool.startsWith("mcp__") ? undefined : closest(tool, names);
    if (meant) throw new RetinueError("invalid_usage", `There is no tool or key named ${tool}. Did you mean ${meant}?`);
    // A key stands for each of its tools, and holds if the agent has any of them.
    const tools = (this.source.tools ?? []).filter((known) => known.name === tool || known.key === tool);
    const kept = tools.filter((known) => !definition || mayUse(definition, known.name));
    if (definition && tools.length > 0 && kept.length === 0) {
      const rule = { key: "tools", pattern: tool, source: definition.path ?? `the agent ${definition.name}` };
      return { action: "deny", rule, reason: `${definition.name} does not have this tool.` };
    }
    const accesses = key === "read" || key === "edit" ? pathAccess(key, scope, subject) : [{ key, subject }];
    const name = kept.length === 1 ? (kept[0] as Tool).name : tool;
    const {
      key: _,
      subject: __,
      ...verdict
    } = strictest(withToolName(name, accesses).map((access) => judge(scope.policy, access)));
    return verdict;
  }

  #rightsSources(definitions: AgentDefinition[]): RightsSources {
    return { place: this.place, config: this.config, sandbox: this.config.sandbox, definitions };
  }

  #modelFor(definition: AgentDefinition): { model?: string; why: string } {
    const { config } = this;
    const name = definition.model ?? config.agents.default_subagent_model;
    try {
      const { target, notice } = modelOf(config, name, () => resolveModel(config, config.model).target);
      const why = definition.model ? "named in its file." : name ? "the default for subagents." : "the lead's.";
      return { model: target.label, why: notice ?? why };
    } catch (error) {
      return { why: messageOf(error) };
    }
  }
}
