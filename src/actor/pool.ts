import { availableParallelism } from "node:os";
import type { MessagePort, Worker } from "node:worker_threads";
import { Piscina } from "piscina";
import type { Clock } from "../base/clock.js";
import { messageOf, systemCodeOf } from "../base/errors.js";
import type { Config } from "../config/settings.js";
import type { Exit } from "../protocol/actor.js";

const CORES = availableParallelism();
const SHARED_MS = 1000;
const IDLE_MS = 30_000;
/** Steps are timed in ticks, so that a main thread that was blocked, or a machine that slept, blames no actor. */
const TICK_MS = 250;
/** A step takes under a millisecond. After this long its thread counts as lost, and another may start in its place. */
const STUCK_MS = 2 * TICK_MS;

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
  /** There is a thread for it: it must call `run` at once. */
  enterThread(): void;
  /** It is waiting, and must give its thread up. */
  leaveThread(): void;
  /** Called at each tick of a step, with about how long the step has taken. */
  checkStep(ms: number): void;
  /** It cannot go on, and its task must be aborted. */
  crash(reason: string): void;
}

/** The worker threads, and who gets one. A thread holds one actor at a time, as one piscina task. */
export class ActorPool {
  readonly #piscina: Piscina;
  /** Each with the time of its start. */
  readonly #live = new Map<Pooled, number>();
  /** Actors that have a step to take and no thread, in order of arrival. */
  readonly #queued = new Set<Pooled>();
  readonly #inThreads = new Set<Pooled>();
  /** Of those in threads: who takes a step and for how long, who waits (longest first), and who has been told to leave. */
  readonly #stepping = new Map<Pooled, number>();
  readonly #waiting = new Set<Pooled>();
  readonly #leaving = new Set<Pooled>();
  /** The threads that have become ready and have not exited. */
  readonly #ready = new Set<Worker>();
  /** The latest actor for which no thread was free, until it leaves the one that it got. */
  #startedThreadFor: Pooled | undefined;
  #cancelTick: (() => void) | undefined;
  #parking: NodeJS.Immediate | undefined;
  #stuck = 0;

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
      execArgv: process.execArgv.filter((flag) => flag.startsWith("--cpu-prof")),
      resourceLimits: { maxOldGenerationSizeMb: settings.heapMb, maxYoungGenerationSizeMb: 3 },
    });
    // A thread that dies while idle harms no actor. If one cannot start, piscina keeps its task queued for good.
    this.#piscina.on("error", (error) => {
      if (this.#piscina.queueSize > 0) this.#startedThreadFor?.crash(`Its thread could not start: ${messageOf(error)}`);
    });
    this.#piscina.on("workerDestroy", () => queueMicrotask(() => this.#assign()));
    this.#piscina.on("workerCreate", ({ id }) => {
      const thread = this.#piscina.threads.find(({ threadId }) => threadId === id);
      if (thread) this.#ready.add(thread.once("exit", () => this.#ready.delete(thread)));
      // After piscina has given it any task that was waiting for it.
      queueMicrotask(() => this.#assign());
    });
  }

  /** The actor has a step to take, and no thread. */
  enqueue(actor: Pooled): void {
    if (!this.#live.has(actor)) this.#live.set(actor, this.clock.now());
    this.#queued.add(actor);
    this.#assign();
  }

  /** The actor has ended, and is in no thread. */
  remove(actor: Pooled): void {
    this.#live.delete(actor);
    this.#queued.delete(actor);
  }

  /** Resolves once the actor has left its thread, or the thread is gone. Aborting `kill` terminates it. */
  async run(actor: Pooled, task: { port: MessagePort; waking?: object }, kill: AbortSignal): Promise<Exit> {
    this.#inThreads.add(actor);
    if (this.#piscina.idleThreads === 0) this.#startedThreadFor = actor;
    try {
      return await this.#piscina.run(task, { transferList: [task.port], signal: kill });
    } catch (error) {
      this.#forget(actor);
      // piscina rejects before a thread is gone. One whose actor only threw stays, and may be another's by now.
      const { threads } = this.#piscina;
      await Promise.all([...this.#ready].filter((thread) => !threads.includes(thread)).map((gone) => gone.terminate()));
      const outOfMemory = systemCodeOf(error) === "ERR_WORKER_OUT_OF_MEMORY";
      const reason = outOfMemory ? `It ran out of memory (heap limit: ${this.settings.heapMb} MB).` : messageOf(error);
      return { ending: { outcome: "crashed", text: "", reason } };
    } finally {
      this.#forget(actor);
      this.#assign();
    }
  }

  /** The actor has been handed an input, or told to leave, and must be heard from soon. */
  stepBegan(actor: Pooled): void {
    if (!this.#inThreads.has(actor)) return;
    this.#waiting.delete(actor);
    this.#stepping.set(actor, 0);
    this.#cancelTick ??= this.clock.after(TICK_MS, () => this.#tick());
  }

  /** The actor now waits for an effect. */
  stepEnded(actor: Pooled): void {
    if (!this.#inThreads.has(actor)) return;
    this.#stepping.delete(actor);
    this.#waiting.add(actor);
    this.#parkSoon();
  }

  /** Whether there are more actors than threads for them. */
  get isSharing(): boolean {
    return this.#live.size > Math.max(this.#limit, this.#ready.size);
  }

  close(): Promise<void> {
    this.#cancelTick?.();
    clearImmediate(this.#parking);
    return this.#piscina.destroy();
  }

  /** Once actors share threads, more threads than cores would only cost memory. */
  get #limit(): number {
    const { threads, sharedMs } = this.settings;
    const [next] = this.#queued;
    const age = this.clock.now() - ((next && this.#live.get(next)) ?? 0);
    return (this.#live.size <= threads && age >= sharedMs ? threads : Math.min(threads, CORES)) + this.#stuck;
  }

  get #isStartingThread(): boolean {
    return this.#piscina.threads.some((thread) => !this.#ready.has(thread));
  }

  #forget(actor: Pooled): void {
    for (const actors of [this.#inThreads, this.#stepping, this.#waiting, this.#leaving]) actors.delete(actor);
    if (this.#startedThreadFor === actor) this.#startedThreadFor = undefined;
  }

  /** Threads start one at a time: one costs as much as a short actor's whole work, and another may come free first. */
  #assign(): void {
    for (const actor of this.#queued) {
      const piscina = this.#piscina;
      if (piscina.idleThreads === 0 && (piscina.threads.length >= this.#limit || this.#isStartingThread)) break;
      this.#queued.delete(actor);
      actor.enterThread();
    }
    this.#parkSoon();
  }

  /** Not at once, so that an actor keeps its thread through an effect that takes no time. */
  #parkSoon(): void {
    if (this.#queued.size === 0 || this.#waiting.size === 0) return;
    this.#parking ??= setImmediate(() => {
      this.#parking = undefined;
      const threads = Math.max(this.#limit, this.#piscina.threads.length);
      for (const actor of this.#waiting) {
        if (this.#queued.size + this.#inThreads.size - this.#leaving.size <= threads) break;
        this.#leaving.add(actor);
        actor.leaveThread();
      }
    });
  }

  #tick(): void {
    // An actor that wakes in a thread that is still starting has not begun its step.
    const passed = this.#isStartingThread ? 0 : TICK_MS;
    this.#stuck = 0;
    for (const [actor, ms] of [...this.#stepping]) {
      this.#stepping.set(actor, ms + passed);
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
