import { resultCheckOf } from "../api/result-check.js";
import type { AgentView, Run, RunOptions, TaskOptions, Typed } from "../api/types.js";
import { Bell, onAbort, sharedController } from "../base/async.js";
import { messageOf, RetinueError } from "../base/errors.js";
import { Requests } from "../broker/requests.js";
import { SANDBOX_MODES } from "../config/limits.js";
import type { Recorder } from "../journal/recorder.js";
import type { Ending } from "../protocol/actor.js";
import type { Answer, ApprovalRequest, SandboxMode } from "../protocol/calls.js";
import { LEAD, type RunEvent, type ToolResult } from "../protocol/events.js";
import type { Usage } from "../protocol/messages.js";
import type { Delegation, Report, RunResult, TurnResult } from "../protocol/report.js";
import { Roles } from "../roles/roles.js";
import type { Agent } from "../team/agent.js";
import { applyChanges } from "../team/apply-changes.js";
import { Lead } from "../team/lead.js";
import { leadTools } from "../team/lead-tools.js";
import { mailOf } from "../team/mail.js";
import type { History, Workspace } from "../workspace/workspace.js";
import { viewOf } from "./agent-view.js";
import { steer } from "./mentions.js";
import type { LoadedProject } from "./project.js";
import type { Services } from "./services.js";
import type { Stage } from "./stage.js";
import { Turns } from "./turns.js";

const STOPPED: Ending = { outcome: "stopped", text: "", reason: "The person stopped it." };
const NOTHING_LEFT: Ending = { outcome: "completed", text: "" };
const INTERRUPTED: Ending = { outcome: "stopped", text: "", reason: "The run was interrupted.", interrupted: true };

/** Ties a run's parts together, and is what a front end holds of it. */
export class LiveRun implements Run {
  readonly #stage: Stage;
  readonly #lead: Lead;
  readonly #turns: Turns;
  readonly #history: History | undefined;
  /** Work that must end before the journal is closed. */
  readonly #chores = new Set<Promise<unknown>>();
  readonly #ending = sharedController();
  /** Counted, so that a delegation that was still being prepared is stopped too. */
  #stops = 0;
  #closing: Promise<RunResult> | undefined;

