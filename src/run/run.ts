import type { ActorPool } from "../actor/pool.js";
import { ActorRunner, type RunnerAgent, type RunnerTask } from "../actor/runner.js";
import type { Extension } from "../api/extension.js";
import { resultCheckOf } from "../api/result-check.js";
import type {
  AgentView,
  ApplyOptions,
  CommandInfo,
  PromptOptions,
  Run,
  RunOptions,
  TaskOptions,
  Typed,
} from "../api/types.js";
import { onAbort } from "../base/async.js";
import { messageOf, RetinueError } from "../base/errors.js";
import { Requests } from "../broker/requests.js";
import { EFFORTS, type Effort } from "../config/effort.js";
import { SANDBOX_MODES } from "../config/limits.js";
import type { Gateway } from "../gateway/gateway.js";
import type { Recorder } from "../journal/recorder.js";
import type { Ending } from "../protocol/actor.js";
import type { Answer, ApprovalRequest, SandboxMode } from "../protocol/calls.js";
import type { RewindOptions, RewindPoint, UndoOptions, UndoPlan, UndoResult } from "../protocol/changes.js";
import { LEAD, type RunEvent, type ToolResult } from "../protocol/events.js";
import type { Usage } from "../protocol/messages.js";
import type { Delegation, Report, RunResult, TurnResult } from "../protocol/report.js";
import { Roles } from "../roles/roles.js";
import { closeShells } from "../sandbox/shells.js";
import type { Admission } from "../team/admission.js";
import type { Agent } from "../team/agent.js";
import type { CheckParts } from "../team/checks/agent.js";
import { judgeCheck } from "../team/checks/commands.js";
import { Lead } from "../team/lead.js";
import { leadTools } from "../team/lead-tools.js";
import { mailOf } from "../team/mail.js";
import { submitReport } from "../team/submit-report.js";
import type { Tool } from "../tools/tool.js";
import type { Workspace } from "../workspace/workspace.js";
import { viewOf } from "./agent-view.js";
import { Commands } from "./commands.js";
import { RunJobs } from "./jobs.js";
import { clearLeftovers } from "./leftovers.js";
import { Lifetime } from "./lifetime.js";
import { Mentions } from "./mentions.js";
import { PersonCalls } from "./person-calls.js";
import { approval, PLANNING, PLANNING_ENDED } from "./plan-mode.js";
import type { LoadedProject } from "./project.js";
import { RunBatch } from "./run-batch.js";
import { RunChanges } from "./run-changes.js";
import { Steering } from "./steering.js";
import { LeadTurns } from "./turns.js";

const STOPPED: Ending = { outcome: "stopped", text: "", reason: "The person stopped it." };
const NOTHING_LEFT: Ending = { outcome: "completed", text: "" };
const INTERRUPTED: Ending = { outcome: "stopped", text: "", reason: "The run was interrupted.", interrupted: true };

/** What a run borrows from its supervisor. */
export interface RunResources {
  workspace: Workspace;
  pool: ActorPool;
  gateway: Gateway;
  extensions: readonly Extension[];
  admission: { leads: Admission; subagents: Admission };
  /** Called once the run is closed. */
  release(): void;
}

