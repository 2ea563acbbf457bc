import { availableParallelism } from "node:os";
import { setImmediate } from "node:timers/promises";
import { MessageChannel, type Worker } from "node:worker_threads";
import { Piscina } from "piscina";
import type { Clock } from "../base/clock.js";
import { messageOf, systemCodeOf } from "../base/errors.js";
import type { Config } from "../config/settings.js";
import type { StepTaken, StepToTake } from "../protocol/actor.js";
import { serve } from "./port.js";

const CORES = availableParallelism();
/** The default for `sharedMs`: about 50 times what it takes to start a thread. */
const SHARED_MS = 2000;
const IDLE_MS = 30_000;
/** Steps are timed in ticks, so that a main thread that was blocked, or a machine that slept, blames no actor. */
const TICK_MS = 50;
/** A step takes under a millisecond. After this long its thread counts as lost, and another may start in its place. */
const STUCK_MS = 500;
const CLOSED = "The supervisor has been closed.";

export interface PoolSettings {
  entry: string;
  /** Up to this many actors have a thread each. Past it, those that only wait are parked. */
  threads: number;
  /** How long a new actor shares threads all the same, since it may end sooner than a thread would pay for itself. */
  sharedMs: number;
  heapMb: number;
  /** Keep a thread even when there is nothing to do. */
  keepWarm: boolean;
}

/** An actor, as the pool sees it. */
export interface Pooled {
  /** Called again for the same step if that has to be taken again. */
  nextStep(): StepToTake;
  /** Not called once it has been removed. */
  tookStep(taken: StepTaken): void;
  /** Called at each tick of a step, with about how long the step has taken. */
  checkStep(ms: number): void;
  crash(reason: string): void;
}

/** A worker thread, for as long as one piscina task runs in it. */
interface Thread {
  actor?: Pooled;
  /** Ends the thread's wait, with the actor that has a step for it, or with none to end the task. */
  wake?(actor: Pooled | undefined): void;
  /** The last step that it answered was another actor's. */
  isInherited?: boolean;
  /** Set once its actor is removed in mid-step. */
  onVacated?(): void;
  kill: AbortController;
}

/** The worker threads, and who gets one. A thread holds one actor at a time. */
export class ActorPool {
  readonly #piscina: Piscina;
  /** Each with the time of its start. */
  readonly #live = new Map<Pooled, number>();
  /** Actors that have a step to take and no thread, in order of arrival. */
  readonly #queued = new Set<Pooled>();
  readonly #threadOf = new Map<Pooled, Thread>();
  /** Of those in threads: who takes a step and for how long, and who waits for an effect, longest first. */
  readonly #stepping = new Map<Pooled, number>();
  readonly #waiting = new Set<Pooled>();
  /** Threads that were asked for and have not been heard from yet. */
  readonly #requested = new Set<Thread>();
  /** The workers that have become ready and have not exited. */
  readonly #ready = new Set<Worker>();
  /** Those that have taken a step again, because the thread that they inherited died. */
  readonly #retried = new WeakSet<Pooled>();
  #cancelTick: (() => void) | undefined;
  /** How many steps were stuck at the last tick. */
  #stuck = 0;
  /** Whether a step had then lasted a whole tick, which those in the queue should not wait out. */
  #isHeldUp = false;
  #isClosed = false;

