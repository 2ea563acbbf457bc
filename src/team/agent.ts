import type { ActorRunner, RunnerAgent, RunnerTask } from "../actor/runner.js";
import type { AgentDefinition } from "../agents/definition.js";
import type { ResultCheck } from "../api/result-check.js";
import { sharedController, unlessAborted } from "../base/async.js";
import { now } from "../base/clock.js";
import { messageOf, RetinueError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import type { Config, Environment } from "../config/settings.js";
import { Jobs } from "../exec/jobs.js";
import type { AgentRecord } from "../journal/agent-record.js";
import type { Owner, Scope } from "../policy/scope.js";
import { movedInto } from "../policy/worktrees.js";
import type { Ending } from "../protocol/actor.js";
import type { Access, Facts } from "../protocol/calls.js";
import { LEAD, type RunEvent } from "../protocol/events.js";
import { introduction } from "../protocol/identity.js";
import { totalTokens, type UserMessage } from "../protocol/messages.js";
import type { Report } from "../protocol/report.js";
import { withoutPlace } from "../roles/prompts.js";
import type { Limits } from "../roles/rights.js";
import type { Role } from "../roles/roles.js";
import type { Toolset } from "../roles/toolset.js";
import { scopeFor } from "../sandbox/agent-scope.js";
import { closeShells } from "../sandbox/shells.js";
import type { AgentHooks } from "../tools/hook-points.js";
import type { Workspace } from "../workspace/workspace.js";
import type { CheckParts } from "./checks/agent.js";
import { mailOf } from "./mail.js";

const MOST_MAIL = 100;

export interface AgentParts extends CheckParts {
  workspace: Workspace;
  env: Environment;
  hooksOf(agent: Agent): Promise<AgentHooks> | undefined;
  startActor(agent: RunnerAgent, task: RunnerTask): ActorRunner;
}

/** What the lead and subagents have in common. An agent outlasts its actors: each assignment or restart has a new one. */
export abstract class Agent implements RunnerAgent {
  abstract readonly definition: AgentDefinition;
  abstract readonly maxTurns: number;
  abstract readonly limitMs: number;
  /** Its checks, the most specific first, without the config's. */
  abstract readonly checks: string[];
  worktree: Report["worktree"];
  /** Set when the answer must fit a schema. */
  resultCheck: ResultCheck | undefined;
  /** It will read no more mail in this assignment. */
  isClosing = false;
  lastActivity: string | undefined;
  #assignment: { controller: AbortController; cause?: Ending; wasCorrected?: boolean } | undefined;
  #hooks: { loaded?: Promise<AgentHooks> } | undefined;
  #runner: ActorRunner | undefined;
  #jobs: Jobs | undefined;
  #checking: Promise<void> | undefined;
  /** Kept until the run's rights change or it enters a worktree. */
  #rights: { version: number; worktree?: string; scope: Scope; role?: Promise<Role> } | undefined;

  constructor(
    readonly id: string,
    readonly record: AgentRecord,
    protected readonly parts: AgentParts,
    protected readonly limits: Limits = {},
  ) {}

  get name(): string {
    return this.record.queued?.name ?? this.definition.name;
  }

  get owner(): Owner {
    return { run: this.parts.recorder.run, agent: this.id };
  }

  get workspace(): Workspace {
    return this.parts.workspace;
  }

  get config(): Config {
    return this.parts.roles.project.config;
  }

  get env(): Environment {
    return this.parts.env;
  }

  get effort(): string | undefined {
    return this.parts.roles.effort ?? this.definition.effort;
  }

  get scope(): Scope {
    return this.#currentRights().scope;
  }

  get jobs(): Jobs {
    const { recorder } = this.parts;
    this.#jobs ??= new Jobs({
      id: this.id,
      nextJobId: () => `job-${recorder.state.jobsStarted + 1}`,
      record: (event) => recorder.record(event),
      tell: (text) => {
        // Mail would start a subagent that is ending on a follow-up.
        if (this.id === LEAD || !this.isClosing) this.post(mailOf(recorder, "retinue", `[Retinue] ${text}`));
      },
      isWanted: () => this.record.mail.some(({ mail }) => mail?.from === "person"),
      redact: (before, lines) => this.workspace.secrets.redactNext(before, lines, this, this.env),
    });
    return this.#jobs;
  }

  /** Resolves once its jobs, its network and its forwarded ports are gone. */
  async endJobs(): Promise<void> {
    await this.#jobs?.end();
    // A run keeps thousands of subagents that have ended.
    if (this.#jobs?.foreground.size === 0) this.#jobs = undefined;
    await closeShells(this.owner);
  }

  scopeIn(worktree: string): Scope {
    return this.parts.roles.scopeOf(this.definition, this.limits, worktree, this.parts.roles.commandLayers);
  }

  get hooks(): Promise<AgentHooks> | undefined {
    this.#hooks ??= { loaded: this.parts.hooksOf(this) };
    return this.#hooks.loaded;
  }

  async tools(): Promise<Toolset> {
    return (await this.#role()).tools;
  }

  /** Why it was stopped, once it has been. */
  get stopCause(): Ending | undefined {
    return this.#assignment?.cause;
  }

  remainingMs(): number {
    return Math.max(0, this.limitMs - this.record.workedMs(now()));
  }

  transcript(): RunEvent[] {
    return this.parts.recorder.transcript(this.id);
  }

  spent(): string | undefined {
    const { usage } = this.parts.recorder.state;
    const { max_tokens = Number.POSITIVE_INFINITY, max_cost = Number.POSITIVE_INFINITY } = this.config;
    const own = this.record.queued?.delegation.maxTokens ?? Number.POSITIVE_INFINITY;
    if (totalTokens(usage) >= max_tokens) return `The run's budget of ${max_tokens} tokens is spent.`;
    if ((usage.cost ?? 0) >= max_cost) return `The run's budget of ${max_cost} (max_cost) is spent.`;
    if (totalTokens(this.record.usage) >= own) return `Its budget of ${own} tokens is spent.`;
  }

  post(message: UserMessage): void {
    if (message.mail?.from !== "retinue" && this.record.mail.filter(({ mail }) => !mail?.report).length >= MOST_MAIL) {
      throw new RetinueError(
        "mailbox_full",
        `${this.id} has ${MOST_MAIL} unread messages. Wait until it has read them.`,
      );
    }
    this.parts.recorder.record({ type: "mail_posted", agent: this.id, message });
    this.#jobs?.wake();
  }

  note(topic: string, said: string): void {
    const text = `[Retinue] ${said}`;
    if (!this.record.wasTold(topic, text)) this.post({ ...mailOf(this.parts.recorder, "retinue", text), topic });
  }

  /** Brings it the instructions for where a call of its has worked. */
  async workedOn(accesses: readonly Access[], facts?: Facts): Promise<void> {
    const { roles, recorder } = this.parts;
    for (const notice of await roles.project.instructions.deliver(this, accesses, facts)) recorder.notice(notice);
  }

  stop(cause: Ending): void {
    const assignment = this.#assignment;
    if (!assignment || assignment.cause) return;
    assignment.cause = cause;
    this.isClosing = true;
    assignment.controller.abort();
    this.#runner?.stop(cause);
  }

  clockChanged(): void {
    this.#runner?.deadlines.clockChanged();
  }

  async mayFinish(text: string, signal: AbortSignal): Promise<boolean> {
    const checked = this.record.mail.length === 0 && this.resultCheck?.read(this.record.claim?.conclusion ?? text);
    if (checked && "problem" in checked && this.#assignment && !this.#assignment.wasCorrected) {
      this.#assignment.wasCorrected = true;
      const correction = `[Retinue] Your answer does not fit the schema: ${checked.problem}. Answer again, with the JSON alone.`;
      this.post(mailOf(this.parts.recorder, "retinue", correction));
    }
    // Before the checks, since a hook may change files.
    if (this.hooks && this.record.mail.length === 0) {
      this.#checking = this.hooks.then(async (hooks) => {
        const next = await hooks.finishing(this.record.claim?.conclusion ?? text, signal);
        if (next) this.post(mailOf(this.parts.recorder, "retinue", next));
      });
      await this.#checking;
    }
    const { checks, parts } = this;
    if ((checks.length > 0 || this.config.check) && this.record.mail.length === 0) {
      this.#checking = import("./checks/gate.js").then(({ checkAnswer }) => checkAnswer(this, parts, text, signal));
      await this.#checking;
    }
    this.isClosing ||= this.record.mail.length === 0;
    return this.isClosing;
  }

  /** The role's prompt as this instance gets it. */
  protected promptFrom(rolePrompt: string): string {
    return rolePrompt;
  }

  /** From here until `#assignment` is replaced, `stop` has something to stop. */
  protected beginAssignment(): AbortSignal {
    this.#assignment = { controller: sharedController() };
    this.isClosing = false;
    return this.#assignment.controller.signal;
  }

  /** Keeps a finished agent small, since a run may hold thousands. */
  protected endAssignment(): void {
    this.#assignment = this.#hooks = this.#rights = undefined;
  }

  /** Never rejects: whatever goes wrong in `work` is an ending. */
  protected async ending(work: () => Promise<Ending>): Promise<Ending> {
    try {
      return await work();
    } catch (error) {
      return this.stopCause ?? { outcome: "crashed", text: "", reason: messageOf(error) };
    }
  }

  /** Runs the actor, and once more from its journal after a crash or a passing fault. */
  protected async work(signal: AbortSignal, compactOnly = false): Promise<Ending> {
    const { roles, recorder, startActor } = this.parts;
    const { definition, effort } = this;
    const isLead = this.id === LEAD;
    const { temperature, topP } = definition;
    const delegation = this.record.queued?.delegation;
    const model = {
      target: roles.modelOf(definition, isLead, delegation),
      fallback: roles.fallbackModel,
      effort,
      temperature,
      topP,
    };
    const role = await unlessAborted(this.#role(), signal);
    const forked = delegation?.fork ? await unlessAborted(roles.roleOf(roles.lead, true), signal) : undefined;
    const { prompt, context } = (forked ?? role).system();
    const placed = this.worktree && !forked ? movedInto(this.scope, withoutPlace(context)) : context;
    const system = `${introduction(isLead || forked ? LEAD : this.name)}. ${forked ? prompt : this.promptFrom(prompt)}\n\n${placed}`;
    if (!compactOnly) this.#tellOfLostJobs();
    if (this.hooks && !compactOnly) await (await this.hooks).starting(signal);
    for (;;) {
      signal.throwIfAborted();
      this.isClosing = false;
      const runner = startActor(this, { system, model, tools: role.tools, shownTools: forked?.tools, compactOnly });
      this.#runner = runner;
      const ending = await runner.ended;
      await this.#checking?.catch(() => {});
      this.#runner = undefined;
      this.isClosing = true;
      this.lastActivity = runner.lastActivity;
      const mayPass = ending.outcome === "crashed" || ending.modelFailure === "unavailable";
      if (!mayPass || this.record.restarts > 0 || signal.aborted || compactOnly)
        return this.#explained(ending, runner.partialText);
      recorder.record({ type: "agent_restarted", agent: this.id, reason: ending.reason ?? "" });
    }
  }

  /** After a resume, and in a follow-up. */
  #tellOfLostJobs(): void {
    const lost = this.record.jobs.filter(({ job }) => !this.#jobs?.find(job)).slice(-10);
    const names = lost.map(({ job, command }) => `${job} (${oneLine(command, 80)})`).join(", ");
    if (names) this.note("jobs", `These jobs ended with your earlier work. Start again any that you need: ${names}.`);
  }

  #currentRights(): { scope: Scope; role?: Promise<Role> } {
    const { roles } = this.parts;
    const { version } = roles;
    const worktree = this.worktree?.path;
    if (this.#rights?.version !== version || this.#rights.worktree !== worktree)
      this.#rights = {
        version,
        worktree,
        scope: scopeFor(
          this,
          roles.scopeOf(this.definition, this.limits, worktree, roles.commandLayers),
          this.config.tools.localhost_ports,
        ),
      };
    return this.#rights;
  }

  #role(): Promise<Role> {
    const rights = this.#currentRights();
    rights.role ??= this.parts.roles.roleOf(this.definition, this.id === LEAD, this.limits);
    return rights.role;
  }

  #explained(ending: Ending, partialText: string): Ending {
    if (ending.outcome === "completed") return ending;
    const limit =
      ending.outcome === "turn_limit"
        ? `It reached its limit of ${this.maxTurns} turns (max_turns).`
        : `It reached its time limit of ${this.limitMs / 1000} s.`;
    return { ...ending, text: ending.text || partialText || this.record.lastText, reason: ending.reason ?? limit };
  }
}
