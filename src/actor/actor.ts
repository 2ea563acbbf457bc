import { MessageChannel } from "node:worker_threads";
import { messageOf } from "../base/errors.js";
import type { ActorStatus, Effect, EffectResult, Ending, Exit, Input, Parked, Start } from "../protocol/actor.js";
import type { ActorPool, Pooled } from "./pool.js";
import { serve } from "./port.js";

/** What an actor's calls come to. */
export interface Effects {
  /** Called once, when the actor first runs. */
  start(): Start;
  perform(effect: Effect): Promise<EffectResult>;
  status(): ActorStatus;
}

export interface ActorLimits {
  /** The longest that one step may take. */
  stepMs: number;
  /** How long it has to leave its thread once it is stopped. */
  graceMs: number;
}

/**
 * The supervisor's end of one actor, which is in a thread, parked, or in the pool's queue. Each time that it enters a
 * thread it gets a new port, so a port never outlasts the actor's right to use it.
 */
export class Actor implements Pooled {
  /** Resolves once it has ended and has no thread. */
  readonly ended: Promise<Ending>;
  #end = (_ending: Ending): void => {};
  #cause: Ending | undefined;
  /** Set while it is in a thread. `answer` is set while it waits there. */
  #thread: { answer?(input: Input | undefined): void; cancelKill?(): void } | undefined;
  readonly #kill = new AbortController();
  #parked: Parked | undefined;
  /** What came while it was parked, or on its way to be. */
  #result: EffectResult | undefined;

  constructor(
    private readonly pool: ActorPool,
    private readonly effects: Effects,
    private readonly limits: ActorLimits,
  ) {
    this.ended = new Promise((resolve) => {
      this.#end = (ending) => {
        pool.remove(this);
        resolve(ending);
      };
    });
    pool.enqueue(this);
  }

  /** From now on nothing is done for it. If it has not left its thread after the grace, the thread is terminated. */
  stop(cause: Ending, graceMs = this.limits.graceMs): void {
    if (this.#cause) return;
    this.#cause = cause;
    const thread = this.#thread;
    if (thread) {
      this.leaveThread();
      // Through the pool, so that it never gives a dying thread to another actor.
      thread.cancelKill = this.pool.clock.after(graceMs, () => this.#kill.abort());
    } else {
      this.#end(cause);
    }
  }

  enterThread(): void {
    const { port1, port2 } = new MessageChannel();
    const thread = {};
    const waking = this.#parked && { ...this.#parked, input: this.#inputOf(this.#result as EffectResult) };
    const isCurrent = (): boolean => this.#thread === thread && !this.#cause;
    this.#thread = thread;
    this.#parked = this.#result = undefined;
    serve(
      {
        start: async () => (isCurrent() ? this.#start() : undefined),
        perform: async (effect) => (isCurrent() ? this.#perform(effect) : undefined),
      },
      port1,
    );
    void this.pool.run(this, { port: port2, waking }, this.#kill.signal).then((exit) => {
      port1.close();
      this.#exited(exit);
    });
    if (waking) this.pool.stepBegan(this);
  }

  leaveThread(): void {
    this.#answer(undefined);
  }

  checkStep(ms: number): void {
    const { stepMs } = this.limits;
    if (ms >= stepMs) this.crash(`It did not respond for ${stepMs / 1000} s.`);
  }

  crash(reason: string): void {
    this.stop({ outcome: "crashed", text: "", reason }, 0);
  }

  #start(): Input {
    const input = this.#inputOf(this.effects.start());
    this.pool.stepBegan(this);
    return input;
  }

  #perform(effect: Effect): Promise<Input | undefined> {
    return new Promise((resolve) => {
      if (this.#thread) this.#thread.answer = resolve;
      this.pool.stepEnded(this);
      this.#carryOut(effect);
    });
  }

  #carryOut(effect: Effect): void {
    this.effects.perform(effect).then(
      (result) => this.#deliver(result),
      (error) => this.stop({ outcome: "crashed", text: "", reason: messageOf(error) }),
    );
  }

  #deliver(result: EffectResult): void {
    if (this.#cause) return;
    if (this.#thread?.answer) {
      this.#answer(this.#inputOf(result));
    } else {
      this.#result = result;
      if (this.#parked) this.pool.enqueue(this);
    }
  }

  #answer(input: Input | undefined): void {
    const thread = this.#thread;
    if (!thread?.answer) return;
    thread.answer(input);
    thread.answer = undefined;
    this.pool.stepBegan(this);
  }

  #exited(exit: Exit): void {
    this.#thread?.cancelKill?.();
    this.#thread = undefined;
    if (this.#cause) {
      this.#end(this.#cause);
    } else if ("ending" in exit) {
      this.stop(exit.ending);
    } else {
      this.#parked = { state: exit.state };
      if (exit.effect) this.#carryOut(exit.effect);
      else if (this.#result) this.pool.enqueue(this);
    }
  }

  /** The status is taken as late as can be, so that the step sees the latest mail. */
  #inputOf(result: Input["result"]): Input {
    return { result, status: this.effects.status(), isSharing: this.pool.isSharing };
  }
}
