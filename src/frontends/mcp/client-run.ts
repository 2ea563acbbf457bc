import type { AgentDefinition } from "../../agents/definition.js";
import { findAgent } from "../../agents/find.js";
import type { Project, Run, RunOptions, Supervisor } from "../../api/types.js";
import { RetinueError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { describe } from "../../broker/judge.js";
import { DELEGATE } from "../../protocol/actor.js";
import type { RunEvent } from "../../protocol/events.js";
import type { Delegation, Report } from "../../protocol/report.js";
import { ViewState } from "../state.js";
import { activityText } from "../wording.js";
import type { Progress } from "./progress.js";

/** Older subagents are forgotten, so that a server that runs for days stays small. Their journal remains. */
const KEPT_REPORTS = 200;

/** One request of the client's. */
export interface ClientCall {
  signal: AbortSignal;
  progress?: Progress;
}

/** All that one client asks for is one run, so its calls share `max_threads`, ownership and the budget. */
export class ClientRun {
  /** The agents that the client can delegate to. */
  readonly agents: AgentDefinition[];
  readonly #state = new ViewState();
  readonly #reports = new Map<string, Report>();
  /** By the key of a delegation until it is queued, and from then on by its subagent's id. */
  readonly #watchers = new Map<string, Progress>();
  #run: Promise<Run> | undefined;
  #isClosed = false;
  #delegations = 0;

  constructor(
    private readonly supervisor: Supervisor,
    readonly project: Project,
    private readonly lead: string | undefined,
    /** Asked for late, since who can answer is known only after the handshake. */
    private readonly options: () => RunOptions,
  ) {
    const { enabled, max_depth } = project.config.agents;
    const isDelegable = ({ mode, name }: AgentDefinition): boolean =>
      mode !== "primary" && project.explain("task", name, lead).action !== "deny";
    this.agents = enabled && max_depth > 0 ? project.agents.filter(isDelegable) : [];
  }

  async delegate(delegation: Delegation, { signal, progress }: ClientCall): Promise<Report> {
    await this.#permit(delegation, signal);
    const run = await this.#opened();
    signal.throwIfAborted();
    const key = String(++this.#delegations);
    if (progress) this.#watchers.set(`host:${key}`, progress);
    const report = await run.delegate(delegation, { signal, key }).finally(() => this.#watchers.delete(`host:${key}`));
    this.#reports.set(report.id, report);
    const [oldest = ""] = this.#reports.keys();
    if (this.#reports.size > KEPT_REPORTS) {
      // Work that waits in a worktree can still be applied.
      const { worktree, fate } = this.report(oldest);
      this.#reports.delete(oldest);
      if (!worktree || fate === "landed") await run.closeAgent(oldest);
    }
    return report;
  }

  report(id: string): Report {
    const report = this.#reports.get(id);
    if (report) return report;
    throw new RetinueError("unknown_agent", `None of the last ${KEPT_REPORTS} reports has the id "${oneLine(id)}".`);
  }

  async applyChanges(...args: Parameters<Run["applyChanges"]>): ReturnType<Run["applyChanges"]> {
    return (await this.#opened()).applyChanges(...args);
  }

  async diffOf(ids: string[]): Promise<string> {
    const run = await this.#opened();
    return (await Promise.all(ids.map((id) => run.worktreeDiff(id)))).join("");
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await (await this.#run?.catch(() => undefined))?.close();
  }

  /** The client's model stands where a lead would, so a `task` rule that asks holds for it too. */
  async #permit({ agent, task }: Delegation, signal: AbortSignal): Promise<void> {
    const { name } = findAgent(this.project.agents, agent);
    const { yes, onApproval } = this.options();
    const verdict = this.project.explain("task", name, this.lead);
    if (verdict.action !== "ask" || yes) return;
    const reason = describe(verdict);
    const asker = { kind: "approval", id: 0, agent: "The client", agentName: "client", needsPerson: false } as const;
    const request = {
      ...asker,
      tool: DELEGATE,
      arguments: {},
      subject: `${name}: ${task}`,
      reason,
      rules: [],
    };
    if ((await onApproval?.(request, signal))?.decision === "once") return;
    throw new RetinueError("invalid_usage", `Delegating to ${name} needs a person's approval, and got none. ${reason}`);
  }

  /** At the first delegation, so that a client that only connects leaves no run on record. */
  #opened(): Promise<Run> {
    if (this.#isClosed) throw new RetinueError("closed", "The server is stopping.");
    this.#run ??= this.supervisor.open(this.options()).then(
      (run) => {
        run.on((event) => this.#route(event, run));
        return run;
      },
      (error) => {
        this.#run = undefined;
        throw error;
      },
    );
    return this.#run;
  }

  /** A landing or a retry changes a report that the client has had. */
  #renew(id: string, run: Run): void {
    const report = this.#reports.has(id) && run.agents().find((agent) => agent.id === id)?.report;
    if (report) this.#reports.set(id, report);
  }

  #route(event: RunEvent, run: Run): void {
    if (event.type === "work_settled" || event.type === "agent_ended") this.#renew(event.agent, run);
    if (event.type === "agent_queued") this.#renew(event.delegation.retryOf ?? "", run);
    const affected = this.#state.apply(event);
    const agent = affected.agent?.id;
    const progress = agent && this.#watchers.get(event.type === "agent_queued" ? (event.key ?? "") : agent);
    if (!progress) return;
    if (event.type === "agent_queued") this.#watchers.set(agent, progress);
    if (event.type === "agent_ended") this.#watchers.delete(agent);
    const activity = activityText(event, affected);
    if (activity) progress.update(agent, activity);
  }
}