/** Ties a run's parts together, and is what a front end holds of it. */
export class LiveRun implements Run {
  readonly jobs = new RunJobs(() => [this.#lead, ...this.#lead.team.atWork]);
  readonly batch: RunBatch;
  readonly #roles: Roles;
  readonly #requests: Requests;
  readonly #commands: Commands;
  readonly #lead: Lead;
  readonly #turns: LeadTurns;
  readonly #changes: RunChanges;
  readonly #steering: Steering;
  readonly #personCalls: PersonCalls;
  readonly #lifetime: Lifetime;
  /** Counted, so that a delegation that was still being prepared is stopped too. */
  #stops = 0;
  /** Whether its result leaves out the subagents and files of earlier turns. */
  reportsLatestTurn = false;
  #closing: Promise<RunResult> | undefined;

  constructor(
    readonly project: LoadedProject,
    private readonly recorder: Recorder,
    private readonly resources: RunResources,
    options: RunOptions,
  ) {
    const { workspace, pool, gateway, extensions, admission } = resources;
    const { env, userFiles, tools: common = [] } = project.source;
    const ofLead = (): Tool[] => leadTools(this.#lead, checkParts);
    const tools = { run: this, env, userFiles, common, extensions, ofLead, ofSubagent: [submitReport(recorder)] };
    const roles = new Roles(project, tools, recorder, options.agent);
    const requests = new Requests(recorder, options, (rules, save) => this.#allow(rules, save));
    const startActor = (agent: RunnerAgent, task: RunnerTask) =>
      new ActorRunner(agent, task, { pool, gateway, recorder, requests });
    const hooked = { run: this, recorder, requests, userFiles, lead: () => this.#lead };
    const hooksOf = (agent: Agent) => extensions.find((extension) => extension.hooksOf)?.hooksOf?.(agent, hooked);
    this.#roles = roles;
    this.#requests = requests;
    const checkParts: CheckParts = { recorder, roles, requests, approvedCommands: new Set() };
    this.#lead = new Lead(
      { ...checkParts, workspace, env, hooksOf, startActor },
      {
        lead: admission.leads.share(1),
        subagents: admission.subagents.share(project.config.agents.max_threads),
      },
    );
    const interrupt = () => this.#stopAll(INTERRUPTED);
    this.batch = new RunBatch(this.#lead, checkParts, recorder, interrupt, () => !this.#closing);
    const mentions = new Mentions(this.#lead, roles, recorder, common, options.interactive ? requests : undefined);
    const allCommands = async () =>
      (await Promise.all(extensions.map((extension) => extension.commands?.(this) ?? []))).flat();
    this.#commands = new Commands(allCommands, this.#lead, roles, recorder);
    this.#changes = new RunChanges(this.#lead, recorder, () => this.#assertIdle());
    this.#turns = new LeadTurns(this.#lead, roles, recorder, mentions, this.#commands, this.#changes);
    this.#lifetime = new Lifetime(recorder, () => this.#assertOpen());
    this.#steering = new Steering(this.#lead, recorder, this.#turns, mentions, this.#commands, this.#lifetime);
    this.#personCalls = new PersonCalls(this.#lead, checkParts, this.#lifetime);
    const uses = [...recorder.state.subagents.values()].flatMap(({ worktree, fate }) =>
      worktree && !fate ? worktree.path : [],
    );
    this.#lifetime.track(clearLeftovers(project, workspace, { run: this.id, since: Date.now(), uses }));
    recorder.onFailure = () => void this.close().catch(() => {});
    recorder.feed.on((event) => {
      if (event.type === "request_opened" || event.type === "request_closed") this.#agent(event.agent).clockChanged();
    });
  }

  get id(): string {
    return this.recorder.run;
  }

  get sandbox(): SandboxMode {
    return this.#roles.sandbox;
  }

  get model(): string {
    return this.#roles.modelOf(this.#lead.definition, true).label;
  }

  get usage(): Usage {
    return this.recorder.state.usage;
  }

  get busy(): boolean {
    return this.#turns.underWay !== undefined;
  }

  on(listener: (event: RunEvent) => void): () => void {
    return this.recorder.feed.on(listener);
  }

  events(): AsyncIterable<RunEvent> {
    return this.recorder.feed.events();
  }

  async prompt<Result>(text: string, options: PromptOptions<Result> = {}): Promise<Typed<TurnResult, Result>> {
    this.#assertOpen();
    if (this.batch.recorded)
      throw new RetinueError(
        "invalid_usage",
        `Run ${this.id} is a batch, and takes no prompt. See: retinue runs resume`,
      );
    return this.#turns.prompt(text, options) as Promise<Typed<TurnResult, Result>>;
  }

  get planning(): boolean {
    return this.#roles.planning;
  }

  get hasPlan(): boolean {
    return this.planning && !this.recorder.state.turn && this.#turns.latest?.plan === true;
  }

  setPlanning(planning: boolean): void {
    if (planning === this.planning) return;
    this.#setPlanning(planning);
    // Between turns, the next prompt says that it is to be planned, and the lead is told its sandbox mode as always.
    const wasPlanning = !planning && this.#turns.latest?.plan;
    if (this.busy || wasPlanning)
      this.#lead.post(mailOf(this.recorder, "retinue", planning ? PLANNING : PLANNING_ENDED));
  }

  async approvePlan<Result>({
    text,
    edited,
    ...options
  }: PromptOptions<Result> & { text?: string; edited?: string } = {}): Promise<Typed<TurnResult, Result>> {
    if (this.busy) throw new RetinueError("busy", "The lead is still planning. Wait for its plan.");
    if (!this.hasPlan)
      throw new RetinueError("invalid_usage", "There is no plan to approve. Ask for one in plan mode first.");
    this.#setPlanning(false);
    return this.#turns.prompt(text || "Carry out the plan.", options, approval(edited)) as Promise<
      Typed<TurnResult, Result>
    >;
  }

  #setPlanning(plan: boolean): void {
    this.#assertOpen();
    this.#roles.setPlanning(plan);
    this.recorder.record({ type: "settings_changed", plan });
    this.#requests.judgeAgain();
    this.jobs.stopWider();
  }

  async shell(command: string, signal?: AbortSignal): Promise<ToolResult> {
    this.#assertOpen();
    return this.#personCalls.shell(command, signal);
  }

  async commands(): Promise<CommandInfo[]> {
    this.#assertOpen();
    const commands = await this.#commands.all();
    return commands.map(({ name, description, argumentHint, path }) => ({ name, description, argumentHint, path }));
  }

  async continue(): Promise<TurnResult> {
    this.#assertOpen();
    if (!this.batch.recorded) return this.#turns.continue();
    const reason = await this.resources.extensions.find((extension) => extension.continueBatch)?.continueBatch?.(this);
    return this.#turns.resultOf(reason ? { ...INTERRUPTED, reason } : NOTHING_LEFT);
  }

  async delegate<Result>(
    delegation: Delegation,
    { schema, signal, key }: TaskOptions<Result> & { signal?: AbortSignal; key?: string } = {},
  ): Promise<Typed<Report, Result>> {
    const stops = this.#stops;
    const compiling = schema && resultCheckOf(schema);
    const resultCheck = compiling instanceof Promise ? await compiling : compiling;
    this.#assertOpen();
    const { team } = this.#lead;
    const subagent = team.delegate(delegation, {
      key: key && `host:${key}`,
      reportsBy: "host",
      from: "lead",
      resultCheck,
    });
    if (this.#stops > stops) subagent.stop(STOPPED);
    const stopListening = onAbort(signal, () => subagent.stop({ ...STOPPED, reason: "It was cancelled." }));
    const report = await team.reportOf(subagent).finally(stopListening);
    if (this.recorder.failure) throw this.recorder.failure;
    return report as Typed<Report, Result>;
  }

  send(text: string, agent?: string): void {
    this.#assertOpen();
    this.#steering.send(text, agent);
  }

  async stop(agent?: string): Promise<void> {
    const { team } = this.#lead;
    await (agent === undefined || agent === LEAD ? this.#stopAll(STOPPED) : team.stop([team.get(agent)], STOPPED));
  }

  answer(request: number, answer: Answer): void {
    this.#requests.answer(request, answer);
  }

  agents(): AgentView[] {
    return [this.#lead, ...this.#lead.team.all()].map(viewOf);
  }

  transcript(agent: string): RunEvent[] {
    this.#assertOpen();
    return this.recorder.transcript(this.#agent(agent).id);
  }

  async closeAgent(agent: string): Promise<void> {
    const { team } = this.#lead;
    const subagent = team.get(agent);
    // A message that came while it was stopping has started a follow-up.
    while (subagent.working) await team.stop([subagent], STOPPED);
    if (this.#closing) return;
    this.#lead.delivery.mail([subagent]);
    team.forget(subagent);
  }

  async applyChanges(agents: string | string[], options: ApplyOptions = {}): Promise<ToolResult> {
    this.#assertOpen();
    return this.#personCalls.applyChanges([agents].flat(), options);
  }

  worktreeDiff(agent: string): Promise<string> {
    return this.#personCalls.worktreeDiff(agent);
  }

  get check(): string | undefined {
    return this.recorder.state.changed.check || undefined;
  }

  setCheck(command: string | undefined): void {
    this.#assertOpen();
    if (command !== undefined) judgeCheck(command, [this.#lead.definition, this.#lead.scope]);
    this.recorder.record({ type: "settings_changed", check: command ?? "" });
  }

  setSandbox(mode: SandboxMode): void {
    this.#assertOpen();
    if (!SANDBOX_MODES.includes(mode))
      throw new RetinueError("invalid_usage", `The mode must be one of: ${SANDBOX_MODES.join(", ")}.`);
    this.#roles.setSandbox(mode);
    this.recorder.record({ type: "settings_changed", sandbox: mode });
    this.#requests.judgeAgain();
    this.jobs.stopWider();
  }

  setModel(model: string): void {
    this.#assertOpen();
    this.#roles.setModel(model);
    this.recorder.record({ type: "settings_changed", model });
  }

  get effort(): Effort | undefined {
    return this.#roles.effort;
  }

  setEffort(effort: Effort): void {
    this.#assertOpen();
    if (!EFFORTS.includes(effort))
      throw new RetinueError("invalid_usage", `The effort must be one of: ${EFFORTS.join(", ")}.`);
    this.#roles.effort = effort;
    this.recorder.record({ type: "settings_changed", effort });
  }

  reloadAgents(): Promise<void> {
    return this.#roles.reload();
  }

  async compact(): Promise<void> {
    this.#assertOpen();
    await this.#turns.compact();
  }

  diff({ agent }: { agent?: string } = {}): Promise<string> {
    return this.#changes.diff(agent);
  }

  planUndo(options: UndoOptions = {}): Promise<UndoPlan> {
    return this.#changes.planUndo(options);
  }

  undo(options: UndoOptions = {}): Promise<UndoResult> {
    return this.#changes.undo(options);
  }

  planRedo(options: UndoOptions = {}): Promise<UndoPlan> {
    return this.#changes.planRedo(options);
  }

  redo(options: UndoOptions = {}): Promise<UndoResult> {
    return this.#changes.redo(options);
  }

  prompts(): RewindPoint[] {
    this.#assertOpen();
    return this.#changes.prompts();
  }

  planRewind(turn: number): Promise<UndoPlan> {
    return this.#changes.planRewind(turn);
  }

  rewind(turn: number, options: RewindOptions = {}): Promise<UndoResult> {
    return this.#changes.rewind(turn, options);
  }

  close(failure?: string): Promise<RunResult> {
    // Put off for a tick, so that the run counts as closed for all that stopping it sets off.
    this.#closing ??= Promise.resolve().then(() => this.#close(failure));
    return this.#closing;
  }

  async #close(failure?: string): Promise<RunResult> {
    const { recorder, resources } = this;
    const { state } = recorder;
    this.#lifetime.end();
    await this.#stopAll(INTERRUPTED);
    await this.#lifetime.settled();
    await this.#lead.endJobs();
    await Promise.allSettled(resources.extensions.map(async (extension) => extension.closed?.(this)));
    await closeShells({ run: this.id });
    const listed = [...state.filesChanged, ...(state.turn?.filesChanged ?? [])];
    const { filesChanged, changedBack, collisions } = await this.#changes.settle(listed, "run");
    const last = this.#turns.latest ?? this.#turns.resultOf(state.isUnfinished ? INTERRUPTED : NOTHING_LEFT);
    const reason = recorder.failure ? messageOf(recorder.failure) : failure;
    const whole = !this.reportsLatestTurn && {
      reports: state.reports(),
      standings: state.standings(),
      unlanded: state.unlanded(),
      filesChanged,
      undone: state.undone,
    };
    const result = {
      ...last,
      ...(reason !== undefined && { outcome: "crashed" as const, reason }),
      run: this.id,
      ...whole,
      changedBack,
      collisions,
      usage: state.usage,
    };
    recorder.record({ type: "run_ended", ...result });
    this.#changes.close();
    recorder.close();
    resources.release();
    if (recorder.failure) throw recorder.failure;
    return result;
  }

  async #stopAll(cause: Ending): Promise<void> {
    const { team } = this.#lead;
    this.#stops++;
    this.#personCalls.stopLandings();
    this.#lead.stop(cause);
    await Promise.all([team.stop(team.atWork, cause), this.#turns.underWay]);
  }

  #agent(id: string): Agent {
    return id === LEAD ? this.#lead : this.#lead.team.get(id);
  }

  #allow(rules: ApprovalRequest["rules"], save: boolean): void {
    this.#roles.allow(rules);
    if (save)
      this.#lifetime.track(import("../config/save.js").then(({ saveRules }) => saveRules(this.project.place, rules)));
  }

  #assertIdle(): void {
    this.#assertOpen();
    if (this.busy || this.#lead.team.atWork.size > 0)
      throw new RetinueError("busy", "Agents are at work. Stop them, or wait, and then undo.");
  }

  #assertOpen(): void {
    if (!this.#closing) return;
    throw this.recorder.failure ?? new RetinueError("closed", "The run has ended. Open another, or resume it.");
  }
}
