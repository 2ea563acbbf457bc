import { type AgentDefinition, mayUse } from "../agents/definition.js";
import type { Extension, RoleContext } from "../api/extension.js";
import type { Project } from "../api/types.js";
import { RetinueError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import type { Effort } from "../config/effort.js";
import { isPriced, knownModels, requireKey, resolveModel } from "../config/models.js";
import type { Environment, ModelTarget } from "../config/settings.js";
import type { Instructions } from "../instructions/instructions.js";
import type { Recorder } from "../journal/recorder.js";
import type { Layer } from "../policy/rules.js";
import type { Scope } from "../policy/scope.js";
import { DELEGATE } from "../protocol/actor.js";
import type { RuleRef, SandboxMode } from "../protocol/calls.js";
import { LEAD } from "../protocol/events.js";
import type { Delegation } from "../protocol/report.js";
import type { Tool } from "../tools/tool.js";
import { factsOf, limitsFact, modeFact, uncommittedFact } from "./facts.js";
import { DEFAULT_LEAD, delegating, REPORTING, surroundings } from "./prompts.js";
import { type Limits, modelOf, type RightsSources, scopeOf, timeAndTurnsOf } from "./rights.js";
import { Toolset } from "./toolset.js";

/** What is the same for every instance of a role, so that providers can cache it. */
export interface Role {
  tools: Toolset;
  /** The role's own prompt, and what Retinue adds to it. It is recorded when it is first asked for. */
  system(): RolePrompt;
}

type RolePrompt = { prompt: string; context: string };

/** The project, as far as roles come from it. */
export interface RoleProject extends Pick<Project, "place" | "config" | "agents"> {
  readonly stateDir: string;
  readonly delegationIsOn: boolean;
  /** The model that a flag or an option names. */
  readonly chosenModel: string | undefined;
  startable(name: string, part: "lead" | "subagent"): AgentDefinition;
  readonly instructions: Instructions;
  reload(): Promise<void>;
}

/** Where a role's tools come from. */
export interface RoleTools extends Pick<RoleContext, "run" | "userFiles"> {
  env: Environment;
  /** The built-in tools, the host's, and those that extensions give every role. */
  common: readonly Tool[];
  extensions: readonly Extension[];
  ofLead(): Tool[];
  ofSubagent: Tool[];
}

/** A lead's limits hold for its subagents, other than those that only follow from its tool list. */
const passedDown = (lead: AgentDefinition): AgentDefinition =>
  lead.sandboxFromTools ? { ...lead, sandbox: undefined } : lead;

/** Who may do what in one run, under its current mode, model and approvals. */
export class Roles {
  readonly lead: AgentDefinition;
  /** Goes up whenever scopes and tools must be worked out again. */
  version = 0;
  /** The limits of the command that began the turn. They bind calls, and leave prompts and tool lists as they are. */
  commandLayers: Layer[] | undefined;
  /** The lead's model for that turn, if the command names one. */
  commandModel: string | undefined;
  /** The one that the person chose. */
  effort: Effort | undefined;
  #sandbox: SandboxMode;
  #planning: boolean;
  #chosenModel: string | undefined;
  #approvals: Layer | undefined;
  #recorded: Map<string, RolePrompt>;
  #surroundings: string | undefined;
  readonly #roles = new Map<string, Promise<Role>>();
  readonly #scopes = new Map<string, Scope>();

  constructor(
    readonly project: RoleProject,
    private readonly tools: RoleTools,
    private readonly recorder: Recorder,
    lead: string | undefined,
  ) {
    this.lead = lead === undefined ? DEFAULT_LEAD : project.startable(lead, "lead");
    this.#sandbox = project.config.sandbox;
    this.#planning = recorder.state.changed.plan ?? false;
    this.#chosenModel = project.chosenModel;
    this.effort = project.config.effort;
    this.#recorded = new Map(recorder.state.prompts);
  }

  get sandbox(): SandboxMode {
    return this.#planning ? "read-only" : this.#sandbox;
  }

  get planning(): boolean {
    return this.#planning;
  }

  setPlanning(planning: boolean): void {
    this.#planning = planning;
    this.#changed();
  }

  setSandbox(mode: SandboxMode): void {
    this.#sandbox = mode;
    this.#changed();
  }

  setCommandLayers(layers: Layer[] | undefined): void {
    if (layers === this.commandLayers) return;
    this.commandLayers = layers;
    this.#changed();
  }

  setModel(name: string): void {
    requireKey(resolveModel(this.project.config, name).target, this.tools.env);
    this.#chosenModel = name;
    this.commandModel = undefined;
  }

  allow(rules: Omit<RuleRef, "source">[]): void {
    const allowed = rules.map((rule) => ({ ...rule, action: "allow" as const }));
    this.#approvals = {
      source: "your answers in this run",
      approves: true,
      rules: [...(this.#approvals?.rules ?? []), ...allowed],
    };
    this.#changed();
  }

  async reload(): Promise<void> {
    await this.project.reload();
    this.#recorded.clear();
    this.#surroundings = undefined;
    this.#roles.clear();
    this.#changed();
  }

  /** The agents that the lead can delegate to. */
  delegable(): AgentDefinition[] {
    const { policy } = this.scopeOf(this.lead);
    return this.project.agents.filter(
      (agent) => agent.mode !== "primary" && policy.decide("task", agent.name).action !== "deny",
    );
  }

  scopeOf(definition: AgentDefinition, limits: Limits = {}, worktree?: string, commandLayers?: Layer[]): Scope {
    const { place, config } = this.project;
    const definitions = definition === this.lead ? [definition] : [passedDown(this.lead), definition];
    const sources: RightsSources = {
      place,
      config,
      sandbox: this.sandbox,
      definitions,
      limits,
      worktree,
      isLead: definition === this.lead,
      commandLayers,
      approvals: this.#approvals,
    };
    if (worktree || commandLayers || limits.reads || limits.owns || !this.#isCurrent(definition))
      return scopeOf(sources);
    const key = `${definition === this.lead} ${limits.readOnly} ${limits.offline} ${definition.name}`;
    const scope = this.#scopes.get(key) ?? scopeOf(sources);
    this.#scopes.set(key, scope);
    return scope;
  }

  /** Throws if no model or no key is set. A model that the person chose beats the one in the lead's file. */
  modelOf(
    definition: AgentDefinition,
    isLead: boolean,
    { model, fork }: Pick<Delegation, "model" | "fork"> = {},
  ): ModelTarget {
    const { config } = this.project;
    const name = model ?? definition.model ?? (fork ? undefined : config.agents.default_subagent_model);
    const { target, notice } = isLead ? this.#leadModel() : modelOf(config, name, () => this.#leadModel().target);
    if (notice) this.recorder.notice({ message: `${definition.name}: ${notice}`, path: definition.path });
    if (isLead && !(this.#chosenModel ?? config.model ?? definition.model))
      this.recorder.notice({ message: `No model is set, so ${target.label} is used. --model chooses another.` });
    return this.#usable(target);
  }

  /** Checked before it is needed, since an outage is the wrong time to learn that its key is missing. */
  get fallbackModel(): ModelTarget | undefined {
    const { config } = this.project;
    return config.fallback_model ? this.#usable(resolveModel(config, config.fallback_model).target) : undefined;
  }

  #usable(target: ModelTarget): ModelTarget {
    requireKey(target, this.tools.env);
    if (this.project.config.max_cost !== undefined && !isPriced(target)) {
      throw new RetinueError(
        "invalid_config",
        `max_cost is set, but ${target.label} has no price, so the limit could not hold. Give it one under [providers.${target.providerName}.models].`,
      );
    }
    return target;
  }

  /** A delegation chooses among the models that the person has set up, and so knows the cost of. */
  requireConfigured(name: string): void {
    const { config } = this.project;
    const inUse = [this.#chosenModel, this.lead.model, config.agents.default_subagent_model];
    const models = [...new Set([...inUse.flatMap((model) => model ?? []), ...knownModels(config)])];
    if ([...models, "inherit"].some((model) => model.toLowerCase() === name.toLowerCase())) return;
    const remedy = `Leave out model, or choose from: ${oneLine(models.join(", "), 400)}.`;
    throw new RetinueError("no_model", `"${oneLine(name)}" is not a configured model. ${remedy}`);
  }

  roleOf(definition: AgentDefinition, isLead: boolean, { readOnly, offline }: Limits = {}): Promise<Role> {
    const scope = this.scopeOf(definition, { readOnly, offline });
    const name = isLead ? LEAD : `@${definition.name}${readOnly ? " (read-only)" : ""}`;
    if (!this.#isCurrent(definition)) return this.#buildRole(name, definition, scope);
    const key = `${scope.sandbox} ${scope.offline} ${name}`;
    const role = this.#roles.get(key) ?? this.#buildRole(name, definition, scope);
    this.#roles.set(key, role);
    return role;
  }

  /** After a reload, a subagent that began earlier keeps the definition that it began with. */
  #isCurrent(definition: AgentDefinition): boolean {
    return definition === this.lead || this.project.agents.includes(definition);
  }

  #changed(): void {
    this.version++;
    this.#scopes.clear();
  }

  #leadModel(): ReturnType<typeof resolveModel> {
    if (!this.commandModel) return this.#usualLeadModel();
    return modelOf(this.project.config, this.commandModel, () => this.#usualLeadModel().target);
  }

  #usualLeadModel(): ReturnType<typeof resolveModel> {
    const { config } = this.project;
    if (this.#chosenModel) return resolveModel(config, this.#chosenModel);
    return modelOf(config, this.lead.model, () => resolveModel(config, config.model).target);
  }

  async #buildRole(name: string, definition: AgentDefinition, scope: Scope): Promise<Role> {
    const { project, recorder } = this;
    const { run, env, userFiles, common, extensions, ofLead: leadTools, ofSubagent } = this.tools;
    const isLead = name === LEAD;
    const agents = isLead && project.delegationIsOn && mayUse(definition, DELEGATE) ? this.delegable() : [];
    const delegates = agents.length > 0 && scope.policy.offers(DELEGATE);
    const notice = recorder.notice.bind(recorder);
    const toolsChanged = (): void => {
      this.#roles.clear();
      this.#changed();
    };
    const context = { run, definition, isLead, delegates, scope, env, userFiles, notice, toolsChanged };
    const extras = await Promise.all(extensions.map((extension) => extension.extendRole?.(context)));

    const offering = { definition, config: project.config, env, scope };
    const known = [...common, ...extras.flatMap((extra) => extra?.tools ?? [])];
    const ofLead = delegates ? leadTools().filter((tool) => tool.available?.(offering) ?? true) : [];
    const tools = new Toolset({ isLead, own: isLead ? ofLead : ofSubagent, known, leadTools }, offering);

    const parts = [
      isLead ? delegates && delegating(agents, knownModels(project.config)) : REPORTING,
      ...extras.map((extra) => extra?.prompt),
    ];
    let system: RolePrompt | undefined;
    return {
      tools,
      system: () => {
        system ??= this.#recorded.get(name) ?? this.#recordPrompt(name, definition, scope, parts);
        return system;
      },
    };
  }

  #recordPrompt(
    role: string,
    definition: AgentDefinition,
    scope: Scope,
    parts: (string | false | undefined)[],
  ): RolePrompt {
    const { prompt } = definition;
    const ofPart = role === LEAD ? uncommittedFact(scope) : limitsFact(timeAndTurnsOf(this.project.config, definition));
    // Last, so that what comes before is the same in the next run.
    const facts = [modeFact(scope.sandbox), ...Object.values(factsOf(scope.root)), ofPart].filter(Boolean).join(" ");
    const { stateDir, instructions } = this.project;
    const leadScope = this.scopeOf(this.lead);
    this.#surroundings ??= surroundings(leadScope, stateDir, instructions.sections(leadScope));
    const context = [...parts, this.#surroundings, facts].filter(Boolean).join("\n\n");
    this.recorder.record({ type: "role_recorded", role, prompt, context });
    if (this.#isCurrent(definition)) this.#recorded.set(role, { prompt, context });
    return { prompt, context };
  }
}
