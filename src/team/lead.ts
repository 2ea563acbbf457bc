import type { AgentDefinition } from "../agents/definition.js";
import { onAbort } from "../base/async.js";
import { now } from "../base/clock.js";
import { Broker, type Grant } from "../broker/broker.js";
import type { Requests } from "../broker/requests.js";
import type { Ending } from "../protocol/actor.js";
import { LEAD, type ToolResult } from "../protocol/events.js";
import type { UserMessage } from "../protocol/messages.js";
import type { Tool } from "../tools/tool.js";
import type { RunSlots } from "./admission.js";
import { Agent, type AgentParts } from "./agent.js";
import { distinct } from "./checks/commands.js";
import { ReportDelivery } from "./report-delivery.js";
import type { Subagent } from "./subagent.js";
import { Team } from "./team.js";

/** The agent that works with the person. */
export class Lead extends Agent {
  readonly limitMs = Number.POSITIVE_INFINITY;
  readonly team: Team;
  readonly delivery: ReportDelivery;

  /** Leads have slots of their own, so a waiting lead never starves its subagents. */
  constructor(
    parts: AgentParts,
    private readonly slots: { lead: RunSlots; subagents: RunSlots },
  ) {
    super(LEAD, parts.recorder.state.lead, parts);
    this.team = new Team(parts, slots.subagents, (subagent) => this.delivery.reported(subagent));
    this.delivery = new ReportDelivery(this, parts.recorder, this.team.changed);
  }

  get definition(): AgentDefinition {
    return this.parts.roles.lead;
  }

  get checks(): string[] {
    return distinct([this.parts.recorder.state.changed.check, this.definition.check]);
  }

  get maxTurns(): number {
    return Math.min(this.definition.maxTurns ?? Number.POSITIVE_INFINITY, this.config.agents.lead_max_turns);
  }

  /** Its own subagents that are at work; those that a host program runs beside it are none of its business. */
  get subagentsAtWork(): Subagent[] {
    return [...this.team.atWork].filter(({ queued }) => queued.reportsBy !== "host");
  }

  override post(message: UserMessage): void {
    super.post(message);
    this.team.changed.notify();
  }

  /** Runs `task` with something for `stop` to stop. */
  async assigned<T>(task: (signal: AbortSignal) => Promise<T>): Promise<T> {
    try {
      return await task(this.beginAssignment());
    } finally {
      this.endAssignment();
    }
  }

  /** Works until it has answered, and has dealt with all that the person said meanwhile. */
  answer(signal: AbortSignal, compactOnly?: boolean): Promise<Ending> {
    return this.ending(async () => {
      const release = await this.slots.lead.enter(signal);
      try {
        for (;;) {
          const ending = await this.work(signal, compactOnly);
          if (compactOnly || ending.outcome !== "completed" || this.record.mail.length === 0) return ending;
        }
      } finally {
        release();
      }
    });
  }

  /** It cannot end while its subagents work. Waiting for them costs no request. */
  override async mayFinish(text: string, signal: AbortSignal): Promise<boolean> {
    const hasMail = (): boolean => this.record.mail.length > 0;
    await this.team.changed.until(() => hasMail() || this.subagentsAtWork.length === 0, signal);
    if (signal.aborted) return true;
    this.delivery.mail(this.team.all());
    return super.mayFinish(text, signal);
  }

  /** Makes a call on the person's word and outside the conversation, under the same policy and journal as any other. */
  async callAside(
    tool: Tool,
    args: object,
    signal?: AbortSignal,
    workedOn?: Grant["workedOn"],
    requests: Pick<Requests, "ask"> = this.parts.requests,
  ): Promise<ToolResult> {
    const { recorder } = this.parts;
    const broker = new Broker(
      { caller: this, toolNamed: () => tool, workedOn, recorded: new Map() },
      recorder,
      requests,
    );
    const stopListening = onAbort(signal, () => void broker.revoke());
    return broker.call(`aside:${now()}`, tool.name, JSON.stringify(args)).finally(stopListening);
  }
}
