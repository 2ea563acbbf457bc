import type { Recorder } from "../journal/recorder.js";
import type { BatchCommand, BatchCounts } from "../protocol/batch.js";
import type { RecordedEvent } from "../protocol/events.js";
import type { CheckParts } from "../team/checks/agent.js";
import type { Lead } from "../team/lead.js";
import { mailOf } from "../team/mail.js";

/** What a batch uses of its run, beyond delegating. */
export class RunBatch {
  constructor(
    readonly lead: Lead,
    readonly checkParts: CheckParts,
    private readonly recorder: Recorder,
    /** Stops the rows at work so that a resume carries them on, and leaves the run open. */
    readonly interrupt: () => Promise<void>,
    private readonly isOpen: () => boolean,
  ) {}

  /** Nothing, if the run is not a batch. */
  get recorded(): { command: BatchCommand; counts?: BatchCounts } | undefined {
    return this.recorder.state.batch;
  }

  record(event: Extract<RecordedEvent, { type: "batch_started" | "batch_progress" }>): void {
    if (this.isOpen()) this.recorder.record(event);
  }

  /** Sets a row to work again that was halted by no fault of its own. */
  carryOn(agent: string): void {
    const { team } = this.lead;
    const text = "[Retinue] You were paused. Carry on with your task, and do not repeat what is done.";
    team.send(team.get(agent), mailOf(this.recorder, "retinue", text));
  }
}