  constructor(
    private readonly settings: PoolSettings,
    readonly clock: Clock,
  ) {
    this.#piscina = new Piscina({
      filename: settings.entry,
      name: "act",
      minThreads: settings.keepWarm ? 1 : 0,
      // The limit is applied here, where it can leave out the threads that are stuck.
      maxThreads: Number.MAX_SAFE_INTEGER,
      idleTimeout: IDLE_MS,
      // A thread that blocks in Atomics.wait would not hear its port.
      atomics: "disabled",
      recordTiming: false,
      // An actor sees no keys, and runs none of the host's preloads.
      env: {},
      execArgv: process.execArgv.filter((flag) => /^--cpu-prof($|.*=)/.test(flag)),
      resourceLimits: { maxOldGenerationSizeMb: settings.heapMb, maxYoungGenerationSizeMb: 3 },
    });
    this.#piscina.on("error", (error) => this.#failStart(error));
    this.#piscina.on("workerDestroy", () =>
      // After any `error`, which says more.
      queueMicrotask(() => {
        this.#failStart("It exited.");
        this.#assign();
      }),
    );
    this.#piscina.on("workerCreate", ({ id }) => {
      const worker = this.#piscina.threads.find(({ threadId }) => threadId === id);
      if (worker) this.#ready.add(worker.once("exit", () => this.#ready.delete(worker)));
      // After piscina has given it any task that was waiting for it.
      queueMicrotask(() => this.#assign());
    });
  }

  /** The actor has a step to take. */
  enqueue(actor: Pooled): void {
    const thread = this.#threadOf.get(actor);
    if (this.#isClosed) {
      actor.crash(CLOSED);
    } else if (thread) {
      this.#beginStep(actor, thread);
    } else {
      if (!this.#live.has(actor)) this.#live.set(actor, this.clock.now());
      this.#queued.add(actor);
      this.#assign();
    }
  }

  /** Resolves once the actor is in no thread. If it is still in a step after the grace, the thread is terminated. */
  async remove(actor: Pooled, graceMs: number): Promise<void> {
    this.#live.delete(actor);
    this.#queued.delete(actor);
    const thread = this.#threadOf.get(actor);
    if (!thread) return;
    if (!this.#stepping.has(actor)) return this.#vacate(thread);
    const cancelKill = this.clock.after(graceMs, () => thread.kill.abort());
    await new Promise<void>((resolve) => {
      thread.onVacated = resolve;
    });
    cancelKill();
  }

  /** Ends the actors that are left. Resolves once the threads are gone. */
  close(): Promise<void> {
    this.#isClosed = true;
    this.#cancelTick?.();
    this.#queued.clear();
    for (const actor of this.#live.keys()) actor.crash(CLOSED);
    return this.#piscina.destroy();
  }

  /** Whether the first in the queue gets a thread to itself, and not that of an actor that waits. */
  get #isDueOwnThread(): boolean {
    const { threads, sharedMs } = this.settings;
    const [first] = this.#queued;
    return this.#live.size <= threads && this.clock.now() - ((first && this.#live.get(first)) ?? 0) >= sharedMs;
  }

  /** Threads start one at a time: one costs as much as a short actor's whole work, and another may come free first. */
  get #mayRequestThread(): boolean {
    const { threads, idleThreads } = this.#piscina;
    // One shared thread keeps up with several actors, and more threads than cores would only cost memory.
    const wanted = this.#isHeldUp ? CORES : Math.ceil(this.#live.size / this.settings.threads);
    const shared = Math.min(wanted, this.settings.threads, CORES);
    const limit = this.#isDueOwnThread ? this.settings.threads : shared;
    return idleThreads > 0 || (threads.length < limit + this.#stuck && threads.every((one) => this.#ready.has(one)));
  }

  /** Finds threads for the queue: by parking actors that wait, and then by asking for more. */
  #assign(): void {
    for (const waiter of this.#waiting) {
      if (this.#queued.size === 0 || this.#isDueOwnThread) break;
      this.#vacate(this.#threadOf.get(waiter) as Thread);
    }
    while (this.#queued.size > this.#requested.size && this.#mayRequestThread) void this.#runThread();
  }

  async #runThread(): Promise<void> {
    const { port1, port2 } = new MessageChannel();
    const thread: Thread = { kill: new AbortController() };
    serve({ start: () => this.#hearFrom(thread), perform: (taken) => this.#hearFrom(thread, taken) }, port1);
    this.#requested.add(thread);
    try {
      await this.#piscina.run(port2, { transferList: [port2], signal: thread.kill.signal });
    } catch (error) {
      await this.#lose(thread, thread.kill.signal.reason ?? error);
    } finally {
      port1.close();
      this.#assign();
    }
  }

  /** If a worker dies as it starts, piscina keeps its task queued for good. One that dies while idle harms no actor. */
  #failStart(cause: unknown): void {
    if (this.#piscina.queueSize > 0) [...this.#requested].at(-1)?.kill.abort(cause);
  }

  /** A thread has started or taken a step. Resolves with its next one. */
  async #hearFrom(thread: Thread, taken?: StepTaken): Promise<StepToTake | undefined> {
    // Node reads a port for as long as messages keep coming, so a long queue would hold up the host's event loop.
    if (this.#queued.size > 0) await setImmediate();
    if (thread.kill.signal.aborted) return;
    const woken = new Promise<Pooled | undefined>((resolve) => {
      thread.wake = resolve;
    });
    const { actor } = thread;
    this.#requested.delete(thread);
    thread.isInherited = false;
    if (actor && taken && this.#live.has(actor)) {
      this.#stepping.delete(actor);
      this.#waiting.add(actor);
      actor.tookStep(taken);
    } else {
      this.#vacate(thread);
    }
    this.#assign();
    return (await woken)?.nextStep();
  }

  /** Takes the thread from its actor, which is parked if it is still live, and gives it to the first in the queue. */
  #vacate(thread: Thread): void {
    if (thread.actor) for (const held of [this.#threadOf, this.#stepping, this.#waiting]) held.delete(thread.actor);
    thread.onVacated?.();
    const [first] = thread.kill.signal.aborted ? [] : this.#queued;
    thread.isInherited = thread.actor !== undefined;
    thread.actor = first;
    thread.onVacated = undefined;
    if (first) {
      this.#queued.delete(first);
      this.#threadOf.set(first, thread);
      this.#beginStep(first, thread);
    } else {
      thread.wake?.(undefined);
    }
  }

  #beginStep(actor: Pooled, thread: Thread): void {
    this.#waiting.delete(actor);
    this.#stepping.set(actor, 0);
    this.#cancelTick ??= this.clock.after(TICK_MS, () => this.#tick());
    thread.wake?.(actor);
  }

  /** The task failed or was killed. That ends the actor whose step it was, or for which the thread was to start. */
  async #lose(thread: Thread, error: unknown): Promise<void> {
    thread.kill.abort();
    if (this.#requested.delete(thread)) {
      const [first] = this.#queued;
      return first?.crash(`Its thread could not start: ${messageOf(error)}`);
    }
    const { actor } = thread;
    if (!actor || !this.#stepping.has(actor)) return this.#vacate(thread);
    const isOutOfMemory = systemCodeOf(error) === "ERR_WORKER_OUT_OF_MEMORY";
    if (isOutOfMemory && thread.isInherited && this.#live.has(actor) && !this.#retried.has(actor)) {
      // The actor before it may have used up the heap as it answered. A step is pure, so it can be taken again.
      this.#retried.add(actor);
      this.#queued.add(actor);
    } else {
      actor.crash(isOutOfMemory ? `It ran out of memory (heap limit: ${this.settings.heapMb} MB).` : messageOf(error));
      // piscina rejects before a worker is gone. One whose actor only threw stays, and may be another's by now.
      const { threads } = this.#piscina;
      await Promise.all([...this.#ready].filter((worker) => !threads.includes(worker)).map((gone) => gone.terminate()));
    }
    this.#vacate(thread);
  }

  #tick(): void {
    this.#stuck = 0;
    this.#isHeldUp = [...this.#stepping.values()].some((ms) => ms > 0);
    for (const [actor, ms] of [...this.#stepping]) {
      this.#stepping.set(actor, ms + TICK_MS);
      if (ms >= STUCK_MS) this.#stuck++;
      actor.checkStep(ms);
    }
    this.#cancelTick = this.#stepping.size > 0 ? this.clock.after(TICK_MS, () => this.#tick()) : undefined;
    this.#assign();
  }
}

/** A supervisor's pools. A thread's heap limit is set when it starts, so runs with other settings get other threads. */
export class ActorPools {
  readonly #pools = new Map<string, ActorPool>();

  constructor(
    private readonly entry: string,
    private readonly clock: Clock,
  ) {}

  with({ agents, writtenAgents }: Config): ActorPool {
    const { entry, clock } = this;
    const { worker_threads: threads, heap_mb: heapMb } = agents;
    // Whoever sets the number gets a thread for each actor from its start.
    const sharedMs = writtenAgents.worker_threads === undefined ? SHARED_MS : 0;
    const key = `${threads} ${sharedMs} ${heapMb}`;
    const keepWarm = this.#pools.size === 0;
    const pool = this.#pools.get(key) ?? new ActorPool({ entry, threads, sharedMs, heapMb, keepWarm }, clock);
    this.#pools.set(key, pool);
    return pool;
  }

  async close(): Promise<void> {
    await Promise.all([...this.#pools.values()].map((pool) => pool.close()));
  }
}
