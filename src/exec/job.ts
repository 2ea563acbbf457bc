import type { Writable } from "node:stream";
import { Condition, timerFor } from "../base/async.js";
import { now } from "../base/clock.js";
import type { Access, Facts, SandboxMode } from "../protocol/calls.js";
import type { ForwardedPort } from "../protocol/jobs.js";
import type { JobLink, Running } from "./execute.js";
import { JobLog } from "./job-log.js";

/** How often a job is looked at for ports: often while it starts, and seldom after. */
const [FIRST_LOOK_MS, LAST_LOOK_MS] = [100, 2000];

export interface JobSpec {
  command: string;
  startsInBackground: boolean;
  /** What was permitted to start it. */
  access: Access[];
  /** The mode that it keeps. */
  sandbox: SandboxMode;
  /** Whether its agent's later commands reach what it serves. */
  sharesLocalhost: boolean;
  /** What its agent must know about it. */
  caveat?: string;
  /** Forwards the ports that these processes listen on, and closes those that they no longer do. */
  forward?(processes: number[]): Promise<ForwardedPort[]>;
}

export interface JobEnding {
  /** Such as "Exit code 0". */
  words: string;
  notes: string[];
  facts: Facts;
}

export type Stopper = "agent" | "person" | "rights" | "secret" | "end";

/** A shell command from its start to its end. It gets an id if it goes to the background. */
export class Job implements JobLink {
  id = "";
  readonly startedAt = now();
  readonly log = new JobLog();
  /** How far its agent has read the log. */
  readUpTo = 0;
  /** How many of its agent's calls wait for it. */
  watchers = 0;
  ports: ForwardedPort[] = [];
  input: Writable | undefined;
  ending: JobEnding | undefined;
  stoppedBy: Stopper | undefined;
  isInBackground = false;
  readonly backgrounded: Promise<void>;
  /** Resolves, with the changes so far, once the record has it as a job. */
  readonly detached: Promise<Facts>;
  detach!: (changes: Facts) => void;
  /** Hears of output, ports and the end. */
  readonly changed = new Condition();
  firstNotes: (() => string[]) | undefined;
  onPorts: (() => void) | undefined;
  onWarning: ((text: string) => void) | undefined;
  readonly #controller = new AbortController();
  #background!: () => void;
  #running: Running | undefined;
  #timer: NodeJS.Timeout | undefined;
  #looking: Promise<void> = Promise.resolve();

  constructor(readonly spec: JobSpec) {
    this.backgrounded = new Promise((resolve) => (this.#background = resolve));
    this.detached = new Promise((resolve) => (this.detach = resolve));
  }

  get startsInBackground(): boolean {
    return this.spec.startsInBackground;
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  get hasStarted(): boolean {
    return this.#running !== undefined;
  }

  started(running: Running, input: Writable | undefined): void {
    this.#running = running;
    this.input = input;
    if (this.startsInBackground || this.isInBackground) this.#watchPorts(FIRST_LOOK_MS);
    this.changed.notify();
  }

  printed(text: string): void {
    this.log.add(text);
    this.changed.notify();
  }

  moveToBackground(): void {
    this.isInBackground = true;
    this.#background();
    if (this.#running && !this.#timer) this.#watchPorts(0);
  }

  stop(by: Stopper): void {
    this.stoppedBy ??= by;
    this.#controller.abort();
  }

  /** Its processes are gone, and so are its ports once this resolves. */
  async exited(): Promise<void> {
    this.#running = this.input = undefined;
    clearTimeout(this.#timer);
    if (this.#timer) await this.findPorts();
    this.changed.notify();
  }

  end(ending: JobEnding): void {
    this.log.complete();
    this.ending = ending;
    this.changed.notify();
  }

  /** Waits until it has ended or `holds`, and no longer than `ms`. */
  async wait(ms: number, signal?: AbortSignal, holds = () => false): Promise<void> {
    let isOver = ms <= 0;
    const timer = timerFor(ms, () => {
      isOver = true;
      this.changed.notify();
    });
    await this.changed.until(() => isOver || this.ending !== undefined || holds(), signal);
    clearTimeout(timer);
  }

  findPorts(): Promise<void> {
    this.#looking = this.#looking.then(async () => {
      const ports = (await this.spec.forward?.(this.#running?.processes?.() ?? [])) ?? [];
      if (JSON.stringify(ports) === JSON.stringify(this.ports)) return;
      this.ports = ports;
      this.onPorts?.();
      this.changed.notify();
    });
    return this.#looking;
  }

  #watchPorts(ms: number): void {
    const next = Math.min(LAST_LOOK_MS, Math.max(FIRST_LOOK_MS, ms * 1.3));
    this.#timer = setTimeout(() => this.findPorts().then(() => this.#running && this.#watchPorts(next)), ms).unref();
  }
}
