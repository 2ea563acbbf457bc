import { briefFor } from "../agents/task.js";
import type { ResultCheck } from "../api/result-check.js";
import { Condition } from "../base/async.js";
import { RetinueError } from "../base/errors.js";
import { closest, oneLine } from "../base/text.js";
import { describe } from "../broker/judge.js";
import type { AgentRecord } from "../journal/agent-record.js";
import type { Ending } from "../protocol/actor.js";
import type { EventOf } from "../protocol/events.js";
import type { Attachment, Sender, UserMessage } from "../protocol/messages.js";
import type { Delegation, Report } from "../protocol/report.js";
import { limitsNote } from "../roles/prompts.js";
import type { RunSlots } from "./admission.js";
import type { AgentParts } from "./agent.js";
import { checksNote, distinct, judgeCheck } from "./checks/commands.js";
import { checkDelegation } from "./delegation.js";
import { checkFork, forkBrief } from "./fork.js";
import { mailOf } from "./mail.js";
import { Subagent } from "./subagent.js";

export interface Assigning extends Pick<EventOf<"agent_queued">, "key" | "reportsBy"> {
  from: Sender;
  resultCheck?: ResultCheck;
  attachments?: Attachment[];
}

/** A run's subagents. */
export class Team {
  /** Notified when a subagent ends or the lead gets mail. */
  readonly changed = new Condition();
  readonly atWork = new Set<Subagent>();
  readonly #subagents = new Map<string, Subagent>();

  constructor(
    private readonly parts: AgentParts,
    private readonly slots: RunSlots,
    private readonly onReport: (subagent: Subagent) => void,
  ) {
    for (const [id, record] of parts.recorder.state.subagents) this.#subagents.set(id, new Subagent(record, parts));
  }

  all(): Subagent[] {
    return [...this.#subagents.values()];
  }

  find(id: string): Subagent | undefined {
    return this.#subagents.get(id);
  }

  /** By its id, or by its role's name where that has only one instance. */
  get(id: string): Subagent {
    const found = this.#subagents.get(id);
    if (found) return found;
    const [only, another] = this.all().filter(({ name, queued }) => name === id || queued.nickname === id);
    if (only && !another) return only;
    const ids = [...this.#subagents.keys()];
    const meant = closest(id, ids);
    const known = ids.length > 0 ? `The latest are: ${ids.slice(-20).join(", ")}.` : "None has been started.";
    throw new RetinueError(
      "unknown_agent",
      `No subagent has the id "${oneLine(id)}". ${meant && !another ? `Did you mean ${meant}? ` : ""}${known}`,
    );
  }

  /** Queues a subagent, or gives the one that this key has had already. Throws if it could never start. */
  delegate(given: Delegation, { key, reportsBy, from, resultCheck, attachments }: Assigning): Subagent {
    const { recorder, roles } = this.parts;
    const { project } = roles;
    const { state } = recorder;
    const earlier = key === undefined ? undefined : this.#subagents.get(state.keys.get(key) ?? "");
    if (earlier) {
      earlier.resultCheck = resultCheck;
      return this.carryOn(earlier);
    }
    const delegation = this.#checked(given);
    // A command's model counts like one in an agent's file.
    if (delegation.model && from !== "person") roles.requireConfigured(delegation.model);
    const definition = project.startable(delegation.agent, "subagent");
    const { name, nicknames } = definition;
    const verdict = roles.scopeOf(roles.lead).policy.decide("task", name);
    if (verdict.action === "deny")
      throw new RetinueError("invalid_usage", `${name} cannot be delegated to. ${describe(verdict)}`);
    if (delegation.check !== undefined) {
      const own = roles.scopeOf(definition, delegation);
      judgeCheck(delegation.check, [roles.lead, roles.scopeOf(roles.lead)], [definition, own]);
    }
    const notes = limitsNote(given) + checksNote(distinct([delegation.check, definition.check]));
    const { prompt, message: task } = briefFor(definition, delegation.task, delegation.inputs);
    const target = roles.modelOf(definition, false, delegation);
    const model = target.label;
    if (delegation.fork) checkFork(definition, delegation, target, roles);
    const brief = (delegation.fork ? forkBrief(definition, delegation, prompt, roles) : "") + task;
    const message = mailOf(recorder, from, brief + notes + (resultCheck?.note ?? ""), attachments);
    if (delegation.fork) message.topic = "your task";
    const instances = state.instances.get(name) ?? 0;
    const agent = `${name}-${instances + 1}`;
    const nickname = nicknames?.[instances % nicknames.length];
    const how = reportsBy === "call" && definition.background ? "mail" : reportsBy;
    recorder.record({
      type: "agent_queued",
      agent,
      name,
      nickname,
      model,
      delegation,
      message,
      key,
      reportsBy: how,
      schema: resultCheck?.json,
    });
    const subagent = new Subagent(state.subagents.get(agent) as AgentRecord, this.parts, definition);
    subagent.resultCheck = resultCheck;
    this.#subagents.set(agent, subagent);
    return this.carryOn(subagent);
  }

  /** Sets it to work, unless it is at work or has finished. */
  carryOn(subagent: Subagent): Subagent {
    const { report } = subagent.record;
    if (subagent.working || (report && !report.interrupted)) return subagent;
    this.atWork.add(subagent);
    subagent.working = subagent.assign(this.slots, () => {
      if (!subagent.working) this.atWork.delete(subagent);
      this.onReport(subagent);
      this.changed.notify();
    });
    return subagent;
  }

  reportOf(subagent: Subagent): Promise<Report> {
    return subagent.working ?? Promise.resolve(subagent.record.report as Report);
  }

  /** Steers a subagent. To one that has finished, it is a follow-up. */
  send(subagent: Subagent, message: UserMessage): void {
    subagent.post(message);
    this.carryOn(subagent);
  }

  async stop(subagents: Iterable<Subagent>, cause: Ending): Promise<void> {
    const stopping = [...subagents];
    for (const subagent of stopping) subagent.stop(cause);
    await Promise.all(stopping.map((subagent) => subagent.working));
  }

  forget(subagent: Subagent): void {
    if (this.#subagents.delete(subagent.id)) this.parts.recorder.record({ type: "agent_closed", agent: subagent.id });
  }

  #checked(given: Delegation): Delegation {
    const { project } = this.parts.roles;
    if (!project.delegationIsOn) {
      throw new RetinueError(
        "invalid_usage",
        "Delegation is turned off. Leave out --no-agents, and check enabled and max_depth under [agents].",
      );
    }
    const delegation = checkDelegation(given, project.place);
    const replaced = delegation.retryOf ? this.get(delegation.retryOf) : undefined;
    delegation.retryOf = replaced?.id;
    delegation.check ??= replaced?.queued.delegation.check;
    return delegation;
  }
}
