import { MessageChannel, type Worker } from "node:worker_threads";
import { Piscina } from "piscina";
import { onAbort } from "../base/async.js";
import { messageOf, systemCodeOf } from "../base/errors.js";
import type { ActorStart, Ending, Hello, Host, ToActor } from "../protocol/actor.js";
import { Pace } from "./pace.js";
import { serve } from "./port.js";

const IDLE_MS = 30_000;

export interface ActorThread {
  post(message: ToActor): void;
  /** Revokes the port and asks the actor to stop. If it has not after `graceMs`, its thread is terminated. */
  stop(graceMs: number): void;
  /** Resolves once the actor has ended or its thread is gone. */
  ended: Promise<Ending>;
}

export interface Launch {
  /** Called when a thread is free for the actor, so that it holds the latest mail. */
  start(): ActorStart;
  host: Host;
  onStarted(): void;
  /** Gives up the wait for a thread. */
  signal: AbortSignal;
}

/** The worker threads. One piscina task is one actor's life. */
export class Threads {
  readonly #pool: Piscina;
  readonly #waiting = new Set<() => void>();
  readonly #pace = new Pace(() => this.#pump());
  #live = 0;
  #starting = 0;

  constructor(
    entry: string,
    maxThreads: number,
    readonly heapMb: number,
  ) {
    this.#pool = new Piscina({
      filename: entry,
      name: "act",
      minThreads: 1,
      maxThreads,
      idleTimeout: IDLE_MS,
      // A thread that blocks in Atomics.wait would not hear its port.
      atomics: "disabled",
      recordTiming: false,
      // An actor sees no keys, and runs none of the host's preloads.
      env: {},
      execArgv: process.execArgv.filter((flag) => flag.startsWith("--cpu-prof")),
      resourceLimits: { maxOldGenerationSizeMb: heapMb, maxYoungGenerationSizeMb: 3 },
    });
    // A thread that dies while idle harms no actor, and the pool replaces it.
    this.#pool.on("error", () => {});
  }

  /** Resolves with nothing if the signal aborted first. */
  launch(launch: Launch): Promise<ActorThread | undefined> {
    return new Promise((resolve) => {
      const go = (): void => {
        stopListening();
        resolve(this.#run(launch));
      };
      this.#waiting.add(go);
      const stopListening = onAbort(launch.signal, () => {
        this.#waiting.delete(go);
        resolve(undefined);
      });
      this.#pump();
    });
  }

  close(): Promise<void> {
    return this.#pool.destroy();
  }

  #pump(): void {
    for (const go of this.#waiting) {
      if (this.#pool.idleThreads === 0 && !this.#pace.mayStartThread(this.#live, this.#starting)) return;
      this.#pace.served();
      this.#waiting.delete(go);
      go();
    }
  }

  #run({ start, host, onStarted }: Launch): ActorThread {
    const { port1: port, port2 } = new MessageChannel();
    // Through the pool, so that it never gives a dying thread to another actor.
    const kill = new AbortController();
    let thread: Worker | undefined;
    let isStarting = true;
    let isOver = false;
    let graceTimer: NodeJS.Timeout | undefined;
    let graceMs: number | undefined;
    const endStart = (): void => {
      if (isStarting) this.#starting--;
      isStarting = false;
      this.#pump();
    };
    const killAfterGrace = (): void => {
      if (thread && graceMs !== undefined && !isOver) graceTimer ??= setTimeout(() => kill.abort(), graceMs);
    };
    this.#starting++;
    this.#live++;
    port.once("message", ({ threadId }: Hello) => {
      thread = this.#pool.threads.find((candidate) => candidate.threadId === threadId);
      if (graceMs === undefined && !isOver) onStarted();
      killAfterGrace();
      endStart();
    });
    port.on("message", this.#pace.heard);
    const revoke = serve(host, port);
    const ended = this.#pool
      .run({ port: port2, start: start() }, { transferList: [port2], signal: kill.signal })
      .catch(async (error): Promise<Ending> => {
        revoke();
        // piscina rejects before a thread is gone. One whose actor only threw stays, and may be another's by now.
        if (thread && !this.#pool.threads.includes(thread)) await thread.terminate();
        const outOfMemory = systemCodeOf(error) === "ERR_WORKER_OUT_OF_MEMORY";
        const reason = outOfMemory ? `It ran out of memory (heap limit: ${this.heapMb} MB).` : messageOf(error);
        return { outcome: "crashed", text: "", reason };
      })
      .finally(() => {
        isOver = true;
        this.#live--;
        clearTimeout(graceTimer);
        port.close();
        endStart();
      });
    return {
      ended,
      post: (message) => port.postMessage(message),
      stop(ms) {
        revoke();
        port.postMessage({ signal: "stop" } satisfies ToActor);
        graceMs = ms;
        killAfterGrace();
      },
    };
  }
}
