import { now } from "../base/clock.js";
import type { EventBody, LiveEvent, Notice, RecordedEvent, RunEvent } from "../protocol/events.js";
import type { Feed } from "./feed.js";
import type { Journal } from "./journal.js";
import { RunState } from "./run-state.js";
import type { RunStore } from "./store.js";

/** The one way in for all that happens in a run: to the journal, then to the state, then to whoever listens. */
export class Recorder {
  readonly state = new RunState();
  readonly #journal: Journal;
  readonly #noticed = new Set<string>();
  readonly #followers = new Map<string, (event: RunEvent) => void>();
  #isClosed = false;
  /** Why the journal can no longer be written. */
  failure: unknown;
  onFailure = (): void => {};

  /** Without `run`, it starts a new one. */
  constructor(
    store: RunStore,
    run: string | undefined,
    readonly feed: Feed,
  ) {
    this.#journal = store.open(run, (event, offset) => this.state.apply(event, offset));
  }

  get run(): string {
    return this.#journal.id;
  }

  record(body: RecordedEvent): void {
    // A straggler, such as a late warning, must not write to a descriptor that is by now another file's.
    if (this.#isClosed) return;
    const event = this.#stamped(body);
    let offset: number | undefined;
    try {
      if (!this.failure) offset = this.#journal.append(event);
    } catch (error) {
      this.#fail(error);
    }
    this.state.apply(event, offset);
    if ("agent" in event && event.agent) this.#followers.get(event.agent)?.(event);
    this.feed.publish(event);
  }

  /** Keeps one more fold current with an agent's recorded events, ahead of the listeners. Returns what stops it. */
  follow(agent: string, apply: (event: RunEvent) => void): () => void {
    this.#followers.set(agent, apply);
    return () => this.#followers.delete(agent);
  }

  announce(body: LiveEvent): void {
    const event = this.#stamped(body);
    this.state.apply(event);
    this.feed.publish(event);
  }

  /** Says each thing once. */
  notice(notice: Notice): void {
    const key = `${notice.path}\0${notice.message}`;
    if (this.#noticed.has(key)) return;
    this.#noticed.add(key);
    this.record({ type: "notice", ...notice });
  }

  /** Rejects unless all that was recorded is on disk. */
  async sync(): Promise<void> {
    if (!this.failure) await this.#journal.sync().catch((error) => this.#fail(error));
    if (this.failure) throw this.failure;
  }

  transcript(agent: string): RunEvent[] {
    return this.#journal.read(this.state.recordOf(agent)?.offsets ?? []);
  }

  /** A run in which nothing was asked leaves no journal. */
  close(): void {
    this.#isClosed = true;
    this.#journal.close({ discard: this.state.title === undefined });
    this.feed.end();
  }

  #stamped(body: EventBody): RunEvent {
    const event = body as RunEvent;
    event.at = now();
    event.seq = this.state.lastSeq + 1;
    return event;
  }

  #fail(error: unknown): void {
    this.failure ??= error;
    queueMicrotask(this.onFailure);
  }
}
