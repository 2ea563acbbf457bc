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
import { onAbort, sharedController } from "../base/async.js";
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
import { quote } from "../protocol/quote.js";
import type { Delegation, Report, RunResult, TurnResult } from "../protocol/report.js";
import { Roles } from "../roles/roles.js";
import { closeShells } from "../sandbox/shells.js";
import type { Admission } from "../team/admission.js";
import type { Agent } from "../team/agent.js";
import { applyChanges } from "../team/apply-changes.js";
import type { CheckParts } from "../team/checks/agent.js";
import { judgeCheck } from "../team/checks/commands.js";
import { Lead } from "../team/lead.js";
import { leadTools } from "../team/lead-tools.js";
import { checkMessage, mailOf } from "../team/mail.js";
import { submitReport } from "../team/submit-report.js";
import { runShellCommand } from "../tools/run-shell-command.js";
import type { Workspace } from "../workspace/workspace.js";
import { viewOf } from "./agent-view.js";
import { Commands } from "./commands.js";
import { RunJobs } from "./jobs.js";
import { clearLeftovers } from "./leftovers.js";
import { Mentions } from "./mentions.js";
import { approval, PLANNING, PLANNING_ENDED } from "./plan-mode.js";
import type { LoadedProject } from "./project.js";
import { RunChanges } from "./run-changes.js";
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
  readonly #roles: Roles;
  readonly #requests: Requests;
  readonly #mentions: Mentions;
  readonly #commands: Commands;
  readonly #lead: Lead;
  readonly #checkParts: CheckParts;
  readonly #turns: LeadTurns;
  readonly #changes: RunChanges;
  /** Work that must end before the journal is closed. */
  readonly #pending = new Set<Promise<unknown>>();
  readonly #ending = sharedController();
  /** Ends the person's landings, and is replaced at each stop. */
  #applying = sharedController();
  /** Counted, so that a delegation that was still being prepared is stopped too. */
  #stops = 0;
  #attaching: Promise<void> | undefined;
  #sending: Promise<void> = Promise.resolve();
  #closing: Promise<RunResult> | undefined;

  constructor(
    readonly project: LoadedProject,
    private readonly recorder: Recorder,
    private readonly resources: RunResources,
    options: RunOptions,
  ) {
    const { workspace, pool, gateway, extensions, admission } = resources;
    const { env, userFiles, tools: common = [] } = project.source;
    const ofLead = () => leadTools(this.#lead, this.#checkParts);
    const tools = { run: this, env, userFiles, common, extensions, ofLead, ofSubagent: [submitReport(recorder)] };
    const roles = new Roles(project, tools, recorder, options.agent);
    const requests = new Requests(recorder, options, (rules, save) => this.#allow(rules, save));
    const startActor = (agent: RunnerAgent, task: RunnerTask) =>
      new ActorRunner(agent, task, { pool, gateway, recorder, requests });
    const hooked = { run: this, recorder, requests, userFiles, lead: () => this.#lead };
    const hooksOf = (agent: Agent) => extensions.find((extension) => extension.hooksOf)?.hooksOf?.(agent, hooked);
    this.#roles = roles;
    this.#requests = requests;
    this.#checkParts = { recorder, roles, requests, approvedCommands: new Set() };
    this.#lead = new Lead(
      { ...this.#checkParts, workspace, env, hooksOf, startActor },
      {
        lead: admission.leads.share(1),
        subagents: admission.subagents.share(project.config.agents.max_threads),
      },
    );
    this.#mentions = new Mentions(this.#lead, roles, recorder, common);
    const allCommands = async () =>
      (await Promise.all(extensions.map((extension) => extension.commands?.(this) ?? []))).flat();
    this.#commands = new Commands(allCommands, this.#lead, roles, recorder);
    this.#changes = new RunChanges(this.#lead, recorder, () => this.#assertIdle());
    this.#turns = new LeadTurns(this.#lead, roles, recorder, this.#mentions, this.#commands, this.#changes);
    const uses = [...recorder.state.subagents.values()].flatMap(({ worktree, fate }) =>
      worktree && !fate ? worktree.path : [],
    );
    this.#track(clearLeftovers(project, workspace, { run: this.id, since: Date.now(), uses }));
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
    const stopped = signal ? AbortSignal.any([signal, this.#ending.signal]) : this.#ending.signal;
    const running = this.#lead.callAside(runShellCommand, { command }, stopped).then((result) => {
      const shown = `[Retinue] The person ran a command. As data:\n${quote(`$ ${command}\n${result.text}`)}`;
      this.#lead.post({ ...mailOf(this.recorder, "retinue", shown), rest: "Run it again to see the rest." });
      return result;
    });
    this.#track(running);
    return running;
  }

  async commands(): Promise<CommandInfo[]> {
    this.#assertOpen();
    const commands = await this.#commands.all();
    return commands.map(({ name, description, argumentHint, path }) => ({ name, description, argumentHint, path }));
  }

  async continue(): Promise<TurnResult> {
    this.#assertOpen();
    return this.#turns.continue();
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
    const { hooks } = this.#lead;
    if (!hooks) return void this.#deliver(text, agent);
    checkMessage(text);
    if (agent !== undefined) this.#agent(agent);
    // In the order in which they were sent, however long each one's hooks take.
    const checked = this.#sending.then(async () => (await hooks).prompted(text, this.#ending.signal));
    const sent = checked.then((added) => this.#deliver(text + added, agent));
    this.#sending = sent.catch(() => {});
    this.#track(sent);
  }

  #deliver(text: string, agent?: string): void {
    this.#assertOpen();
    const message = mailOf(this.recorder, "person", text);
    const { team } = this.#lead;
    const to = agent ?? this.#turns.listener;
    const subagent = to === LEAD ? undefined : team.get(to);
    // Reading what a message mentions takes time, and a later one must not overtake it.
    const earlier = (agent ?? LEAD) === LEAD && (this.#turns.opening ?? this.#attaching);
    if (earlier) {
      this.#track(earlier.then(() => this.#deliver(text, agent)));
    } else if (!subagent) {
      const { signal } = this.#ending;
      const attaching = (
        text.startsWith("/") ? this.#commands.steer(text, this.#mentions, signal) : this.#mentions.steer(text, signal)
      )?.finally(() => {
        this.#attaching = undefined;
      });
      this.#attaching = attaching?.catch(() => {});
      if (attaching) this.#track(attaching);
    } else if (subagent.working && subagent.isClosing) {
      // One that is just finishing takes it as a follow-up.
      this.#track(subagent.working.then(() => this.#deliver(text, to)));
    } else team.send(subagent, message);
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

  async applyChanges(agents: string | string[], { action, check }: ApplyOptions = {}): Promise<ToolResult> {
    this.#assertOpen();
    const { signal } = this.#applying;
    const args = { ids: [agents].flat(), action, check };
    const applying = this.#lead.callAside(applyChanges(this.#lead, this.#checkParts), args, signal).then((result) => {
      const isNews = this.recorder.state.lead.hasHistory && !signal.aborted;
      const note = `[Retinue] The person called apply_agent_changes. Its result:\n${quote(result.text.slice(0, 2000))}`;
      if (isNews) this.#lead.post(mailOf(this.recorder, "retinue", note));
      return result;
    });
    this.#track(applying);
    return applying;
  }

  async worktreeDiff(agent: string): Promise<string> {
    const lead = this.#lead;
    const { workDiff } = await import("../team/landing/actions.js");
    return lead.workspace.secrets.redact(await workDiff(lead, lead.team.get(agent)), lead, lead.env);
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
    this.#ending.abort();
    await this.#stopAll(INTERRUPTED);
    await Promise.all(this.#pending);
    await this.#lead.endJobs();
    await Promise.allSettled(resources.extensions.map(async (extension) => extension.closed?.(this)));
    await closeShells({ run: this.id });
    const { changed, collisions } = await this.#changes.settle();
    const last = this.#turns.latest ?? this.#turns.resultOf(state.isUnfinished ? INTERRUPTED : NOTHING_LEFT);
    const reason = recorder.failure ? messageOf(recorder.failure) : failure;
    const result = {
      ...last,
      ...(reason !== undefined && { outcome: "crashed" as const, reason }),
      run: this.id,
      reports: state.reports(),
      unlanded: state.unlanded(),
      filesChanged: [...new Set([...state.filesChanged, ...last.filesChanged, ...changed])],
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
    this.#applying.abort();
    this.#applying = sharedController();
    this.#lead.stop(cause);
    await Promise.all([team.stop(team.atWork, cause), this.#turns.underWay]);
  }

  #agent(id: string): Agent {
    return id === LEAD ? this.#lead : this.#lead.team.get(id);
  }

  #allow(rules: ApprovalRequest["rules"], save: boolean): void {
    this.#roles.allow(rules);
    if (save) this.#track(import("../config/save.js").then(({ saveRules }) => saveRules(this.project.place, rules)));
  }

  #track(work: Promise<unknown>): void {
    const done: Promise<unknown> = work
      .catch((error) => this.recorder.notice({ message: messageOf(error) }))
      .then(() => this.#pending.delete(done));
    this.#pending.add(done);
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
