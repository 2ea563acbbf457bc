import { oneLine } from "../../base/text.js";

/** Clients give up on a call that is silent for too long. */
const HEARTBEAT_MS = 5000;
/** Lines are dropped for a client that has stopped reading. */
const MOST_UNSENT = 64;

/** Tells the client what the subagents of one call are doing. Its owner must `end` it. */
export class Progress {
  readonly #heartbeat = setInterval(() => this.#notify(), HEARTBEAT_MS).unref();
  #message = "starting";
  #count = 0;
  #unsent = 0;

  constructor(private readonly send: (progress: number, message: string) => Promise<void>) {}

  update(agent: string, activity: string): void {
    this.#message = oneLine(`${agent} ${activity}`, 200);
    this.#notify();
  }

  end(): void {
    clearInterval(this.#heartbeat);
  }

  #notify(): void {
    if (this.#unsent >= MOST_UNSENT) return;
    this.#unsent++;
    this.send(++this.#count, this.#message)
      .catch(() => {})
      .then(() => this.#unsent--);
  }
}
