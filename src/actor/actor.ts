import { AsyncResource } from "node:async_hooks";
import { messageOf } from "../base/errors.js";
import type {
  ActorStatus,
  Effect,
  EffectResult,
  Ending,
  Input,
  Start,
  StepTaken,
  StepToTake,
} from "../protocol/actor.js";
import type { ActorPool, Pooled } from "./pool.js";

/** What the supervisor does for an actor. */
export interface Effects {
  /** Called once, when the actor first runs. */
  start(): Start;
  perform(effect: Effect): Promise<EffectResult>;
  status(): ActorStatus;
}

export interface ActorLimits {
  /** The longest that one step may take. */
  stepMs: number;
  /** How long it has to finish a step once it is stopped. */
  graceMs: number;
}

/** The supervisor's end of one actor. It keeps the actor's state between steps, and has its effects carried out. */
export class Actor implements Pooled {
  /** Resolves once it has ended and has no thread. */
  readonly ended: Promise<Ending>;
  /** The pool calls from a thread's port, which has the asynchronous context of whichever run opened it. */
  readonly #context = new AsyncResource("RetinueActor");
  #end = (_ending: Ending): void => {};
  #isStopped = false;
  #state: unknown;
  #result: Input["result"] | undefined;

  constructor(
    private readonly pool: ActorPool,
    private readonly effects: Effects,
    private readonly limits: ActorLimits,
  ) {
    this.ended = new Promise((resolve) => {
      this.#end = resolve;
    });
    pool.enqueue(this);
  }

  /** From now on nothing is done for it. If it is still in a step after the grace, its thread is terminated. */
  stop(cause: Ending, graceMs = this.limits.graceMs): void {
    if (this.#isStopped) return;
    this.#isStopped = true;
    void this.pool.remove(this, graceMs).then(() => this.#end(cause));
  }

  /** The status is taken as late as can be, so that the step sees the latest mail. */
  nextStep(): StepToTake {
    this.#result ??= this.#context.runInAsyncScope(() => this.effects.start());
    return { state: this.#state, input: { result: this.#result, status: this.effects.status() } };
  }

  tookStep({ state, next }: StepTaken): void {
    this.#state = state;
    if (next.kind === "end") this.stop(next.ending);
    else this.#context.runInAsyncScope(() => this.#perform(next));
  }

  checkStep(ms: number): void {
    const { stepMs } = this.limits;
    if (ms >= stepMs) this.crash(`It did not respond for ${stepMs / 1000} s.`);
  }

  crash(reason: string): void {
    this.stop({ outcome: "crashed", text: "", reason }, 0);
  }

  #perform(effect: Effect): void {
    this.effects.perform(effect).then(this.#wake, (error) => this.crash(messageOf(error)));
  }

  readonly #wake = (result: EffectResult): void => {
    this.#result = result;
    if (!this.#isStopped) this.pool.enqueue(this);
  };
}
