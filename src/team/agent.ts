import { Life } from "../actor/runner.js";
import type { AgentDefinition } from "../agents/definition.js";
import type { ResultCheck } from "../api/result-check.js";
import { sharedController, unlessAborted } from "../base/async.js";
import { messageOf, RetinueError } from "../base/errors.js";
import type { Config, Environment } from "../config/settings.js";
import type { Ledger } from "../journal/ledger.js";
import { now } from "../journal/recorder.js";
import type { Owner, Scope } from "../policy/scope.js";
import type { Ending } from "../protocol/actor.js";
import { LEAD, type RunEvent } from "../protocol/events.js";
import { introduction } from "../protocol/identity.js";
import { totalTokens, type UserMessage } from "../protocol/messages.js";
import type { Report } from "../protocol/report.js";
import type { Limits } from "../roles/rights.js";
import type { Stage } from "../run/stage.js";
import type { Caller } from "../tools/tool.js";
import type { Workspace } from "../workspace/workspace.js";
import { mailOf } from "./mail.js";

const MOST_MAIL = 100;

/** An agent over all its lives: what the lead and subagents have in common. */
export abstract class Agent implements Caller {
  abstract readonly definition: AgentDefinition;
  abstract readonly maxTurns: number;
  abstract readonly limitMs: number;
  worktree: Report["worktree"];
  /** Set when the answer must fit a schema. */
  resultCheck: ResultCheck | undefined;
  /** It will read no more mail in this assignment. */
  isClosing = false;
  lastActivity: string | undefined;
  #assignment: { controller: AbortController; cause?: Ending; wasCorrected?: boolean } | undefined;
  #life: Life | undefined;
  #scope: { value: Scope; version: number; worktree?: string } | undefined;

  constructor(
    readonly id: string,
    readonly ledger: Ledger,
    protected readonly stage: Stage,
    protected readonly limits: Limits = {},
  ) {}

  get name(): string {
    return this.ledger.queued?.name ?? this.definition.name;
  }

  get owner(): Owner {
    return { run: this.stage.recorder.run, agent: this.id };
  }

  get workspace(): Workspace {
    return this.stage.workspace;
  }

  get config(): Config {
    return this.stage.project.config;
  }

  get env(): Environment {
    return this.stage.services.env;
  }

  get effort(): string | undefined {
    return this.definition.effort;
  }

  get scope(): Scope {
    const { roles } = this.stage;
    const worktree = this.worktree?.path;
    if (this.#scope?.version !== roles.version || this.#scope.worktree !== worktree) {
      this.#scope = { value: roles.scopeOf(this.definition, this.limits, worktree), version: roles.version, worktree };
    }
    return this.#scope.value;
  }

  get activity(): string | undefined {
    const { requests, calls, asking } = this.ledger;
    if (requests.length > 0) return "waiting for the person";
    return asking ? (asking.waiting ?? "waiting for the model") : calls.at(-1)?.activity;
  }

  /** Why it was stopped, once it has been. */
  get stopCause(): Ending | undefined {
    return this.#assignment?.cause;
  }

  remainingMs(): number {
    return Math.max(0, this.limitMs - this.ledger.workedMs(now()));
  }

  transcript(): RunEvent[] {
    return this.stage.recorder.transcript(this.id);
  }

  /** Which budget allows no further request, if any. */
  spent(): string | undefined {
    const { usage } = this.stage.recorder.state;
    const { max_tokens = Number.POSITIVE_INFINITY, max_cost = Number.POSITIVE_INFINITY } = this.config;
    const own = this.ledger.queued?.delegation.maxTokens ?? Number.POSITIVE_INFINITY;
    if (totalTokens(usage) >= max_tokens) return `The run's budget of ${max_tokens} tokens is spent.`;
    if ((usage.cost ?? 0) >= max_cost) return `The run's budget of ${max_cost} (max_cost) is spent.`;
    if (totalTokens(this.ledger.usage) >= own) return `Its budget of ${own} tokens is spent.`;
  }

  post(message: UserMessage): void {
    if (message.mail?.from !== "retinue" && this.ledger.mail.filter(({ mail }) => !mail?.report).length >= MOST_MAIL) {
      throw new RetinueError(
        "mailbox_full",
        `${this.id} has ${MOST_MAIL} unread messages. Wait until it has read them.`,
      );
    }
    this.stage.recorder.record({ type: "mail_posted", agent: this.id, message });
    this.#life?.deliver();
    this.stage.bell.ring();
  }

  stop(cause: Ending): void {
    const assignment = this.#assignment;
    if (!assignment || assignment.cause) return;
    assignment.cause = cause;
    this.isClosing = true;
    assignment.controller.abort();
    this.#life?.stop(cause);
  }

  clockChanged(): void {
    this.#life?.watchdog.setDeadline();
  }

  /** Whether the actor may end with this answer. If not, there is mail for it. */
  async mayFinish(text: string, _signal: AbortSignal): Promise<boolean> {
    const checked = this.ledger.mail.length === 0 && this.resultCheck?.read(this.ledger.claim?.conclusion ?? text);
    if (checked && "problem" in checked && this.#assignment && !this.#assignment.wasCorrected) {
      this.#assignment.wasCorrected = true;
      const correction = `[Retinue] Your answer does not fit the schema: ${checked.problem}. Answer again, with the JSON alone.`;
      this.post(mailOf(this.stage, "retinue", correction));
    }
    this.isClosing ||= this.ledger.mail.length === 0;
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
    this.#assignment = this.#scope = undefined;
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
  protected async work(signal: AbortSignal, compactOnly?: boolean): Promise<Ending> {
    const { roles, recorder } = this.stage;
    const isLead = this.id === LEAD;
    const target = roles.modelOf(this.definition, isLead);
    const role = await unlessAborted(roles.roleOf(this.definition, isLead, this.limits), signal);
    const system = `${introduction(isLead ? LEAD : this.name)}. ${this.promptFrom(role.prompt)}\n\n${role.context}`;
    for (;;) {
      signal.throwIfAborted();
      this.isClosing = false;
      const life = new Life(this, this.stage, { role, system, target, compactOnly });
      this.#life = life;
      const ending = await life.live().finally(() => {
        this.#life = undefined;
        this.isClosing = true;
      });
      this.lastActivity = life.lastActivity;
      const mayPass = ending.outcome === "crashed" || ending.modelFailure === "unavailable";
      if (!mayPass || this.ledger.restarts > 0 || signal.aborted || compactOnly) return this.#explained(ending, life);
      recorder.record({ type: "agent_restarted", agent: this.id, reason: ending.reason ?? "" });
    }
  }

  #explained(ending: Ending, life: Life): Ending {
    if (ending.outcome === "completed") return ending;
    const limit =
      ending.outcome === "turn_limit"
        ? `It reached its limit of ${this.maxTurns} turns (max_turns).`
        : `It reached its time limit of ${this.limitMs / 1000} s.`;
    return { ...ending, text: ending.text || life.partialText || this.ledger.lastText, reason: ending.reason ?? limit };
  }
}
