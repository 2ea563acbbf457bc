import type { AgentDefinition } from "../agents/definition.js";
import { onAbort } from "../base/async.js";
import { Broker } from "../broker/broker.js";
import { now } from "../journal/recorder.js";
import type { Ending } from "../protocol/actor.js";
import { LEAD, type ToolResult } from "../protocol/events.js";
import type { Stage } from "../run/stage.js";
import type { Tool } from "../tools/tool.js";
import { Lane } from "./admission.js";
import { Agent } from "./agent.js";
import { Handover } from "./handover.js";
import type { Subagent } from "./subagent.js";
import { Team } from "./team.js";

/** The agent that works with the person. */
export class Lead extends Agent {
  readonly limitMs = Number.POSITIVE_INFINITY;
  readonly team: Team;
  readonly handover: Handover;

  constructor(stage: Stage) {
    super(LEAD, stage.recorder.state.lead, stage);
    this.handover = new Handover(this, stage);
    this.team = new Team(stage, (subagent) => this.handover.reported(subagent));
  }

  get definition(): AgentDefinition {
    return this.stage.roles.lead;
  }

  get maxTurns(): number {
    return Math.min(this.definition.maxTurns ?? Number.POSITIVE_INFINITY, this.config.agents.lead_max_turns);
  }

  /** Its own subagents that are at work; those that a host program runs beside it are none of its business. */
  get followers(): Subagent[] {
    return [...this.team.atWork].filter(({ queued }) => queued.reportsBy !== "host");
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
  lead(signal: AbortSignal, compactOnly?: boolean): Promise<Ending> {
    return this.ending(async () => {
      const release = await this.stage.services.leadSlots.enter(new Lane(1), signal);
      try {
        for (;;) {
          const ending = await this.work(signal, compactOnly);
          if (compactOnly || ending.outcome !== "completed" || this.ledger.mail.length === 0) return ending;
        }
      } finally {
        release();
      }
    });
  }

  /** It cannot end while its subagents work. Waiting for them costs no request. */
  override async mayFinish(text: string, signal: AbortSignal): Promise<boolean> {
    const hasMail = (): boolean => this.ledger.mail.length > 0;
    await this.stage.bell.until(() => hasMail() || this.followers.length === 0, signal);
    if (signal.aborted) return true;
    this.handover.mail(this.team.all());
    return super.mayFinish(text, signal);
  }

  /** Makes a call on the person's word and outside the conversation, under the same policy and journal as any other. */
  async callAside(tool: Tool, args: object, signal?: AbortSignal): Promise<ToolResult> {
    const { recorder, requests } = this.stage;
    const broker = new Broker({ caller: this, toolNamed: () => tool, recorded: new Map() }, recorder, requests);
    const stopListening = onAbort(signal, () => void broker.revoke());
    return broker.call(`aside:${now()}`, tool.name, JSON.stringify(args)).finally(stopListening);
  }
}