  constructor(
    readonly project: LoadedProject,
    services: Services,
    workspace: Workspace,
    recorder: Recorder,
    options: RunOptions,
    private readonly onClosed: () => void,
  ) {
    const roles = new Roles(this, project, services, recorder, () => leadTools(this.#lead, this.#stage), options.agent);
    const requests = new Requests(recorder, options, (rules, save) => this.#allow(rules, save));
    this.#stage = { services, project, workspace, recorder, roles, requests, bell: new Bell() };
    this.#lead = new Lead(this.#stage);
    this.#history = options.undo ? workspace.history(this.id) : undefined;
    this.#turns = new Turns(this.#lead, this.#stage, () => this.#history?.startTurn());
    recorder.onFailure = () => void this.close().catch(() => {});
    recorder.feed.on((event) => {
      if (event.type === "request_opened" || event.type === "request_closed") this.#agent(event.agent).clockChanged();
    });
  }

  get id(): string {
    return this.#stage.recorder.run;
  }

  get sandbox(): SandboxMode {
    return this.#stage.roles.sandbox;
  }

  get model(): string {
    return this.#stage.roles.modelOf(this.#lead.definition, true).label;
  }

  get usage(): Usage {
    return this.#stage.recorder.state.usage;
  }

  get busy(): boolean {
    return this.#turns.underWay !== undefined;
  }

  on(listener: (event: RunEvent) => void): () => void {
    return this.#stage.recorder.feed.on(listener);
  }

  events(): AsyncIterable<RunEvent> {
    return this.#stage.recorder.feed.events();
  }

  async prompt<Result>(text: string, options: TaskOptions<Result> = {}): Promise<Typed<TurnResult, Result>> {
    this.#assertOpen();
    return this.#turns.prompt(text, options.schema) as Promise<Typed<TurnResult, Result>>;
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
    if (this.#stage.recorder.failure) throw this.#stage.recorder.failure;
    return report as Typed<Report, Result>;
  }

  send(text: string, agent: string = this.#turns.listener): void {
    this.#assertOpen();
    const message = mailOf(this.#stage, "person", text);
    const { team } = this.#lead;
    const subagent = agent === LEAD ? undefined : team.get(agent);
    if (!subagent) {
      const attaching = steer(text, this.#lead, this.#stage, this.#ending.signal);
      if (attaching) this.#chore(attaching);
    } else if (subagent.working && subagent.isClosing) {
      // One that is just finishing takes it as a follow-up.
      this.#chore(subagent.working.then(() => this.send(text, agent)));
    } else team.send(subagent, message);
  }

  async stop(agent?: string): Promise<void> {
    const { team } = this.#lead;
    await (agent === undefined || agent === LEAD ? this.#stopAll(STOPPED) : team.stop([team.get(agent)], STOPPED));
  }

  answer(request: number, answer: Answer): void {
    this.#stage.requests.answer(request, answer);
  }

  agents(): AgentView[] {
    return [this.#lead, ...this.#lead.team.all()].map(viewOf);
  }

  transcript(agent: string): RunEvent[] {
    this.#assertOpen();
    return this.#stage.recorder.transcript(this.#agent(agent).id);
  }

  async closeAgent(agent: string): Promise<void> {
    const { team } = this.#lead;
    const subagent = team.get(agent);
    if (subagent.working) await team.stop([subagent], STOPPED);
    if (this.#closing) return;
    this.#lead.handover.mail([subagent]);
    team.forget(subagent);
  }

  async applyChanges(agent: string): Promise<ToolResult> {
    this.#assertOpen();
    const applying = this.#lead.callAside(applyChanges(this.#lead), { id: agent }, this.#ending.signal);
    this.#chore(applying);
    return applying;
  }

  setSandbox(mode: SandboxMode): void {
    this.#assertOpen();
    if (!SANDBOX_MODES.includes(mode))
      throw new RetinueError("invalid_usage", `The mode must be one of: ${SANDBOX_MODES.join(", ")}.`);
    this.#stage.roles.setSandbox(mode);
    this.#stage.recorder.record({ type: "settings_changed", sandbox: mode });
    this.#stage.requests.judgeAgain();
  }

  setModel(model: string): void {
    this.#assertOpen();
    this.#stage.roles.setModel(model);
    this.#stage.recorder.record({ type: "settings_changed", model });
  }

  reloadAgents(): Promise<void> {
    return this.#stage.roles.reload();
  }

  async compact(): Promise<void> {
    this.#assertOpen();
    await this.#turns.compact();
  }

  async diff(): Promise<string> {
    return this.#keptHistory().diff();
  }

  async undo(): Promise<{ restored: string[]; kept: string[] }> {
    if (this.busy || this.#lead.team.atWork.size > 0)
      throw new RetinueError("busy", "Agents are at work. Stop them, or wait, and then undo.");
    const undone = await this.#keptHistory().undo();
    if (undone.restored.length > 0) {
      const note = `[Retinue] The person undid the last changes to: ${undone.restored.slice(0, 100).join(", ")}.`;
      this.#lead.post(mailOf(this.#stage, "retinue", note));
    }
    return undone;
  }

  close(failure?: string): Promise<RunResult> {
    // Put off for a tick, so that the run counts as closed for all that stopping it sets off.
    this.#closing ??= Promise.resolve().then(() => this.#close(failure));
    return this.#closing;
  }

  async #close(failure?: string): Promise<RunResult> {
    const { recorder, services } = this.#stage;
    const { state } = recorder;
    this.#ending.abort();
    await this.#stopAll(INTERRUPTED);
    await Promise.all(this.#chores);
    await Promise.allSettled(services.extensions.map(async (extension) => extension.closed?.(this)));
    const last = this.#turns.latest ?? this.#turns.resultOf(state.isUnfinished ? INTERRUPTED : NOTHING_LEFT);
    const reason = recorder.failure ? messageOf(recorder.failure) : failure;
    const result = {
      ...last,
      ...(reason !== undefined && { outcome: "crashed" as const, reason }),
      run: this.id,
      reports: state.reports(),
      filesChanged: [...state.filesChanged],
      usage: state.usage,
    };
    recorder.record({ type: "run_ended", ...result });
    this.#history?.close();
    recorder.close();
    this.onClosed();
    if (recorder.failure) throw recorder.failure;
    return result;
  }

  async #stopAll(cause: Ending): Promise<void> {
    const { team } = this.#lead;
    this.#stops++;
    this.#lead.stop(cause);
    await Promise.all([team.stop(team.atWork, cause), this.#turns.underWay]);
  }

  #agent(id: string): Agent {
    return id === LEAD ? this.#lead : this.#lead.team.get(id);
  }

  #allow(rules: ApprovalRequest["rules"], save: boolean): void {
    this.#stage.roles.allow(rules);
    if (save) this.#chore(import("../config/save.js").then(({ saveRules }) => saveRules(this.project.place, rules)));
  }

  #chore(work: Promise<unknown>): void {
    const done: Promise<unknown> = work
      .catch((error) => this.#stage.recorder.notice({ message: messageOf(error) }))
      .then(() => this.#chores.delete(done));
    this.#chores.add(done);
  }

  #keptHistory(): History {
    if (this.#history) return this.#history;
    throw new RetinueError("invalid_usage", "This run keeps no history of its changes. Open it with undo: true.");
  }

  #assertOpen(): void {
    if (!this.#closing) return;
    throw this.#stage.recorder.failure ?? new RetinueError("closed", "The run has ended. Open another, or resume it.");
  }
}
